"""The connection to a project file: statements, transactions, the lock timeout and errors.

Jobs read and write many rows through the `*_in_batches` functions, so that they do not block votes.
Each of those transactions lasts about 10 ms and does no computation. A pause follows it, in which a
waiting vote can acquire the lock.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from time import monotonic, perf_counter, sleep
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tsa_desktop.domain.errors import (
    CORRUPTION_REMEDY,
    Cancelled,
    ConflictError,
    CorruptFileError,
    FileFormatError,
    InvalidArgumentError,
    ReadOnlyError,
    TsaError,
)
from tsa_desktop.jobs.progress import Progress

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SqlParameters = Sequence[Any] | Mapping[str, Any]

LOCK_TIMEOUT_SECONDS = 60.0
# SQLite's busy handler sleeps for up to 100 ms, so it would miss the pauses between a job's
# transactions.
_LOCK_RETRY_SECONDS = 0.0005

_TARGET_BATCH_SECONDS = 0.010
_BATCH_PAUSE_SECONDS = 0.003
_MIN_BATCH_SIZE = 200

# The exception class and message for each result code that the user can act on.
_ERRORS_BY_CODE: dict[int, tuple[type[TsaError], str]] = {
    sqlite3.SQLITE_BUSY: (
        ConflictError,
        "{file_name} is busy in another window or program. Try again when that has finished.",
    ),
    sqlite3.SQLITE_FULL: (
        ReadOnlyError,
        "{file_name} cannot be written: the disk is full. Free some space and try again.",
    ),
    sqlite3.SQLITE_READONLY: (
        ReadOnlyError,
        "{file_name} is read-only. Save a copy in a directory that you can write to, "
        "and work in that.",
    ),
    sqlite3.SQLITE_CANTOPEN: (
        ReadOnlyError,
        "{file_name} cannot be opened or written. Check that you may write to its directory.",
    ),
    sqlite3.SQLITE_IOERR: (
        ReadOnlyError,
        "{file_name} could not be read or written. Check the disk and its free space.",
    ),
    sqlite3.SQLITE_CORRUPT: (CorruptFileError, "{file_name} is damaged. " + CORRUPTION_REMEDY),
    sqlite3.SQLITE_NOTADB: (
        FileFormatError,
        "{file_name} is not a TSA Desktop project or packet. If it was one, it is damaged. "
        + CORRUPTION_REMEDY,
    ),
}
_FILE_SYSTEM_ERROR_CODES = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR,
}
CORRUPTION_ERROR_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_CONTENT_ERROR_CODES = CORRUPTION_ERROR_CODES | {
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_TOOBIG,
    sqlite3.SQLITE_MISMATCH,
}


class _DryRunRollback(Exception):
    """Raised to roll back the transaction of a dry run."""


class Store:
    """A connection to a project or packet, usable only in the thread that opened it.

    A statement that finds the file locked is retried for up to `timeout_seconds`.
    """

    def __init__(self, path: Path, timeout_seconds: float = LOCK_TIMEOUT_SECONDS) -> None:
        self.path = path
        self._timeout_seconds = timeout_seconds
        self._progress: Progress | None = None
        self.db = self._call_with_retry(
            lambda: sqlite3.connect(
                build_sqlite_uri(path), uri=True, timeout=0, isolation_level=None
            )
        )
        try:
            self._opened_file = path, path.stat()
            for pragma in (
                "trusted_schema=OFF",
                "foreign_keys=ON",
                "synchronous=EXTRA",
                "fullfsync=ON",
                "cache_size=-32768",
            ):
                self.fetch_rows(f"PRAGMA {pragma}")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the connection."""
        self.db.close()

    @property
    def has_moved(self) -> bool:
        """Whether the open file was moved, deleted or replaced at its original path."""
        path, original_stat = self._opened_file
        try:
            return not os.path.samestat(original_stat, path.stat())
        except OSError:
            return True

    def get_data_version(self) -> int | None:
        """Return a number that changes when another connection commits.

        Return None instead of waiting if the file is locked.
        """
        try:
            return int(self.db.execute("PRAGMA data_version").fetchall()[0][0])
        except sqlite3.Error:
            return None

    def get_database_size(self) -> int:
        """Return the size of the database in bytes, according to its header."""
        return int(self.fetch_value("PRAGMA page_count") * self.fetch_value("PRAGMA page_size"))

    def clear_page_cache(self) -> None:
        """Clear SQLite's page cache.

        SQLite trusts the cache while the file's change counter is unchanged, which can be the case
        after another copy has overwritten the file.
        """
        self.execute("PRAGMA shrink_memory")

    def fetch_rows(self, sql: str, parameters: SqlParameters = ()) -> list[Any]:
        """Return all rows of `sql` as a list, since an open cursor's lock would block votes."""
        return self._call_with_retry(lambda: self._bind_and_execute(sql, parameters).fetchall())

    def fetch_column(self, sql: str, parameters: SqlParameters = ()) -> list[Any]:
        """Return the first column of each row of `sql`."""
        return [row[0] for row in self.fetch_rows(sql, parameters)]

    def fetch_value(self, sql: str, parameters: SqlParameters = ()) -> Any:
        """Return the first column of the first row of `sql`, or None if there are no rows."""
        rows = self.fetch_rows(sql, parameters)
        return rows[0][0] if rows else None

    def fetch_int_array(self, sql: str, parameters: SqlParameters = ()) -> NDArray[np.int64]:
        """Return the single integer column of `sql` as an array, in order.

        This is five times as fast as fetching the rows.
        """
        import numpy as np

        text = self.fetch_value(
            f"WITH q(n) AS ({sql}) SELECT group_concat(n, ' ') FROM q", parameters
        )
        return np.fromstring(text or "", dtype=np.int64, sep=" ")

    def execute(self, sql: str, parameters: SqlParameters = ()) -> int:
        """Execute `sql`, and return the number of rows that it changed."""
        return self._call_with_retry(lambda: self._bind_and_execute(sql, parameters)).rowcount

    def insert(self, sql: str, parameters: SqlParameters = ()) -> int:
        """Insert one row, and return its primary key."""
        return self._call_with_retry(lambda: self._bind_and_execute(sql, parameters)).lastrowid or 0

    def execute_many(self, sql: str, rows: Iterable[SqlParameters]) -> int:
        """Execute `sql` for each of `rows` in one transaction, and return the changed row count."""
        with self.begin_write():
            return self._call_with_retry(lambda: self.db.executemany(sql, rows)).rowcount

    @contextmanager
    def begin_write(self) -> Iterator[None]:
        """Run the block in a write transaction that is durable on exit. Nested blocks join it."""
        with self._begin_transaction("BEGIN IMMEDIATE"):
            yield

    @contextmanager
    def begin_dry_run(self, *, commit: bool = False) -> Iterator[None]:
        """Run the block in a write transaction, and roll it back unless `commit` is true.

        A preview can thus run the same code as the real operation.
        """
        with suppress(_DryRunRollback), self.begin_write():
            yield
            if not commit:
                raise _DryRunRollback

    @contextmanager
    def override_cache_size(self, size_kib: int) -> Iterator[None]:
        """Set the page cache to `size_kib` for the duration of the block, for a bulk change."""
        previous_size = self.fetch_value("PRAGMA cache_size")
        self.execute(f"PRAGMA cache_size={-size_kib}")
        try:
            yield
        finally:
            self.execute(f"PRAGMA cache_size={previous_size}")

    @contextmanager
    def begin_read(self) -> Iterator[None]:
        """Run the block's queries on one snapshot of the file.

        Keep the block short, since it blocks writers.
        """
        with self._begin_transaction("BEGIN"):
            yield

    @contextmanager
    def _begin_transaction(self, begin_sql: str) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        self.execute(begin_sql)
        try:
            yield
            self.execute("COMMIT")
        except sqlite3.Error as error:
            # Raised by a library that uses the connection directly, as migrations do.
            if get_error_code(error) in _FILE_SYSTEM_ERROR_CODES and (
                translated := _translate_sqlite_error(error, self.path)
            ):
                raise translated from error
            raise
        finally:
            if self.db.in_transaction:
                self.db.set_progress_handler(None, 0)
                self._call_with_retry(self.db.rollback)
                self._set_progress_handler(self._progress)

    @contextmanager
    def allow_cancellation(self, progress: Progress) -> Iterator[None]:
        """Let `progress` cancel a long statement or a wait for a lock within the block."""
        previous_progress = self._progress
        self._set_progress_handler(progress)
        try:
            yield
        finally:
            self._set_progress_handler(previous_progress)

    def _set_progress_handler(self, progress: Progress | None) -> None:
        self._progress = progress
        self.db.set_progress_handler(progress.cancelled if progress else None, 200_000)

    def _bind_and_execute(self, sql: str, parameters: SqlParameters) -> sqlite3.Cursor:
        if isinstance(parameters, Mapping):
            return self.db.execute(
                sql, {name: _to_python_scalar(value) for name, value in parameters.items()}
            )
        return self.db.execute(sql, list(map(_to_python_scalar, parameters)))

    def _call_with_retry[T](self, action: Callable[[], T]) -> T:
        """Call `action`, retrying while the file is locked, and translate SQLite errors."""
        deadline = monotonic() + self._timeout_seconds
        while True:
            try:
                return action()
            except UnicodeEncodeError as error:
                raise InvalidArgumentError(
                    "That text has broken characters. Type it again."
                ) from error
            except (sqlite3.Error, UnicodeDecodeError) as error:
                if get_error_code(error) != sqlite3.SQLITE_BUSY or monotonic() > deadline:
                    if translated := _translate_sqlite_error(error, self.path):
                        raise translated from error
                    raise
            if self._progress:
                self._progress.raise_if_cancelled()
            sleep(_LOCK_RETRY_SECONDS)


def get_max_tweet_pk(store: Store) -> int:
    """Return the largest tweet pk, or 0 if there are no tweets."""
    return int(store.fetch_value("SELECT max(pk) FROM tweets") or 0)


def iter_batch_slices(row_count: int, min_size: int = _MIN_BATCH_SIZE) -> Iterator[slice]:
    """Yield slices that cover `row_count` rows, sized so that each iteration takes about 10 ms.

    A short pause follows each slice, so that other connections can acquire the lock.
    """
    start, batch_size, min_elapsed = 0, min_size, inf
    while start < row_count:
        start_time = perf_counter()
        yield slice(start, min(start + batch_size, row_count))
        elapsed = perf_counter() - start_time
        start += batch_size
        # On a slow disk the commit alone exceeds the target duration, whatever the batch size.
        min_elapsed = min(min_elapsed, elapsed)
        target_seconds = max(_TARGET_BATCH_SECONDS, 1.5 * min_elapsed)
        batch_size = max(min_size, int(batch_size * min(2.0, target_seconds / max(elapsed, 1e-6))))
        sleep(min(_BATCH_PAUSE_SECONDS, elapsed))


def write_in_batches(store: Store, sql: str, rows: Sequence[SqlParameters]) -> None:
    """Execute `sql` for each of `rows`, in a series of short transactions."""
    for batch in iter_batch_slices(len(rows)):
        store.execute_many(sql, rows[batch])


def read_in_batches(store: Store, sql: str, keys: Any, **parameters: Any) -> list[Any]:
    """Return the rows of `sql`, which selects from `json_each(:keys)`, using short transactions.

    `keys` is a list or array of any length.
    """
    rows = []
    for batch in iter_batch_slices(len(keys)):
        rows += store.fetch_rows(sql, {"keys": encode_json_array(keys[batch]), **parameters})
    return rows


def scan_in_batches(store: Store, sql: str, **parameters: Any) -> list[Any]:
    """Return the rows of `sql` for all tweets, using short transactions.

    `sql` must restrict the tweet pk with `BETWEEN :low AND :high`.
    """
    rows = []
    for batch in iter_batch_slices(get_max_tweet_pk(store)):
        rows += store.fetch_rows(sql, {"low": batch.start + 1, "high": batch.stop, **parameters})
    return rows


def encode_json_array(values: Iterable[Any]) -> str:
    """Encode `values` as a single SQL parameter, for `IN (SELECT value FROM json_each(?))`."""
    return json.dumps(values.tolist() if hasattr(values, "tolist") else list(values))


def build_sqlite_uri(path: Path, mode: str = "rw") -> str:
    """Return the SQLite URI for `path`.

    The `mode` "rw" never creates a file, and can still read a write-protected one. Unlike
    `Path.as_uri`, this keeps the server of a network share in the path, where SQLite expects it.
    """
    quoted_path = quote(os.fsencode(path.absolute().as_posix()), safe="/:")
    return f"file://{'' if quoted_path.startswith('/') else '/'}{quoted_path}?mode={mode}"


def _to_python_scalar(value: Any) -> Any:
    """Convert a NumPy scalar, which scripts may pass and SQLite would store as a blob."""
    return value.item() if hasattr(value, "item") else value


def get_extended_error_code(error: BaseException) -> int:
    """Return the extended SQLite result code of `error`, or of a TsaError's cause, or else 0."""
    source = error.__cause__ if isinstance(error, TsaError) else error
    return getattr(source, "sqlite_errorcode", 0)


def get_error_code(error: BaseException) -> int:
    """Return the primary SQLite result code of `error`, or 0 if it has none."""
    return get_extended_error_code(error) & 0xFF


def is_content_error(error: BaseException) -> bool:
    """Return whether `error` is due to the file's content, not the disk, a lock or cancellation.

    Use this only for statements that cannot fail on a valid file.
    """
    return not isinstance(error, Cancelled) and get_error_code(error) in {0, *_CONTENT_ERROR_CODES}


def _translate_sqlite_error(error: Exception, path: Path) -> TsaError | None:
    """Return the user-facing exception for `error` on `path`.

    Return None if the user cannot act on the error.
    """
    code = get_error_code(error)
    # Stored text or schema that is not valid UTF-8. Neither error has a result code.
    if not code and isinstance(error, sqlite3.OperationalError | UnicodeDecodeError):
        code = sqlite3.SQLITE_CORRUPT
    if code == sqlite3.SQLITE_INTERRUPT:
        return Cancelled()
    if get_extended_error_code(error) == sqlite3.SQLITE_READONLY_DBMOVED:
        return ConflictError(
            f"{path.name} was moved, deleted or replaced while open. "
            "Save a copy before closing it: the copy has every vote so far."
        )
    if code not in _ERRORS_BY_CODE:
        return None
    error_class, message = _ERRORS_BY_CODE[code]
    return error_class(message.format(file_name=path.name))
