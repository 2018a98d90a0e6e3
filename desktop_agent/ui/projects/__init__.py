"""Projects in the window: the menu that chooses one, and the dialog that edits one."""
