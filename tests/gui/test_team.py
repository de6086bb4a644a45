"""The Team tab: distributing packets, merging them and managing rounds."""

import pytest
from PySide6.QtCore import Qt

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.annotators import (
    add_numbered_tweets,
    copy_to_sibling,
    distribute_packets,
    get_counted_votes,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tsa_desktop import TweetFilter
from tsa_desktop.gui.pages.team.new_round import start_new_round


@pytest.fixture
def open_team_tab(window, project):
    """Return a function that opens the Team tab, refreshes it and returns it."""

    def open_and_refresh():
        page = open_page(window, project.path, "gold", "Team")
        window.workspace.mark_changed()
        wait_until_idle(window)
        return page.get_tab("Team")

    return open_and_refresh


def trigger_round_action(tab, title):
    next(
        action for action in tab.cards[0].manage_button.menu().actions() if action.text() == title
    ).trigger()


def test_packets_are_distributed_labelled_and_merged(
    window, project, open_team_tab, qtbot, tmp_path
):
    add_numbered_tweets(project, 4)
    open_team_tab().empty_state.action_button.click()
    distribute_dialog = get_top_dialog(window)
    qtbot.keyClicks(distribute_dialog.annotators_edit, "Ana, Ben, Cai")
    qtbot.waitUntil(
        lambda: distribute_dialog.preview_label.text() == "3 packets of 4 tweets", timeout=60_000
    )
    distribute_dialog.ok_button.click()
    result_dialog = get_top_dialog(window)
    assert result_dialog.files_table.get_cell_texts()[0] == ["Ana", "4", "Ana.tsapack"]
    result_dialog.cancel_button.click()

    keys_by_annotator = {"Ana": "1345", "Ben": "1325", "Cai": "2415"}
    packets = [tmp_path / "study Round 1" / f"{name}.tsapack" for name in keys_by_annotator]
    for packet, keys in zip(packets, keys_by_annotator.values(), strict=True):
        panel = open_page(window, packet, "label").panel
        for tweet_id in read_packet_tweet_ids(packet):
            qtbot.keyClick(panel, keys[int(tweet_id) - 1])

    tab = open_team_tab()
    window.handle_files(packets)
    merge_dialog = get_top_dialog(window)
    assert [row[3] for row in merge_dialog.packets_table.get_cell_texts()] == ["4 new votes"] * 3
    assert project.status().votes == 0
    merge_dialog.ok_button.click()
    wait_until_idle(window)
    gold_labels = project.gold_labels(project.freeze().name)
    assert gold_labels == {"1": "very negative", "2": "neutral", "4": "very positive"}
    assert [bar.value for bar in tab.cards[0].progress_chart.bars] == [1, 1, 1]


def test_merge_preview_shows_conflicts_and_cancel_changes_nothing(
    window, project, open_team_tab, select_files
):
    add_numbered_tweets(project, 1)
    packet = distribute_packets(project, "<b>Ana")["<b>Ana"]
    select_files(
        vote_in_packet(copy_to_sibling(packet, "fork.tsapack"), "negative"), vote_in_packet(packet)
    )
    open_team_tab().merge_button.click()
    merge_dialog = get_top_dialog(window)
    assert merge_dialog.conflicts_table.get_cell_texts() == [
        ["<b>Ana", "1", "sentiment", "negative or positive"]
    ]
    merge_dialog.cancel_button.click()
    wait_until_idle(window)
    assert project.rounds()[0].workloads[0].done == 0


def test_invalid_plan_keeps_dialog_input(window, project, open_team_tab):
    add_numbered_tweets(project, 5)
    open_team_tab()
    start_new_round(window.workspace, TweetFilter(search="3"))
    distribute_dialog = get_top_dialog(window)
    distribute_dialog.annotators_edit.setText("Ana, Ben")
    distribute_dialog.votes_spin.setValue(3)
    distribute_dialog.tasks_list.item(1).setCheckState(Qt.CheckState.Checked)
    distribute_dialog.excel_checkbox.click()
    distribute_dialog.ok_button.click()
    assert "2 annotators cannot give" in get_top_dialog(window).error_label.text()
    distribute_dialog.votes_spin.setValue(2)
    distribute_dialog.ok_button.click()
    assert get_top_dialog(window).files_table.get_cell_texts()[1] == [
        "Ben",
        "1",
        "Ben.tsapack, Ben.xlsx",
    ]
    assert list(project.rounds()[0].guidelines) == ["sentiment", "veracity"]


def test_round_card_menu_rewrites_reassigns_closes_and_retires(window, project, open_team_tab):
    add_numbered_tweets(project, 2)
    project.merge(vote_in_packet(distribute_packets(project, "Ana,Ben", mask=True)["Ana"]))
    tab = open_team_tab()
    assert tab.merge_button.property("role") == "primary"

    trigger_round_action(tab, "Write a packet again…")
    get_top_dialog(window).ok_button.click()
    assert get_top_dialog(window).files_table.get_cell_texts() == [["Ben", "2", "Ben.tsapack"]]
    get_top_dialog(window).cancel_button.click()

    trigger_round_action(tab, "Reassign…")
    get_top_dialog(window).recipients_edit.setText("Cai")
    get_top_dialog(window).ok_button.click()
    get_top_dialog(window).cancel_button.click()
    assert [bar.name for bar in tab.cards[0].progress_chart.bars] == ["Ana", "Cai"]

    trigger_round_action(tab, "Lower the quorum…")
    get_top_dialog(window).quorum_spin.setValue(1)
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert project.counts().settled == 2

    for title, state in (("Close…", "closed"), ("Retire its votes…", "retired")):
        trigger_round_action(tab, title)
        get_top_dialog(window).ok_button.click()
        wait_until_idle(window)
        assert tab.cards[0].round.state == state
    assert get_counted_votes(project) == {}

    trigger_round_action(tab, "Send the same tweets again…")
    plan = get_top_dialog(window).build_plan()
    assert (plan.again, plan.size, plan.mask) == ("Round 1", None, True)


def test_task_checkboxes_do_not_move_when_checked(window, project, open_team_tab):
    add_numbered_tweets(project, 4)
    open_team_tab().empty_state.action_button.click()
    distribute_dialog = get_top_dialog(window)
    distribute_dialog.advanced_section.toggle_button.click()
    wait_until_idle(window)
    items = [
        distribute_dialog.tasks_list.item(index)
        for index in range(distribute_dialog.tasks_list.count())
    ]
    rects = list(map(distribute_dialog.tasks_list.visualItemRect, items))
    assert not rects[0].intersects(rects[1])
    items[1].setCheckState(Qt.CheckState.Checked)
    wait_until_idle(window)
    assert list(map(distribute_dialog.tasks_list.visualItemRect, items)) == rects
