"""Rotating backups of the data that cannot be recomputed."""
