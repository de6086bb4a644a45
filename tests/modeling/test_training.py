"""Training and evaluating models through the Project API."""

import csv
from itertools import islice

import pytest

from tests.helpers.projects import add_tweets, cast_votes
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    write_labelled_csv,
)
from tsa_desktop import TsaError, TweetFilter
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.domain.votes import SelectionMethod, TweetSelection
from tsa_desktop.project.gui_support import count_machine_labels

CLASS_COUNTS = {"negative": 20, "neutral": 20, "positive": 20}
VALID_PAIRS = generate_labelled_pairs(**CLASS_COUNTS)


@pytest.fixture
def labelled_project(project):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    return project


def read_labelled_pairs(data_directory, name, limit):
    with (data_directory / name).open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in islice(csv.DictReader(file), limit)]


def test_train_records_provenance_and_activates_model(labelled_project):
    assert labelled_project.model().name == "starter"
    model = labelled_project.train(method="tfidf", seed=3, lexicons=False)
    assert labelled_project.model() == model
    assert (model.name, model.seed, model.in_use) == ("sentiment-tfidf", 3, True)
    assert model.settings == {"balancing": "smote", "lexicons": False}
    assert {"tsa-desktop", "numpy", "imbalanced-learn"} <= set(model.versions)
    assert (
        model.evaluation.heading == f"Measured against the held-out part of gold set {model.gold}"
    )
    assert (model.evaluation.tweets, sum(model.before.values())) == (12, 48)


def test_refit_uses_all_labels_and_keeps_held_out_evaluation(labelled_project):
    base_model = labelled_project.train(method="tfidf")
    refitted_model = labelled_project.train(method="tfidf", refit=True)
    assert (refitted_model.evaluation, sum(refitted_model.before.values())) == (
        base_model.evaluation,
        60,
    )


def test_train_subsamples_above_label_limit(labelled_project, monkeypatch):
    for module in ("ml.splits", "modeling.training"):
        monkeypatch.setattr(f"tsa_desktop.{module}.MAX_TRAINING_ROWS", 30)
    model = labelled_project.train(method="tfidf")
    assert list(model.before.values()) == [0, 10, 10, 10, 0]
    assert "a random sample of 30 labels" in model.notes[0]


def test_relative_encoder_path_is_stored_as_absolute(labelled_project, monkeypatch, tmp_path):
    monkeypatch.chdir(get_resource_directory("models"))
    model = labelled_project.train(encoder="starter")
    assert model.settings["encoder"] == str(get_resource_directory("models") / "starter")
    assert "embeddings" in [trial.name for trial in model.trials]
    monkeypatch.chdir(tmp_path)
    assert labelled_project.explain("the walnut").label == "positive"


def test_evaluation_excludes_actively_selected_tweets(project):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    pairs = generate_labelled_pairs(1, **CLASS_COUNTS)
    add_tweets(project, [text for text, _ in pairs])
    selections = [TweetSelection(tweet_pk, SelectionMethod.UNSURE) for tweet_pk in range(61, 121)]
    session = project.session(project.queue("Ana", picks=selections))
    for _, label in pairs:
        session.vote(label)
    model = project.train(method="tfidf")
    assert any("The 60 tweets selected" in note for note in model.evaluation.notes)


def test_train_reuses_gold_set_when_labels_are_unchanged(labelled_project):
    first, second = labelled_project.train(method="tfidf"), labelled_project.train(method="tfidf")
    assert [gold.name for gold in labelled_project.gold_sets()] == [first.gold] == [second.gold]
    import_labelled_pairs(labelled_project, generate_labelled_pairs(1, positive=1))
    assert labelled_project.train(method="tfidf").gold != first.gold
    assert sum(labelled_project.train(method="tfidf", gold=first.gold).before.values()) == 48


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([], {}, "No tweet has a settled sentiment label"),
        (generate_labelled_pairs(neutral=5, positive=4), {}, "9 different tweets.*at least 10"),
        ([("Same", "neutral"), ("Other", "positive")] * 9, {}, "2 different tweets"),
        (generate_labelled_pairs(neutral=20), {}, 'Every tweet has the label "neutral"'),
        (VALID_PAIRS, {"method": "magic"}, "auto, tfidf"),
        (VALID_PAIRS, {"method": "tfidf", "encoder": "x"}, 'no setting "encoder"'),
        (VALID_PAIRS, {"balancing": "some"}, "smote or weights or none"),
        (VALID_PAIRS, {"encoder": "no such directory"}, "neither a directory nor"),
        (VALID_PAIRS, {"name": "starter"}, "Choose another name"),
        (VALID_PAIRS, {"gold": "spring"}, 'no gold set "spring"'),
        (VALID_PAIRS, {"labels": "gpt"}, "--machine-labels"),
        (VALID_PAIRS, {"seed": -1}, "whole number"),
    ],
)
def test_invalid_training_input_leaves_project_unchanged(project, pairs, options, message):
    if pairs:
        import_labelled_pairs(project, pairs)
    original_bytes = project.path.read_bytes()
    with pytest.raises(TsaError, match=message):
        project.train(**options)
    assert project.path.read_bytes() == original_bytes


def test_evaluation_reports_disputed_fraction(labelled_project):
    add_tweets(labelled_project, [f"hard to say {number}" for number in range(15)])
    for tweet_id in range(61, 76):
        cast_votes(labelled_project, str(tweet_id), positive=1, negative=1)
    model = labelled_project.train(method="tfidf")
    assert model.disputed_share == 0.2
    assert any("20.0%" in note for note in model.evaluation.notes)


def test_exported_test_split_matches_evaluation_set(labelled_project, tmp_path):
    model = labelled_project.train(method="tfidf")
    labelled_project.export_gold(tmp_path / "gold.csv", model.gold)
    with (tmp_path / "gold.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    evaluation = labelled_project.evaluate(
        write_labelled_csv(tmp_path, [(row["text"], row["sentiment_gold"]) for row in rows])
    )
    assert (evaluation.left_out, evaluation.confusion) == (0, model.evaluation.confusion)


def test_train_ignores_tweets_excluded_after_freezing(labelled_project):
    gold = labelled_project.freeze().name
    labelled_project.exclude(TweetFilter(search="lantern"))
    assert labelled_project.train(method="tfidf", gold=gold).before["negative"] == 0


def test_model_trained_on_machine_labels_reports_agreement_and_stays_inactive(project):
    pairs = generate_labelled_pairs(**CLASS_COUNTS)
    import_labelled_pairs(project, pairs, machine_labels=True)
    (source,) = count_machine_labels(project)
    model = project.train(method="tfidf", labels=source)
    assert model.evaluation.heading == f"Agreement with {source}"
    assert (project.model().name, project.gold_sets()) == ("starter", ())
    for tweet_id in "1234":
        label = pairs[int(tweet_id) - 1][1] if tweet_id != "4" else "very positive"
        project.vote(tweet_id, label, annotator="Ana")
    (source_result,) = project.compare_machine_labels()
    assert (source_result.tweets, source_result.evaluation.tweets) == (60, 4)
    assert source_result.evaluation.accuracy == 0.75


def test_evaluate_excludes_duplicates_of_training_tweets(labelled_project, tmp_path):
    labelled_project.train(method="tfidf")
    duplicates = [
        (f"RT @bo: {text} https://t.co/a", label)
        for text, label in generate_labelled_pairs(**CLASS_COUNTS)
    ]
    original_bytes = labelled_project.path.read_bytes()
    evaluation = labelled_project.evaluate(
        write_labelled_csv(tmp_path, duplicates + generate_labelled_pairs(1, **CLASS_COUNTS))
    )
    assert (evaluation.tweets, evaluation.left_out, evaluation.against) == (72, 48, "outside.csv")
    assert labelled_project.path.read_bytes() == original_bytes


def test_evaluate_collapses_five_classes_for_three_class_file(project, tmp_path):
    import_labelled_pairs(
        project, generate_labelled_pairs(very_negative=20, neutral=20, very_positive=20)
    )
    project.train(method="tfidf")
    pairs = generate_labelled_pairs(1, very_negative=5, neutral=5, very_positive=5)
    path = write_labelled_csv(
        tmp_path, [(text, label.removeprefix("very ")) for text, label in pairs]
    )
    assert project.evaluate(path).confusion == ((5, 0, 0), (0, 5, 0), (0, 0, 5))


def test_model_follows_renamed_and_merged_labels(labelled_project):
    labelled_project.train(method="tfidf")
    labelled_project.edit_label("positive", name="good")
    labelled_project.merge_labels("negative", "very negative")
    assert labelled_project.explain("the walnut").label == "good"
    assert labelled_project.explain("the lantern").label == "very negative"
    probabilities = labelled_project.explain("the lantern", model="starter").probabilities
    assert list(probabilities) == ["very negative", "neutral", "good", "very positive"]
    assert sum(probabilities.values()) == pytest.approx(1)
    assert labelled_project.train().macro_f1 > 0.8


def test_auto_selects_starter_when_labels_equal_its_predictions(project):
    texts = [
        f"{opening} {subject}"
        for opening in ("I love", "I hate", "There is", "So sad about", "Thanks for", "Today:")
        for subject in ("the class", "this exam", "our new teacher", "the homework", "school")
    ]
    import_labelled_pairs(project, [(text, project.explain(text).label) for text in texts])
    model = project.train()
    assert [trial.name for trial in model.trials if trial.chosen] == ["starter"]
    assert model.macro_f1 == 1


def test_evaluation_excludes_starter_training_tweets(project, data_directory, tmp_path):
    pairs = read_labelled_pairs(data_directory, "sentiment/semeval5-train.csv", 150)
    import_labelled_pairs(project, [(text, project.explain(text).label) for text, _ in pairs[:40]])
    model = project.train()
    assert model.macro_f1 is None
    assert "The starter was trained on every tweet" in model.notes[-1]
    with pytest.raises(TsaError, match="nothing to evaluate"):
        project.evaluate(write_labelled_csv(tmp_path, pairs), model="starter")
    mixed_evaluation = project.evaluate(
        write_labelled_csv(tmp_path, pairs + generate_labelled_pairs(**CLASS_COUNTS)),
        model="starter",
    )
    assert (mixed_evaluation.tweets, mixed_evaluation.left_out) == (60, 150)


def test_tfidf_reaches_95_percent_f1_on_covid_claims(project, data_directory):
    project.import_files(
        data_directory / "veracity/constraint-train.csv", label="label", task="veracity"
    )
    project.train("veracity", method="tfidf", lexicons=False)
    evaluation = project.evaluate(data_directory / "veracity/constraint-dev.csv", task="veracity")
    assert evaluation.weighted_f1 >= 0.95
