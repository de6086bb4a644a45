"""The warning shown when labels have changed since a model was trained."""

from tests.annotation.test_label_changes import (
    COUNTS_TEXT,
    change_labels,
    label_tweets,
    train_model,
)
from tests.gui.driver import open_page, wait_until_idle


def test_train_and_predict_pages_warn_until_model_is_retrained(window, project):
    label_tweets(project)
    train_model(project)
    project.predict()
    change_labels(project)
    card = open_page(window, project.path, "predict").cards["sentiment"]
    assert card.stale_banner.isVisible() and COUNTS_TEXT in card.stale_banner.text_label.text()
    page = open_page(window, project.path, "train")
    assert page.stale_banner.isVisible() and COUNTS_TEXT in page.stale_banner.text_label.text()
    page.train_button.click()
    wait_until_idle(window)
    assert not page.stale_banner.isVisible()
    assert (
        not open_page(window, project.path, "predict").cards["sentiment"].stale_banner.isVisible()
    )
