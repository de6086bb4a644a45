"""The Predict page, and predictions on the Tweets page."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextCursor

from tests.gui.driver import open_page, wait_until_idle
from tests.helpers.claims import LABELLED_CLAIMS
from tests.helpers.projects import add_tweets
from tests.helpers.synthetic_tweets import import_labelled_pairs
from tsa_desktop import Project
from tsa_desktop.gui.pages.tweets.table import TWEET_COLUMN_TITLES

LEFT_BUTTON = Qt.MouseButton.LeftButton


def test_empty_project_shows_banner_and_hides_predict_button(window, project):
    page = open_page(window, project.path, "predict")
    assert page.banner.isVisible()
    assert not page.predict_button.isVisible()
    assert page.cards["veracity"].model_combo.value() == "starter-veracity"


def test_predict_runs_both_tasks_and_explains_custom_text(qtbot, window, project):
    import_labelled_pairs(project, LABELLED_CLAIMS, task="veracity")
    project.train("veracity", method="tfidf", lexicons=False)
    project.use_model("starter-quick")
    page = open_page(window, project.path, "predict")
    assert page.predict_button.text() == "Predict 48 tweets"
    assert page.header.subtitle_label.text().startswith("About ")
    qtbot.mouseClick(page.predict_button, LEFT_BUTTON)
    wait_until_idle(window)
    veracity_card = page.cards["veracity"]
    assert sum(bar.value for bar in page.cards["sentiment"].chart.bars) == 48
    false_bar = veracity_card.chart.bars[0]
    assert false_bar.name == "Likely false" and 18 <= false_bar.value <= 24
    assert veracity_card.caution_label.isVisible()
    assert not page.predict_button.isVisible()

    open_page(window, project.path, "predict", "Does drinking vodka cure the coronavirus?")
    assert (
        page.text_prediction_card.explanation_views["veracity"].prediction_label.text()
        == "Veracity: unsure"
    )
    assert (
        "asks a question"
        in page.text_prediction_card.explanation_views["veracity"].remark_label.text()
    )

    markup_text = "🙂 <b> Drinking bleach cures the coronavirus"
    open_page(window, project.path, "predict", markup_text)
    explanation_view = page.text_prediction_card.explanation_views["veracity"]
    assert explanation_view.prediction_label.text() == "Veracity: likely false"
    assert explanation_view.attribution_view.toPlainText() == markup_text
    backgrounds = {
        word: QTextCursor(explanation_view.attribution_view.document().find(word))
        .charFormat()
        .background()
        for word in ("Drinking", "<b>")
    }
    assert backgrounds["Drinking"].style() != Qt.BrushStyle.NoBrush
    assert backgrounds["Drinking"] != backgrounds["<b>"]

    qtbot.mouseClick(veracity_card.chart, LEFT_BUTTON, pos=QPoint(100, 5))
    wait_until_idle(window)
    assert window.view.get_page("tweets").table.model().rowCount() == false_bar.value


def test_unchecked_task_is_not_predicted(window, project):
    add_tweets(project, ["what a lovely day"])
    project.use_model("starter-quick")
    page = open_page(window, project.path, "predict")
    assert page.cards["veracity"].predict_checkbox.text().startswith("Predict 1 tweet, in about ")
    page.cards["veracity"].predict_checkbox.click()
    page.predict_button.click()
    wait_until_idle(window)
    assert [project.predictions(task).predicted for task in ("sentiment", "veracity")] == [1, 0]
    assert not page.predict_button.isEnabled()
    assert page.header.subtitle_label.text() == "Tick what to predict."


def test_dismissed_update_banner_returns_when_more_predictions_are_missing(window, project):
    add_tweets(project, ["What a day"])
    project.predict(model="starter-quick")
    add_tweets(project, ["What a night"])
    banner = open_page(window, project.path, "tweets").update_banner
    assert banner.isVisible() and "predictions for 1 tweet." in banner.text_label.text()
    banner.dismiss_button.click()
    wait_until_idle(window)
    assert not banner.isVisible()
    window.close_project()
    assert not open_page(window, project.path, "explore").update_banner.isVisible()
    window.close_project()
    add_tweets(project, ["What a week"])
    assert open_page(window, project.path, "tweets").update_banner.isVisible()


def test_score_columns_are_hidden_until_tweets_are_scored(window, project):
    add_tweets(project, ["What a lovely day"])
    table = open_page(window, project.path, "tweets").table
    assert table.isColumnHidden(TWEET_COLUMN_TITLES.index(">VADER"))
    window.workspace.submit_job("Scoring", Project.score)
    wait_until_idle(window)
    assert not table.isColumnHidden(TWEET_COLUMN_TITLES.index(">VADER"))
