"""Index scores and confidences within blocks of tweets. See `store.blocks`."""

SQL = """
DROP INDEX scores_by_value;
CREATE INDEX scores_by_value ON scores (lexicon, tweet >> 13, value);
DROP INDEX predictions_by_confidence;
CREATE INDEX predictions_by_confidence ON predictions (model, tweet >> 13, confidence);
"""
