"""Filter, sort and paginate tweets.

Each filter condition is one scan of a narrow index, and the results are combined as NumPy masks.
Once few tweets remain, they are looked up individually instead. This keeps any combination of
filters fast on a million tweets.

A page near either end of the sort order is found without sorting all matching tweets.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.lexicons import LEXICON_TITLES, validate_lexicon_name
from tsa_desktop.domain.tasks import (
    SENTIMENT,
    SENTIMENT_LABELS,
    VERACITY,
    Task,
    normalize_label_name,
)
from tsa_desktop.domain.tweets import ABSTENTIONS, SORT_KEYS, Standing, TweetFilter
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.store.blocks import IN_ANY_BLOCK_SQL
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.lexicons import get_cut_points
from tsa_desktop.store.tasks import get_task, read_label_names
from tsa_desktop.store.vote_log import IS_LIVE_SQL, build_kind_condition

TweetPks = NDArray[np.int64]
# Indexed by tweet pk: whether the tweet matches the filter.
_TweetMask = NDArray[np.bool_]
# SQL that selects tweet pks, with its parameters.
_Query = tuple[str, tuple[Any, ...]]

_ACTIVE_MODEL_SQL = "(SELECT model FROM tasks WHERE pk = ?)"
# Looking one tweet up costs about as much as scanning this many entries of an index.
_SCANS_PER_LOOKUP = 40
# Above this limit, sorting all values in NumPy is faster than a top-N sort in SQLite.
_MAX_SQL_SORT_LIMIT = 50_000
_SEARCH_TERM_PATTERN = re.compile(r'"([^"]+)"|(\S+)')
_ALPHANUMERIC_PATTERN = re.compile(r"[^\W_]")
# The search index has neither symbols nor the individual words of scripts without spaces.
_UNINDEXED_PATTERN = re.compile("[\u0e00-\u0eff\u2600-\u27bf\u3040-\u9fff\U0001f000-\U0001faff]")
# Matches the conditions that are no faster to evaluate for one tweet than for all.
_SCAN_ONLY_PATTERN = re.compile("tweet_search|json_each|entries")
_PREDICTIONS_SQL = f"SELECT tweet FROM predictions WHERE model = {_ACTIVE_MODEL_SQL}"


def select_tweets(
    store: Store, tweet_filter: TweetFilter, sort: str = "import", descending: bool = False
) -> TweetPks:
    """Return the pks of the tweets that match `tweet_filter`, ordered by `sort`.

    Tweets without a value to sort by come last.
    """
    task = get_task(store, tweet_filter.task)
    return _sort_tweets(
        store, _compute_filter_mask(store, tweet_filter, task), task, sort, descending
    )


def select_page(
    store: Store, tweet_filter: TweetFilter, sort: str, descending: bool, page_slice: slice
) -> tuple[int, TweetPks]:
    """Return the number of matching tweets, and `page_slice` of the result of `select_tweets`."""
    task = get_task(store, tweet_filter.task)
    mask = _compute_filter_mask(store, tweet_filter, task)
    pks = _get_sorted_page(store, mask, task, sort, descending, page_slice)
    return int(np.count_nonzero(mask)), pks


def _compute_filter_mask(store: Store, tweet_filter: TweetFilter, task: Task) -> _TweetMask:
    mask = _compute_existence_mask(store)
    if tweet_filter.batch is not None:
        # An import's tweets have consecutive pks.
        first_pk, last_pk = (
            store.fetch_value(
                f"SELECT {aggregate}(pk) FROM tweets WHERE batch = ?", (tweet_filter.batch,)
            )
            or 0
            for aggregate in ("min", "max")
        )
        mask[:first_pk] = mask[last_pk + 1 :] = False
    for must_match, (sql, parameters) in _iter_conditions(store, tweet_filter, task):
        if (
            not _SCAN_ONLY_PATTERN.search(sql)
            and (candidate_pks := _get_pks_if_sparse(mask)) is not None
        ):
            sql = f"WITH c(n) AS ({sql}) SELECT n FROM json_each(?) k CROSS JOIN c ON n = k.value"
            parameters = (*parameters, encode_json_array(candidate_pks))
        pks = store.fetch_int_array(sql, parameters)
        matches = np.zeros_like(mask)
        matches[pks[pks < len(matches)]] = True
        mask &= matches if must_match else ~matches
    return mask


def _compute_existence_mask(store: Store) -> _TweetMask:
    tweet_count, max_pk = store.fetch_rows(
        "SELECT (SELECT count(*) FROM tweets), (SELECT max(pk) FROM tweets)"
    )[0]
    mask = np.zeros((max_pk or 0) + 1, dtype=bool)
    if tweet_count == max_pk:
        mask[1:] = True
    else:
        mask[store.fetch_int_array("SELECT pk FROM tweets")] = True
    return mask


def _iter_conditions(
    store: Store, tweet_filter: TweetFilter, task: Task
) -> Iterator[tuple[bool, _Query]]:
    """Yield (must match, query) for each condition. A false flag negates the query."""
    for query in (
        *_iter_search_queries(tweet_filter.search),
        *_iter_score_and_prediction_queries(store, tweet_filter, task),
        *_iter_metadata_queries(tweet_filter),
    ):
        yield True, query
    if tweet_filter.excluded is not None:
        yield tweet_filter.excluded, ("SELECT tweet FROM exclusions", ())
    consensus_sql = "SELECT tweet FROM consensus WHERE task = ?"
    if tweet_filter.label is not None:
        yield (
            True,
            (f"{consensus_sql} AND label = ?", (task.id, task.get_label(tweet_filter.label).id)),
        )
    match tweet_filter.standing and Standing(tweet_filter.standing):
        case None:
            pass
        case Standing.UNLABELLED:
            yield False, (f"{consensus_sql} AND (votes OR label)", (task.id,))
        case Standing.WAITING:
            yield False, (f"{consensus_sql} AND state != 'waiting'", (task.id,))
        case Standing.FLAGGED | Standing.OFF_TOPIC as mark:
            kind_condition = build_kind_condition(
                EntryKind.FLAG if mark is Standing.FLAGGED else EntryKind.OFF_TOPIC
            )
            sql = f"""SELECT tweet FROM entries e
                WHERE {kind_condition} AND task = ? AND {IS_LIVE_SQL}"""
            yield True, (sql, (task.id,))
        case state:
            yield True, (f"{consensus_sql} AND state = ?", (task.id, state))


def _iter_search_queries(text: str) -> Iterator[_Query]:
    """Yield the queries for the search `text`, quoting terms so that none acts as an operator."""
    indexed_terms = []
    for phrase, word in _SEARCH_TERM_PATTERN.findall(text.replace("\0", " ")):
        term = phrase or word
        if _ALPHANUMERIC_PATTERN.search(term) and not _UNINDEXED_PATTERN.search(term):
            escaped_term = term.replace('"', '""')
            prefix_operator = "*" if term.endswith("*") else ""
            indexed_terms.append(f'"{escaped_term}"{prefix_operator}')
        else:
            yield "SELECT pk FROM tweets WHERE instr(lower(text), lower(?))", (term,)
    if indexed_terms:
        yield (
            "SELECT rowid FROM tweet_search WHERE tweet_search MATCH ?",
            (" ".join(indexed_terms),),
        )


def _iter_metadata_queries(tweet_filter: TweetFilter) -> Iterator[_Query]:
    select_sql = "SELECT pk FROM tweets WHERE"
    if tweet_filter.author is not None:
        name = tweet_filter.author.strip().removeprefix("@")
        yield f"{select_sql} author IN (?, ?) AND author IS NOT NULL", (name, f"@{name}")
    if tweet_filter.ids is not None:
        yield (
            f"{select_sql} id IN (SELECT value FROM json_each(?))",
            (encode_json_array(map(str, tweet_filter.ids)),),
        )
    if tweet_filter.since or tweet_filter.until:
        # "~" sorts after every time of day.
        date_range = (
            _parse_date(tweet_filter.since or "0001-01-01"),
            _parse_date(tweet_filter.until or "9999-12-31") + "~",
        )
        yield f"{select_sql} created_at BETWEEN ? AND ?", date_range


def _parse_date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise InvalidArgumentError(f'"{text}" is not a date. Write it like 2020-07-31.') from None


def _iter_score_and_prediction_queries(
    store: Store, tweet_filter: TweetFilter, task: Task
) -> Iterator[_Query]:
    validate_lexicon_name(tweet_filter.lexicon)
    scores_sql = f"SELECT tweet FROM scores WHERE lexicon = ? AND {IN_ANY_BLOCK_SQL} AND value >= ?"
    if tweet_filter.reading is not None:
        name = Task(SENTIMENT, SENTIMENT_LABELS).get_label(tweet_filter.reading).name
        score_range = get_cut_points(store, tweet_filter.lexicon).get_score_range(name)
        yield f"{scores_sql} AND value < ?", (tweet_filter.lexicon, *score_range)
    if tweet_filter.min_score is not None or tweet_filter.max_score is not None:
        min_score = -inf if tweet_filter.min_score is None else tweet_filter.min_score
        max_score = inf if tweet_filter.max_score is None else tweet_filter.max_score
        yield f"{scores_sql} AND value <= ?", (tweet_filter.lexicon, min_score, max_score)
    if tweet_filter.min_confidence is not None:
        confidence_sql = f"{_PREDICTIONS_SQL} AND {IN_ANY_BLOCK_SQL} AND confidence >= ?"
        yield confidence_sql, (task.id, tweet_filter.min_confidence)
    if tweet_filter.predicted is not None:
        yield _build_prediction_query(store, task, tweet_filter.predicted)
    if tweet_filter.veracity is not None:
        yield _build_prediction_query(store, get_task(store, VERACITY), tweet_filter.veracity)


def _build_prediction_query(store: Store, task: Task, prediction: str) -> _Query:
    """Return the query for `prediction`, which is a label or an abstention reason.

    A user's label named "unsure" takes precedence over the abstention reason.
    """
    if (name := normalize_label_name(prediction)) in ABSTENTIONS and name not in map(
        normalize_label_name, task.label_names
    ):
        return f"{_PREDICTIONS_SQL} AND label IS NULL AND abstained = ?", (task.id, name)
    name = task.get_label(prediction).name
    label_ids = encode_json_array(
        label_id
        for label_id, current_name in read_label_names(store).items()
        if current_name == name
    )
    return f"{_PREDICTIONS_SQL} AND label IN (SELECT value FROM json_each(?))", (task.id, label_ids)


@dataclass(frozen=True)
class _SortedRun:
    """A query for (tweet pk, value) that an index returns in order.

    A sort order is a list of runs.
    """

    sql: str
    parameters: tuple[Any, ...] = ()
    sort_by_value: bool = True

    def fetch_pks(
        self, store: Store, descending: bool, limit: int = -1, candidate_pks: Any = None
    ) -> TweetPks:
        """Return up to `limit` pks in order, restricted to `candidate_pks` if that is not None."""
        direction = "DESC" if descending else "ASC"
        order_sql = f"key_ {direction}"
        if self.sort_by_value:
            order_sql = f"value_ {direction}, {order_sql}"
        source, parameters = "run", self.parameters
        if candidate_pks is not None:
            source = "json_each(?) k CROSS JOIN run ON key_ = k.value"
            parameters += (encode_json_array(candidate_pks),)
        return store.fetch_int_array(
            f"""WITH run(key_, value_) AS ({self.sql}) SELECT key_ FROM {source}
            ORDER BY {order_sql} LIMIT {limit}""",
            parameters,
        )

    def count_rows(self, store: Store) -> int:
        """Return the number of tweets in the run."""
        return int(store.fetch_value(f"SELECT count(*) FROM ({self.sql})", self.parameters))


class _BlockSortedRun(_SortedRun):
    """A run of values from -1 to 1, which its index sorts only within each block of tweets."""

    def fetch_pks(
        self, store: Store, descending: bool, limit: int = -1, candidate_pks: Any = None
    ) -> TweetPks:
        if candidate_pks is not None or 0 <= limit <= _MAX_SQL_SORT_LIMIT:
            return super().fetch_pks(store, descending, limit, candidate_pks)
        pairs = store.fetch_int_array(
            f"""WITH run(key_, value_) AS ({self.sql})
            SELECT key_ || ' ' || CAST(value_ * (1 << 62) AS INTEGER) FROM run""",
            self.parameters,
        )
        pks, values = pairs[::2], pairs[1::2]
        order = np.lexsort((pks, values))[:: -1 if descending else 1]
        return pks[order[: None if limit < 0 else limit]]


def _get_pks_if_sparse(mask: _TweetMask) -> TweetPks | None:
    """Return the pks in `mask` if looking them up is faster than an index scan, else None."""
    is_sparse = np.count_nonzero(mask) * _SCANS_PER_LOOKUP < len(mask)
    return np.flatnonzero(mask) if is_sparse else None


def _sort_tweets(
    store: Store, mask: _TweetMask, task: Task, sort: str, descending: bool
) -> TweetPks:
    """Return the pks in `mask` ordered by `sort`. Tweets without a value to sort by come last."""
    if sort == "import":
        return np.flatnonzero(mask)[:: -1 if descending else 1]
    runs = _build_sorted_runs(store, task, sort)[:: -1 if descending else 1]
    candidate_pks = _get_pks_if_sparse(mask)
    sorted_pks = _concatenate_and_filter(
        mask, [run.fetch_pks(store, descending, candidate_pks=candidate_pks) for run in runs]
    )
    unsorted_mask = mask.copy()
    unsorted_mask[sorted_pks] = False
    return np.concatenate([sorted_pks, np.flatnonzero(unsorted_mask)])


def _get_sorted_page(
    store: Store, mask: _TweetMask, task: Task, sort: str, descending: bool, page_slice: slice
) -> TweetPks:
    """Return `page_slice` of `_sort_tweets`, reading a page near either end from that end."""
    match_count = int(np.count_nonzero(mask))
    start, stop, _ = page_slice.indices(match_count)
    if sort != "import" and _get_pks_if_sparse(mask) is None:
        runs = _build_sorted_runs(store, task, sort)
        if (pks := _fetch_first_pks(store, mask, runs, descending, stop)) is not None:
            return pks[start:]
        pks = _fetch_first_pks(store, mask, runs, not descending, match_count - start)
        tweet_count = store.fetch_value("SELECT count(*) FROM tweets")
        if pks is not None and sum(run.count_rows(store) for run in runs) == tweet_count:
            return pks[::-1][: max(stop - start, 0)]
    return _sort_tweets(store, mask, task, sort, descending)[page_slice]


def _fetch_first_pks(
    store: Store, mask: _TweetMask, runs: list[_SortedRun], descending: bool, limit: int
) -> TweetPks | None:
    """Return the first `limit` pks in `mask`, or None if they do not occur early in the order."""
    scan_length = max(limit, 1) * 2 * len(mask) // max(int(np.count_nonzero(mask)), 1)
    while scan_length < len(mask) / 4:
        parts: list[TweetPks] = []
        for run in runs[:: -1 if descending else 1]:
            if (remaining_count := scan_length - sum(map(len, parts))) > 0:
                parts.append(run.fetch_pks(store, descending, remaining_count))
        if len(pks := _concatenate_and_filter(mask, parts)) >= limit:
            return pks[:limit]
        scan_length *= 8
    return None


def _concatenate_and_filter(mask: _TweetMask, parts: list[TweetPks]) -> TweetPks:
    pks = np.concatenate(parts)
    pks = pks[pks < len(mask)]
    return pks[mask[pks]]


def _build_sorted_runs(store: Store, task: Task, sort: str) -> list[_SortedRun]:
    if sort in LEXICON_TITLES:
        sql = f"SELECT tweet, value FROM scores WHERE lexicon = ? AND {IN_ANY_BLOCK_SQL}"
        return [_BlockSortedRun(sql, (sort,))]
    match sort:
        case "created_at" | "author":
            return [_SortedRun(f"SELECT pk, {sort} FROM tweets WHERE {sort} IS NOT NULL")]
        case "confidence":
            sql = f"""SELECT tweet, confidence FROM predictions
                WHERE model = {_ACTIVE_MODEL_SQL} AND {IN_ANY_BLOCK_SQL}
                    AND confidence IS NOT NULL"""
            return [_BlockSortedRun(sql, (task.id,))]
        case "label":
            sql = "SELECT tweet, 0 FROM consensus WHERE task = ? AND label = ?"
        case "predicted":
            sql = f"""SELECT tweet, 0 FROM predictions
                WHERE model = {_ACTIVE_MODEL_SQL} AND label = ? AND abstained IS NULL"""
        case _:
            valid_keys = ", ".join(SORT_KEYS)
            raise InvalidArgumentError(
                f'Tweets cannot be sorted by "{sort}". Use one of: {valid_keys}.'
            )
    label_ids = store.fetch_column(
        """SELECT l.pk FROM labels l JOIN labels target ON target.pk = coalesce(l.counts_as, l.pk)
        WHERE l.task = ? ORDER BY target.position, l.pk""",
        (task.id,),
    )
    return [_SortedRun(sql, (task.id, label_id), sort_by_value=False) for label_id in label_ids]
