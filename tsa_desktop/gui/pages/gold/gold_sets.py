"""The Gold sets tab: lists, compares, exports and deletes frozen gold sets."""

import re
from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QCheckBox

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.gold import GoldExportReport, GoldSet, LabelDifference
from tsa_desktop.domain.imports import EXPORT_FORMATS
from tsa_desktop.gui.pages.gold.difference_view import DifferenceView
from tsa_desktop.gui.pages.gold.overview import FreezeDialog
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.charts import BarChart, build_label_bars
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    ElidedLabel,
    create_button,
    create_label,
    create_seed_spin_box,
    format_local_time,
)
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action, prompt_save_path
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    CollapsibleSection,
    create_column,
    create_form,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project


class GoldSetsTab(StackedTab):
    """Lists the current task's gold sets, newest first, with details of the selected one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._gold_sets: list[GoldSet] = []
        self.table = Table(
            "Gold sets", ["Name", "Rule", ">Tweets", ">Left out", ">Agreement (α)", "Frozen"]
        )
        self.table.row_selected.connect(self._show_details)
        self.freeze_button = create_button("Freeze another…", lambda: FreezeDialog(self).open())
        self.train_button = create_button("Go to Train", lambda: workspace.show_page("train"))
        self.delete_button = create_button("Delete…", self._confirm_delete)
        self.compare_button = create_button(
            "Compare…",
            lambda: CompareGoldSetsDialog(
                workspace, self._gold_sets, self._get_selected_gold_set()
            ).open(),
        )
        self.export_button = create_button(
            "Export…",
            lambda: ExportGoldSetDialog(workspace, self._get_selected_gold_set()).open(),
            role="primary",
        )
        self.name_label = ElidedLabel(role="heading")
        self.details_label = create_label(role="muted", wrap=True)
        self.labels_chart = BarChart("Labels of the gold set")
        self.outcomes_table = Table("Outcomes of the tweets", ["Outcome", ">Tweets"], fit_rows=True)
        statistics_row = create_row(
            (create_column(self.labels_chart, STRETCH), 1),
            (create_column(self.outcomes_table, STRETCH), 1),
            spacing=28,
        )
        content = create_column(
            create_row(
                self.freeze_button,
                self.train_button,
                STRETCH,
                self.delete_button,
                self.compare_button,
                self.export_button,
                spacing=8,
            ),
            self.table,
            Card("", create_column(self.name_label, self.details_label, spacing=2), statistics_row),
            STRETCH,
        )
        self.build_layout("snowflake", create_scroll_area(content))
        self.empty_state.set_content(
            "No gold set yet",
            "A gold set is a frozen list of tweets and people's labels, to train on and publish.",
            "Freeze a gold set…",
            self.freeze_button.click,
        )

    def refresh(self) -> None:
        self.workspace.submit_read(Project.gold_sets, self._show_gold_sets)

    def _show_gold_sets(self, gold_sets: tuple[GoldSet, ...]) -> None:
        task_gold_sets = [
            gold_set
            for gold_set in reversed(gold_sets)
            if gold_set.task.id == self.workspace.task.id
        ]
        self.set_content_visible(bool(task_gold_sets))
        if task_gold_sets == self._gold_sets:
            return
        self._gold_sets = task_gold_sets
        rows = [
            (
                gold_set.name,
                gold_set.rule.title(),
                gold_set.size,
                f"{gold_set.left_out_share:.1%}",
                gold_set.agreement and gold_set.agreement.krippendorff_alpha,
                format_local_time(gold_set.created_at),
            )
            for gold_set in task_gold_sets
        ]
        self.table.set_rows_compact(rows, 5, selectable=True)
        self.table.selectRow(0)
        self.compare_button.setEnabled(len(task_gold_sets) > 1)

    def _get_selected_gold_set(self) -> GoldSet:
        return self._gold_sets[max(self.table.currentIndex().row(), 0)]

    def _show_details(self, row_index: int) -> None:
        if row_index < 0:
            return
        gold_set = self._gold_sets[row_index]
        self.name_label.setText(gold_set.name)
        annotators_text = format_count(len(gold_set.annotators), "annotator")
        details = [
            f"{format_count(gold_set.votes, 'vote')} by {annotators_text}",
            f"guidelines version {gold_set.task.guidelines_version}",
        ]
        if gold_set.automatic:
            details.append("frozen by a training run")
        self.details_label.setText(" · ".join(details))
        self.labels_chart.set_bars(build_label_bars(gold_set.task.labels, gold_set.labels))
        self.outcomes_table.set_rows(
            [(outcome, count) for outcome, count in gold_set.outcome_counts.items() if count]
        )

    def _confirm_delete(self) -> None:
        name = self._get_selected_gold_set().name
        confirm_action(
            self.workspace.window,
            f'Delete "{name}"?',
            "Votes and rulings are kept, but the gold set cannot be restored.",
            "Delete",
            lambda: self.workspace.submit_job(
                "Deleting a gold set", partial(Project.delete_gold, name=name)
            ),
        )


class CompareGoldSetsDialog(Dialog):
    """Shows the differences between two of `gold_sets`, starting with `selected_gold_set`."""

    def __init__(
        self, workspace: Workspace, gold_sets: Sequence[GoldSet], selected_gold_set: GoldSet
    ) -> None:
        super().__init__(workspace.window, "Compare gold sets", ok_text="Close", cancel_text="")
        self._workspace = workspace
        options = [(gold_set, gold_set.name) for gold_set in gold_sets]
        self.first_combo = ComboBox("From", options)
        self.second_combo = ComboBox("To", options)
        index = min(gold_sets.index(selected_gold_set), len(gold_sets) - 2)
        self.first_combo.set_value(gold_sets[index + 1])
        self.second_combo.set_value(gold_sets[index])
        self.difference_view = DifferenceView()
        self.body_layout.addLayout(
            create_row(
                create_label("From"),
                (self.first_combo, 1),
                create_label("to"),
                (self.second_combo, 1),
            )
        )
        self.body_layout.addWidget(self.difference_view, 1)
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 100)
        for combo in (self.first_combo, self.second_combo):
            combo.currentIndexChanged.connect(self._load_difference)
        self._load_difference()

    def _load_difference(self) -> None:
        names = {"first": self.first_combo.value().name, "second": self.second_combo.value().name}
        self._workspace.submit_read(
            partial(Project.compare_gold, **names), self._show_difference, on_error=self.set_error
        )

    def _show_difference(self, difference: LabelDifference) -> None:
        first = self.first_combo.value()
        second = self.second_combo.value()
        self.difference_view.set_difference(second.task, difference, first.name, second.name)


class ExportGoldSetDialog(Dialog):
    """Exports `gold_set` with a train/test split, its votes and its data sheet."""

    def __init__(self, workspace: Workspace, gold_set: GoldSet) -> None:
        super().__init__(workspace.window, f'Export "{gold_set.name}"', ok_text="Export…")
        self._workspace = workspace
        self._gold_set = gold_set
        self.format_combo = ComboBox("Format", EXPORT_FORMATS.items())
        self.texts_checkbox = QCheckBox("Include the texts, not only the tweet ids")
        self.names_checkbox = QCheckBox("Include the annotators' names, not only numbers")
        self.texts_checkbox.setChecked(True)
        self.names_checkbox.setChecked(True)
        self.seed_spin = create_seed_spin_box("Seed of the split")
        description = (
            "This writes the labels with a train and test split. Beside them go a file of every "
            "vote, and a data sheet with the rule, counts, agreement and guidelines."
        )
        advanced_section = CollapsibleSection(create_form(("Seed of the split", self.seed_spin)))
        items = (
            create_form(("Format", self.format_combo)),
            self.texts_checkbox,
            self.names_checkbox,
            advanced_section,
            STRETCH,
        )
        self.body_layout.addLayout(
            create_column(create_label(description, "muted", wrap=True), *items, spacing=10)
        )

    def submit(self) -> None:
        suffix = self.format_combo.value()
        stem = re.sub(r"[^\w -]", "-", self._gold_set.name)
        name_filter = f"{EXPORT_FORMATS[suffix]} (*{suffix})"
        if path := prompt_save_path(self, "Export the gold set", stem + suffix, name_filter):
            job = partial(
                Project.export_gold,
                path=path,
                name=self._gold_set.name,
                seed=self.seed_spin.value(),
                texts=self.texts_checkbox.isChecked(),
                names=self.names_checkbox.isChecked(),
            )
            self._workspace.submit_job(
                "Exporting a gold set", job, partial(_notify_exported, self._workspace)
            )
            self.accept()


def _notify_exported(workspace: Workspace, export: GoldExportReport) -> None:
    workspace.show_status(f"Wrote {export.labels_file}, with its votes and data sheet beside it.")
