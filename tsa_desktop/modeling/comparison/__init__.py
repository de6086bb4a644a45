"""Compare methods by cross-validation on the same tweets and folds."""
