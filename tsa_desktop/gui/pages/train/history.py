"""Charts of a neural network's training history, for a running job or a finished model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, floor, log10

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.training_history import SearchHistory, TrainingHistory
from tsa_desktop.gui import theme
from tsa_desktop.gui.widgets.charts import Bar, BarChart
from tsa_desktop.gui.widgets.controls import create_label
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    create_column,
    create_panel,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Table

_ALIGN_VCENTER = Qt.AlignmentFlag.AlignVCenter
_MAX_Y_INTERVALS = 4
_MAX_X_TICKS = 8
_GRID_COLUMN_STEP = 32

_MAX_VISIBLE_TRIALS = 6
_MIN_AXIS_EPOCHS = 5
_HISTORY_LEGEND = (
    "An epoch is one pass over the training tweets. Loss falls as the predictions improve, and "
    "validation measures it on tweets that the network is not trained on."
)


@dataclass(frozen=True)
class Series:
    """One named series of a `LineChart`.

    If `is_primary`, it is drawn in the accent colour. If not `has_line`, only its points are drawn.
    """

    name: str
    values: Sequence[float]
    is_primary: bool = False
    has_line: bool = True


def _round_up_step(min_step: float) -> float:
    """Return the smallest step of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    magnitude = 10.0 ** floor(log10(min_step))
    return next(
        multiplier * magnitude for multiplier in (1, 2, 5, 10) if multiplier * magnitude >= min_step
    )


class LineChart(QWidget):
    """Plots series at x = 1, 2, 3 and so on, and circles one point of the primary series."""

    def __init__(self, accessible_name: str, x_title: str) -> None:
        super().__init__()
        self._x_title = x_title
        self._marked_x = 0
        self._x_count = 0
        self.series: Sequence[Series] = ()
        self.setAccessibleName(accessible_name)
        self.setMinimumSize(240, self.fontMetrics().height() * 11)

    def set_series(self, series: Sequence[Series], marked_x: int, min_x_count: int = 0) -> None:
        """Plot `series`, and circle the primary series at `marked_x`, which counts from 1.

        `min_x_count` reserves space on the x axis for values that are still to come.
        """
        self.series = series
        self._marked_x = marked_x
        self._x_count = max(min_x_count, len(series[0].values))
        self.setAccessibleDescription(
            "; ".join(f"{line.name}: {line.values[-1]:.3f}" for line in series)
        )
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.series:
            return
        colours = theme.get_colours()
        line_height = self.fontMetrics().height()
        all_values = [value for series in self.series for value in series.values]
        step = _round_up_step(max((max(all_values) - min(all_values)) / _MAX_Y_INTERVALS, 0.001))
        min_level = floor(min(all_values) / step)
        max_level = max(ceil(max(all_values) / step), min_level + 1)
        plot_rect = QRectF(self.rect()).adjusted(
            2.8 * line_height, line_height / 2, 0, -2.8 * line_height
        )

        def map_to_plot(position: int, value: float) -> QPointF:
            x_fraction = (position - 0.5) / self._x_count
            y_fraction = (value / step - min_level) / (max_level - min_level)
            return QPointF(
                plot_rect.left() + x_fraction * plot_rect.width(),
                plot_rect.bottom() - y_fraction * plot_rect.height(),
            )

        with QPainter(self) as painter:

            def draw_text(x: float, y: float, text: str, anchor: float = 0.5) -> None:
                width = self.fontMetrics().horizontalAdvance(text)
                painter.setPen(QColor(colours.muted))
                text_rect = QRectF(x - anchor * width, y - line_height / 2, width + 2, line_height)
                painter.drawText(text_rect, _ALIGN_VCENTER, text)

            for level in range(min_level, max_level + 1):
                grid_y = round(map_to_plot(0, level * step).y())
                painter.fillRect(
                    QRectF(plot_rect.left(), grid_y, plot_rect.width(), 1), QColor(colours.border)
                )
                draw_text(
                    plot_rect.left() - 8,
                    grid_y,
                    f"{level * step:.{max(0, -floor(log10(step)))}f}",
                    1,
                )
            tick_step = round(_round_up_step(max(self._x_count / _MAX_X_TICKS, 1)))
            for position in range(tick_step, self._x_count + 1, tick_step):
                draw_text(
                    map_to_plot(position, 0).x(),
                    plot_rect.bottom() + 0.8 * line_height,
                    str(position),
                )
            x = plot_rect.left()
            y = self.height() - 0.6 * line_height
            draw_text(plot_rect.right() - 2, y, self._x_title, 1)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for series in self.series:
                points = [
                    map_to_plot(position, value) for position, value in enumerate(series.values, 1)
                ]
                self._draw_series(painter, series, [QPointF(x, y), QPointF(x + line_height, y)])
                self._draw_series(painter, series, points)
                if series.is_primary:
                    painter.setPen(QPen(QColor(colours.link), 1.5))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.drawEllipse(points[min(self._marked_x, len(points)) - 1], 6.5, 6.5)
                draw_text(x + 1.5 * line_height, y, series.name, 0)
                x += 2.8 * line_height + self.fontMetrics().horizontalAdvance(series.name)

    def _draw_series(self, painter: QPainter, series: Series, points: list[QPointF]) -> None:
        colour = QColor(
            theme.get_colours().link if series.is_primary else theme.get_colours().disabled
        )
        if series.has_line:
            pen_style = Qt.PenStyle.SolidLine if series.is_primary else Qt.PenStyle.DashLine
            painter.setPen(QPen(colour, 2, pen_style))
            painter.drawPolyline(points)
        if not series.has_line or self._x_count <= 2 * _MAX_X_TICKS:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            for point in points:
                painter.drawEllipse(point, 2.8, 2.8)


class FeatureMaskGrid(QWidget):
    """A grid with one cell per feature, highlighted if the feature is selected."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Features kept")
        self.feature_mask: Sequence[bool] = ()

    def set_feature_mask(self, feature_mask: Sequence[bool]) -> None:
        """Show `feature_mask`, which is true for each selected feature."""
        self.feature_mask = feature_mask
        self._column_count = _GRID_COLUMN_STEP * max(2, ceil(len(feature_mask) / 1024))
        self._row_count = ceil(len(feature_mask) / self._column_count)
        self.setFixedHeight(min(self._row_count, 10) * round(0.8 * self.fontMetrics().height()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        with QPainter(self) as painter:
            for index, is_selected in enumerate(self.feature_mask):
                width = self.width() / self._column_count
                height = self.height() / self._row_count
                row_index, column_index = divmod(index, self._column_count)
                cell_rect = QRectF(column_index * width, row_index * height, width - 2, height - 2)
                painter.fillRect(
                    cell_rect, QColor(colours.accent if is_selected else colours.border)
                )


class SearchCard(Card):
    """Shows the trials of one search as a chart and as a ranked table."""

    def __init__(self) -> None:
        self.chart = LineChart("Each trial's score", "Trial")
        self.table = Table("Trials, best first", stretch_column=-1)
        self.summary_label = create_label(role="caption", wrap=True)
        super().__init__(
            "Search", create_row((self.chart, 1), self.table, spacing=24), self.summary_label
        )
        self._search: SearchHistory | None = None

    def set_search(self, search: SearchHistory) -> None:
        """Show `search`, unless it is already shown."""
        if search == self._search:
            return
        self._search = search
        scores = [trial.score for trial in search.attempts]
        header, rows = search.table
        self.title_label.setText(search.title)
        self.summary_label.setText(search.summary)
        trial_series = Series(capitalize_first(search.measure), scores, has_line=False)
        best_series = Series("Best so far", list(accumulate(scores, max)), is_primary=True)
        self.chart.set_series((trial_series, best_series), search.best_index + 1, search.planned)
        self.table.set_rows_compact(
            [rows[index] for index in search.ranked_indices],
            _MAX_VISIBLE_TRIALS,
            headers=[f">{title}" for title in header],
        )
        scroll_bar_width = self.table.verticalScrollBar().sizeHint().width()
        self.table.setFixedWidth(self.table.horizontalHeader().length() + scroll_bar_width + 4)


class HistoryView(QWidget):
    """Shows a network's training curves, attention weights, searches and selected features."""

    def __init__(self) -> None:
        super().__init__()
        self.loss_chart = LineChart("Loss", "Epoch")
        self.accuracy_chart = LineChart("Accuracy", "Epoch")
        self.summary_label = create_label(role="caption", wrap=True)
        self._selection_label = create_label(role="caption", wrap=True)
        self._accuracy_card = Card("Accuracy", self.accuracy_chart)
        curves_row = create_row(
            (Card("Loss", self.loss_chart), 1), (self._accuracy_card, 1), spacing=14
        )
        self._curves_panel = create_panel(create_column(curves_row, self.summary_label, spacing=8))
        self.attention_chart = BarChart("Attention per group")
        self.feature_mask_grid = FeatureMaskGrid()
        description = "Each group's mean share of the fused vector, on validation data."
        self._attention_card = Card(
            "Attention", self.attention_chart, create_label(description, "caption", wrap=True)
        )
        self._features_card = Card("Features kept", self.feature_mask_grid, self._selection_label)
        self.search_cards: list[SearchCard] = []
        self._searches_layout = create_column()
        self.setLayout(
            create_column(
                self._curves_panel, self._attention_card, self._searches_layout, self._features_card
            )
        )
        self.set_history(TrainingHistory())

    def set_history(self, history: TrainingHistory) -> None:
        """Show `history`, and hide the sections for which it has no data."""
        self._curves_panel.setVisible(bool(history.epochs))
        if history.epochs:
            self._accuracy_card.title_label.setText(capitalize_first(history.measure))
            self.summary_label.setText(f"{history.summary} {_HISTORY_LEGEND}")
            for chart, metric in ((self.loss_chart, "loss"), (self.accuracy_chart, "accuracy")):
                training_values, validation_values = (
                    [getattr(epoch, name) for epoch in history.epochs]
                    for name in (metric, f"validation_{metric}")
                )
                series = (
                    Series("Training", training_values),
                    Series("Validation", validation_values, is_primary=True),
                )
                chart.set_series(series, history.kept_epoch, _MIN_AXIS_EPOCHS)
        self._attention_card.setVisible(bool(history.attention))
        attention_weights = history.attention.items()
        colour = theme.get_colours().accent
        self.attention_chart.set_bars(
            [Bar(name, weight, colour, f"{weight:.1%}") for name, weight in attention_weights]
        )
        self._features_card.setVisible(bool(history.features))
        self.feature_mask_grid.set_feature_mask(history.features)
        self._selection_label.setText(history.feature_selection_text)
        while len(self.search_cards) < len(history.searches):
            self.search_cards.append(SearchCard())
            self._searches_layout.addWidget(self.search_cards[-1])
        for index, card in enumerate(self.search_cards):
            card.setVisible(index < len(history.searches))
            if index < len(history.searches):
                card.set_search(history.searches[index])


class LiveTrainingTab(QWidget):
    """Shows a network's training history while its job runs."""

    def __init__(self) -> None:
        super().__init__()
        self.estimate_label = create_label(wrap=True)
        self.history_view = HistoryView()
        self._waiting_label = create_label(
            "The curves appear once the tweets have been read.", "muted"
        )
        content = create_column(
            self.estimate_label,
            self._waiting_label,
            self.history_view,
            STRETCH,
            margins=(0, 14, 0, 0),
        )
        self.setLayout(create_column(create_scroll_area(content)))

    def start_run(self, estimate_text: str) -> None:
        """Clear the history, and show `estimate_text` for the run that is starting."""
        self.estimate_label.setText(estimate_text)
        self.set_history(TrainingHistory())

    def set_history(self, history: TrainingHistory) -> None:
        """Show the `history` of the run so far."""
        self._waiting_label.setVisible(not history.epochs)
        self.history_view.set_history(history)
