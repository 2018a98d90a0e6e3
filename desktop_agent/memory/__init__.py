"""Memory: the files, folders and pages that go with a conversation, and search in them."""
