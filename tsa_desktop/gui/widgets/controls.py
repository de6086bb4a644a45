"""Labels, buttons, combo boxes and spin boxes that always display their text as plain text.

Limitation: Qt takes a text's direction from its first letter, so a sentence that starts with a
Hebrew or Arabic name is laid out right to left.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from html import escape
from typing import Any, Literal

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont, QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QLabel,
    QLineEdit,
    QListWidget,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QWidget,
)

from tsa_desktop.domain.formatting import sanitize_text
from tsa_desktop.gui import theme

Callback = Callable[[], object]
TextRole = Literal[
    "body", "title", "heading", "strong", "statistic", "muted", "caption", "error", "success"
]
_FONT_SCALES = {"title": 1.7, "heading": 1.15, "strong": 1.0, "statistic": 1.9, "caption": 0.92}
_PREFERRED_COMBO_CHARS, _MIN_COMBO_CHARS = 44, 20


def scale_font(widget: QWidget, factor: float, *, bold: bool = False) -> None:
    """Scale the font of `widget` by `factor`, relative to the user's system font size."""
    font = widget.font()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    widget.setFont(font)


class _PlainTextLabel(QLabel):
    def __init__(self, text: str, role: TextRole) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        if role in _FONT_SCALES:
            scale_font(self, _FONT_SCALES[role], bold=role != "caption")

    def setText(self, text: str) -> None:
        super().setText(sanitize_text(text))


def create_label(text: str = "", role: TextRole = "body", *, wrap: bool = False) -> QLabel:
    """Return a plain-text label styled for `role`."""
    label = _PlainTextLabel(text, role)
    label.setWordWrap(wrap)
    return label


def set_text_or_hide(label: QLabel, text: str) -> None:
    """Show `text` in `label`, or hide `label` if `text` is empty."""
    label.setText(text)
    label.setVisible(bool(text))


class ElidedLabel(_PlainTextLabel):
    """A single-line label that elides its text instead of widening the window."""

    def __init__(self, text: str = "", role: TextRole = "body") -> None:
        super().__init__(text, role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, text)


def escape_mnemonics(text: str) -> str:
    """Escape `text` for a button, check box, tab or menu, where "&" would mark a mnemonic."""
    return sanitize_text(text).replace("&", "&&")


def format_tooltip(text: str) -> str:
    """Truncate and escape `text` for a tooltip, which Qt would otherwise parse as HTML."""
    return (
        f'<p style="white-space: pre-wrap">{escape(sanitize_text(text[:1500]))}</p>' if text else ""
    )


def format_local_time(timestamp: str) -> str:
    """Format the ISO 8601 `timestamp` in the local time zone, to the minute."""
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


class _Button(QPushButton):
    """A button that Enter clicks. Qt would ignore the key, or click the dialog's default button."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            self.click()


def create_button(
    text: str,
    on_click: Callable[[], object] | None = None,
    *,
    icon: str = "",
    role: Literal["plain", "primary", "flat"] = "plain",
) -> QPushButton:
    """Return a push button that calls `on_click`. `icon` is a Material Design icon name."""
    button = _Button(escape_mnemonics(text))
    button.setProperty("role", role)
    button.setAutoDefault(False)
    if icon:
        button.setIcon(
            theme.get_icon(icon, "#ffffff") if role == "primary" else theme.get_icon(icon)
        )
    if on_click:
        button.clicked.connect(lambda: on_click())
    return button


def create_icon_button(name: str, icon: str, on_click: Callback | None = None) -> QPushButton:
    """Return a flat button that shows only `icon`. `name` is its accessible name and tooltip."""
    button = create_button("", on_click, icon=icon, role="flat")
    button.setAccessibleName(name)
    button.setToolTip(name)
    return button


def create_menu_button(
    text: str, actions: Iterable[tuple[str, Callable[[], object]]]
) -> QPushButton:
    """Return a button with a drop-down menu of (title, callback) `actions`."""
    button = create_button(text)
    button.setProperty("menu", True)
    menu = QMenu(button)
    for title, callback in actions:
        menu.addAction(escape_mnemonics(title), callback)
    button.setMenu(menu)
    return button


class ComboBox(QComboBox):
    """A combo box of (value, title) options. `name` is its accessible name."""

    def __init__(self, name: str, options: Iterable[tuple[Any, str]] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMaxVisibleItems(20)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._values: list[Any] = []
        self.set_options(options)

    def set_options(self, options: Iterable[tuple[Any, str]]) -> None:
        """Replace the options without emitting signals, keeping the current value if possible."""
        pairs, current_value = list(options), self.value()
        self.blockSignals(True)
        self.clear()
        self._values = [value for value, _ in pairs]
        self.addItems([sanitize_text(title) for _, title in pairs])
        self.set_value(current_value)
        self.blockSignals(False)

    def value(self) -> Any:
        """Return the value of the current option, or None if there are no options."""
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def set_value(self, value: Any) -> None:
        """Select the option with `value`, or the first option if none has it."""
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)

    def sizeHint(self) -> QSize:
        """Limit the width, so that one long title does not squeeze adjacent widgets."""
        return self._limit_width(super().sizeHint(), _PREFERRED_COMBO_CHARS)

    def minimumSizeHint(self) -> QSize:
        return self._limit_width(super().minimumSizeHint(), _MIN_COMBO_CHARS)

    def _limit_width(self, size: QSize, char_count: int) -> QSize:
        return size.boundedTo(
            QSize(self.fontMetrics().averageCharWidth() * char_count, size.height())
        )

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore the wheel, so that scrolling the page cannot change the value."""
        event.ignore()


def create_line_edit(name: str, placeholder: str = "") -> QLineEdit:
    """Return a line edit that ignores drops, so that dropped files reach the window."""
    line_edit = QLineEdit(placeholderText=placeholder)
    line_edit.setAccessibleName(name)
    line_edit.setAcceptDrops(False)
    return line_edit


def create_spin_box(name: str, minimum: int, maximum: int, value: int) -> QSpinBox:
    """Return an integer spin box. `name` is its accessible name."""
    spin_box = QSpinBox()
    spin_box.setAccessibleName(name)
    spin_box.setRange(minimum, maximum)
    spin_box.setValue(value)
    spin_box.setGroupSeparatorShown(True)
    return spin_box


def create_seed_spin_box(name: str = "Seed", value: int = 0) -> QSpinBox:
    """Return a spin box for a random seed."""
    spin_box = create_spin_box(name, 0, 2**31 - 1, value)
    spin_box.setToolTip("The random seed. The same seed gives the same result.")
    return spin_box


def get_checked_texts(list_widget: QListWidget) -> tuple[str, ...]:
    """Return the texts of the checked items in `list_widget`."""
    items = map(list_widget.item, range(list_widget.count()))
    return tuple(item.text() for item in items if item.checkState() is Qt.CheckState.Checked)
