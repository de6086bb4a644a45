"""Fact-check lookup, stance detection and triage of flagged tweets."""

import pytest

from tests.helpers.annotators import read_packet_tweet_ids
from tests.helpers.claims import (
    GARLIC_CLAIM,
    NETWORK_CLAIM,
    NON_CLAIM_TEXTS,
    add_claim_tweets,
    import_fact_checks,
)
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Plan, TsaError
from tsa_desktop.domain.veracity import Stance
from tsa_desktop.domain.votes import SelectionMethod


@pytest.fixture
def claims_project(project):
    add_claim_tweets(project)
    import_fact_checks(project)
    return project


@pytest.mark.parametrize(
    ("text", "stance"),
    [
        ("Eating garlic is a cure for COVID-19", Stance.REPEATS),
        ("No, eating garlic won't cure COVID-19", Stance.DENIES),
        ("It is a myth that eating garlic cures COVID-19", Stance.DENIES),
        ("Can eating garlic cure COVID-19?", Stance.ASKS),
    ],
)
def test_evidence_returns_nearest_claim_with_verdict_and_stance(claims_project, text, stance):
    match = claims_project.evidence(text).matches[0]
    assert (match.claim.text, match.claim.verdict) == (GARLIC_CLAIM, "Pants on Fire!")
    assert (match.claim.link, match.stance) == ("https://checks.example/garlic", stance)


def test_fact_checked_question_is_evidence_but_does_not_suppress_flag(project, tmp_path):
    rows = [("Does eating garlic cure the coronavirus?", "true"), (GARLIC_CLAIM, "false")]
    project.import_claims(write_csv(tmp_path / "faq.csv", ["claim", "verdict"], rows))
    add_tweets(project, ["Eating garlic does cure the coronavirus"])
    matches = project.evidence("Eating garlic does cure the coronavirus").matches
    stances = {match.claim.verdict: match.stance for match in matches}
    assert stances == {"true": Stance.RELATED, "false": Stance.REPEATS}
    assert project.triage().groups[0].checked.text == GARLIC_CLAIM


def test_evidence_omits_dissimilar_claims(claims_project):
    evidence = claims_project.evidence(NON_CLAIM_TEXTS[0])
    assert (evidence.searched, evidence.matches) == (3, ())


def test_evidence_finds_claim_at_end_of_article(claims_project):
    article = (
        "The council met on Monday and did not agree on the budget. " * 30 + f"{NETWORK_CLAIM}."
    )
    match = claims_project.evidence(article).matches[0]
    assert (match.claim.text, match.stance) == (NETWORK_CLAIM, Stance.REPEATS)


def test_triage_groups_tweets_by_claim_and_excludes_denials(claims_project):
    triage = claims_project.triage()
    groups = [(group.text, group.ids, group.denials) for group in triage.groups]
    assert groups == [(GARLIC_CLAIM, ("1", "2", "3", "4"), 1), (NETWORK_CLAIM, ("5", "6"), 0)]
    assert claims_project.tweet("7").outcomes["veracity"].predicted == "unsure"


def test_triage_without_fact_checks_clusters_by_similarity(project):
    add_claim_tweets(project)
    largest_group = project.triage().groups[0]
    assert (largest_group.ids, largest_group.checked) == (("1", "2", "3", "4"), None)


def test_flagged_queue_starts_with_most_repeated_claim_and_records_votes(claims_project):
    with pytest.raises(TsaError, match="Predict first"):
        claims_project.picks("flagged", task="veracity")
    claims_project.predict("veracity")
    selections = claims_project.picks("flagged", task="veracity", count=3)
    assert [(selection.tweet, selection.chosen) for selection in selections] == [
        (tweet_pk, SelectionMethod.FLAGGED) for tweet_pk in (1, 4, 5)
    ]
    session = claims_project.session(claims_project.queue("Ana", task="veracity", picks=selections))
    assert session.card.tweet.text == GARLIC_CLAIM
    session.vote("false")
    assert claims_project.triage().groups[0].labelled == 1
    assert claims_project.gold_labels(claims_project.freeze(task="veracity").name) == {"1": "false"}


def test_flagged_packet_has_each_flagged_text_once_and_random_sample(claims_project, tmp_path):
    claims_project.predict("veracity")
    plan = Plan(("Ana",), size=100, tasks=("veracity",), order="flagged")
    packet_ids = set(
        read_packet_tweet_ids(claims_project.hand_out(plan, tmp_path / "out").shares[0].files[0])
    )
    assert {"1", "4", "5", "6"} <= packet_ids and len(packet_ids) <= 5


def test_flagged_strategy_requires_veracity_task(claims_project):
    with pytest.raises(TsaError, match="Only veracity"):
        claims_project.picks("flagged")
