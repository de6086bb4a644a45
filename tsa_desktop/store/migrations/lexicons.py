"""Create the tables for fitted cut points and domain lexicons."""

SQL = """
-- `details` is the CutPoints record. A lexicon that has no row reads by the standard ones.
CREATE TABLE cut_points (lexicon TEXT PRIMARY KEY, details TEXT NOT NULL) WITHOUT ROWID;

-- `details` is the DomainLexicon record and `terms` the Terms record. `seen` is a JSON list of
-- the copy keys of the tweets that it was learned from.
CREATE TABLE domain_lexicons (
    pk INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    details TEXT NOT NULL,
    seen TEXT NOT NULL,
    terms TEXT NOT NULL
);
"""
