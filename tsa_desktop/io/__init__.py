"""Import and export of tweets, labels, fact checks and lexicons."""
