"""Tests of metrics, SMOTE, ridge and n-grams against scikit-learn and imbalanced-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from tests.helpers.synthetic_tweets import SENTIMENT_TASK, VERACITY_TASK
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.balancing import oversample_smote
from tsa_desktop.ml.features import HASH_BUCKET_COUNT, NgramVocabulary, count_ngrams
from tsa_desktop.ml.linear import compute_ridge_scores, fit_ridge
from tsa_desktop.ml.metrics import Evaluator

LABELS = np.repeat([0, 1, 2], [40, 12, 8])
POINTS = np.random.default_rng(0).normal(LABELS[:, None], size=(60, 30)).astype(np.float32)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=40))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_metrics_match_sklearn(pairs):
    true_labels, predicted_labels = np.array(pairs).T
    evaluation = Evaluator(SENTIMENT_TASK, collapse_to_three=False).evaluate(
        true_labels, predicted_labels, "a file"
    )
    assert evaluation.macro_f1 == pytest.approx(
        metrics.f1_score(true_labels, predicted_labels, average="macro")
    )
    assert evaluation.weighted_f1 == pytest.approx(
        metrics.f1_score(true_labels, predicted_labels, average="weighted")
    )
    assert evaluation.macro_recall == pytest.approx(
        metrics.balanced_accuracy_score(true_labels, predicted_labels)
    )
    assert np.array_equal(
        evaluation.confusion, metrics.confusion_matrix(true_labels, predicted_labels)
    )
    expected = metrics.precision_recall_fscore_support(
        true_labels, predicted_labels, zero_division=0
    )
    actual = [
        (class_metrics.precision, class_metrics.recall, class_metrics.f1, class_metrics.tweets)
        for class_metrics in evaluation.classes
    ]
    assert np.allclose(actual, np.transpose(expected))
    errors = [
        np.abs(predicted_labels[true_labels == label] - label).mean() for label in set(true_labels)
    ]
    assert evaluation.macro_mae == pytest.approx(np.mean(errors))


def test_baseline_predicts_majority_label():
    true_labels = np.array([2, 2, 2, 0])
    evaluation = Evaluator.from_labels(VERACITY_TASK, true_labels).evaluate(
        true_labels, true_labels, "a file"
    )
    assert (evaluation.baseline_label, evaluation.macro_mae) == ("true", None)
    assert evaluation.baseline_macro_f1 == pytest.approx((6 / 7 + 0) / 2)
    assert evaluation.macro_f1_interval[0] < 0.6


def test_macro_f1_interval_has_95_percent_coverage():
    rng, covered_count = np.random.default_rng(0), 0
    for _ in range(200):
        true_labels = rng.choice([0, 2], 150)
        predicted_labels = np.where(rng.random(150) < 0.8, true_labels, 2 - true_labels)
        low, high = (
            Evaluator(VERACITY_TASK, False)
            .evaluate(true_labels, predicted_labels, "")
            .macro_f1_interval
        )
        covered_count += low <= 0.8 <= high
    assert 180 <= covered_count <= 198


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_smote_mixing_matrix_matches_imblearn(convert):
    points = POINTS * (np.random.default_rng(1).random(POINTS.shape) < np.linspace(0, 1, 30))

    class IndexSortedNeighbors(NearestNeighbors):
        def kneighbors(self, features, return_distance):
            indices = super().kneighbors(features, return_distance=False)
            return np.column_stack([indices[:, 0], np.sort(indices[:, 1:])])

    expected_rows, expected_labels = SMOTE(
        random_state=3, k_neighbors=IndexSortedNeighbors(n_neighbors=6)
    ).fit_resample(points, LABELS)
    balanced = oversample_smote(convert(points), LABELS, 3, NULL_PROGRESS)
    assert np.array_equal(balanced.labels, expected_labels)
    assert np.allclose(balanced.mixing_matrix @ points, expected_rows, atol=1e-5)


def test_smote_partitions_neighbor_search_for_large_class(monkeypatch):
    monkeypatch.setattr("tsa_desktop.ml.balancing._MAX_PARTITION_SIZE", 100)
    labels = np.repeat([0, 1], [400, 250])
    points = np.arange(650, dtype=np.float32)[:, None]
    synthetic_rows = oversample_smote(points, labels, 0, NULL_PROGRESS).mixing_matrix[650:]
    assert {np.ptp(synthetic_rows[[row]].indices) for row in range(150)} <= {3, 6, 9, 12, 15}


def test_ridge_matches_sklearn_on_balanced_rows():
    balanced = oversample_smote(POINTS, LABELS, 0, NULL_PROGRESS)
    weights = fit_ridge(POINTS, balanced, np.eye(3), 200.0, NULL_PROGRESS)
    reference = Ridge(200.0).fit(balanced.mixing_matrix @ POINTS, np.eye(3)[balanced.labels])
    assert np.allclose(compute_ridge_scores(POINTS, weights), reference.predict(POINTS), atol=0.03)


def test_ngram_counts_match_sklearn():
    texts = ["the cat sat on the mat", "", "banana bandana 🙂🙂", "a"]
    counts = count_ngrams(texts)
    for actual, vectorizer in (
        (
            counts[:, :HASH_BUCKET_COUNT],
            CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S"),
        ),
        (counts[:, HASH_BUCKET_COUNT:], CountVectorizer(ngram_range=(2, 5), analyzer="char")),
    ):
        expected = vectorizer.fit_transform([f" {text} " for text in texts])
        for row in (0, 2, 3):
            assert sorted(actual[[row]].data) == sorted(expected[row].data)


def test_ngram_hashes_are_stable():
    """Models store these hashes, so they must never change."""
    assert count_ngrams(["Hi"]).indices.tolist() == [
        1045555,
        1294917,
        1302931,
        1326410,
        1547319,
        1612145,
        1666723,
    ]


def test_vocabulary_requires_document_frequency_of_two():
    vocabulary = NgramVocabulary.from_counts(count_ngrams(["cat", "cat", "dog"]))
    known, unknown = vocabulary.transform(count_ngrams(["cat", "dog"])).toarray()
    assert np.square(known).sum() == pytest.approx(2)
    assert not unknown.any()
