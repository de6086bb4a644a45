"""Every page, tab and dialog fits a small screen, works by keyboard and escapes markup.

If TSA_SCREENSHOTS names a directory, a screenshot of each is saved there.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QScreen
from PySide6.QtWidgets import QFileDialog, QLabel

from tests.gui import layout_checks
from tests.gui.driver import open_page, wait_until_idle
from tests.gui.traversal import WindowTraversal
from tests.helpers.markup_project import HTML_MARKUP, MARKUP_TASK
from tsa_desktop.domain.methods import METHODS
from tsa_desktop.gui.dialogs.guide import GuideDialog
from tsa_desktop.gui.dialogs.import_history import show_import_history


class WidgetInspector:
    """Runs every layout check on a window, and records where each violation first occurred."""

    def __init__(self):
        self.locations, self.violations, self._checked_styles = [], {}, set()

    def __call__(self, location, root):
        self.locations.append(location)
        layout_checks.flush_layouts()
        if directory := os.environ.get("TSA_SCREENSHOTS"):
            name = re.sub(r"\W+", "-", location, flags=re.ASCII)[:70]
            root.grab().save(str(Path(directory, f"{len(self.locations):03}-{name}.png")))
        for violation in (
            *layout_checks.find_layout_violations(root),
            *layout_checks.find_unnamed_controls(root),
            *layout_checks.find_unescaped_text(root),
            *layout_checks.find_unreachable_controls(root),
            *layout_checks.find_missing_focus_indicators(root, self._checked_styles),
        ):
            self.violations.setdefault(violation, location)

    def has_visited(self, *titles):
        return all(any(title in location for location in self.locations) for title in titles)


@pytest.fixture
def inspector(window, monkeypatch):
    monkeypatch.setattr(QScreen, "availableGeometry", lambda _: layout_checks.SCREEN_RECT)
    for method_name in ("getOpenFileNames", "getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, method_name, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    window.resize(layout_checks.WINDOW_SIZE)
    return WidgetInspector()


def test_empty_project_has_no_layout_violations(window, project, inspector):
    wait_until_idle(window)
    inspector("welcome", window)
    open_page(window, project.path)
    WindowTraversal(window, inspector).visit_pages()
    assert inspector.has_visited("New task", "Fact checks")
    assert inspector.violations == {}


def test_project_with_markup_has_no_layout_violations(
    window, markup_project_paths, inspector, select_files, tmp_path
):
    path, packet, labelled_path = markup_project_paths
    open_page(window, Path(shutil.copy(path, tmp_path)))
    window.workspace.set_current_task(MARKUP_TASK)
    traversal, view = WindowTraversal(window, inspector, fill_empty_tabs=True), window.view
    view.get_page("train").options_card.method_combo.set_value("naive-bayes")
    traversal.visit_pages()
    traversal.visit_menus()
    traversal.visit_dialog("import", lambda: view.import_files([labelled_path]))
    traversal.visit_dialog("merge", lambda: view.merge_packets([packet]))
    traversal.visit_dialog("imports", lambda: show_import_history(window.workspace))
    traversal.visit_dialog("guide", lambda: GuideDialog(window).open())
    select_files(labelled_path)
    traversal.visit_dialog("test", view.get_page("train").models_tab.test_button.click)
    assert inspector.has_visited(
        "Hand out packets", "Compare gold sets", "Stop words", "Merge 1 packet"
    )
    assert inspector.violations == {}


def test_method_settings_have_no_layout_violations(window, project, inspector):
    page, traversal = open_page(window, project.path, "train"), WindowTraversal(window, inspector)
    page.advanced_button.click()
    for method in {spec.settings_class: name for name, spec in METHODS.items()}.values():
        page.options_card.method_combo.set_value(method)
        traversal.visit_widget(method, page.options_card)
    assert inspector.has_visited("More settings of")
    assert inspector.violations == {}


@pytest.mark.skipif(sys.platform != "linux", reason="requires arbitrary bytes in file names")
def test_undecodable_file_name_is_shown_with_replacement_character(
    window, project, inspector, tmp_path
):
    path = Path(
        shutil.copy(project.path, tmp_path / f"caf\udce9 {HTML_MARKUP.replace('/', '')}.tsa")
    )
    open_page(window, path)
    inspector("tweets", window)
    assert "caf\ufffd <b>r&d<b>" in [label.text() for label in window.findChildren(QLabel)]
    window.close_project()
    wait_until_idle(window)
    inspector("welcome", window)
    assert inspector.violations == {}
