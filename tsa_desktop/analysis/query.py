"""Select the tweets that a chart counts, and cache their columns in memory between charts.

Columns that a job computes, such as topic assignments, are also serialized here for storage.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tsa_desktop.domain.charts import Scope, describe_filter
from tsa_desktop.domain.errors import CorruptFileError
from tsa_desktop.domain.topics import TopicRun
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import IntArray, Mask
from tsa_desktop.store import explore
from tsa_desktop.store.columns import (
    MISSING,
    TweetColumn,
    compute_tweets_fingerprint,
    get_column_length,
    read_batch_ids,
    read_canonical_pks,
    read_day_numbers,
    read_file_fingerprint,
)
from tsa_desktop.store.connection import Store
from tsa_desktop.store.selection import select_tweets

_MAX_CACHE_ENTRIES = 24
# Cache name -> (latest version stamp, values computed under that stamp).
_caches: dict[str, tuple[object, dict[Hashable, Any]]] = {}


def _get_cache(name: str, stamp: object) -> dict[Hashable, Any]:
    """Return the cache called `name`, replacing it with an empty one if `stamp` has changed."""
    entry = _caches.get(name)
    if entry is None or entry[0] != stamp:
        entry = _caches[name] = stamp, {}
    return entry[1]


def _get_or_compute[T](cache: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    """Return `cache[key]`, computing it if absent, and evict the least recently used entries."""
    value: T = cache.pop(key) if key in cache else compute()
    cache[key] = value
    for evicted_key in list(cache)[:-_MAX_CACHE_ENTRIES]:
        cache.pop(evicted_key, None)
    return value


class ScopedQuery:
    """Cached column access to a project's tweets under one `Scope`.

    A set of tweets is represented by its row numbers in ascending order.
    """

    def __init__(self, store: Store, scope: Scope, progress: Progress = NULL_PROGRESS) -> None:
        self.store, self.scope, self.progress = store, scope, progress
        # Take the stamp before reading any data, so that a concurrent write invalidates the cache.
        self._file_cache = _get_cache("file", read_file_fingerprint(store))
        with store.begin_read():
            self.row_count = get_column_length(store)
            self.tweets_stamp = compute_tweets_fingerprint(store)
        self._tweets_cache = _get_cache("tweets", self.tweets_stamp)

    def cache_until_tweets_change[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result of `compute`, cached under `key` until tweets are added or removed."""
        return _get_or_compute(self._tweets_cache, key, compute)

    def cache_until_write[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result of `compute`, cached under `key` until the project is modified."""
        return _get_or_compute(self._file_cache, (key, self.tweets_stamp), compute)

    @property
    def days(self) -> TweetColumn:
        """The day number of each row, or MISSING if it has no date."""
        return self.cache_until_tweets_change(
            "days", lambda: read_day_numbers(self.store, self.row_count)
        )

    @property
    def import_ids(self) -> TweetColumn:
        """The import ID of each row, or MISSING if the row is unused."""
        return self.cache_until_tweets_change(
            "imports", lambda: read_batch_ids(self.store, self.row_count)
        )

    @property
    def first_duplicate_rows(self) -> TweetColumn:
        """For each row, the row of the first tweet with the same text."""
        return self.cache_until_write(
            "first duplicate rows", lambda: read_canonical_pks(self.store, self.row_count)
        )

    @property
    def included_rows(self) -> IntArray:
        """The rows of all tweets that are not excluded."""
        return self.cache_until_write(
            "included rows", lambda: self.select_rows(replace(ALL_TWEETS, excluded=False))
        )

    def select_rows(self, where: TweetFilter) -> IntArray:
        """Return the rows that match `where`, ignoring any added since this query was created."""
        rows = select_tweets(self.store, where)
        return rows[rows < self.row_count]

    def build_mask(self, rows: IntArray) -> Mask:
        """Return a boolean array over all rows that is true at `rows`."""
        mask = np.zeros(self.row_count, dtype=bool)
        mask[rows] = True
        return mask

    @cached_property
    def filtered_rows(self) -> IntArray:
        """The included rows that match the scope's filter, with duplicates."""
        where = self.scope.where
        if where.excluded:
            return self.included_rows[:0]
        if not where.has_conditions:
            return self.included_rows
        key = "filtered rows", repr(where)
        return self.cache_until_write(key, lambda: self.select_rows(replace(where, excluded=False)))

    @cached_property
    def rows(self) -> IntArray:
        """The rows that charts count: `filtered_rows`, deduplicated if the scope is `distinct`."""
        return (
            self.deduplicate_rows(self.filtered_rows) if self.scope.distinct else self.filtered_rows
        )

    def deduplicate_rows(self, rows: IntArray) -> IntArray:
        """Keep one of `rows` per text: the first imported among those from its earliest day."""
        text_rows = self.first_duplicate_rows[rows]
        days = self.days[rows].astype(np.int64)
        sort_keys = np.where(days == MISSING, 2**30, days) << 32 | rows
        min_key_by_text = np.full(self.row_count, np.iinfo(np.int64).max)
        np.minimum.at(min_key_by_text, text_rows, sort_keys)
        distinct_rows: IntArray = rows[min_key_by_text[text_rows] == sort_keys]
        return distinct_rows

    def format_caption_prefix(self, count: int, filter_description: str = "") -> str:
        """Return the first sentence of a caption: what was counted, and under which filters."""
        duplicates_note = "each counted once" if self.scope.distinct else "copies included"
        conditions = "; ".join(
            filter(None, (describe_filter(self.scope.where), filter_description))
        )
        prefix = f"{self.scope.format_tweet_count(count)}, {duplicates_note}"
        return f"{prefix} ({conditions})." if conditions else f"{prefix}."


def serialize_columns(query: ScopedQuery, *columns: IntArray) -> bytes:
    """Serialize per-row `columns`, such as topic assignments, for storage in the project.

    The IDs of the covered imports are included, because the rows of an undone import are reused.
    """
    return save({"imports": np.unique(query.import_ids), "columns": np.int16(np.stack(columns))})


def deserialize_columns(query: ScopedQuery, blob: bytes, upper_bounds: Sequence[int]) -> IntArray:
    """Return the columns in `blob`, aligned to the current rows, with MISSING for later imports.

    Raise `CorruptFileError` if `blob` is malformed or a value is not below its upper bound.
    """
    try:
        tensors = load(blob)
        stored_columns = tensors["columns"][:, : query.row_count]
        columns = np.full((len(upper_bounds), query.row_count), MISSING, dtype=np.int16)
        columns[:, : stored_columns.shape[1]] = stored_columns
        if columns.min() < MISSING or (columns.max(axis=1) >= upper_bounds).any():
            raise ValueError("a value is out of range")
        columns[:, ~build_import_mask(query, tensors["imports"])] = MISSING
    except (SafetensorError, LookupError, ValueError) as error:
        raise CorruptFileError(
            "The stored topics or cross-predictions are damaged. Compute them again, or restore a "
            "backup of the project."
        ) from error
    return columns


def build_import_mask(query: ScopedQuery, import_ids: Sequence[int] | IntArray) -> Mask:
    """Return a mask of the rows that belong to one of `import_ids`."""
    return np.isin(query.import_ids, import_ids)


def get_topic_assignments(query: ScopedQuery, run: TopicRun) -> IntArray:
    """Return the zero-based main topic of each row in `run`, or MISSING."""

    def read_assignments() -> IntArray:
        blob = explore.read_topic_assignments(query.store, run)
        topics: IntArray = deserialize_columns(query, blob, [len(run.topics)])[0]
        return topics

    return query.cache_until_write(("topics", run.id), read_assignments)
