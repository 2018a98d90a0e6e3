"""Front ends other than the window."""
