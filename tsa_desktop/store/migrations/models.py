"""Create the tables for trained models and their predictions."""

SQL = """
-- `details` is the Model record.
CREATE TABLE models (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL REFERENCES tasks,
    name TEXT NOT NULL UNIQUE,
    gold INTEGER REFERENCES gold_sets,
    details TEXT NOT NULL
);

-- In the safetensors format. The starters' weights come with the app, and are not here.
CREATE TABLE model_weights (model INTEGER PRIMARY KEY REFERENCES models, data BLOB NOT NULL);

-- Where the model gives no label, `label` is NULL and `abstained` says why.
CREATE TABLE predictions (
    tweet INTEGER NOT NULL REFERENCES tweets,
    model INTEGER NOT NULL REFERENCES models,
    label INTEGER REFERENCES labels,
    confidence REAL,
    abstained TEXT,
    PRIMARY KEY (tweet, model)
) WITHOUT ROWID;
CREATE INDEX predictions_by_label ON predictions (model, label, abstained);
CREATE INDEX predictions_by_confidence ON predictions (model, confidence);
"""
