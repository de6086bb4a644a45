"""Create the tables for topics, stop words, keyword groups and cross-validated predictions."""

SQL = """
-- `details` is the TopicRun record. `data` has each tweet's topic by row, as safetensors. The run
-- with the highest `used` is in use.
CREATE TABLE topic_runs (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    used INTEGER NOT NULL,
    details TEXT NOT NULL
);
CREATE TABLE topic_assignments (
    run INTEGER PRIMARY KEY REFERENCES topic_runs ON DELETE CASCADE,
    data BLOB NOT NULL
);

-- How the project's stop words differ from the usual ones.
CREATE TABLE stop_words (word TEXT PRIMARY KEY, stopped INTEGER NOT NULL) WITHOUT ROWID;

-- `details` is the KeywordGroups record.
CREATE TABLE keyword_groups (name TEXT NOT NULL UNIQUE COLLATE NOCASE, details TEXT NOT NULL);

-- For each text by row, the answer of a model like this one that never saw it, as safetensors.
CREATE TABLE cross_predictions (
    model INTEGER PRIMARY KEY REFERENCES models ON DELETE CASCADE,
    data BLOB NOT NULL
);
"""
