"""The import history, and the summary of an import with the rows that it could not read."""

from collections.abc import Sequence
from functools import partial

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import (
    ImportBatch,
    ImportReport,
    RowProblem,
    format_import_counts,
    format_problem_counts,
)
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.widgets.controls import create_button, create_label, format_local_time
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action, prompt_save_path, show_message
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_MAX_NOTES, _MAX_PROBLEM_ROWS = 6, 1000


def show_import_summary(workspace: Workspace, report: ImportReport, task_name: str) -> None:
    """Show `report` in a dialog, or as a notification if it has nothing to review.

    If the import added votes, `task_name` becomes the current task.
    """
    if (
        report.votes
        and task_name != workspace.task.name
        and task_name in (task.name for task in workspace.tasks)
    ):
        workspace.set_current_task(task_name)
    notes = list(report.notes)
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES - 1 :] = [f"There are {len(notes) - _MAX_NOTES + 1} more notes."]
    if notes or report.problems or report.batch is None:
        lines = [*notes, report.problem_summary] if report.problems else notes
        ImportSummaryDialog(
            workspace, report.headline.removesuffix("."), lines, report.problems
        ).open()
    else:
        workspace.show_status(report.headline)


class ImportSummaryDialog(Dialog):
    """Shows an import's notes and a table of its problem rows, which can be saved to a file."""

    def __init__(
        self, workspace: Workspace, title: str, lines: Sequence[str], problems: Sequence[RowProblem]
    ) -> None:
        line_labels = (create_label(line, wrap=True) for line in lines)
        super().__init__(workspace.window, title, *line_labels, ok_text="Done", cancel_text="")
        self._workspace, self._problems = workspace, tuple(problems)
        self.ok_button.setFocus()
        if not problems:
            return
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 130)
        headers = ["File", ">Line", "Row was", "Problem", "Content"]
        self.table = Table("Rows with problems", headers, stretch_column=4)
        sorted_problems = sorted(problems, key=lambda problem: problem.kept)
        rows = [_format_problem_row(problem) for problem in sorted_problems[:_MAX_PROBLEM_ROWS]]
        self.table.set_rows_compact(rows, max_visible_rows=7)
        self.save_button = create_button("Save these rows…", self._save_problem_rows)
        self.body_layout.addWidget(self.table)
        self.button_layout.insertWidget(0, self.save_button)

    def _save_problem_rows(self) -> None:
        workspace, name_filter = self._workspace, "CSV (*.csv);;Excel (*.xlsx)"
        if path := prompt_save_path(self, "Save the rows", "rows-to-check.csv", name_filter):
            workspace.submit_job(
                "Saving the rows",
                partial(Project.save_row_problems, path=path, problems=self._problems),
                lambda row_count: workspace.show_status(
                    f"Saved {format_count(row_count, 'row')} in {path.name}."
                ),
            )


def show_import_history(workspace: Workspace) -> None:
    """Load the project's import batches and list them in a dialog, newest first."""

    def show_dialog(batches: tuple[ImportBatch, ...]) -> None:
        if batches:
            ImportHistoryDialog(workspace, batches[::-1]).open()
        else:
            show_message(workspace.window, "Imports", "Nothing has been imported yet.")

    workspace.submit_read(Project.batches, show_dialog)


class ImportHistoryDialog(Dialog):
    """Lists import batches. The selected batch can be shown on the Tweets page or undone."""

    def __init__(self, workspace: Workspace, batches: tuple[ImportBatch, ...]) -> None:
        table = Table("Imports", ["Files", "When", "Added", ">Unreadable"])
        super().__init__(
            workspace.window, "Imports", table, ok_text="Show its tweets", cancel_text="Close"
        )
        self._workspace, self._batches, self.table = workspace, batches, table
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 120)
        self.undo_button = create_button("Undo import…", self._confirm_undo)
        self.problems_button = create_button("Rows to check…", self._show_problem_rows)
        self.button_layout.insertWidget(0, self.undo_button)
        self.button_layout.insertWidget(1, self.problems_button)
        table.set_rows(
            [
                (
                    batch.name,
                    format_local_time(batch.created_at),
                    _format_batch_contents(batch),
                    batch.unreadable,
                )
                for batch in batches
            ]
        )
        table.row_selected.connect(self._on_row_selected)
        table.row_activated.connect(self.ok_button.click)
        table.selectRow(0)
        table.setFocus()

    def _on_row_selected(self, row_index: int) -> None:
        self._selected_batch = self._batches[max(row_index, 0)]
        self.ok_button.setEnabled(bool(self._selected_batch.tweets))
        self.problems_button.setEnabled(
            bool(self._selected_batch.unreadable or self._selected_batch.doubtful)
        )

    def submit(self) -> None:
        tweet_filter = TweetFilter(task=self._workspace.task.name, batch=self._selected_batch.id)
        self._workspace.show_tweets(tweet_filter)
        self.accept()

    def _show_problem_rows(self) -> None:
        workspace, batch = self._workspace, self._selected_batch

        def show_dialog(problems: tuple[RowProblem, ...]) -> None:
            lines = [format_problem_counts(batch.unreadable, batch.doubtful)]
            ImportSummaryDialog(workspace, f"Rows to check in {batch.name}", lines, problems).open()

        workspace.submit_read(partial(Project.row_problems, batch=batch.id), show_dialog)

    def _confirm_undo(self) -> None:
        contents = _format_batch_contents(self._selected_batch)
        text = (
            f"This removes the {contents} that it added, with their scores and predictions. "
            "The files themselves are not touched."
        )
        confirm_action(
            self,
            f"Undo the import of {self._selected_batch.name}?",
            text,
            "Undo import",
            self._undo_import,
        )

    def _undo_import(self) -> None:
        workspace = self._workspace
        workspace.submit_job(
            "Undoing the import",
            partial(Project.undo_import, batch=self._selected_batch.id),
            lambda removed_batch: workspace.show_status(
                f"Removed {_format_batch_contents(removed_batch)}."
            ),
            exclusive=True,
        )
        self.accept()


def _format_batch_contents(batch: ImportBatch) -> str:
    return format_import_counts(batch.tweets, batch.votes, batch.machine_labels)


def _format_problem_row(problem: RowProblem) -> tuple[object, ...]:
    status = "Kept" if problem.kept else "Left out"
    content_cell = Cell(problem.content[:1500], muted=True)
    return problem.file, problem.line, status, problem.reason, content_cell
