"""The schema, as named migrations in the order in which they are applied.

Never change a released migration: add a module and an entry here. The schema has no triggers or
views, so the store itself maintains the tables that are marked as derived.

Stored names are part of the file format, and some differ from the terms in the code:

- `copies` and `tweets.copy_key`: the duplicate groups, and the duplicate key of a text.
- `entries`: the append-only vote log.
- `picks.chosen`: the method by which a tweet was selected for labelling.
- `trials`: practice tweets and hidden checks.
- `domain_lexicons.seen`: the duplicate keys of a lexicon's training tweets.
"""

from tsa_desktop.store.migrations import (
    blocks,
    claims,
    comparisons,
    explore,
    gold,
    lexicons,
    link_copies,
    models,
    rounds,
    tweets,
    votes,
)

MIGRATIONS = {
    "0001_tweets": tweets.SQL,
    "0002_votes": votes.SQL,
    "0003_rounds": rounds.SQL,
    "0004_gold": gold.SQL,
    "0005_models": models.SQL,
    "0006_lexicons": lexicons.SQL,
    "0007_comparisons": comparisons.SQL,
    "0008_claims": claims.SQL,
    "0009_explore": explore.SQL,
    "0010_blocks": blocks.SQL,
    "0011_link_copies": link_copies.SQL,
}
