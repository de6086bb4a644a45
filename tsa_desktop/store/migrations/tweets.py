"""Create the tables for tweets, their imports and their lexicon scores."""

SQL = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- One import, or one merged packet.
CREATE TABLE batches (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    created_at TEXT NOT NULL,
    details TEXT NOT NULL DEFAULT '{}'
);

-- The rows of an import that were left out, or kept with something to check.
CREATE TABLE row_problems (
    batch INTEGER NOT NULL REFERENCES batches,
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    reason TEXT NOT NULL,
    content TEXT NOT NULL,
    kept INTEGER NOT NULL
);

CREATE TABLE tweets (
    pk INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    copy_key INTEGER NOT NULL,
    batch INTEGER REFERENCES batches,
    created_at TEXT,
    author TEXT COLLATE NOCASE,
    text TEXT NOT NULL,
    fields TEXT
);
CREATE UNIQUE INDEX tweets_by_id ON tweets (id);
CREATE INDEX tweets_by_copy_key ON tweets (copy_key);
CREATE INDEX tweets_by_batch ON tweets (batch);
CREATE INDEX tweets_by_date ON tweets (created_at) WHERE created_at IS NOT NULL;
CREATE INDEX tweets_by_author ON tweets (author) WHERE author IS NOT NULL;

-- Derived: the search index over tweets.text.
CREATE VIRTUAL TABLE tweet_search USING fts5 (
    text, content='tweets', content_rowid='pk', columnsize=0,
    tokenize='unicode61 remove_diacritics 2'
);
-- Merge segments sixteen at a time instead of four, which spares an import most of its rewriting.
INSERT INTO tweet_search (tweet_search, rank) VALUES ('automerge', 0);

CREATE TABLE exclusions (tweet INTEGER PRIMARY KEY REFERENCES tweets, reason TEXT NOT NULL);

-- Derived: each tweet that repeats an earlier one, with the first of its group. Excluded tweets
-- are on neither side.
CREATE TABLE copies (tweet INTEGER PRIMARY KEY, first INTEGER NOT NULL);
CREATE INDEX copies_by_first ON copies (first);

CREATE TABLE scores (
    tweet INTEGER NOT NULL REFERENCES tweets,
    lexicon TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (tweet, lexicon)
) WITHOUT ROWID;
CREATE INDEX scores_by_value ON scores (lexicon, value);
"""
