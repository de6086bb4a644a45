"""Tests of the abstention policy, with the veracity starter and with trained models."""

import csv

import pytest
from safetensors.numpy import load_file

from tests.helpers.claims import (
    GARLIC_CLAIM,
    LABELLED_CLAIMS,
    NON_CLAIM_TEXTS,
    OUT_OF_DOMAIN_CLAIMS,
)
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Project, TsaError, TweetFilter
from tsa_desktop.domain.veracity import VeracityReason
from tsa_desktop.ml.encoder import load_encoder
from tsa_desktop.ml.veracity import abstention, starter
from tsa_desktop.ml.veracity.abstention import AbstentionPolicy, load_background_model


def predict_outcome(project, text):
    return project.explain(text, task="veracity").label


@pytest.fixture(scope="module", params=["tfidf", "auto"])
def trained_project(request, tmp_path_factory):
    """Yield a project with a veracity model that was trained on only true and false labels."""
    directory = tmp_path_factory.mktemp("veracity")
    with Project.create(directory / "study.tsa") as project:
        path = write_csv(directory / "gold.csv", ["text", "label"], LABELLED_CLAIMS)
        project.import_files(path, label="label", task="veracity")
        project.train("veracity", method=request.param, name="own")
        yield project


def test_starter_fingerprint_matches_bundled_encoder():
    stored_fingerprint = (
        load_file(abstention.VERACITY_MODEL_DIRECTORY / starter.HEAD_FILE_NAME)["guard.encoder"]
        .tobytes()
        .decode()
    )
    assert stored_fingerprint == load_encoder().fingerprint


def test_policy_rejects_different_encoder():
    weights = starter.load_veracity_weights()
    mismatched_weights = weights | {"guard.encoder": weights["guard.encoder"][::-1]}
    with pytest.raises(TsaError, match="Train it again"):
        AbstentionPolicy(
            mismatched_weights,
            load_background_model(),
            starter.VeracityStarter(weights),
            starter.VERACITY_STARTER_TASK,
        )


def test_starter_is_default_and_explains_its_verdict(project):
    explanation = project.explain(GARLIC_CLAIM, task="veracity")
    assert (explanation.model, explanation.label) == ("starter-veracity", "false")
    assert explanation.ground is VeracityReason.RESEMBLANCE and explanation.pushes


def test_verdict_ignores_links_mentions_and_formatting(project):
    decorated_text = (
        "RT @CDCgov: UPDATE: eating GARLIC cures the #COVID19. https://t.co/x #StaySafe"
    )
    original, decorated = (
        project.explain(text, task="veracity") for text in (GARLIC_CLAIM, decorated_text)
    )
    assert decorated.probabilities == pytest.approx(original.probabilities, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Eating garlic does not cure the coronavirus", VeracityReason.DENIAL),
        ("Myth: eating garlic cures the coronavirus", VeracityReason.DENIAL),
        ("Doctors reject the idea that eating garlic cures the coronavirus", VeracityReason.DENIAL),
        ("Eating garlic cures the coronavirus 🙄", VeracityReason.DENIAL),
        ("Eating garlic cures the coronavirus?", VeracityReason.QUESTION),
        ("Does eating garlic cure the coronavirus", VeracityReason.QUESTION),
        ("5G coronavirus", VeracityReason.UNKNOWN_SUBJECT),
        ("Eating garlic cures the coronavirus, say… https://t.co/x", VeracityReason.CUT_OFF),
    ],
)
def test_policy_abstains_when_false_claim_is_not_asserted(project, text, reason):
    explanation = project.explain(text, task="veracity")
    assert (explanation.label, explanation.ground, explanation.probabilities) == (
        "unsure",
        reason,
        {},
    )


def test_starter_gives_no_verdict_on_chatter_or_other_topics(project):
    assert predict_outcome(project, NON_CLAIM_TEXTS[0]) == "no claim"
    assert {predict_outcome(project, text) for text in NON_CLAIM_TEXTS} <= {"no claim", "unsure"}
    assert {predict_outcome(project, text) for text in OUT_OF_DOMAIN_CLAIMS} == {"unsure"}


def test_edge_case_texts_are_never_labelled_false(project):
    article = "The council met on Monday and agreed on the budget for the new library. " * 400
    french = "Manger de l'ail guérit le coronavirus selon plusieurs médecins chinois"
    add_tweets(project, ["https://t.co/x", "😂", "\0", "a" * 50_000, article, french])
    counts = project.predict("veracity").labels
    assert (counts["no claim"] + counts["unsure"], counts["not english"]) == (5, 1)


def test_policy_rejects_nan_thresholds():
    weights = starter.load_veracity_weights()
    nan_weights = weights | {"guard.limits": weights["guard.limits"] * float("nan")}
    with pytest.raises(ValueError, match="numbers"):
        AbstentionPolicy(
            nan_weights,
            load_background_model(),
            starter.VeracityStarter(weights),
            starter.VERACITY_STARTER_TASK,
        )


def test_unsure_appears_in_counts_filters_export_and_cross_table(project, tmp_path):
    add_tweets(project, [GARLIC_CLAIM, OUT_OF_DOMAIN_CLAIMS[0], NON_CLAIM_TEXTS[0]])
    counts = project.predict("veracity").labels
    assert counts == {"false": 1, "partially false": 0, "true": 0, "no claim": 1, "unsure": 1}
    unsure_page = project.tweets(TweetFilter(task="veracity", predicted="unsure"))
    assert [row.tweet.id for row in unsure_page.rows] == ["2"]
    project.predict(model="starter-quick")
    project.export(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["veracity_predicted"] for row in rows] == ["false", "unsure", "no claim"]
    table = project.cross_table()
    assert table.total == 3
    for row in rows:
        verdict, sentiment = row["veracity_predicted"], row["sentiment_predicted"]
        assert table.counts[table.veracity.index(verdict)][table.sentiment.index(sentiment)] == 1
        filtered_page = project.tweets(TweetFilter(predicted=sentiment, veracity=verdict))
        assert [match.tweet.id for match in filtered_page.rows] == [row["id"]]


def test_verdicts_use_renamed_label_and_abstain_if_no_claim_is_merged(project):
    project.edit_label("false", name="fake", task="veracity")
    project.merge_labels("no claim", "true", task="veracity")
    assert [predict_outcome(project, text) for text in (GARLIC_CLAIM, NON_CLAIM_TEXTS[0])] == [
        "fake",
        "unsure",
    ]


def test_trained_model_abstains_outside_its_topic(trained_project):
    assert predict_outcome(trained_project, "Drinking onion juice cures the coronavirus") == "false"
    assert (
        predict_outcome(trained_project, "Kansas reported 77 new coronavirus cases today") == "true"
    )
    assert (
        predict_outcome(trained_project, "Drinking bleach does not cure the coronavirus")
        == "unsure"
    )
    assert {predict_outcome(trained_project, text) for text in NON_CLAIM_TEXTS} <= {
        "no claim",
        "unsure",
    }
    assert {predict_outcome(trained_project, text) for text in OUT_OF_DOMAIN_CLAIMS} == {"unsure"}


def test_evaluation_reports_metrics_with_and_without_abstention(trained_project, tmp_path):
    rows = [
        ("Drinking onion juice cures coronavirus", "false"),
        ("Drinking pine tea kills coronavirus", "true"),
        ("Kansas reported 77 new coronavirus cases today", "true"),
        ("Does drinking onion juice cure the coronavirus?", "false"),
    ]
    path = write_csv(tmp_path / "test.csv", ["text", "label"], rows)
    evaluation = trained_project.evaluate(path, task="veracity")
    assert (evaluation.tweets, evaluation.accuracy) == (4, 0.75)
    abstention_metrics = evaluation.answering
    assert (
        abstention_metrics.answered_share,
        abstention_metrics.right_share,
        abstention_metrics.wrongly_accused,
    ) == (0.75, 2 / 3, 1)


def test_exported_model_includes_abstention_policy(trained_project, project, tmp_path):
    project.import_model(trained_project.export_model("own", tmp_path / "own.tsamodel"))
    project.use_model("own")
    assert predict_outcome(project, OUT_OF_DOMAIN_CLAIMS[0]) == "unsure"
    project.delete_model("own")
    assert project.model(task="veracity").name == "starter-veracity"
