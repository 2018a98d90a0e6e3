"""The message box and what is in it."""
