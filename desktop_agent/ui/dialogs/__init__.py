"""Dialogs, and the pages and pickers that share their parts."""
