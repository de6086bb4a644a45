"""Create the tables for method comparisons."""

SQL = """
-- `details` is the Comparison record. Its layout has its tweets, labels and folds, as safetensors.
CREATE TABLE comparisons (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL REFERENCES tasks,
    name TEXT NOT NULL UNIQUE,
    details TEXT NOT NULL
);
CREATE TABLE comparison_layouts (
    comparison INTEGER PRIMARY KEY REFERENCES comparisons,
    data BLOB NOT NULL
);

-- One entrant's answers and probabilities, as safetensors.
CREATE TABLE comparison_results (
    comparison INTEGER NOT NULL REFERENCES comparisons,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (comparison, name)
);
"""
