"""Tests of elm-lstm: its nine feature groups, the attention over them, and the ablation."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import (
    SENTIMENT_TASK,
    build_dataset,
    generate_labelled_pairs,
    import_labelled_pairs,
    shuffle_labels,
)
from tsa_desktop import TsaError
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.domain.neural_settings import format_feature_groups, parse_feature_groups
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.methods import elm_lstm
from tsa_desktop.ml.neural.feature_groups import (
    TERM_FEATURIZERS,
    GroupExtractor,
    GroupTransformer,
    TermSamples,
    fit_feature_groups,
)
from tsa_desktop.ml.neural.surface_features import extract_shifted_words, score_sentences
from tsa_desktop.ml.neural.trainer import TrainingRun
from tsa_desktop.ml.starters import load_starter

# For each group, a (negative, positive) pair of suffixes that the group should distinguish.
GROUP_CUES = {
    2: ("lantern", "walnut"),
    3: ("not walnut", "very walnut"),
    4: ("pneumonia", "aspirin"),
    5: ("walnut lantern", "lantern walnut"),
    6: ("awful", "wonderful"),
    7: ("quickly slowly", "biggest smallest"),
    8: ("walnut ???", "walnut !!!"),
    9: ("walnut. Great. Awful.", "walnut. Awful. Great."),
}


def build_elm_lstm_settings(**overrides):
    return build_settings("elm-lstm", get_fast_settings("elm-lstm") | overrides)


def generate_group_pairs(group, seed=0):
    texts = [text for text, _ in generate_labelled_pairs(seed, neutral=100)]
    labels = ("negative", "positive")
    return [(f"{text} {GROUP_CUES[group][i % 2]}", labels[i % 2]) for i, text in enumerate(texts)]


@pytest.mark.parametrize("group", GROUP_CUES)
def test_single_group_learns_its_cue(group):
    settings = build_elm_lstm_settings(groups=str(group), epochs=4)
    test_set = build_dataset(generate_group_pairs(group, 1))
    result = elm_lstm.fit(build_dataset(generate_group_pairs(group)), settings, 0, NULL_PROGRESS)
    predictor = elm_lstm.load_predictor(result.weights, SENTIMENT_TASK, settings)
    assert (predictor.predict(test_set.texts).labels == test_set.labels).mean() > 0.9
    assert list(result.history.attention.values()) == [1]
    assert not len(predictor.pretraining_keys)


def test_attention_favors_informative_group():
    result = elm_lstm.fit(
        build_dataset(generate_group_pairs(4)),
        build_elm_lstm_settings(groups="3-4+9"),
        0,
        NULL_PROGRESS,
    )
    attention = result.history.attention
    assert list(attention) == ["X3 Shifters", "X4 Medical concepts", "X9 Sentence score"]
    assert sum(attention.values()) == pytest.approx(1, abs=0.001)
    assert attention["X4 Medical concepts"] > 0.5


def test_sentence_group_reports_starter_pretraining_keys():
    settings = build_elm_lstm_settings(groups="1", epochs=1)
    result = elm_lstm.fit(build_dataset(generate_group_pairs(6)[:20]), settings, 0, NULL_PROGRESS)
    pretraining_keys = elm_lstm.load_predictor(
        result.weights, SENTIMENT_TASK, settings
    ).pretraining_keys
    assert np.array_equal(pretraining_keys, load_starter("starter").pretraining_keys)


def test_lexicon_group_does_not_leak_training_labels():
    """Each word occurs in two tweets with random labels, which in-sample features would leak."""
    texts = [
        f"{consonant}{vowel}{consonant}x {noun}"
        for consonant in "bcdfghjklm"
        for vowel in "aeiouy"
        for noun in ("desk", "lamp")
    ]
    dataset = build_dataset(
        shuffle_labels([(text, ("negative", "positive")[i % 2]) for i, text in enumerate(texts)])
    )
    settings = build_elm_lstm_settings(groups="6")
    run = TrainingRun(dataset, settings, 0, NULL_PROGRESS)
    extractor = GroupExtractor(texts, settings, None, NULL_PROGRESS)
    weights, (out_of_fold,) = fit_feature_groups(extractor, settings, run)
    (in_sample,) = GroupTransformer(weights).transform(extractor)
    out_of_fold_correlation, in_sample_correlation = (
        np.corrcoef(matrix[run.train_rows, -2], dataset.labels[run.train_rows])[0, 1]
        for matrix in (out_of_fold, in_sample)
    )
    assert out_of_fold_correlation < 0.25 < 0.5 < in_sample_correlation
    assert out_of_fold[run.validation_rows] == pytest.approx(in_sample[run.validation_rows])


def test_lexicon_group_keeps_most_discriminative_terms():
    dataset = build_dataset(generate_group_pairs(2))
    settings = build_elm_lstm_settings(groups="6", terms=10)
    run = TrainingRun(dataset, settings, 0, NULL_PROGRESS)
    weights, _ = fit_feature_groups(
        GroupExtractor(dataset.texts, settings, None, NULL_PROGRESS), settings, run
    )
    assert len(weights["x6.values"]) == 10
    assert all(word in weights["x6.terms"].tobytes() for word in (b'"lantern"', b'"walnut"'))


def test_shifter_rule_requires_80_percent_confidence():
    """With Laplace smoothing of 1, 4 of 4 gives 0.8, 3 of 3 gives 0.75, and 4 of 5 gives 0.67."""
    counts = sparse.csr_array(np.array([[1, 1, 1], [1, 1, 1], [1, 1, 1], [1, 0, 1], [0, 0, 1]]))
    rules = TERM_FEATURIZERS[3].fit(
        TermSamples(counts, np.array([0, 1, 0, 1, 4]), 5, ordered=True)
    )["values"]
    assert rules == pytest.approx(np.array([[0.8, 0, 0], [0, 0, 0], [0, 0, 0]]))
    assert extract_shifted_words("It isn’t a very good week") == [
        "not good",
        "more good",
        "more week",
    ]


def test_phrase_and_sentence_features_match_equations_10_to_12():
    frequencies = TERM_FEATURIZERS[5].transform(
        sparse.csr_array(np.array([[3.0, 1, 0], [0, 0, 0]])), {}
    )
    assert frequencies[:, :3].tolist() == [[0.75, 0.25, 0], [0, 0, 0]]
    _, locations, scores = score_sentences("One two. One two three four!\nOne? One")
    assert (locations.tolist(), scores.tolist()) == ([1, 0.75, 0.5, 0.25], [0.5, 1, 0.25, 0.25])


def test_denoiser_reconstructs_masked_feature():
    features = np.repeat(np.random.default_rng(0).normal(size=(1500, 2)), 10, axis=1).astype(
        "float32"
    )
    run = TrainingRun(
        build_dataset(generate_labelled_pairs(negative=700, positive=800)),
        build_elm_lstm_settings(),
        0,
        NULL_PROGRESS,
    )
    denoiser, masked_features = elm_lstm._train_denoiser([features], run), torch.tensor(features)
    masked_features[:, 0] = 0
    reconstruction = denoiser.decoders[0](denoiser.encode([masked_features])[0]).numpy(force=True)
    assert (
        np.square(reconstruction[:, 0] - features[:, 0]).mean()
        < 0.2 * np.square(features[:, 0]).mean()
    )


@given(st.sets(st.integers(1, 9), min_size=1))
def test_group_ranges_round_trip(groups):
    assert parse_feature_groups(format_feature_groups(sorted(groups))) == sorted(groups)


def test_groups_setting_is_normalized_and_validated():
    assert build_elm_lstm_settings(groups="X6, x1-X3 2").groups == "1-3+6"
    for invalid_groups in ("", "0", "10", "5-2", "all"):
        with pytest.raises(TsaError, match=r"1 to 9, as in 1-3\+6"):
            build_elm_lstm_settings(groups=invalid_groups)


def test_shortest_setting_drops_short_training_texts(project):
    import_labelled_pairs(
        project,
        generate_group_pairs(6) + [(f"wonderful {number}", "positive") for number in range(20)],
    )
    settings = get_fast_settings("elm-lstm") | {"groups": "6", "epochs": 1}
    model = project.train(method="elm-lstm", shortest=3, **settings)
    assert any("texts of under 3 words" in note for note in model.notes)
    with pytest.raises(TsaError, match='Lower the setting "shortest"'):
        project.train(method="elm-lstm", shortest=50, **settings)


def test_lexicon_labels_with_lexicon_group_warn_of_leakage(project):
    import_labelled_pairs(project, generate_group_pairs(6))
    settings = get_fast_settings("elm-lstm") | {"labels": "vader", "epochs": 1}
    lexicon_model, tfidf_model = (
        project.train(method="elm-lstm", groups=group, **settings) for group in "68"
    )
    assert any("agreement is inflated" in note for note in lexicon_model.evaluation.notes)
    assert not any("agreement is inflated" in note for note in tfidf_model.evaluation.notes)
    assert lexicon_model.history.measure == "agreement"


def test_ablation_adds_one_group_per_step(project, tsa):
    import_labelled_pairs(project, generate_group_pairs(6))
    comparison = tsa("ablate", project.path, "--epochs", 1, "--dimensions", 4, "--hidden", 4)
    steps = [(config["name"], config["settings"]["groups"]) for config in comparison["entrants"]]
    assert steps == [("X1", "1"), *((f"X1-X{last}", f"1-{last}") for last in range(2, 10))]
    assert (comparison["name"], comparison["split"]["share"], comparison["failures"]) == (
        "ablation",
        0.1,
        {},
    )
    assert {name for name, _ in steps} <= {result["name"] for result in comparison["standings"]}
    assert "chooses the groups itself" in tsa("ablate", project.path, "--groups", "1", fails=True)
