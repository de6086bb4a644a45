"""Neural training: optimizers, the state of a run, and the training loop.

The loop supports validation, early stopping, a time budget and cancellation.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import ceil, isfinite
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.neural_settings import NeuralSettings
from tsa_desktop.domain.settings import CLASS_WEIGHTS, SMOTE
from tsa_desktop.domain.training_history import EpochMetrics, TrainingHistory
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask, Weights
from tsa_desktop.ml.balancing import compute_balanced_counts, compute_sample_weights
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.ensemble import Ensemble, EnsembleCandidate
from tsa_desktop.ml.features import TextFeatures
from tsa_desktop.ml.linear import build_soft_targets
from tsa_desktop.ml.neural.batching import (
    DEVICE,
    NetworkInputs,
    iter_sorted_batches,
    make_shuffled_batches,
)
from tsa_desktop.ml.predictor import NO_PRETRAINING_KEYS, FitResult, Predictor
from tsa_desktop.ml.splits import sample_stratified

# A word occurs in few batches, so embeddings need a higher learning rate than the other layers.
_EMBEDDING_RATE_MULTIPLIER = 20.0
_HEAD_LEARNING_RATE = 1e-3
_WARMUP_FRACTION = 0.06

# Maps row indices to their mean loss and accuracy.
Objective = Callable[[IntArray], tuple[Tensor, Tensor]]
# A small dataset gets smaller batches, or an epoch would have too few steps to learn from.
_MIN_STEPS_PER_EPOCH, _MIN_BATCH_SIZE = 12, 8
_MIN_LOSS_IMPROVEMENT = 0.002
# In an ordered task, the relative target weight of the labels adjacent to the true one.
_ORDINAL_SMOOTHING = 0.15

# A ninth of the training set, as in an 8:1:1 split, but more of a small set and less of a large
# one.
_VALIDATION_FRACTION = 1 / 9
_MAX_VALIDATION_FRACTION = 0.2
_MIN_VALIDATION_ROWS = 200
_MAX_VALIDATION_ROWS = 4000
_COMPONENT_NAME = "network"
_BALANCING_NOTES = {
    SMOTE: "The network was trained with class weights, and SMOTE then balanced its vectors.",
    CLASS_WEIGHTS: "The network was trained with class weights.",
    "none": "The network was trained without class weights or SMOTE.",
}


class OptimizerStep:
    """Backpropagates a loss, clips gradients, and steps the optimizers and scheduler."""

    def __init__(
        self,
        optimizers: Sequence[Optimizer],
        clipped_parameters: Sequence[Tensor],
        scheduler: LambdaLR | None = None,
    ) -> None:
        self.optimizers = optimizers
        self._clipped_parameters = clipped_parameters
        self.scheduler = scheduler

    def __call__(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._clipped_parameters, 1.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if self.scheduler:
            self.scheduler.step()


def build_adam(network: nn.Module, learning_rate: float, step_count: int) -> OptimizerStep:
    """Return Adam with a constant `learning_rate`. On a CPU, embeddings get sparse updates."""
    embeddings = [module for module in network.modules() if isinstance(module, nn.Embedding)]
    dense_parameters = [
        parameter
        for parameter in network.parameters()
        if all(parameter is not embedding.weight for embedding in embeddings)
    ]
    optimizers: list[Optimizer] = [torch.optim.Adam(dense_parameters, learning_rate, fused=True)]
    for embedding in embeddings:
        if embedding.weight.requires_grad:
            optimizer_class = torch.optim.SparseAdam if embedding.sparse else torch.optim.Adam
            optimizers.append(
                optimizer_class([embedding.weight], learning_rate * _EMBEDDING_RATE_MULTIPLIER)
            )
    return OptimizerStep(optimizers, dense_parameters)


def build_adamw_with_warmup(
    network: nn.Module, learning_rate: float, step_count: int
) -> OptimizerStep:
    """Return AdamW with warm-up and linear decay, for a pretrained `body` under a new `head`."""
    body_parameters, head_parameters = (
        list(network.get_submodule(name).parameters()) for name in ("body", "head")
    )
    parameter_groups: list[dict[str, Any]] = [
        {"params": body_parameters},
        {"params": head_parameters, "lr": _HEAD_LEARNING_RATE},
    ]
    optimizer = torch.optim.AdamW(parameter_groups, lr=learning_rate, betas=(0.9, 0.98), fused=True)
    scheduler = LambdaLR(
        optimizer,
        lambda step: min((step + 1) / (_WARMUP_FRACTION * step_count), 1 - step / step_count),
    )
    return OptimizerStep([optimizer], body_parameters, scheduler)


def select_validation_rows(dataset: Dataset, seed: int) -> Mask:
    """Return a stratified, group-aware validation mask, drawn from classes of over two rows."""
    row_count = len(dataset)
    fraction = min(
        max(_VALIDATION_FRACTION, _MIN_VALIDATION_ROWS / row_count),
        _MAX_VALIDATION_FRACTION,
        _MAX_VALIDATION_ROWS / row_count,
    )
    sample_mask = sample_stratified(dataset.labels, dataset.groups, fraction, seed)
    return np.isin(
        dataset.groups, dataset.groups[sample_mask & (dataset.class_counts[dataset.labels] > 2)]
    )


class TrainingRun:
    """The state of one neural training run: its validation split, time budget and history.

    If the dataset is too small to split, `train_rows` and `validation_rows` both hold every row.
    """

    def __init__(
        self, dataset: Dataset, settings: NeuralSettings, seed: int, progress: Progress
    ) -> None:
        self.dataset, self.settings, self.seed, self.progress = dataset, settings, seed, progress
        self.class_count = len(dataset.task.labels)
        self.uses_balancing = settings.balancing != "none"
        self.validation_mask = select_validation_rows(dataset, seed)
        metric_name = "accuracy" if dataset.has_human_labels else "agreement"
        self.history = TrainingHistory(device=DEVICE.type, measure=metric_name)
        self.notes = [_BALANCING_NOTES[settings.balancing]]
        if not self.validation_mask.any() or self.validation_mask.all():
            self.validation_mask[:] = True
            self.notes.append("The classes are too small to hold out any tweets for validation.")
        self.validation_rows = np.flatnonzero(self.validation_mask)
        self.train_rows = (
            self.validation_rows
            if self.validation_mask.all()
            else np.flatnonzero(~self.validation_mask)
        )
        self.validation_labels = dataset.labels[self.validation_rows]
        self._remaining_seconds, self._deadline = 60 * settings.minutes, np.inf
        torch.manual_seed(seed)

    @contextmanager
    def use_budget(self, fraction: float = 1.0) -> Iterator[None]:
        """Charge the block to the time budget, allowing it `fraction` of the remainder."""
        start_time = monotonic()
        self._deadline = start_time + fraction * self._remaining_seconds
        yield
        self._remaining_seconds -= monotonic() - start_time
        self._deadline = np.inf

    def check_deadline(self) -> bool:
        """Return whether the deadline has passed, and if so mark the history as cut short.

        Call this only when work remains, or a complete run would be marked too.
        """
        is_expired = monotonic() > self._deadline
        if is_expired:
            self.history = replace(self.history, cut_short=True)
        return is_expired

    def update_history(self, **changes: Any) -> None:
        """Apply `changes` to the fields of the history, and report it to `progress`."""
        self.history = replace(self.history, **changes)
        self.progress.send_update(self.history)

    def sample_rows(self, rows: IntArray, sample_size: int) -> IntArray:
        """Return a stratified sample of up to about `sample_size` of `rows`."""
        labels, groups = self.dataset.labels[rows], self.dataset.groups[rows]
        return rows[sample_stratified(labels, groups, sample_size / len(rows), self.seed + 1)]

    def predict_validation_labels(self, scores: FloatArray) -> IntArray:
        """Calibrate the validation `scores`, and return the labels that they predict."""
        return EnsembleCandidate(self, {_COMPONENT_NAME: scores}).predicted_labels

    def build_fit_result(self, weights: Weights, scores: FloatArray) -> FitResult:
        """Return `weights` with a calibration fitted on the held-out validation `scores`."""
        if self.history.cut_short:
            self.notes.append(
                f"The time budget of {self.settings.minutes:g} min cut training short, so this "
                "seed may not repeat the run."
            )
        return FitResult(
            weights | EnsembleCandidate(self, {_COMPONENT_NAME: scores}).build_weights({}),
            compute_balanced_counts(self.settings.balancing, self.dataset.class_counts),
            notes=tuple(self.notes),
            history=self.history,
        )


@dataclass(frozen=True)
class TrainingConfig:
    """Options for `train_network`.

    `stage` is the progress message. If it is empty, the caller's stage continues. The epochs are
    added to the run's history if `record_history`.
    """

    learning_rate: float
    batch_size: int
    epochs: int
    stage: str = ""
    record_history: bool = True
    build_optimizer: Callable[[nn.Module, float, int], OptimizerStep] = build_adam

    def compute_batch_size(self, row_count: int) -> int:
        """Return `batch_size`, reduced if `row_count` rows would give too few steps per epoch."""
        return min(self.batch_size, max(_MIN_BATCH_SIZE, row_count // _MIN_STEPS_PER_EPOCH))


def build_classification_objective(
    network: nn.Module, inputs: NetworkInputs, run: TrainingRun
) -> Objective:
    """Return a cross-entropy objective, with class weights if `run` uses balancing."""
    is_present = run.dataset.class_counts > 0
    soft_targets = build_soft_targets(run.dataset.task, _ORDINAL_SMOOTHING) * is_present
    soft_targets /= soft_targets.sum(axis=1, keepdims=True).clip(1e-9)
    targets = torch.as_tensor(soft_targets, dtype=torch.float32, device=DEVICE)
    labels = torch.as_tensor(run.dataset.labels, dtype=torch.long, device=DEVICE)
    weights = (
        compute_sample_weights(run.dataset.labels) if run.uses_balancing else np.ones(len(labels))
    )
    sample_weights = torch.as_tensor(weights, dtype=torch.float32, device=DEVICE)

    def compute_loss_and_accuracy(rows: IntArray) -> tuple[Tensor, Tensor]:
        logits = network(inputs.get_batch(rows))
        losses = nn.functional.cross_entropy(logits, targets[labels[rows]], reduction="none")
        accuracy = (logits.argmax(1) == labels[rows]).float().mean()
        return (losses * sample_weights[rows]).mean(), accuracy

    return compute_loss_and_accuracy


def train_network(
    network: nn.Module,
    objective: Objective,
    lengths: IntArray,
    config: TrainingConfig,
    run: TrainingRun,
    rows: IntArray | None = None,
) -> EpochMetrics:
    """Train `network` on `rows` (default: the training rows of `run`) with early stopping.

    Restore the weights of the epoch with the lowest validation loss, and return that epoch's
    metrics.
    """
    rows = run.train_rows if rows is None else rows
    batch_size, rng = config.compute_batch_size(len(rows)), np.random.default_rng(run.seed)
    step_count = config.epochs * ceil(len(rows) / batch_size)
    step = config.build_optimizer(network.to(DEVICE), config.learning_rate, step_count)
    if config.stage:
        run.progress.start_stage(config.stage, step_count)

    def train_epoch(batches: list[IntArray]) -> Iterable[tuple[int, Tensor, Tensor]]:
        network.train()
        for batch_index, indices in enumerate(batches):
            if batch_index and run.check_deadline():
                return
            loss, accuracy = objective(rows[indices])
            step(loss)
            run.progress.advance(1 if config.stage else 0)
            yield len(indices), loss.detach(), accuracy

    def validate_epoch() -> Iterable[tuple[int, Tensor, Tensor]]:
        network.eval()
        for indices in iter_sorted_batches(lengths[run.validation_rows]):
            run.progress.raise_if_cancelled()
            yield len(indices), *objective(run.validation_rows[indices])

    epochs: list[EpochMetrics] = []
    best_index, best_state, stale_epoch_count = 0, {}, 0
    while len(epochs) < config.epochs and stale_epoch_count < run.settings.patience:
        if epochs and run.check_deadline():
            break
        train_metrics = _average_batch_metrics(
            train_epoch(make_shuffled_batches(lengths[rows], batch_size, rng))
        )
        with torch.no_grad():
            epoch = EpochMetrics(*train_metrics, *_average_batch_metrics(validate_epoch()))
        if not isfinite(epoch.loss + epoch.validation_loss):
            break
        improvement = (
            epochs[best_index].validation_loss - epoch.validation_loss if epochs else np.inf
        )
        if improvement > 0:
            best_index = len(epochs)
            best_state = {
                name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()
            }
        stale_epoch_count = 0 if improvement > _MIN_LOSS_IMPROVEMENT else stale_epoch_count + 1
        epochs.append(epoch)
        if config.record_history:
            run.update_history(epochs=tuple(epochs), kept_epoch=best_index + 1)
    if not epochs:
        raise InvalidArgumentError(
            f"Training diverged at a learning rate of {config.learning_rate:g}. "
            "Use a lower learning rate."
        )
    network.load_state_dict(best_state)
    network.eval()
    return epochs[best_index]


def _average_batch_metrics(
    batch_metrics: Iterable[tuple[int, Tensor, Tensor]],
) -> tuple[float, float]:
    batch_sizes, losses, accuracies = zip(*batch_metrics, strict=True)
    loss, accuracy = (
        np.average(torch.stack(values).tolist(), weights=batch_sizes)
        for values in (losses, accuracies)
    )
    return round(float(loss), 5), round(float(accuracy), 5)


@torch.no_grad()
def compute_outputs(
    forward: Callable[..., Tensor],
    inputs: NetworkInputs,
    rows: IntArray | None = None,
    progress: Progress = NULL_PROGRESS,
) -> FloatArray:
    """Apply `forward`, a trained network or one of its methods, to `rows` (default: all)."""
    rows = np.arange(len(inputs.lengths)) if rows is None else rows
    batches, batch_outputs = list(iter_sorted_batches(inputs.lengths[rows])), []
    for indices in batches:
        progress.raise_if_cancelled()
        batch_outputs.append(forward(inputs.get_batch(rows[indices])).float().numpy(force=True))
    outputs: FloatArray = np.concatenate(batch_outputs)[np.concatenate(batches).argsort()]
    return outputs


@dataclass(frozen=True)
class _TextScorerComponent:
    """Adapts a function from texts to scores to the `EnsembleComponent` protocol."""

    score_texts: Callable[[Sequence[str]], FloatArray]

    def compute_scores(self, features: TextFeatures, weights: Weights) -> FloatArray:
        return self.score_texts(features.texts)


def build_calibrated_predictor(
    score_texts: Callable[[Sequence[str]], FloatArray],
    weights: Weights,
    pretraining_keys: IntArray = NO_PRETRAINING_KEYS,
) -> Predictor:
    """Return a predictor that applies the calibration from `build_fit_result` to `score_texts`."""
    return Ensemble({_COMPONENT_NAME: _TextScorerComponent(score_texts)}, weights, pretraining_keys)
