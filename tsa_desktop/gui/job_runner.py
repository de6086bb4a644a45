"""Error handling for background requests, and jobs that run without an open project."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.errors import Cancelled, TsaError
from tsa_desktop.gui.threads import Request, WorkerThread
from tsa_desktop.gui.widgets.dialogs import show_error
from tsa_desktop.project.gui_support import call_with_progress

ErrorCallback = Callable[[str], object]


def handle_request_error(
    window: QWidget,
    show_status: Callable[[str], object],
    error: Exception,
    on_error: ErrorCallback | None = None,
) -> None:
    """Report the `error` that ended a background request.

    A cancellation goes to `show_status`. The message of any other TsaError is passed to `on_error`,
    or shown in a dialog over `window` if that is None. An unexpected exception is re-raised, so
    that the application's exception hook logs it.
    """
    if isinstance(error, Cancelled):
        show_status("Cancelled.")
    elif not isinstance(error, TsaError):
        raise error
    elif on_error:
        on_error(str(error))
    else:
        show_error(window, str(error))


@dataclass(frozen=True)
class FileJobRunner:
    """Runs jobs on a file that need not be open, and may not exist yet or be too corrupt to open.

    `window` is the parent of the jobs' dialogs, and `show_status` writes to its status bar.
    """

    window: QWidget
    job_thread: WorkerThread
    show_status: Callable[[str], object]

    def submit_job[T](
        self,
        title: str,
        function: Callable[..., T],
        on_success: Callable[[T], object],
        *,
        on_finished: Callable[[], object] | None = None,
    ) -> None:
        """Queue the picklable `function` as a cancellable job named `title`.

        `on_finished` is called however the job ends, before `on_success` receives the result.
        """
        job = partial(call_with_progress, function)
        on_error = partial(handle_request_error, self.window, self.show_status)
        self.job_thread.submit(Request(job, on_success, on_error, on_finished, title))
