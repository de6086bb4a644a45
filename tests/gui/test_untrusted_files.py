"""The window rejects tampered files in the same way as the command line."""

import pickle

import pytest
from PySide6.QtWidgets import QLabel

from tests.gui.driver import get_top_dialog, open_page
from tests.helpers.annotators import add_numbered_tweets, distribute_packets, vote_in_packet
from tests.store.test_files import execute_script
from tests.store.test_untrusted_files import INVALID_VALUE_CHANGES, SCHEMA_CHANGES


def get_dialog_text(window):
    return " ".join(label.text() for label in get_top_dialog(window).findChildren(QLabel))


@pytest.mark.parametrize(
    "statement",
    [SCHEMA_CHANGES["generated column"], INVALID_VALUE_CHANGES[0]],
    ids=["generated-column", "invalid-value"],
)
def test_tampered_packet_is_not_opened(window, project, statement):
    add_numbered_tweets(project, 3)
    packet = distribute_packets(project, "A")["A"]
    execute_script(packet, statement)
    window.handle_files([packet])
    assert "A.tsapack is damaged" in get_dialog_text(window)
    assert window.workspace is None


def test_tampered_packet_and_pickle_are_rejected_without_changing_project(
    window, project, select_files, tmp_path
):
    add_numbered_tweets(project, 3)
    packet = vote_in_packet(distribute_packets(project, "A")["A"])
    execute_script(packet, "UPDATE entries SET label = label + 1")
    page = open_page(window, project.path, "train")
    original_bytes = project.path.read_bytes()
    window.handle_files([packet])
    assert "Nothing was merged" in get_dialog_text(window)
    get_top_dialog(window).reject()
    (tmp_path / "m.tsamodel").write_bytes(pickle.dumps([1]))
    select_files(tmp_path / "m.tsamodel")
    page.import_button.click()
    assert "m.tsamodel is not a model" in get_dialog_text(window)
    assert project.path.read_bytes() == original_bytes
