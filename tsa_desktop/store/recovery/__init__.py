"""Check a file's integrity, and build a new file from a corrupt one or from a backup."""
