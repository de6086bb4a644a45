"""Details of a comparison: charts, confusion matrices, and metrics per label or group.

The worker process renders the charts with the same code as exported charts.
"""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QModelIndex, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from tsa_desktop.domain.comparisons import (
    COMPARISON_CHART_TITLES,
    Chart,
    Comparison,
    DataTable,
    GroupMetrics,
    MetricEstimate,
    PredictedTweet,
    TableValue,
    build_group_table,
    build_per_label_table,
    format_metric_cell,
)
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui import theme
from tsa_desktop.gui.pages.train.evaluation import fill_confusion_table
from tsa_desktop.gui.widgets.charts import CHART_REDRAW_DELAY_MS, build_chart_style
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label, set_text_or_hide
from tsa_desktop.gui.widgets.dialogs import Dialog, prompt_save_path
from tsa_desktop.gui.widgets.layout import STRETCH, Card, create_row
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import render_comparison_chart

_VIEW_TITLES = COMPARISON_CHART_TITLES | {"classes": "Metrics per label"}
_IMAGE_NAME_FILTER = "PNG (*.png);;SVG (*.svg);;PDF (*.pdf)"
ROW_NAME_FILTER = "CSV (*.csv);;Excel (*.xlsx)"
TABLE_EXPORT_NAME_FILTER = f"{ROW_NAME_FILTER};;LaTeX (*.tex)"
_MAX_VISIBLE_ROWS = 12


class ComparisonChartView(QWidget):
    """Displays a comparison chart, and redraws it when the size or the palette changes.

    `message` is shown while there is no image.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._chart_request: tuple[str, Chart] | None = None
        self.pixmap = QPixmap()
        self.message = ""
        self.setMinimumHeight(self.fontMetrics().height() * 19)
        self._redraw_timer = QTimer(self, singleShot=True, interval=CHART_REDRAW_DELAY_MS)
        self._redraw_timer.timeout.connect(self._request_image)

    def set_chart(self, comparison_name: str, chart: Chart, title: str) -> None:
        """Render `chart` for the comparison `comparison_name`. `title` is the accessible name."""
        self._chart_request = comparison_name, chart
        self.setAccessibleName(title)
        self._show_message("Drawing…")
        self._request_image()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._redraw_timer.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._redraw_timer.start()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            QTimer.singleShot(0, self, self._request_image)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self.pixmap)
            painter.setPen(theme.get_colours().muted)
            painter.drawText(
                self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message
            )

    def _request_image(self) -> None:
        self._redraw_timer.stop()
        if self._chart_request and self.isVisible() and not self._workspace.is_locked:
            chart_style = build_chart_style(self, self.width(), self.height())
            comparison_name, chart = self._chart_request
            request = partial(
                render_comparison_chart,
                chart=chart,
                style=chart_style,
                name=comparison_name,
            )
            self._workspace.submit_preview(request, self._show_image, on_error=self._show_message)

    def _show_image(self, png: bytes) -> None:
        self._show_message("")
        self.pixmap.loadFromData(png)
        self.pixmap.setDevicePixelRatio(self.devicePixelRatioF())

    def _show_message(self, message: str) -> None:
        self.pixmap = QPixmap()
        self.message = message
        self.update()


def fill_result_table(
    table: Table,
    data_table: DataTable,
    *,
    max_visible_rows: int,
    muted_row_names: Sequence[str] = (),
    selectable: bool = False,
) -> None:
    """Fill `table` from `data_table`, greying the rows whose first value is in `muted_row_names`.

    The first metric column shows its confidence interval inline; the others show it as a tooltip.
    """
    first_row = data_table.rows[0] if data_table.rows else [""] * len(data_table.header)
    first_metric_index = next(
        (index for index, value in enumerate(first_row) if isinstance(value, MetricEstimate)), None
    )

    def build_cell(row: Sequence[TableValue], column_index: int) -> Cell:
        title = data_table.header[column_index]
        value = row[column_index]
        tooltip = ""
        if isinstance(value, MetricEstimate):
            tooltip = f"95% interval {value.low:.3f} to {value.high:.3f}"
            tooltip += "" if value.deviation is None else f", ±{value.deviation:.3f} between seeds"
        text = format_metric_cell(title, value, show_interval=column_index == first_metric_index)
        return Cell(text, muted=row[0] in muted_row_names, tooltip=tooltip)

    alignments = ("<" if isinstance(value, str) else ">" for value in first_row)
    headers = [
        alignment + title for alignment, title in zip(alignments, data_table.header, strict=True)
    ]
    table.set_rows_compact(
        [[build_cell(row, index) for index in range(len(row))] for row in data_table.rows],
        max_visible_rows,
        headers=headers,
        selectable=selectable,
    )


class ConfusionCellDialog(Dialog):
    """Lists the tweets in one cell of a confusion matrix.

    If `in_project` is true, the tweets belong to the project and can be shown on the Tweets page.
    """

    def __init__(
        self,
        workspace: Workspace,
        method: str,
        tweets: Sequence[PredictedTweet],
        *,
        in_project: bool,
    ) -> None:
        table = Table("Tweets", stretch_column=0)
        first_tweet = tweets[0]
        title = (
            f"{format_count(len(tweets), 'tweet')}: {first_tweet.label}, "
            f"and {method} predicts {first_tweet.predicted}"
        )
        ok_text, cancel_text = ("Show on the Tweets page", "Close") if in_project else ("Close", "")
        super().__init__(workspace.window, title, table, ok_text=ok_text, cancel_text=cancel_text)
        self.table = table
        table.set_rows(
            [(tweet.text, tweet.confidence) for tweet in tweets], ["Tweet", ">Confidence"]
        )
        self.resize(self.fontMetrics().averageCharWidth() * 150, self.fontMetrics().height() * 30)
        if in_project:
            tweet_filter = TweetFilter(
                task=workspace.task.name, ids=tuple(tweet.id for tweet in tweets)
            )
            self.accepted.connect(lambda: workspace.show_tweets(tweet_filter))


def export_comparison_part(
    workspace: Workspace,
    comparison_name: str,
    part: str,
    name_filter: str,
    chart: Chart | None = None,
) -> None:
    """Prompt for a path, then export `part` of the comparison `comparison_name` in a job."""
    default_name = f"comparison-{part}{'.png' if name_filter == _IMAGE_NAME_FILTER else '.csv'}"
    if path := prompt_save_path(workspace.window, "Export", default_name, name_filter):
        job = partial(
            Project.export_comparison, path=path, part=part, chart=chart, name=comparison_name
        )
        workspace.submit_job(
            "Exporting",
            job,
            lambda output_path: workspace.show_status(f"Saved {output_path.name}."),
        )


class ComparisonDetailsCard(Card):
    """Shows a chart or table for the method that is selected in the comparison table."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._comparison: Comparison
        self._method = ""
        self.view_combo = ComboBox("View", _VIEW_TITLES.items())
        self.metric_combo = ComboBox("Metric")
        self.label_combo = ComboBox("Label")
        self.column_combo = ComboBox("Divide by")
        self.keywords_edit = QLineEdit(placeholderText="Keywords, separated by commas")
        self.keywords_edit.setAccessibleName("Keywords")
        self.export_chart_button = create_button(
            "Export chart…", partial(self._export_view, _IMAGE_NAME_FILTER)
        )
        self.export_table_button = create_button(
            "Export table…", partial(self._export_view, TABLE_EXPORT_NAME_FILTER)
        )
        self.chart_view = ComparisonChartView(workspace)
        self.hint_label = create_label(role="caption", wrap=True)
        self.metrics_table = Table("Metrics", stretch_column=-1)
        self.confusion_table = Table(
            "Confusion matrix", stretch_column=None, fit_rows=True, selectable=True
        )
        self.confusion_table.setSelectionBehavior(Table.SelectionBehavior.SelectItems)
        self.confusion_table.clicked.connect(self._open_confusion_cell)
        self.confusion_table.activated.connect(self._open_confusion_cell)
        combos = (self.view_combo, self.metric_combo, self.label_combo, self.column_combo)
        for combo in combos:
            combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
            combo.currentIndexChanged.connect(self._update_view)
        self.keywords_edit.editingFinished.connect(self._update_view)
        buttons = self.export_table_button, self.export_chart_button
        self.body_layout.addLayout(
            create_row(*combos, (self.keywords_edit, 2), STRETCH, *buttons, spacing=8)
        )
        for widget in (self.chart_view, self.confusion_table, self.metrics_table, self.hint_label):
            self.body_layout.addWidget(widget)

    def set_comparison(self, comparison: Comparison, method: str, columns: Sequence[str]) -> None:
        """Show `method` of `comparison`, and offer `columns` as fields to group by."""
        self._comparison = comparison
        self._method = method
        label_names = comparison.standing().classes
        self.label_combo.set_options(
            [(None, "All labels"), *((name, capitalize_first(name)) for name in label_names)]
        )
        self.column_combo.set_options(
            [("", "By keyword"), *((name, f"By {name}") for name in columns)]
        )
        self._update_view()

    def _build_chart(self) -> Chart:
        view = self.view_combo.value()
        column = self.column_combo.value()
        keywords = (
            () if column else filter(None, map(str.strip, self.keywords_edit.text().split(",")))
        )
        label = self.label_combo.value() if view in ("bars", "roc", "precision-recall") else None
        kind = view if view in COMPARISON_CHART_TITLES else "bars"
        method = None if label else self._method
        return Chart(kind, self.metric_combo.value(), method, label, column, tuple(keywords))

    def _update_view(self) -> None:
        view = self.view_combo.value()
        comparison = self._comparison
        metrics = ("f1", "accuracy") if view == "groups" else comparison.metric_names
        self.metric_combo.set_options(
            (metric, comparison.get_metric_title(metric, overall=False)) for metric in metrics
        )
        chart = self._build_chart()
        is_grouped = view == "groups"
        is_ready = not is_grouped or bool(chart.column or chart.keywords)
        for widget, is_visible in (
            (self.metric_combo, view in ("bars", "groups")),
            (self.label_combo, view in ("bars", "roc", "precision-recall")),
            (self.column_combo, is_grouped),
            (self.keywords_edit, is_grouped and not chart.column),
            (self.export_chart_button, is_ready and view != "classes"),
            (self.export_table_button, is_ready and view in ("confusion", "classes", "groups")),
            (self.chart_view, is_ready and view not in ("confusion", "classes")),
            (self.confusion_table, view == "confusion"),
            (self.metrics_table, view == "classes"),
        ):
            widget.setVisible(is_visible)
        set_text_or_hide(
            self.hint_label,
            "" if is_ready else "Type some keywords and press Enter, or choose a field.",
        )
        if view == "classes":
            class_table = build_per_label_table(comparison)
            rows = [row[1:] for row in class_table.rows if row[0] == self._method]
            fill_result_table(
                self.metrics_table,
                DataTable(class_table.header[1:], rows),
                max_visible_rows=_MAX_VISIBLE_ROWS,
            )
            set_text_or_hide(self.hint_label, f"{self._method}, each label against the rest.")
        elif view == "confusion":
            counts = comparison.standing(self._method).confusion
            fill_confusion_table(self.confusion_table, comparison.task, comparison.labels, counts)
            set_text_or_hide(
                self.hint_label,
                f"Rows are the tweets' labels, and columns the predictions of {self._method}. "
                "Click a number to read its tweets.",
            )
        elif is_ready:
            self.chart_view.set_chart(comparison.name, chart, _VIEW_TITLES[view])
        if is_grouped and is_ready:
            request = partial(
                Project.comparison_groups,
                column=chart.column,
                keywords=chart.keywords,
                name=comparison.name,
            )
            self._workspace.submit_preview(
                request, self._show_group_metrics, on_error=lambda _: None
            )

    def _show_group_metrics(self, groups: Sequence[GroupMetrics]) -> None:
        if self.view_combo.value() == "groups":
            self.metrics_table.show()
            data_table = build_group_table(self._comparison, groups, self.metric_combo.value())
            fill_result_table(self.metrics_table, data_table, max_visible_rows=_MAX_VISIBLE_ROWS)

    def _open_confusion_cell(self, index: QModelIndex) -> None:
        comparison, method = self._comparison, self._method

        def open_dialog(tweets: Sequence[PredictedTweet]) -> None:
            if tweets:
                ConfusionCellDialog(
                    self._workspace, method, tweets, in_project=comparison.split.kind != "file"
                ).open()

        if index.column() > 0:
            request = partial(
                Project.comparison_tweets,
                label=comparison.labels[index.row()],
                predicted=comparison.labels[index.column() - 1],
                method=method,
                name=comparison.name,
            )
            self._workspace.submit_preview(request, open_dialog, key=self.confusion_table)

    def _export_view(self, name_filter: str) -> None:
        export_comparison_part(
            self._workspace,
            self._comparison.name,
            self.view_combo.value(),
            name_filter,
            self._build_chart(),
        )
