"""Undo in the window: carrying it out, asking about conflicts, and the Changes view."""
