"""Seccomp filters, and the calls that they stop: for the sandbox, the preview and the journal."""
