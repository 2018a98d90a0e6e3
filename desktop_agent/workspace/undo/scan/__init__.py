"""Learns what an action changed where there is no journal, by comparing folders before and after.

`scope` says where to look, `baseline` holds the files as they were, and `rows` turns the
differences into rows of the step's log. `scanner.Scanner` is what the store uses.
"""
