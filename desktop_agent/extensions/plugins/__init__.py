"""Plugins: one Python file each, read without being run, and run in child processes."""
