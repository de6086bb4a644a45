"""The Train page: trains, evaluates and compares models, and analyses their labels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtWidgets import QStackedWidget

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.methods import METHODS
from tsa_desktop.domain.models import MIN_TRAINING_LABELS, LabelChanges, Model
from tsa_desktop.domain.training_history import TrainingEstimate
from tsa_desktop.gui.pages.base import PAGE_MARGINS, Page
from tsa_desktop.gui.pages.train.compare.tab import CompareTab
from tsa_desktop.gui.pages.train.evaluation import MachineLabelsTab
from tsa_desktop.gui.pages.train.history import LiveTrainingTab
from tsa_desktop.gui.pages.train.label_review import LearningCurveTab, SecondLookTab
from tsa_desktop.gui.pages.train.models import MODEL_NAME_FILTER, ModelsTab
from tsa_desktop.gui.pages.train.options import TrainingOptions
from tsa_desktop.gui.widgets.controls import create_button
from tsa_desktop.gui.widgets.dialogs import confirm_action, prompt_open_path
from tsa_desktop.gui.widgets.layout import Banner, EmptyState, PageHeader, TabWidget, create_column
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.jobs.progress import ProgressUpdate
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import count_machine_labels

_TRAINING_JOB_TITLE = "Training a model"
_CONFIRMATION_THRESHOLD_SECONDS = 60


@dataclass(frozen=True)
class _TrainPageData:
    """What the Train page reads from the project for one task."""

    settled_count: int
    models: tuple[Model, ...]
    gold_sets: list[GoldSet]
    machine_label_counts: dict[str, int]
    has_comparisons: bool
    label_changes: LabelChanges | None


def _read_page_data(project: Project, task_name: str) -> _TrainPageData:
    gold_sets = [gold_set for gold_set in project.gold_sets() if gold_set.task.name == task_name]
    settled_count = sum(project.counts(task_name).labels.values())
    machine_label_counts = count_machine_labels(project, task_name)
    has_comparisons = bool(project.comparisons(task_name))
    label_changes = project.count_label_changes(task=task_name)
    return _TrainPageData(
        settled_count,
        project.models(task_name),
        gold_sets,
        machine_label_counts,
        has_comparisons,
        label_changes,
    )


class TrainPage(Page):
    """Trains or imports a model for the current task, and hosts the tabs that evaluate models."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.options_card = TrainingOptions(workspace)
        self.advanced_button = create_button("Advanced", icon="tune-variant", role="flat")
        self.advanced_button.setCheckable(True)
        self.advanced_button.toggled.connect(self.options_card.setVisible)
        self.import_button = create_button("Import a model…", self._import_model)
        self.train_button = create_button("Train a model", self._request_training, role="primary")
        self.header = PageHeader(
            "Train", self.advanced_button, self.import_button, self.train_button
        )
        self.banner = Banner("Go to Label", lambda: workspace.show_page("label"))
        self.stale_banner = Banner()
        self.models_tab = ModelsTab(workspace)
        self.learning_curve_tab = LearningCurveTab(workspace, self.options_card)
        self.second_look_tab = SecondLookTab(workspace, self.options_card)
        self.machine_labels_tab = MachineLabelsTab(workspace)
        self.compare_tab = CompareTab(workspace)
        self.tabs = TabWidget("Train")
        self.tabs.addTab(self.models_tab, "Models")
        self.live_tab = LiveTrainingTab()
        self.tabs.addTab(self.live_tab, "Training")
        self.tabs.addTab(self.compare_tab, "Compare")
        self.tabs.addTab(self.learning_curve_tab, "Learning curve")
        self.tabs.addTab(self.second_look_tab, "Second look")
        self.tabs.addTab(self.machine_labels_tab, "Programs' labels")
        self.empty_state = EmptyState("school-outline")
        self._comparing_task_name = ""
        self._compare_button = create_button("Compare methods", self._show_compare_tab)
        self.empty_state.button_layout.insertWidget(2, self._compare_button)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty_state)
        self._stack.addWidget(self.tabs)
        items = (self.header, self.options_card, self.banner, self.stale_banner, (self._stack, 1))
        self.setLayout(create_column(*items, margins=PAGE_MARGINS))
        self.options_card.hide()
        self.options_card.labels_combo.activated.connect(self.refresh)
        self.options_card.ablation_button.clicked.connect(self._start_ablation)
        self._is_live_tab_active = False
        workspace.progress_updated.connect(self._on_progress)

    def refresh(self) -> None:
        self.workspace.submit_read(
            partial(_read_page_data, task_name=self.workspace.task.name), self._show_data
        )

    def _show_data(self, data: _TrainPageData) -> None:
        task_name = self.workspace.task.name
        active_model_text = next(
            (f"{model.name} is in use" for model in data.models if model.in_use), "no model in use"
        )
        label_count_text = format_count(data.settled_count, f"settled {task_name} label")
        self.header.subtitle_label.setText(f"{label_count_text} · {active_model_text}")
        self.options_card.set_label_sources(data.gold_sets, data.machine_label_counts)
        has_enough_labels = data.settled_count >= MIN_TRAINING_LABELS
        can_train = has_enough_labels or bool(data.gold_sets or data.machine_label_counts)
        if can_train and not has_enough_labels:
            self.advanced_button.setChecked(True)
            if not self.options_card.labels_combo.value():
                self.options_card.labels_combo.setCurrentIndex(1)
        can_train = can_train or bool(self.options_card.labels_combo.value())
        is_training = self.workspace.is_job_pending(_TRAINING_JOB_TITLE)
        if not is_training:
            self._is_live_tab_active = False
        self.train_button.setEnabled(can_train and not is_training)
        self.options_card.ablation_button.setEnabled(can_train)
        requirement_text = (
            f"Training needs at least {MIN_TRAINING_LABELS} settled labels, "
            "and a few hundred for good results."
        )
        self.banner.set_text(requirement_text if data.models and not can_train else "")
        self.stale_banner.set_text(data.label_changes.warning if data.label_changes else "")
        if can_train:
            text = f"There is no starter for {task_name}: a model has to learn it from your labels."
            self.empty_state.set_content(
                "No model yet", text, "Train a model", self._request_training
            )
            self.empty_state.action_button.setEnabled(self.train_button.isEnabled())
        else:
            text = f"There is no starter for {task_name}. {requirement_text}"
            self.empty_state.set_content(
                "Labels come first", text, "Go to Label", self.banner.action_button.click
            )
            self.empty_state.action_button.setEnabled(True)
        show_tabs = (
            bool(data.models or data.machine_label_counts or data.has_comparisons)
            or self._comparing_task_name == task_name
            or self._is_live_tab_active
        )
        self.tabs.setTabVisible(self.tabs.indexOf(self.live_tab), self._is_live_tab_active)
        self._compare_button.setVisible(can_train)
        self._stack.setCurrentIndex(1 if show_tabs else 0)
        self.train_button.setVisible(show_tabs)
        self.tabs.setTabVisible(self.tabs.indexOf(self.models_tab), bool(data.models))
        self.tabs.setTabVisible(
            self.tabs.indexOf(self.machine_labels_tab), bool(data.machine_label_counts)
        )
        self.models_tab.set_models(data.models)
        self.learning_curve_tab.refresh()
        self.second_look_tab.refresh()

    def _request_training(self) -> None:
        self.train_button.setEnabled(False)
        self.empty_state.action_button.setEnabled(False)
        options: dict[str, Any] = self.options_card.get_training_options() | {
            "task": self.workspace.task.name
        }
        if METHODS[options["method"]].is_neural:
            estimate_options = {key: options[key] for key in options.keys() - {"name", "seed"}}
            job = partial(Project.estimate_training, **estimate_options)
            self.workspace.submit_job(
                _TRAINING_JOB_TITLE, job, partial(self._on_estimate_ready, options)
            )
        else:
            self._start_training(options)

    def _on_estimate_ready(self, options: dict[str, Any], estimate: TrainingEstimate) -> None:
        def start_live_training() -> None:
            self._start_training(options)
            self._is_live_tab_active = True
            self.live_tab.start_run(estimate.summary)
            self.advanced_button.setChecked(False)
            self.tabs.setTabVisible(self.tabs.indexOf(self.live_tab), True)
            self.tabs.setCurrentWidget(self.live_tab)
            self.refresh()

        if estimate.seconds < _CONFIRMATION_THRESHOLD_SECONDS:
            start_live_training()
        else:
            text = f"{estimate.summary} You can go on labelling meanwhile, and cancel at any time."
            confirm_action(
                self.workspace.window, "Start training?", text, "Train", start_live_training
            )

    def _start_training(self, options: dict[str, Any]) -> None:
        job = partial(Project.train, **options)
        self.workspace.submit_job(_TRAINING_JOB_TITLE, job, self._on_model_trained)

    def _on_progress(self, update: ProgressUpdate) -> None:
        if update.history:
            self.live_tab.set_history(update.history)

    def _start_ablation(self) -> None:
        task_name = self.workspace.task.name
        self.compare_tab.start_job(
            partial(Project.ablate, task=task_name, **self.options_card.get_ablation_options())
        )
        self.advanced_button.setChecked(False)
        self._show_compare_tab()

    def _show_compare_tab(self) -> None:
        self._comparing_task_name = self.workspace.task.name
        self.tabs.setCurrentWidget(self.compare_tab)
        self.refresh()

    def _import_model(self) -> None:
        if path := prompt_open_path(self, "Import a model", MODEL_NAME_FILTER):
            job = partial(Project.import_model, path=path)
            self.workspace.submit_job("Importing a model", job, self._on_model_imported)

    def _on_model_trained(self, model: Model) -> None:
        self._show_new_model(model, f"Trained {model.name}.")

    def _on_model_imported(self, model: Model) -> None:
        self._show_new_model(model, f"Imported {model.name}.")
        self.workspace.set_current_task(model.task.name)

    def _show_new_model(self, model: Model, message: str) -> None:
        self.options_card.name_edit.clear()
        self.models_tab.preselect_model(model.name)
        self.tabs.setTabVisible(self.tabs.indexOf(self.models_tab), True)
        self.tabs.setCurrentWidget(self.models_tab)
        usage_text = (
            "It is now in use." if model.in_use else "It is not in use until you choose it."
        )
        self.workspace.show_status(f"{message} {usage_text}")
