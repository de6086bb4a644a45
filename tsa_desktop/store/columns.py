"""Per-tweet attributes as NumPy arrays indexed by tweet pk, for aggregation in charts."""

from collections import defaultdict
from hashlib import blake2b
from itertools import count
from time import time_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import NOT_ENGLISH, UNSURE
from tsa_desktop.store import meta, queue
from tsa_desktop.store.connection import (
    Store,
    encode_json_array,
    get_max_tweet_pk,
    read_in_batches,
    scan_in_batches,
)
from tsa_desktop.store.erasure.markers import count_erasures
from tsa_desktop.store.tasks import read_label_names
from tsa_desktop.store.votes import scan_int_triples

TweetColumn = NDArray[np.int32]
# The value for a tweet that lacks the attribute, and for a pk that has no tweet.
MISSING = -1
_IN_BATCH_SQL = "BETWEEN :low AND :high"
_EPOCH_DATE = "0001-01-01"
_FINGERPRINT_SAMPLE_SIZE = 64
_FIELD_BATCH_SIZE = 100_000
CONFIDENCE_SCALE = 1000


def get_column_length(store: Store) -> int:
    """Return the length of every column: the largest tweet pk plus one. Index 0 has no tweet."""
    return get_max_tweet_pk(store) + 1


def compute_tweets_fingerprint(store: Store) -> str:
    """Return a hash that changes when tweets are added or deleted.

    Votes, predictions and exclusions do not change it.
    """
    with store.begin_read():
        length = get_column_length(store)
        imports = store.fetch_rows(
            """SELECT b.pk, b.created_at, b.details FROM batches b
            WHERE EXISTS (SELECT 1 FROM tweets WHERE batch = b.pk)"""
        )
        imports.append(count_erasures(store))
        sample_pks = range(1, length, 1 + length // _FINGERPRINT_SAMPLE_SIZE)
        components = (
            str(store.path),
            meta.get_value(store, "project"),
            length,
            imports,
            read_duplicate_keys(store, sample_pks),
        )
    return blake2b(repr(components).encode(), digest_size=16).hexdigest()


def read_file_fingerprint(store: Store) -> object:
    """Return a value that changes with every write to the file.

    Just after a write, the timestamp could not distinguish it from the next one, so the value then
    compares unequal to every other.
    """
    try:
        file_stat = store.path.stat()
    except OSError:
        return object()
    # Some file systems have a timestamp resolution of two seconds.
    resolution_ns = 50_000_000 if file_stat.st_mtime_ns % 10**7 else 2_100_000_000
    if time_ns() - file_stat.st_mtime_ns < resolution_ns:
        return object()
    return store.path, file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns


def _read_column(store: Store, length: int, sql: str, **parameters: Any) -> TweetColumn:
    """Build a column from `sql`, which selects a tweet pk and a non-negative integer."""
    split_sql = (
        f"WITH pairs(t, n) AS ({sql}) SELECT t, n >> 16, n & 65535 FROM pairs WHERE n IS NOT NULL"
    )
    tweet_pks, high_bits, low_bits = scan_int_triples(store, split_sql, **parameters)
    column = np.full(length, MISSING, dtype=np.int32)
    column[tweet_pks[tweet_pks < length]] = (high_bits << 16 | low_bits)[tweet_pks < length]
    return column


def read_day_numbers(store: Store, length: int) -> TweetColumn:
    """Return each tweet's date as days since 0001-01-01, which was a Monday."""
    day_sql = f"CAST(julianday(substr(created_at, 1, 10)) - julianday('{_EPOCH_DATE}') AS INT)"
    return _read_column(store, length, f"SELECT pk, {day_sql} FROM tweets WHERE pk {_IN_BATCH_SQL}")


def day_numbers_to_dates(day_numbers: Any) -> NDArray[np.datetime64]:
    """Convert values from `read_day_numbers` to NumPy dates."""
    dates: NDArray[np.datetime64] = np.datetime64(_EPOCH_DATE) + np.asarray(day_numbers, "m8[D]")
    return dates


def read_batch_ids(store: Store, length: int) -> TweetColumn:
    """Return the id of each tweet's import, or 0 for a tweet that has none."""
    return _read_column(
        store, length, f"SELECT pk, coalesce(batch, 0) FROM tweets WHERE pk {_IN_BATCH_SQL}"
    )


def read_canonical_pks(store: Store, length: int) -> TweetColumn:
    """Return, for each tweet, the pk of the first tweet of its duplicate group."""
    canonical_pks = _read_column(
        store, length, f"SELECT tweet, first FROM copies WHERE tweet {_IN_BATCH_SQL}"
    )
    return np.where(canonical_pks == MISSING, np.arange(length, dtype=np.int32), canonical_pks)


def read_predictions(
    store: Store, length: int, task: Task, model_id: int
) -> tuple[TweetColumn, TweetColumn]:
    """Return the predictions of the model `model_id`, and their confidences in thousandths.

    A prediction is an index into the labels of `task` followed by "unsure" and "not english".
    """
    indices_by_label_id = {
        label_id: task.label_names.index(name)
        for label_id, name in read_label_names(store).items()
        if name in task.label_names
    }
    cases = " ".join(
        f"WHEN label = {label_id} THEN {index}" for label_id, index in indices_by_label_id.items()
    )
    prediction_sql = f"""CASE {cases} WHEN abstained = '{UNSURE}' THEN {len(task.labels)}
        WHEN abstained = '{NOT_ENGLISH}' THEN {len(task.labels) + 1} END"""
    packed = _read_column(
        store,
        length,
        f"""SELECT tweet,
            {prediction_sql} << 10 | CAST(coalesce(confidence, 0) * {CONFIDENCE_SCALE} AS INT)
        FROM predictions WHERE tweet {_IN_BATCH_SQL} AND +model = :model""",
        model=model_id,
    )
    return packed >> 10, np.where(packed == MISSING, 0, packed & 1023)


def read_category_codes(
    store: Store, length: int, field: str | None
) -> tuple[TweetColumn, list[str]]:
    """Return each tweet's value of `field` as an index, and the list of values that it indexes.

    If `field` is None, the values are the authors.
    """
    tweet_pks = np.flatnonzero(read_batch_ids(store, length) != MISSING)
    codes_by_value: dict[str, int] = defaultdict(count(MISSING).__next__)
    column = np.full(length, codes_by_value[""], dtype=np.int32)
    for start in range(0, len(tweet_pks), _FIELD_BATCH_SIZE):
        batch = tweet_pks[start : start + _FIELD_BATCH_SIZE]
        if field is None:
            values = queue.read_strata(store, batch, "author")
        else:
            values = queue.read_field_values(store, batch, field)
        column[batch] = [codes_by_value[value] for value in values]
    return column, list(codes_by_value)[1:]


def has_column_values(store: Store, column: str) -> bool:
    """Return whether any tweet has a value in `column`, which is "created_at" or "author"."""
    return bool(
        store.fetch_value(f"SELECT EXISTS (SELECT 1 FROM tweets WHERE {column} IS NOT NULL)")
    )


def has_predictions(store: Store, model_id: int) -> bool:
    """Return whether the model `model_id` has stored predictions."""
    return bool(
        store.fetch_value("SELECT EXISTS (SELECT 1 FROM predictions WHERE model = ?)", (model_id,))
    )


def has_scores(store: Store, lexicon: str) -> bool:
    """Return whether any tweet has a score from `lexicon`."""
    return bool(
        store.fetch_value("SELECT EXISTS (SELECT 1 FROM scores WHERE lexicon = ?)", (lexicon,))
    )


def read_duplicate_keys(store: Store, tweet_pks: Any) -> list[int]:
    """Return the duplicate key of each existing tweet in `tweet_pks`, in order."""
    sql = "SELECT copy_key FROM json_each(:keys) k CROSS JOIN tweets t ON t.pk = k.value"
    return [key for (key,) in read_in_batches(store, sql, tweet_pks)]


def find_included_pks(store: Store, tweet_ids: Any) -> list[int]:
    """Return the pks of `tweet_ids` in order, omitting deleted and excluded tweets."""
    return store.fetch_column(
        """SELECT t.pk FROM json_each(?) k CROSS JOIN tweets t ON t.id = k.value
        WHERE t.pk NOT IN (SELECT tweet FROM exclusions)""",
        (encode_json_array(tweet_ids),),
    )


def read_consensus_rows(store: Store, task: Task) -> list[Any]:
    """Return a row for each tweet that was assigned or has votes in `task`.

    A row has the tweet pk, the consensus label id, the selection method, the round id, and the
    sequence number of the tweet's first log entry.
    """
    return scan_in_batches(
        store,
        f"""SELECT c.tweet, c.label, chosen, p.round,
            (SELECT min(seq) FROM entries e WHERE e.tweet = c.tweet AND e.task = :task)
        FROM consensus c LEFT JOIN picks p ON p.tweet = c.tweet AND p.task = :task
        WHERE c.task = :task AND c.tweet {_IN_BATCH_SQL}""",
        task=task.id,
    )


def count_exclusions_by_reason(store: Store) -> dict[str, int]:
    """Return the number of excluded tweets for each reason, most frequent first."""
    return dict(
        store.fetch_rows("SELECT reason, count(*) FROM exclusions GROUP BY 1 ORDER BY 2 DESC")
    )
