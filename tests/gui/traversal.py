"""Exhaustive traversal of the window's pages, tabs, collapsible sections and dialogs."""

from PySide6.QtWidgets import QDialog, QMenu, QPushButton, QTabWidget
from shiboken6 import isValid

from tests.gui.driver import wait_until_idle
from tsa_desktop.gui.pages.explore.chart_card import ChartCanvas
from tsa_desktop.gui.project_view import PAGES
from tsa_desktop.gui.widgets.layout import EmptyState
from tsa_desktop.gui.widgets.table import Table

# These button texts open different dialogs on different pages.
_AMBIGUOUS_BUTTON_TEXTS = ("Edit…", "Export…", "Delete…", "More settings…")


def find_visible_children(root, widget_type):
    """Return the visible descendants of `root` of `widget_type` that are in the same window."""
    children = root.findChildren(widget_type)
    return [child for child in children if child.isVisible() and child.window() is root.window()]


def list_open_dialogs(window):
    wait_until_idle(window)
    return [dialog for dialog in window.findChildren(QDialog) if dialog.isVisible()]


class WindowTraversal:
    """Calls `inspect(location, window or dialog)` for each view. It submits no dialog.

    With `fill_empty_tabs`, it starts the job that an empty tab offers.
    """

    def __init__(self, window, inspect, *, fill_empty_tabs=False):
        self._fill_empty_tabs = fill_empty_tabs
        self._window, self._inspect, self._visited_keys = window, inspect, set()

    def visit_pages(self, names=PAGES):
        for name in names:
            self._window.view.show_page(name)
            self.visit_widget(name, self._window.view.get_page(name))

    def visit_menus(self):
        for menu in self._window.menuBar().findChildren(QMenu):
            for action in menu.actions():
                if action.text().endswith("…") and action.isEnabled():
                    self.visit_dialog("menu", action.trigger)

    def visit_widget(self, location, root):
        wait_until_idle(self._window)
        tabs = next(iter(find_visible_children(root, QTabWidget)), None)
        if tabs is None:
            self._visit_controls(location, root)
            return
        for index in reversed(range(tabs.count())):
            if tabs.isTabVisible(index):
                tabs.setCurrentIndex(index)
                self._visit_controls(f"{location} / {tabs.tabText(index)}", root)

    def visit_dialog(self, location, open_dialog):
        previous_dialogs = list_open_dialogs(self._window)
        open_dialog()
        for dialog in list_open_dialogs(self._window):
            if dialog not in previous_dialogs:
                focused = dialog.focusWidget()
                # Enter clicks the focused button, so that must be the default button.
                assert not isinstance(focused, QPushButton) or focused.isDefault(), (
                    dialog.windowTitle()
                )
                self.visit_widget(f"{location} / {dialog.windowTitle()}", dialog)
                if isValid(dialog):
                    dialog.reject()
        wait_until_idle(self._window)

    def _visit_controls(self, location, root):
        wait_until_idle(self._window)
        if self._fill_empty_tabs:
            for empty_state in find_visible_children(root, EmptyState):
                if (
                    not empty_state.action_button.text().startswith("Go to")
                    and "…" not in empty_state.action_button.text()
                ):
                    empty_state.action_button.click()
                    wait_until_idle(self._window)
        for table in find_visible_children(root, Table):
            if not table.get_selected_rows():
                table.selectRow(0)
        wait_until_idle(self._window)
        self._inspect(location, root.window())
        expanded_toggles = []
        while toggles := [
            button
            for button in find_visible_children(root, QPushButton)
            if self._is_unvisited_toggle(button)
        ]:
            for toggle in toggles:
                toggle.setChecked(True)
            expanded_toggles += toggles
            wait_until_idle(self._window)
        if expanded_toggles:
            self._inspect(f"{location} (expanded)", root.window())
        for key, open_dialog in list(self._iter_dialog_openers(root)):
            if isValid(root) and self._mark_visited(key):
                self.visit_dialog(location, open_dialog)
        for toggle in filter(isValid, expanded_toggles):
            toggle.setChecked(False)

    def _mark_visited(self, key):
        """Record `key` as visited, and return whether this is its first visit."""
        is_new = key not in self._visited_keys
        self._visited_keys.add(key)
        return is_new

    def _is_unvisited_toggle(self, button):
        return (
            button.isCheckable()
            and button.property("role") == "flat"
            and self._mark_visited(button)
        )

    def _iter_dialog_openers(self, root):
        """Yield (key, callback) for each chart, and each control whose text ends in "…"."""
        for button in find_visible_children(root, QPushButton):
            for control in button.menu().actions() if button.menu() else [button]:
                if (
                    control.text().endswith("…")
                    and control.isEnabled()
                    and control is not getattr(root, "ok_button", None)
                ):
                    is_ambiguous = control.text() in _AMBIGUOUS_BUTTON_TEXTS
                    key = control if is_ambiguous else control.text()
                    yield key, button.click if control is button else control.trigger
        for canvas in find_visible_children(root, ChartCanvas):
            if canvas.chart:
                point = canvas.chart.finding.points[0]
                yield "chart", lambda canvas=canvas, point=point: canvas.point_activated.emit(point)
