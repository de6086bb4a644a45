"""Buttons for the labels of a task."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

from tsa_desktop.domain.tasks import Label, Task
from tsa_desktop.gui import theme
from tsa_desktop.gui.widgets.controls import format_tooltip
from tsa_desktop.gui.widgets.reflow import ReflowGrid

_MAX_COLUMNS = 5
# A longer title may be elided; the tooltip then shows it in full.
_MAX_TITLE_LENGTH = 30


class LabelButton(QAbstractButton):
    """A button that shows a label's shortcut key on a coloured chip, above the label's title.

    `is_selected` highlights it as the current choice, `is_compact` puts the chip beside the title,
    and `is_short` reduces the vertical padding.
    """

    def __init__(self, label: Label) -> None:
        super().__init__()
        self.label = label
        self.is_selected = False
        self.is_compact = False
        self.is_short = False
        self.setAccessibleName(f"{label.title}, key {label.key}")
        self.setToolTip(format_tooltip(label.title) if len(label.title) > _MAX_TITLE_LENGTH else "")
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def get_minimum_width(self, *, compact: bool) -> int:
        """Return the width that shows the whole title, in the `compact` or the normal layout."""
        metrics = self.fontMetrics()
        title_width = metrics.horizontalAdvance(self.label.title[:_MAX_TITLE_LENGTH])
        return title_width + (metrics.height() + 24 if compact else 12)

    def get_visible_title(self) -> str:
        """Return the title as it is painted at the current width."""
        width = int(self._get_title_rect().width())
        return self.fontMetrics().elidedText(self.label.title, Qt.TextElideMode.ElideRight, width)

    def sizeHint(self) -> QSize:
        line_height = self.fontMetrics().height()
        if self.is_compact:
            height = line_height + 14 if self.is_short else 2 * line_height + 6
        else:
            height = line_height * (3 if self.is_short else 4) + 6
        return QSize(max(line_height * 6, self.get_minimum_width(compact=self.is_compact)), height)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.get_minimum_width(compact=self.is_compact), self.sizeHint().height())

    def _get_chip_rect(self) -> QRectF:
        line_height = self.fontMetrics().height()
        side_length = line_height + 6
        if self.is_compact:
            return QRectF(6, (self.height() - side_length) / 2, side_length, side_length)
        return QRectF(
            (self.width() - side_length) / 2,
            line_height * (0.35 if self.is_short else 0.65),
            side_length,
            side_length,
        )

    def _get_title_rect(self) -> QRectF:
        button_rect = QRectF(self.rect())
        chip_rect = self._get_chip_rect()
        if self.is_compact:
            return button_rect.adjusted(chip_rect.right() + 5, 0, -5, 0)
        return button_rect.adjusted(5, chip_rect.bottom() + 1, -5, -3)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        label_colour = QColor(self.label.colour)
        button_rect = QRectF(self.rect()).adjusted(1, 1, -1, -1)
        chip_rect = self._get_chip_rect()
        tint = QColor(label_colour)
        if self.is_selected or self.isDown():
            tint.setAlphaF(0.22)
        else:
            tint.setAlphaF(0.1 if self.underMouse() else 0)
        alignment = Qt.AlignmentFlag.AlignLeft if self.is_compact else Qt.AlignmentFlag.AlignHCenter
        alignment |= Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(
                QPen(label_colour, 2) if self.is_selected else QPen(QColor(colours.outline), 1)
            )
            for fill in (QColor(colours.surface), tint):
                painter.setBrush(fill)
                painter.drawRoundedRect(button_rect, 9, 9)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(label_colour)
            painter.drawRoundedRect(chip_rect, 6, 6)
            painter.setPen(QColor("#ffffff" if label_colour.lightnessF() < 0.55 else "#14181f"))
            painter.drawText(chip_rect, Qt.AlignmentFlag.AlignCenter, self.label.key.upper())
            painter.setPen(QColor(colours.text))
            painter.drawText(self._get_title_rect(), alignment, self.get_visible_title())


class LabelButtonGrid(ReflowGrid):
    """A row of label buttons, or several rows of compact ones if the titles do not fit.

    Clicking a button calls `on_clicked` with the label's name.
    """

    def __init__(self, task: Task, on_clicked: Callable[[str], object]) -> None:
        self.buttons = [LabelButton(label) for label in task.labels]
        super().__init__(self.buttons, spacing=6, max_columns=_MAX_COLUMNS)
        for button in self.buttons:
            button.clicked.connect(lambda _checked=False, name=button.label.name: on_clicked(name))

    def get_item_width(self, item: QWidget, *, wrapped: bool) -> int:
        assert isinstance(item, LabelButton)
        return item.get_minimum_width(compact=wrapped)

    def set_wrapped(self, wrapped: bool) -> None:
        for button in self.buttons:
            button.is_compact = wrapped
            button.updateGeometry()
            button.update()

    def set_short(self, is_short: bool) -> None:
        """Reduce the buttons' height if `is_short`, and otherwise restore it."""
        for button in self.buttons:
            button.is_short = is_short
            button.updateGeometry()

    def select_label(self, label_name: str | None) -> None:
        """Highlight the button for `label_name`, or no button if it is None."""
        for button in self.buttons:
            if button.is_selected != (button.label.name == label_name):
                button.is_selected = not button.is_selected
                button.update()
