"""The Models tab: a task's models, the actions on them, and the selected model's report."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.methods import METHODS
from tsa_desktop.domain.models import MODEL_SUFFIX, Model, get_starter_summaries
from tsa_desktop.domain.settings import CLASS_WEIGHTS
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.training_history import TrainingHistory
from tsa_desktop.gui import theme
from tsa_desktop.gui.pages.train.evaluation import EvaluationView, start_file_evaluation
from tsa_desktop.gui.pages.train.history import HistoryView
from tsa_desktop.gui.widgets.charts import Bar, BarChart
from tsa_desktop.gui.widgets.controls import (
    ElidedLabel,
    create_button,
    create_label,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.dialogs import confirm_action, prompt_save_path
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    create_column,
    create_panel,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

MODEL_NAME_FILTER = f"Models (*{MODEL_SUFFIX});;All files (*)"
_MAX_VISIBLE_ROWS = 4


class ModelReport(QWidget):
    """Shows a model's evaluation, training history, class balancing, candidates and settings."""

    def __init__(self) -> None:
        super().__init__()
        self.notes_label = create_label(wrap=True)
        self.provenance_label = create_label(role="caption", wrap=True)
        self.evaluation_view = EvaluationView()
        self.balancing_chart = BarChart("Tweets per label, before and after balancing")
        self.trials_table = Table(
            "Candidates", ["Candidate", ">Macro F1", ">Macro MAE", "Kept"], fit_rows=True
        )
        trials_caption = create_label(
            "Cross-validated inside the training part.", "caption", wrap=True
        )
        self._trials_card = Card("Candidates", self.trials_table, trials_caption, STRETCH)
        self._balancing_caption = create_label(role="caption", wrap=True)
        balancing_card = Card(
            "Before and after balancing", self.balancing_chart, self._balancing_caption, STRETCH
        )
        self._training_panel = create_panel(
            create_row((balancing_card, 1), (self._trials_card, 1), spacing=14)
        )
        self.history_view = HistoryView()
        self.setLayout(
            create_column(
                self.notes_label,
                self.evaluation_view,
                self.history_view,
                self._training_panel,
                self.provenance_label,
            )
        )

    def set_model(self, model: Model) -> None:
        """Show `model`, and hide the sections that do not apply to it."""
        notes = " ".join(model.notes)
        if model.is_starter:
            summary = get_starter_summaries(model.task)[model.name]
            notes = f"{summary} Test it on a file to see how it suits you."
        set_text_or_hide(self.notes_label, notes)
        self.evaluation_view.setVisible(model.evaluation is not None)
        if model.evaluation:
            self.evaluation_view.set_evaluation(model.evaluation, model.task)
        self.history_view.setVisible(model.history is not None)
        self.history_view.set_history(model.history or TrainingHistory())
        self._training_panel.setVisible(not model.is_starter)
        self.provenance_label.setVisible(not model.is_starter)
        colours = {task_label.name: task_label.colour for task_label in model.task.labels}
        bars = []
        for name, original_count in model.before.items():
            balanced_count = model.after.get(name, original_count)
            colour = colours.get(name, "grey")
            bars.append(
                Bar(
                    capitalize_first(name),
                    original_count,
                    colour,
                    f"{original_count:,} → {balanced_count:,}",
                    balanced_count - original_count,
                )
            )
        self.balancing_chart.set_bars(bars)
        if model.before != model.after:
            caption = "Pale: the examples that SMOTE added, in the training part only."
        elif model.settings.get("balancing") == CLASS_WEIGHTS:
            caption = "Nothing was added. Class weights made up for the small classes."
        else:
            caption = "Nothing was added."
        self._balancing_caption.setText(caption)
        self._trials_card.setVisible(len(model.trials) > 1)
        self.trials_table.set_rows(
            [
                (capitalize_first(trial.name), trial.macro_f1, trial.macro_mae, trial.chosen)
                for trial in model.trials
            ]
        )
        self.trials_table.setColumnHidden(2, not model.task.ordered)
        settings = (f"{name} {value}" for name, value in model.settings.items() if value != "")
        versions = (f"{name} {version}" for name, version in model.versions.items())
        self.provenance_label.setText(
            f"Method {model.method}, seed {model.seed}, {', '.join(settings)}. "
            f"Trained on {model.created_at[:10]} with {', '.join(versions)}."
        )


class ModelsTab(QWidget):
    """Lists a task's models, with a report and action buttons for the selected one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._models: Sequence[Model] = ()
        self._selected_name = ""
        self.table = Table("Models", ["Model", "Method", "From", ">Macro F1", ""], stretch_column=2)
        self.table.row_selected.connect(self._show_model)
        self.title_label = ElidedLabel(role="heading")
        self.report_view = ModelReport()
        self.use_button = create_button("Use this model", self._activate_model)
        self.predict_button = create_button("Go to Predict", lambda: workspace.show_page("predict"))
        self.test_button = create_button(
            "Test on a file…", lambda: start_file_evaluation(workspace, self._selected_model)
        )
        self.export_button = create_button("Export…", self._export_model)
        self.delete_button = create_button("Delete…", self._confirm_delete)
        buttons = (
            self.use_button,
            self.predict_button,
            self.test_button,
            self.export_button,
            self.delete_button,
        )
        actions_row = create_row((self.title_label, 1), *buttons, spacing=8)
        content = create_column(
            self.table, actions_row, self.report_view, STRETCH, spacing=12, margins=(0, 14, 0, 0)
        )
        self._scroll_area = create_scroll_area(content)
        self.setLayout(create_column(self._scroll_area))

    @property
    def _selected_model(self) -> Model:
        return next(model for model in self._models if model.name == self._selected_name)

    def preselect_model(self, name: str) -> None:
        """Select the model `name` at the next call to `set_models`."""
        self._selected_name = name
        self._scroll_area.verticalScrollBar().setValue(0)

    def set_models(self, models: Sequence[Model]) -> None:
        """List `models`, newest first. Keep the selection, or else select the active model."""
        self._models = sorted(models, key=lambda model: 0 if model.is_starter else -model.id)
        self.table.set_rows_compact(
            [_build_model_row(model) for model in self._models], _MAX_VISIBLE_ROWS, selectable=True
        )
        priorities = [(model.name == self._selected_name, model.in_use) for model in self._models]
        if priorities:
            self.table.selectRow(priorities.index(max(priorities)))

    def _show_model(self, row_index: int) -> None:
        if row_index < 0:
            return
        model = self._models[row_index]
        self._selected_name = model.name
        self.title_label.setText(model.name)
        self.report_view.set_model(model)
        self.use_button.setVisible(not model.in_use)
        self.predict_button.setVisible(model.in_use)
        self.export_button.setVisible(not model.is_starter)
        self.delete_button.setVisible(not model.is_starter)

    def _activate_model(self) -> None:
        self._workspace.submit_write(partial(Project.use_model, name=self._selected_name))

    def _export_model(self) -> None:
        workspace, name = self._workspace, self._selected_name
        if path := prompt_save_path(
            workspace.window, "Export the model", name + MODEL_SUFFIX, MODEL_NAME_FILTER
        ):
            workspace.submit_job(
                f"Exporting {name}",
                partial(Project.export_model, name=name, path=path),
                lambda output_path: workspace.show_status(f"Saved {output_path.name}."),
            )

    def _confirm_delete(self) -> None:
        workspace, name = self._workspace, self._selected_name
        confirm_action(
            workspace.window,
            f"Delete {name}?",
            "Its predictions are also deleted. Tweets, votes and gold sets are not affected.",
            "Delete",
            lambda: workspace.submit_job(
                f"Deleting {name}", partial(Project.delete_model, name=name)
            ),
        )


def _build_model_row(model: Model) -> tuple[object, ...]:
    method_title = METHODS[model.method].title if model.method in METHODS else model.method.title()
    f1_cell: object = model.macro_f1
    if model.evaluation and not model.evaluation.by_people:
        f1_cell = Cell(f"agreement {model.macro_f1:.3f}", tooltip=model.evaluation.heading)
    status_cell = Cell("In use", dot=theme.get_colours().success) if model.in_use else ""
    return model.name, method_title, model.origin_text, f1_cell, status_cell
