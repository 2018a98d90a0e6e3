"""macOS: Seatbelt and APFS clones."""
