"""Check a file for corruption. The check runs on a scratch copy, so it does not block votes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tsa_desktop.domain.backups import Backup, IntegrityReport
from tsa_desktop.domain.errors import (
    CORRUPTION_REMEDY,
    Cancelled,
    CorruptFileError,
    FileFormatError,
    TsaError,
)
from tsa_desktop.domain.formatting import format_count, make_unique_name
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import batches, comparisons, explore, gold, lexicons, meta, models, rounds
from tsa_desktop.store.backups import archive
from tsa_desktop.store.connection import Store, get_extended_error_code, is_content_error
from tsa_desktop.store.derived_tables import recount_all_tasks
from tsa_desktop.store.erasure import markers
from tsa_desktop.store.files import has_store_signature, open_store, require_file
from tsa_desktop.store.migrations import MIGRATIONS
from tsa_desktop.store.recovery.rescue import rescue_file
from tsa_desktop.store.schema import APPLICATION_ID, has_invalid_rows
from tsa_desktop.store.scratch import create_scratch_directory
from tsa_desktop.store.tweets import rebuild_duplicate_groups

_MAX_REPORTED_ERRORS = 10
_DERIVED_TABLE_TITLES = {
    "votes": "current votes",
    "consensus": "settled labels",
    "copies": "duplicate groups",
}
_RECORD_READERS: dict[str, Callable[[Store], object]] = {
    "imports": batches.list_batches,
    "erasures": markers.read_markers,
    "rounds": rounds.list_rounds,
    "gold sets": gold.list_gold_sets,
    "models": models.list_models,
    "lexicons": lexicons.list_lexicons,
    "comparisons": comparisons.list_comparisons,
    "topics": explore.list_topic_runs,
}


class _NewerVersionError(FileFormatError):
    """The file may be valid, but a newer release wrote it, so this one cannot check it."""


def check_file(
    path: Path, target: Path | None, progress: Progress, *, attempt_rescue: bool
) -> IntegrityReport:
    """Check the file at `path`, and return the report.

    If it is corrupt and `attempt_rescue` is true, write its readable votes to `target`, which
    defaults to a new file in the same directory.
    """
    with check_scratch_copy(path, progress) as (problems, _):
        if not problems or not attempt_rescue:
            return IntegrityReport(path, not problems, problems)
    try:
        target = target or make_sibling_path(path, "rescued")
        return IntegrityReport(
            path, False, problems, rescue_file(path, target, find_latest_backup(path), progress)
        )
    except Cancelled:
        raise
    except TsaError as error:
        return IntegrityReport(path, False, problems, failure=f"Nothing was rescued. {error}")


def make_sibling_path(path: Path, tag: str) -> Path:
    """Return an unused path in the directory of `path`, with "-" and `tag` appended to its stem."""
    existing_stems = {file.stem for file in path.parent.glob("*")}
    return path.with_stem(make_unique_name(f"{path.stem}-{tag}", existing_stems))


def find_latest_backup(path: Path) -> Backup | None:
    """Return the latest backup of a file at `path`, or None."""
    return next(
        (backup for backup in archive.list_all_backups() if backup.file == path.resolve()), None
    )


@contextmanager
def check_scratch_copy(path: Path, progress: Progress) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Check a scratch copy of `path`, and yield the problems found and the path of the copy.

    If there are no problems, the copy has been migrated to the current format.
    """
    require_file(path)
    with create_scratch_directory() as directory:
        copy_path = Path(directory, path.name)
        try:
            progress.start_stage("Checking the file")
            _copy_database(path, copy_path, progress)
            problems = _find_structure_problems(copy_path, progress) or _find_content_problems(
                copy_path, progress
            )
        except (TsaError, sqlite3.Error, UnicodeDecodeError) as error:
            cause = error.__cause__ if isinstance(error, TsaError) else error
            if isinstance(error, Cancelled | _NewerVersionError):
                raise
            if not is_content_error(error):
                raise TsaError(f"{path.name} could not be checked. {error}") from error
            problems = [
                f"It cannot be read: {cause}."
                if cause
                else str(error).removesuffix(CORRUPTION_REMEDY)
            ]
        if problems and not _is_known_store(path):
            raise FileFormatError(f"{path.name} is not a TSA Desktop project or packet.")
        yield tuple(problems), copy_path


def _copy_database(path: Path, copy_path: Path, progress: Progress) -> None:
    """Copy `path` through SQLite, which first rolls back any write that a crash interrupted."""
    with closing(Store(path)) as store, store.allow_cancellation(progress), store.begin_read():
        store.fetch_rows("SELECT count(*) FROM sqlite_master")
        with closing(sqlite3.connect(copy_path)) as db:
            db.execute("PRAGMA synchronous=OFF")
            store.db.backup(db)
        if path.stat().st_size < store.get_database_size():
            raise CorruptFileError("The file is truncated.")


def _find_structure_problems(copy_path: Path, progress: Progress) -> list[str]:
    with closing(Store(copy_path)) as store, store.allow_cancellation(progress):
        if store.fetch_value(
            "SELECT 1 FROM sqlite_master WHERE lower(type) IN ('trigger', 'view')"
        ):
            return ["Another program has added triggers or views, which are not safe to run."]
        messages = store.fetch_column(f"PRAGMA integrity_check({_MAX_REPORTED_ERRORS})")
        lines = "\n".join(messages).splitlines()
        if problems := [
            f"SQLite reports: {line}" for line in lines if line != "ok" and line[:1] != "*"
        ]:
            return problems
        if store.fetch_value("PRAGMA application_id") == APPLICATION_ID and set(
            store.fetch_column("SELECT name FROM _sqlite_migrations")
        ) > set(MIGRATIONS):
            raise _NewerVersionError(
                f"{copy_path.name} was saved by a newer TSA Desktop. Check it with that version."
            )
        return [
            f'{format_count(count, "row")} of "{table}" refer to "{parent}" that are missing.'
            for table, parent, count in store.fetch_rows(
                'SELECT "table", parent, count(*) FROM pragma_foreign_key_check GROUP BY 1, 2'
            )
        ]


def _find_content_problems(copy_path: Path, progress: Progress) -> list[str]:
    """Validate the records, and compare the derived tables with recomputed ones."""
    progress.start_stage("Checking the votes")
    with closing(open_store(copy_path)) as store, store.allow_cancellation(progress):
        store.execute("PRAGMA synchronous=OFF")
        problems = list(_find_record_problems(store))
        for table in _DERIVED_TABLE_TITLES:
            store.execute(f"CREATE TEMP TABLE stored_{table} AS SELECT * FROM {table}")
        recount_all_tasks(store)
        if not meta.is_packet(store):
            rebuild_duplicate_groups(store)
        for table, title in _DERIVED_TABLE_TITLES.items():
            stored_sql, recomputed_sql = f"SELECT * FROM stored_{table}", f"SELECT * FROM {table}"
            difference_sql = f"""SELECT tweet FROM ({stored_sql} EXCEPT {recomputed_sql})
                UNION SELECT tweet FROM ({recomputed_sql} EXCEPT {stored_sql})"""
            if count := store.fetch_value(f"SELECT count(*) FROM ({difference_sql})"):
                problems.append(f"Its {title} are inconsistent for {format_count(count, 'tweet')}.")
        try:
            store.execute(
                "INSERT INTO tweet_search (tweet_search, rank) VALUES ('integrity-check', 1)"
            )
        except TsaError as error:
            if get_extended_error_code(error) != sqlite3.SQLITE_CORRUPT_VTAB:
                raise
            problems.append("Its search index does not match its tweets.")
        if not problems and has_invalid_rows(store):
            problems.append("Some of its values are invalid.")
    return problems


def _find_record_problems(store: Store) -> Iterator[str]:
    for title, read_records in _RECORD_READERS.items():
        try:
            read_records(store)
        except Cancelled:
            raise
        except TsaError:
            yield f"Its records of {title} cannot be read."


def _is_known_store(path: Path) -> bool:
    """Return whether `path` has a store's header or schema, or, if both are lost, a backup."""
    return has_store_signature(path) or find_latest_backup(path) is not None
