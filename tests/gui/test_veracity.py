"""The fact check, triage and cross-tabulation views of the Predict page."""

from PySide6.QtGui import QDesktopServices

from tests.gui.driver import get_top_dialog, open_page, wait_until_idle
from tests.helpers.claims import FACT_CHECKS, GARLIC_CLAIM, add_claim_tweets, import_fact_checks
from tests.helpers.projects import write_csv


def test_tweets_matching_fact_checks_can_be_distributed_and_labelled(
    window, project, select_files, tmp_path
):
    add_claim_tweets(project)
    page = open_page(window, project.path, "predict")
    page.tabs.setCurrentIndex(2)
    wait_until_idle(window)
    select_files(write_csv(tmp_path / "checks.csv", ["claim", "verdict", "url"], FACT_CHECKS))
    page.claims_tab.empty_state.action_button.click()
    wait_until_idle(window)
    assert page.claims_tab.table.get_cell_texts()[0][:3] == [
        GARLIC_CLAIM,
        "Pants on Fire!",
        "checks.example",
    ]
    page.tabs.setCurrentIndex(1)
    page.triage_tab.empty_state.action_button.click()
    wait_until_idle(window)
    assert page.triage_tab.table.get_cell_texts()[0] == [
        GARLIC_CLAIM,
        "4",
        "0",
        "1",
        "Fact check: Pants on Fire!",
    ]
    page.triage_tab.new_round_button.click()
    plan = get_top_dialog(window).build_plan()
    assert (plan.order, plan.tasks) == ("flagged", ("veracity",))
    get_top_dialog(window).reject()
    page.triage_tab.label_button.click()
    wait_until_idle(window)
    label_page = window.view.get_page("label")
    label_page.start_form.name_combo.setEditText("Ana")
    label_page.start_form.start_button.click()
    wait_until_idle(window)
    assert label_page.panel.session.card.task.name == "veracity"
    assert label_page.start_form.order_combo.value() == "flagged"


def test_cross_table_cell_opens_tweets_with_evidence(window, project, monkeypatch):
    opened_urls = []
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: opened_urls.append(url.toString()) or True
    )
    add_claim_tweets(project)
    import_fact_checks(project)
    project.predict(model="starter-quick")
    project.predict("veracity")
    table = open_page(window, project.path, "predict").cross_table_card.table
    row_titles = [row[0] for row in table.get_cell_texts()]
    assert row_titles == [
        "Likely false",
        "Likely partially false",
        "Likely true",
        "No claim",
        "Unsure",
    ]
    table.clicked.emit(table.model().index(4, 0))
    wait_until_idle(window)
    tweets_page = window.view.get_page("tweets")
    assert {row[-1] for row in tweets_page.table.get_cell_texts()} == {"Unsure"}
    tweets_page.table.selectRow([row.tweet.id for row in tweets_page.current_page.rows].index("7"))
    wait_until_idle(window)
    evidence = tweets_page.details_card.evidence_panel
    claim, verdict, _, _, stance = evidence.table.get_cell_texts()[0]
    assert (claim, verdict, stance) == (GARLIC_CLAIM, "Pants on Fire!", "May deny it")
    evidence.open_button.click()
    assert opened_urls == ["https://checks.example/garlic"]
