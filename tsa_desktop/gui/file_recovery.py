"""Save copies of the open file, and recover when it is moved, overwritten or read-only."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.release import APP_NAME
from tsa_desktop.gui.widgets.controls import create_button
from tsa_desktop.gui.widgets.dialogs import (
    MessageDialog,
    confirm_action,
    prompt_save_path,
    show_error,
    show_message,
)
from tsa_desktop.gui.widgets.layout import Banner
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project.gui_support import copy_for_upgrade, is_recovery_copy, save_packet_copy

RELOCATE_BUTTON_TEXT = "Keep it somewhere else…"

OpenFileCallback = Callable[[Path], object]
_OVERWRITTEN_DIALOG_TITLE = "Restore the missing work?"
_RECORDING_INTERVAL_MS = 10


def save_copy(workspace: Workspace) -> None:
    """Prompt for a path, and save a copy of the open file there."""
    path, is_packet = workspace.project.path, workspace.project.is_packet
    default_name = f"{path.stem} ({'labelled' if is_packet else 'copy'}){path.suffix}"
    name_filter = f"{'Packets' if is_packet else 'Projects'} (*{path.suffix})"

    def on_saved(copy_path: Path) -> None:
        if is_packet:
            text = (
                f"Send this file to the lead:\n\n{copy_path}\n\n"
                "If you label more, save and send a new copy. Nothing is counted twice."
            )
            show_message(workspace.window, "Your copy is ready", text)
        else:
            workspace.show_status(f"Saved a copy as {copy_path}")

    if target_path := prompt_save_path(workspace.window, "Save a copy", default_name, name_filter):
        workspace.submit_write(lambda project: project.save_copy(target_path), on_saved)


def relocate_project(workspace: Workspace) -> None:
    """Prompt for a path, save a copy of the open file there, and open the copy."""
    if target_path := _prompt_permanent_path(workspace.window, workspace.project.path):
        workspace.submit_write(
            lambda project: project.save_copy(target_path), workspace.file_requested.emit
        )


class RelocateBanner(Banner):
    """Offers to relocate a file that is read-only, a recovery copy, or a temporary packet.

    A packet opened directly from an e-mail is in a temporary directory.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(RELOCATE_BUTTON_TEXT, partial(relocate_project, workspace))
        project = workspace.project
        if not project.is_writable:
            self.set_text("This file or its folder is read-only, so votes cannot be saved.")
        elif is_recovery_copy(project):
            self.set_text("This is a recovery copy of a file that was moved, deleted or replaced.")
        elif project.is_packet and project.is_temporary:
            self.set_text(
                "This packet is in a temporary folder, where it may be deleted. "
                "Keep it in a folder such as Documents before you start."
            )
            # A failure is not reported, because the votes are in the file itself.
            request_copy = partial(
                workspace.submit_read,
                save_packet_copy,
                _ignore_result,
                key=self,
                on_error=_ignore_result,
            )
            workspace.file_watcher.file_settled.connect(request_copy)


def offer_recovery_copy(
    window: QWidget, path: Path, copy_path: Path, open_file: OpenFileCallback
) -> None:
    """Report that `path` is missing, and offer to open its recovery copy at `copy_path`."""
    text = (
        f"Every vote that was saved in it is now in this copy:\n\n{copy_path}\n\n"
        "If you moved the file yourself, open it from its new location instead."
    )
    dialog = MessageDialog(
        window, _format_missing_file_title(path), text, "Open the copy", "Not now"
    )
    dialog.accepted.connect(lambda: open_file(copy_path))
    dialog.open()


def warn_recovery_failed(
    workspace: Workspace, error: TsaError, on_discard: Callable[[], object]
) -> None:
    """Warn that the open file is missing and that `error` prevented a recovery copy.

    The user can save a copy elsewhere, or close without one, which calls `on_discard`.
    """
    text = (
        f"Its votes may now exist only in this window. Saving a recovery copy failed. {error}\n\n"
        "Save a copy somewhere else before you close the file."
    )
    title = _format_missing_file_title(workspace.project.path)
    dialog = MessageDialog(workspace.window, title, text, "Save a copy…", "Not now")
    dialog.accepted.connect(lambda: relocate_project(workspace))
    discard_button = create_button("Close without a copy", dialog.reject)
    discard_button.clicked.connect(lambda: on_discard())
    dialog.button_layout.insertWidget(0, discard_button)
    dialog.open()


def track_changes(workspace: Workspace) -> None:
    """Record changes made by jobs and other threads, in steps short enough not to delay typing."""

    def record_step() -> None:
        if not workspace.is_locked and workspace.project.record_outside_changes():
            timer.start()

    timer = QTimer(workspace, singleShot=True, interval=_RECORDING_INTERVAL_MS)
    timer.timeout.connect(record_step)
    workspace.changed.connect(record_step)


def offer_lost_entries(workspace: Workspace) -> bool:
    """Offer to restore the entries lost to an overwrite, and return whether there are any.

    Closing the dialog leaves them unresolved, so the next check shows it again.
    """
    project, window = workspace.project, workspace.window
    if not (lost_count := project.lost_answers()):
        return False
    if any(
        open_dialog.windowTitle() == _OVERWRITTEN_DIALOG_TITLE
        for open_dialog in window.findChildren(MessageDialog)
    ):
        return True

    def resolve_lost_entries(restore: bool) -> None:
        try:
            project.settle_lost_answers(put_back=restore)
        except TsaError as error:
            show_error(window, str(error))
            return
        workspace.mark_changed()
        workspace.overwritten.emit()
        if restore:
            workspace.show_status(f"Restored the work on {format_count(lost_count, 'tweet')}.")

    text = (
        f"{project.path.name} no longer has the work done for {format_count(lost_count, 'tweet')}. "
        "Another program, such as one that syncs folders, may have written an older copy over it."
        "\n\nVotes, rulings, merges, imports, tasks, rounds and erasures since you opened the "
        "file can be restored. For earlier work, gold sets and models, restore a backup."
    )
    dialog = MessageDialog(window, _OVERWRITTEN_DIALOG_TITLE, text, "Restore", "Do not restore")
    dialog.accepted.connect(lambda: resolve_lost_entries(True))
    dialog.cancel_button.clicked.connect(lambda: resolve_lost_entries(False))
    dialog.open()
    return True


def offer_writable_copy(
    window: QWidget, path: Path, error: TsaError, open_file: OpenFileCallback
) -> None:
    """Offer to copy and open a read-only file that failed to open, for example to be upgraded."""

    def copy_and_open() -> None:
        if target_path := _prompt_permanent_path(window, path):
            try:
                copy_for_upgrade(path, target_path)
            except TsaError as copy_error:
                show_error(window, str(copy_error))
                return
            open_file(target_path)

    text = f"{error}\n\nSave a copy in a writable folder, such as Documents, to open it there."
    confirm_action(
        window, f"{path.name} is read-only here", text, "Save it elsewhere…", copy_and_open
    )


def _prompt_permanent_path(parent: QWidget, path: Path) -> Path | None:
    """Prompt for a permanent location for the file at `path`. Return None if cancelled."""
    name_filter = f"{APP_NAME} files (*{path.suffix})"
    return prompt_save_path(parent, "Keep this file as", path.name, name_filter)


def _format_missing_file_title(path: Path) -> str:
    return f"{path.name} was moved, deleted or replaced"


def _ignore_result(_: object) -> None:
    pass
