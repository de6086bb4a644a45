"""A read-only table view of plain-text cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tsa_desktop.domain.formatting import format_cell, sanitize_text
from tsa_desktop.domain.tasks import Label, Task, capitalize_first
from tsa_desktop.gui import theme
from tsa_desktop.gui.widgets.controls import format_tooltip

ModelIndex = QModelIndex | QPersistentModelIndex
_PADDING, _DOT_DIAMETER = 10, 9
_DOT_WIDTH = _DOT_DIAMETER + 7  # Includes the gap before the text.
_MAX_CELL_CHARS, _MAX_MEASURED_ROWS, _MIN_COLUMN_CHARS = 400, 100, 24
_MAX_HEAT_ALPHA = 0.55  # Text stays legible at this opacity of the accent, in both schemes.


@dataclass(frozen=True)
class Cell:
    """A cell. `dot` colours a marker before the text; `heat` (0 to 1) shades the background."""

    text: str
    dot: str = ""
    heat: float = 0.0
    muted: bool = False
    tooltip: str = ""


def build_label_cell(label: Label, note: str = "") -> Cell:
    """Return a cell with the title and colour of `label`, followed by `note`."""
    return Cell(f"{label.title}  {note}".rstrip(), dot=label.colour)


def build_label_name_cell(task: Task, label_name: str | None) -> Cell:
    """Return a cell for `label_name`, with its colour if `task` has that label."""
    if label_name is None:
        return Cell("No label", muted=True)
    if label_name in task.label_names:
        return build_label_cell(task.get_label(label_name))
    return Cell(capitalize_first(label_name))


def _to_cell(value: object) -> Cell:
    return value if isinstance(value, Cell) else Cell(format_cell(value))


class _TableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.headers: list[str] = []
        self.rows: Sequence[Sequence[object]] = ()

    def rowCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: ModelIndex | None = None) -> int:
        return len(self.headers)

    def get_cell(self, index: ModelIndex) -> Cell:
        return _to_cell(self.rows[index.row()][index.column()])

    def get_alignment(self, column: int) -> Qt.AlignmentFlag:
        alignment_by_prefix = {">": Qt.AlignmentFlag.AlignRight, "^": Qt.AlignmentFlag.AlignHCenter}
        horizontal = alignment_by_prefix.get(self.headers[column][:1], Qt.AlignmentFlag.AlignLeft)
        return horizontal | Qt.AlignmentFlag.AlignVCenter

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole):
            return self.get_cell(index).text
        if role == Qt.ItemDataRole.ToolTipRole:
            cell = self.get_cell(index)
            return format_tooltip(cell.tooltip or (cell.text if len(cell.text) > 30 else ""))
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headers):
            return None
        header = sanitize_text(self.headers[section])
        if role == Qt.ItemDataRole.DisplayRole:
            return header[1:] if header[:1] in "<>^" else header
        return self.get_alignment(section) if role == Qt.ItemDataRole.TextAlignmentRole else None


class _CellDelegate(QStyledItemDelegate):
    """Paints a cell in one call. Qt's default delegate would call `data` seven times per cell."""

    def __init__(self, table: Table, model: _TableModel) -> None:
        super().__init__(table)
        self._table, self._model = table, model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        cell, colours = self._model.get_cell(index), theme.get_colours()
        rect: QRect = option.rect
        text_colour = colours.muted if cell.muted else colours.text
        painter.save()
        if self._table.selectionModel().isSelected(index):
            painter.fillRect(rect, QColor(colours.selected))
        if cell.heat > 0:
            heat_colour = QColor(colours.accent)
            heat_colour.setAlphaF(min(cell.heat, 1.0) * _MAX_HEAT_ALPHA)
            painter.fillRect(rect.adjusted(1, 1, -1, -2), heat_colour)
        if index.row() < len(self._model.rows) - 1:
            painter.fillRect(rect.left(), rect.bottom(), rect.width(), 1, QColor(colours.border))
        rect = rect.adjusted(_PADDING, 0, -_PADDING, 0)
        if cell.dot:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(cell.dot))
            painter.drawEllipse(
                rect.left(),
                rect.center().y() - _DOT_DIAMETER // 2 + 1,
                _DOT_DIAMETER,
                _DOT_DIAMETER,
            )
            rect.setLeft(rect.left() + _DOT_WIDTH)
        text = " ".join(sanitize_text(cell.text[:_MAX_CELL_CHARS]).splitlines())
        text = option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
        painter.setPen(QColor(text_colour))
        painter.drawText(rect, self._model.get_alignment(index.column()), text)
        painter.restore()


class Table(QTableView):
    """A read-only table. A cell is a Cell, number, string or None, and rows may be a lazy sequence.

    A header's prefix aligns its column: ">" right, "^" centre, and "<" left, which protects a
    user-supplied header from being read as a prefix. `stretch_column` takes the spare width; with
    None all columns share it, and with -1 none does. With `fit_rows` the table is as tall as its
    rows, and is not selectable unless `selectable` is true.
    """

    row_selected = Signal(int)
    row_activated = Signal(int)

    def __init__(
        self,
        name: str,
        headers: Sequence[str] = (),
        *,
        stretch_column: int | None = 0,
        fit_rows: bool = False,
        selectable: bool | None = None,
    ) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._model, self._stretch_column, self._fits_rows = _TableModel(), stretch_column, fit_rows
        self._column_widths: dict[int, int] = {}
        self._content_height = 0
        self._model.setParent(self)
        self.setModel(self._model)
        self.setItemDelegate(_CellDelegate(self, self._model))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self._set_selectable(not fit_rows if selectable is None else selectable)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        if fit_rows:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.selectionModel().currentRowChanged.connect(
            lambda current: self.row_selected.emit(current.row())
        )
        self.activated.connect(lambda index: self.row_activated.emit(index.row()))
        self.horizontalScrollBar().rangeChanged.connect(self._update_height)
        self.set_rows((), headers)

    def set_rows(
        self, rows: Sequence[Sequence[object]], headers: Sequence[str] | None = None
    ) -> None:
        """Replace the rows, and the `headers` if given, and fit the columns to their contents."""
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.headers = self._model.headers if headers is None else list(headers)
        self._model.endResetModel()
        header_view, metrics = self.horizontalHeader(), self.fontMetrics()
        sample_rows = [rows[index] for index in range(min(len(rows), _MAX_MEASURED_ROWS))]
        self._column_widths = {}
        for column, header in enumerate(self._model.headers):
            if self._stretch_column in (None, column):
                header_view.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
                continue
            cells = {Cell(f"{header} "), *(_to_cell(row[column]) for row in sample_rows)}
            width = max(
                metrics.horizontalAdvance(cell.text[:40]) + (_DOT_WIDTH if cell.dot else 0)
                for cell in cells
            )
            header_view.setSectionResizeMode(column, QHeaderView.ResizeMode.Interactive)
            self._column_widths[column] = width + 2 * _PADDING + 4
        self._distribute_width()
        if self._fits_rows:
            rows_height = len(rows) * self.verticalHeader().defaultSectionSize()
            self._content_height = metrics.height() + 20 + rows_height
            self._update_height()

    def _set_selectable(self, selectable: bool) -> None:
        mode = self.SelectionMode
        self.setSelectionMode(mode.SingleSelection if selectable else mode.NoSelection)

    def _distribute_width(self) -> None:
        """Narrow the widest columns until the stretch column has its minimum width."""
        max_width = max(self._column_widths.values(), default=0)
        char_width = self.fontMetrics().averageCharWidth()
        available_width = self.viewport().width() - _MIN_COLUMN_CHARS * char_width
        while (
            self._stretch_column != -1
            and max_width > _MIN_COLUMN_CHARS * char_width
            and sum(min(width, max_width) for width in self._column_widths.values())
            > available_width
        ):
            max_width -= char_width
        for column, width in self._column_widths.items():
            self.setColumnWidth(column, min(width, max_width))

    def _update_height(self) -> None:
        """Add the height of a horizontal scroll bar, so that it does not cover the last row."""
        if self._content_height:
            scroll_bar = self.horizontalScrollBar()
            scroll_bar_height = scroll_bar.sizeHint().height() if scroll_bar.maximum() else 0
            self.setFixedHeight(self._content_height + scroll_bar_height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._stretch_column != -1 and event.size().width() != event.oldSize().width():
            self._distribute_width()
        super().resizeEvent(event)

    def set_rows_compact(
        self,
        rows: Sequence[Sequence[object]],
        max_visible_rows: int,
        *,
        headers: Sequence[str] | None = None,
        selectable: bool = False,
    ) -> None:
        """Call `set_rows`, and fit the table's height to at most `max_visible_rows` rows.

        Selection is disabled unless `selectable` is true.
        """
        self.set_rows(rows, headers)
        self._set_selectable(selectable)
        rows_height = (
            min(len(rows), max_visible_rows + 0.5) * self.verticalHeader().defaultSectionSize()
        )
        self._content_height = self.fontMetrics().height() + 22 + int(rows_height)
        self._update_height()
        policy = Qt.ScrollBarPolicy
        needs_scrolling = len(rows) > max_visible_rows
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if needs_scrolling else policy.ScrollBarAlwaysOff
        )

    def get_cell_texts(self) -> list[list[str]]:
        """Return the text of every cell, row by row."""
        return [[_to_cell(value).text for value in row] for row in self._model.rows]

    def get_selected_rows(self) -> list[int]:
        """Return the indices of the selected rows in ascending order."""
        return sorted(index.row() for index in self.selectionModel().selectedRows())

    def sizeHint(self) -> QSize:
        return QSize(420, 240)
