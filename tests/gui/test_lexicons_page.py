"""The tabs of the Lexicons page."""

from tests.gui.driver import click_widget, get_top_dialog, open_page, wait_until_idle
from tests.helpers.projects import add_tweets
from tests.lexicons.synthetic_gold import create_gold_set, generate_keyword_rows


def open_tab(window, project, name):
    page = open_page(window, project.path, "lexicons")
    page.tabs.setCurrentWidget(getattr(page, name))
    wait_until_idle(window)
    return getattr(page, name)


def test_disagreement_links_to_word_scores_and_concept_links_to_tweets(window, project):
    add_tweets(project, ["killed tragedy lol", "<b>flu</b> again"])
    assert (
        open_tab(window, project, "agreement_tab").empty_state.title_label.text()
        == "No gold set yet"
    )
    disagreement_tab = open_tab(window, project, "disagreement_tab")
    click_widget(window, disagreement_tab.empty_state.action_button)
    assert [row[0] for row in disagreement_tab.table.get_cell_texts()] == ["killed tragedy lol"]
    click_widget(window, disagreement_tab.explain_button)
    text_scoring_tab = window.view.get_page("lexicons").text_scoring_tab
    assert [row[0] for row in text_scoring_tab.cards[0].words_table.get_cell_texts()] == [
        "killed",
        "tragedy",
        "lol",
    ]
    concepts_tab = open_tab(window, project, "concepts_tab")
    click_widget(window, concepts_tab.empty_state.action_button)
    assert concepts_tab.table.get_cell_texts()[0][:4] == ["Influenza", "Disease", "flu", "1"]
    click_widget(window, concepts_tab.search_button)
    assert [row[0] for row in window.view.get_page("tweets").table.get_cell_texts()] == [
        "<b>flu</b> again"
    ]


def test_cut_points_are_fitted_and_domain_lexicon_is_learned_and_edited(window, project):
    create_gold_set(project, generate_keyword_rows())
    agreement_tab = open_tab(window, project, "agreement_tab")
    assert len(agreement_tab.table.get_cell_texts()) == 6
    click_widget(window, agreement_tab.fit_button)
    assert (project.cut_points()["vader"].gold, agreement_tab.fit_button.isVisible()) == (
        "gold",
        False,
    )
    click_widget(window, agreement_tab.reset_button)
    assert project.cut_points()["vader"].gold is None

    domain_tab = open_tab(window, project, "domain_lexicons_tab")
    click_widget(window, domain_tab.empty_state.action_button)
    learn_dialog = get_top_dialog(window)
    learn_dialog.weighting_combo.set_value("chi-squared")
    learn_dialog.cleaning_button.click()
    cleaning_dialog = get_top_dialog(window)
    editor = cleaning_dialog.body_layout.itemAt(0).widget()
    editor.step_combos["ngrams"].set_value(1)
    editor.text_edit.setText("The tea, the cake")
    wait_until_idle(window)
    assert editor.preview_table.get_cell_texts()[1] == ["After", "tea · cake"]
    click_widget(window, cleaning_dialog.ok_button)
    click_widget(window, learn_dialog.ok_button)
    assert (project.lexicon("domain").cleaning.ngrams, bool(domain_tab.curve_chart.points)) == (
        1,
        True,
    )

    domain_tab.search_edit.setText("glorp")
    wait_until_idle(window)
    domain_tab.table.selectRow(0)
    click_widget(window, domain_tab.edit_button)
    get_top_dialog(window).polarity_spin.setValue(-1)
    click_widget(window, get_top_dialog(window).ok_button)
    assert [row[:2] for row in domain_tab.table.get_cell_texts()] == [["glorp", "−1.00"]]
    click_widget(window, domain_tab.add_button)
    get_top_dialog(window).term_edit.setText("the")
    click_widget(window, get_top_dialog(window).ok_button)
    assert "could never match" in get_top_dialog(window).error_label.text()
