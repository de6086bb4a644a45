"""Create, open, copy and upgrade project files, and write files atomically."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import time
from uuid import uuid4

from tsa_desktop.domain.errors import Cancelled, ConflictError, NotFoundError, TsaError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.release import PACKET_SUFFIX, PROJECT_SUFFIX
from tsa_desktop.store import meta
from tsa_desktop.store.connection import LOCK_TIMEOUT_SECONDS, Store, is_content_error
from tsa_desktop.store.migrations import MIGRATIONS
from tsa_desktop.store.permissions import PRIVATE_MODE, inherit_permissions
from tsa_desktop.store.schema import (
    APPLICATION_ID,
    translate_corruption_errors,
    validate_first_rows,
    validate_schema,
)
from tsa_desktop.store.tweets import rebuild_duplicate_groups

_TEMPORARY_NAME_LENGTH = 12
# Another process may still be writing a newer temporary file.
_MAX_TEMPORARY_AGE_SECONDS = 3600

_SQLITE_SIGNATURE = b"SQLite format 3\0"
_SCHEMA_SEARCH_BYTES = 1 << 20
# SQLite stores a row's values unseparated. These are from `sqlite_master` and the migration table.
_SCHEMA_RECORDS = (b"indexentries_by_tweet", b"tsa_desktop0001_tweets")
# By table, the columns that identify a row of user data across copies of a project.
_IDENTITY_COLUMNS = {
    "entries": "uuid",
    "batches": "pk, kind, created_at",
    "rounds": "uuid",
    "tasks": "name",
    "labels": "origin",
    "guidelines": "version, written_at",
    "gold_sets": "name",
    "models": "name",
    "comparisons": "name",
    "domain_lexicons": "name",
    "keyword_groups": "name",
}


def _make_temporary_path(target: Path) -> Path:
    """Return a unique hidden path with the directory and suffix of `target`."""
    return target.with_name(f".{uuid4().hex[:_TEMPORARY_NAME_LENGTH]}.part{target.suffix}")


def _delete_abandoned_temporary_files(directory: Path) -> None:
    """Delete the temporary files, and their SQLite journals, that killed processes left behind."""
    for path in directory.glob(f".{'[0-9a-f]' * _TEMPORARY_NAME_LENGTH}.part*"):
        with suppress(OSError):
            if time() - path.stat().st_mtime > _MAX_TEMPORARY_AGE_SECONDS:
                path.unlink()


@contextmanager
def write_file_atomically(
    target: Path, *, source: Path | None = None, private: bool = False
) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `target` if the block succeeds.

    A file that replaces `target`, or is a copy of `source`, is private while it is written and then
    inherits their permissions. It stays private if `private` is true or `source` no longer exists.
    """
    temporary_path = _make_temporary_path(target)
    if not target.parent.is_dir():
        raise NotFoundError(f"The directory {target.parent} does not exist. Choose another.")
    _delete_abandoned_temporary_files(target.parent)
    try:
        if inherits_permissions := source is not None or target.exists():
            temporary_path.touch(PRIVATE_MODE)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            if inherits_permissions and not private:
                inherit_permissions(temporary_path, target, source)
            os.fsync(file)
        temporary_path.replace(target)
    except OSError as error:
        raise TsaError(
            f"{target} could not be written: {error.strerror or error}. Check that the disk has "
            "free space and that no other program has the file open, or choose another directory."
        ) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def create_store(path: Path, *, source: Path | None = None) -> Iterator[Store]:
    """Yield an empty store with the current schema, which appears at `path` if the block succeeds.

    The file inherits the permissions of `source`, the file that its content comes from.
    """
    require_unused_path(path)
    with write_file_atomically(path, source=source) as temporary_path:
        temporary_path.touch()
        with closing(Store(temporary_path)) as store:
            store.path = path
            # The temporary file is synced before the rename, so skip per-statement syncs.
            store.execute("PRAGMA synchronous=OFF")
            store.execute(f"PRAGMA application_id={APPLICATION_ID}")
            _apply_migrations(store)
            yield store
        require_unused_path(path)


def require_unused_path(path: Path) -> None:
    """Raise ConflictError if `path` exists."""
    if path.exists():
        raise ConflictError(f"{path} exists already. Open it, or choose another name.")


def require_file(path: Path) -> None:
    """Raise NotFoundError if `path` is not an existing file."""
    if not path.is_file():
        raise NotFoundError(f"There is no file at {path}. Check the path.")


def open_store(path: Path, timeout_seconds: float = LOCK_TIMEOUT_SECONDS) -> Store:
    """Open the project or packet at `path`, migrating an older format after saving a copy.

    Any other file raises TsaError and is not modified. `timeout_seconds` is the lock timeout.
    """
    require_file(path)
    _delete_abandoned_temporary_files(path.parent)
    with translate_corruption_errors(path):
        store = Store(path, timeout_seconds)
    try:
        with translate_corruption_errors(path), store.begin_read():
            schema, needs_migration = validate_schema(store)
            validate_first_rows(store, schema)
        if store.fetch_value("PRAGMA journal_mode") == "wal":
            # Another program enabled WAL mode, in which a copy of the file would lack the latest
            # votes.
            with suppress(sqlite3.OperationalError):
                store.db.execute("PRAGMA journal_mode=DELETE").fetchall()
        if needs_migration:
            existing_names = {file.name for file in path.parent.iterdir()}
            copy_store(
                store,
                path.with_name(make_unique_name(f"{path.name}.before-upgrade", existing_names)),
            )
            _apply_migrations(store)
    except BaseException:
        store.close()
        raise
    return store


def is_store(path: Path) -> bool:
    """Return whether `path` is a project or packet, regardless of its suffix."""
    try:
        # Read through SQLite: closing a plain descriptor would release this process's locks.
        with translate_corruption_errors(path), closing(Store(path)) as store:
            return bool(store.fetch_value("PRAGMA application_id") == APPLICATION_ID)
    except TsaError:
        return False


def is_possible_store(path: Path) -> bool:
    """Return whether `path` is a database, or may be a corrupt or locked project or packet."""
    if not path.is_file() or not path.stat().st_size:
        return False
    if path.suffix.lower() in (PROJECT_SUFFIX, PACKET_SUFFIX):
        return True
    try:
        # Try SQLite first: closing a plain descriptor would release this process's locks.
        with closing(Store(path, timeout_seconds=0)) as store:
            if store.fetch_value("SELECT count(*) FROM sqlite_master"):
                return True
    except (TsaError, sqlite3.Error) as error:
        if not is_content_error(error):
            return True
    return has_store_signature(path, _SQLITE_SIGNATURE)


def has_store_signature(path: Path, *prefixes: bytes) -> bool:
    """Return whether `path` has the header or schema of a store, or starts with a prefix."""
    with path.open("rb") as file:
        head = file.read(_SCHEMA_SEARCH_BYTES)
    has_schema = any(record in head for record in _SCHEMA_RECORDS)
    return has_schema or head[68:72] == APPLICATION_ID.to_bytes(4) or head.startswith(prefixes)


def read_file_identity(path: Path) -> meta.FileIdentity | None:
    """Return the identity of `path`, or None unless it is a readable project or packet."""
    with suppress(TsaError, sqlite3.Error), closing(Store(path, timeout_seconds=1)) as store:
        # In an untrusted file, `meta` could be a view that never terminates.
        definition = store.fetch_value("SELECT sql FROM sqlite_master WHERE name = 'meta'")
        return meta.get_identity(store) if f"{definition};" in MIGRATIONS["0001_tweets"] else None
    return None


def can_overwrite(store: Store, target: Path) -> bool:
    """Return whether a copy of `store` can overwrite `target` without losing any work."""
    return not is_possible_store(target) or is_superseded_by(target, store)


def is_superseded_by(path: Path, store: Store) -> bool:
    """Return whether `path` is an intact copy of `store` with no work that `store` lacks.

    A corrupt file never is, because a rescue may find votes in it that a query does not.
    """
    try:
        with closing(Store(path)) as copy:
            tables = (
                validate_schema(copy)[0].tables.keys() & validate_schema(store)[0].tables.keys()
            )
            if meta.get_identity(copy) != meta.get_identity(store):
                return False
            for table in tables & _IDENTITY_COLUMNS.keys():
                query = f"SELECT {_IDENTITY_COLUMNS[table]} FROM {table} NOT INDEXED"
                if not set(copy.fetch_rows(query)) <= set(store.fetch_rows(query)):
                    return False
            is_complete = path.stat().st_size >= copy.get_database_size()
            return bool(is_complete and copy.fetch_value("PRAGMA integrity_check(entries)") == "ok")
    except Cancelled:
        raise
    except TsaError, sqlite3.Error, OSError:
        return False


def copy_store(store: Store, target: Path) -> None:
    """Write a consistent copy of `store` to `target`, even while other connections write.

    If the file of `store` has moved, its permissions are unknown, so the copy is private.
    """
    with write_file_atomically(
        target, source=store.path, private=store.has_moved
    ) as temporary_path:
        try:
            with closing(sqlite3.connect(temporary_path)) as copy:
                store.db.backup(copy)
        except sqlite3.Error as error:
            raise OSError(str(error)) from error


def _apply_migrations(store: Store) -> None:
    # Imported here because it loads pandas, where that is installed.
    from sqlite_utils import Database, Migrations

    migrations = Migrations("tsa_desktop")
    for name, sql in MIGRATIONS.items():
        migrations(name=name)(lambda db, sql=sql: db.executescript(sql))
    with store.begin_write():
        migrations.apply(Database(store.db, execute_plugins=False))
        # `copies` is derived by a rule that SQL cannot express. A packet has no rows in it.
        if not meta.is_packet(store):
            rebuild_duplicate_groups(store)
