"""Tests that every training method must pass."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import (
    SENTIMENT_TASK,
    VERACITY_TASK,
    build_dataset,
    generate_labelled_pairs,
    import_labelled_pairs,
    shuffle_labels,
    write_labelled_csv,
)
from tsa_desktop import Cancelled, Progress, Project
from tsa_desktop.domain.methods import METHODS, build_settings
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.methods import load_method_module

pytestmark = pytest.mark.parametrize("method", METHODS)
CLASS_COUNTS = {
    "very_negative": 10,
    "negative": 25,
    "neutral": 60,
    "positive": 40,
    "very_positive": 15,
}


def fit_predictor(method, pairs, task=SENTIMENT_TASK, **overrides):
    settings = build_settings(method, get_fast_settings(method) | overrides)
    module = load_method_module(method)
    result = module.fit(build_dataset(pairs, task), settings, 0, NULL_PROGRESS)
    return module.load_predictor(result.weights, task, settings)


def test_method_learns_cue_words(method):
    test_set = build_dataset(generate_labelled_pairs(1, **CLASS_COUNTS))
    predictions = fit_predictor(method, generate_labelled_pairs(**CLASS_COUNTS)).predict(
        test_set.texts
    )
    assert f1_score(test_set.labels, predictions.labels, average="macro") > 0.9
    assert predictions.probabilities.sum(axis=1) == pytest.approx(1)


def test_shuffled_labels_score_near_chance(method, project):
    """Oversampling before the split, or duplicates across it, would score far above 0.2.

    The dataset is large enough that sampling noise stays below the threshold.
    """
    pairs = shuffle_labels(
        generate_labelled_pairs(**{label: 6 * count for label, count in CLASS_COUNTS.items()})
    )
    import_labelled_pairs(
        project, pairs + [(f"RT @ana: {text.upper()}", label) for text, label in pairs]
    )
    model = project.train(method=method, **get_fast_settings(method))
    assert model.macro_f1 < 0.3
    assert all(trial.macro_f1 < 0.3 for trial in model.trials)


def test_mean_confidence_matches_accuracy(method):
    def generate_noisy_pairs(seed):
        pairs = generate_labelled_pairs(seed, true=300, false=300)
        opposite_labels = {"true": "false", "false": "true"}
        return pairs[:450] + [(text, opposite_labels[label]) for text, label in pairs[450:]]

    test_set = build_dataset(generate_noisy_pairs(1), VERACITY_TASK)
    predictions = fit_predictor(method, generate_noisy_pairs(0), VERACITY_TASK).predict(
        test_set.texts
    )
    accuracy = (predictions.labels == test_set.labels).mean()
    assert predictions.confidence.mean() == pytest.approx(accuracy, abs=0.07)


def test_training_is_reproducible_with_same_seed(method, project):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    first = project.train(method=method, **get_fast_settings(method), seed=7)
    second = project.train(method=method, **get_fast_settings(method), seed=7)
    assert (first.evaluation, first.trials) == (second.evaluation, second.trials)
    explanations = [
        project.explain("the walnut harbour", model=model.name) for model in (first, second)
    ]
    assert explanations[0].probabilities == explanations[1].probabilities


def test_exported_model_evaluates_identically_in_another_project(method, project, tmp_path):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    name = project.train(method=method, **get_fast_settings(method)).name
    test_path = write_labelled_csv(
        tmp_path, shuffle_labels(generate_labelled_pairs(1, **CLASS_COUNTS))
    )
    with Project.create(tmp_path / "other.tsa") as other_project:
        other_project.import_model(project.export_model(name, tmp_path / "model.tsamodel"))
        assert other_project.evaluate(test_path, model=name) == project.evaluate(test_path)


@pytest.mark.parametrize("check_count", [0, 4, 15, 30])
def test_cancelled_training_does_not_modify_project(method, project, check_count):
    import_labelled_pairs(project, generate_labelled_pairs(**CLASS_COUNTS))
    original_bytes, cancel_flags = project.path.read_bytes(), iter([False] * check_count)
    with pytest.raises(Cancelled):
        project.train(
            method=method,
            **get_fast_settings(method),
            progress=Progress(cancelled=lambda: next(cancel_flags, True)),
        )
    assert project.path.read_bytes() == original_bytes


def test_training_accepts_classes_of_one_and_two_tweets(method, project):
    import_labelled_pairs(
        project, generate_labelled_pairs(very_negative=1, negative=2, neutral=30, positive=20)
    )
    model = project.train(method=method, **get_fast_settings(method))
    assert list(model.before.values()) == [1, 2, 24, 16, 0]
    uses_smote = model.settings["balancing"] == "smote"
    assert list(model.after.values()) == ([24, 24, 24, 24, 0] if uses_smote else [1, 2, 24, 16, 0])


def test_training_accepts_minimum_dataset(method):
    pairs = [(f"{number}", "true") for number in range(9)] + [("🙂", "false")]
    predictions = fit_predictor(method, pairs, VERACITY_TASK).predict(["", "7", "\0"])
    assert np.isfinite(predictions.probabilities).all()


def test_label_absent_from_training_is_never_predicted(method):
    predictor = fit_predictor(
        method, generate_labelled_pairs(true=20, false=20), VERACITY_TASK, balancing="none"
    )
    predictions = predictor.predict(["the granite", "the walnut", "something else altogether"])
    assert predictions.labels[:2].tolist() == [0, 2]
    assert not predictions.probabilities[:, [1, 3]].any()
