"""The tabs of the Gold page."""

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QScrollArea

from tests.gui.driver import click_widget, get_top_dialog, open_page, wait_until_idle
from tests.gui.layout_checks import flush_layouts
from tests.helpers.annotators import add_numbered_tweets, distribute_packets, vote_in_packet
from tests.helpers.projects import write_csv
from tsa_desktop.gui.pages.gold.page import TAB_CLASSES

ANNOTATORS = ["Ana", "Ben", "<b>Cy</b>"]


@pytest.fixture
def voted_project(project, tmp_path):
    """Return a project in which tweets 0 to 11 are settled and 12 to 14 are disputed."""
    votes = [["positive"] * 3] * 6 + [["negative", "negative", "neutral"]] * 6
    votes += [["positive", "neutral", "negative"]] * 3
    rows = ([tweet_id, f"<i>tweet</i> {tweet_id}", *row] for tweet_id, row in enumerate(votes))
    project.import_files(
        write_csv(tmp_path / "v.csv", ["id", "text", *ANNOTATORS], rows), label=ANNOTATORS
    )
    return project


def open_tab(window, project, name):
    return open_page(window, project.path, "gold", name).get_tab(name)


def test_tabs_of_empty_project_show_empty_state(window, project):
    tabs = {name: open_tab(window, project, name) for name in TAB_CLASSES}
    for name in ("Overview", "Agreement", "Rulings", "Gold sets"):
        open_tab(window, project, name)
        assert tabs[name].empty_state.action_button.isVisible()


def test_overview_shows_counts_and_applies_quorum(window, voted_project):
    overview = open_tab(window, voted_project, "Overview")
    assert [stat.value_label.text() for stat in overview.stats.values()] == ["12", "3", "0", "0"]
    assert overview.pending_rulings_banner.text_label.text() == "3 tweets need your ruling."
    overview.quorum_spin.setValue(5)
    click_widget(window, overview.set_quorum_button)
    assert [stat.value_label.text() for stat in overview.stats.values()] == ["6", "0", "0", "9"]


def test_overview_reports_open_round_until_complete(window, project):
    add_numbered_tweets(project, 4)
    packets = distribute_packets(project, "Ana,Ben")
    overview = open_tab(window, project, "Overview")
    assert not overview.no_votes_banner.isVisible()
    expected = "Round 1 is open, with quorum 2: 4 of 4 tweets waiting for votes, {} of 2 annotators"
    for finished_count, packet in enumerate(packets.values()):
        assert (
            overview.open_rounds_banner.text_label.text()
            == f"{expected.format(finished_count)} finished."
        )
        project.merge([vote_in_packet(packet)])
        window.workspace.mark_changed()
        wait_until_idle(window)
    assert not overview.open_rounds_banner.isVisible()


def test_ruling_queue_is_operated_by_keyboard(window, voted_project):
    voted_project.flag("0", "Ironic?", annotator="Ben")
    rulings = open_tab(window, voted_project, "Rulings")
    assert window.focusWidget() is rulings
    assert rulings.case_view.tweet_view.toPlainText() == "<i>tweet</i> 0"
    assert rulings.case_view.context_view.toPlainText() == "Ben: “Ironic?”\nId: 0"

    def press_keys(keys):
        for key in keys:
            QTest.keyClick(window.focusWidget(), key)
        wait_until_idle(window)

    press_keys("fyes 5\r2")
    auto_repeat_event = QKeyEvent(
        QEvent.Type.KeyPress, Qt.Key.Key_2, Qt.KeyboardModifier.NoModifier, "2", True
    )
    QApplication.sendEvent(rulings, auto_repeat_event)
    press_keys("s3x")
    assert (voted_project.case("0").status_text, voted_project.case("0").note) == (
        "ruled as negative",
        "yes 5",
    )
    assert (voted_project.case("12").status_text, voted_project.case("13").label) == (
        "disputed",
        "neutral",
    )
    assert voted_project.case("14").excluded
    assert rulings.empty_state.text_label.text() == "This list still has 1 tweet."

    for _ in range(2):
        QTest.keyClick(rulings, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    press_keys([Qt.Key.Key_Left, Qt.Key.Key_Left, Qt.Key.Key_Delete])
    assert voted_project.ruling_queue().ids == ("0", "12", "13", "14")


@pytest.mark.parametrize("modifier", ["ControlModifier", "AltModifier", "MetaModifier"])
def test_label_key_with_command_modifier_sets_no_ruling(window, voted_project, modifier):
    rulings = open_tab(window, voted_project, "Rulings")
    event = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_2, Qt.KeyboardModifier[modifier], "2")
    QApplication.sendEvent(rulings, event)
    assert voted_project.ruling_queue().ids == ("12", "13", "14")


def test_off_topic_tweets_are_excluded_from_rulings_tab(window, voted_project):
    for tweet_id, annotator in (("0", "Ana"), ("0", "Ben"), ("1", "Ana")):
        voted_project.mark_off_topic(tweet_id, annotator=annotator)
    click_widget(window, open_tab(window, voted_project, "Rulings").exclude_off_topic_button)
    assert get_top_dialog(window).findChild(QComboBox).currentText() == "2 people: 1 tweet"
    click_widget(window, get_top_dialog(window).ok_button)
    assert [bool(voted_project.case(tweet_id).excluded) for tweet_id in "01"] == [True, False]


def test_agreement_tab_shows_metrics_and_excludes_annotator(window, voted_project):
    agreement = open_tab(window, voted_project, "Agreement")
    assert (
        agreement.alpha_stat.value_label.text()
        == f"{voted_project.agreement().krippendorff_alpha:.3f}"
    )
    assert [row[0] for row in agreement.pairs_table.get_cell_texts()] == ANNOTATORS
    agreement.annotators_table.selectRow(2)
    click_widget(window, agreement.leave_out_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert agreement.annotators_table.get_cell_texts()[2][0] == "<b>Cy</b> (left out)"
    assert [row[0] for row in agreement.pairs_table.get_cell_texts()] == ANNOTATORS[:2]
    agreement.annotators_table.selectRow(2)
    click_widget(window, agreement.leave_out_button)
    assert voted_project.agreement().annotators == 3


def test_freeze_dialog_fits_its_contents_without_scrolling(window, voted_project):
    click_widget(window, open_tab(window, voted_project, "Overview").freeze_button)
    scroll_area = get_top_dialog(window).findChild(QScrollArea)
    flush_layouts()
    assert scroll_area.verticalScrollBar().maximum() == 0


def test_gold_sets_are_frozen_compared_exported_and_deleted(
    window, voted_project, select_files, tmp_path
):
    voted_project.freeze("first")
    click_widget(window, open_tab(window, voted_project, "Overview").freeze_button)
    freeze_dialog = get_top_dialog(window)
    QTest.keyClicks(freeze_dialog.name_edit, "first\r")
    assert "already" in freeze_dialog.error_label.text()
    freeze_dialog.name_edit.setText("middle")
    click_widget(window, freeze_dialog.other_rules_section.toggle_button)
    freeze_dialog.rules_table.selectRow(2)
    assert freeze_dialog.difference_view.transitions_table.get_cell_texts() == [
        ["No label", "Neutral", "3"]
    ]
    click_widget(window, freeze_dialog.ok_button)

    gold_sets_tab = window.view.get_page("gold").get_tab("Gold sets")
    assert [row[:3] for row in gold_sets_tab.table.get_cell_texts()] == [
        ["middle", "Median", "15"],
        ["first", "Majority", "12"],
    ]
    click_widget(window, gold_sets_tab.compare_button)
    assert "Added: 3." in get_top_dialog(window).difference_view.summary_label.text()
    click_widget(window, get_top_dialog(window).ok_button)
    select_files(tmp_path / "out.csv")
    click_widget(window, gold_sets_tab.export_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert "# Gold set middle" in (tmp_path / "out-data-sheet.md").read_text(encoding="utf-8")
    click_widget(window, gold_sets_tab.delete_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert [gold_set.name for gold_set in voted_project.gold_sets()] == ["first"]


def test_task_is_created_edited_and_deleted(window, project):
    tasks_tab = open_tab(window, project, "Tasks")
    click_widget(window, tasks_tab.new_button)
    task_dialog = get_top_dialog(window)
    task_dialog.name_edit.setText("Stance")
    click_widget(window, task_dialog.add_button)
    for label_row, name in zip(task_dialog.label_rows, ["Against", "For", "for"], strict=True):
        label_row.name_edit.setText(name)
    click_widget(window, task_dialog.ok_button)
    assert "twice" in task_dialog.error_label.text()
    task_dialog.label_rows[2].name_edit.setText("Unsure")
    click_widget(window, task_dialog.label_rows[2].move_up_button)
    task_dialog.ordered_checkbox.setChecked(True)
    click_widget(window, task_dialog.ok_button)
    assert window.workspace.task == project.task("stance")
    assert tasks_tab.labels_table.get_cell_texts() == [
        ["Against", "1"],
        ["Unsure", "2"],
        ["For", "3"],
    ]

    click_widget(window, tasks_tab.edit_labels_button)
    get_top_dialog(window).label_rows[2].name_edit.setText("In favour")
    click_widget(window, get_top_dialog(window).ok_button)
    click_widget(window, tasks_tab.merge_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert project.task("stance").label_names == ("Unsure", "In favour")
    click_widget(window, tasks_tab.unmerge_button)
    click_widget(window, get_top_dialog(window).ok_button)
    click_widget(window, tasks_tab.edit_guidelines_button)
    get_top_dialog(window).text_edit.setPlainText("Judge the **stance**.")
    click_widget(window, get_top_dialog(window).ok_button)
    assert (tasks_tab.guidelines_view.toPlainText(), tasks_tab.version_combo.count()) == (
        "Judge the stance.",
        2,
    )
    click_widget(window, tasks_tab.delete_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert window.workspace.task.name == "sentiment"
