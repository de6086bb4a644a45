"""Create the tables for tasks, annotators, the vote log and the data derived from the log."""

SQL = """
CREATE TABLE tasks (
    pk INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    ordered INTEGER NOT NULL,
    quorum INTEGER NOT NULL,
    model INTEGER REFERENCES models
);

-- `origin` is the first name: it identifies the label across files, whatever it is called now.
-- A merged label stays, with `counts_as` naming the label that took its votes.
CREATE TABLE labels (
    pk INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    origin TEXT NOT NULL,
    name TEXT NOT NULL,
    position INTEGER NOT NULL,
    key TEXT NOT NULL,
    colour TEXT NOT NULL,
    value REAL,
    counts_as INTEGER REFERENCES labels,
    UNIQUE (task, origin)
);

CREATE TABLE guidelines (
    task INTEGER NOT NULL REFERENCES tasks,
    version INTEGER NOT NULL,
    text TEXT NOT NULL,
    written_at TEXT NOT NULL,
    PRIMARY KEY (task, version)
);

CREATE TABLE annotators (
    pk INTEGER PRIMARY KEY,
    uuid BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    left_out INTEGER NOT NULL DEFAULT 0
);

-- The append-only log. `annotator` is NULL for the lead's rulings; `batch` is NULL for entries
-- made in this file; `undo` marks an entry that Undo wrote.
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY,
    uuid BLOB NOT NULL,
    task INTEGER NOT NULL REFERENCES tasks,
    tweet INTEGER NOT NULL REFERENCES tweets,
    annotator INTEGER REFERENCES annotators,
    kind TEXT NOT NULL,
    label INTEGER REFERENCES labels,
    note TEXT,
    replaces BLOB,
    undo INTEGER NOT NULL DEFAULT 0,
    round INTEGER REFERENCES rounds,
    guidelines INTEGER,
    made_at TEXT,
    seconds REAL,
    batch INTEGER REFERENCES batches
);
CREATE UNIQUE INDEX entries_by_tweet ON entries (tweet, task, annotator, uuid);
CREATE INDEX entries_by_annotator ON entries (annotator);
CREATE INDEX entries_by_replaced ON entries (replaces) WHERE replaces IS NOT NULL;
CREATE INDEX entries_not_votes ON entries (kind, task) WHERE kind != 'vote';

-- Derived: the standing votes, those of left-out annotators included.
CREATE TABLE votes (
    task INTEGER NOT NULL,
    tweet INTEGER NOT NULL,
    annotator INTEGER NOT NULL,
    label INTEGER NOT NULL,
    PRIMARY KEY (task, tweet, annotator)
) WITHOUT ROWID;

-- Derived: a row for each tweet that has a counted vote or a ruling, or went out in a round.
CREATE TABLE consensus (
    task INTEGER NOT NULL,
    tweet INTEGER NOT NULL,
    state TEXT NOT NULL,
    label INTEGER,
    votes INTEGER NOT NULL,
    quorum INTEGER NOT NULL,
    PRIMARY KEY (task, tweet)
) WITHOUT ROWID;

-- How a tweet was first chosen for labelling, and the latest round that it went out in.
CREATE TABLE picks (
    task INTEGER NOT NULL REFERENCES tasks,
    tweet INTEGER NOT NULL REFERENCES tweets,
    chosen TEXT NOT NULL,
    round INTEGER REFERENCES rounds,
    PRIMARY KEY (tweet, task)
) WITHOUT ROWID;

-- Labels that a program made. They never enter votes or gold.
CREATE TABLE machine_labels (
    tweet INTEGER NOT NULL REFERENCES tweets,
    task INTEGER NOT NULL REFERENCES tasks,
    source TEXT NOT NULL,
    label INTEGER NOT NULL REFERENCES labels,
    batch INTEGER NOT NULL REFERENCES batches,
    PRIMARY KEY (tweet, task, source)
) WITHOUT ROWID;
"""
