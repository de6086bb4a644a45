"""Storage for rounds, their assignments and each annotator's progress."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tsa_desktop.domain.errors import NotFoundError
from tsa_desktop.domain.rounds import Round, RoundDetails, RoundState, Workload
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.votes import Annotator, EntryKind, TweetSelection
from tsa_desktop.store.connection import Store, encode_json_array, scan_in_batches
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL
from tsa_desktop.store.vote_log import IS_UNREPLACED_SQL, list_annotators

PRACTICE_ROLE = "practice"
CHECK_ROLE = "check"
PACKET_BATCH_KIND = "packet"

# Conditions on `assignments a`. A trial is a practice tweet or a hidden check, and any other
# assignment is regular.
_TRIAL_SQL = "SELECT 1 FROM trials WHERE trials.tweet = a.tweet AND trials.round = a.round"
IS_REGULAR_ASSIGNMENT_SQL = f"NOT EXISTS ({_TRIAL_SQL})"
IS_NOT_PRACTICE_SQL = f"NOT EXISTS ({_TRIAL_SQL} AND role = '{PRACTICE_ROLE}')"
_RESPONSE_SQL = f"""SELECT 1 FROM entries e INDEXED BY entries_by_tweet
    WHERE e.tweet = a.tweet AND e.task = rt.task AND e.annotator = a.annotator
        AND e.round = a.round AND {IS_UNREPLACED_SQL}"""
_ROUND_TASKS_SQL = "SELECT 1 FROM round_tasks rt WHERE rt.round = a.round"
IS_UNANSWERED_SQL = f"""EXISTS ({_ROUND_TASKS_SQL} AND NOT EXISTS (
    {_RESPONSE_SQL} AND e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}')))"""
IS_SKIPPED_SQL = (
    f"EXISTS ({_ROUND_TASKS_SQL} AND EXISTS ({_RESPONSE_SQL} AND e.kind = '{EntryKind.SKIP}'))"
)


@dataclass(frozen=True)
class StoredRound:
    """A round as stored in the file.

    `guidelines` maps task ids, in presentation order, to guideline versions.
    """

    uuid: bytes
    name: str
    state: RoundState
    quorum: int
    created_at: str
    origin: RoundDetails
    guidelines: Mapping[int, int]
    id: int = 0


def list_rounds(store: Store) -> tuple[StoredRound, ...]:
    """Return all rounds, oldest first."""
    with store.begin_read():
        rows = store.fetch_rows(
            "SELECT uuid, name, state, quorum, created_at, details, pk FROM rounds ORDER BY pk"
        )
        round_tasks = store.fetch_rows(
            "SELECT round, task, guidelines FROM round_tasks ORDER BY position"
        )
    return tuple(
        StoredRound(
            *(uuid, name, RoundState(state), quorum, created_at, from_json(RoundDetails, details)),
            guidelines={
                task_id: version for round_id, task_id, version in round_tasks if round_id == pk
            },
            id=pk,
        )
        for uuid, name, state, quorum, created_at, details, pk in rows
    )


def get_round(store: Store, name: str | None) -> StoredRound:
    """Return the round `name`, or the latest round if it is None.

    Case is ignored, and "2" matches "Round 2".
    """
    rounds = list_rounds(store)
    if not rounds:
        raise NotFoundError(f"{store.path.name} has no rounds yet. Hand out packets first.")
    if name is None:
        return rounds[-1]
    rounds_by_name = {round.name.casefold(): round for round in rounds}
    folded_name = name.strip().casefold()
    if match := rounds_by_name.get(folded_name) or rounds_by_name.get(f"round {folded_name}"):
        return match
    names = ", ".join(round.name for round in rounds)
    raise NotFoundError(f'{store.path.name} has no round "{name}". Use one of: {names}.')


def add_round(store: Store, round: StoredRound) -> int:
    """Insert `round` with its tasks, and return its id."""
    pk = store.insert(
        "INSERT INTO rounds (uuid, name, quorum, created_at, details) VALUES (?, ?, ?, ?, ?)",
        (round.uuid, round.name, round.quorum, round.created_at, to_json(round.origin)),
    )
    store.execute_many(
        "INSERT INTO round_tasks VALUES (?, ?, ?, ?)",
        (
            (pk, task_id, position, version)
            for position, (task_id, version) in enumerate(round.guidelines.items())
        ),
    )
    return pk


def add_picks(store: Store, round: StoredRound, picks: Sequence[TweetSelection]) -> None:
    """Record `picks` for each task of `round`. A tweet keeps its first selection method."""
    store.execute_many(
        """INSERT INTO picks VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET round = excluded.round""",
        (
            (task_id, pick.tweet, pick.chosen, round.id)
            for pick in picks
            for task_id in round.guidelines
        ),
    )


def add_trials(store: Store, round: StoredRound, role: str, tweet_pks: Iterable[int]) -> None:
    """Add `tweet_pks` to `round` as practice or checks, per `role`.

    The current ruling is the expected label, and the lead's note on it is the feedback.
    """
    store.execute(
        f"""INSERT OR IGNORE INTO trials
        SELECT e.tweet, rt.round, e.task, ?, coalesce(l.counts_as, l.pk), e.note
        FROM json_each(?) k CROSS JOIN round_tasks rt
        CROSS JOIN entries e ON e.tweet = k.value AND e.task = rt.task
        JOIN labels l ON l.pk = e.label
        WHERE rt.round = ? AND e.annotator IS NULL AND e.kind = '{EntryKind.RULING}'
            AND {IS_UNREPLACED_SQL}""",
        (role, encode_json_array(tweet_pks), round.id),
    )


def list_trial_pks(store: Store, round: StoredRound, role: str) -> list[int]:
    """Return the sorted pks of the practice or check tweets of `round`, per `role`."""
    return store.fetch_column(
        "SELECT DISTINCT tweet FROM trials WHERE round = ? AND role = ? ORDER BY tweet",
        (round.id, role),
    )


def add_assignments(
    store: Store, round: StoredRound, annotator_id: int, tweet_pks: Iterable[int]
) -> None:
    """Append `tweet_pks`, in order, to the assignments of `annotator_id` in `round`."""
    last_position = store.fetch_value(
        "SELECT max(position) FROM assignments WHERE round = ? AND annotator = ?",
        (round.id, annotator_id),
    )
    store.execute(
        """INSERT OR IGNORE INTO assignments
        SELECT value, ?, ?, ? + key + 1 FROM json_each(?) ORDER BY value""",
        (round.id, annotator_id, last_position or 0, encode_json_array(tweet_pks)),
    )


def delete_assignments(
    store: Store, round: StoredRound, annotator_id: int, tweet_pks: Iterable[int]
) -> None:
    """Remove `tweet_pks` from the assignments of `annotator_id` in `round`."""
    store.execute(
        """DELETE FROM assignments
        WHERE round = ? AND annotator = ? AND tweet IN (SELECT value FROM json_each(?))""",
        (round.id, annotator_id, encode_json_array(tweet_pks)),
    )


def list_assigned_pks(
    store: Store, round: StoredRound, annotator_id: int, condition: str = "1"
) -> list[int]:
    """Return the annotator's tweet pks in order, filtered by `condition` on `assignments a`."""
    return store.fetch_column(
        f"""SELECT tweet FROM assignments a
        WHERE round = ? AND annotator = ? AND {condition} ORDER BY position""",
        (round.id, annotator_id),
    )


def list_remaining_pks(store: Store, round: StoredRound, annotator_id: int) -> list[int]:
    """Return the pks of the annotator's unanswered tweets in `round` that still need a vote."""
    needs_vote_sql = f"""EXISTS ({_ROUND_TASKS_SQL} AND EXISTS (
        SELECT 1 FROM consensus c WHERE c.task = rt.task AND c.tweet = a.tweet
            AND c.state != 'ruled' AND c.votes < c.quorum))"""
    condition = f"""{IS_REGULAR_ASSIGNMENT_SQL} AND {IS_UNANSWERED_SQL}
        AND tweet NOT IN {EXCLUDED_TWEETS_SQL} AND {needs_vote_sql}"""
    return list_assigned_pks(store, round, annotator_id, condition)


def list_member_ids(store: Store, round: StoredRound) -> list[int]:
    """Return the ids of the annotators who have assignments in `round`."""
    return store.fetch_column(
        "SELECT DISTINCT annotator FROM assignments WHERE round = ? ORDER BY 1", (round.id,)
    )


def record_dropout(store: Store, round: StoredRound, annotator: Annotator) -> None:
    """Record that `annotator` left `round`, and unassign their unanswered practice and checks."""
    origin = replace(round.origin, dropouts=(*round.origin.dropouts, annotator.name))
    store.execute("UPDATE rounds SET details = ? WHERE pk = ?", (to_json(origin), round.id))
    trial_pks = list_assigned_pks(
        store, round, annotator.id, f"NOT {IS_REGULAR_ASSIGNMENT_SQL} AND {IS_UNANSWERED_SQL}"
    )
    delete_assignments(store, round, annotator.id, trial_pks)


def update_round(store: Store, round: StoredRound) -> None:
    """Store the state and quorum of `round`, and recount its tasks."""
    with store.begin_write():
        store.execute(
            "UPDATE rounds SET state = ?, quorum = ? WHERE pk = ?",
            (round.state, round.quorum, round.id),
        )
        update_pick_rounds(store, round)
        for task_id in round.guidelines:
            recount_task(store, task_id)


def update_pick_rounds(store: Store, round: StoredRound) -> None:
    """Link each tweet of `round` to its latest round that is not retired, which sets its quorum."""
    store.execute(
        f"""UPDATE picks SET round = coalesce((
            SELECT r.pk FROM assignments a CROSS JOIN rounds r ON r.pk = a.round
            CROSS JOIN round_tasks rt ON rt.round = r.pk AND rt.task = picks.task
            WHERE a.tweet = picks.tweet AND r.state != '{RoundState.RETIRED}'
                AND {IS_REGULAR_ASSIGNMENT_SQL}
            ORDER BY r.created_at DESC, r.uuid LIMIT 1), round)
        WHERE tweet IN (SELECT tweet FROM assignments WHERE round = ?)""",
        (round.id,),
    )


def summarize_rounds(store: Store, rounds: Sequence[StoredRound]) -> tuple[Round, ...]:
    """Return `rounds` with their tweet counts and each annotator's progress."""
    if not rounds:
        return ()
    condition = """a.tweet BETWEEN :low AND :high
        AND a.round IN (SELECT value FROM json_each(:rounds))"""
    round_ids = encode_json_array(round.id for round in rounds)
    state_counts: dict[tuple[int, int], Counter[str]] = {}
    for round_id, annotator_id, state, count in scan_in_batches(
        store,
        f"""SELECT round, annotator,
            CASE WHEN NOT {IS_UNANSWERED_SQL} THEN 'done' WHEN {IS_SKIPPED_SQL} THEN 'skipped' END,
            count(*)
        FROM assignments a WHERE {condition} AND {IS_NOT_PRACTICE_SQL} GROUP BY 1, 2, 3""",
        rounds=round_ids,
    ):
        state_counts.setdefault((round_id, annotator_id), Counter())[state] += count
    tweet_counts: Counter[int] = Counter()
    waiting_counts: Counter[int] = Counter()
    for round_id, count, waiting_count in scan_in_batches(
        store,
        f"""SELECT round, count(*), sum(tweet NOT IN {EXCLUDED_TWEETS_SQL}
            AND EXISTS ({_ROUND_TASKS_SQL} AND EXISTS (
                SELECT 1 FROM consensus c
                WHERE c.task = rt.task AND c.tweet = a.tweet AND c.state = 'waiting')))
        FROM (SELECT DISTINCT tweet, round FROM assignments a WHERE {condition}) a
        WHERE {IS_REGULAR_ASSIGNMENT_SQL} GROUP BY round""",
        rounds=round_ids,
    ):
        tweet_counts[round_id] += count
        waiting_counts[round_id] += waiting_count
    merge_times = {
        (round_id, annotator_id): merged_at
        for round_id, annotator_id, merged_at in store.fetch_rows(
            f"""SELECT json_extract(details, '$.round'), json_extract(details, '$.annotator'),
                max(created_at)
            FROM batches WHERE kind = '{PACKET_BATCH_KIND}' GROUP BY 1, 2"""
        )
    }
    annotator_names = {annotator.id: annotator.name for annotator in list_annotators(store)}
    task_names = dict(store.fetch_rows("SELECT pk, name FROM tasks"))
    return tuple(
        Round(
            *(round.name, round.state, round.quorum, round.created_at),
            guidelines={
                task_names[task_id]: version for task_id, version in round.guidelines.items()
            },
            origin=round.origin,
            tweets=tweet_counts[round.id],
            waiting=0 if round.state is RoundState.RETIRED else waiting_counts[round.id],
            workloads=tuple(
                Workload(
                    annotator_names[annotator_id],
                    counts.total(),
                    counts["done"],
                    counts["skipped"],
                    merge_times.get((round_id, annotator_id)),
                )
                for (round_id, annotator_id), counts in sorted(state_counts.items())
                if round_id == round.id
            ),
        )
        for round in rounds
    )
