"""Converts the checkpoints of format 1 into steps, once.

`format1` reads the old store, `replay` works out what its undos left of each action, and `convert`
writes the steps. The old store stays until all of them are whole.
"""
