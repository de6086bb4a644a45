"""Domain types as frozen dataclasses, pure business rules, and exceptions."""
