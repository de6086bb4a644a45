"""Training neural networks on the Train page."""

import pytest

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.gui.layout_checks import (
    WINDOW_SIZE,
    find_layout_violations,
    find_unnamed_controls,
    flush_layouts,
)
from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs


@pytest.fixture
def page(window, project):
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, neutral=30, positive=20))
    train_page = open_page(window, project.path, "train")
    train_page.advanced_button.click()
    return train_page


def test_network_training_shows_estimate_live_history_and_report(
    window, project, page, qtbot, monkeypatch
):
    monkeypatch.setattr("tsa_desktop.gui.pages.train.page._CONFIRMATION_THRESHOLD_SECONDS", 0)
    page.options_card.method_combo.set_value("elm-lstm")
    form = page.options_card.settings_forms["elm-lstm"]
    form.set_settings(get_fast_settings("elm-lstm") | {"groups": "2"})
    group_actions = form.editors["groups"].group_actions
    assert not group_actions[2].isEnabled()
    group_actions[6].trigger()
    form.more_button.click()
    form.editors["learning_rate"].setValue(0.00512)
    get_top_dialog(window).ok_button.click()

    page.train_button.click()
    confirm_dialog = get_top_dialog(window)
    assert confirm_dialog.text_label.text().startswith("Training elm-lstm on 70 labels takes about")
    confirm_dialog.cancel_button.click()
    wait_until_idle(window)
    assert (len(project.models("sentiment")), page.train_button.isEnabled()) == (2, True)

    point_counts = []

    def record_point_count(update):
        if update.history and page.live_tab.isVisible():
            point_counts.append(len(page.live_tab.history_view.loss_chart.series[0].values))

    window.workspace.progress_updated.connect(record_point_count)
    page.train_button.click()
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    model, history = project.model(), page.models_tab.report_view.history_view
    assert point_counts[:3] == [1, 2, 3]
    assert not page.tabs.isTabVisible(page.tabs.indexOf(page.live_tab))
    assert (model.settings["groups"], model.settings["learning_rate"]) == ("2+6", 0.00512)
    assert [bar.name for bar in history.attention_chart.bars] == [
        "X2 Word embeddings",
        "X6 Lexicon scores",
    ]
    assert [row[-1] for row in history.search_cards[0].table.get_cell_texts()] == ["yes", *[""] * 8]
    assert history.isVisible()
    assert not history.grab().isNull()
    window.resize(WINDOW_SIZE)
    wait_until_idle(window)
    flush_layouts()
    assert [*find_layout_violations(page), *find_unnamed_controls(page)] == []

    form.set_settings({"epochs": 1})
    page.options_card.ablation_button.click()
    wait_until_idle(window)
    assert page.compare_tab.isVisible()
    assert {"X1", "X1-X2", "X1-X9"} <= {row[0] for row in page.compare_tab.table.get_cell_texts()}


def test_missing_torch_shows_installation_hint(window, page, monkeypatch):
    monkeypatch.setattr("tsa_desktop.domain.methods.find_spec", lambda name: None)
    page.options_card.method_combo.set_value("bigru-sco")
    assert page.options_card.missing_libraries_label.isVisible()
    assert "bigru-sco needs torch" in page.options_card.missing_libraries_label.text()
    page.options_card.method_combo.set_value("svm")
    assert not page.options_card.missing_libraries_label.isVisible()
    page.tabs.setCurrentWidget(page.compare_tab)
    wait_until_idle(window)
    page.compare_tab.empty_state.action_button.click()
    compare_dialog = get_top_dialog(window)
    compare_dialog.method_selector.checkboxes["lstm"].setChecked(True)
    compare_dialog.ok_button.click()
    assert 'extra "neural"' in compare_dialog.error_label.text()
