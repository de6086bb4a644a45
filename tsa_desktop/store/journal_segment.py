"""A segment of the session journal: the rows added between two overwrites of a file.

The rows are copied into temporary tables of a connection.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tsa_desktop.store.connection import Store, build_sqlite_uri
from tsa_desktop.store.erasure import markers

# Small tables, which are copied in full every time.
_SMALL_TABLES = ("tasks", "labels", "guidelines", "annotators", "rounds", "round_tasks")
# The tables that are copied incrementally, with their primary key columns.
_PRIMARY_KEYS = {
    "tweets": "pk",
    "entries": "seq",
    "exclusions": "tweet",
    "picks": "tweet, task",
    "assignments": "tweet, round, annotator",
    "trials": "tweet, round, task",
    "machine_labels": "tweet, task, source",
}
_RECORDED_TABLES = (*_SMALL_TABLES, "batches", *_PRIMARY_KEYS)
_ROUNDS_SQL = "SELECT pk, uuid, details FROM main.rounds"
_BATCHES_SQL = "SELECT pk, created_at, kind FROM main.batches"
_EXCLUSIONS_CHECKSUM_SQL = "SELECT count(*), total(tweet) FROM main.exclusions"


@dataclass(frozen=True)
class JournalCursor:
    """The position up to which the file's rows have been recorded."""

    last_entry_seq: int
    last_tweet_pk: int
    rounds: frozenset[Any]
    batches: frozenset[Any]
    exclusions_checksum: list[Any]
    has_backlog: bool = False


class JournalSegment:
    """Temporary copies of the rows added to a file.

    Create and fill a segment within a transaction, so that it sees one snapshot of the file.
    """

    def __init__(self, reader: Store, segment_number: int, since: str | None = None) -> None:
        """Start at the end of the log, or before the trailing entries made at or after `since`."""
        self._reader, self._prefix = reader, f"journal_{segment_number:d}_"
        for table in _RECORDED_TABLES:
            reader.execute(
                f"CREATE TEMP TABLE {self._prefix}{table} AS SELECT * FROM main.{table} WHERE 0"
            )
        for table, key_columns in _PRIMARY_KEYS.items():
            table_name = f"{self._prefix}{table}"
            reader.execute(
                f"CREATE UNIQUE INDEX temp.{table_name}_key ON {table_name} ({key_columns})"
            )
        last_entry_seq = reader.fetch_value(
            """SELECT seq FROM main.entries WHERE NOT coalesce(made_at >= ?, false)
            ORDER BY seq DESC LIMIT 1""",
            (since,),
        )
        rounds, batches = (frozenset(reader.fetch_rows(sql)) for sql in (_ROUNDS_SQL, _BATCHES_SQL))
        last_tweet_pk = self._get_max_key("tweets")
        checksum = reader.fetch_rows(_EXCLUSIONS_CHECKSUM_SQL)
        self.cursor = JournalCursor(last_entry_seq or 0, last_tweet_pk, rounds, batches, checksum)

    def is_consistent_with_file(self) -> bool:
        """Return whether the file has every recorded row, apart from those deleted on purpose.

        Rows that an erasure or an undone import deleted are also removed from the segment.
        """
        reader, cursor = self._reader, self.cursor
        batches = frozenset(reader.fetch_rows(_BATCHES_SQL))
        deleted_batches = cursor.batches - batches
        has_erasure = any(
            kind == markers.ERASURE_BATCH_KIND for *_, kind in batches - cursor.batches
        )
        round_keys = {(pk, uuid) for pk, uuid, _ in reader.fetch_rows(_ROUNDS_SQL)}
        if any((pk, uuid) not in round_keys for pk, uuid, _ in cursor.rounds):
            return False
        if not deleted_batches and not has_erasure:
            return not self._has_missing_entry("seq = (SELECT max(seq) FROM {entries})")
        # Batch ids are never reused, so a gap below the sequence counter is a deletion.
        counter = (
            reader.fetch_value("SELECT seq FROM main.sqlite_sequence WHERE name = 'batches'") or 0
        )
        batch_ids = {batch_id for batch_id, *_ in batches}
        if any(batch_id > counter or batch_id in batch_ids for batch_id, *_ in deleted_batches):
            return False
        for batch_id, *_ in deleted_batches:
            self._execute("DELETE FROM {entries} WHERE batch = ?", batch_id)
            self._execute("DELETE FROM {machine_labels} WHERE batch = ?", batch_id)
            self._execute("DELETE FROM {tweets} WHERE batch = ?", batch_id)
        self._delete_erased()
        if self._has_missing_entry("true"):
            return False
        if has_erasure:
            # An erasure also redacts the imported fields of the remaining tweets.
            self._execute(
                """UPDATE {tweets} AS t SET fields = local.fields FROM main.tweets local
                WHERE (local.pk, local.id, local.copy_key) = (t.pk, t.id, t.copy_key)
                    AND local.fields IS NOT t.fields"""
            )
        # Rows that were added after the deletion may have reused the pks of deleted rows.
        self.cursor = replace(
            cursor,
            last_entry_seq=self._find_last_recorded("entries", cursor.last_entry_seq),
            last_tweet_pk=self._find_last_recorded("tweets", cursor.last_tweet_pk),
        )
        return True

    def copy_new_rows(self, row_limit: int | None, *, include_exclusions: bool) -> JournalCursor:
        """Copy the rows after `cursor`, and return the cursor to use once the copy is committed."""
        reader, old_cursor = self._reader, self.cursor
        max_keys = self._get_max_key("entries"), self._get_max_key("tweets")
        step = row_limit or max(max_keys)
        new_cursor = JournalCursor(
            last_entry_seq=min(max_keys[0], old_cursor.last_entry_seq + step),
            last_tweet_pk=min(max_keys[1], old_cursor.last_tweet_pk + step),
            rounds=frozenset(reader.fetch_rows(_ROUNDS_SQL)),
            batches=frozenset(reader.fetch_rows(_BATCHES_SQL)),
            exclusions_checksum=reader.fetch_rows(_EXCLUSIONS_CHECKSUM_SQL)
            if include_exclusions
            else old_cursor.exclusions_checksum,
        )
        for table in _SMALL_TABLES:
            self._copy_table(table)
        # Erasure markers can make `batches` too large to copy after every vote.
        has_recorded_batches = self._execute("SELECT 1 FROM {batches} LIMIT 1")
        if new_cursor.batches != old_cursor.batches or not has_recorded_batches:
            self._copy_table("batches")
        entry_condition = (
            f"seq > {old_cursor.last_entry_seq:d} AND seq <= {new_cursor.last_entry_seq:d}"
        )
        self._copy_rows("entries", entry_condition)
        answered_tweets_sql = f"SELECT tweet FROM main.entries WHERE {entry_condition}"
        self._copy_rows("picks", f"tweet IN ({answered_tweets_sql})")
        self._copy_tweets(answered_tweets_sql)
        self._copy_tweets(
            f"""SELECT pk FROM main.tweets
            WHERE pk > {old_cursor.last_tweet_pk:d} AND pk <= {new_cursor.last_tweet_pk:d}"""
        )
        changed_round_pks = {pk for pk, *_ in new_cursor.rounds - old_cursor.rounds}
        for pk in changed_round_pks | self._find_unrecorded_merged_rounds(entry_condition):
            self._execute("DELETE FROM {assignments} WHERE round = ?", pk)
            for table in ("assignments", "trials", "picks"):
                self._copy_rows(table, f"round = {pk:d}")
            self._copy_tweets(f"SELECT tweet FROM main.assignments WHERE round = {pk:d}")
        for pk, _, kind in new_cursor.batches - old_cursor.batches:
            if kind == "import" and self._copy_rows("machine_labels", f"batch = {pk:d}"):
                self._copy_tweets(f"SELECT tweet FROM main.machine_labels WHERE batch = {pk:d}")
        if new_cursor.exclusions_checksum != old_cursor.exclusions_checksum:
            self._execute("DELETE FROM {exclusions}")
            self._copy_tweets("SELECT tweet FROM main.exclusions")
        return replace(
            new_cursor,
            has_backlog=(new_cursor.last_entry_seq, new_cursor.last_tweet_pk) != max_keys,
        )

    def find_lost_tweets(self) -> list[tuple[str, int]]:
        """Return (id, duplicate key) of each tweet that is missing or has lost recorded work."""
        self._delete_erased()
        same_tweet_join = """CROSS JOIN main.tweets local ON local.copy_key = t.copy_key
            AND local.id IN (t.id, t.id || '-' || t.pk)"""
        return self._execute(
            f"""SELECT t.id, t.copy_key FROM {{entries}} e CROSS JOIN {{tweets}} t ON t.pk = e.tweet
            WHERE NOT EXISTS (SELECT 1 FROM (SELECT 1) {same_tweet_join}
                CROSS JOIN main.entries m ON m.tweet = local.pk AND m.uuid = e.uuid)
            UNION SELECT id, copy_key FROM {{tweets}} t
            WHERE NOT EXISTS (SELECT 1 FROM (SELECT 1) {same_tweet_join}) OR pk IN (
                SELECT tweet FROM {{assignments}} JOIN {{rounds}} r ON r.pk = round
                WHERE r.uuid NOT IN (SELECT uuid FROM main.rounds)
                UNION SELECT tweet FROM {{machine_labels}} JOIN {{batches}} b ON b.pk = batch
                WHERE (b.pk, b.created_at) NOT IN (SELECT pk, created_at FROM main.batches))"""
        )

    def read_markers(self) -> set[str]:
        """Return the erasure markers that the file had when it was last recorded."""
        return markers.read_markers(self._reader, f"temp.{self._prefix}batches")

    def export_rows(self, path: Path) -> None:
        """Write the rows into the empty project file at `path`."""
        reader = self._reader
        reader.execute("PRAGMA foreign_keys=OFF")
        reader.execute("ATTACH ? AS export", (build_sqlite_uri(path),))
        try:
            with reader.begin_read():
                for table in _RECORDED_TABLES:
                    self._execute(f"INSERT INTO export.{table} SELECT * FROM {{{table}}}")
                reader.execute("UPDATE export.tasks SET model = NULL")
                reader.execute(
                    f"""DELETE FROM export.batches
                    WHERE kind != '{markers.ERASURE_BATCH_KIND}' AND pk NOT IN (
                        SELECT batch FROM export.entries WHERE batch IS NOT NULL
                        UNION SELECT batch FROM export.tweets WHERE batch IS NOT NULL
                        UNION SELECT batch FROM export.machine_labels)"""
                )
        finally:
            reader.execute("DETACH export")

    def drop_tables(self) -> None:
        """Drop the segment's temporary tables."""
        for table in _RECORDED_TABLES:
            self._execute(f"DROP TABLE {{{table}}}")

    def _execute(self, sql: str, *parameters: object) -> list[Any]:
        """Execute `sql`, in which `{table}` is replaced by this segment's copy of that table."""
        names = {table: f"temp.{self._prefix}{table}" for table in _RECORDED_TABLES}
        return self._reader.fetch_rows(sql.format_map(names), parameters)

    def _find_unrecorded_merged_rounds(self, entry_condition: str) -> set[int]:
        """Return the pks of the rounds of merged entries whose assignments are not recorded yet.

        An older copy may lack such a round. Without its checks, their responses would count.
        """
        rows = self._execute(
            f"""SELECT round FROM main.entries
            WHERE {entry_condition} AND batch IS NOT NULL AND round IS NOT NULL"""
        )
        return {
            pk
            for (pk,) in set(rows)
            if not self._execute("SELECT 1 FROM {assignments} WHERE round = ? LIMIT 1", pk)
        }

    def _copy_rows(self, table: str, condition: str) -> int:
        return self._reader.execute(
            f"REPLACE INTO temp.{self._prefix}{table} SELECT * FROM main.{table} WHERE {condition}"
        )

    def _copy_table(self, table: str) -> None:
        self._execute(f"DELETE FROM {{{table}}}")
        self._copy_rows(table, "true")

    def _copy_tweets(self, query: str) -> None:
        self._copy_rows("tweets", f"pk IN ({query})")
        self._copy_rows("exclusions", f"tweet IN ({query})")

    def _get_max_key(self, table: str) -> int:
        return int(
            self._reader.fetch_value(f"SELECT max({_PRIMARY_KEYS[table]}) FROM main.{table}") or 0
        )

    def _find_last_recorded(self, table: str, max_key: int) -> int:
        """Return the largest key up to `max_key` that was in `table` before the latest deletion."""
        key_column = _PRIMARY_KEYS[table]
        max_batch_id = max((batch_id for batch_id, *_ in self.cursor.batches), default=0)
        condition = f"batch <= {max_batch_id:d}"
        if table == "entries":
            condition += " OR seq IN (SELECT seq FROM {entries})"
        rows = self._execute(
            f"""SELECT {key_column} FROM main.{table} WHERE {key_column} <= ? AND ({condition})
            ORDER BY {key_column} DESC LIMIT 1""",
            max_key,
        )
        return rows[0][0] if rows else 0

    def _has_missing_entry(self, condition: str) -> bool:
        return bool(
            self._execute(
                f"""SELECT 1 FROM {{entries}} e WHERE {condition} AND NOT EXISTS (
                    SELECT 1 FROM main.entries WHERE seq = e.seq AND uuid = e.uuid) LIMIT 1"""
            )
        )

    def _delete_erased(self) -> None:
        """Delete the rows that the file's erasure markers cover, and those that depend on them."""
        if erasure_markers := markers.read_markers(self._reader):
            for pk, uuid in self._execute("SELECT pk, uuid FROM {annotators}"):
                if markers.make_annotator_marker(uuid) in erasure_markers:
                    self._execute("DELETE FROM {annotators} WHERE pk = ?", pk)
                    self._execute("DELETE FROM {entries} WHERE annotator = ?", pk)
                    self._execute("DELETE FROM {assignments} WHERE annotator = ?", pk)
            for pk, tweet_id, duplicate_key in self._execute(
                """SELECT pk, id, copy_key FROM {tweets} t WHERE NOT EXISTS (
                    SELECT 1 FROM main.tweets WHERE id = t.id AND copy_key = t.copy_key)"""
            ):
                if markers.make_tweet_marker(tweet_id, duplicate_key) in erasure_markers:
                    self._execute("DELETE FROM {tweets} WHERE pk = ?", pk)
        for table in _PRIMARY_KEYS.keys() - {"tweets"}:
            self._execute(f"DELETE FROM {{{table}}} WHERE tweet NOT IN (SELECT pk FROM {{tweets}})")
