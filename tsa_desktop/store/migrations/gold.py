"""Create the tables for frozen gold sets."""

SQL = """
-- `details` is the GoldSet record. A set is written and removed in many short transactions, and
-- has no name meanwhile.
CREATE TABLE gold_sets (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL REFERENCES tasks,
    name TEXT UNIQUE,
    automatic INTEGER NOT NULL,
    details TEXT NOT NULL,
    begun_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE gold_labels (
    tweet INTEGER NOT NULL REFERENCES tweets,
    gold INTEGER NOT NULL REFERENCES gold_sets,
    label INTEGER NOT NULL REFERENCES labels,
    ruled INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (tweet, gold)
) WITHOUT ROWID;

-- The votes that counted when a set was frozen, also on the tweets that it left out. `annotator`
-- and `label` are positions in the record's annotators and in its task's labels.
CREATE TABLE gold_votes (
    tweet INTEGER NOT NULL REFERENCES tweets,
    gold INTEGER NOT NULL REFERENCES gold_sets,
    annotator INTEGER NOT NULL,
    label INTEGER NOT NULL,
    PRIMARY KEY (tweet, gold, annotator)
) WITHOUT ROWID;
"""
