"""Read vote arrays for agreement and aggregation, and each annotator's activity."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.domain.errors import ConflictError
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import Annotator, ConsensusState, EntryKind
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store.connection import (
    Store,
    get_max_tweet_pk,
    iter_batch_slices,
)
from tsa_desktop.store.consensus import build_current_votes_sql
from tsa_desktop.store.rounds import IS_NOT_PRACTICE_SQL, get_round
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL, IS_IN_BATCH_SQL
from tsa_desktop.store.vote_log import (
    IS_LIVE_SQL,
    IS_NOT_TRIAL_SQL,
    IS_UNREPLACED_SQL,
    build_kind_condition,
    list_annotators,
)

IntArray = NDArray[np.int64]
NO_LABEL = -1

# Durations are read as integer ticks, so that `scan_int_triples` can pack them.
_TICKS_PER_SECOND = 20


@dataclass(frozen=True)
class VoteArrays:
    """The votes of a task on tweets that are not excluded.

    `tweet_pks`, `quorums` and `rulings` have one item per tweet. `tweet_indices`,
    `annotator_indices` and `label_indices` have one per vote, and index `tweet_pks`, `annotators`
    and the task's labels.
    """

    task: Task
    round_name: str | None
    annotators: tuple[Annotator, ...]
    tweet_pks: IntArray
    quorums: IntArray
    rulings: IntArray
    tweet_indices: IntArray
    annotator_indices: IntArray
    label_indices: IntArray

    @property
    def counted_mask(self) -> NDArray[np.bool_]:
        """Whether each vote counts, which it does unless its annotator is left out."""
        left_out_indices = [
            index for index, annotator in enumerate(self.annotators) if annotator.left_out
        ]
        return np.isin(self.annotator_indices, left_out_indices, invert=True)

    def select_counted(self) -> VoteArrays:
        """Return a copy without the votes of left-out annotators."""
        mask = self.counted_mask
        return replace(
            self,
            tweet_indices=self.tweet_indices[mask],
            annotator_indices=self.annotator_indices[mask],
            label_indices=self.label_indices[mask],
        )

    @cached_property
    def vote_counts(self) -> IntArray:
        """The number of votes for each tweet (rows) and label (columns)."""
        return count_pairs(
            self.tweet_indices, self.label_indices, (len(self.tweet_pks), len(self.task.labels))
        )


def count_pairs(
    row_indices: IntArray, column_indices: IntArray, shape: tuple[int, int]
) -> IntArray:
    """Return a matrix of `shape` with the count of each (row index, column index) pair."""
    return np.bincount(
        row_indices * shape[1] + column_indices, minlength=shape[0] * shape[1]
    ).reshape(shape)


def scan_int_triples(
    store: Store, sql: str, progress: Progress = NULL_PROGRESS, **parameters: Any
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the three columns of `sql` as arrays, reading in short transactions.

    `sql` selects a tweet pk and two integers of at most 20 and 16 bits, and must restrict the pk
    with `BETWEEN :low AND :high`. Each row is packed into one integer, since fetching rows costs
    more than the arithmetic.
    """
    packed_sql = f"WITH triples(a, b, c) AS ({sql}) SELECT (a << 36) | (b << 16) | c FROM triples"
    parts = [np.zeros(0, dtype=np.int64)]
    for batch in iter_batch_slices(get_max_tweet_pk(store)):
        progress.raise_if_cancelled()
        parts.append(
            store.fetch_int_array(
                packed_sql, {"low": batch.start + 1, "high": batch.stop, **parameters}
            )
        )
    packed = np.concatenate(parts)
    return packed >> 36, packed >> 16 & 0xFFFFF, packed & 0xFFFF


def find_indices(ids: Any, query_ids: IntArray) -> IntArray:
    """Return the index in `ids` of each of `query_ids`, or -1 if it is absent."""
    ids = np.asarray(ids, dtype=np.int64)
    indices_by_id = np.full(max(ids.max(initial=0), query_ids.max(initial=0)) + 1, -1)
    indices_by_id[ids] = np.arange(len(ids))
    return indices_by_id[query_ids]


def get_round_states(store: Store, task: Task) -> dict[str, str]:
    """Return the state of each round that includes `task`, by round name, oldest first."""
    return dict(
        store.fetch_rows(
            """SELECT name, state FROM rounds JOIN round_tasks ON round = pk
            WHERE task = ? ORDER BY pk""",
            (task.id,),
        )
    )


def read_vote_arrays(
    store: Store, task: Task, round_name: str | None = None, progress: Progress = NULL_PROGRESS
) -> VoteArrays:
    """Return all annotators' current votes in `task`, or those of `round_name`, even if retired."""
    if round_name is None:
        sql = f"SELECT tweet, annotator, label FROM votes WHERE task = :task AND {IS_IN_BATCH_SQL}"
        vote_tweet_pks, vote_annotator_ids, vote_label_ids = scan_int_triples(
            store, sql, progress, task=task.id
        )
        consensus_pks, consensus_quorums, consensus_rulings = scan_int_triples(
            store,
            f"""SELECT tweet, quorum, iif(state = '{ConsensusState.RULED}', label, 0) FROM consensus
            WHERE task = :task AND {IS_IN_BATCH_SQL}""",
            progress,
            task=task.id,
        )
        # A tweet with only left-out votes has no consensus row.
        tweet_pks = _find_unique_pks(np.concatenate([vote_tweet_pks, consensus_pks]))
        quorums = np.full_like(tweet_pks, task.quorum)
        rulings = np.zeros_like(tweet_pks)
        indices = find_indices(tweet_pks, consensus_pks)
        quorums[indices], rulings[indices] = consensus_quorums, consensus_rulings
    else:
        round = get_round(store, round_name)
        round_name = round.name
        votes_sql = build_current_votes_sql(
            f"""e.task = :task AND e.round = :round AND {IS_IN_BATCH_SQL}
            AND {IS_UNREPLACED_SQL} AND {IS_NOT_TRIAL_SQL}"""
        )
        sql = f"SELECT tweet, annotator, label FROM ({votes_sql})"
        vote_tweet_pks, vote_annotator_ids, vote_label_ids = scan_int_triples(
            store, sql, progress, task=task.id, round=round.id
        )
        tweet_pks = _find_unique_pks(vote_tweet_pks)
        quorums = np.full_like(tweet_pks, round.quorum)
        rulings = np.zeros_like(tweet_pks)
    annotators = list_annotators(store)
    label_ids = [label.id for label in task.labels]
    label_indices = find_indices(label_ids, vote_label_ids)
    if (label_indices == NO_LABEL).any():
        raise ConflictError(
            f"Another window changed the labels of the {task.name} task. Try again."
        )
    return VoteArrays(
        task,
        round_name,
        annotators,
        tweet_pks,
        quorums,
        find_indices(label_ids, rulings),
        find_indices(tweet_pks, vote_tweet_pks),
        find_indices([annotator.id for annotator in annotators], vote_annotator_ids),
        label_indices,
    )


def _find_unique_pks(pks: IntArray) -> IntArray:
    return np.flatnonzero(np.bincount(pks))


@dataclass(frozen=True)
class AnnotatorActivity:
    """Statistics by annotator id. `trial_counts` and `passed_counts` are keyed by (id, role)."""

    assigned_counts: Counter[int]
    answered_counts: Counter[int]
    skipped_counts: Counter[int]
    off_topic_counts: Counter[int]
    median_seconds: dict[int, float]
    trial_counts: Counter[tuple[int, str]]
    passed_counts: Counter[tuple[int, str]]


def read_annotator_activity(
    store: Store, task: Task, round_name: str | None, progress: Progress
) -> AnnotatorActivity:
    """Return each annotator's activity in `task`, within the round `round_name`.

    If `round_name` is None, cover all rounds that are not retired, and the votes outside rounds.
    """
    parameters = {
        "task": task.id,
        "round": None if round_name is None else get_round(store, round_name).id,
    }
    condition = "e.task = :task AND " + (
        IS_LIVE_SQL if round_name is None else f"e.round = :round AND {IS_UNREPLACED_SQL}"
    )

    def count_marks(kind: EntryKind) -> Counter[int]:
        sql = f"""SELECT annotator, count(DISTINCT tweet) FROM entries e
            WHERE {build_kind_condition(kind)} AND {condition} AND {IS_NOT_TRIAL_SQL}
            GROUP BY annotator"""
        return Counter(dict(store.fetch_rows(sql, parameters)))

    _, assignee_ids, is_answered = scan_int_triples(
        store,
        f"""SELECT tweet, annotator, EXISTS (
            SELECT 1 FROM entries e INDEXED BY entries_by_tweet
            WHERE e.tweet = a.tweet AND e.annotator = a.annotator AND {condition}
                AND e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}'))
        FROM assignments a WHERE {IS_IN_BATCH_SQL} AND {IS_NOT_PRACTICE_SQL} AND round IN (
            SELECT pk FROM rounds JOIN round_tasks ON round_tasks.round = pk
            WHERE task = :task AND iif(:round IS NULL, state != 'retired', pk = :round))
        GROUP BY tweet, annotator""",
        progress,
        **parameters,
    )
    _, timed_annotator_ids, ticks = scan_int_triples(
        store,
        f"""SELECT tweet, annotator, CAST(min(round(seconds * {_TICKS_PER_SECOND}), 0xFFFF) AS INT)
        FROM entries e INDEXED BY entries_by_tweet
        WHERE {IS_IN_BATCH_SQL} AND seconds >= 0 AND kind = '{EntryKind.VOTE}' AND {condition}""",
        progress,
        **parameters,
    )
    trial_rows = store.fetch_rows(
        f"""SELECT e.annotator, t.role,
            min(coalesce(actual.counts_as, actual.pk, 0)
                = coalesce(expected.counts_as, expected.pk))
        FROM trials t CROSS JOIN entries e INDEXED BY entries_by_tweet
            ON e.tweet = t.tweet AND e.task = t.task AND e.round = t.round
        JOIN labels expected ON expected.pk = t.label
        LEFT JOIN labels actual ON actual.pk = e.label
        WHERE e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}') AND {condition}
            AND t.tweet NOT IN {EXCLUDED_TWEETS_SQL}
        GROUP BY t.tweet, t.round, e.annotator""",
        parameters,
    )
    return AnnotatorActivity(
        assigned_counts=Counter(assignee_ids.tolist()),
        answered_counts=Counter(assignee_ids[is_answered > 0].tolist()),
        skipped_counts=count_marks(EntryKind.SKIP),
        off_topic_counts=count_marks(EntryKind.OFF_TOPIC),
        median_seconds={
            annotator_id: float(np.median(ticks[timed_annotator_ids == annotator_id]))
            / _TICKS_PER_SECOND
            for annotator_id in np.unique(timed_annotator_ids).tolist()
        },
        trial_counts=Counter((annotator_id, role) for annotator_id, role, _ in trial_rows),
        passed_counts=Counter(
            (annotator_id, role) for annotator_id, role, is_correct in trial_rows if is_correct
        ),
    )
