"""The card that shows one task's active model and the distribution of its predictions."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QCheckBox, QGridLayout

from tsa_desktop.domain.formatting import format_count, format_duration
from tsa_desktop.domain.models import Model, PredictionSummary, format_prediction
from tsa_desktop.domain.tasks import Task, get_task_spec
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.widgets.charts import Bar, BarChart
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label, set_text_or_hide
from tsa_desktop.gui.widgets.layout import STRETCH, Banner, Card, create_column, create_row
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_FALLBACK_COLOUR = "#6c7585"


def get_label_colour(task: Task, label_name: str) -> str:
    """Return the colour of `label_name` in `task`, or grey if `task` has no such label."""
    return next(
        (task_label.colour for task_label in task.labels if task_label.name == label_name),
        _FALLBACK_COLOUR,
    )


def create_two_column_grid(spacing: int) -> QGridLayout:
    """Return a grid layout with two equal columns that are `spacing` pixels apart."""
    grid = QGridLayout()
    grid.setHorizontalSpacing(spacing)
    grid.setVerticalSpacing(14)
    for column_index in (0, 1):
        grid.setColumnStretch(column_index, 1)
    return grid


class TaskCard(Card):
    """Shows a task's active model and its predicted label counts.

    `predict_checkbox` selects whether the page's Predict button includes the task's `missing_count`
    tweets that have no prediction.
    """

    def __init__(self, workspace: Workspace, task: Task) -> None:
        super().__init__()
        self._workspace = workspace
        self._task_name = task.name
        self._label_names: list[str] = []
        self.missing_count = 0
        self.estimated_seconds: float | None = None
        self.model_combo = ComboBox(f"Model in use for {task.name}")
        self.model_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.model_combo.activated.connect(self._activate_model)
        self.status_label = create_label(role="muted", wrap=True)
        self.stale_banner = Banner("Go to Train", self._go_to_train_page)
        self.predict_checkbox = QCheckBox()
        self.predict_checkbox.setChecked(True)
        self.chart = BarChart(f"Predicted {task.name}", clickable=True)
        self.chart.setToolTip("Click a bar to see its tweets")
        self.chart.clicked.connect(self._show_tweets)
        self.train_button = create_button("Go to Train", self._go_to_train_page)
        self.caution_label = create_label(get_task_spec(task.name).caution, "caption", wrap=True)
        heading_row = create_row(create_label(task.title, "heading"), STRETCH, self.model_combo)
        train_row = create_row(self.train_button, STRETCH)
        items = (
            heading_row,
            self.stale_banner,
            self.status_label,
            self.predict_checkbox,
            self.chart,
            train_row,
        )
        self.body_layout.addLayout(create_column(*items, STRETCH, self.caution_label, spacing=8))

    def set_predictions(
        self, task: Task, predictions: PredictionSummary, models: Sequence[Model]
    ) -> None:
        """Show `predictions` for `task`, and list `models` as the choices for the active model."""
        placeholder_options = [] if predictions.model else [(None, "Choose a model")]
        self.model_combo.set_options(
            [*placeholder_options, *((model.name, model.name) for model in models)]
        )
        self.model_combo.set_value(predictions.model)
        self.model_combo.setVisible(bool(models))
        self.train_button.setVisible(predictions.model is None)
        self.chart.setVisible(predictions.model is not None)
        has_caution = bool(self.caution_label.text())
        self.caution_label.setVisible(has_caution and predictions.model is not None)
        self._label_names = list(predictions.labels)
        self.chart.set_bars(
            [
                Bar(format_prediction(task.name, name), count, get_label_colour(task, name))
                for name, count in predictions.labels.items()
            ]
        )
        self.stale_banner.set_text(
            predictions.label_changes.message if predictions.label_changes else ""
        )
        set_text_or_hide(self.status_label, _format_status(predictions))
        self.missing_count = predictions.missing
        self.predict_checkbox.setVisible(bool(predictions.missing))
        self.set_estimate(None)

    def set_estimate(self, seconds: float | None) -> None:
        """Show the estimated prediction time in `seconds`, or no estimate if it is None."""
        self.estimated_seconds = seconds
        duration_text = "" if seconds is None else f", in about {format_duration(seconds)}"
        self.predict_checkbox.setText(
            f"Predict {format_count(self.missing_count, 'tweet')}{duration_text}"
        )

    def _activate_model(self) -> None:
        if name := self.model_combo.value():
            self._workspace.submit_write(partial(Project.use_model, name=name))

    def _show_tweets(self, label_index: int) -> None:
        tweet_filter = TweetFilter(
            task=self._task_name, predicted=self._label_names[label_index], excluded=False
        )
        self._workspace.set_current_task(self._task_name)
        self._workspace.show_tweets(tweet_filter)

    def _go_to_train_page(self) -> None:
        self._workspace.set_current_task(self._task_name)
        self._workspace.show_page("train")


def _format_status(predictions: PredictionSummary) -> str:
    if predictions.model is None:
        return (
            f"There is no starter for {predictions.task}. "
            "Label some tweets and train a model on them, or import a model."
        )
    if not predictions.predicted:
        return "" if predictions.missing else "Nothing is predicted with this model yet."
    count_text = format_count(predictions.predicted, "tweet")
    return f"{count_text} predicted so far" if predictions.missing else f"{count_text} predicted"
