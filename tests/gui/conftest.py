"""Fixtures for tests that drive the main window."""

import pytest
from PySide6.QtWidgets import QFileDialog

from tsa_desktop.gui.main_window import MainWindow
from tsa_desktop.gui.theme import apply_theme


@pytest.fixture(autouse=True)
def isolated_home(tmp_path, monkeypatch):
    """Give each test its own TSA_HOME.

    Backups are grouped by project UUID, which all copies of the blank test project share.
    """
    monkeypatch.setenv("TSA_HOME", str(tmp_path / "home"))


@pytest.fixture
def window(isolated_home, qtbot):
    apply_theme("light")
    main_window = MainWindow()
    qtbot.addWidget(main_window, before_close_func=lambda _: main_window.job_thread.drop_all())
    main_window.show()
    main_window.activateWindow()
    return main_window


@pytest.fixture
def select_files(monkeypatch):
    """Return a function that sets the paths that later file dialogs return."""

    def patch_file_dialogs(*paths):
        names = [str(path) for path in paths]
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (names, ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (names[0], ""))
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (names[0], ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: names[0])

    return patch_file_dialogs
