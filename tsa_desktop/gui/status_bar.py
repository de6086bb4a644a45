"""The status bar, which shows job progress and temporary messages."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar

from tsa_desktop.domain.formatting import format_duration
from tsa_desktop.gui.threads import Request, WorkerThread
from tsa_desktop.gui.widgets.controls import ElidedLabel, create_button, create_label
from tsa_desktop.gui.widgets.layout import create_panel, create_row
from tsa_desktop.jobs.progress import ProgressUpdate

_MESSAGE_TIMEOUT_MS = 8000
_PROGRESS_BAR_MAXIMUM = 1000


class StatusBar(QFrame):
    """Shows the running job's progress and temporary messages. It is hidden when it has neither."""

    def __init__(self, job_thread: WorkerThread) -> None:
        super().__init__()
        self.setObjectName("statusBar")
        self._job_thread = job_thread
        self._current_job: Request | None = None
        self.message_label = ElidedLabel()
        self.title_label, self.stage_label = create_label(role="strong"), create_label(role="muted")
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedWidth(180)
        self.progress_bar.setAccessibleName("Progress")
        self.cancel_button = create_button("Cancel", self._cancel_job, role="flat", icon="close")
        # A click must not take focus from the page, since this button is then hidden.
        self.cancel_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._job_panel = create_panel(
            create_row(
                self.title_label,
                self.stage_label,
                self.progress_bar,
                self.cancel_button,
                spacing=14,
            )
        )
        self.setLayout(create_row((self.message_label, 1), self._job_panel, margins=(18, 2, 10, 2)))
        self.setFixedHeight(self.fontMetrics().height() + 24)
        self._message_timer = QTimer(self, singleShot=True, interval=_MESSAGE_TIMEOUT_MS)
        self._message_timer.timeout.connect(lambda: self.show_message(""))
        job_thread.queue_changed.connect(self._update_job_panel)
        job_thread.progress_updated.connect(self._show_progress)
        self._update_job_panel()

    def show_message(self, text: str) -> None:
        """Show `text` for a few seconds. An empty string clears the message."""
        self.message_label.setText(text)
        if text:
            self._message_timer.start()
        self._update_job_panel()

    def _update_job_panel(self) -> None:
        job = next(iter(self._job_thread.pending_requests), None)
        if job is not self._current_job:
            self._current_job = job
            self.progress_bar.setRange(0, 0)
            self.stage_label.clear()
        queued_count = len(self._job_thread.pending_requests) - 1
        if job:
            self.title_label.setText(
                job.title + (f" (and {queued_count} waiting)" if queued_count else "")
            )
        self._job_panel.setVisible(job is not None)
        self.setVisible(job is not None or bool(self.message_label.text()))

    def _show_progress(self, update: ProgressUpdate) -> None:
        if self._current_job is None or self._current_job.cancelled:
            return
        parts = [] if update.stage == self._current_job.title else [update.stage]
        if update.seconds_left is not None:
            parts.append(f"about {format_duration(update.seconds_left)} left")
        self.stage_label.setText(" · ".join(parts))
        self.progress_bar.setRange(0, _PROGRESS_BAR_MAXIMUM if update.total else 0)
        self.progress_bar.setValue(
            min(_PROGRESS_BAR_MAXIMUM * update.done // (update.total or 1), _PROGRESS_BAR_MAXIMUM)
        )

    def _cancel_job(self) -> None:
        if self._current_job:
            self._current_job.cancel()
            self.stage_label.setText("Stopping…")
