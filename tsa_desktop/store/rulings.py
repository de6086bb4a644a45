"""Find the tweets that need a ruling, and read the annotators' responses to them."""

from tsa_desktop.domain.labelling import AnnotatorResponse, RulingReason
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import ConsensusState, EntryKind
from tsa_desktop.store.connection import (
    Store,
    read_in_batches,
    scan_in_batches,
)
from tsa_desktop.store.consensus import LEFT_OUT_ANNOTATORS_SQL
from tsa_desktop.store.tasks import read_label_names
from tsa_desktop.store.tweets import IS_IN_BATCH_SQL
from tsa_desktop.store.vote_log import (
    IS_COUNTED_SQL,
    IS_LIVE_SQL,
    build_kind_condition,
)

_TASK_BATCH_SQL = f"task = :task AND {IS_IN_BATCH_SQL}"
_TWEETS_IN_STATE_SQL = f"SELECT tweet, 1 FROM consensus WHERE {_TASK_BATCH_SQL} AND state ="
_IS_NOT_LEFT_OUT_SQL = f"e.annotator NOT IN {LEFT_OUT_ANNOTATORS_SQL}"
_RESPONSE_LABEL_SQL = "coalesce(l.counts_as, l.pk, 0)"


def _build_mark_count_sql(kind: EntryKind, condition: str) -> str:
    return f"""SELECT tweet, count(DISTINCT annotator) FROM entries e INDEXED BY entries_not_votes
        WHERE {build_kind_condition(kind)} AND {_TASK_BATCH_SQL} AND {_IS_NOT_LEFT_OUT_SQL}
            AND {condition}
        GROUP BY tweet"""


_MARK_QUERIES = {
    RulingReason.FLAGGED: _build_mark_count_sql(EntryKind.FLAG, IS_LIVE_SQL),
    RulingReason.OFF_TOPIC: _build_mark_count_sql(EntryKind.OFF_TOPIC, IS_COUNTED_SQL),
}
_SCAN_QUERIES = {
    RulingReason.DISPUTED: f"{_TWEETS_IN_STATE_SQL} '{ConsensusState.DISPUTED}'",
    RulingReason.RULED: f"{_TWEETS_IN_STATE_SQL} '{ConsensusState.RULED}'",
    RulingReason.CLOSED: f"""SELECT tweet, 1 FROM consensus JOIN picks USING (task, tweet)
        WHERE {_TASK_BATCH_SQL} AND state = '{ConsensusState.WAITING}'
            AND round IN (SELECT pk FROM rounds WHERE state = 'closed')""",
    # The inner query reads only the index, and leaves few entries to look up.
    RulingReason.CONFLICT: f"""SELECT e.tweet, 1 FROM (
            SELECT tweet, annotator FROM entries INDEXED BY entries_by_tweet
            WHERE {_TASK_BATCH_SQL} GROUP BY tweet, task, annotator HAVING count(*) > 1
        ) repeated CROSS JOIN entries e INDEXED BY entries_by_tweet
            ON e.tweet = repeated.tweet AND e.task = :task AND e.annotator = repeated.annotator
        LEFT JOIN labels l ON l.pk = e.label
        WHERE e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}')
            AND {_IS_NOT_LEFT_OUT_SQL} AND {IS_COUNTED_SQL}
        GROUP BY e.tweet, e.annotator
        HAVING min({_RESPONSE_LABEL_SQL}) != max({_RESPONSE_LABEL_SQL})""",
}


def find_tweets_by_reason(
    store: Store, task: Task, reason: RulingReason, tweet_pk: int | None = None
) -> dict[int, int]:
    """Return the pks of the tweets that have the review `reason`, optionally only `tweet_pk`.

    Each pk maps to the number of annotators who set the flag or off-topic mark, or else to 1.
    """
    if tweet_pk is None and reason in _SCAN_QUERIES:
        return dict(scan_in_batches(store, _SCAN_QUERIES[reason], task=task.id))
    parameters = {"task": task.id, "low": tweet_pk or 0, "high": tweet_pk or 1 << 62}
    return dict(store.fetch_rows((_MARK_QUERIES | _SCAN_QUERIES)[reason], parameters))


def filter_labelled_pks(store: Store, task: Task, tweet_pks: list[int]) -> set[int]:
    """Return the `tweet_pks` that have a consensus label in `task`."""
    sql = """SELECT tweet FROM json_each(:keys) k CROSS JOIN consensus
        ON task = :task AND tweet = k.value WHERE label IS NOT NULL"""
    return {pk for (pk,) in read_in_batches(store, sql, tweet_pks, task=task.id)}


def list_responses(store: Store, task: Task, tweet_pk: int) -> tuple[AnnotatorResponse, ...]:
    """Return the annotators' live entries on `tweet_pk`, omitting practice and check responses."""
    label_names = read_label_names(store)
    rows = store.fetch_rows(
        f"""SELECT a.name, e.kind, e.label, e.note, a.left_out
        FROM entries e INDEXED BY entries_by_tweet JOIN annotators a ON a.pk = e.annotator
        WHERE e.tweet = ? AND e.task = ? AND e.kind != '{EntryKind.VOID}'
            AND iif(e.kind = '{EntryKind.FLAG}', {IS_LIVE_SQL}, {IS_COUNTED_SQL})
        ORDER BY a.pk, e.kind = '{EntryKind.FLAG}', e.seq""",
        (tweet_pk, task.id),
    )
    labels_by_annotator: dict[str, set[str | None]] = {}
    for annotator, kind, label_id, _, _ in rows:
        if kind in (EntryKind.VOTE, EntryKind.OFF_TOPIC):
            labels_by_annotator.setdefault(annotator, set()).add(label_names.get(label_id))
    responses = (
        AnnotatorResponse(
            annotator,
            EntryKind(kind),
            label_names.get(label_id),
            note,
            bool(left_out),
            conflict=kind in (EntryKind.VOTE, EntryKind.OFF_TOPIC)
            and len(labels_by_annotator[annotator]) > 1,
        )
        for annotator, kind, label_id, note, left_out in rows
    )
    return tuple(dict.fromkeys(responses))
