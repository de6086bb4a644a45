"""Helpers that drive the real window in tests."""

from PySide6.QtCore import QCoreApplication, QDeadlineTimer, QEvent, QEventLoop, Qt, QThread
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog


def wait_until_idle(window, timeout_seconds=120):
    """Process events until no query or job is pending and the window has shown the results."""
    deadline, idle_count = QDeadlineTimer(timeout_seconds * 1000), 0
    while idle_count < 3:
        assert not deadline.hasExpired(), "the window is still busy"
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.AllEvents)
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        is_busy = window.job_thread.pending_requests or (
            window.workspace and not window.workspace.is_idle
        )
        idle_count = 0 if is_busy else idle_count + 1
        QThread.msleep(2)


def open_page(window, path, page_name=None, section=None):
    """Open `path` unless it is already open, and show and return the page `page_name` if given."""
    if window.workspace is None or window.workspace.project.path != path:
        window.open_file(path)
    if page_name:
        window.view.show_page(page_name, section)
    wait_until_idle(window)
    return window.view.get_page(page_name) if page_name else None


def get_top_dialog(window):
    """Wait until the window is idle, and return its topmost visible dialog."""
    wait_until_idle(window)
    return [dialog for dialog in window.findChildren(QDialog) if dialog.isVisible()][-1]


def click_widget(window, widget, **options):
    """Click `widget`, which must be visible and enabled, and wait until `window` is idle."""
    assert widget.isVisible()
    assert widget.isEnabled()
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, **options)
    wait_until_idle(window)
