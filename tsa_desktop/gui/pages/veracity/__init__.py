"""Veracity views: fact checks, triage of flagged tweets, and veracity by sentiment."""
