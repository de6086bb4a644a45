"""The pages' interface to the open project, and a watcher for external changes to its file."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.job_runner import ErrorCallback, handle_request_error
from tsa_desktop.gui.threads import QueryThread, Request, WorkerThread
from tsa_desktop.gui.widgets.dialogs import Dialog
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import get_data_version, run_project_method
from tsa_desktop.text.normalization import fix_mojibake

_FILE_POLL_INTERVAL_MS = 1000


class Workspace(QObject):
    """Runs queries, writes and jobs on the open project without blocking the GUI thread.

    `project` belongs to the GUI thread, so call it directly only for operations of about a
    millisecond. `on_success` callbacks run in the GUI thread. A TsaError's message is passed to
    `on_error`, or shown in a dialog if that is None.

    `version` increases with every change to the file or to the current `task`. `changed_externally`
    is emitted when another program or window has written to the file, and `overwritten` when the
    file was replaced by an older copy.
    """

    changed = Signal()
    changed_externally = Signal()
    overwritten = Signal()
    lock_changed = Signal(bool)
    page_requested = Signal(str, object)
    file_requested = Signal(object)
    message_posted = Signal(str)
    progress_updated = Signal(object)

    def __init__(
        self,
        window: QWidget,
        project: Project,
        job_thread: WorkerThread,
        preview_thread: WorkerThread,
    ) -> None:
        super().__init__(window)
        self.window, self.project = window, project
        self.tasks: tuple[Task, ...] = project.tasks()
        self.task: Task = self.tasks[0]
        self.version = 0
        self.is_locked = False
        self._job_thread, self._preview_thread = job_thread, preview_thread
        self._query_thread = QueryThread(self, project.path)
        self._is_closed = False
        self._waiting_dialogs: dict[Dialog, Request] = {}
        self.file_watcher = FileWatcher(self, project)
        self.file_watcher.file_settled.connect(self._on_file_settled)
        job_thread.queue_changed.connect(self._on_job_queue_changed)
        job_thread.progress_updated.connect(self.progress_updated)
        # Import ftfy now, in the query thread, so that the import cannot delay a key press.
        self._query_thread.submit(Request(lambda _: fix_mojibake("é")))

    @property
    def is_idle(self) -> bool:
        """Whether no job, preview or query is pending."""
        return not (
            self._job_thread.pending_requests
            or self._preview_thread.pending_requests
            or self._query_thread.pending_requests
        )

    def submit_read[T](
        self,
        query: Callable[[Project], T],
        on_success: Callable[[T], object],
        *,
        key: Hashable | None = None,
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Run `query` in the query thread, and pass its result to `on_success`.

        A later read with the same `key`, which defaults to `on_success`, drops this one.
        """
        key = on_success if key is None else key
        self._query_thread.submit(
            Request(query, on_success, self._create_error_handler(on_error), key=key)
        )

    def submit_write[T](
        self,
        function: Callable[[Project], T],
        on_success: Callable[[T], object] | None = None,
        *,
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Run `function`, a short write, in the query thread, and then refresh the pages."""
        self._query_thread.submit(
            Request(function, on_success, self._create_error_handler(on_error), self.mark_changed)
        )

    def submit_preview[T](
        self,
        function: Callable[..., T],
        on_success: Callable[[T], object],
        *,
        key: Hashable | None = None,
        on_error: ErrorCallback | None = None,
    ) -> None:
        """Run `function` like `submit_read`, but in a process that may import heavy libraries.

        `function` must be picklable, as `partial(Project.score_text, text=text)` is.
        """
        job = partial(run_project_method, self.project.path, function)
        key = on_success if key is None else key
        self._preview_thread.submit(
            Request(job, on_success, self._create_error_handler(on_error), key=key)
        )

    def submit_job[T](
        self,
        title: str,
        function: Callable[..., T],
        on_success: Callable[[T], object] | None = None,
        *,
        exclusive: bool = False,
        on_error: ErrorCallback | None = None,
    ) -> Request:
        """Queue `function` as a cancellable job named `title`, and refresh the pages when it ends.

        An `exclusive` job is one long transaction, during which the window runs no queries. A job
        that is queued behind another is reported in the status bar and in the dialog that started
        it.
        """
        job = partial(run_project_method, self.project.path, function)
        handle_error = self._create_error_handler(on_error)
        request = self._job_thread.submit(
            Request(job, on_success, handle_error, self.mark_changed, title, exclusive)
        )
        if message := self._describe_wait(request):
            self.show_status(message)
            if isinstance(dialog := QApplication.activeModalWidget(), Dialog):
                self._waiting_dialogs[dialog] = request
                self._update_waiting_dialogs()
        return request

    def is_job_pending(self, title: str) -> bool:
        """Return whether a job named `title` is queued or running, and has not been cancelled."""
        return any(
            job.title == title and not job.cancelled for job in self._job_thread.pending_requests
        )

    def mark_changed(self) -> None:
        """Reload the tasks, increment `version` and emit `changed`, unless closed or locked."""
        if not (self._is_closed or self.is_locked):
            self.file_watcher.consume_external_change()
            self.tasks = self.project.tasks()
            self.task = next(
                (task for task in self.tasks if task.id == self.task.id), self.tasks[0]
            )
            self.version += 1
            self.changed.emit()

    def set_current_task(self, name: str) -> None:
        """Make the task `name` current, and refresh the pages."""
        self.task = self.project.task(name)
        self.mark_changed()

    def show_page(self, page_name: str, section: Any = None) -> None:
        """Show the page `page_name`, passing `section` to its `open_section`."""
        self.page_requested.emit(page_name, section)

    def show_tweets(self, tweet_filter: TweetFilter) -> None:
        """Show the Tweets page with `tweet_filter` applied."""
        self.show_page("tweets", tweet_filter)

    def show_status(self, text: str) -> None:
        """Show `text` in the status bar for a few seconds."""
        self.message_posted.emit(text)

    def close(self) -> None:
        """Drop all pending requests, stop watching the file, and close the project."""
        self._is_closed = True
        self.file_watcher.timer.stop()
        self._job_thread.queue_changed.disconnect(self._on_job_queue_changed)
        self._job_thread.drop_all()
        self._preview_thread.drop_all()
        self._query_thread.close()
        self.project.close()

    def _on_file_settled(self) -> None:
        if not self.is_idle:
            self.file_watcher.defer_notification()
        elif self.file_watcher.consume_external_change():
            self.mark_changed()
            self.changed_externally.emit()

    def _describe_wait(self, request: Request) -> str:
        """Return a message that names the job `request` waits for, or "" if it is not waiting."""
        if request not in self._job_thread.pending_requests[1:]:
            return ""
        running_job = self._job_thread.pending_requests[0]
        return f"“{request.title}” is waiting until “{running_job.title}” has finished."

    def _update_waiting_dialogs(self) -> None:
        for dialog, request in list(self._waiting_dialogs.items()):
            message = self._describe_wait(request)
            if isValid(dialog):
                dialog.set_job_status(message)
            if not message:
                del self._waiting_dialogs[dialog]

    def _on_job_queue_changed(self) -> None:
        self._update_waiting_dialogs()
        is_locked = (
            bool(self._job_thread.pending_requests)
            and self._job_thread.pending_requests[0].exclusive
        )
        if is_locked != self.is_locked:
            self.is_locked = is_locked
            self._query_thread.set_paused(is_locked)
            self.lock_changed.emit(is_locked)

    def _create_error_handler(self, on_error: ErrorCallback | None) -> Callable[[Exception], None]:
        return partial(handle_request_error, self.window, self.show_status, on_error=on_error)


class FileWatcher(QObject):
    """Polls the project file, since network shares and synced directories may send no events.

    `file_settled` is emitted once the file has stopped changing, whichever process wrote to it.
    `file_displaced` is emitted if it was moved, deleted or replaced.
    """

    file_displaced = Signal()
    file_settled = Signal()

    def __init__(self, parent: QObject, project: Project) -> None:
        super().__init__(parent)
        self._project = project
        self._file_signature, self._has_pending_change = self._read_file_signature(), False
        self._data_version = get_data_version(project)
        self.timer = QTimer(self, interval=_FILE_POLL_INTERVAL_MS)
        self.timer.timeout.connect(self._poll)
        self.timer.start()

    def consume_external_change(self) -> bool:
        """Return whether another connection has written to the file since the last call."""
        previous_version, self._data_version = self._data_version, get_data_version(self._project)
        return previous_version != self._data_version

    def defer_notification(self) -> None:
        """Emit `file_settled` again at the next poll."""
        self._has_pending_change = True

    def _read_file_signature(self) -> tuple[int, int] | None:
        with suppress(OSError):
            stat = self._project.path.stat()
            return stat.st_mtime_ns, stat.st_size
        return None

    def _poll(self) -> None:
        if self._project.is_displaced:
            self.timer.stop()
            self.file_displaced.emit()
            return
        previous_signature, self._file_signature = self._file_signature, self._read_file_signature()
        if previous_signature != self._file_signature:
            self._has_pending_change = True
        elif self._has_pending_change and get_data_version(self._project) is not None:
            self._has_pending_change = False
            self.file_settled.emit()
