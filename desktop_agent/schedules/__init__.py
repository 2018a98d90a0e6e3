"""Schedules as data: when they are due, what they may do, and the record of their runs."""
