"""A row of widgets that wraps when it is too narrow for them."""

from collections.abc import Sequence
from math import ceil

from PySide6.QtCore import QEvent, QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLayout, QWidget


class ReflowGrid(QWidget):
    """Lays out `items` in the fewest rows that give each its minimum width.

    The minimum width is that of a single column, so no font makes the window scroll sideways.
    """

    def __init__(self, items: Sequence[QWidget], *, spacing: int, max_columns: int) -> None:
        super().__init__()
        self._items, self._column_count = items, 0
        # Descending, and only those counts that fill the rows evenly.
        row_counts = range(ceil(len(items) / max_columns), len(items) + 1)
        self._column_counts = sorted(
            {ceil(len(items) / row_count) for row_count in row_counts}, reverse=True
        )
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(spacing)
        self._grid.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self._set_column_count(self._column_counts[0])

    def get_item_width(self, item: QWidget, *, wrapped: bool) -> int:
        """Return the minimum width of `item`. `wrapped` says whether there are several rows."""
        return item.minimumSizeHint().width()

    def set_wrapped(self, wrapped: bool) -> None:
        """Adapt the items to one row or several. Subclasses may override this."""

    def sizeHint(self) -> QSize:
        return QSize(self._measure_width(self._column_counts[0]), self._grid.sizeHint().height())

    def minimumSizeHint(self) -> QSize:
        width = min(map(self._measure_width, self._column_counts))
        return QSize(width, self._grid.minimumSize().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_column_count()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._update_column_count()
        return super().event(event)

    def _measure_width(self, column_count: int) -> int:
        wrapped = column_count < len(self._items)
        widths = [self.get_item_width(item, wrapped=wrapped) for item in self._items]
        column_widths = (max(widths[index::column_count]) for index in range(column_count))
        return sum(column_widths) + self._grid.spacing() * (column_count - 1)

    def _update_column_count(self) -> None:
        fitting_counts = (
            count for count in self._column_counts if self._measure_width(count) <= self.width()
        )
        self._set_column_count(next(fitting_counts, self._column_counts[-1]))

    def _set_column_count(self, column_count: int) -> None:
        if column_count == self._column_count:
            return
        self._column_count = column_count
        self.set_wrapped(column_count < len(self._items))
        for index, item in enumerate(self._items):
            self._grid.removeWidget(item)
            self._grid.addWidget(item, *divmod(index, column_count))
        self.updateGeometry()
