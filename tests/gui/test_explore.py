"""The Explore page."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.analysis import add_synthetic_topics, get_values_by_name
from tests.helpers.projects import add_tweets

LEFT_BUTTON = Qt.MouseButton.LeftButton


def select_tab(window, page, tab):
    page.tabs.setCurrentWidget(tab)
    wait_until_idle(window)
    return tab


def get_tweet_counts(card):
    return get_values_by_name(card.canvas.chart.finding, "tweets")


def test_tabs_show_empty_state_when_data_is_missing(window, project):
    page = open_page(window, project.path, "explore")
    assert page.empty_state.isVisible()
    add_tweets(project, ["no date, and no prediction"])
    window.workspace.mark_changed()
    wait_until_idle(window)
    assert page.shares_tab.empty_state.action_button.text() == "Go to Predict"
    assert (
        select_tab(window, page, page.trends_tab).empty_state.title_label.text()
        == "These tweets have no dates"
    )
    assert "no hashtags" in select_tab(window, page, page.words_tab).hashtags_card.canvas.message


def test_explore_workflow_from_shares_to_report(window, project, select_files, tmp_path):
    add_synthetic_topics(project)
    page = open_page(window, project.path, "explore")
    card = page.shares_tab.cards[0]
    assert get_tweet_counts(card)["Positive"] == 90
    assert "No random sample" in page.shares_tab.sample_banner.text_label.text()

    # The filter and the counting mode apply to every tab.
    page.filter_bar.until_edit.setText("2021-01-17")
    page.unit_combo.set_value(True)
    page.unit_combo.activated.emit(1)
    wait_until_idle(window)
    assert card.caption_label.text().startswith("98 distinct texts")
    assert (
        select_tab(window, page, page.trends_tab).volume_card.canvas.chart.finding.groups[-1]
        == "2021-01-17"
    )
    page.filter_bar.clear_button.click()
    page.unit_combo.set_value(False)
    page.unit_combo.activated.emit(0)

    # Activating a bar by mouse or keyboard lists its tweets, and OK shows them on the Tweets page.
    canvas = select_tab(window, page, page.shares_tab).cards[0].canvas
    QTest.mouseClick(
        canvas, LEFT_BUTTON, pos=canvas.get_hit_rect(canvas.chart.spots[2]).center().toPoint()
    )
    tweets_dialog = get_top_dialog(window)
    assert (
        tweets_dialog.count_label.text(),
        "#gardenlife" in tweets_dialog.tweet_view.toPlainText(),
    ) == ("60 tweets", True)
    tweets_dialog.reject()
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_Return):
        QTest.keyClick(canvas, key)
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert window.view.get_page("tweets").count_label.text() == "1 to 40 of 40"

    topics_tab = select_tab(window, open_page(window, project.path, "explore"), page.topics_tab)
    topics_tab.empty_state.action_button.click()
    topics_dialog = get_top_dialog(window)
    topics_dialog.topic_counts_edit.setText("1")
    topics_dialog.ok_button.click()
    assert "between 2 and 100" in topics_dialog.error_label.text()
    topics_dialog.topic_counts_edit.setText("3")
    topics_dialog.phrases_checkbox.setChecked(False)
    topics_dialog.ok_button.click()
    wait_until_idle(window)
    topics_tab.table.selectRow(2)
    QTest.keyClicks(topics_tab.name_edit, "<b>Trains & $\r")
    QTest.keyClicks(topics_tab.theme_edit, "Away\r")
    wait_until_idle(window)
    assert topics_tab.table.get_cell_texts()[2][:3] == ["3", "<b>Trains & $", "Away"]
    assert topics_tab.themes_card.canvas.chart.finding.groups == ("Away", "No theme")

    groups_tab = select_tab(window, page, page.groups_tab)
    groups_tab.new_button.click()
    groups_dialog = get_top_dialog(window)
    groups_dialog.name_edit.setText("tags")
    groups_dialog.groups_edit.setPlainText("Cooks = #kitchenlife\nNobody =")
    groups_dialog.ok_button.click()
    wait_until_idle(window)
    assert "Nobody" in groups_dialog.error_label.text()
    groups_dialog.groups_edit.setPlainText("Cooks = #kitchenlife\nDiggers = gardenl*")
    groups_dialog.ok_button.click()
    wait_until_idle(window)
    assert get_tweet_counts(groups_tab.sizes_card) == {"Cooks": 90, "Diggers": 60}

    words_tab = select_tab(window, page, page.words_tab)
    assert words_tab.word_cloud_card.canvas.chart.finding.names[0] == "kitchenlife"
    words_tab.stop_words_button.click()
    get_top_dialog(window).words_edit.appendPlainText("kitchenlife")
    get_top_dialog(window).ok_button.click()
    wait_until_idle(window)
    assert words_tab.word_cloud_card.canvas.chart.finding.names[0] == "gardenlife"
    select_files(tmp_path / "tags.csv")
    words_tab.hashtags_card.export_button.menu().actions()[-1].trigger()
    wait_until_idle(window)
    assert '"#railwaylife",40,190' in (tmp_path / "tags.csv").read_text("utf-8")

    select_files(tmp_path / "report.html")
    page.report_button.click()
    get_top_dialog(window).ok_button.click()
    assert get_top_dialog(window).windowTitle() == "The report is ready"
    assert "&lt;b&gt;Trains &amp; $" in (tmp_path / "report.html").read_text("utf-8")
