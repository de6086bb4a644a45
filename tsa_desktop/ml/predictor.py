"""The results of training and prediction, the predictor interface, and adaptive batching."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

import numpy as np

from tsa_desktop.domain.models import CandidateResult
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.training_history import TrainingHistory
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Weights

NO_PRETRAINING_KEYS: IntArray = np.empty(0, dtype=np.int64)

_TARGET_BATCH_SECONDS = 0.25
_INITIAL_BATCH_SIZE = 32
_MAX_BATCH_SIZE = 4096


def iter_batches(item_count: int, progress: Progress) -> Iterator[slice]:
    """Yield slices that cover `item_count` items, sized so that each takes about 0.25 s to process.

    This keeps slow work responsive to cancellation. `progress` is advanced after each batch.
    """
    start, batch_size = 0, _INITIAL_BATCH_SIZE
    while start < item_count:
        start_time, stop = perf_counter(), min(start + batch_size, item_count)
        yield slice(start, stop)
        progress.advance(stop - start)
        growth_factor = min(4.0, _TARGET_BATCH_SECONDS / max(perf_counter() - start_time, 1e-6))
        start, batch_size = stop, min(_MAX_BATCH_SIZE, max(4, int(batch_size * growth_factor)))


def make_silent_progress(progress: Progress) -> Progress:
    """Return a `Progress` for a subtask, which forwards cancellation but hides its stages."""
    return Progress(cancelled=progress.cancelled)


@dataclass(frozen=True)
class PredictionBatch:
    """For each text, the predicted label index and the probability of each label.

    The predicted label need not be the most probable: the cost matrix favors rare and nearby
    labels.
    """

    labels: IntArray
    probabilities: FloatArray

    @property
    def confidence(self) -> FloatArray:
        """The probability of each text's predicted label."""
        return self.probabilities[np.arange(len(self.labels)), self.labels]


@dataclass(frozen=True)
class FitResult:
    """The output of a method's `fit`.

    `balanced_counts` is the size of each class after balancing. `notes` are shown to the user.
    """

    weights: Weights
    balanced_counts: IntArray
    trials: tuple[CandidateResult, ...] = ()
    notes: tuple[str, ...] = ()
    english_only: bool = False
    history: TrainingHistory | None = None


class Predictor(Protocol):
    """The interface of every loaded model, including the starters."""

    @property
    def pretraining_keys(self) -> IntArray:
        """Duplicate keys of training texts outside the model's own dataset, such as a starter's."""

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        """Predict the labels of one or more raw texts of any length."""


class RemappedPredictor:
    """Maps a predictor's output from `trained_task` to `current_task`, after renames and merges."""

    def __init__(self, predictor: Predictor, trained_task: Task, current_task: Task) -> None:
        self.pretraining_keys = predictor.pretraining_keys
        self._predictor = predictor
        original_names = [(label.origins or [label.name])[0] for label in trained_task.labels]
        current_labels = [
            current_task.find_label_by_origin(name) or current_task.get_label(name)
            for name in original_names
        ]
        self._label_mapping = np.array(
            [current_task.labels.index(label) for label in current_labels]
        )
        self._merge_matrix = np.eye(len(current_task.labels))[self._label_mapping]

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        """Predict in the current labels, summing the probabilities of merged labels."""
        predictions = self._predictor.predict(texts)
        return PredictionBatch(
            self._label_mapping[predictions.labels], predictions.probabilities @ self._merge_matrix
        )


def predict_in_batches(
    predictor: Predictor, texts: Sequence[str], progress: Progress
) -> PredictionBatch:
    """Predict `texts` in batches, advancing the stage of `progress` that the caller started."""
    batch_predictions = [
        predictor.predict(texts[batch]) for batch in iter_batches(len(texts), progress)
    ]
    return PredictionBatch(
        np.concatenate([predictions.labels for predictions in batch_predictions]),
        np.concatenate([predictions.probabilities for predictions in batch_predictions]),
    )
