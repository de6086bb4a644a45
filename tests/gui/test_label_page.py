"""The Label page."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.annotators import distribute_packets
from tests.helpers.projects import add_tweets
from tsa_desktop import Plan, Project
from tsa_desktop.gui.widgets.text_panes import MarkdownView

TEXTS = ["<b>one</b> & <img src=x>", "two", "three"]


def start_labelling(window, project, annotator="Ana"):
    page = open_page(window, project.path, "label")
    page.start_form.order_combo.set_value("in order")
    page.start_form.name_combo.setEditText(annotator)
    QTest.keyClick(page.start_form.name_combo, Qt.Key.Key_Return)
    wait_until_idle(window)
    return page


@pytest.fixture
def page(window, project):
    add_tweets(project, TEXTS)
    return start_labelling(window, project)


def press_keys(window, keys):
    QTest.keyClicks(window.focusWidget(), keys)


def test_keys_vote_skip_go_back_and_undo(window, page, project):
    assert page.panel.tweet_view.toPlainText() == TEXTS[0]
    press_keys(window, "5s")
    assert project.consensus("1").label == "very positive"
    assert "1 of 3" in page.header.subtitle_label.text()
    QTest.keyClick(page.panel, Qt.Key.Key_Left)
    press_keys(window, "2")
    assert project.consensus("2").label == "negative"
    QTest.keyClick(page.panel, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert (project.consensus("2").label, page.panel.tweet_view.toPlainText()) == (None, "two")


def test_auto_repeat_key_casts_one_vote(page, project):
    for is_auto_repeat in (False, True, True):
        event = QKeyEvent(
            QEvent.Type.KeyPress, Qt.Key.Key_3, Qt.KeyboardModifier.NoModifier, "3", is_auto_repeat
        )
        QApplication.sendEvent(page.panel, event)
    assert project.status().votes == 1


def test_flag_saves_note_and_returns_keyboard_focus(window, page, project):
    press_keys(window, "f")
    flag_dialog = get_top_dialog(window)
    QTest.keyClicks(flag_dialog.findChild(QLineEdit), "sarcasm?\r")
    wait_until_idle(window)
    assert page.panel.session.card.flag == "sarcasm?"
    press_keys(window, "1")
    assert project.consensus("1").label == "very negative"


def test_review_dialog_navigates_to_earlier_vote(window, page):
    press_keys(window, "12")
    page.review_button.click()
    review_dialog = get_top_dialog(window)
    assert [row[1] for row in review_dialog.table.get_cell_texts()] == ["Negative", "Very negative"]
    review_dialog.table.selectRow(1)
    review_dialog.ok_button.click()
    assert page.panel.tweet_view.toPlainText() == TEXTS[0]


def test_single_annotator_resumes_and_can_switch_to_another(window, page, project):
    press_keys(window, "3")
    window.close_project()
    page = open_page(window, project.path, "label")
    assert page.header.subtitle_label.text().startswith("Ana · Sentiment · 1 of 3")
    page.change_annotator_button.click()
    wait_until_idle(window)
    start_labelling(window, project, "Ben")
    press_keys(window, "4")
    assert project.consensus("2").votes == {"Ben": "positive"}


def test_unsaved_vote_is_not_shown_as_saved(window, page, project):
    press_keys(window, "3")
    window.workspace.project._store._timeout_seconds = 0.01
    with closing(sqlite3.connect(project.path)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        press_keys(window, "3")
    assert "not saved" in get_top_dialog(window).text_label.text()
    assert (page.panel.status_label.text(), page.panel.tweet_view.toPlainText()) == ("", "two")


def test_shortcuts_work_from_buttons_and_scroll_guidelines(window, page, project):
    press_keys(window, "1")
    page.review_button.setFocus()
    QTest.keyClick(page.review_button, Qt.Key.Key_Return)
    get_top_dialog(window).reject()
    page.change_annotator_button.setFocus()
    QTest.keyClick(page.change_annotator_button, "4")
    assert project.consensus("2").label == "positive"
    project.set_guidelines("A long rule.\n\n" * 200)
    window.close_project()
    panel = open_page(window, project.path, "label").panel
    QTest.keyClick(panel, Qt.Key.Key_PageDown)
    assert panel.findChild(MarkdownView).verticalScrollBar().value() > 0


def test_packet_fits_small_screen_at_double_scale(window, project):
    add_tweets(project, ["A tweet of the usual length. " * 5])
    # 1366x768 at 200% scaling, expressed in line heights since fonts differ between systems.
    line_height = window.fontMetrics().height()
    window.resize(40 * line_height, 24 * line_height)
    panel = open_page(window, distribute_packets(project, "Ana")["Ana"], "label").panel
    assert (window.width(), window.height()) == (40 * line_height, 24 * line_height)
    assert panel.undo_button.visibleRegion().boundingRect() == panel.undo_button.rect()
    for button in panel.button_grids[0].buttons:
        assert button.fontMetrics().horizontalAdvance(button.label.title) + 10 <= button.width()


def test_project_with_sidebar_fits_small_screen(window, project):
    add_tweets(project, TEXTS)
    line_height = window.fontMetrics().height()
    window.resize(40 * line_height, 21 * line_height)
    page = start_labelling(window, project)
    assert window.width() == 40 * line_height
    assert page.visibleRegion().boundingRect().width() == page.width()
    assert window.view.page_list.sizeHintForColumn(0) <= window.view.page_list.viewport().width()


def test_packet_is_labelled_and_saved_for_return(window, project, tmp_path, select_files):
    add_tweets(project, TEXTS)
    project.rule("1", "positive")
    packet = (
        project.hand_out(Plan(("Ana",), votes=1, practice=1), tmp_path / "out").shares[0].files[0]
    )
    blank_path = shutil.copy(packet, tmp_path / "attachment.tsapack")
    open_page(window, packet)
    page = window.view.get_page("label")
    assert not window.view.sidebar.isVisible()
    press_keys(window, "22")
    assert page.panel.feedback_banner.text_label.text() == "The lead chose positive."
    press_keys(window, "\r45")
    select_files(tmp_path / "back")
    press_keys(window, "\r")
    get_top_dialog(window).ok_button.click()
    with Project.open(tmp_path / "back.tsapack") as returned_packet:
        assert sorted(returned_packet.consensus(tweet_id).label for tweet_id in "23") == [
            "positive",
            "very positive",
        ]
    open_page(window, blank_path)
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert "3 of 3" in window.view.get_page("label").header.subtitle_label.text()


def test_team_button_opens_team_tab(window, project):
    open_page(window, project.path, "label").start_form.team_button.click()
    tabs = window.view.get_page("gold").tabs
    assert tabs.isVisible()
    assert tabs.tabText(tabs.currentIndex()) == "Team"
