"""Create the table of fact-checked claims."""

SQL = """
-- `verdict` is in the checker's words; `label` is the veracity label that they mean, by first name.
CREATE TABLE checked_claims (
    pk INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    text TEXT NOT NULL,
    verdict TEXT NOT NULL,
    label TEXT,
    link TEXT NOT NULL,
    checker TEXT NOT NULL,
    date TEXT NOT NULL,
    UNIQUE (text, verdict, link)
);
"""
