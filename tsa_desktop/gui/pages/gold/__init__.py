"""The Gold page, which turns votes into gold sets."""
