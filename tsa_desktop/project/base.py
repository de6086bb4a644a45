"""The base class of `Project`, and the decorator that detects file corruption."""

from collections.abc import Callable, Iterable
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast
from uuid import uuid4

from tsa_desktop.annotation.label_changes import find_stale_models
from tsa_desktop.domain.errors import InvalidArgumentError, TsaError
from tsa_desktop.domain.status import ProjectStatus
from tsa_desktop.domain.tasks import SENTIMENT, Task, load_built_in_tasks
from tsa_desktop.io.overwrite_guard import check_output_path
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store import consensus, files, lexicons, meta, tasks, tweets, vote_log
from tsa_desktop.store.backups import policy
from tsa_desktop.store.connection import LOCK_TIMEOUT_SECONDS, Store
from tsa_desktop.store.schema import find_corruption
from tsa_desktop.store.scratch import remove_abandoned_scratch
from tsa_desktop.store.session_journal import SessionJournal

StrPath = str | PathLike[str]
StrPaths = StrPath | Iterable[StrPath]


def to_path_list(paths: StrPaths) -> list[Path]:
    """Convert one path or an iterable of paths to a list of `Path` objects."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def detect_corruption[F: Callable[..., Any]](method: F) -> F:
    """Decorate a `Project` method to report file corruption instead of an unexpected exception.

    Opening a large file validates only its first rows, so the whole file is checked when `method`
    raises anything other than `TsaError`. When it succeeds, its changes are journalled, in case an
    older copy later overwrites the file.
    """

    @wraps(method)
    def wrapper(project: ProjectBase, /, *args: Any, **kwargs: Any) -> Any:
        try:
            result = method(project, *args, **kwargs)
        except TsaError:
            raise
        except Exception as error:
            if corruption_error := find_corruption(project.path):
                raise corruption_error from error
            raise
        project._journal.record_own_changes()
        return result

    return cast(F, wrapper)


class ProjectBase:
    """The file connection and the basic queries that all `Project` mixins share."""

    def __init__(
        self,
        path: StrPath,
        *,
        timeout_seconds: float = LOCK_TIMEOUT_SECONDS,
        track_changes: bool = True,
    ) -> None:
        """Open the project or packet at `path`. `timeout_seconds` is the lock timeout.

        If `track_changes` is false, large imports and merges are faster, and `lost_answers` always
        returns 0.
        """
        self.path = Path(path).absolute()
        self._store = files.open_store(self.path, timeout_seconds)
        self._is_closed = False
        self._journal = SessionJournal(self._store)
        if track_changes:
            remove_abandoned_scratch()
            try:
                self._journal.start(timeout_seconds)
            except BaseException:
                self.close(back_up=False)
                raise

    @classmethod
    def open(cls, path: StrPath) -> Self:
        """Open the existing project or packet at `path`."""
        return cls(path)

    @classmethod
    def create(cls, path: StrPath) -> Self:
        """Create and open a project with the built-in tasks. `path` must not exist."""
        with files.create_store(Path(path).absolute()) as store, store.begin_write():
            meta.set_value(store, "project", uuid4().hex)
            for task in load_built_in_tasks():
                tasks.add_task(store, task)
        return cls(path)

    @detect_corruption
    def close(self, *, back_up: bool = True) -> None:
        """Close the file. With `back_up`, first back it up if it changed and a backup is due."""
        self._journal.close()
        try:
            if back_up and not self._is_closed:
                policy.back_up_on_close(self._store)
        finally:
            self._is_closed = True
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: object, *exc_details: object) -> None:
        self.close(back_up=exc_type is None)

    @property
    def name(self) -> str:
        """The project's name."""
        return meta.get_project_name(self._store)

    @property
    def is_packet(self) -> bool:
        """Whether the file is an annotator's packet rather than a project."""
        return meta.is_packet(self._store)

    @property
    def is_sample(self) -> bool:
        """Whether the project was created by `create_sample`."""
        return meta.get_value(self._store, "sample") is not None

    @property
    def _project_store(self) -> Store:
        """The store, for project-only operations. Raises `InvalidArgumentError` on a packet."""
        if self.is_packet:
            raise InvalidArgumentError(
                f"{self.path.name} is a packet, which is only for labelling. "
                "Do this in the project that it came from."
            )
        return self._store

    def _back_up_and_get_store(self, operation: str, progress: Progress = NULL_PROGRESS) -> Store:
        """Back up the project before the destructive `operation`, and return the store."""
        policy.back_up_before_deletion(self._project_store, operation, progress)
        return self._store

    @detect_corruption
    def tasks(self) -> tuple[Task, ...]:
        """Return all tasks."""
        return tasks.list_tasks(self._store)

    @detect_corruption
    def task(self, name: str = SENTIMENT) -> Task:
        """Return the task `name`."""
        return tasks.get_task(self._store, name)

    @detect_corruption
    def annotators(self) -> tuple[str, ...]:
        """Return the names of all annotators."""
        return tuple(annotator.name for annotator in vote_log.list_annotators(self._store))

    @detect_corruption
    def status(self) -> ProjectStatus:
        """Return the tweet, vote and annotator counts, and the progress of each task."""
        store = self._store
        counts_by_task = {
            task.name: consensus.compute_task_counts(store, task) for task in self.tasks()
        }
        tweet_count = tweets.count_tweets(store)
        return ProjectStatus(
            name=self.name,
            is_packet=self.is_packet,
            tweets=tweet_count,
            votes=sum(counts.votes for counts in counts_by_task.values()),
            excluded=tweets.count_excluded_tweets(store),
            copies=tweets.count_duplicates(store),
            scored=tweet_count - lexicons.count_unscored_tweets(store),
            annotators=self.annotators(),
            tasks=counts_by_task,
            stale_models=find_stale_models(store),
        )

    @detect_corruption
    def save_copy(self, path: StrPath) -> Path:
        """Save a complete copy of the file to `path` and return its absolute path.

        The original remains the open file.
        """
        target = Path(path).absolute()
        if target.exists() and target.samefile(self.path):
            raise InvalidArgumentError(
                f"{target} is the open file itself. Choose a different path."
            )
        check_output_path(target, source=self._store)
        files.copy_store(self._store, target)
        return target
