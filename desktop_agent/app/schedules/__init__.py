"""Runs the schedules: one conversation for each run, parked whenever it needs the person."""
