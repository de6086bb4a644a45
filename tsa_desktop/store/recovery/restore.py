"""Restore a backup to a new file, and add every later vote that is still readable."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tsa_desktop.domain.backups import Backup, RestoreReport
from tsa_desktop.domain.errors import Cancelled, ConflictError, NotFoundError, TsaError
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import meta, tweets
from tsa_desktop.store.backups import archive, chunks
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.derived_tables import delete_orphans, recount_all_tasks, reindex_tweets
from tsa_desktop.store.erasure import deletion
from tsa_desktop.store.erasure.markers import add_markers, read_markers
from tsa_desktop.store.files import create_store
from tsa_desktop.store.models import STARTER_NAMES
from tsa_desktop.store.recovery.decisions import describe_decisions, is_attached_version_outdated
from tsa_desktop.store.recovery.integrity_check import check_scratch_copy, make_sibling_path
from tsa_desktop.store.recovery.later_votes import attach_later_version, merge_later_version
from tsa_desktop.store.recovery.placeholders import repair_tasks
from tsa_desktop.store.recovery.rescue import rescue_file
from tsa_desktop.store.scratch import create_scratch_directory

# Named results that are not merged from a later version, by table.
_RESULT_NOUNS = {
    "gold_sets": "gold set",
    "models": "model",
    "comparisons": "comparison",
    "domain_lexicons": "lexicon",
    "keyword_groups": "keyword groups",
}


def restore_backup(
    path: Path, backup_id: str | None, target: Path | None, progress: Progress, *, backup_only: bool
) -> RestoreReport:
    """Restore a backup of `path` to `target`, and return a report.

    If `backup_id` is None, use the latest backup made at `path`, or else at any path. Later votes,
    decisions and erasures are applied unless `backup_only` is true.
    """
    backups = archive.list_backups(path)
    backup = _select_backup(path, backups, backup_id)
    target = target or (make_sibling_path(path, "restored") if path.exists() else path)
    notes: list[str] = []
    new_entry_count, has_erased = 0, False
    with create_store(target, source=path) as store, store.allow_cancellation(progress):
        notes += _load_backup(store, backup, progress)
        markers = read_markers(store)
        decisions = describe_decisions(store)
        omitted_results: list[str] = []
        versions = (
            () if backup_only else _iter_later_versions(path, backup, backups, notes, progress)
        )
        for later_path, source, is_complete in versions:
            with closing(Store(later_path)) as later_store:
                markers |= read_markers(later_store)
                # Do this before matching rows, or a new annotator with the same name would match an
                # erased one.
                has_erased |= _apply_missing_erasures(later_store, markers, progress)
                has_erased |= _apply_missing_erasures(store, markers, progress)
            progress.start_stage("Adding newer votes")
            with attach_later_version(store, later_path):
                if is_outdated := is_complete and is_attached_version_outdated(store):
                    notes.append(
                        f"Some of the backup's work is missing from {source}, so its settings "
                        "replaced only default values."
                    )
                new_entry_count += merge_later_version(
                    store, authoritative=is_complete and not is_outdated
                )
                omitted_results = _list_omitted_results(store)
        changed_decisions = [
            text
            for key, text in describe_decisions(store).items()
            if decisions.get(key, text) != text
        ]
        if changed_decisions:
            notes.append(
                f"Decisions made after the backup were kept: {'; '.join(changed_decisions)}."
            )
        if omitted_results:
            notes.append(
                f"Created after the backup, and not restored: {', '.join(omitted_results)}."
            )
        _rebuild_derived_tables(store, progress)
        add_markers(store, markers)
        if has_erased:
            deletion.vacuum_store(store)
            notes.append("Data that was erased after the backup remains erased.")
        vote_count = store.fetch_value("SELECT count(*) FROM votes")
        return RestoreReport(
            target, backup, tweets.count_tweets(store), vote_count, new_entry_count, tuple(notes)
        )


def merge_journal_file(
    store: Store, journal_path: Path, progress: Progress, *, authoritative: bool
) -> None:
    """Add the work and decisions in the scratch file `journal_path` to `store`.

    Unless the journal is `authoritative`, its decisions replace only default values.
    """
    with closing(Store(journal_path)) as journal_store:
        markers = read_markers(store) | read_markers(journal_store)
        _apply_missing_erasures(journal_store, markers, progress)
    if _apply_missing_erasures(store, markers, progress):
        deletion.vacuum_store(store)
    with attach_later_version(store, journal_path):
        merge_later_version(store, authoritative=authoritative)
        _rebuild_derived_tables(store, progress)


def _list_omitted_results(store: Store) -> list[str]:
    """Return a description of each named result that only the attached version has."""
    return [
        f'the {noun} "{name}"'
        for table, noun in _RESULT_NOUNS.items()
        for name in store.fetch_column(
            f"SELECT name FROM later.{table} EXCEPT SELECT name FROM main.{table}"
        )
        if name and name not in STARTER_NAMES
    ]


def _apply_missing_erasures(store: Store, markers: set[str], progress: Progress) -> bool:
    """Apply `markers`, and return whether anything was deleted. Either version may predate them."""
    if markers <= read_markers(store):
        return False
    _rebuild_derived_tables(store, progress)
    return deletion.apply_erasure_markers(store, markers)


def _rebuild_derived_tables(store: Store, progress: Progress) -> None:
    progress.start_stage("Counting votes")
    with store.begin_write():
        repair_tasks(store)
        recount_all_tasks(store)
        reindex_tweets(store)


def _select_backup(path: Path, backups: list[Backup], backup_id: str | None) -> Backup:
    if not backups:
        raise NotFoundError(
            f"This computer has no backup of {path}. Check the path against the "
            "list of all backups."
        )
    if backup_id is None:
        return next((backup for backup in backups if backup.file == path.resolve()), backups[0])
    if match := next((backup for backup in backups if backup.id == backup_id), None):
        return match
    available_ids = ", ".join(backup.id for backup in backups)
    raise NotFoundError(f'{path.name} has no backup "{backup_id}". It has: {available_ids}.')


def _load_backup(store: Store, backup: Backup, progress: Progress) -> list[str]:
    """Fill the empty `store` from `backup`, and return notes for the user."""
    store.execute("PRAGMA foreign_keys=OFF")
    for table, data in archive.read_chunks(backup, progress):
        chunks.restore_chunk(store, table, data)
    with store.begin_write():
        store.execute("DELETE FROM gold_sets WHERE name IS NULL")
        omitted_models = store.fetch_column(
            """DELETE FROM models WHERE pk NOT IN (SELECT model FROM model_weights)
            AND name NOT IN (SELECT value FROM json_each(?)) RETURNING name""",
            (encode_json_array(STARTER_NAMES),),
        )
        delete_orphans(store)
    notes = []
    if omitted_models:
        names = ", ".join(omitted_models)
        notes.append(f"These models were too large to back up, and must be trained again: {names}.")
    if backup.packet is None:
        notes.append("Scores and predictions are not backed up, but can be computed again.")
    return notes


def _iter_later_versions(
    path: Path, backup: Backup, backups: list[Backup], notes: list[str], progress: Progress
) -> Iterator[tuple[Path, str, bool]]:
    """Yield valid scratch files with the content of the latest backup, and of the file at `path`.

    Each item is the scratch path, the name of its source, and whether that was read in full.
    """
    identity = backup.project, backup.packet
    latest = next(
        other
        for other in backups
        if (other.project, other.packet, other.file) == (*identity, backup.file)
    )
    with create_scratch_directory() as directory:
        if latest != backup:
            with _note_errors(notes, "the latest backup"):
                with create_store(Path(directory, "latest")) as store:
                    _load_backup(store, latest, progress)
                yield Path(directory, "latest"), "the latest backup", True
        if not path.exists():
            return
        with (
            _note_errors(notes, path.name),
            check_scratch_copy(path, progress) as (problems, valid_path),
        ):
            if problems:
                valid_path = rescue_file(path, Path(directory, "rescued"), latest, progress).path
                notes.append(f"{path.name} is damaged, so later votes or decisions may be missing.")
            with closing(Store(valid_path)) as later_store:
                if meta.get_identity(later_store) != identity:
                    raise ConflictError("The file now contains another project or packet.")
            yield valid_path, path.name, not problems


@contextmanager
def _note_errors(notes: list[str], source: str) -> Iterator[None]:
    """Append a TsaError to `notes`, so that an unreadable `source` does not abort the restore."""
    try:
        yield
    except Cancelled:
        raise
    except TsaError as error:
        notes.append(f"No later votes were taken from {source}. {error}")
