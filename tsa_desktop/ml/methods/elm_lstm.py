"""An extreme learning machine (ELM) over nine feature groups that are fused by attention.

One group is an LSTM's output. The others pass through denoising autoencoders.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.models import MIN_TRAINING_LABELS
from tsa_desktop.domain.neural_settings import (
    FEATURE_GROUP_TITLES,
    SENTENCE_GROUP,
    WORD_GROUP,
    ElmLstmSettings,
    Hyperparameters,
    parse_feature_groups,
)
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.training_history import EpochMetrics, SearchHistory, SearchTrial
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Weights, extract_weights, prefix_weights
from tsa_desktop.ml.balancing import balance_classes
from tsa_desktop.ml.classical.representation import tokenize_texts
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.encoder import Encoder, load_encoder
from tsa_desktop.ml.encoder_references import build_encoder_reference, load_referenced_encoder
from tsa_desktop.ml.linear import build_soft_targets
from tsa_desktop.ml.metrics import Evaluator
from tsa_desktop.ml.neural.elm import ElmSamples, compute_elm_scores, fit_elm
from tsa_desktop.ml.neural.feature_groups import (
    GroupExtractor,
    GroupTransformer,
    fit_feature_groups,
)
from tsa_desktop.ml.neural.layers import (
    AttentionFusion,
    DenoisingAutoencoder,
    GroupInputs,
    SequenceEncoder,
)
from tsa_desktop.ml.neural.search import NetworkSearch, run_search
from tsa_desktop.ml.neural.serialization import deserialize_network, serialize_network
from tsa_desktop.ml.neural.timing import (
    WordNetworkTimer,
    clamp_to_budget,
    measure_seconds_per_text,
    sample_texts,
)
from tsa_desktop.ml.neural.trainer import (
    TrainingConfig,
    TrainingRun,
    build_calibrated_predictor,
    build_classification_objective,
    compute_outputs,
    train_network,
)
from tsa_desktop.ml.neural.word_networks import TRAINING_STAGE
from tsa_desktop.ml.neural.word_sequences import WordVocabulary, fit_word_vocabulary
from tsa_desktop.ml.predictor import NO_PRETRAINING_KEYS, FitResult, Predictor
from tsa_desktop.ml.seen_texts import match_duplicate_keys

_ELM_GRID = tuple(product((100, 200, 400), (0.01, 0.001, 0.0001)))
_WIDE_GRID = tuple(product((0.001, 0.0001), (32, 64, 128), (0.3, 0.6, 0.9)))
_WIDE_GRID_EPOCHS = 50
_DENOISER_LEARNING_RATE = 0.003
_DENOISER_BATCH_SIZE = 128
_DENOISER_EPOCHS = 10
_DENOISER_BUDGET_FRACTION = 0.2
_NETWORK_BUDGET_FRACTION = 0.9
# Laptop core timings: feature extraction per word, and denoising and classification per text.
_SECONDS_PER_WORD, _SECONDS_PER_TEXT = 4e-5, 2e-3


def fit(dataset: Dataset, settings: ElmLstmSettings, seed: int, progress: Progress) -> FitResult:
    """Fit the feature groups, the autoencoders, the fusion network and the ELM, in that order."""
    run = TrainingRun(_drop_short_texts(dataset, settings, progress), settings, seed, progress)
    if dropped_count := len(dataset) - len(run.dataset):
        run.notes.append(
            f"Left out {format_count(dropped_count, 'text')} of under {settings.shortest} words."
        )
    encoder = _load_encoder_if_needed(settings, progress)
    extractor = GroupExtractor(run.dataset.texts, settings, encoder, progress)
    weights, matrices = fit_feature_groups(extractor, settings, run)
    if encoder:
        weights |= build_encoder_reference(settings.encoder)
        _, pretraining_keys = load_referenced_encoder(settings.encoder, weights)
        if match_duplicate_keys(run.dataset, pretraining_keys).mean() > 0.5:
            run.notes.append(
                "The starter's encoder was trained on most of these tweets, which inflates "
                "the validation scores and the attention weight of X1."
            )
    inputs, vectors, group_ids = GroupInputs(matrices), None, extractor.group_ids
    if WORD_GROUP in parse_feature_groups(settings.groups):
        vocabulary, vectors = fit_word_vocabulary(
            run.dataset, extractor.tokens, settings, seed, progress
        )
        inputs = GroupInputs(matrices, vocabulary.encode_tokens(extractor.tokens))
        group_ids = [*group_ids, WORD_GROUP]
        weights |= prefix_weights("vocabulary", vocabulary.weights)
    del extractor
    with run.use_budget(_DENOISER_BUDGET_FRACTION):
        denoiser = _train_denoiser(matrices, run)
    with run.use_budget(_NETWORK_BUDGET_FRACTION):
        network = _train_fusion_network(denoiser, inputs, vectors, settings, run)
    attention_weights = (
        compute_outputs(network.compute_attention, inputs, run.validation_rows)
        .mean(axis=0)
        .tolist()
    )
    attention = sorted(zip(group_ids, attention_weights, strict=True))
    run.update_history(
        attention={
            f"X{group} {FEATURE_GROUP_TITLES[group]}": round(weight, 4)
            for group, weight in attention
        }
    )
    progress.start_stage("Fusing the features")
    with run.use_budget():
        elm_weights, scores = _tune_and_fit_elm(
            compute_outputs(network.fuse_groups, inputs, progress=progress), run
        )
    return run.build_fit_result(
        weights | serialize_network("layers", network) | prefix_weights("elm", elm_weights), scores
    )


def _drop_short_texts(dataset: Dataset, settings: ElmLstmSettings, progress: Progress) -> Dataset:
    if not settings.shortest:
        return dataset
    tokens = tokenize_texts(dataset.texts, settings.cleaning, progress)
    filtered_dataset = dataset.select_rows(
        np.array([len(words) >= settings.shortest for words in tokens])
    )
    if len(filtered_dataset) < min(MIN_TRAINING_LABELS, len(dataset)):
        raise InvalidArgumentError(
            f"Only {len(filtered_dataset)} of the training texts have at least "
            f"{settings.shortest} words after cleaning. "
            'Lower the setting "shortest". Nothing was changed.'
        )
    return filtered_dataset


def _load_encoder_if_needed(settings: ElmLstmSettings, progress: Progress) -> Encoder | None:
    progress.start_stage("Loading the encoder")
    is_needed = SENTENCE_GROUP in parse_feature_groups(settings.groups)
    return load_encoder(settings.encoder or None) if is_needed else None


def _train_denoiser(matrices: Sequence[FloatArray], run: TrainingRun) -> DenoisingAutoencoder:
    denoiser = DenoisingAutoencoder([matrix.shape[1] for matrix in matrices])
    inputs = GroupInputs(matrices)

    def compute_reconstruction_loss(rows: IntArray) -> tuple[Tensor, Tensor]:
        return denoiser(inputs.get_batch(rows)), torch.zeros(())

    if matrices:
        epochs = min(_DENOISER_EPOCHS, run.settings.epochs)
        config = TrainingConfig(
            _DENOISER_LEARNING_RATE,
            _DENOISER_BATCH_SIZE,
            epochs,
            "Denoising the features",
            record_history=False,
        )
        train_network(denoiser, compute_reconstruction_loss, inputs.lengths, config, run)
    return denoiser


def _train_fusion_network(
    denoiser: DenoisingAutoencoder,
    inputs: GroupInputs,
    vectors: Tensor | None,
    settings: ElmLstmSettings,
    run: TrainingRun,
) -> AttentionFusion:
    def fit_network(
        hyperparameters: Hyperparameters, epochs: int, stage: str = ""
    ) -> tuple[AttentionFusion, EpochMetrics]:
        torch.manual_seed(run.seed)
        network = _build_fusion_network(
            denoiser, vectors, hyperparameters, settings, run.class_count
        )
        config = TrainingConfig(
            hyperparameters.learning_rate, hyperparameters.batch_size, epochs, stage
        )
        return network, train_network(
            network,
            build_classification_objective(network, inputs, run),
            inputs.lengths,
            config,
            run,
        )

    if not settings.wide_grid:
        return fit_network(settings, settings.epochs, TRAINING_STAGE)[0]
    search = NetworkSearch(
        run, lambda hyperparameters: fit_network(hyperparameters, _WIDE_GRID_EPOCHS)
    )
    grid = (
        Hyperparameters(learning_rate, batch_size, settings.hidden, dropout)
        for learning_rate, batch_size, dropout in _WIDE_GRID
    )
    evaluations = ((0, search.run_trial(hyperparameters)) for hyperparameters in grid)
    return search.select_best("Grid search for the network", len(_WIDE_GRID), evaluations)[1]


def _build_fusion_network(
    denoiser: DenoisingAutoencoder,
    vectors: Tensor | None,
    hyperparameters: Hyperparameters,
    settings: ElmLstmSettings,
    class_count: int,
) -> AttentionFusion:
    sequence_encoder = (
        None
        if vectors is None
        else SequenceEncoder("lstm", vectors, hyperparameters, settings.tune_vectors)
    )
    return AttentionFusion(denoiser, sequence_encoder, hyperparameters, class_count)


def _tune_and_fit_elm(fused_features: FloatArray, run: TrainingRun) -> tuple[Weights, FloatArray]:
    """Grid-search the ELM on the validation rows, then refit it on all rows.

    Return its weights, and the validation scores of the best grid point.
    """
    mean = fused_features[run.train_rows].mean(axis=0)
    std = (fused_features[run.train_rows] - mean).std(keepdims=True)[0] + 1e-6
    features = (fused_features - mean) / std
    evaluator = Evaluator.from_labels(run.dataset.task, run.dataset.labels)

    def build_samples(rows: IntArray) -> ElmSamples:
        strategy, labels = run.settings.balancing, run.dataset.labels[rows]
        balanced = balance_classes(strategy, features[rows], labels, run.seed, run.progress)
        targets = build_soft_targets(run.dataset.task)[balanced.labels]
        return ElmSamples(balanced.mixing_matrix @ features[rows], targets, balanced.sample_weights)

    def iter_trials(
        train_samples: ElmSamples,
    ) -> Iterator[tuple[SearchTrial, tuple[int, float, FloatArray]]]:
        for hidden_size, penalty in _ELM_GRID:
            weights = fit_elm(train_samples, hidden_size, penalty, run.seed, run.progress)
            scores = compute_elm_scores(features[run.validation_rows], weights)
            f1, _ = evaluator.compute_primary_metrics(
                run.validation_labels, run.predict_validation_labels(scores)
            )
            yield (
                SearchTrial(0, {"hidden": hidden_size, "penalty": penalty}, f1),
                (hidden_size, penalty, scores),
            )

    search = SearchHistory("Grid search for the ELM", "macro F1", len(_ELM_GRID))
    hidden_size, penalty, scores = run_search(
        run, search, iter_trials(build_samples(run.train_rows))
    )
    weights = fit_elm(
        build_samples(np.arange(len(features))), hidden_size, penalty, run.seed, run.progress
    )
    return weights | {"centre": mean, "spread": std}, scores


def load_predictor(weights: Weights, task: Task, settings: ElmLstmSettings) -> Predictor:
    """Build a predictor from the stored feature groups, fusion network and ELM."""
    group_ids = parse_feature_groups(settings.groups)
    transformer = GroupTransformer(weights)
    elm_weights = extract_weights("elm", weights)
    encoder, pretraining_keys = (
        load_referenced_encoder(settings.encoder, weights)
        if SENTENCE_GROUP in group_ids
        else (None, NO_PRETRAINING_KEYS)
    )
    vocabulary = (
        WordVocabulary(extract_weights("vocabulary", weights), settings)
        if WORD_GROUP in group_ids
        else None
    )
    group_sizes = [len(weights[f"x{group}.centre"]) for group in group_ids if group != WORD_GROUP]

    def build_network() -> AttentionFusion:
        vectors = torch.empty(vocabulary.embedding_shape) if vocabulary else None
        return _build_fusion_network(
            DenoisingAutoencoder(group_sizes), vectors, settings, settings, len(task.labels)
        )

    network = deserialize_network("layers", build_network, weights)

    def compute_scores(texts: Sequence[str]) -> FloatArray:
        extractor = GroupExtractor(texts, settings, encoder, NULL_PROGRESS)
        sequences = vocabulary.encode_tokens(extractor.tokens) if vocabulary else None
        fused_features = compute_outputs(
            network.fuse_groups, GroupInputs(transformer.transform(extractor), sequences)
        )
        return compute_elm_scores(
            (fused_features - elm_weights["centre"]) / elm_weights["spread"], elm_weights
        )

    return build_calibrated_predictor(compute_scores, weights, pretraining_keys)


def estimate_fit_seconds(dataset: Dataset, settings: ElmLstmSettings, progress: Progress) -> float:
    """Estimate the seconds for feature extraction and, if group X2 is enabled, for the LSTM."""
    texts, encoder = sample_texts(dataset), _load_encoder_if_needed(settings, progress)
    word_count = sum(len(text.split()) for text in texts)
    text_seconds = _SECONDS_PER_TEXT + _SECONDS_PER_WORD * word_count / len(texts)
    text_seconds += measure_seconds_per_text(encoder.embed, texts) if encoder else 0
    if WORD_GROUP not in parse_feature_groups(settings.groups):
        return text_seconds * len(dataset)
    timer = WordNetworkTimer(dataset, settings)
    network_count = len(_WIDE_GRID) if settings.wide_grid else 1
    training_seconds = timer.estimate_seconds("lstm", settings, progress) * network_count
    return (
        text_seconds * len(dataset)
        + timer.preparation_seconds
        + clamp_to_budget(training_seconds, settings)
    )
