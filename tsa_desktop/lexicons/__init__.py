"""Lexicon-based sentiment scoring and medical concept matching."""
