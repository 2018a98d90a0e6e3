"""Explains PowerShell, from the syntax tree that its own parser makes."""
