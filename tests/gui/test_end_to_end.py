"""The whole workflow, from a new project to exported predictions, by mouse and keyboard."""

import csv

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from tests.gui.driver import click_widget, get_top_dialog, wait_until_idle
from tests.helpers.projects import write_csv
from tests.helpers.synthetic_tweets import generate_labelled_pairs
from tsa_desktop.gui.project_view import PAGES

LABEL_KEYS = {"negative": "2", "neutral": "3", "positive": "4"}


@pytest.fixture
def click_page(window):
    def click_sidebar_entry(name):
        page_list = window.view.page_list
        click_widget(
            window,
            page_list.viewport(),
            pos=page_list.visualItemRect(page_list.item(list(PAGES).index(name))).center(),
        )
        return window.view.get_page(name)

    return click_sidebar_entry


def test_workflow_from_import_to_export_by_mouse_and_keyboard(
    window, click_page, select_files, tmp_path
):
    true_labels = dict(generate_labelled_pairs(negative=20, neutral=26, positive=20))
    disputed_text = next(iter(true_labels))

    select_files(tmp_path / "study.tsa")
    click_widget(window, window.welcome_screen.new_button)
    select_files(write_csv(tmp_path / "tweets.csv", ["Tweet"], [[text] for text in true_labels]))
    click_widget(window, click_page("tweets").empty_state.action_button)
    click_widget(window, get_top_dialog(window).ok_button)
    assert click_page("tweets").count_label.text() == "1 to 66 of 66"

    overview = click_page("gold").get_tab("Overview")
    QTest.keyClick(overview.quorum_spin, Qt.Key.Key_Up)
    click_widget(window, overview.set_quorum_button)
    page = click_page("label")
    for name in ("Ana", "Ben"):
        page.start_form.name_combo.clearEditText()
        QTest.keyClicks(page.start_form.name_combo, f"{name}\r")
        wait_until_idle(window)
        for _ in true_labels:
            text = page.panel.tweet_view.toPlainText()
            is_dissent = (name, text) == ("Ben", disputed_text)
            QTest.keyClicks(
                window.focusWidget(), "1" if is_dissent else LABEL_KEYS[true_labels[text]]
            )
        assert page.panel.finished_state.isVisible()
        click_widget(window, page.change_annotator_button)

    click_page("gold")
    counts = {name: stat.value_label.text() for name, stat in overview.stats.items()}
    assert counts == {"Settled": "65", "Disputed": "1", "Ruled": "0", "Waiting": "0"}
    click_widget(window, overview.freeze_button)
    click_widget(window, get_top_dialog(window).ok_button)
    click_widget(window, click_page("lexicons").scores_tab.empty_state.action_button)
    click_widget(window, click_page("train").train_button)
    click_widget(window, click_page("predict").predict_button)
    select_files(tmp_path / "out.csv")
    click_widget(window, click_page("predict").export_button)
    click_widget(window, get_top_dialog(window).ok_button)

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["text"]: row for row in csv.DictReader(file)}
    assert {text: row["sentiment_gold"] for text, row in rows.items()} == true_labels | {
        disputed_text: ""
    }
    vader = SentimentIntensityAnalyzer()
    assert all(
        float(rows[text]["vader"]) == vader.polarity_scores(text)["compound"]
        for text in true_labels
    )
    correct_count = sum(
        rows[text]["sentiment_predicted"] == label for text, label in true_labels.items()
    )
    assert correct_count >= 60


def test_sample_project_populates_every_page_and_has_unlabelled_tweets(window, click_page):
    click_widget(window, window.welcome_screen.sample_button)
    project = window.workspace.project
    assert project.is_sample
    assert all(click_page("tweets").table.get_cell_texts()[1][3:])
    assert (project.status().tweets, project.count_missing_results()) == (300, {})
    assert all(project.prediction_status(task.name).predicted for task in project.tasks())
    for name in PAGES:
        click_page(name)
    page = click_page("label")
    QTest.keyClicks(page.start_form.name_combo, "Ana\r")
    wait_until_idle(window)
    assert "0 of 50" in page.header.subtitle_label.text()
