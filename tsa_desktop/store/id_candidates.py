"""Find the tweets whose id may derive from an id in an imported file."""

from collections.abc import Iterable
from typing import Any

from tsa_desktop.store.connection import Store, encode_json_array


def has_derived_ids(store: Store) -> bool:
    """Return whether any id ends in a six-character suffix or in ".0"."""
    sql = "SELECT 1 FROM tweets WHERE id GLOB '*-??????' OR id GLOB '*.0' LIMIT 1"
    return bool(store.fetch_value(sql))


def find_tweets_by_id_prefix(store: Store, tweet_ids: Iterable[str]) -> list[Any]:
    """Return the tweets whose id is one of `tweet_ids`, or continues one with "-" or ".0".

    Each row has the requested id, then the tweet's pk, id, text, import id and import name.
    """
    # "-" directly precedes "." in ASCII, so one index range covers both continuations.
    return store.fetch_rows(
        """SELECT k.value, t.pk, t.id, t.text, b.pk, b.name FROM json_each(?) k
        CROSS JOIN tweets t ON t.id = k.value OR (t.id > k.value || '-' AND t.id < k.value || '.1')
        LEFT JOIN batches b ON b.pk = t.batch AND b.kind = 'import'""",
        (encode_json_array(tweet_ids),),
    )
