"""Talking to the app, and hearing it."""
