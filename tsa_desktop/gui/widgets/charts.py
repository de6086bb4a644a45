"""Small charts drawn with QPainter, and the style of the charts that matplotlib renders.

QPainter avoids the delay of importing matplotlib.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.comparisons import ChartStyle
from tsa_desktop.domain.formatting import sanitize_text
from tsa_desktop.domain.tasks import Label
from tsa_desktop.gui import theme
from tsa_desktop.gui.widgets.keyboard import ACTIVATION_KEYS, ARROW_KEY_STEPS

CHART_REDRAW_DELAY_MS = 120
_CHART_FONT_POINTS = 9
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def build_chart_style(widget: QWidget, width: int, height: int) -> ChartStyle:
    """Return the style for a matplotlib chart of `width` by `height` pixels in `widget`."""
    colours = theme.get_colours()
    # Choose the DPI so that the chart's text matches the window's font size.
    dpi = widget.fontInfo().pixelSize() * 72 / _CHART_FONT_POINTS * 0.92
    size = width / dpi, height / dpi, dpi * widget.devicePixelRatioF()
    return ChartStyle(*size, colours.surface, colours.text, colours.border, colours.accent)


@dataclass(frozen=True)
class Bar:
    """A bar. `extra` is a paler segment after `value`; `text` replaces the count and share."""

    name: str
    value: float
    colour: str
    text: str = ""
    extra: float = 0.0


def build_label_bars(labels: Sequence[Label], counts: Mapping[str, int]) -> list[Bar]:
    """Return a bar for each of `labels`, in its colour, with its value from `counts`."""
    return [Bar(label.title, counts.get(label.name, 0), label.colour) for label in labels]


class BarChart(QWidget):
    """A horizontal bar chart. A click, or Enter if `clickable`, emits `clicked` with an index."""

    clicked = Signal(int)

    def __init__(self, name: str, *, clickable: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumWidth(260)
        self.bars: Sequence[Bar] = ()
        self._current_index = 0
        if clickable:
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def set_bars(self, bars: Sequence[Bar], maximum: float = 0.0) -> None:
        """Show `bars`. `maximum` is the value at full width, by default that of the longest bar."""
        self.bars, self._maximum = bars, maximum
        self._current_index %= len(bars) or 1
        self.setFixedHeight(len(bars) * self._get_row_height())
        pairs = zip(bars, self._format_values(), strict=True)
        self.setAccessibleDescription("; ".join(f"{bar.name}: {text}" for bar, text in pairs))
        self.update()

    def _get_row_height(self) -> int:
        return self.fontMetrics().height() + 12

    def _format_values(self) -> list[str]:
        total = sum(bar.value for bar in self.bars) or 1
        return [bar.text or f"{bar.value:,.0f}  ·  {bar.value / total:.0%}" for bar in self.bars]

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.bars:
            return
        colours = theme.get_colours()
        metrics = self.fontMetrics()
        row_height = self._get_row_height()
        value_texts = self._format_values()
        name_width = max(metrics.horizontalAdvance(bar.name) for bar in self.bars) + 2
        name_width = min(name_width, self.width() // 3)
        track_width = (
            self.width() - name_width - max(map(metrics.horizontalAdvance, value_texts)) - 28
        )
        maximum = self._maximum or max(bar.value + bar.extra for bar in self.bars) or 1
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, (bar, value_text) in enumerate(zip(self.bars, value_texts, strict=True)):
                row_rect = QRectF(0, index * row_height, self.width(), row_height)
                if self.hasFocus() and index == self._current_index:
                    painter.setPen(QColor(colours.accent))
                    painter.setBrush(QColor(colours.selected))
                    painter.drawRoundedRect(
                        QRectF(
                            name_width + 9, row_rect.top() + 2, track_width + 10, row_height - 4
                        ),
                        4,
                        4,
                    )
                painter.setPen(QColor(colours.text))
                name = metrics.elidedText(
                    sanitize_text(bar.name), Qt.TextElideMode.ElideRight, name_width
                )
                painter.drawText(row_rect, _ALIGN_LEFT, name)
                painter.setPen(QColor(colours.muted))
                painter.drawText(row_rect, _ALIGN_RIGHT, value_text)
                painter.setPen(Qt.PenStyle.NoPen)
                extra_colour = QColor(bar.colour)
                extra_colour.setAlphaF(0.35)
                for value, colour in (
                    (maximum, QColor(colours.window)),
                    (bar.value + bar.extra, extra_colour),
                    (bar.value, QColor(bar.colour)),
                ):
                    width = max(track_width * value / maximum, 2) if value > 0 else 0
                    painter.setBrush(colour)
                    painter.drawRoundedRect(
                        QRectF(name_width + 14, row_rect.top() + 7, width, row_height - 14), 3, 3
                    )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if self.bars and key in ARROW_KEY_STEPS:
            self._current_index = (self._current_index + ARROW_KEY_STEPS[key]) % len(self.bars)
            self.update()
        elif self.bars and key in ACTIVATION_KEYS:
            self.clicked.emit(self._current_index)
        else:
            super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        index = int(event.position().y() // self._get_row_height())
        if 0 <= index < len(self.bars):
            self.clicked.emit(index)


class Histogram(QWidget):
    """A histogram with `ticks` spaced evenly along its horizontal axis."""

    def __init__(self, name: str, ticks: Sequence[str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumHeight(130)
        self._ticks = ticks
        self.bars: Sequence[Bar] = ()

    def set_bars(self, bars: Sequence[Bar]) -> None:
        """Show `bars`, one for each bin."""
        self.bars = bars
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, line_height = theme.get_colours(), self.fontMetrics().height()
        baseline, left, plot_width = self.height() - line_height - 6, 12, self.width() - 24
        max_value = max((bar.value for bar in self.bars), default=0) or 1
        with QPainter(self) as painter:
            for index, bar in enumerate(self.bars):
                width = plot_width / len(self.bars)
                height = (baseline - line_height) * bar.value / max_value
                height = max(height, 1) if bar.value else 0
                bar_rect = QRectF(left + index * width + 1, baseline - height, width - 2, height)
                painter.fillRect(bar_rect, QColor(bar.colour))
                if bar.value == max_value:
                    painter.setPen(QColor(colours.muted))
                    value_rect = QRectF(bar_rect.center().x() - 50, 0, 100, line_height)
                    painter.drawText(value_rect, Qt.AlignmentFlag.AlignCenter, f"{max_value:,.0f}")
            painter.fillRect(left, baseline, plot_width, 1, QColor(colours.outline))
            painter.setPen(QColor(colours.muted))
            for index, tick in enumerate(self._ticks):
                tick_x = left + plot_width * index / (len(self._ticks) - 1)
                tick_rect = QRectF(tick_x - 30, baseline + 4, 60, line_height)
                painter.drawText(tick_rect, Qt.AlignmentFlag.AlignCenter, tick)
