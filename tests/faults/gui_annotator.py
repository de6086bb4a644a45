"""Helpers that label tweets through the real window."""

from PySide6.QtTest import QTest

from tests.gui.driver import open_page, wait_until_idle
from tests.helpers.annotators import add_numbered_tweets, distribute_packets, execute_sql


def create_packet(project, tweet_count=6):
    add_numbered_tweets(project, tweet_count)
    return distribute_packets(project, "Ana")["Ana"]


def start_labelling(window, path):
    """Open `path` on the Label page as annotator Ana, and return the page."""
    page = open_page(window, path, "label")
    if page.panel is None:
        page.start_form.name_combo.setEditText("Ana")
        page.start_form.start_button.click()
        wait_until_idle(window)
    return page


def press_keys(window, keys):
    QTest.keyClicks(window.view.get_page("label").panel, keys)


def poll_file_watcher(window):
    """Fire the file watcher's timer often enough for it to detect a change."""
    for _ in range(3):
        wait_until_idle(window)
        if window.workspace and window.workspace.file_watcher.timer.isActive():
            window.workspace.file_watcher.timer.timeout.emit()
    wait_until_idle(window)


def read_vote_labels(path):
    """Return the labels of the current votes, sorted in the task's label order."""
    rows = execute_sql(path, "SELECT name FROM votes JOIN labels ON pk = label ORDER BY position")
    return [name for (name,) in rows]
