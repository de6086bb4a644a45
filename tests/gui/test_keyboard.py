"""Keyboard navigation in the sidebar, charts and dialogs."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QScreen
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.gui.layout_checks import flush_layouts
from tests.helpers.projects import add_tweets, cast_votes
from tsa_desktop.gui.widgets.dialogs import Dialog, confirm_action
from tsa_desktop.gui.widgets.layout import CollapsibleSection, create_column

Key = Qt.Key


def press_keys(window, *keys):
    for key in keys:
        QTest.keyClick(QApplication.focusWidget(), key)
        wait_until_idle(window)


def test_sidebar_arrow_keys_move_past_label_page(window, project):
    add_tweets(project, ["one"])
    open_page(window, project.path)
    press_keys(window, Key.Key_Down, Key.Key_Down, Key.Key_Return)
    assert window.view.get_page("gold").isVisible()
    assert [item.text().strip() for item in window.view.page_list.selectedItems()] == ["Gold"]


def test_bar_activation_and_tweet_sorting_work_by_keyboard(window, project):
    add_tweets(project, ["happy", "glum", "sad"])
    for tweet_id, label in (("1", "positive"), ("2", "negative"), ("3", "negative")):
        cast_votes(project, tweet_id, **{label: 1})
    tweets_page = open_page(window, project.path, "tweets")
    next(
        action for action in tweets_page.sort_button.menu().actions() if action.text() == "Label"
    ).trigger()
    wait_until_idle(window)
    assert [row[0] for row in tweets_page.table.get_cell_texts()] == ["glum", "sad", "happy"]
    open_page(window, project.path, "gold").get_tab("Overview").labels_chart.setFocus()
    press_keys(window, Key.Key_Down, Key.Key_Return)
    assert [row[0] for row in tweets_page.table.get_cell_texts()] == ["glum", "sad"]


def test_tab_order_follows_layout_and_dialog_resizes_to_contents(window, monkeypatch):
    screen = QRect(0, 0, 800, 500)
    monkeypatch.setattr(QScreen, "availableGeometry", lambda _: screen)
    first_edit, advanced_edits = QLineEdit(), [QLineEdit() for _ in range(20)]
    section = CollapsibleSection(create_column(*advanced_edits))
    dialog = Dialog(window, "Many settings", section)
    dialog.body_layout.insertWidget(0, first_edit)
    dialog.open()
    wait_until_idle(window)
    collapsed_height = dialog.height()
    for control in (
        first_edit,
        section.toggle_button,
        dialog.cancel_button,
        dialog.ok_button,
        first_edit,
    ):
        assert control.hasFocus()
        press_keys(window, Key.Key_Tab)
    press_keys(window, Key.Key_Space)
    flush_layouts()
    assert dialog.height() > collapsed_height and screen.contains(dialog.frameGeometry())
    press_keys(window, *[Key.Key_Tab] * len(advanced_edits))
    assert advanced_edits[-1].hasFocus() and not advanced_edits[-1].visibleRegion().isEmpty()
    section.toggle_button.click()
    flush_layouts()
    assert dialog.height() == collapsed_height
    section.toggle_button.setFocus()
    section.toggle_button.setEnabled(False)
    assert dialog.cancel_button.hasFocus()


def test_enter_clicks_focused_button(window, monkeypatch):
    calls = []
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (calls.append("prompted"), ""))
    wait_until_idle(window)
    press_keys(window, Key.Key_Return)
    assert calls == ["prompted"]
    for button_name, expected_calls in (
        ("cancel_button", ["prompted"]),
        ("ok_button", ["prompted", "deleted"]),
    ):
        confirm_action(
            window,
            "Delete it?",
            "This cannot be undone.",
            "Delete",
            lambda: calls.append("deleted"),
        )
        QTest.keyClick(getattr(get_top_dialog(window), button_name), Key.Key_Return)
        assert calls == expected_calls
