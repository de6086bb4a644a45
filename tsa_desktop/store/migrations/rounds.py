"""Create the tables for rounds and their tweet assignments."""

SQL = """
-- `state` is open, closed or retired. A retired round's votes stay in the log and do not count.
CREATE TABLE rounds (
    pk INTEGER PRIMARY KEY,
    uuid BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL DEFAULT 'open',
    quorum INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    details TEXT NOT NULL DEFAULT '{}'
);

CREATE TABLE round_tasks (
    round INTEGER NOT NULL REFERENCES rounds,
    task INTEGER NOT NULL REFERENCES tasks,
    position INTEGER NOT NULL,
    guidelines INTEGER NOT NULL,
    PRIMARY KEY (round, task)
) WITHOUT ROWID;

CREATE TABLE assignments (
    tweet INTEGER NOT NULL REFERENCES tweets,
    round INTEGER NOT NULL REFERENCES rounds,
    annotator INTEGER NOT NULL REFERENCES annotators,
    position INTEGER NOT NULL,
    PRIMARY KEY (tweet, round, annotator)
) WITHOUT ROWID;

-- Ruled tweets that a round uses as practice or as hidden checks. Answers to them are not votes.
-- A packet holds the practice rows only.
CREATE TABLE trials (
    tweet INTEGER NOT NULL REFERENCES tweets,
    round INTEGER NOT NULL REFERENCES rounds,
    task INTEGER NOT NULL REFERENCES tasks,
    role TEXT NOT NULL,
    label INTEGER NOT NULL REFERENCES labels,
    note TEXT,
    PRIMARY KEY (tweet, round, task)
) WITHOUT ROWID;
"""
