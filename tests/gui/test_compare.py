"""The Compare tab and the training options of the Train page."""

from PySide6.QtCore import Qt

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs


def test_comparison_runs_and_shows_chart_confusion_matrix_and_groups(
    window, project, qtbot, select_files, tmp_path
):
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, neutral=30, positive=10))
    page = open_page(window, project.path, "train")
    tab = page.compare_tab
    page.tabs.setCurrentWidget(tab)
    wait_until_idle(window)
    tab.empty_state.action_button.click()
    compare_dialog = get_top_dialog(window)
    for name, checkbox in compare_dialog.method_selector.checkboxes.items():
        checkbox.setChecked(name == "svm")
    compare_dialog.split_combo.set_value("date")
    compare_dialog.ok_button.click()
    assert "have no dates" in get_top_dialog(window).error_label.text()

    compare_dialog.split_combo.set_value("folds")
    compare_dialog.ok_button.click()
    wait_until_idle(window)
    assert tab.table.get_cell_texts()[0][0] == "svm"
    assert tab.table.get_cell_texts()[0][1].startswith("1.000 [")
    qtbot.waitUntil(lambda: not tab.details_card.chart_view.pixmap.isNull(), timeout=60_000)
    select_files(tmp_path / "bars.svg")
    tab.details_card.export_chart_button.click()
    wait_until_idle(window)
    assert "Macro F1" in (tmp_path / "bars.svg").read_text("utf-8")

    tab.details_card.view_combo.set_value("confusion")
    wait_until_idle(window)
    matrix = tab.details_card.confusion_table
    cell_centre = matrix.visualRect(matrix.model().index(2, 3)).center()
    qtbot.mouseClick(matrix.viewport(), Qt.MouseButton.LeftButton, pos=cell_centre)
    tweets_dialog = get_top_dialog(window)
    assert ["walnut" in text for text, _ in tweets_dialog.table.get_cell_texts()] == [True] * 10
    tweets_dialog.reject()

    tab.details_card.view_combo.set_value("groups")
    qtbot.keyClicks(tab.details_card.keywords_edit, "walnut, lantern\r")
    wait_until_idle(window)
    assert [row[:2] for row in tab.details_card.metrics_table.get_cell_texts()] == [
        ["walnut", "10"],
        ["lantern", "20"],
    ]


def test_train_page_applies_lexicon_labels_and_cleaning_options(window, project):
    examples = generate_labelled_pairs(neutral=40)
    import_labelled_pairs(
        project,
        [
            (f"{text} {'good' if index % 2 else 'bad'}", label)
            for index, (text, label) in enumerate(examples)
        ],
    )
    page = open_page(window, project.path, "train")
    page.advanced_button.click()
    page.options_card.labels_combo.set_value({"labels": "vader"})
    page.options_card.method_combo.set_value("naive-bayes")
    page.options_card.settings_forms["naive-bayes"].editors["cleaning"].edit_button.click()
    cleaning_dialog = get_top_dialog(window)
    cleaning_dialog.body_layout.itemAt(0).widget().step_combos["ngrams"].set_value(2)
    cleaning_dialog.ok_button.click()
    page.train_button.click()
    wait_until_idle(window)
    model = project.models()[-1]
    assert (model.origin_text, model.settings["cleaning"].ngrams) == ("Labels by VADER", 2)
