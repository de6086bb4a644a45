"""Backup policy: when a backup is created, and how a failure is handled."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from time import time

from tsa_desktop.domain.backups import AUTOMATIC_BACKUP, Backup
from tsa_desktop.domain.errors import Cancelled, ConflictError, TsaError
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store import meta
from tsa_desktop.store.backups import archive
from tsa_desktop.store.connection import Store, get_error_code

BACKUP_INTERVAL_SECONDS = 600
_MAX_ATTEMPTS = 3
# A file of this size is backed up in about a tenth of a second, and a vote changes a few rows.
_SMALL_FILE_BYTES = 8 << 20
_MAX_CHANGES_PER_VOTE = 100


def is_backup_due(store: Store) -> bool:
    """Return whether `store` changed since a last backup older than `BACKUP_INTERVAL_SECONDS`."""
    try:
        last_check_time = archive.read_last_check_time(archive.get_archive_path(store))
        # Some file systems have a timestamp resolution of two seconds.
        return bool(
            abs(time() - last_check_time) > BACKUP_INTERVAL_SECONDS
            and store.path.stat().st_mtime + 2 > last_check_time
        )
    except (sqlite3.Error, OSError) as error:
        # A locked archive means that a backup is in progress.
        return get_error_code(error) != sqlite3.SQLITE_BUSY


def has_user_data(store: Store) -> bool:
    """Return whether `store` has data to back up.

    An empty project or an unanswered packet can be recreated.
    """
    table = "entries" if meta.is_packet(store) else "tweets"
    return bool(store.fetch_value(f"SELECT 1 FROM {table} LIMIT 1"))


def create_backup(store: Store, reason: str, progress: Progress) -> Backup:
    """Back up `store` and return the backup, or the latest one if its content is identical.

    Raise TsaError if the archive cannot be written, and ConflictError if `store` changes during
    every attempt.
    """
    directory: Path | str = "the user data directory"
    try:
        archive_path = archive.get_archive_path(store)
        directory = archive_path.parent
        for _ in range(_MAX_ATTEMPTS):
            if backup := archive.add_backup(archive_path, store, reason, progress):
                return backup
    except (sqlite3.Error, OSError) as error:
        raise TsaError(
            f"{store.path.name} could not be backed up in {directory}: {error}. Check that "
            "disk and its free space. The file itself was not changed."
        ) from error
    raise ConflictError(f"{store.path.name} kept changing while it was backed up. Try again later.")


def back_up_before_deletion(store: Store, operation: str, progress: Progress) -> None:
    """Back up `store`, or raise TsaError so that `operation`, such as "erasing", does not run."""
    try:
        create_backup(store, f"before {operation}", progress)
    except Cancelled:
        raise
    except TsaError as error:
        raise TsaError(
            f"A backup is required before {operation}, so nothing was deleted. {error} "
            "To keep backups on another disk, set TSA_HOME to a directory there."
        ) from error


def back_up_after_commit(store: Store, progress: Progress) -> None:
    """Back up the committed result of a job, which cancelling can no longer undo."""
    with suppress(Cancelled):
        progress.start_final_stage("Backing up")
        try_create_backup(store, AUTOMATIC_BACKUP, NULL_PROGRESS)


def try_create_backup(store: Store, reason: str, progress: Progress) -> None:
    """Create an automatic backup if `store` has user data, and log a failure instead of raising."""
    try:
        if has_user_data(store):
            create_backup(store, reason, progress)
    except Cancelled:
        raise
    except TsaError as error:
        # Imported here to keep start-up fast. Without a handler, the warning goes to stderr.
        from logging import getLogger

        getLogger(__name__).warning("Warning: %s", error)


def back_up_on_close(store: Store) -> None:
    """Back up `store` if this connection changed it and the cost is justified.

    A single vote never waits for the backup of a large file.
    """
    if not (change_count := store.db.total_changes):
        return
    with suppress(OSError, TsaError):
        is_small_file = store.get_database_size() <= _SMALL_FILE_BYTES
        has_many_changes = change_count > _MAX_CHANGES_PER_VOTE
        if (is_small_file and has_many_changes) or (
            (is_small_file or has_many_changes) and is_backup_due(store)
        ):
            try_create_backup(store, AUTOMATIC_BACKUP, NULL_PROGRESS)
