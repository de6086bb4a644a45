"""The Compare tab of the Train page."""
