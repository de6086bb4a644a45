"""A chart of macro F1 against the size of a training set or a lexicon."""

from collections.abc import Sequence
from math import ceil, floor

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.evaluation import CurvePoint
from tsa_desktop.gui import theme

_ALIGN_CENTER = Qt.AlignmentFlag.AlignCenter


class CurveChart(QWidget):
    """Plots macro F1 and its confidence band against a count of `unit`.

    The points are evenly spaced, since each has twice the count of the previous one.
    """

    def __init__(self, unit: str = "labels", x_title: str = "Labels trained on") -> None:
        super().__init__()
        self._unit = unit
        self._x_title = x_title
        self.setAccessibleName(f"Macro F1 by number of {unit}")
        self.setMinimumHeight(self.fontMetrics().height() * 12)
        self.points: Sequence[CurvePoint] = ()

    def set_points(self, points: Sequence[CurvePoint]) -> None:
        """Plot `points`, and describe them for screen readers."""
        self.points = points
        descriptions = (f"{point.labels:,} {self._unit}: {point.macro_f1:.3f}" for point in points)
        self.setAccessibleDescription("; ".join(descriptions))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.points:
            return
        colours = theme.get_colours()
        line_height = self.fontMetrics().height()
        plot_rect = QRectF(self.rect()).adjusted(
            2.5 * line_height, 1.5 * line_height, 0, -3 * line_height
        )
        min_tenth = floor(10 * min(curve_point.lowest for curve_point in self.points))
        max_tenth = max(
            ceil(10 * max(curve_point.highest for curve_point in self.points)), min_tenth + 1
        )

        def map_to_plot(index: float, value: float) -> QPointF:
            x_fraction = (index + 0.5) / len(self.points)
            y_fraction = (10 * value - min_tenth) / (max_tenth - min_tenth)
            return QPointF(
                plot_rect.left() + x_fraction * plot_rect.width(),
                plot_rect.bottom() - y_fraction * plot_rect.height(),
            )

        with QPainter(self) as painter:

            def draw_text(x: float, y: float, text: str, colour: str = colours.muted) -> None:
                painter.setPen(QColor(colour))
                painter.drawText(
                    QRectF(x - 200, y - line_height / 2, 400, line_height), _ALIGN_CENTER, text
                )

            for tenth in range(min_tenth, max_tenth + 1):
                y = map_to_plot(0, tenth / 10).y()
                painter.fillRect(
                    QRectF(plot_rect.left(), y, plot_rect.width(), 1), QColor(colours.border)
                )
                draw_text(line_height, y, f"{tenth / 10:.1f}")
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            accent = QColor(colours.accent)
            band_colour = QColor(colours.accent)
            band_colour.setAlphaF(0.16)
            indexed_points = list(enumerate(self.points))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(band_colour)
            upper_edge = [
                map_to_plot(index, curve_point.highest) for index, curve_point in indexed_points
            ]
            painter.drawPolygon(
                upper_edge
                + [
                    map_to_plot(index, curve_point.lowest)
                    for index, curve_point in reversed(indexed_points)
                ]
            )
            painter.setPen(QPen(accent, 2))
            painter.drawPolyline(
                [map_to_plot(index, curve_point.macro_f1) for index, curve_point in indexed_points]
            )
            painter.setBrush(accent)
            for index, curve_point in indexed_points:
                position = map_to_plot(index, curve_point.macro_f1)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.drawEllipse(position, 4.5, 4.5)
                draw_text(
                    position.x(),
                    position.y() - line_height,
                    f"{curve_point.macro_f1:.3f}",
                    colours.text,
                )
                draw_text(position.x(), plot_rect.bottom() + line_height, f"{curve_point.labels:,}")
            draw_text(plot_rect.center().x(), plot_rect.bottom() + 2.3 * line_height, self._x_title)
