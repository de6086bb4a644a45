"""Backup archives in the user data directory, and their rotation and size limits.

Each project or packet has one archive: an SQLite file with its backups and the compressed chunks
that they share. A backup is a single transaction in the archive, so it is never partially written.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from time import time
from uuid import uuid4

from tsa_desktop.domain.backups import AUTOMATIC_BACKUP, Backup, select_retained_backups
from tsa_desktop.domain.errors import CorruptFileError, TsaError
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import meta
from tsa_desktop.store.backups import chunks
from tsa_desktop.store.connection import (
    CORRUPTION_ERROR_CODES,
    LOCK_TIMEOUT_SECONDS,
    Store,
    build_sqlite_uri,
    get_error_code,
)
from tsa_desktop.store.files import read_file_identity
from tsa_desktop.store.permissions import PRIVATE_MODE

MAX_TOTAL_BYTES = 2 << 30
MAX_ARCHIVE_COUNT = 1000
_ARCHIVE_SUFFIX = ".tsabackups"
# `pieces` holds the compressed chunks, and `parts` lists the chunks of each backup.
_SCHEMA_SQL = """
PRAGMA auto_vacuum=FULL;
PRAGMA secure_delete=ON;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS backups (
    id TEXT UNIQUE, file BLOB, made_at TEXT, reason TEXT, tweets INT, votes INT, project, packet);
CREATE TABLE IF NOT EXISTS parts (backup TEXT, name TEXT, hash BLOB);
CREATE TABLE IF NOT EXISTS pieces (hash BLOB UNIQUE, crc INT, data BLOB);
-- When the file was last compared with its latest backup.
CREATE TABLE IF NOT EXISTS looked (at REAL);
"""


def get_backup_directory() -> Path:
    """Return the directory that contains all backup archives."""
    return get_user_directory("data") / "backups"


def _build_archive_path(identity: meta.FileIdentity, source_path: Path) -> Path:
    """Return the archive path for a file. Copies of a project diverge, so each gets its own."""
    digest = sha256(ascii((identity, str(source_path))).encode()).hexdigest()
    return get_backup_directory() / f"{digest[:24]}{_ARCHIVE_SUFFIX}"


def _get_archive_path_for_backup(backup: Backup) -> Path:
    return _build_archive_path((backup.project, backup.packet), backup.file)


def get_archive_path(store: Store) -> Path:
    """Return the path of the backup archive for `store`, which may not exist yet."""
    return _build_archive_path(meta.get_identity(store), store.path.resolve())


def read_last_check_time(archive_path: Path) -> float:
    """Return the Unix time at which the file was last compared with its latest backup.

    A locked archive raises sqlite3.Error immediately instead of blocking.
    """
    with _connect_archive(archive_path, timeout_seconds=0) as archive:
        return float(archive.execute("SELECT total(at) FROM looked").fetchone()[0])


def add_backup(archive_path: Path, store: Store, reason: str, progress: Progress) -> Backup | None:
    """Back up `store` to `archive_path`, then apply the retention policy.

    Return None if the caller should retry, because `store` changed meanwhile or the archive was
    corrupt. A corrupt archive is deleted, since it would block every later backup.
    """
    archive_path.parent.mkdir(exist_ok=True, mode=0o700)
    # Do not open an existing file: closing the descriptor would release this process's POSIX locks
    # on it.
    with suppress(FileExistsError):
        archive_path.touch(PRIVATE_MODE, exist_ok=False)
    with suppress(OSError):
        if archive_path.is_file():
            archive_path.chmod(PRIVATE_MODE)
    try:
        archive = sqlite3.connect(archive_path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
        with closing(archive):
            archive.executescript(_SCHEMA_SQL)
            archive.execute("REPLACE INTO looked (rowid, at) VALUES (1, ?)", (time(),))
            if backup := _insert_backup(archive, store, reason, progress):
                _rotate_backups(archive)
                archive.commit()
                _evict_old_archives(archive_path)
            return backup
    except sqlite3.DatabaseError as error:
        if get_error_code(error) not in CORRUPTION_ERROR_CODES:
            raise
    archive_path.unlink()
    return None


def _insert_backup(
    archive: sqlite3.Connection, store: Store, reason: str, progress: Progress
) -> Backup | None:
    """Insert a backup of `store`, or return None if a job changed `store` meanwhile."""
    fingerprint = chunks.read_fingerprint(store)
    tweet_count, vote_count = chunks.count_tweets_and_votes(store)
    manifest = [
        (table, _insert_chunk(archive, data)) for table, data in chunks.iter_chunks(store, progress)
    ]
    if chunks.read_fingerprint(store) != fingerprint:
        return None
    latest = next(iter(_read_backups(archive)), None)
    if latest and _read_manifest(archive, latest) == manifest:
        if latest.reason == AUTOMATIC_BACKUP:
            archive.execute("UPDATE backups SET reason = ? WHERE id = ?", (reason, latest.id))
        return _read_backups(archive)[0]
    backup_id = uuid4().hex[:8]
    source_path = os.fsencode(store.path.resolve())
    row = (
        backup_id,
        source_path,
        get_utc_timestamp(),
        reason,
        tweet_count,
        vote_count,
        *meta.get_identity(store),
    )
    archive.execute("INSERT INTO backups VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    archive.executemany(
        "INSERT INTO parts VALUES (?, ?, ?)", ((backup_id, *entry) for entry in manifest)
    )
    return _read_backups(archive)[0]


def _insert_chunk(archive: sqlite3.Connection, data: bytes) -> bytes:
    """Store the chunk `data` unless an intact copy exists, and return its SHA-256 digest."""
    digest = sha256(data).digest()
    stored_row = archive.execute(
        "SELECT crc, data FROM pieces WHERE hash = ?", (digest,)
    ).fetchone()
    if not (
        stored_row
        and isinstance(stored_row[1], bytes)
        and stored_row[0] == zlib.crc32(stored_row[1])
    ):
        compressed = zlib.compress(data, 1)
        archive.execute(
            "REPLACE INTO pieces VALUES (?, ?, ?)", (digest, zlib.crc32(compressed), compressed)
        )
    return digest


def _read_backups(archive: sqlite3.Connection) -> list[Backup]:
    rows = archive.execute("SELECT * FROM backups ORDER BY rowid DESC")
    return [
        Backup(backup_id, Path(os.fsdecode(source_path)), *fields)
        for backup_id, source_path, *fields in rows
    ]


def _read_manifest(archive: sqlite3.Connection, backup: Backup) -> list[tuple[str, bytes]]:
    """Return the table name and the digest of each chunk of `backup`."""
    sql = "SELECT name, hash FROM parts WHERE backup = ? ORDER BY rowid"
    return archive.execute(sql, (backup.id,)).fetchall()


def _rotate_backups(archive: sqlite3.Connection) -> None:
    """Apply the retention policy, then limit `archive` to half of `MAX_TOTAL_BYTES`.

    The latest backup is always retained, whatever its size.
    """
    backups = _read_backups(archive)
    retained = select_retained_backups(backups)
    _delete_backups(archive, set(backups) - retained)
    evictable = [backup for backup in backups[1:] if backup in retained]
    size_sql = "SELECT total(length(data)) FROM pieces"
    while evictable and archive.execute(size_sql).fetchone()[0] > MAX_TOTAL_BYTES / 2:
        _delete_backups(archive, [evictable.pop()])


def _delete_backups(archive: sqlite3.Connection, backups: Iterable[Backup]) -> None:
    for backup in backups:
        archive.execute("DELETE FROM backups WHERE id = ?", (backup.id,))
        archive.execute("DELETE FROM parts WHERE backup = ?", (backup.id,))
    archive.execute("DELETE FROM pieces WHERE hash NOT IN (SELECT hash FROM parts)")


def _evict_old_archives(current_path: Path) -> None:
    """Delete the least recently updated archives that exceed the total size or count limit."""
    with suppress(OSError):
        stats_by_path = {
            path: path.stat()
            for path in get_backup_directory().glob(f"*{_ARCHIVE_SUFFIX}")
            if path != current_path
        }
        remaining_bytes = MAX_TOTAL_BYTES - current_path.stat().st_size
        for archive_count, path in enumerate(
            sorted(stats_by_path, key=lambda path: -stats_by_path[path].st_mtime), 2
        ):
            remaining_bytes -= stats_by_path[path].st_size
            if remaining_bytes < 0 or archive_count > MAX_ARCHIVE_COUNT:
                path.unlink()


def _connect_archive(
    path: Path, timeout_seconds: float = LOCK_TIMEOUT_SECONDS
) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(build_sqlite_uri(path), timeout=timeout_seconds, uri=True))


def list_all_backups() -> list[Backup]:
    """Return the backups of all files, newest first. Unreadable archives are skipped."""
    backups = []
    for path in get_backup_directory().glob(f"*{_ARCHIVE_SUFFIX}"):
        with suppress(sqlite3.Error, TypeError, ValueError), _connect_archive(path) as archive:
            backups += _read_backups(archive)
    return sorted(backups, key=lambda backup: backup.made_at, reverse=True)


def list_backups(path: Path) -> list[Backup]:
    """Return the backups made at `path`, and those of the same project or packet at other paths."""
    resolved_path = path.resolve()
    identity = read_file_identity(path)
    return [
        backup
        for backup in list_all_backups()
        if backup.file == resolved_path or identity == (backup.project, backup.packet)
    ]


def read_chunks(
    backup: Backup, progress: Progress, only_table: str | None = None
) -> Iterator[tuple[str, bytes]]:
    """Yield the table name and data of each chunk of `backup`, verified against its digest.

    `only_table` restricts the chunks to one table. Raise CorruptFileError if the backup is
    missing or corrupt.
    """
    try:
        with _connect_archive(_get_archive_path_for_backup(backup)) as archive:
            archive.execute("BEGIN")
            if not (manifest := _read_manifest(archive, backup)):
                raise ValueError("the backup has no chunks")
            progress.start_stage("Reading the backup", len(manifest))
            for table, digest in (entry for entry in manifest if only_table in (None, entry[0])):
                (row,) = archive.execute("SELECT data FROM pieces WHERE hash = ?", (digest,))
                if sha256(data := zlib.decompress(row[0])).digest() != digest:
                    raise ValueError("a chunk does not match its digest")
                yield table, data
                progress.advance()
    except (sqlite3.Error, zlib.error, TypeError, ValueError) as error:
        raise CorruptFileError(
            f"The backup of {backup.time_text} is damaged or missing. Restore another one."
        ) from error


def delete_archives(backups: Iterable[Backup]) -> None:
    """Delete the archives that contain `backups`, including all other backups of the same files."""
    for path in set(map(_get_archive_path_for_backup, backups)):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise TsaError(
                f"{path} could not be deleted: {error.strerror}. Close the app, and try again."
            ) from error
