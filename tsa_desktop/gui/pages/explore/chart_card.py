"""The interactive chart card, and the dialog that lists the tweets counted in a chart point."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from tsa_desktop.domain.charts import (
    CHART_KINDS,
    ChartPoint,
    FacetValue,
    HitBox,
    RenderedChart,
    View,
)
from tsa_desktop.domain.comparisons import ChartStyle
from tsa_desktop.domain.formatting import sanitize_text
from tsa_desktop.domain.tweets import TweetFilter, TweetPage
from tsa_desktop.gui import theme
from tsa_desktop.gui.pages.explore.state import ExploreState
from tsa_desktop.gui.pages.tweets.table import TWEET_COLUMN_TITLES, build_tweet_cells
from tsa_desktop.gui.widgets.charts import CHART_REDRAW_DELAY_MS, build_chart_style
from tsa_desktop.gui.widgets.controls import (
    ElidedLabel,
    create_icon_button,
    create_label,
    create_menu_button,
    format_tooltip,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, prompt_save_path
from tsa_desktop.gui.widgets.keyboard import ACTIVATION_KEYS, ARROW_KEY_STEPS
from tsa_desktop.gui.widgets.layout import Card, create_row
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.widgets.text_panes import TweetView
from tsa_desktop.project import Project
from tsa_desktop.text.normalization import fix_mojibake

_PAGE_SIZE = 100
_COLUMN_INDICES = [
    TWEET_COLUMN_TITLES.index(title)
    for title in ("Tweet", "Date", "Label", "Predicted", ">Confidence")
]

_MESSAGE_LINE_COUNT = 7
_MAX_DESCRIBED_POINTS = 40
_TAB_FOCUS_REASONS = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)

_EXPORT_FORMAT_TITLES = {
    "png": "Picture (PNG)",
    "svg": "Drawing (SVG)",
    "pdf": "Drawing (PDF)",
    "csv": "Numbers (CSV)",
}


class DrillDownDialog(Dialog):
    """Lists, a page at a time, the tweets counted in one bar, point or word of a chart."""

    def __init__(self, state: ExploreState, title: str, facet_values: Sequence[FacetValue]) -> None:
        table = Table("Tweets", [TWEET_COLUMN_TITLES[index] for index in _COLUMN_INDICES])
        tweet_view = TweetView(1.05)
        workspace = state.workspace
        ok_text = "Show on the Tweets page"
        super().__init__(
            workspace.window,
            title,
            (table, 1),
            tweet_view,
            ok_text=ok_text,
            cancel_text="Close",
        )
        self._workspace = workspace
        self._scope = state.scope
        self._facet_values = tuple(facet_values)
        self.table = table
        self.tweet_view = tweet_view
        self.page = TweetPage(0, 0, ())
        self.count_label = create_label("Loading…", "muted")
        self.previous_button = create_icon_button(
            "Previous page", "chevron-left", partial(self._load_page, -_PAGE_SIZE)
        )
        self.next_button = create_icon_button(
            "Next page", "chevron-right", partial(self._load_page, _PAGE_SIZE)
        )
        for index, widget in enumerate((self.previous_button, self.next_button, self.count_label)):
            self.button_layout.insertWidget(index, widget)
        line_height = self.fontMetrics().height()
        tweet_view.setFixedHeight(line_height * 5)
        self.resize(self.fontMetrics().averageCharWidth() * 150, line_height * 36)
        table.row_selected.connect(self._show_tweet)
        self._load_page(0)

    def submit(self) -> None:
        self.ok_button.setEnabled(False)
        request = partial(Project.ids_behind, parts=self._facet_values, scope=self._scope)
        self._workspace.submit_preview(request, self._show_on_tweets_page, on_error=self.set_error)

    def _show_on_tweets_page(self, tweet_ids: tuple[str, ...]) -> None:
        self._workspace.show_tweets(TweetFilter(task=self._scope.where.task, ids=tweet_ids))
        self.accept()

    def _load_page(self, offset_delta: int) -> None:
        offset = max(self.page.offset + offset_delta, 0)
        request = partial(
            Project.tweets_behind, parts=self._facet_values, scope=self._scope, offset=offset
        )
        self._workspace.submit_preview(request, self._show_page, on_error=self.set_error)

    def _show_page(self, page: TweetPage) -> None:
        self.page = page
        task = self._workspace.task
        rows = (build_tweet_cells(tweet_row, task, task) for tweet_row in page.rows)
        self.table.set_rows([[row[index] for index in _COLUMN_INDICES] for row in rows])
        end_offset = page.offset + len(page.rows)
        range_text = f"{page.offset + 1:,} to {end_offset:,} of " if page.total > _PAGE_SIZE else ""
        self.count_label.setText(range_text + self._scope.format_tweet_count(page.total))
        self.previous_button.setEnabled(page.offset > 0)
        self.next_button.setEnabled(end_offset < page.total)
        self.ok_button.setEnabled(page.total > 0)
        self.table.selectRow(0)
        self.table.setFocus()

    def _show_tweet(self, row_index: int) -> None:
        self.tweet_view.setPlainText(
            fix_mojibake(self.page.rows[row_index].tweet.text) if row_index >= 0 else ""
        )


class ChartCanvas(QWidget):
    """Displays a rendered chart, or `message` while there is none.

    Emits `point_activated` when a point is clicked or activated by key, and `redraw_needed` when
    the width or the palette changes.
    """

    point_activated = Signal(object)
    redraw_needed = Signal()

    def __init__(self, line_count: int) -> None:
        super().__init__()
        self.chart: RenderedChart | None = None
        self.message = ""
        self._line_count = line_count
        self._pixmap = QPixmap()
        self._current_index: int | None = None
        self.setAccessibleName("Chart")
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.show_message("Drawing…", line_count)

    def sizeHint(self) -> QSize:
        return QSize(300, self.height())

    def get_chart_style(self) -> ChartStyle:
        """Return the size, DPI and colours at which to render a chart for this widget."""
        height = self._line_count * self.fontMetrics().height()
        return build_chart_style(self, max(self.width(), 200), height)

    def show_chart(self, chart: RenderedChart) -> None:
        """Display `chart`, and set the accessible name and description from its data."""
        self.chart = chart
        self.message = ""
        self._current_index = None
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._pixmap.loadFromData(chart.png)
        self._pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        self.setFixedHeight(round(self._pixmap.deviceIndependentSize().height()))
        chart_data = chart.finding
        self.setAccessibleName(chart_data.title)
        self.setAccessibleDescription(
            "; ".join(map(chart_data.describe_point, chart_data.points[:_MAX_DESCRIBED_POINTS]))
        )
        self.update()

    def show_message(self, message: str, line_count: int = _MESSAGE_LINE_COUNT) -> None:
        """Replace the chart with `message`, in an area `line_count` text lines high."""
        self.chart = None
        self.message = message
        self._pixmap = QPixmap()
        self._current_index = None
        self.setFixedHeight(line_count * self.fontMetrics().height())
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleDescription(message)
        self.update()

    def get_hit_rect(self, hit_box: HitBox) -> QRectF:
        """Return the rectangle of `hit_box` in widget coordinates."""
        size = self._pixmap.deviceIndependentSize()
        return QRectF(
            QPointF(hit_box.left * size.width(), hit_box.top * size.height()),
            QPointF(hit_box.right * size.width(), hit_box.bottom * size.height()),
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            painter.setPen(colours.muted)
            text_flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.rect(), text_flags, sanitize_text(self.message))
            if self.chart and self._current_index is not None:
                highlight_colour = QColor(colours.text)
                highlight_colour.setAlphaF(0.09)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setBrush(highlight_colour)
                painter.setPen(colours.accent if self.hasFocus() else highlight_colour)
                painter.drawRoundedRect(
                    self.get_hit_rect(self.chart.spots[self._current_index]), 3, 3
                )

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.redraw_needed.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self.redraw_needed.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._highlight_point(self._find_hit_index(event.position()), event.position())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._activate_point(self._find_hit_index(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self._highlight_point(None)

    def focusInEvent(self, event: QFocusEvent) -> None:
        if self.chart and self.chart.spots and event.reason() in _TAB_FOCUS_REASONS:
            self._highlight_point(0)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._highlight_point(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in ARROW_KEY_STEPS and self.chart and self.chart.spots:
            index = 0 if self._current_index is None else self._current_index + ARROW_KEY_STEPS[key]
            self._highlight_point(index % len(self.chart.spots))
        elif key in ACTIVATION_KEYS:
            self._activate_point(self._current_index)
        else:
            super().keyPressEvent(event)

    def _find_hit_index(self, position: QPointF) -> int | None:
        """Return the index of the hit box under `position` whose centre is closest, or None."""
        rects = enumerate(map(self.get_hit_rect, self.chart.spots if self.chart else ()))
        offsets = {
            index: rect.center() - position for index, rect in rects if rect.contains(position)
        }
        return min(offsets, key=lambda index: offsets[index].manhattanLength(), default=None)

    def _get_point(self, index: int | None) -> ChartPoint | None:
        if self.chart is None or index is None:
            return None
        return self.chart.finding.points[self.chart.spots[index].point]

    def _highlight_point(self, index: int | None, position: QPointF | None = None) -> None:
        if index == self._current_index:
            return
        self._current_index = index
        point = self._get_point(index)
        self.setCursor(Qt.CursorShape.PointingHandCursor if point else Qt.CursorShape.ArrowCursor)
        if self.chart and point and index is not None:
            text = self.chart.finding.describe_point(point)
            tooltip_position = position or self.get_hit_rect(self.chart.spots[index]).center()
            QToolTip.showText(
                self.mapToGlobal(tooltip_position.toPoint()), format_tooltip(text), self
            )
            self.setAccessibleDescription(text)
        else:
            QToolTip.hideText()
        self.update()

    def _activate_point(self, index: int | None) -> None:
        if point := self._get_point(index):
            self.point_activated.emit(point)


class ChartCard(Card):
    """A chart with its title, caption and export menu, rendered in the worker process.

    The chart is rendered only while visible. Activating a point calls `on_point_activated`, or by
    default lists the point's tweets.
    """

    def __init__(
        self,
        state: ExploreState,
        line_count: int = 16,
        on_point_activated: Callable[[ChartPoint], object] | None = None,
    ) -> None:
        super().__init__()
        self._state = state
        self.view: View | None = None
        self._last_request: object = None
        self.heading_label = ElidedLabel(role="heading")
        self.caption_label = create_label(role="caption", wrap=True)
        self.caption_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.canvas = ChartCanvas(line_count)
        export_entries = (
            (f"{title}…", partial(self.export_chart, extension))
            for extension, title in _EXPORT_FORMAT_TITLES.items()
        )
        self.export_button = create_menu_button("Export", export_entries)
        self.export_button.setProperty("role", "flat")
        self.export_button.setEnabled(False)
        self.body_layout.addLayout(create_row((self.heading_label, 1), self.export_button))
        self.body_layout.addWidget(self.canvas)
        self.body_layout.addWidget(self.caption_label)
        self.body_layout.addStretch(1)
        self.body_layout.setSpacing(6)
        self.body_layout.setContentsMargins(18, 10, 14, 14)
        self._redraw_timer = QTimer(self, singleShot=True)
        self._redraw_timer.timeout.connect(self._request_chart)
        self.canvas.redraw_needed.connect(lambda: self._redraw_timer.start(CHART_REDRAW_DELAY_MS))
        self.canvas.point_activated.connect(on_point_activated or self._open_drill_down)

    def set_view(self, view: View | None) -> None:
        """Schedule rendering of `view`, or hide the card if `view` is None."""
        self.view = view
        self.setVisible(view is not None)
        self._redraw_timer.start(0)

    def showEvent(self, event: QShowEvent) -> None:
        self._redraw_timer.start(0)

    def export_chart(self, extension: str) -> None:
        """Prompt for a path, and export the chart in the format `extension`."""
        workspace, chart = self._state.workspace, self.canvas.chart
        file_stem = re.sub(r"\W+", "-", self.heading_label.text().lower()).strip("-")[:60]
        path = prompt_save_path(
            self, "Export", f"{file_stem}.{extension}", f"{extension.upper()} (*.{extension})"
        )
        if path and chart:
            job = partial(Project.export_chart, path=path, view=chart.finding)
            workspace.submit_preview(
                job, lambda output_path: workspace.show_status(f"Saved {output_path.name}.")
            )

    def _request_chart(self) -> None:
        state, view = self._state, self.view
        if view is None or not self.isVisible() or state.workspace.is_locked:
            return
        chart_style = self.canvas.get_chart_style()
        if self._last_request == (request_key := (view, chart_style, state.version)):
            return
        self._last_request = request_key
        if state.is_waiting_for_word_counts(*view.facet_keys):
            self._show_message("This chart appears once the words have been counted.")
        else:
            request = partial(Project.draw_chart, view=view, scope=state.scope, look=chart_style)
            state.workspace.submit_preview(request, self._show_chart, on_error=self._show_message)

    def _show_chart(self, chart: RenderedChart) -> None:
        self.heading_label.setText(chart.finding.title)
        self.caption_label.setText(chart.finding.caption)
        self.canvas.show_chart(chart)
        self.export_button.setEnabled(True)

    def _show_message(self, message: str) -> None:
        self.heading_label.setText(CHART_KINDS[self.view.kind] if self.view else "")
        self.caption_label.clear()
        self.canvas.show_message(message)
        self.export_button.setEnabled(False)

    def _open_drill_down(self, point: ChartPoint) -> None:
        if chart := self.canvas.chart:
            DrillDownDialog(self._state, chart.finding.describe_point(point), point.parts).open()
