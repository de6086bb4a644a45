"""Tests of the built-in sentiment models."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.models import STARTER_SUMMARIES as STARTERS
from tsa_desktop.domain.release import get_resource_directory
from tsa_desktop.ml.encoder import load_encoder
from tsa_desktop.ml.starters import load_starter
from tsa_desktop.text.duplicates import compute_duplicate_key

LABEL_VALUES = np.array([-1, -0.5, 0, 0.5, 1])
NEUTRAL_TEXT = "Online classes start on Monday"


@pytest.fixture(scope="module", params=STARTERS)
def starter(request):
    return load_starter(request.param)


def predict_polarities(starter, texts):
    return np.sign(starter.select_labels(starter.predict_proba(texts)) - 2).tolist()


def predict_scores(starter, *texts):
    return starter.predict_proba(texts) @ LABEL_VALUES


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_unambiguous_texts_get_expected_labels(starter):
    texts = [
        "I absolutely hate this disgusting company, the worst service ever!!",
        "My connection dropped again and I missed the lecture",
        "The seminar is on Thursday in room 12",
        "Nice to see the library open again",
        "Best day of my life!!! Absolutely amazing, I love you all!",
    ]
    labels = starter.select_labels(starter.predict_proba(texts))
    assert predict_polarities(starter, texts) == [-1, -1, 0, 1, 1]
    assert (labels[0], labels[-1]) == (0, 4)
    assert np.all(np.diff(predict_scores(starter, *texts)) > 0)


@pytest.mark.parametrize(
    ("text", "negated_text"),
    [
        ("This course is good", "This course is not good"),
        ("I like the new timetable", "I don't like the new timetable"),
        ("We are happy with the result", "We aren’t happy with the result"),
    ],
)
def test_negation_flips_positive_polarity(starter, text, negated_text):
    assert predict_polarities(starter, [text, negated_text]) == [1, -1]


def test_emoji_determine_polarity_alone_and_after_neutral_text(starter):
    symbols, expected = ["😍", "❤️", "👍🏽", "🎉", "😡", "💔", "👎", "😢"], [1] * 4 + [-1] * 4
    assert predict_polarities(starter, symbols) == expected
    assert predict_polarities(starter, [NEUTRAL_TEXT]) == [0]
    assert (
        predict_polarities(starter, [f"{NEUTRAL_TEXT} {symbol}" for symbol in symbols]) == expected
    )


def test_uppercase_increases_intensity():
    texts = ["i love this song", "this is so good", "i hate this app", "this is so stupid"]
    lowercase_scores = predict_scores(load_starter("starter"), *texts)
    uppercase_scores = predict_scores(load_starter("starter"), *map(str.upper, texts))
    assert np.abs(uppercase_scores).mean() > np.abs(lowercase_scores).mean()


def test_probabilities_ignore_links_mentions_and_mojibake(starter):
    texts = ["@ana I don’t mind 😊", "@bo I donâ€™t mind ðŸ˜Š https://t.co/awful"]
    first, second = starter.predict_proba(texts)
    assert np.array_equal(first, second)


def test_long_text_is_not_truncated(starter):
    opening = "The committee met on Tuesday and went through the agenda. " * 60
    endings = ("It was a wonderful success. " * 30, "It was a horrible failure. " * 30)
    positive_score, negative_score = predict_scores(
        starter, *(opening + ending for ending in endings)
    )
    assert positive_score > negative_score + 0.1


@given(text=st.text(st.characters()), other_texts=st.lists(st.text(), max_size=3))
def test_probabilities_are_valid_and_independent_of_batch(starter, text, other_texts):
    (probabilities,) = starter.predict_proba([text])
    assert probabilities.min() >= 0
    assert probabilities.sum() == pytest.approx(1)
    assert np.array_equal(
        starter.predict_proba([*other_texts, text, NEUTRAL_TEXT])[-2], probabilities
    )


def test_large_batch_matches_single_predictions(starter):
    texts = [f"{'really ' * (index % 7)}good day number {index}" for index in range(300)]
    expected = np.concatenate([starter.predict_proba([text]) for text in texts[::23]])
    assert np.array_equal(starter.predict_proba(texts)[::23], expected)


def test_empty_batch_gives_no_labels_and_empty_text_is_neutral(starter):
    assert predict_polarities(starter, []) == []
    assert predict_polarities(starter, ["", "https://t.co/x"]) == [0, 0]


def test_select_labels_returns_class_with_probability_one(starter):
    assert starter.select_labels(np.eye(5)).tolist() == [0, 1, 2, 3, 4]


def test_shared_encoder_embeddings_give_same_probabilities():
    starter = load_starter("starter")
    probabilities = starter.predict_proba_from_embeddings(load_encoder().embed([NEUTRAL_TEXT]))
    assert np.array_equal(probabilities, starter.predict_proba([NEUTRAL_TEXT]))


def test_unknown_starter_error_lists_valid_names():
    with pytest.raises(TsaError, match="starter or starter-quick"):
        load_starter("large")


def test_starters_have_model_cards_and_total_under_40_mb():
    models_directory = get_resource_directory("models")
    assert all((models_directory / name / "README.md").is_file() for name in STARTERS)
    assert sum(file.stat().st_size for file in models_directory.rglob("*")) < 40e6


def test_quick_starter_imports_no_heavy_library():
    code = (
        "import sys; from tsa_desktop.ml.starters import load_starter;"
        "load_starter('starter-quick').predict_proba(['hello']);"
        "sys.exit(bool({'onnxruntime', 'torch', 'sklearn', 'huggingface_hub'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_pretraining_keys_cover_training_files_only(starter, data_directory):
    def match_pretraining_keys(name):
        keys = [
            compute_duplicate_key(row["text"])
            for row in read_csv_rows(data_directory / "sentiment" / name)[::20]
        ]
        return np.isin(keys, starter.pretraining_keys)

    assert all(
        match_pretraining_keys(f"{name}.csv").all()
        for name in ("semeval5-train", "semeval3-train", "dynasent")
    )
    assert not any(
        match_pretraining_keys(f"{name}.csv").any() for name in ("sst5-train", "vader-tweets")
    )


def test_starter_beats_textblob_out_of_domain(starter, data_directory):
    from textblob.en import polarity

    tweets = read_csv_rows(data_directory / "sentiment/vader-tweets.csv")[::8]
    true_polarities = [
        ("positive" in row["label"]) - ("negative" in row["label"]) for row in tweets
    ]
    texts = [row["text"] for row in tweets]
    starter_recall = recall_score(
        true_polarities, predict_polarities(starter, texts), average="macro"
    )
    assert starter_recall > recall_score(
        true_polarities, np.sign([*map(polarity, texts)]), average="macro"
    )
