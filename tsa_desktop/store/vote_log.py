"""The append-only log of votes, skips, flags and rulings, and the annotators who make them."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from uuid import uuid4

from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import RESPONSE_KINDS, Annotator, EntryKind
from tsa_desktop.store.connection import Store, encode_json_array

MAX_ANNOTATOR_NAME_LENGTH = 200

# Conditions on `entries e`. An entry is unreplaced if no later entry by the same annotator replaces
# it, live if its round is also not retired, and counted if it is also not a response to a trial (a
# practice tweet or a hidden check).
IS_UNREPLACED_SQL = """NOT EXISTS (
    SELECT 1 FROM entries later INDEXED BY entries_by_replaced
    WHERE later.replaces = e.uuid AND later.annotator IS e.annotator)"""
IS_LIVE_SQL = f"""{IS_UNREPLACED_SQL}
    AND (e.round IS NULL OR e.round NOT IN (SELECT pk FROM rounds WHERE state = 'retired'))"""
IS_NOT_TRIAL_SQL = """NOT EXISTS (
    SELECT 1 FROM trials WHERE trials.tweet = e.tweet AND trials.round = e.round)"""
IS_COUNTED_SQL = f"{IS_LIVE_SQL} AND {IS_NOT_TRIAL_SQL}"


@dataclass(frozen=True)
class EntrySlot:
    """The task, tweet and annotator that an entry belongs to.

    `annotator_id` is None for the lead.
    """

    task: Task
    tweet_pk: int
    annotator_id: int | None
    round_id: int | None = None


@dataclass(frozen=True)
class LogEntry:
    """The content of an entry in the vote log."""

    kind: EntryKind
    label_id: int | None = None
    note: str | None = None


def build_kind_condition(kind: EntryKind) -> str:
    """Return a condition on `entries e` that uses the partial index. `kind` must not be VOTE."""
    return f"e.kind != 'vote' AND e.kind = '{kind}'"


def get_last_entry_seq(store: Store) -> int:
    """Return the sequence number of the latest log entry, or 0 if the log is empty."""
    return int(store.fetch_value("SELECT max(seq) FROM entries") or 0)


def read_live_entries(
    store: Store, slot: EntrySlot, kinds: Collection[EntryKind]
) -> dict[bytes, LogEntry]:
    """Return the live entries of `slot` whose kind is in `kinds`, by UUID, oldest first."""
    rows = store.fetch_rows(
        f"""SELECT uuid, kind, label, note FROM entries e INDEXED BY entries_by_tweet
        WHERE tweet = ? AND task = ? AND annotator IS ? AND {IS_LIVE_SQL} ORDER BY seq""",
        (slot.tweet_pk, slot.task.id, slot.annotator_id),
    )
    return {
        uuid: LogEntry(EntryKind(kind), *fields) for uuid, kind, *fields in rows if kind in kinds
    }


def supersede_entries(
    store: Store,
    slot: EntrySlot,
    kinds: Collection[EntryKind],
    entry: LogEntry,
    *,
    seconds: float | None = None,
    undo: bool = False,
) -> None:
    """Append `entry`, replacing the live entries of `slot` whose kind is in `kinds`.

    The caller must recount the tweet.
    """
    with store.begin_write():
        live_entries = read_live_entries(store, slot, kinds)
        # If the live entries conflict, there is no single previous response for Undo to restore.
        replaced_uuid = live_entries.popitem()[0] if len(set(live_entries.values())) == 1 else None
        for uuid in live_entries:
            _append_entry(store, slot, LogEntry(EntryKind.VOID), uuid, None, undo=False)
        _append_entry(store, slot, entry, replaced_uuid, seconds, undo=undo)


def _append_entry(
    store: Store,
    slot: EntrySlot,
    entry: LogEntry,
    replaced_uuid: bytes | None,
    seconds: float | None,
    *,
    undo: bool,
) -> None:
    store.execute(
        """INSERT INTO entries (uuid, task, tweet, annotator, round, guidelines, kind, label, note,
            replaces, undo, made_at, seconds)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(uuid4().bytes, slot.task.id, slot.tweet_pk, slot.annotator_id, slot.round_id),
            *(slot.task.guidelines_version, entry.kind, entry.label_id, entry.note),
            *(replaced_uuid, undo, get_utc_timestamp(), seconds),
        ),
    )


def find_last_undoable(
    store: Store, annotator_id: int, tasks: Collection[Task]
) -> tuple[EntrySlot, LogEntry] | None:
    """Return the slot of the latest response that can be undone, and the entry that it replaced.

    Only responses that `annotator_id` made in this file for `tasks` qualify. Return None if there
    is none.
    """
    tasks_by_id = {task.id: task for task in tasks}
    rows = store.fetch_rows(
        """SELECT task, tweet, round, replaces FROM (
            SELECT *, sum(1 - 2 * undo) OVER (ORDER BY seq DESC) AS depth FROM (
                SELECT seq, task, tweet, round, replaces, undo FROM entries
                WHERE annotator = :annotator AND batch IS NULL
                    AND task IN (SELECT value FROM json_each(:tasks))
                    AND (undo OR kind IN (SELECT value FROM json_each(:kinds)))
                ORDER BY seq DESC LIMIT 2000
            )
        ) WHERE depth = 1 ORDER BY seq DESC LIMIT 1""",
        {
            "annotator": annotator_id,
            "tasks": encode_json_array(tasks_by_id),
            "kinds": encode_json_array(RESPONSE_KINDS),
        },
    )
    if not rows:
        return None
    task_id, tweet_pk, round_id, replaced_uuid = rows[0]
    previous_rows = store.fetch_rows(
        """SELECT kind, label, note FROM entries
        WHERE tweet = ? AND task = ? AND annotator = ? AND uuid = ?""",
        (tweet_pk, task_id, annotator_id, replaced_uuid),
    )
    previous_entry = (
        LogEntry(EntryKind(previous_rows[0][0]), *previous_rows[0][1:])
        if previous_rows
        else LogEntry(EntryKind.VOID)
    )
    return EntrySlot(tasks_by_id[task_id], tweet_pk, annotator_id, round_id), previous_entry


def normalize_annotator_name(name: str) -> str:
    """Return `name` in Unicode NFC form, with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def validate_annotator_name(name: str) -> str:
    """Return the normalized `name`, or raise InvalidArgumentError if it is empty or too long."""
    name = normalize_annotator_name(name)
    if not 0 < len(name) <= MAX_ANNOTATOR_NAME_LENGTH:
        raise InvalidArgumentError(
            f"An annotator needs a name of 1 to {MAX_ANNOTATOR_NAME_LENGTH} characters."
        )
    return name


def list_annotators(store: Store) -> tuple[Annotator, ...]:
    """Return all annotators, oldest first."""
    rows = store.fetch_rows("SELECT name, left_out, pk FROM annotators ORDER BY pk")
    return tuple(Annotator(name, bool(left_out), pk) for name, left_out, pk in rows)


def find_annotator(store: Store, name: str) -> Annotator | None:
    """Return the annotator `name`, or None.

    Case and spacing are ignored, so that "ana" and "Ana" cannot vote separately.
    """
    folded_name = normalize_annotator_name(name).casefold()
    for annotator in list_annotators(store):
        if annotator.name.casefold() == folded_name:
            return annotator
    return None


def get_annotator(store: Store, name: str) -> Annotator:
    """Return the annotator `name`, or raise NotFoundError if there is none."""
    if annotator := find_annotator(store, name):
        return annotator
    names = ", ".join(other.name for other in list_annotators(store)[:20]) or "nobody yet"
    raise NotFoundError(f'{store.path.name} has no annotator "{name}". It has: {names}.')


def get_or_create_annotator(store: Store, name: str) -> Annotator:
    """Return the annotator `name`, adding them if they do not exist."""
    name = validate_annotator_name(name)
    with store.begin_write():
        if annotator := find_annotator(store, name):
            return annotator
        return Annotator(name, False, insert_annotator(store, name))


def insert_annotator(store: Store, name: str) -> int:
    """Insert the new annotator `name`, with the UUID reserved for it if any, and return the id."""
    sql = "DELETE FROM meta WHERE key = ? RETURNING value"
    reserved_uuid = store.fetch_value(sql, (_make_reservation_key(name),))
    uuid = bytes.fromhex(reserved_uuid) if reserved_uuid else None
    if uuid is None or store.fetch_value("SELECT 1 FROM annotators WHERE uuid = ?", (uuid,)):
        uuid = uuid4().bytes
    return store.insert("INSERT INTO annotators (uuid, name) VALUES (?, ?)", (uuid, name))


def delete_annotator(store: Store, annotator_id: int) -> None:
    """Delete the unused `annotator_id`, and reserve their UUID for the next annotator of that name.

    Backups still have that UUID. With a new one, restoring could split one person in two.
    """
    sql = "DELETE FROM annotators WHERE pk = ? RETURNING name, uuid"
    for name, uuid in store.fetch_rows(sql, (annotator_id,)):
        store.execute("REPLACE INTO meta VALUES (?, ?)", (_make_reservation_key(name), uuid.hex()))


def _make_reservation_key(name: str) -> str:
    return "uuid:" + blake2b(ascii(name.casefold()).encode(), digest_size=8).hexdigest()
