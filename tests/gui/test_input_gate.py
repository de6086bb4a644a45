"""A key press or click applies only to a tweet that was on screen when the input occurred."""

from time import monotonic, sleep

import pytest
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.faults.gui_annotator import start_labelling
from tests.gui.driver import open_page, wait_until_idle
from tests.helpers.annotators import add_numbered_tweets, execute_sql
from tests.helpers.projects import cast_votes
from tsa_desktop import Project
from tsa_desktop.annotation.session import Session

NO_MODIFIER = Qt.KeyboardModifier.NoModifier
STALL_SECONDS = 0.3


def get_timestamp(age_seconds=0.0):
    """Return the window system's time `age_seconds` ago. Its epoch is arbitrary."""
    return int(1000 * (monotonic() - age_seconds)) + 987_654


def post_keys(widget, keys, age_seconds=0.0):
    for key in keys:
        key_code = Qt.Key.Key_Return if key == "\r" else ord(key.upper())
        event = QKeyEvent(QEvent.Type.KeyPress, key_code, NO_MODIFIER, key)
        event.setTimestamp(get_timestamp(age_seconds))
        QApplication.postEvent(widget, event)


def post_click(button):
    position, left_button = QPointF(button.rect().center()), Qt.MouseButton.LeftButton
    for event_type in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease):
        event = QMouseEvent(event_type, position, position, left_button, left_button, NO_MODIFIER)
        event.setTimestamp(get_timestamp())
        QApplication.postEvent(button, event)


def press_keys(window, widget, keys, age_seconds=0.0):
    for key in keys:
        post_keys(widget, key, age_seconds)
        wait_until_idle(window)


def stall_next_call(monkeypatch, owner, name, during_stall):
    original = getattr(owner, name)

    def call_slowly(*args, **kwargs):
        monkeypatch.setattr(owner, name, original)
        sleep(STALL_SECONDS / 2)
        during_stall()
        sleep(STALL_SECONDS / 2)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, call_slowly)


def read_votes(project):
    query = (
        "SELECT text, name FROM votes JOIN tweets ON tweets.pk = tweet "
        "JOIN labels ON labels.pk = label"
    )
    return dict(execute_sql(project.path, query))


@pytest.fixture
def page(window, project):
    add_numbered_tweets(project, 30)
    return start_labelling(window, project.path)


def test_keys_during_and_after_stall_are_not_shifted(window, page, project, monkeypatch):
    panel = page.panel
    first_text = panel.tweet_view.toPlainText()
    stall_next_call(monkeypatch, Session, "vote", lambda: post_keys(panel, "2" * 16 + "s\rx"))
    press_keys(window, panel, "1")
    second_text = panel.tweet_view.toPlainText()
    sleep(STALL_SECONDS)
    press_keys(window, panel, "34")
    assert read_votes(project) == {first_text: "very negative"}
    assert panel.input_gate.banner.isVisible()
    assert "20 key presses not saved" in panel.input_gate.banner.text_label.text()

    press_keys(window, panel, "\r5")
    assert read_votes(project) == {first_text: "very negative", second_text: "very positive"}
    assert not panel.input_gate.banner.isVisible()


def test_keys_queued_during_idle_stall_label_one_tweet(window, page, project):
    first_text = page.panel.tweet_view.toPlainText()
    for age_seconds, key in ((9, "1"), (6, "2"), (3, "3")):
        post_keys(page.panel, key, age_seconds)
    wait_until_idle(window)
    assert read_votes(project) == {first_text: "very negative"}


def test_late_key_is_rejected_by_timestamp(window, page, project, monkeypatch):
    start_time = monotonic()
    stall_next_call(monkeypatch, Session, "vote", lambda: None)
    press_keys(window, page.panel, "1")
    press_keys(window, page.panel, "2", age_seconds=monotonic() - start_time - STALL_SECONDS / 2)
    assert (project.status().votes, page.panel.input_gate.rejected_count) == (1, 1)


def test_click_during_stall_is_rejected(window, page, project, monkeypatch):
    button = page.panel.button_grids[0].buttons[0]
    stall_next_call(monkeypatch, Session, "vote", lambda: post_click(button))
    post_click(button)
    wait_until_idle(window)
    assert (project.status().votes, page.panel.input_gate.rejected_count) == (1, 1)


def test_every_labelled_tweet_was_painted_first(page, project):
    painted_texts = set()

    class PaintRecorder(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Paint:
                painted_texts.add(page.panel.tweet_view.toPlainText())
            return False

    painted_texts.add(page.panel.tweet_view.toPlainText())
    page.panel.tweet_view.viewport().installEventFilter(PaintRecorder(page))
    QTest.keyClicks(page.panel, "12345")
    assert len(read_votes(project)) == 5
    assert read_votes(project).keys() <= painted_texts


def test_unpainted_tweet_receives_no_vote(page, project):
    page.panel.setUpdatesEnabled(False)
    QTest.keyClicks(page.panel, "12")
    assert project.status().votes == 1


def test_key_queued_before_first_tweet_is_ignored_without_pause(window, page, project):
    post_keys(page.panel, "1")
    page.panel.input_gate.repaint_views()
    wait_until_idle(window)
    press_keys(window, page.panel, "2")
    assert list(read_votes(project).values()) == ["negative"]


def test_keys_lost_during_reload_pause_input(window, page, project):
    window.workspace.overwritten.emit()
    QTest.keyClicks(window.focusWidget(), "12")
    wait_until_idle(window)
    press_keys(window, page.panel, "3")
    assert (project.status().votes, page.panel.input_gate.rejected_count) == (0, 3)


def test_ruling_keys_during_stall_are_not_shifted(window, project, monkeypatch):
    add_numbered_tweets(project, 3)
    project.set_quorum(2)
    for tweet_id in "123":
        cast_votes(project, tweet_id, positive=1, negative=1)
    rulings = open_page(window, project.path, "gold", "Rulings").get_tab("Rulings")
    stall_next_call(monkeypatch, Project, "rule", lambda: post_keys(rulings, "2x"))
    press_keys(window, rulings, "1")
    sleep(STALL_SECONDS)
    press_keys(window, rulings, "3")
    assert rulings.input_gate.banner.isVisible()
    press_keys(window, rulings, "\r5")
    labels = [project.case(tweet_id).label for tweet_id in "123"]
    assert labels == ["very negative", "very positive", None]
    assert project.ruling_queue().ids == ("3",)
