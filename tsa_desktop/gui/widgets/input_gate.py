"""Rejects key presses and clicks that were made before the current tweet was painted."""

from collections.abc import Iterable
from time import monotonic

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QInputEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.gui.widgets.layout import Banner

# A response slower than this invites a retry, which may be made just after the paint.
# Input is therefore also rejected for this long after such a paint.
_REACTION_TIME_MS = 250
# Qt fires timers before it reads window system events, so one iteration is too few.
_DRAIN_ITERATIONS = 2
_MOUSE_PRESS_EVENTS = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)


class InputGate(QObject):
    """Accepts an input event only if it was made after the last `repaint_views` reached the screen.

    The first rejection pauses all input until the user confirms `banner`. Otherwise each later key
    of a sequence would apply to an earlier tweet than intended. A paint event of any of `views`
    counts as the tweet being on screen. Until `is_armed`, which the first accepted event sets,
    there is no sequence to shift, so early input is ignored without a pause.
    """

    def __init__(self, parent: QWidget, views: Iterable[QWidget]) -> None:
        super().__init__(parent)
        self.banner = Banner("Continue (Enter)", self._resume_input)
        self.banner.action_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.rejected_count = 0
        self._owner, self._views = parent, tuple(views)
        self.is_armed = self._is_painted = False
        self._pending_iterations = 0
        # The timestamp and arrival time of the event that the next paint responds to.
        self._trigger: tuple[int, float] | None = None
        self._stale_timestamps = range(0)
        self._drain_timer = QTimer(self, singleShot=True, interval=0)
        self._drain_timer.timeout.connect(self._count_iteration)
        for view in self._views:
            view.installEventFilter(self)

    def filter_clicks(self, buttons: Iterable[QWidget]) -> None:
        """Apply `accept_input` to mouse presses on `buttons`."""
        for button in buttons:
            button.installEventFilter(self)

    def repaint_views(self) -> None:
        """Paint new content now, or reject input until it is painted if the views are hidden."""
        self._is_painted = False
        for view in self._views:
            view.update()
        if self._owner.isVisible():
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            QCoreApplication.sendPostedEvents(self._owner.window(), QEvent.Type.UpdateRequest)

    def accept_input(self, event: QInputEvent) -> bool:
        """Return whether `event` may act on the current tweet. If not, pause and report it."""
        if self.rejected_count or self._is_early(event):
            if self.is_armed:
                self.reject_input()
            return False
        self.is_armed = True
        self._trigger = event.timestamp(), monotonic()
        return True

    def reject_input(self, count: int = 1) -> None:
        """Pause input, and add `count` to the number of lost events that `banner` reports."""
        was_paused = bool(self.rejected_count)
        self.rejected_count += count
        count_text = format_count(self.rejected_count, "key press", "key presses")
        self.banner.set_text(
            f"Paused, with {count_text} not saved: input came before this tweet was on screen."
        )
        if not was_paused:
            self.repaint_views()

    def handle_resume_key(self, event: QKeyEvent) -> bool:
        """Return whether `event` is Enter during a pause. It resumes unless it was queued."""
        if not self.rejected_count or event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return False
        if not (event.isAutoRepeat() or self._is_early(event)):
            self._resume_input()
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint and not self._is_painted and watched in self._views:
            self._record_paint()
        elif isinstance(event, QMouseEvent) and event.type() in _MOUSE_PRESS_EVENTS:
            return watched not in self._views and not self.accept_input(event)
        return False

    def _is_early(self, event: QInputEvent) -> bool:
        """Return whether `event` was made before the last paint.

        Timestamps use the window system's clock, so only their differences are meaningful. They
        miss a stall that also delayed the trigger event, which draining the input queue covers.
        A synthesized event has timestamp 0 and does not pass through that queue.
        """
        is_queued = bool(self._pending_iterations and event.timestamp())
        return not self._is_painted or is_queued or event.timestamp() in self._stale_timestamps

    def _record_paint(self) -> None:
        self._is_painted = True
        if self._trigger and self._trigger[0]:
            timestamp, arrival = self._trigger
            delay = int(1000 * (monotonic() - arrival))
            margin = _REACTION_TIME_MS if delay > _REACTION_TIME_MS else 0
            self._stale_timestamps = range(timestamp, timestamp + delay + margin)
        self._trigger = None
        self._pending_iterations = _DRAIN_ITERATIONS
        self._drain_timer.start()

    def _count_iteration(self) -> None:
        self._pending_iterations -= 1
        if self._pending_iterations:
            self._drain_timer.start()

    def _resume_input(self) -> None:
        self.rejected_count = 0
        self.banner.set_text("")
