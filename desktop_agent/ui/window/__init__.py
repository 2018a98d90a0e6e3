"""The main window: its frame, the pane in its middle, and its shortcuts."""
