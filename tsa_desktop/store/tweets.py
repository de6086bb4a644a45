"""Look up and exclude tweets, and detect duplicates."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tsa_desktop.domain.errors import NotFoundError
from tsa_desktop.domain.links import get_identifying_links, is_wordless
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.store.connection import (
    Store,
    encode_json_array,
    get_max_tweet_pk,
    read_in_batches,
    scan_in_batches,
)

TWEET_COLUMNS_SQL = "t.id, t.text, t.created_at, t.author, t.fields"
EXCLUDED_TWEETS_SQL = "(SELECT tweet FROM exclusions)"
# Selects the tweets of one batch of `scan_in_batches` that are not excluded.
IS_IN_BATCH_SQL = f"tweet BETWEEN :low AND :high AND tweet NOT IN {EXCLUDED_TWEETS_SQL}"
_TEXT_BATCH_SIZE = 5000
_PK_LIST_SQL = "(SELECT value FROM json_each(?))"


def row_to_tweet(
    tweet_id: str, text: str, created_at: str | None, author: str | None, fields_json: str | None
) -> Tweet:
    """Build a `Tweet` from the values of `TWEET_COLUMNS_SQL`."""
    return Tweet(tweet_id, text, created_at, author, json.loads(fields_json) if fields_json else {})


def count_tweets(store: Store) -> int:
    """Return the number of tweets, including excluded ones."""
    return int(store.fetch_value("SELECT count(*) FROM tweets"))


def count_excluded_tweets(store: Store) -> int:
    """Return the number of excluded tweets."""
    return int(store.fetch_value("SELECT count(*) FROM exclusions"))


def count_duplicates(store: Store) -> int:
    """Return the number of tweets that duplicate an earlier tweet."""
    return int(store.fetch_value("SELECT count(*) FROM copies"))


def get_tweet_pk(store: Store, tweet_id: str) -> int:
    """Return the primary key of `tweet_id`, or raise NotFoundError if there is none."""
    pk: int | None = store.fetch_value("SELECT pk FROM tweets WHERE id = ?", (str(tweet_id),))
    if pk is None:
        raise NotFoundError(
            f'{store.path.name} has no tweet with the id "{tweet_id}". Check the id.'
        )
    return pk


def read_tweet_ids(store: Store, tweet_pks: list[int]) -> tuple[str, ...]:
    """Return the ids of the tweets `tweet_pks`, in order."""
    sql = "SELECT t.id FROM json_each(:keys) k CROSS JOIN tweets t ON t.pk = k.value"
    return tuple(tweet_id for (tweet_id,) in read_in_batches(store, sql, tweet_pks))


def find_tweets_by_id(store: Store, tweet_ids: Iterable[str]) -> dict[str, tuple[int, str]]:
    """Return the pk and text, by id, of the `tweet_ids` that the project has."""
    rows = store.fetch_rows(
        "SELECT t.id, pk, text FROM json_each(?) k CROSS JOIN tweets t ON t.id = k.value",
        (encode_json_array(tweet_ids),),
    )
    return {tweet_id: (pk, text) for tweet_id, pk, text in rows}


def get_tweet(store: Store, tweet_pk: int) -> Tweet:
    """Return the tweet with the primary key `tweet_pk`."""
    return row_to_tweet(
        *store.fetch_rows(f"SELECT {TWEET_COLUMNS_SQL} FROM tweets t WHERE pk = ?", (tweet_pk,))[0]
    )


def read_texts(store: Store, tweet_pks: Any) -> list[str]:
    """Return the texts of `tweet_pks`, which is a list or an array, in order."""
    sql = "SELECT t.text FROM json_each(:keys) k CROSS JOIN tweets t ON t.pk = k.value"
    return [text for (text,) in read_in_batches(store, sql, tweet_pks)]


def exclude_tweets(store: Store, tweet_pks: Iterable[int], reason: str) -> int:
    """Exclude `tweet_pks` for `reason`, and return how many were not already excluded."""
    with store.begin_write():
        changed_count = store.execute(
            "INSERT OR IGNORE INTO exclusions SELECT value, ? FROM json_each(?)",
            (reason, encode_json_array(tweet_pks)),
        )
        rebuild_duplicate_groups(store)
    return changed_count


def include_tweets(store: Store, tweet_pks: Iterable[int]) -> int:
    """Remove the exclusions of `tweet_pks`, and return how many there were."""
    with store.begin_write():
        changed_count = store.execute(
            "DELETE FROM exclusions WHERE tweet IN (SELECT value FROM json_each(?))",
            (encode_json_array(tweet_pks),),
        )
        rebuild_duplicate_groups(store)
    return changed_count


def rebuild_duplicate_groups(store: Store) -> None:
    """Detect duplicate tweets, and rebuild the `copies` table that groups them.

    Call this in every transaction that adds, deletes, excludes or includes tweets.
    """
    store.execute("DELETE FROM copies")
    store.execute(
        f"""INSERT INTO copies
        SELECT t.pk, first FROM (
            SELECT copy_key, min(pk) AS first FROM tweets
            WHERE pk NOT IN {EXCLUDED_TWEETS_SQL} GROUP BY copy_key HAVING count(*) > 1
        ) CROSS JOIN tweets t USING (copy_key)
        WHERE t.pk > first AND t.pk NOT IN {EXCLUDED_TWEETS_SQL} ORDER BY t.pk"""
    )
    _split_wordless_groups(store)


def _split_wordless_groups(store: Store) -> None:
    """Divide each group in `copies` whose text has no words into one group per set of links."""
    canonical_pks = store.fetch_column("SELECT DISTINCT first FROM copies")
    wordless_pks = []
    for start in range(0, len(canonical_pks), _TEXT_BATCH_SIZE):
        batch = (encode_json_array(canonical_pks[start : start + _TEXT_BATCH_SIZE]),)
        rows = store.fetch_rows(f"SELECT pk, text FROM tweets WHERE pk IN {_PK_LIST_SQL}", batch)
        wordless_pks += [pk for pk, text in rows if is_wordless(text)]
    parameters = (encode_json_array(wordless_pks),)
    members = store.fetch_rows(
        f"""SELECT pk, copy_key, text FROM tweets WHERE pk IN {_PK_LIST_SQL}
        OR pk IN (SELECT tweet FROM copies WHERE first IN {_PK_LIST_SQL}) ORDER BY pk""",
        parameters * 2,
    )
    store.execute(f"DELETE FROM copies WHERE first IN {_PK_LIST_SQL}", parameters)
    canonical_pk_by_content: dict[tuple[int, str], int] = {}
    pairs = (
        (pk, canonical_pk_by_content.setdefault((duplicate_key, get_identifying_links(text)), pk))
        for pk, duplicate_key, text in members
    )
    store.execute_many(
        "INSERT INTO copies VALUES (?, ?)", [pair for pair in pairs if pair[0] != pair[1]]
    )


def find_duplicate_pks(store: Store, tweet_pks: Iterable[int]) -> list[int]:
    """Return `tweet_pks` and the pks of all their duplicates, including excluded tweets."""
    selected_pks = set(tweet_pks)
    candidates = store.fetch_rows(
        f"""SELECT pk, copy_key, text FROM tweets
        WHERE copy_key IN (SELECT copy_key FROM tweets WHERE pk IN {_PK_LIST_SQL})""",
        (encode_json_array(selected_pks),),
    )
    contents = {
        pk: (duplicate_key, get_identifying_links(text)) for pk, duplicate_key, text in candidates
    }
    selected_contents = {content for pk, content in contents.items() if pk in selected_pks}
    return [pk for pk, content in contents.items() if content in selected_contents]


def sample_texts(store: Store, limit: int) -> list[str]:
    """Return up to `limit` texts of included tweets, evenly spaced through the file."""
    max_pk = get_max_tweet_pk(store)
    limit = min(limit, max_pk)
    return store.fetch_column(
        f"""SELECT text FROM tweets WHERE pk IN (SELECT (
            SELECT pk FROM tweets WHERE pk > value AND pk NOT IN {EXCLUDED_TWEETS_SQL}
            ORDER BY pk LIMIT 1
        ) FROM json_each(?))""",
        (encode_json_array(max_pk * step // limit for step in range(limit)),),
    )


def list_included_pks(store: Store) -> list[int]:
    """Return the pks of all tweets that are not excluded."""
    sql = (
        f"SELECT pk FROM tweets WHERE pk BETWEEN :low AND :high AND pk NOT IN {EXCLUDED_TWEETS_SQL}"
    )
    return [pk for (pk,) in scan_in_batches(store, sql)]


def iter_ids_and_texts(store: Store, tweet_pks: Sequence[int]) -> Iterator[tuple[int, str, str]]:
    """Yield (pk, id, text) for each of `tweet_pks`, loading a few thousand at a time."""
    sql = "SELECT pk, t.id, text FROM json_each(:keys) k CROSS JOIN tweets t ON pk = k.value"
    for start in range(0, len(tweet_pks), _TEXT_BATCH_SIZE):
        yield from read_in_batches(store, sql, tweet_pks[start : start + _TEXT_BATCH_SIZE])
