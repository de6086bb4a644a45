"""Edit tasks and their labels. Votes refer to labels by id, so they survive every edit."""

from dataclasses import replace

from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError, NotFoundError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import (
    LABEL_KEYS,
    TASK_REGISTRY,
    Guidelines,
    Label,
    Task,
    normalize_label_name,
    validate_task,
)
from tsa_desktop.store.connection import Store
from tsa_desktop.store.consensus import apply_and_recount
from tsa_desktop.store.tasks import add_label, get_task

# Once one of these tables refers to a task, its labels may be in a packet, model or gold set.
_TASK_REFERENCING_TABLES = ("entries", "round_tasks", "gold_sets", "models", "machine_labels")


def is_task_in_use(store: Store, task: Task) -> bool:
    """Return whether any data depends on the labels of `task`.

    This is always true of the built-in tasks, whose labels the starter models and lexicons use.
    """
    return task.name in TASK_REGISTRY or any(
        store.fetch_value(f"SELECT 1 FROM {table} WHERE task = ? LIMIT 1", (task.id,))
        for table in _TASK_REFERENCING_TABLES
    )


def save_task(store: Store, edited_task: Task) -> Task:
    """Store the labels, ordering and guidelines of `edited_task`, and return the saved task.

    Labels are matched by id, and a label without an id is added. The quorum is not changed.
    """
    edited_task = replace(
        edited_task, labels=tuple(label.normalize() for label in edited_task.labels)
    )
    validate_task(edited_task)
    with store.begin_write():
        task = get_task(store, edited_task.name)
        retained_ids = [label.id for label in edited_task.labels if label.id]
        if len({label.id for label in task.labels}.intersection(retained_ids)) != len(retained_ids):
            raise ConflictError(
                f"Another window changed the labels of the {task.name} task. Try again."
            )
        for label in task.labels:
            if label.id not in retained_ids:
                _remove_label(store, task, label)
        for position, label in enumerate(edited_task.labels):
            _save_label(store, task, label, position)
        store.execute("UPDATE tasks SET ordered = ? WHERE pk = ?", (edited_task.ordered, task.id))
        if edited_task.guidelines.strip() != task.guidelines.strip():
            store.execute(
                "INSERT INTO guidelines VALUES (?, ?, ?, ?)",
                (task.id, task.guidelines_version + 1, edited_task.guidelines, get_utc_timestamp()),
            )
        return get_task(store, task.name)


def _save_label(store: Store, task: Task, label: Label, position: int) -> None:
    if label.id:
        store.execute(
            "UPDATE labels SET name = ?, key = ?, colour = ?, position = ? WHERE pk = ?",
            (label.name, label.key, label.colour, position, label.id),
        )
        return
    existing_origins = store.fetch_column("SELECT origin FROM labels WHERE task = ?", (task.id,))
    origin = make_unique_name(normalize_label_name(label.name), existing_origins)
    add_label(store, task.id, replace(label, origins=(origin,)), position)


def _remove_label(store: Store, task: Task, label: Label) -> None:
    if is_task_in_use(store, task):
        raise ConflictError(
            f'The {task.name} task is in use, so "{label.name}" cannot be removed. Merge it into '
            "another label instead. Nothing was changed."
        )
    store.execute("DELETE FROM labels WHERE ? IN (pk, counts_as)", (label.id,))


def merge_labels(store: Store, task_name: str, source: str, target: str) -> Task:
    """Merge the label `source` into `target`, recount the votes, and return the updated task."""

    def apply_merge() -> None:
        task = get_task(store, task_name)
        source_label = task.get_label(source)
        target_label = task.get_label(target)
        if source_label == target_label:
            raise InvalidArgumentError(
                f'"{source}" and "{target}" are the same label. Choose two different labels.'
            )
        validate_task(
            replace(task, labels=tuple(label for label in task.labels if label != source_label))
        )
        store.execute(
            "UPDATE labels SET counts_as = ? WHERE ? IN (pk, counts_as)",
            (target_label.id, source_label.id),
        )

    apply_and_recount(store, apply_merge, [get_task(store, task_name).id])
    return get_task(store, task_name)


def get_merged_labels(store: Store, task: Task) -> dict[str, str]:
    """Return a mapping from the name of each merged label to the label that it counts as."""
    return dict(
        store.fetch_rows(
            """SELECT l.name, target.name FROM labels l
            JOIN labels target ON target.pk = l.counts_as
            WHERE l.task = ? ORDER BY l.position""",
            (task.id,),
        )
    )


def unmerge_label(store: Store, task_name: str, label: str) -> Task:
    """Undo the merge of `label`, recount the votes, and return the updated task."""

    def apply_unmerge() -> None:
        task = get_task(store, task_name)
        merged_rows = store.fetch_rows(
            "SELECT pk, key, name FROM labels WHERE task = ? AND counts_as IS NOT NULL", (task.id,)
        )
        matches = [
            (pk, key)
            for pk, key, name in merged_rows
            if normalize_label_name(name) == normalize_label_name(label)
        ]
        if not matches:
            names = ", ".join(get_merged_labels(store, task)) or "none"
            raise NotFoundError(
                f'"{label}" was not merged into another label. Merged labels: {names}.'
            )
        pk, old_key = matches[-1]
        used_keys = {existing_label.key for existing_label in task.labels}
        key = next(key for key in (old_key, *LABEL_KEYS) if key not in used_keys)
        store.execute("UPDATE labels SET counts_as = NULL, key = ? WHERE pk = ?", (key, pk))
        validate_task(get_task(store, task_name))

    apply_and_recount(store, apply_unmerge, [get_task(store, task_name).id])
    return get_task(store, task_name)


def delete_task(store: Store, name: str) -> None:
    """Delete the task `name`, or raise ConflictError if it is built in or in use."""
    with store.begin_write():
        task = get_task(store, name)
        if is_task_in_use(store, task):
            raise ConflictError(
                f"The {task.name} task is built in or has votes, rounds, gold sets or models, so "
                "it cannot be deleted. Only an unused task of your own can be."
            )
        for table in ("picks", "consensus", "guidelines", "labels"):
            store.execute(f"DELETE FROM {table} WHERE task = ?", (task.id,))
        store.execute("DELETE FROM tasks WHERE pk = ?", (task.id,))


def list_guideline_versions(store: Store, task: Task) -> tuple[Guidelines, ...]:
    """Return every version of the guidelines of `task`, oldest first."""
    rows = store.fetch_rows(
        "SELECT version, written_at, text FROM guidelines WHERE task = ? ORDER BY version",
        (task.id,),
    )
    return tuple(Guidelines(*row) for row in rows)
