"""Progress reporting and cooperative cancellation for jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from tsa_desktop.domain.errors import Cancelled
from tsa_desktop.domain.training_history import TrainingHistory

_MIN_UPDATE_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class ProgressUpdate:
    """A job's current stage and step counts.

    `history` is set when a neural network has new training metrics. `is_final_stage` means that the
    job can no longer be rolled back and must be allowed to finish.
    """

    stage: str
    done: int
    total: int | None
    seconds_left: float | None
    history: TrainingHistory | None = None
    is_final_stage: bool = False


class Progress:
    """Passes a job's stages and step counts to the `report` callback.

    Starting a stage or advancing raises Cancelled once the `cancelled` callback returns True.
    """

    def __init__(
        self,
        report: Callable[[ProgressUpdate], object] = lambda update: None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self.report = report
        self.cancelled = cancelled
        self._stage = ""
        self._done_count = 0
        self._total_count: int | None = None
        self._stage_start_time = self._last_report_time = monotonic()

    def start_stage(self, name: str, total: int | None = None) -> None:
        """Start the stage `name`, which has `total` steps, or an unknown number if None."""
        self.raise_if_cancelled()
        self._stage, self._done_count, self._total_count = name, 0, total
        self._stage_start_time = self._last_report_time = monotonic()
        self.report(ProgressUpdate(name, 0, total, None))

    def start_final_stage(self, name: str) -> None:
        """Start the stage `name`, after which cancellation no longer kills the worker process."""
        self.raise_if_cancelled()
        self.report(ProgressUpdate(name, 0, None, None, is_final_stage=True))

    def advance(self, step_count: int = 1) -> None:
        """Count `step_count` more steps, and send an update at most ten times a second."""
        self.raise_if_cancelled()
        self._done_count += step_count
        now = monotonic()
        if now - self._last_report_time < _MIN_UPDATE_INTERVAL_SECONDS:
            return
        self._last_report_time = now
        self.send_update(None)

    def send_update(self, history: TrainingHistory | None) -> None:
        """Send an update now, with the estimated time remaining and any training `history`."""
        elapsed_seconds, seconds_left = monotonic() - self._stage_start_time, None
        if self._total_count and self._done_count and elapsed_seconds > 1:
            seconds_left = (
                elapsed_seconds * max(self._total_count - self._done_count, 0) / self._done_count
            )
        self.report(
            ProgressUpdate(self._stage, self._done_count, self._total_count, seconds_left, history)
        )

    def raise_if_cancelled(self) -> None:
        """Raise Cancelled if cancellation has been requested."""
        if self.cancelled():
            raise Cancelled


NULL_PROGRESS = Progress()
