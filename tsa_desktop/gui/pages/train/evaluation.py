"""Evaluation views for a trained model, a model on a labelled file, and machine labels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QLineEdit, QWidget

from tsa_desktop.domain.evaluation import Evaluation, MachineLabelEvaluation
from tsa_desktop.domain.formatting import format_count, format_interval
from tsa_desktop.domain.imports import IMPORT_SUFFIXES
from tsa_desktop.domain.models import Model
from tsa_desktop.domain.tasks import Task, capitalize_first
from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.widgets.controls import ComboBox, create_label, set_text_or_hide
from tsa_desktop.gui.widgets.dialogs import Dialog, build_name_filter, prompt_open_path
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    StatCard,
    create_column,
    create_form,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Cell, Table, build_label_name_cell
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_METRICS_LEGEND = (
    "Precision is the share of a label's predictions that are correct, and recall is the share of "
    "its tweets that the model finds. F1 combines the two, from 0 to 1. Macro averages weight each "
    "label equally, and weighted averages each tweet."
)
_MAE_LEGEND = " MAE is the mean error of a prediction, in steps of the scale."

_LABELLED_NAME_FILTER = build_name_filter("Labelled tweets", IMPORT_SUFFIXES)


class EvaluationView(QWidget):
    """Shows an evaluation's overall metrics, its metrics per label and its confusion matrix."""

    def __init__(self) -> None:
        super().__init__()
        self.heading_label = create_label(role="muted", wrap=True)
        self.notes_label = create_label(role="caption", wrap=True)
        self.f1_stat = StatCard("Macro F1, higher is better")
        self.mae_stat = StatCard("Macro MAE, lower is better")
        self.weighted_f1_stat = StatCard("Weighted F1")
        self.legend_label = create_label(role="caption", wrap=True)
        column_titles = ["Label", ">Precision", ">Recall", ">F1", ">Tweets"]
        self.class_metrics_table = Table("Metrics per label", column_titles, fit_rows=True)
        self.confusion_table = Table("Confusion matrix", fit_rows=True)
        confusion_caption = create_label(
            "Rows are the tweets' labels, and columns the model's predictions.", "caption"
        )
        self._tables_layout = create_row(
            (Card("Per label", self.class_metrics_table, STRETCH), 1),
            (Card("Confusion matrix", self.confusion_table, confusion_caption, STRETCH), 1),
            spacing=14,
        )
        stats_row = create_row(
            (self.f1_stat, 1), (self.mae_stat, 1), (self.weighted_f1_stat, 1), spacing=14
        )
        self.setLayout(
            create_column(
                self.heading_label,
                stats_row,
                self.notes_label,
                self._tables_layout,
                self.legend_label,
                spacing=10,
            )
        )

    def set_evaluation(self, evaluation: Evaluation, task: Task) -> None:
        """Show `evaluation`, using the label colours of `task`."""

        def format_caption(interval: tuple[float, float], baseline: float | None) -> str:
            return (
                f"95% interval {format_interval(interval)}\n"
                f"Always predicting {evaluation.baseline_label}: {baseline:.3f}"
            )

        self.heading_label.setText(
            f"{evaluation.heading}, on {format_count(evaluation.tweets, 'tweet')}"
        )
        self.f1_stat.set_value(
            f"{evaluation.macro_f1:.3f}",
            format_caption(evaluation.macro_f1_interval, evaluation.baseline_macro_f1),
        )
        self.mae_stat.setVisible(evaluation.macro_mae is not None)
        if interval := evaluation.macro_mae_interval:
            self.mae_stat.set_value(
                f"{evaluation.macro_mae:.3f}",
                format_caption(interval, evaluation.baseline_macro_mae),
            )
        other_metrics_text = (
            f"Macro recall {evaluation.macro_recall:.3f}\n"
            f"{evaluation.accuracy_title} {evaluation.accuracy:.3f}"
        )
        self.weighted_f1_stat.set_value(f"{evaluation.weighted_f1:.3f}", other_metrics_text)
        self.legend_label.setText(
            _METRICS_LEGEND + (_MAE_LEGEND if evaluation.macro_mae is not None else "")
        )
        set_text_or_hide(self.notes_label, " ".join(evaluation.notes))
        self._fill_tables(evaluation, task)
        self._update_layout_direction()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout_direction()

    def _update_layout_direction(self) -> None:
        """Put the tables side by side if both fit, and otherwise one above the other."""
        min_width_in_lines = max(46, 19 + 5.6 * self.confusion_table.model().rowCount())
        is_wide = self.width() >= min_width_in_lines * self.fontMetrics().height()
        self._tables_layout.setDirection(
            QBoxLayout.Direction.LeftToRight if is_wide else QBoxLayout.Direction.TopToBottom
        )

    def _fill_tables(self, evaluation: Evaluation, task: Task) -> None:
        label_names = [metrics.label for metrics in evaluation.classes]
        self.class_metrics_table.set_rows(
            [
                (
                    build_label_name_cell(task, metrics.label),
                    metrics.precision,
                    metrics.recall,
                    metrics.f1,
                    metrics.tweets,
                )
                for metrics in evaluation.classes
            ]
        )
        fill_confusion_table(self.confusion_table, task, label_names, evaluation.confusion)


def fill_confusion_table(
    table: Table, task: Task, label_names: Sequence[str], confusion: Sequence[Sequence[int]]
) -> None:
    """Fill `table` from `confusion`, with true labels as rows and predictions as columns."""
    colours = {task_label.name: task_label.colour for task_label in task.labels}
    rows = []
    for number, (true_label, counts) in enumerate(zip(label_names, confusion, strict=True), 1):
        cells = (
            Cell(
                f"{count:,}",
                heat=count / max(sum(counts), 1),
                muted=not count,
                tooltip=f"{count:,} labelled {true_label}, and predicted as {predicted_label}",
            )
            for predicted_label, count in zip(label_names, counts, strict=True)
        )
        rows.append(
            (Cell(f"{number}  {capitalize_first(true_label)}", colours.get(true_label, "")), *cells)
        )
    table.set_rows(rows, ["Label", *(f"^  {number}  " for number in range(1, len(rows) + 1))])


def start_file_evaluation(workspace: Workspace, model: Model) -> None:
    """Prompt for a labelled file, and evaluate `model` on it in a job."""
    if path := prompt_open_path(
        workspace.window, f"Test {model.name} on a labelled file", _LABELLED_NAME_FILTER
    ):
        _evaluate_file(workspace, model, path, {"text": "", "label": "", "mapping": ""})


def _evaluate_file(
    workspace: Workspace, model: Model, path: Path, field_texts: dict[str, str]
) -> None:
    pairs = (pair.rpartition("=") for pair in field_texts["mapping"].split(",") if pair.strip())
    options: dict[str, Any] = {name: text.strip() or None for name, text in field_texts.items()}
    options["mapping"] = {
        source_label.strip(): target_label.strip() for source_label, _, target_label in pairs
    }
    workspace.submit_job(
        f"Testing {model.name}",
        partial(Project.evaluate, path=path, model=model.name, **options),
        lambda evaluation: EvaluationDialog(workspace, model, evaluation).open(),
        on_error=lambda message: ColumnMappingDialog(
            workspace, model, path, field_texts, message
        ).open(),
    )


class EvaluationDialog(Dialog):
    """Shows the `evaluation` of `model` on a file."""

    def __init__(self, workspace: Workspace, model: Model, evaluation: Evaluation) -> None:
        evaluation_view = EvaluationView()
        title = f"{model.name} on {evaluation.against}"
        super().__init__(workspace.window, title, evaluation_view, ok_text="Close", cancel_text="")
        self.evaluation_view = evaluation_view
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 140)
        evaluation_view.set_evaluation(evaluation, workspace.project.task(model.task.name))


class ColumnMappingDialog(Dialog):
    """Asks for a file's columns and label mapping after its evaluation failed, and then retries."""

    def __init__(
        self,
        workspace: Workspace,
        model: Model,
        path: Path,
        field_texts: dict[str, str],
        error_message: str,
    ) -> None:
        first_label, *middle_labels, last_label = model.task.label_names
        placeholders = (
            "Detected automatically",
            "Detected automatically",
            f"For example 0={first_label}, {len(middle_labels) + 1}={last_label}",
        )
        field_edits = {
            name: QLineEdit(text, placeholderText=placeholder)
            for (name, text), placeholder in zip(field_texts.items(), placeholders, strict=True)
        }
        rows = zip(("Text column", "Label column", "Spellings"), field_edits.values(), strict=True)
        super().__init__(
            workspace.window, f"Test on {path.name}", create_form(*rows), ok_text="Try again"
        )
        self.field_edits = field_edits
        self.set_error(error_message)
        self.accepted.connect(
            lambda: _evaluate_file(
                workspace,
                model,
                path,
                {name: line_edit.text() for name, line_edit in field_edits.items()},
            )
        )


class MachineLabelsTab(Page):
    """Evaluates the labels imported from other programs against the settled human labels."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._results_by_source: dict[str, MachineLabelEvaluation] = {}
        self.source_combo = ComboBox("Program")
        self.remark_label = create_label(role="muted", wrap=True)
        self.source_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.source_combo.currentIndexChanged.connect(self._show_selected_source)
        self.evaluation_view = EvaluationView()
        toolbar = create_row(self.source_combo, (self.remark_label, 1), spacing=14)
        self.setLayout(
            create_column(
                create_scroll_area(
                    create_column(toolbar, self.evaluation_view, STRETCH, margins=(0, 14, 0, 0))
                )
            )
        )
        self.evaluation_view.hide()

    def refresh(self) -> None:
        request = partial(Project.compare_machine_labels, task=self.workspace.task.name)
        self.workspace.submit_preview(request, self._show_results)

    def _show_results(self, results: tuple[MachineLabelEvaluation, ...]) -> None:
        self._results_by_source = {
            machine_labels.source: machine_labels for machine_labels in results
        }
        self.source_combo.set_options((name, name) for name in self._results_by_source)
        self._show_selected_source()

    def _show_selected_source(self) -> None:
        if machine_labels := self._results_by_source.get(self.source_combo.value()):
            hint = "To train on them, choose this program under Advanced."
            unsettled_text = (
                ""
                if machine_labels.evaluation
                else "None of those tweets has a settled label yet. "
            )
            self.remark_label.setText(
                f"{format_count(machine_labels.tweets, 'label')}. {unsettled_text}{hint}"
            )
            self.evaluation_view.setVisible(machine_labels.evaluation is not None)
            if machine_labels.evaluation:
                self.evaluation_view.set_evaluation(machine_labels.evaluation, self.workspace.task)
