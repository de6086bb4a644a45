"""Backup, restore, integrity check and erasure in the window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import cast_votes
from tsa_desktop import Project
from tsa_desktop.gui.dialogs.backups import BackupScheduler


@pytest.fixture
def project_path(project):
    add_numbered_tweets(project, 3)
    cast_votes(project, "1", positive=2)
    project.close(back_up=False)
    return project.path


def trigger_menu_action(window, title):
    actions = window.findChildren(QAction)
    next(action for action in actions if action.text().replace("&", "").startswith(title)).trigger()
    wait_until_idle(window)


def click_button_titled(parent, title):
    next(
        button for button in parent.findChildren(QPushButton) if button.text().startswith(title)
    ).click()


def test_open_file_is_backed_up_and_restored_after_deletion(project_path, window, select_files):
    open_page(window, project_path)
    scheduler = window.findChild(BackupScheduler)
    assert scheduler.timer.isActive()
    scheduler.timer.timeout.emit()
    scheduler.backup_thread.join()
    window.close_project()
    project_path.unlink()

    trigger_menu_action(window, "Restore from a backup")
    backups_dialog = get_top_dialog(window)
    assert backups_dialog.file_combo.currentText() == "study.tsa (moved or deleted)"
    assert [row[1:] for row in backups_dialog.table.get_cell_texts()] == [["Automatic", "2", "3"]]
    select_files(project_path)
    backups_dialog.ok_button.click()
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert len(get_counted_votes(window.workspace.project)) == 2


def test_corrupt_file_is_checked_and_rescued(project_path, window, select_files):
    with project_path.open("r+b") as file:
        file.write(bytes(100))
    select_files(project_path)
    trigger_menu_action(window, "Check a file")
    result_dialog = get_top_dialog(window)
    assert "Rescued 2 votes and 3 tweets" in result_dialog.text_label.text()
    result_dialog.ok_button.click()
    wait_until_idle(window)
    assert window.workspace.project.path.name == "study-rescued.tsa"


def test_erasure_requires_confirmation_and_lists_backups(project_path, window, qtbot):
    page = open_page(window, project_path, "tweets")
    trigger_menu_action(window, "Erase tweets")
    assert get_top_dialog(window).title_label.text() == "No tweets selected"
    get_top_dialog(window).accept()
    page.table.selectRow(0)
    trigger_menu_action(window, "Erase tweets")
    assert get_top_dialog(window).summary_label.text() == "This erases 1 tweet with 2 votes."
    qtbot.keyClick(get_top_dialog(window), Qt.Key.Key_Return)
    wait_until_idle(window)
    assert page.current_page.total == 3

    trigger_menu_action(window, "Erase an annotator")
    erase_dialog = get_top_dialog(window)
    assert not erase_dialog.ok_button.isEnabled()
    erase_dialog.target_combo.set_value("rater2")
    get_top_dialog(window).ok_button.click()
    result_dialog = get_top_dialog(window)
    assert "1 backup on this computer: study.tsa" in result_dialog.text_label.text()
    assert window.workspace.project.annotators() == ("rater1",)
    click_button_titled(result_dialog, "Delete this project's backups")
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert Project.backups(project_path) == ()

    page.table.selectRow(0)
    trigger_menu_action(window, "Erase tweets")
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert page.current_page.total == 2


def test_merge_is_backed_up_even_if_last_backup_is_recent(window, project):
    add_numbered_tweets(project, 4)
    packet_path = vote_in_packet(distribute_packets(project, "Ana")["Ana"])
    project.back_up()
    open_page(window, project.path, "gold", "Team")
    window.handle_files([packet_path])
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert [backup.votes for backup in Project.backups(project.path)] == [4, 0]
