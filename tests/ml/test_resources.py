"""Tests that the algorithms reach the vector cache through the registered resources."""

import numpy as np
import pytest

from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import build_dataset, generate_labelled_pairs
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.features import TextFeatures


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_HOME", str(tmp_path))


def test_text_features_compute_only_uncached_texts():
    computed_texts = []

    def compute_lengths(texts):
        computed_texts.extend(texts)
        return np.array([[len(text)] for text in texts])

    TextFeatures(["a", "bb"]).compute_cached("length", compute_lengths, "Measuring")
    vectors = TextFeatures(["bb", "ccc"]).compute_cached("length", compute_lengths, "Measuring")
    assert vectors.tolist() == [[2], [3]]
    assert computed_texts == ["a", "bb", "ccc"]


def test_word_vectors_are_read_from_cache_on_second_fit(monkeypatch):
    settings = build_settings("lstm", get_fast_settings("lstm"))
    # Imported after `get_fast_settings`, which skips the test if torch is not installed.
    from tsa_desktop.ml.neural import word_sequences

    dataset = build_dataset(generate_labelled_pairs(negative=10, positive=10))
    tokens = [text.split() for text in dataset.texts]
    _, expected = word_sequences.fit_word_vocabulary(dataset, tokens, settings, 0, NULL_PROGRESS)
    monkeypatch.delattr(word_sequences, "train_word_vectors")
    _, actual = word_sequences.fit_word_vocabulary(dataset, tokens, settings, 0, NULL_PROGRESS)
    assert np.array_equal(actual, expected)
