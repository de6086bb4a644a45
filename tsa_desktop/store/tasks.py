"""Storage for tasks, labels and guidelines."""

from collections import defaultdict

from tsa_desktop.domain.errors import ConflictError, NotFoundError
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import Label, Task, normalize_label_name, validate_task
from tsa_desktop.store.connection import Store


def list_tasks(store: Store) -> tuple[Task, ...]:
    """Return all tasks, oldest first."""
    return _read_tasks(store, "SELECT pk FROM tasks")


def find_task(store: Store, name: str) -> Task | None:
    """Return the task `name`, ignoring case, or None."""
    tasks = _read_tasks(store, "SELECT pk FROM tasks WHERE name = ?", (normalize_label_name(name),))
    return tasks[0] if tasks else None


def _read_tasks(store: Store, pks_sql: str, parameters: tuple[str, ...] = ()) -> tuple[Task, ...]:
    """Return the tasks whose primary keys `pks_sql` selects, oldest first."""
    with store.begin_read():
        rows = store.fetch_rows(
            f"""SELECT name, ordered, text, max(version), quorum, pk
            FROM tasks JOIN guidelines ON task = pk WHERE pk IN ({pks_sql}) GROUP BY pk""",
            parameters,
        )
        origins = defaultdict(list)
        for label_id, origin in store.fetch_rows(
            f"""SELECT coalesce(counts_as, pk), origin FROM labels
            WHERE task IN ({pks_sql}) ORDER BY counts_as, pk""",
            parameters,
        ):
            origins[label_id].append(origin)
        labels = defaultdict(list)
        for task_id, name, key, colour, value, label_pk in store.fetch_rows(
            f"""SELECT task, name, key, colour, value, pk FROM labels
            WHERE task IN ({pks_sql}) AND counts_as IS NULL ORDER BY position""",
            parameters,
        ):
            labels[task_id].append(
                Label(name, key, colour, value, label_pk, tuple(origins[label_pk]))
            )
    return tuple(
        Task(name, tuple(labels[pk]), bool(ordered), text, version, quorum, pk)
        for name, ordered, text, version, quorum, pk in rows
    )


def get_task(store: Store, name: str) -> Task:
    """Return the task `name`, or raise NotFoundError if it does not exist."""
    if task := find_task(store, name):
        return task
    names = ", ".join(task.name for task in list_tasks(store))
    raise NotFoundError(f'{store.path.name} has no task "{name}". Use one of: {names}.')


def read_label_names(store: Store) -> dict[int, str]:
    """Return the current name for every label id. A merged label has the name of its target."""
    return dict(
        store.fetch_rows(
            """SELECT l.pk, target.name FROM labels l
            JOIN labels target ON target.pk = coalesce(l.counts_as, l.pk)"""
        )
    )


def add_label(store: Store, task_id: int, label: Label, position: int) -> int:
    """Insert `label` at `position` in the task `task_id`, and return its id.

    A label from another file keeps its origin, so that votes from that file still match it.
    """
    origin = label.origins[0] if label.origins else normalize_label_name(label.name)
    return store.insert(
        """INSERT INTO labels (task, origin, name, position, key, colour, value)
        VALUES (?, ?, ?, ?, ?, ?, ?)""",
        (task_id, origin, label.name, position, label.key, label.colour, label.value),
    )


def add_task(store: Store, task: Task) -> Task:
    """Validate and insert `task` with its labels and guidelines, and return it with its ids."""
    validate_task(task)
    with store.begin_write():
        if find_task(store, task.name):
            raise ConflictError(f'There is a task "{task.name}" already. Choose another name.')
        pk = store.insert(
            "INSERT INTO tasks (name, ordered, quorum) VALUES (?, ?, ?)",
            (task.name, task.ordered, task.quorum),
        )
        for position, label in enumerate(task.labels):
            add_label(store, pk, label, position)
        store.execute(
            "INSERT INTO guidelines VALUES (?, ?, ?, ?)",
            (pk, task.guidelines_version, task.guidelines, get_utc_timestamp()),
        )
        return get_task(store, task.name)
