"""Permanently erase tweets or annotators, and prevent them from being added again."""
