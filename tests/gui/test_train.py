"""The Train page."""

from tests.gui.driver import click_widget, get_top_dialog, open_page, wait_until_idle
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    write_labelled_csv,
)


def test_train_is_disabled_without_labels(window, project):
    page = open_page(window, project.path, "train")
    assert not page.train_button.isEnabled()
    assert "10 settled labels" in page.banner.text_label.text()
    assert [row[0] for row in page.models_tab.table.get_cell_texts()] == [
        "starter",
        "starter-quick",
    ]
    project.add_task("stance", ["for", "against"])
    window.workspace.set_current_task("stance")
    wait_until_idle(window)
    assert "no starter for stance" in page.empty_state.text_label.text()
    click_widget(window, page.empty_state.action_button)
    assert window.view.get_page("label").isVisible()


def test_model_is_trained_tested_reviewed_exported_and_deleted(
    qtbot, window, project, select_files, tmp_path
):
    import_labelled_pairs(
        project,
        [
            ("the walnut desk", "negative"),
            *generate_labelled_pairs(negative=29, neutral=50, positive=40),
        ],
    )
    page = open_page(window, project.path, "train")
    models_tab = page.models_tab
    click_widget(window, page.advanced_button)
    page.options_card.method_combo.set_value("tfidf")
    page.options_card.settings_forms["tfidf"].editors["lexicons"].setChecked(False)
    qtbot.keyClicks(page.options_card.name_edit, "<b>ours")
    click_widget(window, page.train_button)
    assert project.model().settings["lexicons"] is False
    assert models_tab.title_label.text() == "<b>ours"
    assert [bar.text for bar in models_tab.report_view.balancing_chart.bars[1:4]] == [
        "24 → 40",
        "40 → 40",
        "32 → 40",
    ]
    assert [
        row[-1]
        for row in models_tab.report_view.evaluation_view.class_metrics_table.get_cell_texts()
    ] == ["6", "10", "8"]

    rows = [
        (text, label[-6:-3]) for text, label in generate_labelled_pairs(1, negative=3, positive=4)
    ]
    select_files(write_labelled_csv(tmp_path, rows))
    click_widget(window, models_tab.test_button)
    test_dialog = get_top_dialog(window)
    assert "is not a sentiment label" in test_dialog.error_label.text()
    qtbot.keyClicks(test_dialog.field_edits["mapping"], "gat=negative, sit = positive")
    click_widget(window, test_dialog.ok_button)
    result_dialog = get_top_dialog(window)
    assert [row[1:] for row in result_dialog.evaluation_view.confusion_table.get_cell_texts()] == [
        ["3", "0"],
        ["0", "4"],
    ]
    click_widget(window, result_dialog.ok_button)

    page.tabs.setCurrentWidget(page.learning_curve_tab)
    click_widget(window, page.learning_curve_tab.empty_state.action_button)
    assert len(page.learning_curve_tab.chart.points) == 4
    assert not page.learning_curve_tab.grab().isNull()
    page.tabs.setCurrentWidget(page.second_look_tab)
    click_widget(window, page.second_look_tab.empty_state.action_button)
    assert page.second_look_tab.table.get_cell_texts()[0][:3] == [
        "the walnut desk",
        "Negative",
        "Positive",
    ]
    page.second_look_tab.ruling_combo.set_value("positive")
    click_widget(window, page.second_look_tab.rule_button)
    assert project.consensus("1").label == "positive"

    page.tabs.setCurrentWidget(models_tab)
    select_files(tmp_path / "ours.tsamodel")
    click_widget(window, models_tab.export_button)
    click_widget(window, page.import_button)
    assert (models_tab.title_label.text(), project.model().name) == ("<b>ours-2", "<b>ours")
    click_widget(window, models_tab.use_button)
    assert project.model().name == "<b>ours-2"
    click_widget(window, models_tab.delete_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert [row[0] for row in models_tab.table.get_cell_texts()] == [
        "<b>ours",
        "starter",
        "starter-quick",
    ]
    assert models_tab.title_label.text() == "starter"


def test_machine_labels_are_evaluated_and_train_inactive_model(window, project):
    import_labelled_pairs(
        project, generate_labelled_pairs(true=15, false=15), task="veracity", machine_labels=True
    )
    project.vote("1", "no claim", annotator="Ana", task="veracity")
    page = open_page(window, project.path, "train")
    window.workspace.set_current_task("veracity")
    wait_until_idle(window)
    page.tabs.setCurrentWidget(page.machine_labels_tab)
    wait_until_idle(window)
    assert page.machine_labels_tab.evaluation_view.f1_stat.value_label.text() == "0.000"
    page.options_card.method_combo.set_value("tfidf")
    click_widget(window, page.train_button)
    assert page.models_tab.report_view.evaluation_view.heading_label.text().startswith(
        "Agreement with"
    )
    assert page.models_tab.use_button.isVisible()
