"""The view of an open file, with its sidebar and page stack."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from PySide6.QtCore import QEvent, QItemSelectionModel, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QStackedWidget, QWidget

from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui import theme
from tsa_desktop.gui.dialogs.erasure import show_erase_annotator_dialog, show_erase_tweets_dialog
from tsa_desktop.gui.dialogs.exports import show_export_dialog
from tsa_desktop.gui.file_recovery import save_copy
from tsa_desktop.gui.job_runner import FileJobRunner
from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.widgets.controls import ComboBox, ElidedLabel, create_label, scale_font
from tsa_desktop.gui.widgets.dialogs import MessageDialog
from tsa_desktop.gui.widgets.keyboard import ACTIVATION_KEYS, move_focus
from tsa_desktop.gui.widgets.layout import EmptyState, create_column, create_fill_area, create_row
from tsa_desktop.gui.widgets.table import ModelIndex
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import find_newer_packet_copy, is_mergeable

_SelectionFlag = QItemSelectionModel.SelectionFlag


# Each page's icon and class. A page is imported when first shown, which speeds up start-up.
PAGES = {
    "tweets": ("message-text-outline", "tweets.page:TweetsPage"),
    "label": ("tag-outline", "label.page:LabelPage"),
    "gold": ("medal-outline", "gold.page:GoldPage"),
    "lexicons": ("book-open-variant", "lexicons.page:LexiconsPage"),
    "train": ("school-outline", "train.page:TrainPage"),
    "predict": ("lightning-bolt-outline", "predict.page:PredictPage"),
    "explore": ("chart-box-outline", "explore.page:ExplorePage"),
}
_PAGE_SHORTCUTS = {name: QKeySequence(f"Ctrl+{number}") for number, name in enumerate(PAGES, 1)}
# Widths in multiples of the line height. A narrow window gets a narrower sidebar.
_COMPACT_WINDOW_WIDTH, _SIDEBAR_WIDTH, _COMPACT_SIDEBAR_WIDTH = 50, 12, 8


class ProjectView(QWidget):
    """The sidebar and pages of an open file. A packet shows only the Label page."""

    def __init__(self, workspace: Workspace, file_job_runner: FileJobRunner) -> None:
        super().__init__()
        self.workspace = workspace
        self._file_job_runner = file_job_runner
        self.is_packet = workspace.project.is_packet
        self._pages: dict[str, Page] = {}
        self._scroll_areas: dict[str, QWidget] = {}
        self._stack = QStackedWidget()
        self._locked_placeholder = EmptyState(
            "database-sync-outline",
            "Writing to the project",
            "The change is saved in one step. The pages are available again when it has finished.",
        )
        self.page_list = _PageList(
            (
                icon,
                name.title(),
                _PAGE_SHORTCUTS[name].toString(QKeySequence.SequenceFormat.NativeText),
            )
            for name, (icon, _) in PAGES.items()
        )
        self.task_combo = ComboBox("Task")
        self.sidebar = self._create_sidebar()
        self.setLayout(
            create_row(self.sidebar, (self._stack, 1), (self._locked_placeholder, 1), spacing=0)
        )
        self.sidebar.setVisible(not self.is_packet)
        self._locked_placeholder.hide()
        workspace.page_requested.connect(self.show_page)
        workspace.changed.connect(self._populate_tasks)
        workspace.lock_changed.connect(self._on_lock_changed)
        self._populate_tasks()
        self.show_page("label" if self.is_packet else "tweets")
        if not self.is_packet:
            QTimer.singleShot(0, self, self._set_initial_focus)

    def _create_sidebar(self) -> QFrame:
        if not self.is_packet:
            for name, shortcut in _PAGE_SHORTCUTS.items():
                QShortcut(shortcut, self, partial(self.show_page, name))
        self.page_list.page_selected.connect(lambda index: self.show_page(list(PAGES)[index]))
        self.task_combo.activated.connect(
            lambda: self.workspace.set_current_task(self.task_combo.value())
        )
        project = self.workspace.project
        sample_label = create_label(
            "Model-written tweets, model-labelled, with simulated votes.", "caption", wrap=True
        )
        header_layout = create_column(
            ElidedLabel(project.name, "heading"), sample_label, spacing=4, margins=(6, 0, 0, 0)
        )
        task_layout = create_column(
            create_row(create_label("Task", "caption"), margins=(6, 0, 0, 0)),
            self.task_combo,
            spacing=4,
        )
        sidebar = QFrame()
        sidebar.setObjectName("sidebar")
        sidebar.setLayout(create_column(header_layout, task_layout, (self.page_list, 1)))
        sample_label.setVisible(project.is_sample)
        return sidebar

    def resizeEvent(self, event: QResizeEvent) -> None:
        line_height = self.fontMetrics().height()
        is_compact = self.width() < _COMPACT_WINDOW_WIDTH * line_height
        margins = (4, 8, 4, 4) if is_compact else (12, 24, 12, 12)
        # A wide font needs more than its line height suggests.
        page_list_width = self.page_list.get_required_width() + margins[0] + margins[2]
        self.sidebar.setFixedWidth(
            max(
                line_height * (_COMPACT_SIDEBAR_WIDTH if is_compact else _SIDEBAR_WIDTH),
                page_list_width,
            )
        )
        self.sidebar.setContentsMargins(*margins)

    def get_page(self, name: str) -> Any:
        """Return the page registered in `PAGES` as `name`, creating it on first use."""
        if name not in self._pages:
            page_class = resolve_name(f"tsa_desktop.gui.pages.{PAGES[name][1]}")
            self._pages[name] = page_class(self.workspace)
            self._scroll_areas[name] = create_fill_area(self._pages[name])
            self._stack.addWidget(self._scroll_areas[name])
        return self._pages[name]

    def show_page(self, name: str, section: Any = None) -> None:
        """Show the page `name`, at `section` if given. Do nothing while the workspace is locked."""
        if self.workspace.is_locked:
            return
        page = self.get_page(name)
        if section is not None:
            page.open_section(section)
        self._stack.setCurrentWidget(self._scroll_areas[name])
        self.page_list.set_current_page(list(PAGES).index(name))

    def import_or_merge(self, paths: Sequence[Path]) -> None:
        """Merge `paths` if any of them is a returned packet or sheet, and otherwise import them."""
        if any(map(is_mergeable, paths)):
            self.merge_packets(paths)
        else:
            self.import_files(paths)

    def import_files(self, paths: Sequence[Path] | None = None) -> None:
        """Open the import dialog for `paths`, prompting for files if None."""
        # Imported on first use, which speeds up start-up.
        from tsa_desktop.gui.dialogs.imports import show_import_dialog

        show_import_dialog(self.workspace, paths)

    def merge_packets(self, paths: Sequence[Path] | None = None) -> None:
        """Start merging the packets at `paths`, prompting for files if None."""
        from tsa_desktop.gui.pages.team.merge_dialog import start_merge

        start_merge(self.workspace, paths)

    def export_data(self) -> None:
        """Open the export dialog for the current task."""
        show_export_dialog(self.workspace, TweetFilter(task=self.workspace.task.name))

    def save_copy(self) -> None:
        """Prompt for a path, and save a copy of the open file there."""
        save_copy(self.workspace)

    def back_up(self) -> None:
        """Back up the open file in a job, whether or not a backup is due."""
        workspace = self.workspace
        workspace.submit_job(
            "Backing up",
            Project.back_up,
            lambda backup: workspace.show_status(f"Backed up {backup.contents_text}."),
        )

    def erase_tweets(self) -> None:
        """Open the erase dialog for the tweets that are selected or filtered on the Tweets page."""
        self.show_page("tweets")
        page = self.get_page("tweets")
        tweets = [page.current_page.rows[index].tweet for index in page.table.get_selected_rows()]
        tweet_filter = page.filter_bar.get_filter()
        show_erase_tweets_dialog(self.workspace, self._file_job_runner, tweets, tweet_filter)

    def erase_annotator(self) -> None:
        """Open the dialog that erases an annotator."""
        show_erase_annotator_dialog(self.workspace, self._file_job_runner)

    def check_for_newer_copy(self) -> None:
        """Offer to open another copy of the open packet if that copy has more work in it."""
        if self.is_packet:
            self.workspace.submit_read(find_newer_packet_copy, self._offer_newer_copy)

    def _offer_newer_copy(self, copy_path: Path | None) -> None:
        if copy_path:
            text = f"You have done more work in another copy of this packet:\n\n{copy_path}"
            title = "Continue where you stopped?"
            dialog = MessageDialog(self.window(), title, text, "Open that copy", "Stay in this one")
            dialog.accepted.connect(lambda: self.workspace.file_requested.emit(copy_path))
            dialog.open()

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self.window(), forward=forward)

    def _populate_tasks(self) -> None:
        self.task_combo.set_options((task.name, task.title) for task in self.workspace.tasks)
        self.task_combo.set_value(self.workspace.task.name)

    def _set_initial_focus(self) -> None:
        """Move the default focus off the task combo, where an arrow key would change the task."""
        if self.window().focusWidget() in (None, self.task_combo):
            self.page_list.setFocus()

    def _on_lock_changed(self, is_locked: bool) -> None:
        self.sidebar.setEnabled(not is_locked)
        if not is_locked:
            self.page_list.setFocus()
        self._stack.setVisible(not is_locked)
        self._locked_placeholder.setVisible(is_locked)


class _PageList(QListWidget):
    """The sidebar's list of pages. A click or Enter emits `page_selected` with the page's index.

    Arrow keys do not select, because the Label page would take focus and receive the next key.
    """

    page_selected = Signal(int)

    def __init__(self, entries: Iterable[tuple[str, str, str]]) -> None:
        """Create an item for each (icon name, title, shortcut) in `entries`."""
        super().__init__()
        self.setObjectName("pageList")
        self.setAccessibleName("Steps")
        self.setIconSize(QSize(20, 20))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scale_font(self, 1.06)
        for icon, title, shortcut in entries:
            QListWidgetItem(theme.get_icon(icon), f" {title}", self).setToolTip(shortcut)
        self.pressed.connect(lambda index: self.page_selected.emit(index.row()))

    def get_required_width(self) -> int:
        """Return the width that shows every title in full beside the scroll bar."""
        self.ensurePolished()
        scroll_bar_width = self.verticalScrollBar().sizeHint().width()
        return self.sizeHintForColumn(0) + scroll_bar_width + 2 * self.frameWidth()

    def set_current_page(self, index: int) -> None:
        """Highlight the page at `index` without emitting `page_selected`."""
        self.setCurrentRow(index, _SelectionFlag.ClearAndSelect)

    def selectionCommand(self, index: ModelIndex, event: QEvent | None = None) -> _SelectionFlag:
        return _SelectionFlag.NoUpdate

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ACTIVATION_KEYS:
            self.page_selected.emit(self.currentRow())
        else:
            super().keyPressEvent(event)
