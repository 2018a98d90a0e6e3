"""The settings dialog, its pages, and the forms that they open."""
