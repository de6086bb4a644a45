"""Training time estimates, extrapolated from a few real steps on a sample of the texts."""

from collections.abc import Callable
from itertools import chain
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn

from tsa_desktop.domain.neural_settings import Hyperparameters, NeuralSettings, WordSequenceSettings
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import encode_strings
from tsa_desktop.ml.classical.representation import tokenize_texts
from tsa_desktop.ml.classical.word_vectors import MAX_EPOCHS, MIN_EPOCHS, TARGET_TOKEN_COUNT
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.neural.batching import DEVICE, NetworkInputs, make_shuffled_batches
from tsa_desktop.ml.neural.trainer import TrainingConfig
from tsa_desktop.ml.neural.word_networks import WordNetworkSpec
from tsa_desktop.ml.neural.word_sequences import (
    WordSequences,
    WordVocabulary,
    sample_unlabelled_texts,
)

_SAMPLE_SIZE = 400
_MEASUREMENT_SECONDS = 0.7
# Validation loss is usually lowest by this epoch. Early stopping adds `settings.patience` more.
_TYPICAL_BEST_EPOCH = 2
# gensim's timings on a laptop core: seconds per token, and seconds per token and dimension.
_SECONDS_PER_TOKEN = {"cbow": (6e-7, 5e-9), "skip-gram": (2e-6, 1.5e-8), "fasttext": (3e-6, 4e-8)}


def sample_texts(dataset: Dataset) -> list[str]:
    """Return at most 400 evenly spaced texts of `dataset`."""
    return dataset.texts[:: 1 + len(dataset) // _SAMPLE_SIZE]


def measure_seconds_per_text(process: Callable[[list[str]], object], texts: list[str]) -> float:
    """Time `process` on growing batches of `texts`, after an untimed warm-up on the first text."""
    process(texts[:1])
    start_time, processed_count = perf_counter(), 1
    while processed_count < len(texts) and perf_counter() - start_time < _MEASUREMENT_SECONDS:
        process(texts[processed_count : 2 * processed_count])
        processed_count = min(2 * processed_count, len(texts))
    return (perf_counter() - start_time) / max(processed_count - 1, 1)


def estimate_training_seconds(
    network: nn.Module,
    inputs: NetworkInputs,
    config: TrainingConfig,
    row_count: int,
    settings: NeuralSettings,
    progress: Progress,
) -> float:
    """Estimate the seconds to train on `row_count` rows like `inputs`.

    This takes real optimizer steps on a dummy loss, so `network` must be discarded afterwards.
    """
    batches = make_shuffled_batches(
        inputs.lengths, config.compute_batch_size(row_count), np.random.default_rng(0)
    )
    step = config.build_optimizer(
        network.to(DEVICE).train(), config.learning_rate, 2 * len(batches)
    )
    step_seconds, token_counts = [], []
    for batch in (batches[0], *batches):
        progress.raise_if_cancelled()
        start_time = perf_counter()
        step(loss := network(inputs.get_batch(batch)).square().mean())
        loss.item()
        step_seconds.append(perf_counter() - start_time)
        token_counts.append(inputs.lengths[batch].sum())
        if sum(step_seconds[1:]) > _MEASUREMENT_SECONDS:
            break
    epoch_seconds = (
        sum(step_seconds[1:]) / sum(token_counts[1:]) * inputs.lengths.mean() * row_count
    )
    return float(epoch_seconds * min(config.epochs, _TYPICAL_BEST_EPOCH + settings.patience))


class WordNetworkTimer:
    """Estimates the training time of word networks, using sampled texts and random word vectors.

    `preparation_seconds` is the estimated time to clean the texts and train real vectors.
    """

    def __init__(self, dataset: Dataset, settings: WordSequenceSettings) -> None:
        self._dataset, self._settings = dataset, settings
        texts = sample_texts(dataset)
        text_count = len(dataset) + len(sample_unlabelled_texts(dataset))
        cleaning_seconds = measure_seconds_per_text(
            lambda batch: tokenize_texts(batch, settings.cleaning, NULL_PROGRESS), texts
        )
        tokens = tokenize_texts(texts, settings.cleaning, NULL_PROGRESS)
        token_count = text_count * sum(map(len, tokens)) / len(tokens)
        processed_token_count = np.clip(
            TARGET_TOKEN_COUNT, MIN_EPOCHS * token_count, MAX_EPOCHS * token_count
        )
        token_seconds, dimension_seconds = _SECONDS_PER_TOKEN.get(settings.features, (0, 0))
        self.preparation_seconds = float(
            cleaning_seconds * text_count
            + processed_token_count * (token_seconds + dimension_seconds * settings.dimensions)
        )
        encoded_words = encode_strings(list(dict.fromkeys(chain.from_iterable(tokens))))
        vocabulary = WordVocabulary(
            {"words": encoded_words, "centre": np.zeros(settings.dimensions)}, settings
        )
        self.vectors: Tensor = torch.randn(vocabulary.embedding_shape)
        self.inputs: WordSequences = vocabulary.encode_tokens(tokens)

    def estimate_seconds(
        self,
        architecture: str,
        hyperparameters: Hyperparameters,
        progress: Progress,
        row_count: int | None = None,
    ) -> float:
        """Estimate the seconds to train `architecture` on `row_count` rows (default: all)."""
        settings = self._settings
        spec = WordNetworkSpec(architecture, settings, len(self._dataset.task.labels))
        network = spec.build_network(self.vectors, hyperparameters)
        config = TrainingConfig(
            hyperparameters.learning_rate, hyperparameters.batch_size, settings.epochs
        )
        row_count = row_count or len(self._dataset)
        return estimate_training_seconds(
            network, self.inputs, config, row_count, settings, progress
        )


def clamp_to_budget(seconds: float, settings: NeuralSettings) -> float:
    """Return `seconds`, limited to the time budget `settings.minutes`."""
    return min(seconds, 60 * settings.minutes)
