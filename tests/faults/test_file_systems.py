"""Behaviour on full disks, in read-only locations and in temporary directories."""

import shutil
from itertools import count

import pytest

from tests.faults.file_state import hash_tables
from tests.faults.gui_annotator import (
    create_packet,
    poll_file_watcher,
    press_keys,
    read_vote_labels,
    start_labelling,
)
from tests.gui.driver import get_top_dialog, wait_until_idle
from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tests.helpers.projects import write_csv
from tsa_desktop.annotation import file_recovery
from tsa_desktop.store.migrations import MIGRATIONS


def test_vote_on_full_disk_is_rejected_and_labelling_continues_in_copy(
    window, project, disk, select_files, tmp_path
):
    packet = shutil.copy(create_packet(project, 100), disk.directory / "Ana.tsapack")
    page = start_labelling(window, packet)
    press_keys(window, "3")
    disk.fill_space()
    for saved_count in count(1):  # noqa: B007
        tweet_text = page.panel.tweet_view.toPlainText()
        press_keys(window, "3")
        if not page.panel.status_label.text():
            break
    error_dialog = get_top_dialog(window)
    assert "disk is full" in error_dialog.text_label.text()
    assert page.panel.tweet_view.toPlainText() == tweet_text
    assert f" {saved_count} of 100" in page.header.subtitle_label.text()
    assert read_vote_labels(packet) == ["neutral"] * saved_count

    select_files(tmp_path / "writable.tsapack")
    error_dialog.ok_button.click()
    wait_until_idle(window)
    assert window.view.get_page("label").panel.tweet_view.toPlainText() == tweet_text
    press_keys(window, "4")
    assert read_vote_labels(tmp_path / "writable.tsapack") == ["neutral"] * saved_count + [
        "positive"
    ]


def test_commands_leave_file_unchanged_on_full_disk_and_succeed_after_space_is_freed(
    project, disk, tsa, tmp_path
):
    add_numbered_tweets(project, 60)
    packets = list(map(vote_in_packet, distribute_packets(project, "A,B").values()))
    source = write_csv(
        tmp_path / "more.csv", ["text"], [[f"more {number}"] for number in range(500)]
    )
    path = shutil.copy(project.path, disk.directory / "study.tsa")
    commands = (("import", path, source), ("merge", path, *packets))
    hashes_before = hash_tables(path)
    disk.fill_space()
    for command in commands:
        assert "disk is full" in tsa(*command, fails=True)
        assert hash_tables(path) == hashes_before
    disk.free_space()
    for command in commands:
        tsa(*command)
    status = tsa("status", path)
    assert (status["tweets"], status["votes"]) == (560, 120)


@pytest.mark.parametrize("protected", ["file", "directory"])
def test_read_only_packet_rejects_votes_and_offers_writable_copy(
    window, project, make_read_only, select_files, tsa, tmp_path, protected
):
    packet = create_packet(project)
    make_read_only(packet if protected == "file" else packet.parent)
    assert "Save a copy" in tsa(
        "vote", packet, read_packet_tweet_ids(packet)[0], "neutral", fails=True
    )
    page = start_labelling(window, packet)
    assert "read-only" in page.relocation_banner.text_label.text()
    press_keys(window, "3")
    assert (page.panel.status_label.text(), read_vote_labels(packet)) == ("", [])
    select_files(tmp_path / "relocated.tsapack")
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    press_keys(window, "4")
    assert read_vote_labels(tmp_path / "relocated.tsapack") == ["positive"]


def test_read_only_packet_needing_upgrade_opens_as_copy(
    window, project, make_read_only, select_files, monkeypatch, tmp_path
):
    packet = create_packet(project)
    make_read_only(packet.parent)
    monkeypatch.setitem(MIGRATIONS, "9999_notes", "CREATE TABLE notes (text TEXT);")
    window.open_file(packet)
    select_files(tmp_path / "relocated.tsapack")
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    press_keys(window, "4")
    assert read_vote_labels(tmp_path / "relocated.tsapack") == ["positive"]


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ("Temp/Temp1_packets.zip", True),
        ("INetCache/Content.Outlook/X7Q2", True),
        ("Library/Mail Downloads", True),
        (".cache/.fr-a1b2c3", True),
        ("Documents/Temporary", False),
    ],
)
def test_mail_and_archive_directories_are_detected_as_temporary(
    tmp_path, monkeypatch, directory, expected
):
    monkeypatch.setattr(file_recovery, "gettempdir", lambda: tmp_path / "Temp")
    assert file_recovery.is_temporary(tmp_path / directory / "Ana.tsapack") == expected


def test_packet_in_temporary_directory_is_copied_and_offered_relocation(
    window, project, select_files, monkeypatch, tmp_path
):
    packet = create_packet(project)
    monkeypatch.setattr(file_recovery, "gettempdir", lambda: packet.parent)
    page = start_labelling(window, packet)
    assert "temporary folder" in page.relocation_banner.text_label.text()
    press_keys(window, "12")
    poll_file_watcher(window)
    (packet_copy,) = (tmp_path / "home").rglob("*.tsapack")
    assert read_vote_labels(packet_copy) == ["very negative", "negative"]

    select_files(tmp_path / "relocated.tsapack")
    page.relocation_banner.action_button.click()
    wait_until_idle(window)
    press_keys(window, "3")
    assert not window.view.get_page("label").relocation_banner.isVisible()
    assert read_vote_labels(tmp_path / "relocated.tsapack") == [
        "very negative",
        "negative",
        "neutral",
    ]


def test_restarting_from_blank_packet_keeps_first_packet_copy(window, project, tmp_path):
    packet = create_packet(project)
    blank_bytes = packet.read_bytes()
    for keys in ("1", "55"):
        packet.write_bytes(blank_bytes)
        start_labelling(window, packet)
        press_keys(window, keys)
        window.close_project()
    labels_per_copy = sorted(map(read_vote_labels, (tmp_path / "home").rglob("*.tsapack")))
    assert labels_per_copy == [["very negative"], ["very positive"] * 2]
