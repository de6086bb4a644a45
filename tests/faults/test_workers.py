"""Behaviour when a worker process or the application is killed during a job."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.file_state import hash_tables
from tests.faults.gui_annotator import press_keys, read_vote_labels, start_labelling
from tests.gui.driver import get_top_dialog, wait_until_idle
from tests.helpers.annotators import add_numbered_tweets
from tests.jobs.sample_jobs import write_and_hang
from tsa_desktop import Project
from tsa_desktop.gui.widgets.dialogs import MessageDialog


@pytest.fixture
def hashes_before_job(window, project, qtbot):
    """Cast a vote, start a job that hangs mid-write, and return the table hashes before the job."""
    add_numbered_tweets(project, 20)
    start_labelling(window, project.path)
    press_keys(window, "4")
    hashes, file_size = hash_tables(project.path), project.path.stat().st_size
    window.workspace.submit_job("Importing", write_and_hang, exclusive=True)
    qtbot.waitUntil(lambda: window.status_bar.stage_label.text().isdigit(), timeout=60_000)
    assert project.path.stat().st_size > file_size
    return hashes


def test_killed_worker_leaves_file_unchanged_and_next_job_runs(window, project, hashes_before_job):
    os.kill(int(window.status_bar.stage_label.text()), getattr(signal, "SIGKILL", signal.SIGTERM))
    error_dialog = get_top_dialog(window)
    assert "lack of memory" in error_dialog.text_label.text()
    assert not list(project.path.parent.glob("*-journal"))
    assert hash_tables(project.path) == hashes_before_job
    error_dialog.ok_button.click()
    press_keys(window, "5")
    statuses = []
    window.workspace.submit_job("Counting", Project.status, statuses.append)
    wait_until_idle(window)
    assert statuses[0].votes == 2


@pytest.mark.parametrize("close_method", ["close", "close_project"])
def test_closing_during_job_rolls_back_and_removes_journal(
    window, project, hashes_before_job, qtbot, close_method
):
    getattr(window, close_method)()
    window.findChildren(MessageDialog)[-1].ok_button.click()
    qtbot.waitUntil(lambda: window.view is None, timeout=60_000)
    wait_until_idle(window)
    assert not multiprocessing.active_children()
    assert not list(project.path.parent.glob("*-journal"))
    assert (hash_tables(project.path), read_vote_labels(project.path)) == (
        hashes_before_job,
        ["positive"],
    )


def test_workers_exit_when_application_is_killed():
    """The workers inherit the application's stdout, so it reaches EOF only when all have exited."""
    blocking_job = "hold_gil" if sys.platform == "linux" else "sleep_forever"
    command = [sys.executable, "-m", "tests.faults.busy_app", "sleep_forever", blocking_job]
    app = subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE)
    try:
        assert [app.stdout.readline().strip() for _ in range(2)] == [b"working"] * 2
    finally:
        app.kill()
    assert app.communicate(timeout=60)[0] == b""
