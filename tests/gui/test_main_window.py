"""The main window: opening files, running jobs, crash reports, and the Tweets page."""

import multiprocessing
import subprocess
import sys

from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.projects import add_tweets
from tests.jobs.sample_jobs import sleep_forever, sleep_with_project
from tsa_desktop import Project
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.gui.startup import install_exception_hook
from tsa_desktop.gui.threads import Request
from tsa_desktop.gui.widgets.dialogs import open_externally


def test_new_project_opens_and_is_listed_as_recent(window, select_files, tmp_path):
    select_files(tmp_path / "study")
    window.welcome_screen.new_button.click()
    wait_until_idle(window)
    assert window.view.get_page("tweets").empty_state.isVisible()
    window.close_project()
    assert window.welcome_screen.recent_table.get_cell_texts() == [["study.tsa", str(tmp_path)]]
    QTest.mouseClick(
        window.welcome_screen.recent_table.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(9, 9)
    )
    assert window.workspace.project.name == "study"


def test_dropped_project_opens(window, project):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(project.path)])
    button_state = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPoint(), Qt.DropAction.CopyAction, mime_data, *button_state))
    wait_until_idle(window)
    assert window.workspace.project.path == project.path


def test_failed_open_keeps_current_project(window, project, tmp_path):
    open_page(window, project.path)
    (tmp_path / "bad.tsa").write_text("not a project " * 100)
    window.open_file(tmp_path / "bad.tsa")
    assert "not a TSA Desktop project" in get_top_dialog(window).text_label.text()
    assert window.workspace.project.path == project.path


def test_exclusive_job_blocks_queries_until_cancelled(window, project, qtbot):
    open_page(window, project.path)
    statuses = []
    window.workspace.submit_job("Importing", sleep_with_project, exclusive=True)
    window.workspace.submit_read(Project.status, statuses.append)
    qtbot.waitUntil(lambda: window.status_bar.stage_label.text() == "Hanging", timeout=60_000)
    assert not statuses
    assert not window.view.sidebar.isEnabled()
    window.status_bar.cancel_button.click()
    wait_until_idle(window)
    assert (len(statuses), window.status_bar.message_label.text()) == (1, "Cancelled.")


def test_closing_during_job_requires_confirmation(window, project, qtbot):
    open_page(window, project.path)
    window.workspace.submit_job("Training", sleep_with_project)
    assert not window.close()
    confirm_dialog = window.findChild(QDialog)
    assert "Training has not finished" in confirm_dialog.text_label.text()
    confirm_dialog.ok_button.click()
    qtbot.waitUntil(lambda: not window.isVisible(), timeout=60_000)
    assert not multiprocessing.active_children()


def test_uncaught_exception_is_logged_and_reported(window, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr("faulthandler.enable", lambda file: file.close())
    install_exception_hook(window)
    sys.excepthook(KeyError, KeyError("lost key"), None)
    log_path = get_user_directory("log") / "tsa-desktop.log"
    assert "votes are safe" in get_top_dialog(window).text_label.text()
    assert str(log_path) in get_top_dialog(window).text_label.text()
    assert "lost key" in log_path.read_text()


def test_tweets_are_paged_searched_sorted_and_excluded(window, project, qtbot):
    add_tweets(project, [f"tweet {index}" for index in range(229)] + ["an awful <i>day</i>"])
    page = open_page(window, project.path, "tweets")
    page.paging_buttons[-1].click()
    wait_until_idle(window)
    assert page.count_label.text() == "201 to 230 of 230"
    QTest.keyClicks(page.filter_bar.search_edit, "awful")
    qtbot.waitUntil(lambda: page.count_label.text() == "1 to 1 of 1")
    page.table.selectRow(0)
    assert page.details_card.tweet_view.toPlainText() == "an awful <i>day</i>"
    page.details_card.exclude_button.click()
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert project.tweet("230").excluded == "off topic"


def test_score_bar_filters_tweets_and_banner_scores_new_tweets(window, project):
    add_tweets(project, ["A table.", "Bad day"])
    scores_tab = open_page(window, project.path, "lexicons").scores_tab
    scores_tab.empty_state.action_button.click()
    wait_until_idle(window)
    chart = scores_tab.cards["vader"].readings_chart
    assert [bar.value for bar in chart.bars] == [0, 1, 1, 0, 0]
    add_tweets(project, ["Another bad day"])
    QTest.mouseClick(chart, Qt.MouseButton.LeftButton, pos=QPoint(5, chart.height() * 3 // 10))
    tweets_page = open_page(window, project.path, "tweets")
    assert [row[0] for row in tweets_page.table.get_cell_texts()] == ["Bad day"]
    tweets_page.update_banner.action_button.click()
    wait_until_idle(window)
    assert (len(tweets_page.table.get_cell_texts()), tweets_page.update_banner.isVisible()) == (
        2,
        False,
    )


def test_text_column_stays_wide_when_all_result_columns_are_shown(window, project):
    add_tweets(project, ["A good day", "A bad day"])
    project.score()
    project.predict(model="starter-quick")
    table = open_page(window, project.path, "tweets").table
    for width in (1000, 1800):
        window.resize(width, 700)
        wait_until_idle(window)
        assert table.columnWidth(0) > 0.4 * table.viewport().width()
        assert table.horizontalHeader().length() >= table.viewport().width()


def test_open_externally_reports_path_when_no_application_handles_it(window, monkeypatch, tmp_path):
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda _: False)
    open_externally(window, tmp_path)
    assert str(tmp_path) in get_top_dialog(window).text_label.text()


def test_entry_point_module_does_not_import_qt():
    """Each worker process imports the entry point's module when it is spawned."""
    code = "import sys, tsa_desktop.gui.app; print('PySide6' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_cancelled_file_job_is_reported_in_status_bar(window, select_files, project):
    select_files(project.path)
    window.job_thread.submit(Request(sleep_forever))
    window.prompt_check_file()
    for request in window.job_thread.pending_requests:
        request.cancel()
    wait_until_idle(window)
    assert window.status_bar.message_label.text() == "Cancelled."
