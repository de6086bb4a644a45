"""Derive the `votes` and `consensus` tables from the vote log, and query them.

`apply_and_recount` applies a change that affects how all votes count, without blocking votes during
the recount. It dry-runs the change on a few tweets at a time to find the derived rows that it
alters. One short transaction then applies the change and writes only those rows.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import (
    Consensus,
    ConsensusState,
    EntryKind,
    TaskCounts,
    compute_consensus,
)
from tsa_desktop.store.connection import (
    Store,
    get_max_tweet_pk,
    iter_batch_slices,
    write_in_batches,
)
from tsa_desktop.store.tasks import read_label_names
from tsa_desktop.store.tweets import (
    EXCLUDED_TWEETS_SQL,
    count_duplicates,
    count_excluded_tweets,
    count_tweets,
)
from tsa_desktop.store.vote_log import (
    IS_COUNTED_SQL,
    IS_LIVE_SQL,
    get_annotator,
    get_last_entry_seq,
)

LEFT_OUT_ANNOTATORS_SQL = "(SELECT pk FROM annotators WHERE left_out)"
_RECOUNT_BATCH_SIZE = 50_000
_MAX_PK = 1 << 62

_RowsByTable = dict[str, list[tuple[Any, ...]]]
_PRIMARY_KEYS = {"votes": ("task", "tweet", "annotator"), "consensus": ("task", "tweet")}
# Everything that the derived rows depend on, apart from new log entries.
_DEPENDENCY_QUERIES = (
    "SELECT pk FROM annotators WHERE left_out",
    "SELECT pk, counts_as FROM labels",
    "SELECT pk, quorum FROM tasks",
    "SELECT pk, state, quorum FROM rounds",
    "SELECT pk FROM batches",
    "SELECT count(*) FROM tweets",
    "SELECT count(*) - max(seq) FROM entries",
)


def build_current_votes_sql(condition: str) -> str:
    """Return a query for (task, tweet, annotator, label) of `entries e` that meet `condition`.

    An annotator's entries for a tweet count as one vote if they agree, and as none if they
    conflict.
    """
    label_sql = "coalesce(l.counts_as, l.pk, 0)"
    return f"""SELECT e.task, e.tweet, e.annotator, max({label_sql}) AS label
        FROM entries e INDEXED BY entries_by_tweet LEFT JOIN labels l ON l.pk = e.label
        WHERE e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}') AND {condition}
        GROUP BY e.tweet, e.task, e.annotator
        HAVING min({label_sql}) = max({label_sql}) AND max({label_sql}) > 0"""


def recount_task(store: Store, task_id: int, tweet_pk: int | None = None) -> None:
    """Recompute the votes and consensus of a task, for `tweet_pk` or for all tweets if it is None.

    Call this in the transaction that changes the log, a quorum, a round's state or picks, the
    labels, or which annotators are left out.
    """
    with store.begin_write():
        if tweet_pk is not None:
            _recount_range(store, task_id, tweet_pk, tweet_pk)
            return
        _rebuild_votes(store, task_id, 0, _MAX_PK)
        store.execute("DELETE FROM consensus WHERE task = ?", (task_id,))
        max_pk = get_max_tweet_pk(store)
        for first_pk in range(1, max_pk + 1, _RECOUNT_BATCH_SIZE):
            _rebuild_consensus(store, task_id, first_pk, first_pk + _RECOUNT_BATCH_SIZE - 1)


def _recount_range(store: Store, task_id: int, first_pk: int, last_pk: int) -> None:
    """Recompute the votes and consensus of the tweets from `first_pk` to `last_pk` inclusive."""
    _rebuild_votes(store, task_id, first_pk, last_pk)
    _rebuild_consensus(store, task_id, first_pk, last_pk)


def _build_range_condition(table: str) -> str:
    return f"{table}.task = :task AND {table}.tweet BETWEEN :low AND :high"


def _rebuild_votes(store: Store, task_id: int, first_pk: int, last_pk: int) -> None:
    parameters = {"task": task_id, "low": first_pk, "high": last_pk}
    store.execute(f"DELETE FROM votes WHERE {_build_range_condition('votes')}", parameters)
    # The unary plus lets SQLite group the entries in index order, without sorting them.
    condition = f"+{_build_range_condition('e')} AND {IS_COUNTED_SQL}"
    store.execute(f"INSERT INTO votes {build_current_votes_sql(condition)}", parameters)


def _rebuild_consensus(store: Store, task_id: int, first_pk: int, last_pk: int) -> None:
    """Recompute only the consensus of a range of tweets, which suffices if `votes` is unchanged."""
    parameters = {"task": task_id, "low": first_pk, "high": last_pk}
    store.execute(f"DELETE FROM consensus WHERE {_build_range_condition('consensus')}", parameters)
    tallies: dict[int, dict[int, int]] = defaultdict(dict)
    for tweet_pk, label_id, count in store.fetch_rows(
        f"""SELECT tweet, label, count(*) FROM votes
        WHERE {_build_range_condition("votes")} AND annotator NOT IN {LEFT_OUT_ANNOTATORS_SQL}
        GROUP BY tweet, label""",
        parameters,
    ):
        tallies[tweet_pk][label_id] = count
    rulings = dict(
        store.fetch_rows(
            f"""SELECT e.tweet, coalesce(l.counts_as, l.pk)
            FROM entries e INDEXED BY entries_by_tweet JOIN labels l ON l.pk = e.label
            WHERE {_build_range_condition("e")} AND e.annotator IS NULL
                AND e.kind = '{EntryKind.RULING}' AND {IS_LIVE_SQL}""",
            parameters,
        )
    )
    quorums = dict(
        store.fetch_rows(
            f"""SELECT p.tweet, r.quorum FROM picks p CROSS JOIN rounds r ON r.pk = p.round
            WHERE {_build_range_condition("p")} AND r.state != 'retired'""",
            parameters,
        )
    )
    default_quorum = store.fetch_value("SELECT quorum FROM tasks WHERE pk = ?", (task_id,))
    rows = []
    for tweet_pk in sorted({*tallies, *rulings, *quorums}):
        vote_counts = tallies.get(tweet_pk, {})
        quorum = quorums.get(tweet_pk, default_quorum)
        state, label_id = compute_consensus(vote_counts, quorum, rulings.get(tweet_pk))
        rows.append((task_id, tweet_pk, state.value, label_id, sum(vote_counts.values()), quorum))
    store.execute_many("INSERT INTO consensus VALUES (?, ?, ?, ?, ?, ?)", rows)


def get_consensus(store: Store, task: Task, tweet_pk: int) -> Consensus:
    """Return the consensus on `tweet_pk` in `task`, with the votes that count."""
    with store.begin_read():
        label_names = read_label_names(store)
        rows = store.fetch_rows(
            "SELECT state, label, quorum FROM consensus WHERE task = ? AND tweet = ?",
            (task.id, tweet_pk),
        )
        votes = store.fetch_rows(
            """SELECT name, label FROM votes JOIN annotators ON pk = annotator
            WHERE task = ? AND tweet = ? AND NOT left_out""",
            (task.id, tweet_pk),
        )
    state, label_id, quorum = rows[0] if rows else (ConsensusState.WAITING, 0, task.quorum)
    return Consensus(
        ConsensusState(state),
        label_names.get(label_id),
        quorum,
        {annotator: label_names[vote] for annotator, vote in votes},
    )


def count_unseen_tweets(store: Store, task: Task) -> int:
    """Return the number of duplicate groups in which no tweet has a consensus row for `task`."""
    seen_count = store.fetch_value(
        f"""SELECT count(*) FILTER (WHERE first IS NULL) + count(DISTINCT first) FILTER (
            WHERE NOT EXISTS (SELECT 1 FROM consensus WHERE task = :task AND tweet = first))
        FROM consensus c LEFT JOIN copies USING (tweet)
        WHERE c.task = :task AND c.tweet NOT IN {EXCLUDED_TWEETS_SQL}""",
        {"task": task.id},
    )
    return int(
        count_tweets(store) - count_excluded_tweets(store) - count_duplicates(store) - seen_count
    )


def compute_task_counts(store: Store, task: Task) -> TaskCounts:
    """Return the vote count of `task`, and its tweet counts by consensus state and by label."""
    state_counts: Counter[str] = Counter()
    label_counts: Counter[int] = Counter()
    for state, label_id, count in store.fetch_rows(
        f"""SELECT state, label, count(*) FROM consensus
        WHERE task = ? AND tweet NOT IN {EXCLUDED_TWEETS_SQL} GROUP BY state, label""",
        (task.id,),
    ):
        state_counts[state] += count
        label_counts[label_id] += count
    unseen_count = count_unseen_tweets(store, task)
    return TaskCounts(
        task=task.name,
        quorum=task.quorum,
        votes=store.fetch_value("SELECT count(*) FROM votes WHERE task = ?", (task.id,)),
        settled=state_counts[ConsensusState.SETTLED],
        disputed=state_counts[ConsensusState.DISPUTED],
        ruled=state_counts[ConsensusState.RULED],
        waiting=state_counts[ConsensusState.WAITING] + unseen_count,
        unseen=unseen_count,
        labels={label.name: label_counts[label.id] for label in task.labels},
    )


def set_left_out(store: Store, annotator_name: str, left_out: bool) -> None:
    """Set whether the votes of `annotator_name` are left out of the consensus, and recount."""
    sql = "UPDATE annotators SET left_out = ? WHERE pk = ?"
    apply_change = partial(store.execute, sql, (left_out, get_annotator(store, annotator_name).id))
    apply_and_recount(
        store, apply_change, store.fetch_column("SELECT pk FROM tasks"), consensus_only=True
    )


def set_quorum(store: Store, task: Task) -> None:
    """Store `task.quorum`, and recompute the consensus of `task`."""
    apply_change = partial(
        store.execute, "UPDATE tasks SET quorum = ? WHERE pk = ?", (task.quorum, task.id)
    )
    apply_and_recount(store, apply_change, [task.id], consensus_only=True)


def apply_and_recount(
    store: Store,
    apply_change: Callable[[], object],
    task_ids: Sequence[int],
    *,
    consensus_only: bool = False,
) -> None:
    """Call `apply_change` and recount the tasks `task_ids`, atomically.

    `apply_change` is called many times, in dry runs. Pass `consensus_only` if it cannot alter the
    `votes` table.
    """
    with store.begin_read():
        last_seq = get_last_entry_seq(store)
        queries = (*_DEPENDENCY_QUERIES, f"SELECT uuid FROM entries WHERE seq = {last_seq:d}")
        snapshot = list(map(store.fetch_rows, queries))
    upserted_rows, deleted_keys = _compute_row_changes(
        store, apply_change, task_ids, consensus_only=consensus_only
    )
    with _stage_rows(store, upserted_rows), store.begin_write():
        is_unchanged = snapshot == list(map(store.fetch_rows, queries))
        apply_change()
        if not is_unchanged:
            for task_id in store.fetch_column("SELECT pk FROM tasks"):
                recount_task(store, task_id)
            return
        for table, key_columns in _PRIMARY_KEYS.items():
            condition = " AND ".join(f"{column} = ?" for column in key_columns)
            store.execute_many(f"DELETE FROM {table} WHERE {condition}", deleted_keys[table])
            store.execute(f"INSERT OR REPLACE INTO {table} SELECT * FROM temp.new_{table}")
        # Include the entries that other connections appended during the dry runs.
        new_entries = store.fetch_rows("SELECT task, tweet FROM entries WHERE seq > ?", (last_seq,))
        for task_id, tweet_pk in set(new_entries):
            recount_task(store, task_id, tweet_pk)


def _compute_row_changes(
    store: Store,
    apply_change: Callable[[], object],
    task_ids: Sequence[int],
    *,
    consensus_only: bool,
) -> tuple[_RowsByTable, _RowsByTable]:
    """Return the rows that `apply_change` writes and the keys that it deletes, by table."""
    tables = ["consensus"] if consensus_only else list(_PRIMARY_KEYS)
    recompute = _rebuild_consensus if consensus_only else _recount_range
    upserted_rows: _RowsByTable = defaultdict(list)
    deleted_keys: _RowsByTable = defaultdict(list)

    def fetch_range(table: str, *parameters: int) -> list[tuple[Any, ...]]:
        return store.fetch_rows(
            f"SELECT * FROM {table} WHERE task = ? AND tweet BETWEEN ? AND ?", parameters
        )

    for task_id in task_ids:
        # Batches are sized by the tweets that have a consensus, which may be a few among a million.
        tweet_pks = store.fetch_int_array("SELECT tweet FROM consensus WHERE task = ?", (task_id,))
        max_pk = get_max_tweet_pk(store)
        bounds = [0, *tweet_pks[:-1].tolist(), max_pk]
        for batch in iter_batch_slices(len(bounds) - 1):
            pk_range = task_id, bounds[batch.start] + 1, bounds[batch.stop]
            with store.begin_dry_run():
                before = [fetch_range(table, *pk_range) for table in tables]
                apply_change()
                recompute(store, *pk_range)
                after = [fetch_range(table, *pk_range) for table in tables]
            for table, old_rows, new_rows in zip(tables, before, after, strict=True):
                key_length = len(_PRIMARY_KEYS[table])
                upserted_rows[table] += sorted(set(new_rows).difference(old_rows))
                old_keys = {row[:key_length] for row in old_rows}
                deleted_keys[table] += old_keys.difference(row[:key_length] for row in new_rows)
    return upserted_rows, deleted_keys


@contextmanager
def _stage_rows(store: Store, rows_by_table: _RowsByTable) -> Iterator[None]:
    """Hold `rows_by_table` in temporary tables, from which SQLite copies without calling Python."""
    try:
        for table in _PRIMARY_KEYS:
            store.execute(f"CREATE TEMP TABLE new_{table} AS SELECT * FROM {table} WHERE 0")
            if rows := rows_by_table[table]:
                placeholders = ", ".join("?" * len(rows[0]))
                write_in_batches(
                    store, f"INSERT INTO temp.new_{table} VALUES ({placeholders})", rows
                )
        yield
    finally:
        for table in _PRIMARY_KEYS:
            store.execute(f"DROP TABLE IF EXISTS temp.new_{table}")
