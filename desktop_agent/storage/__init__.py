"""History, settings and secrets."""
