"""The base class of the dialogs that write packets, and the dialog that lists the written files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QProgressBar

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.rounds import AnnotatorAssignment
from tsa_desktop.gui.threads import Request
from tsa_desktop.gui.widgets.controls import create_button, create_label, create_line_edit
from tsa_desktop.gui.widgets.dialogs import Dialog, open_externally, prompt_directory
from tsa_desktop.gui.widgets.layout import create_row
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace


class PacketDialog(Dialog):
    """Base class of the dialogs that write packets to a directory.

    The dialog stays open until the job succeeds, so that an error loses no input. Subclasses
    implement `build_job` and `summarize_result`.
    """

    def __init__(self, workspace: Workspace, title: str, ok_text: str, round_name: str) -> None:
        super().__init__(workspace.window, title, ok_text=ok_text)
        self.workspace = workspace
        self.directory_edit = create_line_edit("Folder for the packets")
        self.directory_row = create_row(
            (self.directory_edit, 1), create_button("Choose…", self._browse_directory), spacing=8
        )
        self._progress_bar = QProgressBar(maximum=0, textVisible=False)
        self._progress_bar.setAccessibleName("Writing packets")
        self.button_layout.insertWidget(0, self._progress_bar, 2)
        self._progress_bar.hide()
        self._request: Request | None = None
        self.suggest_directory(round_name)

    def suggest_directory(self, round_name: str) -> None:
        """Suggest a directory for `round_name` beside the project, unless the user entered one."""
        if not self.directory_edit.isModified():
            words = "".join(
                character if character.isalnum() else " " for character in round_name
            ).split()
            self.directory_edit.setText(
                f"{self.workspace.project.path.with_suffix('')} {' '.join(words)}"
            )

    def build_job(self, output_directory: Path) -> Callable[..., Any]:
        """Return the job that writes the packets to `output_directory`."""
        raise NotImplementedError

    def summarize_result(self, result: Any) -> tuple[Sequence[AnnotatorAssignment], str]:
        """Return the annotators' packets in the job's `result`, and a summary sentence."""
        raise NotImplementedError

    def submit(self) -> None:
        if self._request is None:
            project_directory = self.workspace.project.path.parent
            job = self.build_job(
                project_directory / Path(self.directory_edit.text().strip()).expanduser()
            )
            self._set_pending_request(
                self.workspace.submit_job(
                    "Writing packets",
                    job,
                    self._on_packets_written,
                    exclusive=True,
                    on_error=self._on_job_failed,
                )
            )

    def reject(self) -> None:
        """Cancel the running job, if there is one, and close the dialog."""
        if self._request:
            self._request.cancel()
        super().reject()

    def _set_pending_request(self, request: Request | None, error_message: str = "") -> None:
        self._request = request
        self._progress_bar.setVisible(request is not None)
        self.ok_button.setEnabled(request is None)
        self.set_error(error_message)

    def _on_job_failed(self, message: str) -> None:
        self._set_pending_request(None, message)

    def _on_packets_written(self, result: Any) -> None:
        self.accept()
        PacketsReadyDialog(self.workspace, *self.summarize_result(result)).open()

    def _browse_directory(self) -> None:
        if directory := prompt_directory(self, "Folder for the packets"):
            self.directory_edit.setText(str(directory))
            self.directory_edit.setModified(True)


class PacketsReadyDialog(Dialog):
    """Lists the packets that were written, and offers to open their directory."""

    def __init__(
        self, workspace: Workspace, assignments: Sequence[AnnotatorAssignment], summary: str
    ) -> None:
        self._window = workspace.window
        self._directory = assignments[0].files[0].parent
        self.files_table = Table("Packets", ["Annotator", ">Tweets", "File"], stretch_column=2)
        self.files_table.set_rows_compact(
            [
                (
                    assignment.annotator,
                    assignment.tweets,
                    ", ".join(path.name for path in assignment.files),
                )
                for assignment in assignments
            ],
            max_visible_rows=8,
        )
        instructions = (
            "Send each person their own file. When one comes back, drop it on this window."
        )
        super().__init__(
            workspace.window,
            f"{format_count(len(assignments), 'packet')} ready to send",
            create_label(f"{summary} {instructions}".strip(), wrap=True),
            self.files_table,
            create_label(str(self._directory), "caption", wrap=True),
            ok_text="Open the folder",
            cancel_text="Close",
        )
        self.ok_button.setFocus()

    def submit(self) -> None:
        self.accept()
        open_externally(self._window, self._directory)
