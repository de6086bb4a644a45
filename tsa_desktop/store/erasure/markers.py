"""Erasure markers (tombstones), which keep erased data out of merges, imports and restores.

Each erasure is a row of `batches` that contains only hashes, and no id, text or name.
"""

import re
from collections.abc import Set
from hashlib import blake2b

from tsa_desktop.domain.serialization import from_json, get_utc_timestamp, to_json
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.vote_log import normalize_annotator_name

ERASURE_BATCH_KIND = "erasure"
ERASED_PLACEHOLDER = "(erased)"
_NAME_PREFIX = "name:"
# An import appends this to an id that another text already has.
_ID_SUFFIX_PATTERN = re.compile(r"(?:-[0-9a-f]{6})+$")


def hash_value(value: object) -> str:
    """Return the 64-bit hash of `value` that markers contain, in hexadecimal."""
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def make_tweet_marker(tweet_id: str, duplicate_key: int) -> str:
    """Return the marker of a tweet.

    It includes `duplicate_key`, because files reuse the same id for different texts.
    """
    return hash_value((tweet_id, duplicate_key))


def make_annotator_marker(uuid: bytes) -> str:
    """Return the marker of the annotator with `uuid`."""
    return hash_value(uuid)


def make_source_row_marker(tweet_id: str, duplicate_key: int) -> str:
    """Return the marker of a tweet's source row, ignoring any suffix of `tweet_id`."""
    return hash_value(("row", _ID_SUFFIX_PATTERN.sub("", tweet_id), duplicate_key))


def make_vote_marker(uuid: bytes) -> str:
    """Return the marker of an imported vote, whose `uuid` is the same in every import."""
    return hash_value(("vote", uuid))


def make_name_marker(name: str) -> str:
    """Return the marker of an annotator's `name`, ignoring case and spacing."""
    folded = normalize_annotator_name(name).casefold()
    return f"{_NAME_PREFIX}{len(folded)}:{hash_value(folded)}"


def get_name_lengths(markers: Set[str]) -> set[int]:
    """Return the length of each name in `markers`, which is needed to find it in a longer text."""
    matches = (re.fullmatch(rf"{_NAME_PREFIX}(\d+):\w+", marker) for marker in markers)
    return {int(match[1]) for match in matches if match}


def find_marked_rows(store: Store, markers: Set[str]) -> tuple[list[int], list[int]]:
    """Return the tweet pks and the annotator ids in `store` that `markers` identify."""
    tweet_rows = store.fetch_rows("SELECT pk, id, copy_key FROM tweets")
    annotator_rows = store.fetch_rows("SELECT pk, uuid FROM annotators")
    return (
        [pk for pk, tweet_id, key in tweet_rows if make_tweet_marker(tweet_id, key) in markers],
        [pk for pk, uuid in annotator_rows if make_annotator_marker(uuid) in markers],
    )


def count_marked_tweets(store: Store, markers: Set[str]) -> int:
    """Count the tweets that `markers` identify, or that have a marked annotator's entries."""
    tweet_pks, annotator_ids = find_marked_rows(store, markers)
    answered_pks = store.fetch_column(
        "SELECT tweet FROM entries WHERE annotator IN (SELECT value FROM json_each(?))",
        (encode_json_array(annotator_ids),),
    )
    return len({*tweet_pks, *answered_pks})


def read_markers(store: Store, table: str = "batches") -> set[str]:
    """Return the markers of all erasures in `table`, which is `batches` or a copy of it."""
    rows = store.fetch_column(f"SELECT details FROM {table} WHERE kind = '{ERASURE_BATCH_KIND}'")
    return {marker for details in rows for marker in from_json(list[str], details)}


def count_erasures(store: Store) -> int:
    """Return the number of erasures recorded in `store`."""
    return int(
        store.fetch_value(f"SELECT count(*) FROM batches WHERE kind = '{ERASURE_BATCH_KIND}'")
    )


def add_markers(store: Store, markers: Set[str]) -> None:
    """Record the `markers` that `store` lacks as one erasure."""
    if new_markers := markers - read_markers(store):
        store.execute(
            "INSERT INTO batches (kind, name, created_at, details) VALUES (?, '', ?, ?)",
            (ERASURE_BATCH_KIND, get_utc_timestamp(), to_json(sorted(new_markers))),
        )
