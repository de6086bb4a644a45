"""Tabs that analyse the labels: the learning curve and suspected label errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QLayout, QStackedWidget

from tsa_desktop.domain.evaluation import LearningCurve, SuspectedLabelError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import Task
from tsa_desktop.gui.pages.curve_chart import CurveChart
from tsa_desktop.gui.pages.train.options import TrainingOptions
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    EmptyState,
    create_column,
    create_panel,
    create_row,
)
from tsa_desktop.gui.widgets.table import Table, build_label_name_cell
from tsa_desktop.gui.widgets.text_panes import TweetView
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_TAB_MARGINS = (0, 14, 0, 0)


class _LabelAnalysisTab(QStackedWidget):
    """A tab that shows an empty state until its job has run, and then the job's result.

    The result is hidden again when the current task's labels differ from those it was computed for.
    Subclasses set `job_title` and `job_function`, and implement `show_result`.
    """

    job_title: str
    job_function: Callable[..., Any]

    def __init__(
        self, workspace: Workspace, options: TrainingOptions, empty_state: EmptyState
    ) -> None:
        super().__init__()
        self.workspace = workspace
        self._options = options
        self.empty_state = empty_state
        self.task: Task = workspace.task
        self.rerun_button = create_button("Run again", self.start_job)
        self.addWidget(empty_state)

    def set_result_layout(self, layout: QLayout) -> None:
        """Use `layout` for the page that shows the result."""
        self.addWidget(create_panel(layout))

    def refresh(self) -> None:
        """Hide a result that is for other labels, and disable the buttons while the job runs."""
        if self.task.labels != self.workspace.task.labels:
            self.setCurrentIndex(0)
        for action_button in (self.empty_state.action_button, self.rerun_button):
            action_button.setEnabled(not self.workspace.is_job_pending(self.job_title))

    def start_job(self) -> None:
        """Start the job for the current task and training options."""
        self.task = self.workspace.task
        job = partial(
            type(self).job_function, task=self.task.name, **self._options.get_review_options()
        )
        self.workspace.submit_job(self.job_title, job, self._on_job_finished)
        self.refresh()

    def _on_job_finished(self, result: Any) -> None:
        self.show_result(result)
        self.setCurrentIndex(1)
        self.refresh()

    def show_result(self, result: Any) -> None:
        """Display the job's `result`."""
        raise NotImplementedError


class LearningCurveTab(_LabelAnalysisTab):
    """Plots macro F1 against the number of training labels, and advises whether to label more."""

    job_title = "Drawing the learning curve"
    job_function = Project.learning_curve

    def __init__(self, workspace: Workspace, options: TrainingOptions) -> None:
        text = (
            "Trains on an eighth, a quarter, half and all of your labels, and shows what they add."
        )
        empty_state = EmptyState(
            "chart-line", "Should we label more?", text, "Draw the curve", self.start_job
        )
        super().__init__(workspace, options, empty_state)
        self.advice_label = create_label(wrap=True)
        self.chart = CurveChart()
        self.label_more_button = create_button("Go to Label", lambda: workspace.show_page("label"))
        description = "Cross-validated inside the training part. The band is the 95% interval."
        card = Card("Macro F1", (self.chart, 1), create_label(description, "caption", wrap=True))
        toolbar = create_row(
            (self.advice_label, 1), self.label_more_button, self.rerun_button, spacing=8
        )
        self.set_result_layout(create_column(toolbar, (card, 1), margins=_TAB_MARGINS))

    def show_result(self, result: LearningCurve) -> None:
        self.advice_label.setText(result.advice)
        self.label_more_button.setVisible(result.label_more)
        self.chart.set_points(result.points)


class SecondLookTab(_LabelAnalysisTab):
    """Lists the labels that a model confidently contradicts, and lets the lead rule on them."""

    job_title = "Looking for doubtful labels"
    job_function = Project.second_look

    def __init__(self, workspace: Workspace, options: TrainingOptions) -> None:
        text = (
            "Finds the labels that a model, trained on the other tweets, confidently contradicts."
        )
        empty_state = EmptyState(
            "magnify-scan", "Are any labels wrong?", text, "Find doubts", self.start_job
        )
        super().__init__(workspace, options, empty_state)
        self._suspected_errors: tuple[SuspectedLabelError, ...] = ()
        self._rulings: dict[str, str] = {}
        self.summary_label = create_label(wrap=True)
        self.tweet_view = TweetView(1.1)
        self.tweet_view.setFixedHeight(self.fontMetrics().height() * 4)
        column_titles = ["Tweet", "Label", "Predicted", ">Confidence", "Your ruling      "]
        self.table = Table("Doubtful labels", column_titles)
        self.table.row_selected.connect(self._show_tweet)
        self.ruling_combo = ComboBox("Ruling")
        self.rule_button = create_button("Rule", self._save_ruling)
        caution = (
            "Follow the guidelines: copying the model's predictions would inflate its metrics."
        )
        footer = create_row(
            (create_label(caution, "caption", wrap=True), 1),
            self.ruling_combo,
            self.rule_button,
            spacing=8,
        )
        self._ruling_card = Card("", self.tweet_view, footer)
        toolbar = create_row((self.summary_label, 1), self.rerun_button)
        self.set_result_layout(
            create_column(
                toolbar, (self.table, 100), self._ruling_card, STRETCH, margins=_TAB_MARGINS
            )
        )

    def show_result(self, result: tuple[SuspectedLabelError, ...]) -> None:
        self._suspected_errors = result
        self._rulings = {}
        self.summary_label.setText(
            f"The model contradicts {format_count(len(result), 'label')}, the most doubtful first."
            if result
            else "The model confidently contradicts none of the labels."
        )
        self.ruling_combo.set_options(
            (task_label.name, task_label.title) for task_label in self.task.labels
        )
        self.table.setVisible(bool(result))
        self._ruling_card.setVisible(bool(result))
        self._fill_table(0)

    def _fill_table(self, selected_row: int) -> None:
        build_cell = partial(build_label_name_cell, self.task)
        self.table.set_rows(
            [
                (
                    suspected_error.text,
                    build_cell(suspected_error.label),
                    build_cell(suspected_error.predicted),
                    f"{suspected_error.confidence:.0%}",
                    build_cell(self._rulings.get(suspected_error.id, "")),
                )
                for suspected_error in self._suspected_errors
            ]
        )
        self.table.selectRow(min(selected_row, len(self._suspected_errors) - 1))

    def _show_tweet(self, row_index: int) -> None:
        if row_index >= 0:
            suspected_error = self._suspected_errors[row_index]
            self.tweet_view.setPlainText(suspected_error.text)
            self.ruling_combo.set_value(
                self._rulings.get(suspected_error.id, suspected_error.label)
            )

    def _save_ruling(self) -> None:
        row_index = self.table.currentIndex().row()
        label_name = self.ruling_combo.value()
        task_name = self.task.name
        tweet_id = self._suspected_errors[row_index].id

        def on_saved(_: object) -> None:
            self._rulings[tweet_id] = label_name
            self._fill_table(row_index + 1)

        self.workspace.submit_write(
            lambda project: project.rule(tweet_id, label_name, task=task_name, note="Second look"),
            on_saved,
        )
