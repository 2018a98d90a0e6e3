"""The commands that run in a terminal: ask, chat, explain, undo, read, doctor and speech."""
