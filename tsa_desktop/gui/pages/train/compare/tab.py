"""The Compare tab: starts, displays, extends, exports and deletes a task's comparisons."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QStackedWidget

from tsa_desktop.domain.comparisons import BASELINE_KIND, Comparison, build_summary_table
from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.pages.train.compare.details import (
    ROW_NAME_FILTER,
    TABLE_EXPORT_NAME_FILTER,
    ComparisonDetailsCard,
    export_comparison_part,
    fill_result_table,
)
from tsa_desktop.gui.pages.train.compare.setup_dialog import (
    TABLE_NAME_FILTER,
    AddMethodsDialog,
    ComparisonChoices,
    NewComparisonDialog,
)
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_button,
    create_label,
    create_menu_button,
    set_text_or_hide,
)
from tsa_desktop.gui.widgets.dialogs import confirm_action, prompt_open_path
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Banner,
    EmptyState,
    create_column,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_JOB_TITLE = "Comparing methods"
_MAX_VISIBLE_ROWS = 12
_TABLE_LEGEND = (
    "Brackets show the 95% interval, and baselines are grey. A p-value under 0.05 means that a "
    "method is significantly worse than the best."
)


def _read_comparisons(
    project: Project, task_name: str
) -> tuple[tuple[Comparison, ...], ComparisonChoices]:
    return project.comparisons(task_name), ComparisonChoices.from_project(project, task_name)


class CompareTab(Page):
    """Shows one comparison of the current task, with details of the selected method."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._choices = ComparisonChoices([], [])
        self._comparisons: dict[str, Comparison] = {}
        self._current_comparison: Comparison | None = None
        self._method = ""
        self.comparison_combo = ComboBox("Comparison")
        self.comparison_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.comparison_combo.currentIndexChanged.connect(self._load_selected_comparison)
        self.new_button = create_button("New comparison…", self._open_new_dialog)
        self.add_button = create_menu_button(
            "Add",
            (
                ("Methods…", self._open_add_dialog),
                ("Predictions from a file…", self._import_predictions),
            ),
        )
        export_entries = (
            ("This table…", "table", TABLE_EXPORT_NAME_FILTER),
            ("Metrics per label…", "classes", TABLE_EXPORT_NAME_FILTER),
            ("Each tweet's fold…", "folds", ROW_NAME_FILTER),
            ("Each tweet's predictions and probabilities…", "predictions", ROW_NAME_FILTER),
        )
        self.export_button = create_menu_button(
            "Export",
            (
                (title, partial(self._export_part, *arguments))
                for title, *arguments in export_entries
            ),
        )
        self.delete_button = create_button("Delete…", self._confirm_delete)
        self.banner = Banner("Finish it", self._resume_comparison)
        self.heading_label = create_label(role="muted", wrap=True)
        self.notes_label = create_label(role="caption", wrap=True)
        self.failures_label = create_label(role="error", wrap=True)
        self.table = Table("Comparison", stretch_column=-1)
        self.details_card = ComparisonDetailsCard(workspace)
        self.table.row_selected.connect(self._select_method)
        text = (
            "Evaluate several methods on the same folds, with the lexicons and the most frequent "
            "label as baselines. The table shows intervals and a significance test against the "
            "best method."
        )
        self.empty_state = EmptyState(
            "scale-balance", "Which method is best?", text, "Compare…", self._open_new_dialog
        )
        toolbar = create_row(
            self.comparison_combo,
            STRETCH,
            self.add_button,
            self.export_button,
            self.delete_button,
            self.new_button,
            spacing=8,
        )
        result_widgets = (
            self.banner,
            self.heading_label,
            self.table,
            self.failures_label,
            self.notes_label,
            self.details_card,
            STRETCH,
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty_state)
        self._stack.addWidget(
            create_scroll_area(
                create_column(toolbar, *result_widgets, spacing=10, margins=(0, 14, 0, 0))
            )
        )
        self.setLayout(create_column(self._stack))

    def refresh(self) -> None:
        self.workspace.submit_read(
            partial(_read_comparisons, task_name=self.workspace.task.name), self._show_comparisons
        )

    def _show_comparisons(self, data: tuple[tuple[Comparison, ...], ComparisonChoices]) -> None:
        comparisons, self._choices = data
        previous_comparisons = self._comparisons
        self._comparisons = {comparison.name: comparison for comparison in reversed(comparisons)}
        self.comparison_combo.set_options((name, name) for name in self._comparisons)
        if self._comparisons.keys() - previous_comparisons.keys():
            self.comparison_combo.setCurrentIndex(0)
        self._stack.setCurrentIndex(1 if comparisons else 0)
        self._update_buttons()
        self._load_selected_comparison()

    def _update_buttons(self) -> None:
        is_idle = not self.workspace.is_job_pending(_JOB_TITLE)
        for action_button in (
            self.empty_state.action_button,
            self.new_button,
            self.add_button,
            self.delete_button,
            self.banner.action_button,
        ):
            action_button.setEnabled(is_idle)

    def _load_selected_comparison(self) -> None:
        if comparison := self._comparisons.get(self.comparison_combo.value()):
            self._show_comparison(comparison)
            if not comparison.standings:
                self.workspace.submit_preview(
                    partial(Project.comparison, name=comparison.name), self._show_comparison
                )

    def _show_comparison(self, comparison: Comparison) -> None:
        if (
            comparison.name != self.comparison_combo.value()
            or comparison == self._current_comparison
        ):
            return
        if self._current_comparison and self._current_comparison.name != comparison.name:
            self._method = ""
        self._current_comparison = comparison
        pending_methods = ", ".join(comparison.waiting)
        self.banner.set_text(
            f"This comparison has not reached {pending_methods} yet." if pending_methods else ""
        )
        self.heading_label.setText(comparison.heading)
        notes = [*comparison.left_out, *comparison.notes]
        if comparison.standings:
            notes.insert(0, _TABLE_LEGEND)
        self.notes_label.setText(" ".join(notes))
        set_text_or_hide(self.failures_label, "\n".join(comparison.failure_messages))
        for widget in (self.heading_label, self.table, self.details_card):
            widget.setVisible(bool(comparison.standings))
        if comparison.standings:
            names = [method_result.name for method_result in comparison.standings]
            baselines = [
                method_result.name
                for method_result in comparison.standings
                if method_result.kind == BASELINE_KIND
            ]
            fill_result_table(
                self.table,
                build_summary_table(comparison),
                max_visible_rows=_MAX_VISIBLE_ROWS,
                muted_row_names=baselines,
                selectable=True,
            )
            self.table.selectRow(names.index(self._method) if self._method in names else 0)

    def _select_method(self, row_index: int) -> None:
        if self._current_comparison and row_index >= 0:
            self._method = self._current_comparison.standings[row_index].name
            self.details_card.set_comparison(
                self._current_comparison, self._method, self._choices.columns
            )

    def start_job(
        self, job: Callable[..., Comparison], dialog: NewComparisonDialog | None = None
    ) -> None:
        """Run the comparison `job`. If it fails, reopen `dialog` with the error."""

        def on_success(comparison: Comparison) -> None:
            self._method = ""
            if dialog:
                dialog.deleteLater()
            best_method_text = (
                f" {comparison.standing().name} leads." if comparison.standings else ""
            )
            self.workspace.show_status(f"Finished {comparison.name}.{best_method_text}")

        self.workspace.submit_job(
            _JOB_TITLE, job, on_success, on_error=dialog.reopen_with_error if dialog else None
        )
        self._update_buttons()

    def _open_new_dialog(self) -> None:
        for stale_dialog in self.workspace.window.findChildren(NewComparisonDialog):
            stale_dialog.deleteLater()
        if self._choices.label_sources:
            NewComparisonDialog(self.workspace, self._choices, self.start_job).open()

    def _open_add_dialog(self) -> None:
        AddMethodsDialog(self.workspace, self.comparison_combo.value(), self.start_job).open()

    def _resume_comparison(self) -> None:
        self.start_job(partial(Project.extend_comparison, name=self.comparison_combo.value()))

    def _import_predictions(self) -> None:
        if path := prompt_open_path(
            self, "Predictions, with the columns id and predicted", TABLE_NAME_FILTER
        ):
            self.start_job(
                partial(Project.join_comparison, path=path, name=self.comparison_combo.value())
            )

    def _export_part(self, part: str, name_filter: str) -> None:
        export_comparison_part(self.workspace, self.comparison_combo.value(), part, name_filter)

    def _confirm_delete(self) -> None:
        name = self.comparison_combo.value()
        confirm_action(
            self.workspace.window,
            f"Delete {name}?",
            "Its results and folds are deleted. Tweets, gold sets and models are not affected.",
            "Delete",
            lambda: self.workspace.submit_write(partial(Project.delete_comparison, name=name)),
        )
