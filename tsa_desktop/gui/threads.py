"""Background threads that run requests and deliver their results to the GUI thread."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal
from shiboken6 import isValid

from tsa_desktop.domain.errors import Cancelled
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.jobs.worker import WorkerProcess
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import run_interruptible


@dataclass(eq=False)
class Request:
    """A function to run in the background, with callbacks that are called in the GUI thread.

    `on_finished` is called first, then `on_success` or `on_error`. A `dropped` request calls only
    `on_finished`.
    """

    function: Callable[..., Any]
    on_success: Callable[[Any], object] | None = None
    on_error: Callable[[Exception], object] | None = None
    on_finished: Callable[[], object] | None = None
    title: str = ""
    exclusive: bool = False
    key: Hashable | None = None
    cancelled: bool = False
    dropped: bool = False

    def cancel(self) -> None:
        """Ask the function to stop. The callbacks are still called."""
        self.cancelled = True

    def drop(self) -> None:
        """Cancel the request and discard its result or error."""
        self.cancelled = self.dropped = True


class RequestThread(QThread):
    """Runs requests one at a time. A request with a `key` drops pending requests with that key."""

    queue_changed = Signal()
    progress_updated = Signal(object)
    _request_finished = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.pending_requests: list[Request] = []
        self._queue: SimpleQueue[Request | None] = SimpleQueue()
        self._is_closed = False
        self._request_finished.connect(self._deliver_result)

    def submit(self, request: Request) -> Request:
        """Queue `request` and return it. After `close`, it is never run."""
        if self._is_closed:
            return request
        for pending_request in self.pending_requests:
            if request.key is not None and pending_request.key == request.key:
                pending_request.drop()
        self.pending_requests.append(request)
        self._queue.put(request)
        self.start()
        self.queue_changed.emit()
        return request

    def drop_all(self) -> None:
        """Drop every pending request, including the running one."""
        for request in self.pending_requests:
            request.drop()

    def close(self) -> None:
        """Drop the pending requests, and block until the thread exits."""
        self._is_closed = True
        self.drop_all()
        self._queue.put(None)
        self.wait()

    def run(self) -> None:
        """Execute queued requests until `close` is called."""
        while request := self._queue.get():
            result, error = None, None
            progress = Progress(self.progress_updated.emit, partial(getattr, request, "cancelled"))
            try:
                progress.raise_if_cancelled()
                result = self._execute_request(request, progress)
            except Exception as exception:
                error = exception
            # Wrapped in a callable, since Qt would convert a dict or list to its own type.
            self._request_finished.emit(request, partial(_return_value, result), error)
        self._release_resources()

    def _deliver_result(
        self, request: Request, get_result: Callable[[], Any], error: Exception | None
    ) -> None:
        self.pending_requests.remove(request)
        self.queue_changed.emit()
        if request.on_finished:
            request.on_finished()
        callback = request.on_success if error is None else request.on_error
        if request.dropped or not isValid(getattr(callback, "__self__", self)):
            return
        if callback:
            callback(get_result() if error is None else error)
        elif error is not None and not isinstance(error, Cancelled):
            raise error

    def _execute_request(self, request: Request, progress: Progress) -> Any:
        raise NotImplementedError

    def _release_resources(self) -> None:
        raise NotImplementedError


def _return_value(value: Any) -> Any:
    return value


class WorkerThread(RequestThread):
    """Runs each request's function, which must be picklable, in a long-lived worker process."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._worker = WorkerProcess()

    def _execute_request(self, request: Request, progress: Progress) -> Any:
        if request.key is not None:
            # Let a superseded request finish, which is cheaper than restarting a killed process.
            progress = Progress(cancelled=self.isInterruptionRequested)
        return self._worker.run_job(request.function, progress)

    def close(self) -> None:
        self.requestInterruption()
        super().close()

    def _release_resources(self) -> None:
        self._worker.close()


class QueryThread(RequestThread):
    """Calls each request's function with a Project that this thread keeps open."""

    def __init__(self, parent: QObject, path: Path) -> None:
        super().__init__(parent)
        self._path = path
        self._project: Project | None = None
        self._resumed = Event()
        self._resumed.set()

    def set_paused(self, is_paused: bool) -> None:
        """Pause or resume the thread. A request that is already running is not interrupted."""
        if is_paused:
            self._resumed.clear()
        else:
            self._resumed.set()

    def close(self) -> None:
        self.drop_all()
        self.set_paused(False)
        super().close()

    def _execute_request(self, request: Request, progress: Progress) -> Any:
        self._resumed.wait()
        progress.raise_if_cancelled()
        self._project = self._project or Project(self._path, track_changes=False)
        return run_interruptible(self._project, progress, request.function)

    def _release_resources(self) -> None:
        if self._project:
            self._project.close()
