"""Automatic backups, and the dialogs that restore backups and check a file for corruption."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QCheckBox

from tsa_desktop.domain.backups import Backup, IntegrityReport, RestoreReport
from tsa_desktop.domain.errors import Cancelled, TsaError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.release import APP_NAME
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.gui.file_recovery import OpenFileCallback
from tsa_desktop.gui.job_runner import FileJobRunner
from tsa_desktop.gui.widgets import dialogs
from tsa_desktop.gui.widgets.controls import ComboBox, ElidedLabel, create_button, create_label
from tsa_desktop.gui.widgets.layout import create_form
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import group_backups_by_file

_BACKUP_POLL_INTERVAL_MS = 20_000


def show_backups(
    runner: FileJobRunner, open_file: OpenFileCallback, initial_path: Path | None
) -> None:
    """List the backups on this computer in a dialog, starting with those of `initial_path`."""

    def show_dialog(backups_by_path: Mapping[Path, tuple[Backup, ...]]) -> None:
        if backups_by_path:
            BackupsDialog(runner, open_file, backups_by_path).open()
        else:
            text = "This computer has no backups yet. They are created automatically as you work."
            dialogs.show_message(runner.window, "No backups", text)

    list_backups = partial(group_backups_by_file, initial_path)
    runner.submit_job("Listing backups", list_backups, show_dialog)


class BackupsDialog(dialogs.Dialog):
    """Lists each file's backups, and restores the selected one to a new file."""

    def __init__(
        self,
        runner: FileJobRunner,
        open_file: OpenFileCallback,
        backups_by_path: Mapping[Path, tuple[Backup, ...]],
    ) -> None:
        self._runner, self._open_file = runner, open_file
        self._backups_by_path = backups_by_path
        self.file_combo = ComboBox(
            "File", ((path, _format_file_title(path)) for path in backups_by_path)
        )
        self.directory_label = ElidedLabel(role="muted")
        self.table = Table("Backups", ["Created", "Reason", ">Votes", ">Tweets"], stretch_column=1)
        self.exact_checkbox = QCheckBox(
            "Restore the backup exactly, without later votes and erasures"
        )
        text = (
            "The backup is restored to a new file, together with any later votes that can still "
            "be read. No file is replaced."
        )
        super().__init__(
            runner.window,
            "Restore from a backup",
            create_label(text, "muted", wrap=True),
            create_form(("File", self.file_combo), ("Folder", self.directory_label)),
            (self.table, 1),
            self.exact_checkbox,
            ok_text="Restore…",
        )
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 96)
        self.delete_button = create_button("Delete these backups…", self._on_delete_clicked)
        self.button_layout.insertWidget(0, self.delete_button)
        self.file_combo.currentIndexChanged.connect(self._populate_table)
        self.table.row_activated.connect(self.ok_button.click)
        self._populate_table()
        self.table.setFocus()

    def _populate_table(self) -> None:
        path = self.file_combo.value()
        self.directory_label.setText(str(path.parent))
        self.table.set_rows(
            [
                (backup.time_text, capitalize_first(backup.reason), backup.votes, backup.tweets)
                for backup in self._backups_by_path[path]
            ]
        )
        self.table.selectRow(0)

    def submit(self) -> None:
        runner, open_file = self._runner, self._open_file
        path = self.file_combo.value()
        row_index = min(self.table.get_selected_rows(), default=0)
        backup = self._backups_by_path[path][row_index]
        default_name = f"{path.stem}-restored{path.suffix}" if path.exists() else path.name
        name_filter = f"{APP_NAME} files (*{path.suffix})"

        def offer_to_open(report: RestoreReport) -> None:
            text = f"{report.summary}\n\nThe restored file is in {report.path.parent}"
            dialog = dialogs.MessageDialog(runner.window, "Restored", text, "Open it", "Close")
            dialog.accepted.connect(partial(open_file, report.path))
            dialog.open()

        if output_path := dialogs.prompt_save_path(
            self, "Save the restored file as", default_name, name_filter
        ):
            is_exact = self.exact_checkbox.isChecked()
            job = partial(Project.restore, path, backup.id, out=output_path, as_it_was=is_exact)
            runner.submit_job("Restoring", job, offer_to_open)
            self.accept()

    def _on_delete_clicked(self) -> None:
        path = self.file_combo.value()
        confirm_delete_backups(self._runner, path, len(self._backups_by_path[path]))
        self.reject()


def _format_file_title(path: Path) -> str:
    return path.name if path.exists() else f"{path.name} (moved or deleted)"


def confirm_delete_backups(runner: FileJobRunner, path: Path, backup_count: int) -> None:
    """Ask for confirmation, then delete all backups of `path`. The default button is Cancel."""

    def notify_deleted(deleted_count: int) -> None:
        runner.show_status(f"Deleted {format_count(deleted_count, 'backup')}.")

    dialog = dialogs.MessageDialog(
        runner.window,
        f"Delete {format_count(backup_count, 'backup')} of {path.name}?",
        "This cannot be undone. The file itself is kept, and is backed up again as you work.",
        "Delete permanently",
        "Cancel",
    )
    job = partial(Project.delete_backups, path)
    dialog.accepted.connect(lambda: runner.submit_job("Deleting backups", job, notify_deleted))
    dialog.cancel_button.setDefault(True)
    dialog.open()
    dialog.cancel_button.setFocus()


def check_file(runner: FileJobRunner, open_file: OpenFileCallback, path: Path) -> None:
    """Check `path` for corruption in a job, and offer to open a rescued or restored file."""
    on_success = partial(_show_check_result, runner, open_file)
    runner.submit_job(f"Checking {path.name}", partial(Project.check, path), on_success)


def _show_check_result(
    runner: FileJobRunner, open_file: OpenFileCallback, report: IntegrityReport
) -> None:
    window = runner.window
    if report.ok:
        dialogs.show_message(window, "No damage found", report.status_text)
        return
    rescue = report.rescue
    button_texts = ("Open the rescued file", "Close") if rescue else ("Close", "")
    dialog = dialogs.MessageDialog(window, report.status_text, report.rescue_text, *button_texts)
    if rescue:
        dialog.accepted.connect(lambda: open_file(rescue.path))

    def show_restore_dialog() -> None:
        dialog.reject()
        show_backups(runner, open_file, report.path)

    dialog.button_layout.insertWidget(0, create_button("Restore a backup…", show_restore_dialog))
    dialog.open()


class BackupScheduler(QObject):
    """Backs up the open file in a daemon thread whenever a backup is due.

    SQLite and zlib release the GIL, so the thread does not delay typing. A backup is one
    transaction, so quitting need not wait for it.
    """

    def __init__(self, parent: QObject, get_workspace: Callable[[], Workspace | None]) -> None:
        super().__init__(parent)
        self._get_workspace = get_workspace
        self._error_queue: SimpleQueue[str] = SimpleQueue()
        self._reported_errors: set[str] = set()
        self.backup_thread: Thread | None = None
        self.timer = QTimer(self, interval=_BACKUP_POLL_INTERVAL_MS)
        self.timer.timeout.connect(self._poll)
        self.timer.start()

    def _poll(self) -> None:
        """Report the previous backup's error, and start a backup thread unless one is running."""
        workspace = self._get_workspace()
        if (
            workspace is None
            or workspace.is_locked
            or (self.backup_thread and self.backup_thread.is_alive())
        ):
            return
        if (
            not self._error_queue.empty()
            and (error_message := self._error_queue.get()) not in self._reported_errors
        ):
            self._reported_errors.add(error_message)
            workspace.show_status(error_message)
        progress = Progress(cancelled=lambda: self._get_workspace() is not workspace)
        arguments = (workspace.project.path, progress)
        self.backup_thread = Thread(target=self._back_up_if_due, args=arguments, daemon=True)
        self.backup_thread.start()

    def _back_up_if_due(self, path: Path, progress: Progress) -> None:
        # If the file cannot be opened, the user's next action reports the error.
        with suppress(TsaError), Project(path, timeout_seconds=1) as project:
            try:
                project.back_up_if_due(progress=progress)
            except Cancelled:
                return
            except TsaError as error:
                self._error_queue.put(str(error))
