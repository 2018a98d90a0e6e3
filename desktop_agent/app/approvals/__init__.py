"""Approvals: their wording, their preview, and the answer with nobody there."""
