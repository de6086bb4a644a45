"""A journal of the work that any connection has added to a file since it was opened.

A sync program may overwrite an open file with an older copy. The journal detects the work that this
removed, and restores it under the same UUIDs, so that nothing counts twice in a later merge.

New rows are copied into temporary tables, which SQLite deletes even after a kill. Pks are
meaningful only within one history of the file, so each overwrite starts a new segment of tables.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store
from tsa_desktop.store.erasure.markers import count_marked_tweets, read_markers
from tsa_desktop.store.files import create_store
from tsa_desktop.store.journal_segment import JournalSegment
from tsa_desktop.store.scratch import create_scratch_directory
from tsa_desktop.store.vote_log import get_last_entry_seq

# Copying this many entries and tweets takes about 10 ms.
JOURNAL_BATCH_SIZE = 4000


class SessionJournal:
    """Records the rows added to `store`, once `start` has been called."""

    def __init__(self, store: Store) -> None:
        self._store, self._opened_at = store, get_utc_timestamp()
        self._session_uuids: set[bytes] = set()
        self._segment_numbers = count()
        self._current_segment: JournalSegment | None = None
        self._overwritten_segments: list[JournalSegment] = []
        # The latest result of `count_marked_tweets`, which scans all tweets, with its markers.
        self._reverted_markers: set[str] = set()
        self._reverted_tweet_count = 0

    def start(self, timeout_seconds: float) -> None:
        """Start recording, through a second connection with the lock timeout `timeout_seconds`."""
        self._reader = Store(self._store.path, timeout_seconds)
        self._identity, self._recorded_change_count = meta.get_identity(self._reader), 0
        with self._reader.begin_read():
            self._current_segment = JournalSegment(self._reader, next(self._segment_numbers))

    def close(self) -> None:
        """Stop recording, and discard the journal."""
        if self._current_segment:
            self._current_segment, self._overwritten_segments = None, []
            self._reader.close()

    @contextmanager
    def begin_recorded_write(self, *, in_session: bool = True) -> Iterator[None]:
        """Run the block in a write transaction, and record its entries once they are committed.

        Unless `in_session` is true, `has_external_entries` counts those entries as external.
        """
        self._store.clear_page_cache()
        with self._store.begin_write():
            last_seq = get_last_entry_seq(self._store)
            yield
            uuids = self._store.fetch_column("SELECT uuid FROM entries WHERE seq > ?", (last_seq,))
        self._session_uuids.update(uuids if in_session else ())
        self.record_new_rows(JOURNAL_BATCH_SIZE, include_exclusions=False)

    def has_external_entries(self, annotator_id: int | None, after_seq: int) -> bool:
        """Return whether `annotator_id` has made entries in another window after `after_seq`."""
        sql = "SELECT uuid FROM entries WHERE annotator = ? AND seq > ? AND batch IS NULL"
        return not self._session_uuids.issuperset(
            self._store.fetch_column(sql, (annotator_id, after_seq))
        )

    def record_own_changes(self) -> None:
        """Record new rows if the store's own connection has written since the last recording."""
        db = self._store.db
        if (
            self._current_segment
            and db.total_changes != self._recorded_change_count
            and not db.in_transaction
        ):
            self.record_new_rows()

    def record_new_rows(
        self, row_limit: int | None = None, *, include_exclusions: bool = True
    ) -> bool:
        """Copy up to `row_limit` new entries and tweets, and return whether more remain.

        This neither blocks nor raises, because the work itself is already saved. A later call
        catches up.
        """
        if self._current_segment and self._reader.get_data_version() is not None:
            with suppress(TsaError, sqlite3.Error):
                return self._copy_new_rows(row_limit, include_exclusions=include_exclusions)
        return False

    def count_lost_tweets(self) -> int:
        """Return the number of tweets that the file lacks, or on which it lacks recorded work.

        If there are none, return the number of tweets on which an overwrite reverted an erasure.
        """
        if self._current_segment is None:
            return 0
        self._copy_new_rows(JOURNAL_BATCH_SIZE)
        with self._reader.begin_read():
            segments = self._overwritten_segments
            if not segments or meta.get_identity(self._reader) != self._identity:
                return 0
            lost_tweets = {tweet for segment in segments for tweet in segment.find_lost_tweets()}
            return len(lost_tweets) or self._count_reverted_erasures()

    def restore_lost_work(self) -> None:
        """Restore the work and erasures that overwrites removed, with the rows they refer to."""
        from tsa_desktop.store.recovery.restore import merge_journal_file

        if self.count_lost_tweets():
            self._store.clear_page_cache()
            with create_scratch_directory() as directory:
                for index, segment in enumerate(self._overwritten_segments):
                    path = Path(directory, str(index))
                    with create_store(path):
                        pass
                    segment.export_rows(path)
                    # Later segments started from an older copy, so their decisions may be stale.
                    merge_journal_file(self._store, path, NULL_PROGRESS, authoritative=index == 0)
        self.discard_lost_work()

    def discard_lost_work(self) -> None:
        """Discard the record of the work that overwrites removed."""
        self.count_lost_tweets()
        while self._overwritten_segments:
            self._overwritten_segments.pop().drop_tables()

    def _count_reverted_erasures(self) -> int:
        """Return the number of tweets that have erased data again since an overwrite."""
        markers = {
            marker for segment in self._overwritten_segments for marker in segment.read_markers()
        }
        if not (markers := markers - read_markers(self._reader)):
            return 0
        if markers != self._reverted_markers:
            self._reverted_tweet_count = count_marked_tweets(self._reader, markers)
            self._reverted_markers = markers
        return self._reverted_tweet_count

    def _copy_new_rows(self, row_limit: int | None, *, include_exclusions: bool = True) -> bool:
        reader, segment = self._reader, self._current_segment
        assert segment
        reader.clear_page_cache()
        with reader.begin_read():
            is_overwritten = not segment.is_consistent_with_file()
            if is_overwritten:
                segment = JournalSegment(reader, next(self._segment_numbers), since=self._opened_at)
            cursor = segment.copy_new_rows(row_limit, include_exclusions=include_exclusions)
        # Update the state only after the commit, because a failure rolls the temporary tables back.
        if is_overwritten and self._current_segment:
            self._overwritten_segments.append(self._current_segment)
            self._reverted_markers = set()
        self._current_segment, segment.cursor = segment, cursor
        self._recorded_change_count = self._store.db.total_changes
        return cursor.has_backlog
