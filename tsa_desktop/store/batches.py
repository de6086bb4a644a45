"""List past imports and their problem rows, and undo an import."""

from contextlib import suppress
from sqlite3 import IntegrityError

from tsa_desktop.domain.errors import ConflictError, NotFoundError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import ImportBatch, RowProblem
from tsa_desktop.domain.serialization import from_json
from tsa_desktop.domain.votes import EntryKind
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store.connection import Store
from tsa_desktop.store.derived_tables import delete_child_rows, recount_all_tasks
from tsa_desktop.store.tweets import rebuild_duplicate_groups
from tsa_desktop.store.vote_log import IS_UNREPLACED_SQL, delete_annotator

_BATCH_TWEETS_SQL = "(SELECT pk FROM tweets WHERE batch = :batch)"


def list_batches(store: Store) -> tuple[ImportBatch, ...]:
    """Return all imports, oldest first."""
    rows = store.fetch_column("SELECT details FROM batches WHERE kind = 'import' ORDER BY pk")
    return tuple(from_json(ImportBatch, details) for details in rows)


def get_batch(store: Store, batch_id: int | None) -> ImportBatch:
    """Return the import `batch_id`, or the latest import if it is None."""
    batches = {batch.id: batch for batch in list_batches(store)}
    if not batches:
        raise NotFoundError(f"Nothing has been imported into {store.path.name}.")
    if batch_id is not None and batch_id not in batches:
        available_ids = ", ".join(map(str, batches))
        raise NotFoundError(f"{store.path.name} has no import {batch_id}. It has: {available_ids}.")
    return batches[max(batches) if batch_id is None else batch_id]


def list_row_problems(store: Store, batch: ImportBatch) -> tuple[RowProblem, ...]:
    """Return the rows of `batch` that were rejected or imported with a warning."""
    rows = store.fetch_rows(
        "SELECT file, line, reason, content, kept FROM row_problems WHERE batch = ? ORDER BY rowid",
        (batch.id,),
    )
    return tuple(RowProblem(*fields, kept=bool(is_kept)) for *fields, is_kept in rows)  # type: ignore[misc]


def undo_import(store: Store, batch_id: int | None, progress: Progress) -> ImportBatch:
    """Delete everything that the import `batch_id` added, and return it. None means the latest.

    Raise ConflictError if later work depends on its tweets.
    """
    with store.allow_cancellation(progress), store.begin_write():
        batch = get_batch(store, batch_id)
        parameters = {"batch": batch.id}
        if blocker := _describe_undo_blocker(store, parameters):
            raise ConflictError(
                f"The import of {batch.name} cannot be undone. {blocker} You can exclude its "
                "tweets instead. Nothing was changed."
            )
        progress.start_stage("Undoing the import")
        for table in ("entries", "machine_labels", "row_problems"):
            store.execute(f"DELETE FROM {table} WHERE batch = :batch", parameters)
        delete_child_rows(store, "tweets", _BATCH_TWEETS_SQL, parameters)
        store.execute(
            """INSERT INTO tweet_search (tweet_search, rowid, text)
            SELECT 'delete', pk, text FROM tweets WHERE batch = :batch""",
            parameters,
        )
        store.execute("DELETE FROM tweets WHERE batch = :batch", parameters)
        store.execute("DELETE FROM batches WHERE pk = :batch", parameters)
        rebuild_duplicate_groups(store)
        recount_all_tasks(store)
        _delete_unused_annotators_and_tasks(store, batch)
    return batch


def _describe_undo_blocker(store: Store, parameters: dict[str, int]) -> str | None:
    """Return a sentence that says why the import cannot be undone, or None if it can."""
    later_work = store.fetch_rows(
        f"""SELECT (SELECT name FROM batches WHERE pk = e.batch AND kind = 'import') AS later,
            count(*) FROM entries e
        WHERE tweet IN {_BATCH_TWEETS_SQL} AND e.batch IS NOT :batch AND {IS_UNREPLACED_SQL}
            AND e.kind NOT IN ('{EntryKind.SKIP}', '{EntryKind.VOID}')
        GROUP BY later ORDER BY later""",
        parameters,
    ) or store.fetch_rows(
        f"""SELECT name, count(*) FROM machine_labels JOIN batches ON pk = batch
        WHERE tweet IN {_BATCH_TWEETS_SQL} AND batch != :batch GROUP BY batch""",
        parameters,
    )
    if later_work and later_work[0][0]:
        return (
            f"A later import of {later_work[0][0]} added labels to its tweets. Undo that one first."
        )
    if later_work:
        lost_work = format_count(
            later_work[0][1], "vote, flag or ruling", "votes, flags or rulings"
        )
        return f"That would discard {lost_work} made after the import."
    if gold_name := store.fetch_value(
        f"""SELECT name FROM gold_sets WHERE name IS NOT NULL AND pk IN (
            SELECT gold FROM gold_labels WHERE tweet IN {_BATCH_TWEETS_SQL}
            UNION SELECT gold FROM gold_votes WHERE tweet IN {_BATCH_TWEETS_SQL})""",
        parameters,
    ):
        return f'Its tweets are in the gold set "{gold_name}". Delete that set first.'
    if round_name := store.fetch_value(
        f"""SELECT name FROM rounds WHERE pk IN (
            SELECT round FROM assignments WHERE tweet IN {_BATCH_TWEETS_SQL}
            UNION SELECT round FROM trials WHERE tweet IN {_BATCH_TWEETS_SQL})""",
        parameters,
    ):
        return f'Its tweets are in the packets of "{round_name}", and are needed to merge them.'
    return None


def _delete_unused_annotators_and_tasks(store: Store, batch: ImportBatch) -> None:
    """Delete the annotators and tasks that `batch` created, unless other rows refer to them."""
    for annotator_id in batch.new_annotators:
        with suppress(IntegrityError):
            delete_annotator(store, annotator_id)
    for task_id in batch.new_tasks:
        store.execute("SAVEPOINT task")
        try:
            for table, column in (("guidelines", "task"), ("labels", "task"), ("tasks", "pk")):
                store.execute(f"DELETE FROM {table} WHERE {column} = ?", (task_id,))
        except IntegrityError:
            store.execute("ROLLBACK TO task")
        store.execute("RELEASE task")
