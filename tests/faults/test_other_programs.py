"""Behaviour when other programs or windows modify the open file."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from tests.faults.file_state import hash_tables
from tests.faults.gui_annotator import (
    create_packet,
    poll_file_watcher,
    press_keys,
    read_vote_labels,
    start_labelling,
)
from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.annotators import (
    add_numbered_tweets,
    copy_to_sibling,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tsa_desktop import Project
from tsa_desktop.gui.main_window import MainWindow
from tsa_desktop.store.connection import Store

skip_on_windows = pytest.mark.skipif(
    os.name == "nt", reason="Windows cannot move or delete an open file"
)
DISPLACEMENTS = {
    "moved": lambda path, older_path: path.rename(path.with_name("moved.tsa")),
    "deleted": lambda path, older_path: path.unlink(),
    "replaced": lambda path, older_path: older_path.replace(path),
}


def copy_in_subprocess(source, target):
    """Copy `source` over `target` in a subprocess. Closing it here would release SQLite's locks."""
    code = "import shutil, sys; shutil.copyfile(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, source, target], check=True)
    return target


@pytest.fixture
def project_path(project):
    add_numbered_tweets(project, 6)
    return project.path


def test_file_copy_of_idle_open_project_contains_all_votes(window, project_path, tmp_path):
    start_labelling(window, project_path)
    for vote_count, key in enumerate("123", 1):
        press_keys(window, key)
        copy_path = copy_in_subprocess(project_path, tmp_path / "copy.tsa")
        assert read_vote_labels(copy_path) == ["very negative", "negative", "neutral"][:vote_count]
        assert hash_tables(copy_path) == hash_tables(project_path)


@skip_on_windows
@pytest.mark.parametrize("displacement", DISPLACEMENTS)
def test_displaced_file_votes_are_saved_to_recovery_copy(window, project_path, displacement):
    older_path = copy_to_sibling(project_path, "older.tsa")
    page = start_labelling(window, project_path)
    press_keys(window, "12")
    DISPLACEMENTS[displacement](project_path, older_path)
    press_keys(window, "3")
    assert page.panel.status_label.text() == ""
    poll_file_watcher(window)
    recovery_dialog = get_top_dialog(window)
    assert recovery_dialog.title_label.text() == "study.tsa was moved, deleted or replaced"
    recovery_dialog.ok_button.click()
    recovery_path = window.workspace.project.path
    assert start_labelling(window, recovery_path).relocation_banner.isVisible()
    press_keys(window, "4")
    assert read_vote_labels(recovery_path) == ["very negative", "negative", "positive"]
    assert displacement != "replaced" or read_vote_labels(project_path) == []


@skip_on_windows
def test_closing_immediately_after_deletion_saves_recovery_copy(window, project_path, tmp_path):
    start_labelling(window, project_path)
    press_keys(window, "5")
    project_path.unlink()
    assert not window.close()
    assert read_vote_labels(tmp_path / "home/data/kept/study.tsa") == ["very positive"]
    assert window.close()


@skip_on_windows
@pytest.mark.parametrize("button_text", ["Save a copy…", "Close without a copy"])
def test_failed_recovery_copy_offers_save_or_discard(
    window, project_path, select_files, tmp_path, button_text
):
    start_labelling(window, project_path)
    press_keys(window, "5")
    (tmp_path / "home/data").mkdir(exist_ok=True)
    (tmp_path / "home/data/kept").write_text("a file where a directory is expected")
    project_path.unlink()
    window.close_project()
    select_files(tmp_path / "saved.tsa")
    next(
        button
        for button in get_top_dialog(window).findChildren(QPushButton)
        if button.text() == button_text
    ).click()
    wait_until_idle(window)
    if button_text == "Save a copy…":
        assert read_vote_labels(window.workspace.project.path) == ["very positive"]
    else:
        assert window.view is None


@pytest.mark.parametrize("other_vote_count", [0, 4])
def test_responses_lost_to_overwrite_are_restored(window, project, other_vote_count):
    """With four commits in each file, SQLite's change counter cannot distinguish them."""
    packet = create_packet(project, 8)
    other_packet = vote_in_packet(
        copy_to_sibling(packet, "other.tsapack"),
        "neutral",
        read_packet_tweet_ids(packet)[4:][:other_vote_count],
    )
    page = start_labelling(window, packet)
    press_keys(window, "125")
    QTest.keyClick(page.panel, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    sent_packet = copy_in_subprocess(packet, packet.with_name("sent.tsapack"))
    copy_in_subprocess(other_packet, packet)
    poll_file_watcher(window)
    restore_dialog = get_top_dialog(window)
    assert "for 3 tweets" in restore_dialog.text_label.text()
    restore_dialog.ok_button.click()
    wait_until_idle(window)
    assert (
        read_vote_labels(packet) == ["very negative", "negative"] + ["neutral"] * other_vote_count
    )
    assert f" {2 + other_vote_count} of 8" in page.header.subtitle_label.text()
    assert hash_tables(packet)
    project.merge(packet)
    assert project.merge(sent_packet).packets[0].entries == 0


def test_closing_after_overwrite_prompts_and_allows_declining(window, project_path):
    older_path = copy_to_sibling(project_path, "older.tsa")
    start_labelling(window, project_path)
    press_keys(window, "1")
    copy_in_subprocess(older_path, project_path)
    assert not window.close()
    get_top_dialog(window).cancel_button.click()
    assert window.close()
    assert read_vote_labels(project_path) == []


def test_erased_annotator_responses_are_not_reported_lost(project, project_path):
    project.session(project.queue("Ana")).vote("neutral")
    project.erase_annotator("Ana")
    assert project.lost_answers() == 0


def test_two_windows_on_one_packet_see_each_others_votes(window, project, qtbot):
    packet, second_window = create_packet(project, 4), MainWindow()
    qtbot.addWidget(second_window)
    second_window.show()
    first_page = start_labelling(window, packet)
    second_page = start_labelling(second_window, packet)
    press_keys(window, "12")
    poll_file_watcher(second_window)
    assert "2 of 4" in second_page.header.subtitle_label.text()
    press_keys(second_window, "45")
    poll_file_watcher(window)
    assert "4 of 4" in first_page.header.subtitle_label.text()
    assert read_vote_labels(packet) == ["very negative", "negative", "positive", "very positive"]


def test_window_shows_vote_written_by_cli(window, project_path, tsa, qtbot):
    page = open_page(window, project_path, "tweets")
    window.workspace.file_watcher.timer.setInterval(10)
    tsa("vote", project_path, "1", "positive", "--as", "Ben")
    qtbot.waitUntil(lambda: "Positive" in page.table.get_cell_texts()[0], timeout=60_000)


def test_external_vote_does_not_change_current_tweet(window, project_path, tsa):
    page = start_labelling(window, project_path)
    panel, tweet_id = page.panel, page.panel.session.card.tweet.id
    tsa("vote", project_path, tweet_id, "positive", "--as", "Ben")
    poll_file_watcher(window)
    assert (page.panel, panel.session.card.tweet.id) == (panel, tweet_id)


def test_file_watcher_does_not_block_on_exclusive_lock(window, project_path):
    open_page(window, project_path, "tweets")
    version = window.workspace.version
    with closing(sqlite3.connect(project_path)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        connection.execute("UPDATE tasks SET quorum = 3")
        os.utime(project_path)
        poll_file_watcher(window)
        assert window.workspace.version == version
        connection.commit()
    poll_file_watcher(window)
    assert window.workspace.task.quorum == 3


def test_lock_after_vote_commit_keeps_current_tweet(project_path, monkeypatch):
    with (
        Project(project_path, timeout_seconds=0) as project,
        closing(sqlite3.connect(project_path)) as connection,
    ):
        session = project.session(project.queue("Ana", shuffled=False))

        def execute_then_lock(store, sql, *args, original=Store.execute):
            row_count = original(store, sql, *args)
            if sql == "COMMIT":
                connection.execute("BEGIN EXCLUSIVE")
            return row_count

        with monkeypatch.context() as patcher:
            patcher.setattr(Store, "execute", execute_then_lock)
            assert session.vote("positive").label == "positive"
        connection.rollback()
        assert (session.card.tweet.id, session.card.label) == ("1", "positive")
        assert session.vote("neutral").id == "1"
        assert (session.card.tweet.id, session.pace.done, session.pace.total) == ("2", 1, 6)
