"""The theme, and general widgets that the other packages are built from."""
