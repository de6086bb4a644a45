"""Tests of neural training: batching, validation, early stopping, time budgets and estimates."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.small_models import get_fast_settings
from tests.helpers.synthetic_tweets import (
    SENTIMENT_TASK,
    build_dataset,
    generate_labelled_pairs,
    import_labelled_pairs,
    shuffle_labels,
)
from tsa_desktop import Cancelled, Progress, TsaError
from tsa_desktop.domain.methods import build_settings
from tsa_desktop.domain.neural_settings import Hyperparameters
from tsa_desktop.jobs.progress import NULL_PROGRESS
from tsa_desktop.ml.methods import load_method_module
from tsa_desktop.ml.neural.batching import iter_sorted_batches, make_shuffled_batches
from tsa_desktop.ml.neural.layers import ARCHITECTURES, RecurrentBlock, SequenceEncoder
from tsa_desktop.ml.neural.trainer import (
    TrainingRun,
    build_classification_objective,
    select_validation_rows,
)
from tsa_desktop.ml.neural.word_networks import WordNetworkTrainer
from tsa_desktop.ml.neural.word_sequences import WordSequences

PAIRS = generate_labelled_pairs(negative=30, neutral=60, positive=30)


def fit_method(method, pairs=PAIRS, progress=NULL_PROGRESS, **overrides):
    settings = build_settings(method, get_fast_settings(method) | overrides)
    return load_method_module(method).fit(build_dataset(pairs), settings, 0, progress)


@given(st.lists(st.integers(1, 9000), min_size=1, max_size=80), st.integers(1, 20))
def test_batches_contain_each_row_once(lengths, batch_size):
    lengths = np.array(lengths)
    for batches in (
        make_shuffled_batches(lengths, batch_size, np.random.default_rng(0)),
        iter_sorted_batches(lengths),
    ):
        assert sorted(np.concatenate(list(batches))) == list(range(len(lengths)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_sequence_encoder_output_is_independent_of_padding(architecture):
    token_ids = [[3], [1, 2, 3], [4, 1, 0, 2], [2] * 9]
    sequences = WordSequences(token_ids, np.array([1, 3, 4, 9]), torch.zeros(1, 5))
    vectors = torch.cat([torch.zeros(1, 5), torch.randn(4, 5)])
    encoder = SequenceEncoder(
        architecture, vectors, Hyperparameters(hidden=6), tune_vectors=False
    ).eval()
    unbatched_outputs = torch.cat(
        [encoder(sequences.get_batch(np.array([row]))) for row in range(4)]
    )
    torch.testing.assert_close(encoder(sequences.get_batch(np.arange(4))), unbatched_outputs)


def test_bidirectional_block_matches_torch_gru():
    block, reference = RecurrentBlock(torch.nn.GRU, 3, 4, 2), torch.nn.GRU(3, 4, bidirectional=True)
    forward, backward = (cell.state_dict() for cell in block.cells)
    reference.load_state_dict(
        forward | {f"{key}_reverse": tensor for key, tensor in backward.items()}
    )
    inputs = torch.randn(1, 7, 3)
    torch.testing.assert_close(
        block(inputs, torch.tensor([5]))[0][0, :5], reference(inputs[0, :5])[0]
    )


def test_validation_split_is_stratified_ninth_and_groups_duplicates():
    pairs = generate_labelled_pairs(very_negative=2, negative=900, neutral=1800)
    dataset = build_dataset([*pairs, *((f"RT @ana: {text}", label) for text, label in pairs[:50])])
    validation_mask = select_validation_rows(dataset, 0)
    assert np.bincount(dataset.labels[:-50][validation_mask[:-50]]).tolist() == [0, 100, 200]
    assert validation_mask[:50].tolist() == validation_mask[-50:].tolist()


def test_early_stopping_restores_best_epoch():
    settings = build_settings("lstm", get_fast_settings("lstm") | {"epochs": 40, "patience": 3})
    run = TrainingRun(build_dataset(shuffle_labels(PAIRS)), settings, 0, NULL_PROGRESS)
    trainer = WordNetworkTrainer("lstm", settings, run)
    network, _ = trainer.train(settings)
    losses = [epoch.validation_loss for epoch in run.history.epochs]
    assert len(losses) < 15
    assert run.history.kept_epoch == np.argmin(losses) + 1 < len(losses)
    loss, _ = build_classification_objective(network, trainer.inputs, run)(run.validation_rows)
    assert loss.item() == pytest.approx(min(losses), abs=1e-4)


@pytest.mark.parametrize(("balancing", "expected_fraction"), [("weights", 0.5), ("none", 0.1)])
def test_class_weights_give_minority_class_half_of_loss(balancing, expected_fraction):
    dataset = build_dataset(generate_labelled_pairs(negative=10, positive=90))
    run = TrainingRun(dataset, build_settings("lstm", {"balancing": balancing}), 0, NULL_PROGRESS)
    sequences = WordSequences([[0]] * 100, np.ones(100, dtype=int), torch.zeros(1, 1))
    objective = build_classification_objective(
        lambda batch: torch.zeros(len(batch.ids), 5), sequences, run
    )
    minority_loss = objective(np.flatnonzero(dataset.labels == 1))[0] * 10
    assert minority_loss / (objective(np.arange(100))[0] * 100) == pytest.approx(expected_fraction)


def test_notes_report_balancing_and_lstm_rejects_smote():
    assert fit_method("lstm", epochs=1).notes == ("The network was trained with class weights.",)
    assert "SMOTE then balanced its vectors" in fit_method("cnn-aoa", epochs=1).notes[0]
    with pytest.raises(TsaError, match="Use weights or none"):
        fit_method("lstm", balancing="smote")


def test_progress_reports_each_epoch_until_cancelled():
    histories = []
    progress = Progress(lambda update: update.history and histories.append(update.history))
    progress.cancelled = lambda: len(histories) == 3
    with pytest.raises(Cancelled):
        fit_method("lstm", progress=progress, epochs=50, patience=50)
    assert [len(history.epochs) for history in histories] == [1, 2, 3]
    assert histories[2].epochs[2].loss < histories[2].epochs[0].loss


@pytest.mark.parametrize(
    ("method", "overrides"),
    [("bigru-sco", {"rounds": 200}), ("elm-lstm", {"wide_grid": True, "groups": "2+6"})],
)
def test_search_stops_at_time_budget_and_adds_note(method, overrides, monkeypatch):
    """The patched clock advances one second per call."""
    monkeypatch.setattr("tsa_desktop.ml.neural.trainer.monotonic", iter(range(10**9)).__next__)
    result = fit_method(method, minutes=3.0, **overrides)
    search = result.history.searches[0]
    assert 1 <= len(search.attempts) < min(search.planned, 10)
    assert "budget of 3 min cut training short" in result.notes[-1]


def test_bigru_sco_keeps_best_trial():
    result = fit_method("bigru-sco", shuffle_labels(PAIRS), candidates=2, rounds=1, epochs=2)
    history, (search,) = result.history, result.history.searches
    assert [attempt.round for attempt in search.attempts] == [0, 0, 1, 1]
    best_attempt = max(search.attempts, key=lambda attempt: attempt.score)
    assert result.weights["layers.head.weight"].shape == (5, 2 * best_attempt.settings["hidden"])
    assert history.epochs[history.kept_epoch - 1].validation_accuracy == best_attempt.score


def test_bigru_sco_samples_trial_rows_on_large_dataset(monkeypatch):
    monkeypatch.setattr("tsa_desktop.ml.methods.bigru_sco._MAX_TRIAL_ROWS", 48)
    assert "Trials were trained on 48 tweets" in fit_method("bigru-sco", epochs=1).notes[1]


@pytest.mark.parametrize("classifier", ["knn", "svm", "tree"])
def test_cnn_aoa_uses_features_of_best_candidate(classifier):
    result = fit_method("cnn-aoa", classifier=classifier)
    (search,), feature_mask = result.history.searches, result.history.features
    assert (len(search.attempts), len(feature_mask)) == (9, 96)
    assert (
        sum(feature_mask)
        == max(search.attempts, key=lambda attempt: attempt.score).settings["features"]
    )
    assert result.weights["classifier.chosen"].tolist() == list(feature_mask)
    settings = build_settings("cnn-aoa", get_fast_settings("cnn-aoa") | {"classifier": classifier})
    predictor = load_method_module("cnn-aoa").load_predictor(
        result.weights, SENTIMENT_TASK, settings
    )
    test_set = build_dataset(generate_labelled_pairs(1, negative=20, neutral=20, positive=20))
    assert (predictor.predict(test_set.texts).labels == test_set.labels).mean() > 0.85


def test_fasttext_network_handles_out_of_vocabulary_words():
    overrides = get_fast_settings("lstm") | {
        "features": "fasttext",
        "tune_vectors": False,
        "epochs": 15,
    }
    settings, result = build_settings("lstm", overrides), fit_method("lstm", **overrides)
    predictor = load_method_module("lstm").load_predictor(result.weights, SENTIMENT_TASK, settings)
    predictions = predictor.predict(["the desk lanterns and", "the desk walnuts and"])
    assert predictions.probabilities[0, 1] > predictions.probabilities[1, 1]
    assert predictions.probabilities[0, 3] < predictions.probabilities[1, 3]


def test_pretrained_vectors_generalize_to_unseen_word(project, tmp_path):
    path = tmp_path / "glove.txt"
    path.write_text("lantern 1 0 0\nharbour 0 1 0\nwalnut 0 0 1\nhazelnut 0 0.1 1\n", "utf-8")
    import_labelled_pairs(project, PAIRS)
    project.train(
        method="lstm",
        features="file",
        vectors=str(path),
        tune_vectors=False,
        **get_fast_settings("lstm"),
    )
    path.unlink()
    assert project.explain("the hazelnut and the desk").label == "positive"


@pytest.mark.parametrize("method", ["lstm", "cnn-aoa", "bigru-sco", "elm-lstm", "finetune"])
def test_estimate_does_not_modify_project(method, project):
    import_labelled_pairs(project, PAIRS)
    original_bytes = project.path.read_bytes()
    estimate = project.estimate_training(method=method, **get_fast_settings(method))
    assert (estimate.labels, project.path.read_bytes()) == (120, original_bytes)
    assert estimate.seconds > 0


def test_estimate_is_clamped_to_time_budget(project):
    import_labelled_pairs(project, PAIRS)
    long_search_settings = get_fast_settings("bigru-sco") | {
        "candidates": 200,
        "rounds": 200,
        "minutes": 1,
    }
    assert 60 < project.estimate_training(method="bigru-sco", **long_search_settings).seconds < 70
