"""The status that a dialog shows while its job is queued behind another."""

from functools import partial
from time import sleep

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.annotators import add_numbered_tweets
from tsa_desktop.gui.pages.team.new_round import start_new_round


def wait_for_file(project, path, progress):
    while not path.exists():
        progress.raise_if_cancelled()
        sleep(0.01)


def test_dialog_shows_title_of_blocking_job(window, project, qtbot, tmp_path):
    add_numbered_tweets(project, 4)
    open_page(window, project.path, "gold")
    start_new_round(window.workspace)
    distribute_dialog = get_top_dialog(window)
    distribute_dialog.annotators_edit.setText("Ana")
    messages = []
    window.workspace.message_posted.connect(messages.append)
    window.workspace.submit_job("Training", partial(wait_for_file, path=tmp_path / "done"))
    assert not distribute_dialog.job_status_label.isVisible()

    distribute_dialog.ok_button.click()
    expected = "“Writing packets” is waiting until “Training” has finished."
    assert distribute_dialog.job_status_label.isVisible()
    assert (distribute_dialog.job_status_label.text(), messages) == (expected, [expected])

    statuses = []
    window.workspace.lock_changed.connect(
        lambda _: statuses.append(distribute_dialog.job_status_label.text())
    )
    (tmp_path / "done").touch()
    wait_until_idle(window)
    assert statuses[0] == ""
    assert get_top_dialog(window).windowTitle() == "1 packet ready to send"
