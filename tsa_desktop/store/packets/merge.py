"""Merge staged packet entries into the vote log, and report what changed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import closing
from itertools import count
from pathlib import Path

from tsa_desktop.domain.rounds import PacketMetadata, ResponseConflict, RoundDetails, RoundState
from tsa_desktop.domain.serialization import get_utc_timestamp, to_json
from tsa_desktop.domain.votes import Annotator, ConsensusState, EntryKind, SelectionMethod
from tsa_desktop.store import rounds
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.packets.check_list import decode_checks
from tsa_desktop.store.packets.reader import StagedPacket
from tsa_desktop.store.rounds import PACKET_BATCH_KIND, PRACTICE_ROLE, StoredRound
from tsa_desktop.store.tasks import get_task, read_label_names
from tsa_desktop.store.tweets import EXCLUDED_TWEETS_SQL
from tsa_desktop.store.vote_log import (
    IS_COUNTED_SQL,
    IS_UNREPLACED_SQL,
    find_annotator,
    list_annotators,
    normalize_annotator_name,
)


def get_label_ids_by_origin(store: Store, task_id: int) -> dict[str, int]:
    """Return the id of every label of `task_id`, including merged ones, by original name."""
    return dict(store.fetch_rows("SELECT origin, pk FROM labels WHERE task = ?", (task_id,)))


def read_answered_tweets(packet_path: Path) -> list[tuple[str, int]]:
    """Return the tweet id and duplicate key of each entry in an already validated packet."""
    with closing(Store(packet_path)) as store:
        return store.fetch_rows("SELECT id, copy_key FROM entries JOIN tweets t ON t.pk = tweet")


def _make_numbered_name(name: str, existing_names: Iterable[str]) -> str:
    """Return `name`, or "Name (2)" and so on if it is in `existing_names`, ignoring case."""
    folded_names = {existing_name.casefold() for existing_name in existing_names}
    candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in folded_names)


def resolve_annotator(store: Store, metadata: PacketMetadata) -> Annotator:
    """Return the annotator of a packet, adding them to the project if they are new.

    Annotators are identified by UUID. An unknown UUID is matched by name only if that annotator is
    a member of the packet's round, in which names are unique.
    """
    uuid = bytes.fromhex(metadata.annotator)
    if not store.fetch_value("SELECT 1 FROM annotators WHERE uuid = ?", (uuid,)):
        same_name_annotator = find_annotator(store, metadata.annotator_name)
        round = find_round(store, metadata)
        member_ids = rounds.list_member_ids(store, round) if round else []
        if same_name_annotator and same_name_annotator.id in member_ids:
            return same_name_annotator
    name = _make_numbered_name(
        normalize_annotator_name(metadata.annotator_name),
        (annotator.name for annotator in list_annotators(store)),
    )
    store.execute("INSERT OR IGNORE INTO annotators (uuid, name) VALUES (?, ?)", (uuid, name))
    name, left_out, pk = store.fetch_rows(
        "SELECT name, left_out, pk FROM annotators WHERE uuid = ?", (uuid,)
    )[0]
    return Annotator(name, bool(left_out), pk)


def find_round(store: Store, metadata: PacketMetadata) -> StoredRound | None:
    """Return the round of the packet described by `metadata`, or None if `store` lacks it."""
    return next(
        (round for round in rounds.list_rounds(store) if round.uuid.hex() == metadata.round), None
    )


def import_round(
    store: Store, metadata: PacketMetadata, annotator_id: int, contents: StagedPacket
) -> StoredRound:
    """Add a packet's round and assignments, which another copy of the project created.

    This is needed when a project has two leads, or was restored from a backup.
    """
    round = find_round(store, metadata)
    if round is None:
        name = _make_numbered_name(
            metadata.round_name,
            (existing_round.name for existing_round in rounds.list_rounds(store)),
        )
        guideline_versions = {
            get_task(store, question.task).id: question.guidelines_version
            for question in metadata.questions
        }
        fields = (bytes.fromhex(metadata.round), name, RoundState.OPEN, metadata.quorum)
        rounds.add_round(
            store,
            StoredRound(*fields, metadata.round_created_at, RoundDetails(), guideline_versions),
        )
        round = rounds.get_round(store, name)
    assigned_pks = list(contents.assigned_pks)
    listed_checks = decode_checks(store, round, metadata.checks, assigned_pks)
    inferred_check_pks = (
        _infer_hidden_checks(store, round, assigned_pks) if listed_checks is None else set()
    )
    store.execute_many(
        f"INSERT OR IGNORE INTO trials VALUES (?, {round.id:d}, ?, '{rounds.CHECK_ROLE}', ?, NULL)",
        listed_checks or (),
    )
    rounds.add_assignments(store, round, annotator_id, assigned_pks)
    store.execute_many(
        f"INSERT OR IGNORE INTO trials VALUES (?, {round.id:d}, ?, '{PRACTICE_ROLE}', ?, ?)",
        contents.practice_rows,
    )
    practice_pks = rounds.list_trial_pks(store, round, PRACTICE_ROLE)
    rounds.add_trials(store, round, rounds.CHECK_ROLE, inferred_check_pks.difference(practice_pks))
    store.execute(
        f"""INSERT OR IGNORE INTO picks SELECT task, tweet, '{SelectionMethod.MANUAL}', round
        FROM assignments a JOIN round_tasks USING (round)
        WHERE round = ? AND {rounds.IS_REGULAR_ASSIGNMENT_SQL}""",
        (round.id,),
    )
    rounds.update_pick_rounds(store, round)
    return round


def _infer_hidden_checks(store: Store, round: StoredRound, assigned_pks: list[int]) -> set[int]:
    """Infer the hidden checks of a packet that lists none, as in release 0.2.0 and earlier.

    A tweet that was ruled in all of a round's tasks is assigned only as a check, or to repeat an
    earlier round for which it lacks votes.
    """
    return set(
        store.fetch_column(
            f"""SELECT k.value FROM json_each(:assigned) k
            WHERE NOT EXISTS (SELECT 1 FROM assignments WHERE tweet = k.value AND round = :round)
            AND NOT EXISTS (
                SELECT 1 FROM round_tasks rt WHERE rt.round = :round AND (
                    NOT EXISTS (
                        SELECT 1 FROM entries e INDEXED BY entries_by_tweet
                        WHERE e.tweet = k.value AND e.task = rt.task AND e.annotator IS NULL
                            AND e.kind = '{EntryKind.RULING}' AND {IS_UNREPLACED_SQL}
                            AND julianday(e.made_at) <= julianday(:created))
                    OR EXISTS (
                        SELECT 1 FROM picks p JOIN consensus c USING (task, tweet)
                        WHERE p.tweet = k.value AND p.task = rt.task
                            AND p.round IS NOT NULL AND c.votes < :quorum)))""",
            {
                "assigned": encode_json_array(assigned_pks),
                "round": round.id,
                "created": round.created_at,
                "quorum": round.quorum,
            },
        )
    )


def merge_entries(
    store: Store,
    staged_rows: range,
    round_id: int,
    annotator_id: int,
    file_name: str,
    packet_uuid: str,
) -> tuple[int, int]:
    """Append the `staged_rows` that the log lacks, and return their batch id and their count."""
    details = to_json({"round": round_id, "annotator": annotator_id, "packet": packet_uuid})
    batch_id = store.insert(
        "INSERT INTO batches (kind, name, created_at, details) VALUES (?, ?, ?, ?)",
        (PACKET_BATCH_KIND, file_name, get_utc_timestamp(), details),
    )
    added_count = store.execute(
        """INSERT OR IGNORE INTO entries (uuid, task, tweet, annotator, kind, label, note, replaces,
            undo, round, guidelines, made_at, seconds, batch)
        SELECT uuid, i.task, tweet, :annotator, kind, label, note, replaces,
            undo, :round, guidelines, made_at, seconds, :batch
        FROM temp.incoming i LEFT JOIN round_tasks rt ON round = :round AND rt.task = i.task
        WHERE i.rowid >= :first AND i.rowid < :end ORDER BY tweet, seq""",
        {
            "first": staged_rows.start,
            "end": staged_rows.stop,
            "round": round_id,
            "annotator": annotator_id,
            "batch": batch_id,
        },
    )
    if not added_count:
        store.execute("DELETE FROM batches WHERE pk = ?", (batch_id,))
    return batch_id, added_count


def count_new_entries(store: Store, after_seq: int) -> dict[int, Counter[str]]:
    """Count the unreplaced entries after `after_seq`, by batch id and by their effect.

    Call this before the recount, while `votes` still holds the previous votes.
    """
    counts_by_batch: dict[int, Counter[str]] = defaultdict(Counter)
    for batch_id, category, entry_count in store.fetch_rows(
        f"""SELECT batch, CASE
            WHEN kind != '{EntryKind.VOTE}' THEN kind
            WHEN NOT ({IS_COUNTED_SQL}) THEN 'uncounted'
            WHEN v.label IS NULL THEN 'new'
            WHEN v.label != (SELECT coalesce(counts_as, pk) FROM labels WHERE pk = e.label)
            THEN 'changed' END, count(*)
        FROM entries e LEFT JOIN votes v USING (task, tweet, annotator)
        WHERE seq > ? AND {IS_UNREPLACED_SQL} GROUP BY 1, 2""",
        (after_seq,),
    ):
        counts_by_batch[batch_id][category] = entry_count
    return counts_by_batch


def compute_merge_totals(store: Store) -> tuple[int, int, int]:
    """Return the numbers of current votes, settled tweets and disputed tweets.

    Each tweet counts once: as disputed if it is disputed in any task, and as settled if votes have
    settled it in some task and it is waiting in none.
    """
    settled_count, disputed_count = store.fetch_rows(
        f"""SELECT count(*) FILTER (WHERE settled AND NOT disputed AND NOT waiting),
            count(*) FILTER (WHERE disputed)
        FROM (
            SELECT max(state = '{ConsensusState.SETTLED}') AS settled,
                max(state = '{ConsensusState.DISPUTED}') AS disputed,
                max(state = '{ConsensusState.WAITING}') AS waiting
            FROM consensus WHERE tweet NOT IN {EXCLUDED_TWEETS_SQL} GROUP BY tweet)"""
    )[0]
    return store.fetch_value("SELECT count(*) FROM votes"), settled_count, disputed_count


def find_conflicts(store: Store, annotator_ids: Collection[int]) -> tuple[ResponseConflict, ...]:
    """Return the tweets and tasks on which one of `annotator_ids` has contradictory votes."""
    label_names = read_label_names(store)
    labels_by_slot: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for tweet_id, task_name, annotator_name, label_id in store.fetch_rows(
        f"""SELECT t.id, tasks.name, annotators.name, e.label FROM (
            SELECT tweet, task, annotator FROM entries INDEXED BY entries_by_tweet
            GROUP BY tweet, task, annotator HAVING count(*) > 1
        ) CROSS JOIN entries e USING (tweet, task, annotator)
        JOIN tweets t ON t.pk = e.tweet JOIN tasks ON tasks.pk = e.task
        JOIN annotators ON annotators.pk = e.annotator
        WHERE e.annotator IN (SELECT value FROM json_each(?))
            AND e.kind IN ('{EntryKind.VOTE}', '{EntryKind.OFF_TOPIC}') AND {IS_COUNTED_SQL}
        ORDER BY t.pk, tasks.pk, annotators.name""",
        (encode_json_array(annotator_ids),),
    ):
        labels_by_slot[tweet_id, task_name, annotator_name].add(
            label_names.get(label_id, EntryKind.OFF_TOPIC.value)
        )
    return tuple(
        ResponseConflict(*slot, tuple(sorted(labels)))
        for slot, labels in labels_by_slot.items()
        if len(labels) > 1
    )


def list_sheet_entries(
    store: Store, annotator_id: int, packet_uuid: str
) -> list[tuple[int, str | None, int, int, EntryKind]]:
    """Return (batch id, time, tweet pk, task id, kind) for the entries merged from a sheet.

    This covers every copy of the sheet `packet_uuid`.
    """
    return store.fetch_rows(
        f"""SELECT batch, made_at, tweet, task, e.kind
        FROM entries e JOIN batches b ON b.pk = batch
        WHERE annotator = ? AND e.kind != '{EntryKind.VOID}' AND b.kind = '{PACKET_BATCH_KIND}'
            AND json_extract(details, '$.packet') = ?""",
        (annotator_id, packet_uuid),
    )


def void_batch(store: Store, voided_batch_id: int, batch_id: int) -> None:
    """Void the unreplaced entries of `voided_batch_id`, by appending entries under `batch_id`."""
    store.execute(
        f"""INSERT INTO entries (uuid, task, tweet, annotator, kind, replaces, round, batch)
        SELECT randomblob(16), task, tweet, annotator, '{EntryKind.VOID}', uuid, round, ?
        FROM entries e WHERE batch = ? AND kind != '{EntryKind.VOID}' AND {IS_UNREPLACED_SQL}""",
        (batch_id, voided_batch_id),
    )
