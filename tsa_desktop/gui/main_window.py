"""The main window, its menus and its welcome screen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer
from PySide6.QtGui import (
    QAction,
    QActionGroup,
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QIcon,
    QKeySequence,
    QShowEvent,
)
from PySide6.QtWidgets import QLabel, QMainWindow, QMenu, QStackedWidget, QWidget

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.domain.release import (
    APP_NAME,
    PACKET_SUFFIX,
    PROJECT_SUFFIX,
    __version__,
    get_resource_directory,
)
from tsa_desktop.gui import file_recovery
from tsa_desktop.gui.dialogs.backups import BackupScheduler, check_file, show_backups
from tsa_desktop.gui.dialogs.guide import GuideDialog
from tsa_desktop.gui.job_runner import FileJobRunner
from tsa_desktop.gui.project_view import ProjectView
from tsa_desktop.gui.settings import add_recent_file, get_settings, list_recent_files
from tsa_desktop.gui.status_bar import StatusBar
from tsa_desktop.gui.theme import COLOUR_SCHEMES, apply_theme
from tsa_desktop.gui.threads import WorkerThread
from tsa_desktop.gui.widgets import dialogs
from tsa_desktop.gui.widgets.controls import Callback, create_button, create_label, escape_mnemonics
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
from tsa_desktop.project.gui_support import create_project_file, is_read_only, save_packet_copy

_PROJECT_NAME_FILTER = f"Projects (*{PROJECT_SUFFIX})"
_OPEN_NAME_FILTER = f"Projects and packets (*{PROJECT_SUFFIX} *{PACKET_SUFFIX});;All files (*)"
# How long a vote waits for another process's write lock before it is reported as not saved.
_VOTE_LOCK_TIMEOUT_SECONDS = 5


class MainWindow(QMainWindow):
    """The application's only window. It shows the welcome screen or one open project or packet."""

    def __init__(self) -> None:
        super().__init__()
        self.job_thread, self.preview_thread = WorkerThread(self), WorkerThread(self)
        self.view: ProjectView | None = None
        self.welcome_screen = _WelcomeScreen(
            self.create_project, self.prompt_open_file, self.open_sample_project, self.open_file
        )
        self.status_bar = StatusBar(self.job_thread)
        self._file_job_runner = FileJobRunner(self, self.job_thread, self.status_bar.show_message)
        self._stack = QStackedWidget()
        # Without a scroll area, even a hidden welcome screen would set the window's minimum size.
        self._stack.addWidget(create_scroll_area(create_column(self.welcome_screen)))
        self.setCentralWidget(
            create_panel(create_column((self._stack, 1), self.status_bar, spacing=0))
        )
        self.setWindowTitle(APP_NAME)
        self.setAcceptDrops(True)
        _add_menus(self)
        BackupScheduler(self, lambda: self.workspace)
        self.resize(self.screen().availableSize().boundedTo(QSize(1240, 800)))
        geometry = get_settings().value("geometry")
        if isinstance(geometry, QByteArray):
            self.restoreGeometry(geometry)

    @property
    def workspace(self) -> Workspace | None:
        """The workspace of the open file, or None."""
        return self.view.workspace if self.view else None

    def prompt_open_file(self) -> None:
        """Prompt for a project or packet, and open it."""
        if path := dialogs.prompt_open_path(self, "Open a project or packet", _OPEN_NAME_FILTER):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        """Open the project or packet at `path`, once it is safe to close the current file."""
        self._confirm_close(partial(self._load_project, path))

    def create_project(self, import_paths: Sequence[Path] = ()) -> None:
        """Prompt for a path, create and open a project there, and import `import_paths` into it."""
        stem = import_paths[0].name.partition(".")[0] if import_paths else "My project"
        default_name = f"{stem}{PROJECT_SUFFIX}"
        if path := dialogs.prompt_save_path(
            self, "Save the new project as", default_name, _PROJECT_NAME_FILTER
        ):
            if path.suffix.lower() != PROJECT_SUFFIX:
                path = path.with_name(path.name + PROJECT_SUFFIX)
            job = partial(create_project_file, path)
            self._confirm_close(
                lambda: self._run_creation_job("Creating the project", job, import_paths)
            )

    def open_sample_project(self) -> None:
        """Open the sample project, creating it on first use."""
        path = get_user_directory("data") / f"Sample project{PROJECT_SUFFIX}"
        if path.exists():
            self.open_file(path)
        else:
            job = partial(create_project_file, path, sample=True)
            self._confirm_close(lambda: self._run_creation_job("Creating the sample project", job))

    def close_project(self) -> None:
        """Close the open file and show the welcome screen, once it is safe to do so."""
        self._confirm_close(self._close_view)

    def show_backups(self) -> None:
        """Open the dialog that restores backups, starting with those of the open file."""
        path = self.workspace.project.path if self.workspace else None
        show_backups(self._file_job_runner, self.open_file, path)

    def prompt_check_file(self) -> None:
        """Prompt for a project or packet, and check it for corruption."""
        if path := dialogs.prompt_open_path(self, "Check a project or packet", _OPEN_NAME_FILTER):
            check_file(self._file_job_runner, self.open_file, path)

    def handle_files(self, paths: Sequence[Path]) -> None:
        """Open, merge or import `paths`, depending on their suffixes and on the open file."""
        if not paths:
            return
        suffixes = {path.suffix.lower() for path in paths}
        is_project_open = self.view is not None and not self.view.is_packet
        if PROJECT_SUFFIX in suffixes or (PACKET_SUFFIX in suffixes and not is_project_open):
            if len(paths) == 1:
                self.open_file(paths[0])
            else:
                text = (
                    "Drop one project or packet to open it. To merge packets, open their "
                    "project first and drop them on it."
                )
                dialogs.show_message(self, "Too many files", text)
        elif self.view and is_project_open:
            self.view.import_or_merge(paths)
        else:
            self.create_project(paths)

    def _run_creation_job(
        self, title: str, job: Callable[..., Path], import_paths: Sequence[Path] = ()
    ) -> None:
        def on_success(path: Path) -> None:
            self._load_project(path)
            self.handle_files(import_paths)

        self._stack.setEnabled(False)
        on_finished = partial(self._stack.setEnabled, True)
        self._file_job_runner.submit_job(title, job, on_success, on_finished=on_finished)

    def _confirm_close(self, on_confirmed: Callable[[], object]) -> None:
        """Call `on_confirmed` now, or after the user agrees to stop the running job.

        If closing would lose votes, the recovery dialog is shown instead.
        """
        if self._handle_data_loss(on_confirmed):
            return
        running_jobs = [job for job in self.job_thread.pending_requests if not job.cancelled]
        if not running_jobs:
            on_confirmed()
            return

        def stop_jobs() -> None:
            self.job_thread.drop_all()
            on_confirmed()

        text = f"{running_jobs[0].title} has not finished. Stopping it loses no votes."
        dialogs.confirm_action(self, "Stop the running job?", text, "Stop it", stop_jobs)

    def _handle_data_loss(self, on_discard: Callable[[], object] = lambda: None) -> bool:
        """Show a recovery dialog and return True if the open file was displaced or overwritten.

        `on_discard` is called only if no recovery copy can be saved and the user closes anyway.
        """
        if (workspace := self.workspace) is None:
            return False
        project = workspace.project
        if not project.is_displaced:
            with suppress(TsaError):
                return not workspace.is_locked and file_recovery.offer_lost_entries(workspace)
            return False

        def discard_and_close() -> None:
            self._close_view()
            on_discard()

        self.job_thread.drop_all()
        try:
            copy_path = project.keep_displaced()
        except TsaError as error:
            file_recovery.warn_recovery_failed(workspace, error, discard_and_close)
            return True
        add_recent_file(copy_path)
        self._close_view()
        file_recovery.offer_recovery_copy(self, project.path, copy_path, self.open_file)
        return True

    def _check_file_state(self) -> None:
        self._handle_data_loss()

    def _switch_to_copy(self, path: Path) -> None:
        """Open the copy at `path`, which was just saved from the open file."""
        if self.workspace and self.workspace.project.is_displaced:
            # The copy already has the displaced file's votes, so no recovery copy is needed.
            self._load_project(path)
        else:
            self.open_file(path)

    def _load_project(self, path: Path) -> None:
        try:
            project = Project(path, timeout_seconds=_VOTE_LOCK_TIMEOUT_SECONDS)
        except TsaError as error:
            if is_read_only(path):
                file_recovery.offer_writable_copy(self, path, error, self.open_file)
            else:
                dialogs.show_error(self, str(error))
            return
        self._close_view()
        workspace = Workspace(self, project, self.job_thread, self.preview_thread)
        workspace.message_posted.connect(self.status_bar.show_message)
        file_recovery.track_changes(workspace)
        self.view = ProjectView(workspace, self._file_job_runner)
        workspace.file_requested.connect(self._switch_to_copy, Qt.ConnectionType.QueuedConnection)
        workspace.file_watcher.file_displaced.connect(
            self._check_file_state, Qt.ConnectionType.QueuedConnection
        )
        workspace.file_watcher.file_settled.connect(self._check_file_state)
        self._stack.addWidget(self.view)
        self._stack.setCurrentWidget(self.view)
        self.setWindowTitle(f"{project.name} – {APP_NAME}")
        add_recent_file(project.path)
        QTimer.singleShot(0, self.view, self.view.check_for_newer_copy)

    def _close_view(self) -> None:
        if view := self.view:
            self.view = None
            with suppress(TsaError):
                save_packet_copy(view.workspace.project)
            self._stack.removeWidget(view)
            view.workspace.close()
            view.deleteLater()
            view.workspace.deleteLater()
            self.setWindowTitle(APP_NAME)

    def closeEvent(self, event: QCloseEvent) -> None:
        def close_later() -> None:
            QTimer.singleShot(0, self, self.close)

        if self._handle_data_loss(close_later):
            event.ignore()
            return
        if any(not job.cancelled for job in self.job_thread.pending_requests):
            event.ignore()
            self._confirm_close(close_later)
            return
        get_settings().setValue("geometry", self.saveGeometry())
        self.job_thread.close()
        self._close_view()
        self.preview_thread.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        # Deferred, so that the drag source is not blocked while a dialog is open.
        QTimer.singleShot(0, self, lambda: self.handle_files(paths))


def _add_menus(window: MainWindow) -> None:
    """Add the File, View and Help menus to `window`."""
    menu_bar = window.menuBar()
    _populate_file_menu(window, menu_bar.addMenu("&File"))
    _populate_view_menu(menu_bar.addMenu("&View"))
    _populate_help_menu(window, menu_bar.addMenu("&Help"))


def _populate_file_menu(window: MainWindow, menu: QMenu) -> None:
    def get_available_view(project_only: bool) -> ProjectView | None:
        view = window.view
        if view is None or view.workspace.is_locked or (project_only and view.is_packet):
            return None
        return view

    def add_view_action(
        title: str,
        callback: Callable[[ProjectView], object],
        shortcut: str = "",
        *,
        project_only: bool,
    ) -> None:
        def call_with_view() -> None:
            if view := get_available_view(project_only):
                callback(view)

        action = _add_action(menu, title, call_with_view, shortcut)
        menu.aboutToShow.connect(
            lambda: action.setEnabled(get_available_view(project_only) is not None)
        )
        menu.aboutToHide.connect(lambda: action.setEnabled(True))

    def populate_recent_menu() -> None:
        recent_menu.clear()
        for path in list_recent_files():
            _add_action(recent_menu, escape_mnemonics(str(path)), partial(window.open_file, path))
        recent_menu.setEnabled(not recent_menu.isEmpty())

    _add_action(menu, "&New project…", window.create_project, "Ctrl+N")
    _add_action(menu, "&Open…", window.prompt_open_file, "Ctrl+O")
    recent_menu = menu.addMenu("Open &recent")
    menu.aboutToShow.connect(populate_recent_menu)
    _add_action(menu, "Open the &sample project", window.open_sample_project)
    menu.addSeparator()
    add_view_action("&Import tweets…", ProjectView.import_files, "Ctrl+I", project_only=True)
    add_view_action("&Merge packets…", ProjectView.merge_packets, project_only=True)
    add_view_action("&Export…", ProjectView.export_data, "Ctrl+E", project_only=True)
    add_view_action("Save a co&py…", ProjectView.save_copy, "Ctrl+Shift+S", project_only=False)
    menu.addSeparator()
    add_view_action("&Back up now", ProjectView.back_up, project_only=False)
    _add_action(menu, "Res&tore from a backup…", window.show_backups)
    _add_action(menu, "Chec&k a file for damage…", window.prompt_check_file)
    add_view_action("Erase t&weets…", ProjectView.erase_tweets, project_only=True)
    add_view_action("Erase an &annotator…", ProjectView.erase_annotator, project_only=True)
    menu.addSeparator()
    _add_action(menu, "&Close", window.close_project, "Ctrl+W")
    _add_action(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)


def _populate_view_menu(menu: QMenu) -> None:
    def set_scheme(scheme: str) -> None:
        get_settings().setValue("scheme", scheme)
        apply_theme(scheme)

    group = QActionGroup(menu)
    for scheme, title in zip(COLOUR_SCHEMES, ("&System theme", "&Light", "&Dark"), strict=True):
        action = group.addAction(_add_action(menu, title, partial(set_scheme, scheme)))
        action.setCheckable(True)
        action.setChecked(scheme == get_settings().value("scheme", "system"))


def _populate_help_menu(window: MainWindow, menu: QMenu) -> None:
    def show_about_dialog() -> None:
        dialogs.show_message(
            window,
            f"{APP_NAME} {__version__}",
            "Label tweets, build a gold set, train models and predict, offline and in one file. "
            f"Free software under the MIT licence.\n\nLogs are kept in {get_user_directory('log')}",
        )

    _add_action(menu, "&Guide for annotators", lambda: GuideDialog(window).open(), "F1")
    _add_action(menu, f"&About {APP_NAME}", show_about_dialog).setMenuRole(
        QAction.MenuRole.AboutRole
    )


def _add_action(
    menu: QMenu, title: str, callback: Callable[[], object], shortcut: str = ""
) -> QAction:
    action = menu.addAction(title)
    action.setShortcut(QKeySequence(shortcut))
    action.triggered.connect(lambda: callback())
    return action


class _WelcomeScreen(QWidget):
    """Shown while no file is open: buttons to open or create a project, and the recent files."""

    def __init__(
        self,
        on_new: Callback,
        on_open: Callback,
        on_sample: Callback,
        open_file: Callable[[Path], object],
    ) -> None:
        super().__init__()
        logo = QLabel()
        logo.setPixmap(
            QIcon(str(get_resource_directory("resources") / "icons" / "app.png")).pixmap(64, 64)
        )
        tagline = create_label(
            "Label tweets, build a gold set, train and predict. All offline.", "muted"
        )
        self.open_button = create_button("Open…", on_open, role="primary")
        self.new_button = create_button("New project…", on_new)
        self.sample_button = create_button("Open the sample", on_sample)
        cards = (
            Card(title, create_label(text, "muted", wrap=True), STRETCH, card_button)
            for title, text, card_button in (
                ("Carry on", "Open the packet that you were sent, or a project.", self.open_button),
                ("Start a study", "Import your tweets into a new project file.", self.new_button),
                (
                    "Look around",
                    "300 model-written tweets with simulated votes.",
                    self.sample_button,
                ),
            )
        )
        self._recent_paths: list[Path] = []
        self.recent_table = Table(
            "Recent files", ["File", "Folder"], stretch_column=1, fit_rows=True, selectable=True
        )
        self.recent_table.row_activated.connect(
            lambda row_index: open_file(self._recent_paths[row_index])
        )
        self.recent_table.setCursor(Qt.CursorShape.PointingHandCursor)
        self.recent_table.setStyleSheet("QTableView { activate-on-singleclick: 1 }")
        self._recent_card = Card("Recent", self.recent_table)
        hint_label = create_label(
            "You can also drop a project, a packet or a file of tweets here.", "caption"
        )
        hint_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        title_layout = create_column(
            STRETCH, create_label(APP_NAME, "title"), tagline, STRETCH, spacing=2
        )
        header_layout = create_row(logo, (title_layout, 1), spacing=16)
        card_layout = create_row(*((card, 1) for card in cards), spacing=14)
        content = create_panel(
            create_column(header_layout, card_layout, self._recent_card, hint_label, spacing=20)
        )
        content.setMaximumWidth(self.fontMetrics().height() * 48)
        self.setLayout(
            create_column(
                STRETCH, create_row(STRETCH, (content, 100), STRETCH), STRETCH, margins=(20,) * 4
            )
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._recent_paths = list_recent_files()[:5]
        self.recent_table.set_rows(
            [(path.name, Cell(str(path.parent), muted=True)) for path in self._recent_paths]
        )
        self._recent_card.setVisible(bool(self._recent_paths))
