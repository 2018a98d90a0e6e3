"""Memory files: reading documents and searching their passages."""
