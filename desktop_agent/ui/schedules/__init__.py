"""The Scheduled view."""
