"""The Lexicons page."""
