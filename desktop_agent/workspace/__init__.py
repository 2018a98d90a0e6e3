"""Commands and edits: explain, preview, run, undo."""
