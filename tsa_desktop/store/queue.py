"""Queries for labelling queues and round planning: which tweets still need votes.

NumPy is imported inside the functions that use it, so that labelling a packet does not load it.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from tsa_desktop.domain.rounds import STRATIFY_BY_AUTHOR, STRATIFY_BY_WEEK
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import RESPONSE_KINDS, EntryKind, SelectionMethod
from tsa_desktop.store.connection import Store, encode_json_array, get_max_tweet_pk, read_in_batches
from tsa_desktop.store.rounds import IS_REGULAR_ASSIGNMENT_SQL, IS_UNANSWERED_SQL, PRACTICE_ROLE
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL
from tsa_desktop.store.vote_log import IS_COUNTED_SQL, IS_LIVE_SQL, EntrySlot

if TYPE_CHECKING:
    from tsa_desktop.store.selection import TweetPks

_IS_RESPONSE_SQL = f"e.kind IN {tuple(map(str, RESPONSE_KINDS))} AND {IS_LIVE_SQL}"
_EXCLUDED_SQL = "SELECT tweet FROM exclusions"
_DECIDED_SQL = """SELECT tweet FROM consensus
    WHERE task = :task AND (state = 'ruled' OR votes >= quorum)"""
_IN_OPEN_ROUND_SQL = """SELECT tweet FROM picks CROSS JOIN rounds r ON r.pk = round
    WHERE task = :task AND r.state = 'open'"""
_ANSWERED_SQL = f"""SELECT tweet FROM entries e
    WHERE task = :task AND annotator = :annotator AND kind != 'skip' AND {_IS_RESPONSE_SQL}"""
# The tweets that a project's own queue omits for `:annotator` in `:task`.
_INELIGIBLE_TWEET_QUERIES = (_EXCLUDED_SQL, _DECIDED_SQL, _IN_OPEN_ROUND_SQL, _ANSWERED_SQL)
# Knuth's multiplicative hash for 32 bits.
_HASH_MULTIPLIER = 2654435761

_FIELD_VALUE_SQL = "(SELECT value FROM json_each(t.fields) WHERE key = :field)"
# A week starts on Monday, and is identified by that date.
_STRATUM_EXPRESSIONS = {
    STRATIFY_BY_WEEK: "date(substr(t.created_at, 1, 10), 'weekday 0', '-6 days')",
    STRATIFY_BY_AUTHOR: "lower(t.author)",
}


def list_queued_pks(
    store: Store, task: Task, annotator_id: int | None, candidate_pks: TweetPks, *, shuffled: bool
) -> TweetPks:
    """Return the `candidate_pks` that need a vote from `annotator_id`, one per duplicate group.

    If `shuffled`, they are ordered by text hash: pseudo-random, but the same for every annotator
    and after reopening.
    """
    import numpy as np

    length = get_max_tweet_pk(store) + 1
    parameters = {"task": task.id, "annotator": annotator_id}

    def fetch_pks(sql: str) -> TweetPks:
        pks = store.fetch_int_array(sql, parameters)
        return pks[pks < length]

    canonical_pks = np.arange(length)
    with store.begin_read():
        duplicate_pks = fetch_pks("SELECT tweet FROM copies ORDER BY tweet")
        first_pks = fetch_pks("SELECT first FROM copies ORDER BY tweet")
        canonical_pks[duplicate_pks] = first_pks[: len(duplicate_pks)]
    # Votes are never pooled across duplicates, so a tweet that has votes represents its group.
    is_started = np.zeros(length, dtype=bool)
    is_started[fetch_pks("SELECT tweet FROM consensus WHERE task = :task")] = True
    is_started[fetch_pks(_ANSWERED_SQL)] = True
    is_started[fetch_pks(_EXCLUDED_SQL)] = False
    is_queued = np.zeros(length, dtype=bool)
    is_queued[candidate_pks] = True
    is_queued[fetch_pks(_EXCLUDED_SQL)] = False
    unseen_pks = np.flatnonzero(
        is_queued & ~np.isin(canonical_pks, canonical_pks[is_started], kind="table")
    )
    is_queued &= is_started
    is_queued[unseen_pks[np.unique(canonical_pks[unseen_pks], return_index=True)[1]]] = True
    for ineligible_sql in (_DECIDED_SQL, _IN_OPEN_ROUND_SQL, _ANSWERED_SQL):
        is_queued[fetch_pks(ineligible_sql)] = False
    ordered_pks = _read_shuffled_pks(store, canonical_pks) if shuffled else candidate_pks
    return np.compress(is_queued[ordered_pks], ordered_pks)


def _read_shuffled_pks(store: Store, canonical_pks: TweetPks) -> TweetPks:
    """Return all tweet pks, ordered by duplicate key. `canonical_pks` maps each pk to its group.

    Tweets that differ only in their identifying links share a key, and would be adjacent. They are
    spread over the order by a hash of their pks.
    """
    import numpy as np

    # One scan of the index yields each pk with 16 bits of its duplicate key.
    packed = store.fetch_int_array(
        "SELECT pk << 16 | (copy_key & 65535) FROM tweets ORDER BY copy_key"
    )
    packed = packed[packed >> 16 < len(canonical_pks)]
    ordered_pks = packed >> 16
    repeat_indices = np.flatnonzero(np.diff(packed.astype(np.uint16)) == 0) + 1
    moved_indices = repeat_indices[
        canonical_pks[ordered_pks[repeat_indices]] == ordered_pks[repeat_indices]
    ]
    remaining_pks = np.delete(ordered_pks, moved_indices)
    hashes = ordered_pks[moved_indices] * _HASH_MULTIPLIER % 2**32
    return np.insert(
        remaining_pks, hashes * (len(remaining_pks) + 1) >> 32, ordered_pks[moved_indices]
    )


def is_slot_open(store: Store, slot: EntrySlot) -> bool:
    """Return whether `slot` still needs a response, which another window may have given."""
    ineligible_condition = " OR ".join(
        f"EXISTS (SELECT 1 FROM ({sql}) WHERE tweet = :tweet)" for sql in _INELIGIBLE_TWEET_QUERIES
    )
    parameters = {"task": slot.task.id, "annotator": slot.annotator_id, "tweet": slot.tweet_pk}
    if slot.round_id is not None:
        ineligible_condition = f"EXISTS (SELECT 1 FROM ({_ANSWERED_SQL}) WHERE tweet = :tweet)"
    sql = f"SELECT NOT ({ineligible_condition}) FROM tweets WHERE pk = :tweet"
    return bool(store.fetch_value(sql, parameters))


def list_local_responses(
    store: Store, annotator_id: int | None
) -> list[tuple[int, int, EntryKind]]:
    """Return (tweet pk, task id, kind) of each response made in this file, oldest first."""
    rows = store.fetch_rows(
        f"""SELECT tweet, task, kind FROM entries e
        WHERE annotator = ? AND batch IS NULL AND {_IS_RESPONSE_SQL} ORDER BY seq""",
        (annotator_id,),
    )
    kinds = {kind.value: kind for kind in RESPONSE_KINDS}
    return [(tweet_pk, task_id, kinds[kind]) for tweet_pk, task_id, kind in rows]


def list_recent_durations(store: Store, annotator_id: int | None, limit: int) -> list[float]:
    """Return the recorded seconds of the annotator's last `limit` entries, oldest first."""
    return store.fetch_column(
        """SELECT seconds FROM (
            SELECT seq, seconds FROM entries WHERE annotator = ? ORDER BY seq DESC LIMIT ?
        ) WHERE seconds IS NOT NULL ORDER BY seq""",
        (annotator_id, limit),
    )


def record_selection_method(
    store: Store, slot: EntrySlot, selection_method: SelectionMethod
) -> None:
    """Record how the tweet of `slot` was selected for labelling, unless it already has votes."""
    store.execute(
        """INSERT OR IGNORE INTO picks (task, tweet, chosen) SELECT ?1, ?2, ?3
        WHERE NOT EXISTS (SELECT 1 FROM consensus WHERE task = ?1 AND tweet = ?2)""",
        (slot.task.id, slot.tweet_pk, selection_method),
    )


def get_packet_round_id(store: Store) -> int:
    """Return the id of the only round in the packet `store`."""
    return int(store.fetch_value("SELECT min(pk) FROM rounds"))


def list_packet_task_ids(store: Store) -> list[int]:
    """Return the task ids of the packet `store`, in presentation order."""
    return store.fetch_column("SELECT task FROM round_tasks ORDER BY position")


def list_packet_tweet_pks(store: Store) -> list[int]:
    """Return the tweet pks of the packet `store`, in presentation order."""
    return store.fetch_column("SELECT tweet FROM assignments ORDER BY position")


def read_practice_feedback(store: Store) -> dict[tuple[int, int], tuple[int, str | None]]:
    """Return the ruled label id and the note of each practice item, by (tweet pk, task id)."""
    rows = store.fetch_rows("SELECT tweet, task, label, note FROM trials WHERE role = 'practice'")
    return {(tweet_pk, task_id): (label_id, note) for tweet_pk, task_id, label_id, note in rows}


def count_entries(store: Store) -> int:
    """Return the number of entries in the vote log."""
    return int(store.fetch_value("SELECT count(*) FROM entries"))


def _read_column_by_pk(store: Store, column: str, from_clause: str, *parameters: Any) -> TweetPks:
    """Return `column` as an array indexed by tweet pk, with 0 for tweets that have no row."""
    import numpy as np

    with store.begin_read():
        values = np.zeros(get_max_tweet_pk(store) + 1, dtype=np.int64)
        tweet_pks = store.fetch_int_array(
            f"SELECT tweet FROM {from_clause} ORDER BY tweet", parameters
        )
        values[tweet_pks] = store.fetch_int_array(
            f"SELECT {column} FROM {from_clause} ORDER BY tweet", parameters
        )
    return values


def read_duplicate_groups(store: Store) -> TweetPks:
    """Return an array that maps each tweet pk to the first pk of its duplicate group."""
    import numpy as np

    canonical_pks = _read_column_by_pk(store, "first", "copies")
    return np.where(canonical_pks > 0, canonical_pks, np.arange(len(canonical_pks)))


def read_vote_counts(store: Store, task_id: int) -> TweetPks:
    """Return the number of counted votes in `task_id`, as an array indexed by tweet pk."""
    return _read_column_by_pk(store, "votes", "consensus WHERE task = ?", task_id)


def list_ruled_pks(store: Store, task_id: int) -> TweetPks:
    """Return the sorted pks of the included tweets that have a ruling in `task_id`."""
    return store.fetch_int_array(
        f"""SELECT tweet FROM consensus
        WHERE task = ? AND state = 'ruled' AND tweet NOT IN {EXCLUDED_TWEETS_SQL} ORDER BY tweet""",
        (task_id,),
    )


def list_pending_pks(store: Store, task_ids: Collection[int]) -> TweetPks:
    """Return the pks of tweets with an unanswered assignment in an open round of `task_ids`."""
    return store.fetch_int_array(
        f"""SELECT DISTINCT tweet FROM assignments a WHERE round IN (
            SELECT pk FROM rounds JOIN round_tasks ON round = pk
            WHERE state = 'open' AND task IN (SELECT value FROM json_each(?))
        ) AND {IS_REGULAR_ASSIGNMENT_SQL} AND {IS_UNANSWERED_SQL}""",
        (encode_json_array(task_ids),),
    )


def list_round_pks(store: Store, round_id: int) -> TweetPks:
    """Return the pks of the tweets assigned in `round_id`, omitting practice and check tweets."""
    return store.fetch_int_array(
        f"SELECT DISTINCT tweet FROM assignments a WHERE round = ? AND {IS_REGULAR_ASSIGNMENT_SQL}",
        (round_id,),
    )


def read_practice_pks(store: Store) -> set[int]:
    """Return the pks of the tweets that any round has used for practice."""
    return set(store.fetch_column("SELECT tweet FROM trials WHERE role = ?", (PRACTICE_ROLE,)))


def list_answered_pairs(
    store: Store, tweet_pks: Any, task_ids: Collection[int], annotator_ids: Collection[int]
) -> list[tuple[int, int]]:
    """Return (tweet pk, annotator id) for each counted vote or off-topic mark on `tweet_pks`.

    Only the entries of `annotator_ids` in `task_ids` are included.
    """
    return read_in_batches(
        store,
        f"""SELECT e.tweet, e.annotator
        FROM json_each(:keys) k CROSS JOIN entries e INDEXED BY entries_by_tweet
        WHERE e.tweet = k.value AND +e.task IN (SELECT value FROM json_each(:tasks))
            AND e.annotator IN (SELECT value FROM json_each(:annotators))
            AND e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}') AND {IS_COUNTED_SQL}""",
        tweet_pks,
        tasks=encode_json_array(task_ids),
        annotators=encode_json_array(annotator_ids),
    )


def read_strata(store: Store, tweet_pks: Any, stratify_by: str) -> list[str]:
    """Return each tweet's week, author or field value, per `stratify_by`, or "" if it has none."""
    return read_field_values(
        store, tweet_pks, stratify_by, _STRATUM_EXPRESSIONS.get(stratify_by, _FIELD_VALUE_SQL)
    )


def read_field_values(
    store: Store, tweet_pks: Any, field: str, value_sql: str = _FIELD_VALUE_SQL
) -> list[str]:
    """Return the value of the imported `field` for each of `tweet_pks`, or "" if it has none."""
    rows = read_in_batches(
        store,
        f"""SELECT coalesce({value_sql}, '')
        FROM json_each(:keys) k CROSS JOIN tweets t ON t.pk = k.value""",
        tweet_pks,
        field=field,
    )
    return [str(value) for (value,) in rows]
