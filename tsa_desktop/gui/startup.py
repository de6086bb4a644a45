"""Application start-up and the handler for uncaught exceptions."""

import faulthandler
import gc
import logging
import signal
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.domain.release import APP_NAME, __version__, get_resource_directory
from tsa_desktop.gui.main_window import MainWindow
from tsa_desktop.gui.settings import get_settings
from tsa_desktop.gui.theme import apply_theme
from tsa_desktop.gui.widgets.dialogs import MessageDialog, show_error, show_message

_CRASH_DIALOG_TITLE = "Something went wrong"
_TITLE_BAR_HEIGHT = 32


def create_main_window() -> MainWindow:
    """Set the metadata, icon and theme of the running QApplication, and return a new window."""
    QApplication.setApplicationName(APP_NAME)
    QApplication.setApplicationVersion(__version__)
    QApplication.setDesktopFileName("tsa-desktop")
    QApplication.setWindowIcon(
        QIcon(str(get_resource_directory("resources") / "icons" / "app.png"))
    )
    apply_theme(str(get_settings().value("scheme", "system")))
    QApplication.styleHints().colorSchemeChanged.connect(lambda: apply_theme())
    return MainWindow()


def run_application(path: Path | None) -> int:
    """Show the main window, open `path` if given, and return the event loop's exit code."""
    app = QApplication(sys.argv[:1])
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window = create_main_window()
    install_exception_hook(window)
    if sys.platform == "darwin":
        app.installEventFilter(_FileOpenEventFilter(window))
    if path:
        window.open_file(path)
    # The title bar would push the bottom of the window, which lists the shortcuts, off the screen.
    is_screen_too_short = (
        window.height() + _TITLE_BAR_HEIGHT > window.screen().availableSize().height()
    )
    if is_screen_too_short:
        window.showMaximized()
    else:
        window.show()
    # Exclude Qt's classes from garbage collection, so that scanning them cannot delay a key press.
    gc.freeze()
    return app.exec()


def install_exception_hook(window: MainWindow) -> None:
    """Log uncaught exceptions and report them in a dialog over `window`, which stays open.

    A TsaError is shown as an ordinary error message and is not logged.
    """
    log_path = get_user_directory("log") / "tsa-desktop.log"
    handler = RotatingFileHandler(log_path, maxBytes=1_000_000, backupCount=1, encoding="utf-8")
    handler.setFormatter(logging.Formatter(f"%(asctime)s {__version__} %(message)s"))
    logger = logging.Logger(APP_NAME)
    logger.addHandler(handler)
    faulthandler.enable(log_path.with_name("fatal.log").open("ab"))

    def handle_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, TsaError):
            show_error(window, str(error))
            return
        logger.error("Unexpected error", exc_info=(error_type, error, traceback))
        if all(
            dialog.windowTitle() != _CRASH_DIALOG_TITLE
            for dialog in window.findChildren(MessageDialog)
        ):
            show_message(
                window,
                _CRASH_DIALOG_TITLE,
                "Your votes are safe: each one was saved before the next tweet was shown. If the "
                "window stops working, close it and open it again.\n\n"
                f"The details are in {log_path}",
            )

    sys.excepthook = handle_exception


class _FileOpenEventFilter(QObject):
    """Opens files double-clicked in Finder, which macOS passes as events, not as arguments."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self._window.handle_files([Path(event.file())])
        return isinstance(event, QFileOpenEvent)
