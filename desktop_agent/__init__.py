"""Desktop Agent."""
