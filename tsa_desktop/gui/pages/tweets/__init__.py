"""The Tweets page."""
