"""Moves, copies and deletes many files at once: rules become a plan, which is shown and run."""
