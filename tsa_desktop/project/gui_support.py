"""Project operations that only the GUI uses, including entry points for worker processes.

They are functions rather than `Project` methods because they are not part of the public API. Those
whose first parameter is a project can be submitted as jobs in the same way as a method.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from tsa_desktop.annotation import file_recovery
from tsa_desktop.annotation.session import Session as Session
from tsa_desktop.domain.backups import Backup
from tsa_desktop.domain.charts import ALL_TWEETS_SCOPE, WORD_FACET
from tsa_desktop.domain.comparisons import Chart, ChartStyle
from tsa_desktop.domain.tasks import SENTIMENT
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.project import Project
from tsa_desktop.project.base import StrPath, detect_corruption
from tsa_desktop.store import files, meta, models, task_changes


def run_project_method[T](path: Path, method: Callable[..., T], progress: Progress) -> T:
    """Open the project at `path` and call `method` on it, passing `progress` if it is accepted."""
    project = Project(path, track_changes=False)
    try:
        return call_with_progress(partial(method, project), progress)
    finally:
        # The GUI schedules its own backups, so that they do not delay a job's result.
        project.close(back_up=False)


def call_with_progress[T](function: Callable[..., T], progress: Progress) -> T:
    """Call `function`, passing `progress` if it has a parameter of that name."""
    if "progress" in signature(function).parameters:
        return function(progress=progress)
    return function()


@detect_corruption
def run_interruptible[T](project: Project, progress: Progress, action: Callable[[Any], T]) -> T:
    """Return `action(project)`. Cancelling `progress` interrupts even a long-running query."""
    with project._store.allow_cancellation(progress):
        return action(project)


def create_project_file(path: Path, progress: Progress, *, sample: bool = False) -> Path:
    """Create an empty or `sample` project at `path`, close it, and return `path`."""
    with Project.create_sample(path, progress=progress) if sample else Project.create(path):
        return path


def is_read_only(path: StrPath) -> bool:
    """Return whether `path` is a project or packet that cannot be modified at its location."""
    return not file_recovery.is_writable(Path(path)) and files.is_store(Path(path))


def copy_for_upgrade(path: StrPath, target: StrPath) -> None:
    """Copy a read-only file of an earlier release to `target`, where it can be upgraded."""
    file_recovery.copy_without_upgrade(Path(path), Path(target))


def is_mergeable(path: StrPath) -> bool:
    """Return whether `path` is a `.tsapack` or Excel packet, or a directory that contains one."""
    from tsa_desktop.annotation.merge import contains_packets

    return contains_packets(Path(path))


def group_backups_by_file(first_path: StrPath | None = None) -> dict[Path, tuple[Backup, ...]]:
    """Return the backups of each file, starting with `first_path`, then by most recent backup."""
    backups_by_path: dict[Path, tuple[Backup, ...]] = {}
    first_backups = Project.backups(first_path) if first_path else ()
    if first_path and first_backups:
        backups_by_path[Path(first_path).absolute()] = first_backups
    for backup in Project.backups():
        if backup not in first_backups:
            backups_by_path[backup.file] = (*backups_by_path.get(backup.file, ()), backup)
    return backups_by_path


@detect_corruption
def get_data_version(project: Project) -> int | None:
    """Return a number that changes when another connection commits, or None during its write."""
    return project._store.get_data_version()


def is_recovery_copy(project: Project) -> bool:
    """Return whether the file of `project` was created by `Project.keep_displaced`."""
    return file_recovery.is_recovery_copy(project.path)


@detect_corruption
def save_packet_copy(project: Project) -> None:
    """Copy a packet to the user's data directory, where `find_newer_packet_copy` searches."""
    if project.is_packet:
        file_recovery.save_packet_copy(project._store)


@detect_corruption
def find_newer_packet_copy(project: Project) -> Path | None:
    """Return a previously opened copy of the same packet that contains more work, or None."""
    return file_recovery.find_newer_packet_copy(project._store) if project.is_packet else None


def get_last_annotator(project: Project) -> str | None:
    """Return a packet's owner, or the annotator who last used a project's queue."""
    return meta.get_value(project._store, "annotator")


@detect_corruption
def get_round_states(project: Project, task: str = SENTIMENT) -> dict[str, str]:
    """Return the state of each round that `Project.agreement` accepts for `task`, by name."""
    from tsa_desktop.store import votes

    return votes.get_round_states(project._store, project.task(task))


@detect_corruption
def is_task_in_use(project: Project, task: str = SENTIMENT) -> bool:
    """Return whether `task` has data that prevents deleting it or removing one of its labels."""
    return task_changes.is_task_in_use(project._store, project.task(task))


@detect_corruption
def get_merged_labels(project: Project, task: str = SENTIMENT) -> dict[str, str]:
    """Return a dict from each merged label of `task` to the label that received its votes."""
    return task_changes.get_merged_labels(project._store, project.task(task))


@detect_corruption
def count_machine_labels(project: Project, task: str = SENTIMENT) -> dict[str, int]:
    """Return the number of imported machine labels for `task`, by source."""
    return models.count_machine_labels_by_source(project._store, project.task(task))


@detect_corruption
def render_comparison_chart(
    project: Project,
    chart: Chart,
    style: ChartStyle | None = None,
    *,
    name: str | None = None,
    task: str = SENTIMENT,
) -> bytes:
    """Render `chart` for the comparison `name` and return it as PNG data."""
    from tsa_desktop.analysis.charts.comparison import build_comparison_drawer
    from tsa_desktop.analysis.charts.figure import render_figure

    drawer = build_comparison_drawer(project._store, project.comparison(name, task=task), chart)
    return render_figure(drawer, style or ChartStyle())


@detect_corruption
def build_word_index(project: Project, *, progress: Progress = NULL_PROGRESS) -> None:
    """Build the word index now, rather than when the first chart of words needs it."""
    from tsa_desktop.analysis.query import ScopedQuery
    from tsa_desktop.analysis.word_index import get_term_index

    get_term_index(ScopedQuery(project._project_store, ALL_TWEETS_SCOPE, progress), WORD_FACET)
