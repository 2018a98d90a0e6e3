"""Built-in tools, a file per family."""
