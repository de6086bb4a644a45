"""Build a new file from the tweets, votes and rulings that are readable in a corrupt one."""

import mmap
import re
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from uuid import uuid4

from tsa_desktop.domain.backups import Backup, RescueReport
from tsa_desktop.domain.errors import CorruptFileError, TsaError
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import SENTIMENT, load_built_in_tasks
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store import meta, tasks, tweets
from tsa_desktop.store.backups import archive, chunks
from tsa_desktop.store.connection import Store
from tsa_desktop.store.derived_tables import delete_orphans, list_columns, reindex_tweets
from tsa_desktop.store.files import create_store
from tsa_desktop.store.recovery import placeholders, vote_validation
from tsa_desktop.store.recovery.raw_pages import PageReader
from tsa_desktop.store.recovery.readable_rows import salvage_rows
from tsa_desktop.store.schema import MAX_TWEET_PK

LOST_TEXT_PLACEHOLDER = "(This tweet's text was lost.)"
LOST_TEXT_REASON = "text lost"
_COPIED_TABLES = (
    "meta",
    "batches",
    "guidelines",
    "exclusions",
    "machine_labels",
    "round_tasks",
    "assignments",
    "trials",
    "picks",
)
# The lookup tables that entries refer to: the referring column, and SQL that rebuilds a row from
# the table's indexes.
_LOOKUP_TABLES = {
    "tasks": ("task", f"pk, name, name = '{SENTIMENT}', 1, NULL"),
    "labels": ("label", "pk, task, origin, origin, pk, '', '', NULL, NULL"),
    "annotators": ("annotator", "pk, uuid, name, 0"),
    "rounds": ("round", "pk, uuid, name, 'open', 1, :now, '{}'"),
}
_TWEET_TREES = ("tweets", "tweets_by_id", "tweets_by_copy_key")


def rescue_file(
    path: Path, target: Path, backup: Backup | None, progress: Progress
) -> RescueReport:
    """Write the readable data of the corrupt file at `path` to `target`, and return a report.

    `backup` is the file's latest backup, which supplies its identity, tasks, annotators and rounds
    if those are lost.
    """
    with (
        _map_file(path) as data,
        create_store(target, source=path) as store,
        store.allow_cancellation(progress),
    ):
        store.execute("PRAGMA foreign_keys=OFF")
        indexes = {table: _list_unique_indexes(store, table) for table in _LOOKUP_TABLES}
        tree_names = (
            *_COPIED_TABLES,
            *_LOOKUP_TABLES,
            *_TWEET_TREES,
            *vote_validation.VOTE_TREES,
            *chain(*indexes.values()),
        )
        reader = PageReader(data, progress)
        progress.start_stage("Reading the damaged file", reader.page_count)
        intact_trees = salvage_rows(store, reader, tree_names)
        progress.start_stage("Rescuing votes")
        for table in _COPIED_TABLES:
            _copy_salvaged_rows(store, table, "true")
        suspect_tables = [
            table
            for table in _LOOKUP_TABLES
            if _rescue_lookup_table(store, table, indexes[table], intact_trees)
        ]
        if backup:
            _restore_tables_from_backup(store, backup, _LOOKUP_TABLES.keys() - intact_trees)
        with store.begin_write():
            if not intact_trees >= {"tasks", "labels"}:
                placeholders.add_built_in_tasks(store)
            lost_annotator_count = lost_round_count = 0
            if "annotators" not in intact_trees:
                lost_annotator_count = placeholders.add_placeholder_annotators(store)
            if "rounds" not in intact_trees:
                lost_round_count = placeholders.add_placeholder_rounds(store)
            lost_text_count = _rescue_tweets(store, intact_trees)
            if not tweets.count_tweets(store):
                raise CorruptFileError(
                    f"No tweet or vote in {path.name} can be read. Restore a backup."
                )
            notes = _restore_identity(
                store, backup, is_mergeable=not (lost_annotator_count or lost_round_count)
            )
            vote_validation.insert_valid_entries(store, intact_trees)
            delete_orphans(store)
            _repair_records(store)
            unconfirmed_count, doubtful_count = vote_validation.reconcile_votes(store, intact_trees)
            reindex_tweets(store)
        if lost_annotator_count:
            notes.append(
                f"Annotators whose names were lost and replaced with numbers: "
                f"{lost_annotator_count:,}."
            )
        if suspect_tables:
            notes.append(
                f"Check the names of its {' and '.join(suspect_tables)}: one may be garbled."
            )
        if not meta.is_packet(store):
            notes.append("Gold sets and models are not rescued. Restore a backup to recover them.")
        vote_count = store.fetch_value("SELECT count(*) FROM votes")
        tweet_count = tweets.count_tweets(store)
        return RescueReport(
            target,
            vote_count,
            unconfirmed_count,
            doubtful_count,
            tweet_count,
            lost_text_count,
            tuple(notes),
        )


@contextmanager
def _map_file(path: Path) -> Iterator[mmap.mmap]:
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError) as error:
        raise CorruptFileError(f"{path.name} cannot be read: {error}. Restore a backup.") from error
    with data:
        yield data


def _list_unique_indexes(store: Store, table: str) -> list[str]:
    return store.fetch_column('SELECT name FROM pragma_index_list(?) WHERE "unique"', (table,))


def _copy_salvaged_rows(store: Store, table: str, condition: str) -> int:
    columns = ", ".join(list_columns(store, table))
    return store.execute(
        f"INSERT OR IGNORE INTO {table} SELECT {columns} FROM salvaged_{table} r WHERE {condition}"
    )


def _rescue_lookup_table(
    store: Store, table: str, indexes: list[str], intact_trees: Set[str]
) -> bool:
    """Fill `table`, and return whether any row contradicts its intact `indexes`.

    Rows that the indexes confirm are inserted first, so that no other row takes their pk.
    """
    column, rebuilt_row_sql = _LOOKUP_TABLES[table]
    join_sql = f"salvaged_{indexes[0]}" + "".join(
        f" JOIN salvaged_{index_name} USING (pk)" for index_name in indexes[1:]
    )
    key_columns = ", ".join(
        store.fetch_value("SELECT group_concat(name) FROM pragma_index_info(?)", (index_name,))
        for index_name in indexes
    )
    is_referenced_sql = f"pk IN (SELECT {column} FROM salvaged_entries)"
    _copy_salvaged_rows(
        store, table, f"(pk, {key_columns}) IN (SELECT pk, {key_columns} FROM {join_sql})"
    )
    unconfirmed_count = _copy_salvaged_rows(store, table, is_referenced_sql)
    store.execute(
        f"""INSERT OR IGNORE INTO {table} SELECT {rebuilt_row_sql} FROM {join_sql}
        WHERE {is_referenced_sql} OR :is_incomplete""",
        {"now": get_utc_timestamp(), "is_incomplete": table not in intact_trees},
    )
    unconfirmed_count += _copy_salvaged_rows(store, table, "true")
    return bool(unconfirmed_count) and intact_trees >= set(indexes)


def _restore_tables_from_backup(store: Store, backup: Backup, tables: Set[str]) -> None:
    with suppress(TsaError):
        for table in tables:
            for _, data in archive.read_chunks(backup, NULL_PROGRESS, table):
                chunks.restore_chunk(store, table, data)


def _rescue_tweets(store: Store, intact_trees: Set[str]) -> int:
    """Insert the salvaged tweets, and return how many have lost their text.

    Those are recreated from the id index, because votes refer to them.
    """
    for table, column in (
        ("tweets_by_id", "pk"),
        ("tweets_by_id", "id"),
        ("tweets_by_copy_key", "pk"),
        ("tweets", "pk"),
    ):
        store.execute(f"CREATE INDEX temp.{table}_{column} ON salvaged_{table} ({column})")
    duplicate_key_sql = "(SELECT copy_key FROM salvaged_tweets_by_copy_key k WHERE k.pk = r.pk)"
    is_valid_pk_sql = f"pk BETWEEN 1 AND {MAX_TWEET_PK}"
    is_confirmed_sql = (
        "EXISTS (SELECT 1 FROM salvaged_tweets_by_id i WHERE i.pk = r.pk AND i.id = r.id)"
    )
    _copy_salvaged_rows(
        store,
        "tweets",
        f"""{is_valid_pk_sql} AND {is_confirmed_sql}
        AND (NOT is_orphan OR copy_key = {duplicate_key_sql})""",
    )
    if "tweets_by_id" not in intact_trees:
        _copy_salvaged_rows(
            store,
            "tweets",
            f"""{is_valid_pk_sql} AND NOT is_orphan
            AND pk NOT IN (SELECT pk FROM salvaged_tweets_by_id)
            AND id NOT IN (SELECT id FROM salvaged_tweets_by_id)""",
        )
    lost_text_pks = store.fetch_column(
        f"""INSERT OR IGNORE INTO tweets (pk, id, copy_key, text)
        SELECT pk, id, coalesce({duplicate_key_sql}, pk), ? FROM salvaged_tweets_by_id r
        WHERE {is_valid_pk_sql} AND pk NOT IN (SELECT pk FROM salvaged_tweets WHERE NOT is_orphan)
            AND pk IN (SELECT tweet FROM salvaged_entries UNION SELECT tweet FROM salvaged_votes)
        RETURNING pk""",
        (LOST_TEXT_PLACEHOLDER,),
    )
    if not meta.is_packet(store):
        sql = "INSERT OR IGNORE INTO exclusions VALUES (?, ?)"
        store.execute_many(sql, ((pk, LOST_TEXT_REASON) for pk in lost_text_pks))
    return len(lost_text_pks)


def _restore_identity(store: Store, backup: Backup | None, *, is_mergeable: bool) -> list[str]:
    """Set the file's UUIDs, and return notes for the user.

    A packet whose identity is lost becomes a project.
    """
    backup_identity = (backup.project, backup.packet) if backup else None
    identity = meta.get_value(store, "project"), meta.get_value(store, "packet")
    if not all(re.fullmatch("[0-9a-f]{32}", uuid) for uuid in identity if uuid is not None):
        identity = None, None
    project_uuid, packet_uuid = identity
    if not project_uuid:
        project_uuid, packet_uuid = backup_identity or (uuid4().hex, None)
    annotator_names = store.fetch_column("SELECT name FROM annotators")
    is_packet = (
        packet_uuid
        and is_mergeable
        and len(annotator_names) == 1 == store.fetch_value("SELECT count(*) FROM rounds")
    )
    store.execute(
        "DELETE FROM meta WHERE key NOT IN ('annotator', 'sample', 'checks', ?)",
        ("name" if is_packet else "",),
    )
    meta.set_value(store, "project", project_uuid)
    if packet_uuid and is_packet:
        meta.set_value(store, "packet", packet_uuid)
        meta.set_value(store, "annotator", annotator_names[0])
    elif packet_uuid or not (identity[0] or backup_identity):
        return [
            "The file has lost its link to its project, so packets cannot be merged. Export the "
            "votes and import them instead."
        ]
    return []


def _repair_records(store: Store) -> None:
    # A task needs at least two labels.
    store.execute(
        """DELETE FROM tasks
        WHERE (SELECT count(*) FROM labels WHERE task = tasks.pk AND counts_as IS NULL) < 2"""
    )
    delete_orphans(store)
    placeholders.repair_rounds(store)
    placeholders.repair_tasks(store)
    placeholders.repair_batches(store)
    placeholders.repair_tweets(store)
    if not meta.is_packet(store):
        for task in load_built_in_tasks():
            if not tasks.find_task(store, task.name):
                tasks.add_task(store, task)
