"""Validate and stage a returned packet, which is untrusted input."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsa_desktop.domain.errors import CORRUPTION_REMEDY, CorruptFileError, FileFormatError, TsaError
from tsa_desktop.domain.rounds import PacketMetadata
from tsa_desktop.domain.serialization import from_json, to_json
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store, build_sqlite_uri, is_content_error
from tsa_desktop.store.packets.writer import build_packet_metadata
from tsa_desktop.store.rounds import list_rounds
from tsa_desktop.store.schema import translate_corruption_errors, validate_schema
from tsa_desktop.store.vote_log import IS_UNREPLACED_SQL

_CACHE_SIZE_KIB = 192 * 1024
_INVALID_VALUE_ERRORS = (ValueError, TypeError, LookupError, AttributeError)
_VALID_KIND_SQL = " OR ".join(
    f"kind = '{kind}'" for kind in EntryKind if kind is not EntryKind.RULING
)
_CREATE_STAGING_TABLE_SQL = f"""CREATE TEMP TABLE incoming (
    seq INTEGER,
    tweet INTEGER NOT NULL,
    task INTEGER NOT NULL,
    uuid BLOB NOT NULL CHECK (typeof(uuid) = 'blob' AND length(uuid) = 16),
    kind TEXT NOT NULL CHECK ({_VALID_KIND_SQL}),
    label INTEGER CHECK ((kind = '{EntryKind.VOTE}') = (label IS NOT NULL)),
    note TEXT CHECK (note IS NULL OR typeof(note) = 'text'),
    replaces BLOB CHECK (replaces IS NULL OR typeof(replaces) = 'blob' AND length(replaces) = 16),
    undo INTEGER NOT NULL DEFAULT 0,
    made_at TEXT,
    seconds REAL
)"""
_SAME_TWEET_JOIN_SQL = """CROSS JOIN packet.tweets remote ON remote.pk = e.tweet
    CROSS JOIN main.tweets local ON local.id = remote.id AND local.copy_key = remote.copy_key"""
# A packet stores everything that determines a vote redundantly, so a changed byte is detectable.
# Indexes repeat the identifying columns, and `votes` repeats the label of each current vote.
_CHECKED_TABLES = ("entries", "tweets", "labels", "tasks", "annotators", "rounds", "meta")
_INCONSISTENCY_SQL = f"""SELECT EXISTS (
    SELECT 1 FROM votes v WHERE NOT EXISTS (
        SELECT 1 FROM entries e INDEXED BY entries_by_tweet JOIN labels l ON l.pk = e.label
        WHERE (e.tweet, e.task, e.annotator) = (v.tweet, v.task, v.annotator)
            AND v.label = coalesce(l.counts_as, l.pk) AND {IS_UNREPLACED_SQL})
) OR EXISTS (SELECT 1 FROM entries WHERE tweet NOT IN (SELECT pk FROM tweets))"""


@dataclass(frozen=True)
class StagedPacket:
    """The staged content of a packet, translated to the project's pks.

    `staged_rows` is the range of its entries in `temp.incoming`, and `unknown_count` is the number
    of entries on tweets that the project lacks. `assigned_pks` (in order) and `practice_rows`
    (tweet pk, task id, label id, note) are read only if another copy of the project created the
    round.
    """

    staged_rows: range
    unknown_count: int
    assigned_pks: Iterable[int] = ()
    practice_rows: Iterable[tuple[int, int, int, str | None]] = ()


def make_corrupt_packet_error(path: Path) -> CorruptFileError:
    """Return the error that reports the packet at `path` as corrupt."""
    return CorruptFileError(
        f"{path.name} is damaged, or was changed by another program. Ask for it to be sent again. "
        f"{CORRUPTION_REMEDY}"
    )


def read_packet_metadata(path: Path) -> PacketMetadata:
    """Validate the packet at `path` and return its metadata. An older format is not migrated."""
    with translate_corruption_errors(path), closing(Store(path)) as packet:
        validate_schema(packet)
        packet.execute(f"PRAGMA cache_size={-_CACHE_SIZE_KIB}")
        try:
            metadata = _validate_packet(packet) if meta.is_packet(packet) else None
        except (TsaError, sqlite3.Error, *_INVALID_VALUE_ERRORS) as error:
            raise make_corrupt_packet_error(path) from error
    if metadata is None:
        raise FileFormatError(f"{path.name} is a project, not a packet. Merge the packets instead.")
    return metadata


def _validate_packet(packet: Store) -> PacketMetadata:
    """Return the metadata of `packet`.

    Raise unless it is intact, and has one round and one annotator who made all its entries.
    """
    (round,) = list_rounds(packet)
    (annotator_id,) = packet.fetch_column("SELECT pk FROM annotators")
    has_foreign_entries = packet.fetch_value(
        "SELECT 1 FROM entries WHERE annotator IS NOT ? LIMIT 1", (annotator_id,)
    )
    integrity_results = (
        packet.fetch_value(f"PRAGMA integrity_check({table})") for table in _CHECKED_TABLES
    )
    if (
        has_foreign_entries
        or any(result != "ok" for result in integrity_results)
        or packet.fetch_value(_INCONSISTENCY_SQL)
    ):
        raise make_corrupt_packet_error(packet.path)
    # Invalid UTF-8 is detected only when the text is fetched.
    packet.fetch_rows("SELECT note FROM entries WHERE note IS NOT NULL")
    return from_json(PacketMetadata, to_json(build_packet_metadata(packet, round, annotator_id)))


@contextmanager
def create_staging_table(store: Store) -> Iterator[None]:
    """Create the temporary table that holds incoming entries, and drop it after the block.

    Entries stay outside the project file until all packets have been read.
    """
    store.execute(_CREATE_STAGING_TABLE_SQL)
    try:
        with store.override_cache_size(_CACHE_SIZE_KIB):
            yield
    finally:
        store.execute("DROP TABLE temp.incoming")


def stage_rows(store: Store, rows: Iterable[tuple[Any, ...]]) -> range:
    """Insert `rows` into the staging table, and return their rowids.

    Each row is (tweet pk, task id, UUID, kind, label id, note, time).
    """
    first_rowid = _get_next_rowid(store)
    store.execute_many(
        """INSERT INTO temp.incoming (tweet, task, uuid, kind, label, note, made_at)
        VALUES (?, ?, ?, ?, ?, ?, ?)""",
        rows,
    )
    return range(first_rowid, _get_next_rowid(store))


def stage_packet(store: Store, path: Path, *, read_assignments: bool) -> StagedPacket:
    """Stage the entries of the packet at `path` under the project's pks, entirely within SQLite.

    Pass `read_assignments` if another copy of the project created the packet's round.
    """
    store.execute("ATTACH ? AS packet", (build_sqlite_uri(path, "ro"),))
    try:
        store.execute(f"PRAGMA packet.cache_size={-_CACHE_SIZE_KIB}")
        with store.begin_read():
            return _stage_attached_packet(store, read_assignments=read_assignments)
    except (sqlite3.Error, TsaError) as error:
        if is_content_error(error):
            raise make_corrupt_packet_error(path) from error
        raise
    finally:
        store.execute("DETACH packet")


def _get_next_rowid(store: Store) -> int:
    return int(store.fetch_value("SELECT max(rowid) FROM temp.incoming") or 0) + 1


def _build_id_mapping_sql(store: Store) -> tuple[str, str]:
    """Return SQL that maps a packet's row `e` to the project's task id and label id, or to NULL.

    These CASE expressions are faster than joining each entry with the task and label tables.
    """
    mappings = store.fetch_rows(
        """SELECT DISTINCT CAST(rt.task AS INTEGER), CAST(l.pk AS INTEGER), local.task, local.pk
        FROM packet.round_tasks rt JOIN packet.tasks t ON t.pk = rt.task
        JOIN packet.labels l ON l.task = t.pk JOIN main.tasks lt ON lt.name = t.name
        JOIN main.labels local ON local.task = lt.pk AND local.origin = l.origin"""
    )
    task_cases = {
        f"WHEN {packet_task_id} THEN {project_task_id}"
        for packet_task_id, _, project_task_id, _ in mappings
    }
    label_cases = (
        f"WHEN e.label = {packet_label_id} AND e.task = {packet_task_id} THEN {project_label_id}"
        for packet_task_id, packet_label_id, _, project_label_id in mappings
    )
    return f"CASE e.task {' '.join(task_cases)} END", f"CASE {' '.join(label_cases)} END"


def _stage_attached_packet(store: Store, *, read_assignments: bool) -> StagedPacket:
    task_sql, label_sql = _build_id_mapping_sql(store)
    first_rowid = _get_next_rowid(store)
    store.execute(
        f"""INSERT INTO temp.incoming
        SELECT seq, local.pk, {task_sql}, uuid, kind, {label_sql}, note, replaces, undo IS 1,
            iif(made_at GLOB '????-??-??T??:??:??+00:00' AND julianday(made_at), made_at, NULL),
            iif(seconds BETWEEN 0 AND 1e9, seconds, NULL)
        FROM packet.entries e {_SAME_TWEET_JOIN_SQL} ORDER BY e.tweet"""
    )
    staged_rows = range(first_rowid, _get_next_rowid(store))
    unknown_count = store.fetch_value("SELECT count(*) FROM packet.entries") - len(staged_rows)
    if not read_assignments:
        return StagedPacket(staged_rows, unknown_count)
    assigned_pks = store.fetch_column(
        f"SELECT local.pk FROM packet.assignments e {_SAME_TWEET_JOIN_SQL} ORDER BY position"
    )
    practice_rows = store.fetch_rows(
        f"""SELECT local.pk, {task_sql}, {label_sql}, CAST(note AS TEXT)
        FROM packet.trials e {_SAME_TWEET_JOIN_SQL}"""
    )
    return StagedPacket(staged_rows, unknown_count, assigned_pks, practice_rows)
