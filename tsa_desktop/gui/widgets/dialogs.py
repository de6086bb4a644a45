"""Dialogs that do not block the event loop, and native file pickers."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

from PySide6.QtCore import QEvent, QMargins, QObject, QSize, QStandardPaths, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QShowEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QSizePolicy, QWidget

from tsa_desktop.domain.formatting import sanitize_text
from tsa_desktop.domain.paths import sanitize_file_stem
from tsa_desktop.gui.settings import get_settings
from tsa_desktop.gui.theme import get_icon
from tsa_desktop.gui.widgets.controls import create_button, create_label, set_text_or_hide
from tsa_desktop.gui.widgets.keyboard import move_focus
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    LayoutItem,
    create_column,
    create_row,
    create_scroll_area,
)

# Allowance for the title bar and frame, whose size is unknown until the dialog is shown.
_WINDOW_FRAME_MARGINS = QMargins(8, 40, 8, 8)
_CONTENT_MARGINS = (22, 20, 22, 18)


class Dialog(QDialog):
    """A dialog with a title, a body, an error line and buttons. Show it with `open()`.

    The OK button calls `submit`. An empty `cancel_text` hides the Cancel button. The dialog resizes
    with its body, which scrolls if the screen is too small.
    """

    def __init__(
        self,
        parent: QWidget,
        title: str,
        *items: LayoutItem,
        ok_text: str = "OK",
        cancel_text: str = "Cancel",
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(sanitize_text(title))
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 68)
        self.title_label = create_label(title, "heading", wrap=True)
        self.body_layout = create_column(*items, spacing=12)
        self.error_label = create_label(role="error", wrap=True)
        self.job_status_label = create_label(role="muted", wrap=True)
        self.ok_button = create_button(ok_text, self.submit, role="primary")
        self.cancel_button = create_button(cancel_text, self.reject)
        self.button_layout = create_row(STRETCH, self.cancel_button, self.ok_button, spacing=8)
        self._scroll_area = create_scroll_area(self.body_layout)
        self._requested_size = QSize()
        self._fitted_size = QSize()
        self._scroll_area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        items = (
            self.title_label,
            (self._scroll_area, 1),
            self.error_label,
            self.job_status_label,
            self.button_layout,
        )
        self.setLayout(create_column(*items, margins=_CONTENT_MARGINS))
        self._content_widget = cast(QWidget, self._scroll_area.widget())
        self._content_widget.installEventFilter(self)
        self.installEventFilter(self)
        self.ok_button.setDefault(True)
        self.cancel_button.setVisible(bool(cancel_text))
        self.error_label.hide()
        self.job_status_label.hide()

    def submit(self) -> None:
        """Accept the dialog. Subclasses override this to validate and apply their input."""
        self.accept()

    def fit_to_contents(self) -> None:
        """Resize to the contents, or to a larger size passed to `resize`, within the screen."""
        available_rect = self.screen().availableGeometry().marginsRemoved(_WINDOW_FRAME_MARGINS)
        content = self._content_widget
        horizontal_padding = _CONTENT_MARGINS[0] + _CONTENT_MARGINS[2]
        horizontal_padding += 2 * self._scroll_area.frameWidth()
        scroll_bar_width = self._scroll_area.verticalScrollBar().sizeHint().width()
        width = max(
            self._requested_size.width(),
            self.minimumWidth(),
            self.minimumSizeHint().width(),
            content.minimumSizeHint().width() + horizontal_padding + scroll_bar_width,
        )
        width = min(width, available_rect.width())
        # Allow for the scroll bar, which could otherwise wrap a line and so remain necessary.
        body_height = content.heightForWidth(width - horizontal_padding - scroll_bar_width)
        body_height = max(
            content.sizeHint().height() if body_height < 0 else body_height,
            content.minimumSizeHint().height(),
        )
        height = self.heightForWidth(width) + body_height + 2 * self._scroll_area.frameWidth()
        size = QSize(
            width, min(max(height, self._requested_size.height()), available_rect.height())
        )
        if size != self._fitted_size:
            self._fitted_size = size
            self.resize(size)
            overflow = self.geometry().bottomRight() - available_rect.bottomRight()
            if self.windowHandle().isVisible() and max(overflow.x(), overflow.y()) > 0:
                self.move(self.x() - max(overflow.x(), 0), self.y() - max(overflow.y(), 0))

    def setVisible(self, visible: bool) -> None:
        if (
            visible
            and self._fitted_size.isEmpty()
            and self.testAttribute(Qt.WidgetAttribute.WA_Resized)
        ):
            self._requested_size = self.size()
        super().setVisible(visible)

    def showEvent(self, event: QShowEvent) -> None:
        self.fit_to_contents()
        super().showEvent(event)
        if self.focusWidget() is None:
            move_focus(self, forward=True)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and self.isVisible():
            self.fit_to_contents()
        return False

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self, forward=forward)

    def set_job_status(self, text: str) -> None:
        """Show `text` above the buttons, or hide that line if `text` is empty."""
        set_text_or_hide(self.job_status_label, text)

    def set_error(self, text: str) -> None:
        """Show `text` as an error above the buttons, or hide that line if `text` is empty."""
        set_text_or_hide(self.error_label, text)


class MessageDialog(Dialog):
    """A dialog that shows selectable text."""

    def __init__(
        self, parent: QWidget, title: str, text: str, ok_text: str = "OK", cancel_text: str = ""
    ) -> None:
        text_label = create_label(text, wrap=True)
        text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        super().__init__(parent, title, text_label, ok_text=ok_text, cancel_text=cancel_text)
        self.text_label = text_label
        self.ok_button.setFocus()


def show_message(parent: QWidget, title: str, text: str) -> None:
    """Open a message dialog with an OK button."""
    MessageDialog(parent, title, text).open()


def show_error(parent: QWidget, text: str) -> None:
    """Open a message dialog that shows the error `text`."""
    show_message(parent, "That did not work", text)


def confirm_action(
    parent: QWidget, title: str, text: str, ok_text: str, on_accept: Callable[[], object]
) -> None:
    """Open a confirmation dialog, and call `on_accept` if the user clicks `ok_text`."""
    dialog = MessageDialog(parent, title, text, ok_text, "Cancel")
    dialog.accepted.connect(on_accept)
    dialog.open()


def open_externally(parent: QWidget, location: Path | str) -> None:
    """Open the file, directory or URL `location` in the system's default application."""
    url = QUrl.fromLocalFile(location) if isinstance(location, Path) else QUrl(location)
    if not QDesktopServices.openUrl(url):
        show_error(parent, f"No program on this computer could open this location:\n\n{location}")


def _get_last_directory() -> Path:
    documents_directory = QStandardPaths.writableLocation(
        QStandardPaths.StandardLocation.DocumentsLocation
    )
    return Path(str(get_settings().value("folder", documents_directory)))


def _remember_directory(file_name: str) -> Path:
    """Store the parent of `file_name` as the last used directory, and return its path."""
    get_settings().setValue("folder", str(Path(file_name).parent))
    return Path(file_name)


def build_name_filter(title: str, suffixes: Iterable[str]) -> str:
    """Return a file picker's name filter for `suffixes`, followed by an "All files" entry."""
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    return f"{title} ({patterns});;All files (*)"


def prompt_open_paths(parent: QWidget, title: str, name_filter: str) -> list[Path]:
    """Prompt for existing files. `name_filter` has the form "Tables (*.csv);;All files (*)"."""
    names, _ = QFileDialog.getOpenFileNames(parent, title, str(_get_last_directory()), name_filter)
    return [_remember_directory(name) for name in names]


def prompt_open_path(parent: QWidget, title: str, name_filter: str) -> Path | None:
    """Prompt for one existing file. Return None if the user cancels."""
    name, _ = QFileDialog.getOpenFileName(parent, title, str(_get_last_directory()), name_filter)
    return _remember_directory(name) if name else None


def create_path_edit(placeholder: str, name_filter: str) -> QLineEdit:
    """Return a line edit for a file path, with a button that opens a file picker."""
    path_edit = QLineEdit(placeholderText=placeholder)
    browse_action = path_edit.addAction(
        get_icon("folder-open-outline"), path_edit.ActionPosition.TrailingPosition
    )
    browse_action.setText("Choose a file")
    browse_action.triggered.connect(
        lambda: path_edit.setText(
            str(prompt_open_path(path_edit, placeholder, name_filter) or path_edit.text())
        )
    )
    return path_edit


def prompt_directory(parent: QWidget, title: str) -> Path | None:
    """Prompt for an existing directory. Return None if the user cancels."""
    name = QFileDialog.getExistingDirectory(parent, title, str(_get_last_directory()))
    return _remember_directory(name) if name else None


def prompt_save_path(
    parent: QWidget, title: str, default_name: str, name_filter: str
) -> Path | None:
    """Prompt for a path to save to. Return None if the user cancels.

    A name without a suffix gets the suffix of `default_name`, and a number if that file exists.
    """
    suffix = Path(default_name).suffix
    initial_path = (
        _get_last_directory() / f"{sanitize_file_stem(default_name.removesuffix(suffix))}{suffix}"
    )
    name, _ = QFileDialog.getSaveFileName(parent, title, str(initial_path), name_filter)
    if not name:
        return None
    path = _remember_directory(name)
    if path.suffix:
        return path
    # The file dialog confirmed overwriting only the name as typed, so do not overwrite this one.
    target_path, number = path.with_suffix(suffix), 1
    while target_path.exists():
        number += 1
        target_path = path.with_name(f"{path.name}-{number}{suffix}")
    return target_path
