"""The Predict page: each task's predictions for all tweets, and predictions for any text."""

from functools import partial

from tsa_desktop.domain.formatting import format_count, format_duration
from tsa_desktop.domain.models import Model, PredictionEstimate, PredictionSummary
from tsa_desktop.domain.tasks import TASK_REGISTRY, Task
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.dialogs.exports import show_export_dialog
from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.predict.cards import TaskCard, create_two_column_grid
from tsa_desktop.gui.pages.predict.text_prediction import TextPredictionCard
from tsa_desktop.gui.pages.veracity.claims import ClaimsTab
from tsa_desktop.gui.pages.veracity.cross_table import CrossTableCard
from tsa_desktop.gui.pages.veracity.triage import TriageTab
from tsa_desktop.gui.widgets.controls import create_button
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Banner,
    PageHeader,
    TabWidget,
    create_column,
    create_scroll_area,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_TAB_MARGINS = (0, 16, 0, 0)
_TaskPredictions = list[tuple[Task, PredictionSummary, tuple[Model, ...]]]


def _read_task_predictions(project: Project) -> _TaskPredictions:
    """Return `(task, predictions, models)` for each task that is built in or has a model."""
    models_by_task = {task: project.models(task.name) for task in project.tasks()}
    return [
        (task, project.predictions(task.name), task_models)
        for task, task_models in models_by_task.items()
        if task_models or task.name in TASK_REGISTRY
    ]


def _format_job_title(task_name: str) -> str:
    return f"Predicting {task_name}"


class PredictPage(Page):
    """Runs and summarises predictions, and hosts the Flagged claims and Fact checks tabs."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._has_predictions = False
        self.predict_button = create_button("Predict", self._start_predictions, role="primary")
        self.export_button = create_button("Export…", self._export_predictions)
        self.header = PageHeader("Predict", self.export_button, self.predict_button)
        self.banner = Banner("Go to Tweets", lambda: workspace.show_page("tweets"))
        self.cards: dict[str, TaskCard] = {}
        self.text_prediction_card = TextPredictionCard(workspace)
        self._grid = create_two_column_grid(spacing=14)
        self.cross_table_card = CrossTableCard(workspace)
        self.triage_tab = TriageTab(workspace)
        self.claims_tab = ClaimsTab(workspace)
        self._predictions_tab = create_scroll_area(
            create_column(
                self.banner,
                self._grid,
                self.text_prediction_card,
                self.cross_table_card,
                STRETCH,
                margins=_TAB_MARGINS,
            )
        )
        self.tabs = TabWidget("Predict")
        self.tabs.addTab(self._predictions_tab, "Predictions")
        for title, tab in (("Flagged claims", self.triage_tab), ("Fact checks", self.claims_tab)):
            tab.setContentsMargins(*_TAB_MARGINS)
            self.tabs.addTab(tab, title)
        self.setLayout(create_column(self.header, (self.tabs, 1), spacing=8, margins=PAGE_MARGINS))

    def open_section(self, section: str) -> None:
        """Predict the text `section` in the "Try a text" card."""
        self.tabs.setCurrentWidget(self._predictions_tab)
        self.text_prediction_card.text_edit.setPlainText(section)
        self._predictions_tab.ensureWidgetVisible(self.text_prediction_card)

    def refresh(self) -> None:
        self.workspace.submit_read(_read_task_predictions, self._show_predictions)
        self.cross_table_card.refresh()

    def _show_predictions(self, task_predictions: _TaskPredictions) -> None:
        for name in self.cards.keys() - {task.name for task, _, _ in task_predictions}:
            self.cards.pop(name).hide()
        for index, (task, predictions, models) in enumerate(task_predictions):
            if task.name not in self.cards:
                self.cards[task.name] = TaskCard(self.workspace, task)
                self.cards[task.name].predict_checkbox.toggled.connect(self._update_header)
            self._grid.addWidget(self.cards[task.name], *divmod(index, 2))
            self.cards[task.name].set_predictions(task, predictions, models)
        self.text_prediction_card.set_tasks(
            [task for task, predictions, _ in task_predictions if predictions.model]
        )
        self._has_predictions = any(predictions.predicted for _, predictions, _ in task_predictions)
        incomplete_tasks = [name for name, card in self.cards.items() if card.missing_count]
        self.export_button.setVisible(self._has_predictions)
        self.predict_button.setVisible(bool(incomplete_tasks))
        self.banner.set_text(
            ""
            if incomplete_tasks or self._has_predictions
            else "There are no tweets to predict yet."
        )
        self._update_header()
        if not self._is_predicting():
            for name in incomplete_tasks:
                self.workspace.submit_preview(
                    partial(Project.estimate_prediction, task=name),
                    partial(self._on_estimate_ready, self.cards[name]),
                    key=("estimate", name),
                    on_error=self.header.subtitle_label.setText,
                )

    def _is_predicting(self) -> bool:
        return any(
            self.workspace.is_job_pending(_format_job_title(task_name)) for task_name in self.cards
        )

    def _get_checked_cards(self) -> dict[str, TaskCard]:
        cards = self.cards.items()
        return {
            name: card
            for name, card in cards
            if card.missing_count and card.predict_checkbox.isChecked()
        }

    def _on_estimate_ready(self, card: TaskCard, estimate: PredictionEstimate) -> None:
        card.set_estimate(estimate.seconds)
        self._update_header()

    def _update_header(self) -> None:
        checked_cards = self._get_checked_cards().values()
        is_predicting = self._is_predicting()
        max_missing_count = max((card.missing_count for card in checked_cards), default=0)
        self.predict_button.setText(
            f"Predict {format_count(max_missing_count, 'tweet')}"
            if max_missing_count
            else "Predict"
        )
        self.predict_button.setEnabled(bool(checked_cards) and not is_predicting)
        for card in self.cards.values():
            card.predict_checkbox.setEnabled(not is_predicting)
        estimates = [
            card.estimated_seconds for card in checked_cards if card.estimated_seconds is not None
        ]
        if is_predicting:
            text = "Predicting…"
        elif len(estimates) < len(checked_cards):
            text = "Estimating the time…"
        elif checked_cards:
            text = (
                f"About {format_duration(sum(estimates))} on this computer. "
                "You can stop at any time, and carry on later."
            )
        elif any(card.missing_count for card in self.cards.values()):
            text = "Tick what to predict."
        else:
            text = "Every tweet has its prediction" if self._has_predictions else ""
        self.header.subtitle_label.setText(text)

    def _start_predictions(self) -> None:
        for task_name in self._get_checked_cards():
            self.workspace.submit_job(
                _format_job_title(task_name), partial(Project.predict, task=task_name)
            )
        self._update_header()

    def _export_predictions(self) -> None:
        show_export_dialog(self.workspace, TweetFilter(task=self.workspace.task.name))
