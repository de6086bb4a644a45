"""The import, export and import history dialogs."""

import pytest
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QScreen
from xlsxwriter import Workbook

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.gui.layout_checks import find_layout_violations, flush_layouts
from tests.helpers.projects import add_tweets, cast_votes, write_csv
from tsa_desktop import TweetFilter
from tsa_desktop.domain.imports import DateOrder
from tsa_desktop.gui.dialogs.exports import show_export_dialog
from tsa_desktop.gui.dialogs.import_history import show_import_history
from tsa_desktop.gui.dialogs.imports import show_import_dialog
from tsa_desktop.gui.widgets.layout import CollapsibleSection


@pytest.fixture
def workspace(window, project):
    open_page(window, project.path, "tweets")
    return window.workspace


def test_import_dialog_requires_date_order_label_source_and_confirmation(
    window, workspace, project, select_files, tmp_path
):
    rows = [("7", "good", "01/02/2020", 2), ("8", "bad", "03/02/2020", 0), ("9", "", "", "")]
    select_files(write_csv(tmp_path / "a.csv", ["id", "Tweet", "Date", "Sentiment"], rows))
    show_import_dialog(workspace)
    import_dialog = get_top_dialog(window)
    assert import_dialog.table.get_cell_texts()[0] == ["good", "2", "7", "01/02/2020"]
    for expected_error, resolve_error in (
        ("day or the month", lambda: import_dialog.ambiguous_date_combo.set_value(DateOrder.DAY)),
        ("people or a program", lambda: import_dialog.label_panel.source_combo.set_value(False)),
        ("confirm", import_dialog.label_panel.confirm_checkbox.click),
    ):
        import_dialog.ok_button.click()
        assert expected_error in import_dialog.error_label.text()
        resolve_error()
    import_dialog.label_panel.mapping_combos["2"].set_value("very positive")
    import_dialog.label_panel.voter_edit.setText("Ana")
    import_dialog.ok_button.click()
    summary_dialog = get_top_dialog(window)
    assert summary_dialog.title_label.text() == "Imported 2 tweets and 2 votes"
    assert project.consensus("7").votes == {"Ana": "very positive"}
    assert project.tweet("7").tweet.created_at == "2020-02-01"
    select_files(tmp_path / "rows.csv")
    summary_dialog.save_button.click()
    wait_until_idle(window)
    assert '"a.csv",4,"no","has no text"' in (tmp_path / "rows.csv").read_text("utf-8")


def test_import_dialog_selects_sheet_text_column_and_new_task(
    qtbot, window, workspace, project, tmp_path
):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("First").write_column("A1", ["text", "not this"])
        sheet = workbook.add_worksheet("Second")
        for row_index, cells in enumerate(
            [("id", "what", "side"), (1, "yes", "for"), (2, "no", "against")]
        ):
            sheet.write_row(row_index, 0, cells)
    show_import_dialog(workspace, [tmp_path / "a.xlsx"])
    get_top_dialog(window).sheet_combo.set_value("Second")
    import_dialog = get_top_dialog(window)
    assert not import_dialog.ok_button.isEnabled()
    import_dialog.column_combos["text"].set_value("what")
    import_dialog.label_panel.column_list.findItems("side", Qt.MatchFlag.MatchExactly)[
        0
    ].setCheckState(Qt.CheckState.Checked)
    import_dialog.label_panel.task_combo.set_value("")
    qtbot.keyClicks(get_top_dialog(window).label_panel.task_name_edit, "Stance")
    import_dialog.label_panel.source_combo.set_value(True)
    get_top_dialog(window).ok_button.click()
    assert get_top_dialog(window).title_label.text() == "Imported 2 tweets and 2 machine labels"
    assert project.task("stance").label_names == ("against", "for")
    assert project.tweet("2").tweet.text == "no"


def test_export_writes_files_and_undo_removes_last_import(
    window, workspace, project, select_files, tmp_path
):
    add_tweets(project, ["@ana is kind", "other"])
    cast_votes(project, "1", positive=1)
    project.freeze("pilot")
    add_tweets(project, ["by mistake"])
    for content, sharing in (("tweets", "masked"), ("gold", None)):
        select_files(tmp_path / f"{content}.jsonl")
        show_export_dialog(workspace, TweetFilter(search="kind"))
        export_dialog = get_top_dialog(window)
        export_dialog.content_combo.set_value(content)
        export_dialog.sharing_combo.set_value(sharing)
        export_dialog.ok_button.click()
        wait_until_idle(window)
    (line,) = (tmp_path / "tweets.jsonl").read_text().splitlines()
    assert '"@user is kind"' in line
    assert '"split"' in (tmp_path / "gold.jsonl").read_text()
    show_import_history(workspace)
    get_top_dialog(window).undo_button.click()
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert project.status().tweets == 2


def open_import_dialog(window, project, path):
    open_page(window, project.path, "tweets")
    show_import_dialog(window.workspace, [path])
    return get_top_dialog(window)


def test_import_dialog_requires_batch_and_mapping_for_na(window, project, tmp_path):
    for name, text in (("love.csv", "I love this"), ("hate.csv", "I hate this")):
        rows = [("1", text), ("2", f"{text} too")]
        batch = project.import_files(write_csv(tmp_path / name, ["id", "text"], rows)).batch
    path = write_csv(tmp_path / "labels.csv", ["id", "label"], [("1", "negative"), ("2", "NA")])
    import_dialog = open_import_dialog(window, project, path)
    import_dialog.label_panel.source_combo.set_value(False)
    import_dialog.ok_button.click()
    assert "Choose the import" in import_dialog.error_label.text()
    assert import_dialog.batch_combo.itemText(2) == "hate.csv: I hate this"
    import_dialog.batch_combo.set_value(batch)
    import_dialog.ok_button.click()
    assert 'label "na" means' in import_dialog.error_label.text()
    import_dialog.label_panel.mapping_combos["na"].set_value("")
    import_dialog.ok_button.click()
    assert get_top_dialog(window).title_label.text() == "Imported 1 vote"
    labelled_texts = [
        row.tweet.text for row in project.tweets().rows if row.outcomes["sentiment"].label
    ]
    assert labelled_texts == ["I hate this"]


def test_import_dialog_offers_each_date_order_for_two_digit_year(window, project, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["id", "text", "date"], [("1", "one", "21-01-25")])
    import_dialog = open_import_dialog(window, project, path)
    import_dialog.ok_button.click()
    assert "the day or the year first" in import_dialog.error_label.text()
    titles = [
        import_dialog.ambiguous_date_combo.itemText(index)
        for index in range(1, import_dialog.ambiguous_date_combo.count())
    ]
    assert titles == ["Day first: 2025-01-21", "Year first: 2021-01-25"]
    import_dialog.ambiguous_date_combo.set_value(DateOrder.YEAR)
    import_dialog.ok_button.click()
    wait_until_idle(window)
    assert project.tweet("1").tweet.created_at == "2021-01-25"


def test_import_dialog_fits_narrow_screen(window, project, tmp_path, monkeypatch):
    # 800 pixels in the default font, expressed in characters since fonts differ between systems.
    screen_rect = QRect(0, 0, 133 * window.fontMetrics().averageCharWidth(), 600)
    monkeypatch.setattr(QScreen, "availableGeometry", lambda _: screen_rect)
    with Workbook(tmp_path / "a.xlsx") as workbook:
        for sheet_name in ("First", "Second"):
            sheet = workbook.add_worksheet(sheet_name)
            sheet.write_row(0, 0, ["text", "date", "label"])
            sheet.write_row(1, 0, ["good", "01/02/2020", "positive"])
    import_dialog = open_import_dialog(window, project, tmp_path / "a.xlsx")
    import_dialog.findChild(CollapsibleSection).toggle_button.click()
    wait_until_idle(window)
    flush_layouts()
    assert import_dialog.sheet_combo.isVisible()
    assert list(find_layout_violations(import_dialog)) == []
