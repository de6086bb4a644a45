"""A response is refused if the displayed tweet or its labels are no longer in the file."""

import pytest

from tests.faults.gui_annotator import poll_file_watcher, press_keys, start_labelling
from tests.faults.test_other_programs import copy_in_subprocess
from tests.gui.driver import get_top_dialog
from tests.helpers.annotators import add_numbered_tweets, copy_to_sibling
from tests.helpers.projects import add_tweets
from tsa_desktop import ConflictError, Project


def test_response_is_refused_if_tweet_pk_was_reused(project):
    add_tweets(project, ["I love this"])
    session = project.session(project.queue("Ana"))
    with Project.open(project.path) as other_project:
        other_project.undo_import()
        add_tweets(other_project, ["I hate this"])
    for respond in (lambda: session.vote("positive"), session.skip, session.set_flag):
        with pytest.raises(ConflictError, match="no longer has this tweet"):
            respond()
    assert project.status().votes == 0


def test_vote_is_refused_if_label_pk_was_reused(project):
    add_numbered_tweets(project, 2)
    diverged_path = copy_to_sibling(project.path, "diverged.tsa")
    with Project.open(diverged_path) as diverged_project:
        diverged_project.add_label("sarcastic")
    project.add_label("mixed")
    session = project.session(project.queue("Ana"))
    copy_in_subprocess(diverged_path, project.path)
    with pytest.raises(ConflictError, match="these labels"):
        session.vote("mixed")
    assert project.status().votes == 0


def test_key_press_before_overwrite_is_detected_shows_error(window, project):
    add_numbered_tweets(project, 4)
    older_path = copy_to_sibling(project.path, "older.tsa")
    project.add_label("mixed")
    start_labelling(window, project.path)
    press_keys(window, "6")
    copy_in_subprocess(older_path, project.path)
    press_keys(window, "6")
    assert "That was not saved" in get_top_dialog(window).text_label.text()
    get_top_dialog(window).accept()

    poll_file_watcher(window)
    get_top_dialog(window).ok_button.click()
    poll_file_watcher(window)
    press_keys(window, "6")
    assert project.counts().labels["mixed"] == 2


def test_window_reloads_if_displayed_tweet_is_deleted(window, project):
    add_tweets(project, ["I love this"])
    page = start_labelling(window, project.path)
    project.undo_import()
    add_tweets(project, ["I hate this"])
    poll_file_watcher(window)
    assert page.panel.tweet_view.toPlainText() == "I hate this"
