"""Approvals: wording, preview, standing permissions, and the answer with nobody there."""
