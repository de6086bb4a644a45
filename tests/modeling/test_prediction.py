"""Predicting for a project's tweets, and word attributions."""

from dataclasses import replace

import pytest

from tests.helpers.projects import add_tweets
from tests.helpers.synthetic_tweets import generate_labelled_pairs, import_labelled_pairs
from tsa_desktop import Cancelled, Progress, TsaError, TweetFilter
from tsa_desktop.domain.models import MODEL_REGISTRY
from tsa_desktop.ml.ensemble import Ensemble
from tsa_desktop.modeling.starters import load_built_in_model

FRENCH_TEXT = "Je n'arrive plus à suivre les cours en ligne, c'est vraiment trop difficile pour moi"


@pytest.fixture
def trained_project(project):
    import_labelled_pairs(project, generate_labelled_pairs(negative=20, neutral=20, positive=20))
    project.train(method="tfidf", name="ours")
    return project


def get_outcome(project, tweet_id, task="sentiment"):
    return project.tweet(str(tweet_id)).outcomes[task]


@pytest.fixture
def predicted_texts(monkeypatch):
    """Record every text that is passed to a trained model."""
    texts, original_predict = [], Ensemble.predict
    monkeypatch.setattr(
        Ensemble,
        "predict",
        lambda self, batch: texts.extend(batch) or original_predict(self, batch),
    )
    return texts


@pytest.mark.parametrize("starter", ["starter", "starter-quick"])
def test_starter_predicts_without_labels(project, starter):
    add_tweets(project, ["I love this class", "This exam is awful", FRENCH_TEXT])
    assert project.prediction_status().missing == 3
    summary = project.predict(model=starter)
    assert (summary.model, summary.predicted, summary.missing) == (starter, 3, 0)
    explanation = project.explain("I love this class")
    assert (get_outcome(project, 1).predicted, get_outcome(project, 1).confidence) == (
        explanation.label,
        explanation.confidence,
    )
    assert (get_outcome(project, 3).predicted, get_outcome(project, 3).confidence) == (
        "not english",
        None,
    )
    assert summary.labels["not english"] == 1


@pytest.mark.parametrize("name", MODEL_REGISTRY)
def test_registered_model_loads_and_predicts_labels_of_its_task(project, name):
    task = project.task(MODEL_REGISTRY[name].task)
    model = load_built_in_model(name, task)
    probabilities = model.predictor.predict(["Garlic cures the coronavirus"]).probabilities
    assert probabilities.shape == (1, len(task.labels))
    assert probabilities.sum() == pytest.approx(1)
    assert model.fingerprint


def test_starter_with_several_languages_predicts_non_english_text(project, monkeypatch):
    spec = replace(MODEL_REGISTRY["starter-quick"], languages=("en", "fr"))
    monkeypatch.setitem(MODEL_REGISTRY, "starter-quick", spec)
    assert project.explain(FRENCH_TEXT, model="starter-quick").label in project.task().label_names


def test_predict_reports_custom_task_without_starter(project):
    project.add_task("stance", ["for", "against"])
    assert project.prediction_status("stance").model is None
    with pytest.raises(TsaError, match=r"no starter\. Label some tweets and train one"):
        project.predict("stance")


def test_predict_skips_duplicates_and_already_predicted_tweets(trained_project, predicted_texts):
    assert trained_project.predict().labels["positive"] == 20
    add_tweets(
        trained_project,
        ["the walnut", "RT @ana: THE WALNUT", trained_project.tweet("1").tweet.text, "spam"],
    )
    trained_project.exclude(TweetFilter(search="spam"))
    assert (
        trained_project.prediction_status().missing,
        trained_project.estimate_prediction().texts,
    ) == (3, 1)
    predicted_texts.clear()
    assert trained_project.predict().newly_predicted == 3
    assert set(predicted_texts) == {"A first try.", "the walnut"}
    assert get_outcome(trained_project, 62).predicted == "positive"
    assert get_outcome(trained_project, 63).confidence == get_outcome(trained_project, 1).confidence
    assert get_outcome(trained_project, 64).predicted is None


def test_cancelled_prediction_resumes(trained_project):
    with pytest.raises(Cancelled):
        trained_project.predict(
            progress=Progress(cancelled=lambda: trained_project.prediction_status().predicted)
        )
    predicted_count = trained_project.prediction_status().predicted
    assert 0 < predicted_count < 60
    assert trained_project.predict().newly_predicted == 60 - predicted_count


def test_explain_uses_end_of_long_text(trained_project):
    article, book = (
        trained_project.explain("the 12345 " * repeat_count + "walnut " * 5)
        for repeat_count in (1000, 15_000)
    )
    assert (article.label, book.label) == ("positive", "positive")
    assert article.pushes[0].words.endswith("walnut")
    assert book.pushes == ()


def test_label_keyword_has_largest_attribution(trained_project):
    explanation = trained_project.explain("the desk and lantern by the door")
    assert (explanation.label, explanation.pushes[0].words) == ("negative", "lantern")
    assert (explanation.pushes[0].start, explanation.pushes[0].end) == (13, 20)
    assert explanation.pushes[0].weight > 0


def test_model_trained_on_french_predicts_french_text(project):
    pairs = generate_labelled_pairs(negative=15, positive=15)
    import_labelled_pairs(
        project, [(f"{FRENCH_TEXT} {text[4:].replace(' and', '')}", label) for text, label in pairs]
    )
    project.train(method="tfidf")
    assert project.explain(f"{FRENCH_TEXT} walnut").label == "positive"


def test_predictions_are_stored_per_model_until_deletion(trained_project):
    trained_project.predict()
    trained_project.use_model("starter-quick")
    assert trained_project.prediction_status().missing == 60
    assert trained_project.predict(model="ours").newly_predicted == 0
    trained_project.delete_model("ours")
    assert (trained_project.model().name, get_outcome(trained_project, 1).predicted) == (
        "starter",
        None,
    )
    with pytest.raises(TsaError, match="cannot be deleted"):
        trained_project.delete_model("starter")
