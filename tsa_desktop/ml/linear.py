"""Ridge classifiers over n-grams or embeddings, and their cross-validation."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask, Matrix, Weights
from tsa_desktop.ml.balancing import BalancedSamples, balance_classes, compute_balanced_counts
from tsa_desktop.ml.calibration import fit_calibration
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.encoder import Encoder
from tsa_desktop.ml.features import NgramVocabulary, TextFeatures
from tsa_desktop.ml.splits import make_stratified_folds

_TOLERANCE = 0.01
_MAX_ITERATIONS = 100

_NGRAM_PENALTIES = (20.0, 2.0)
_EMBEDDING_PENALTIES = (20.0, 2.0, 0.2)
# In an ordered task, the target value of the labels adjacent to the true one.
_ORDINAL_SMOOTHING = 0.5
_LEXICON_WEIGHT = 0.7
_TARGET_VALIDATION_ROWS = 2500


def fit_ridge(
    features: Matrix,
    balanced: BalancedSamples,
    targets: FloatArray,
    penalty: float,
    progress: Progress,
) -> FloatArray:
    """Return a column of ridge coefficients per class, with the intercept in the last row.

    `targets` has a row of target scores per label. The solver is conjugate gradients for all
    classes at once. It multiplies by the mixing matrix, so the balanced rows are never
    materialized.
    """
    mixing_matrix = balanced.mixing_matrix
    row_targets = targets[balanced.labels].astype(np.float32)
    sample_weights = (
        np.ones(len(row_targets)) if balanced.sample_weights is None else balanced.sample_weights
    )
    weighted_mixing = sparse.diags_array(sample_weights.astype(np.float32)) @ mixing_matrix
    row_fractions = weighted_mixing.sum(axis=0) / np.float32(len(row_targets))
    feature_mean = row_fractions @ features
    target_mean = (sample_weights @ row_targets / len(row_targets)).astype(np.float32)
    mixing_gram = sparse.csr_array(mixing_matrix.T @ weighted_mixing)
    residual = features.T @ (weighted_mixing.T @ (row_targets - target_mean))
    weights, direction = np.zeros_like(residual), residual.copy()
    squared_norms = _dot_columns(residual, residual)
    threshold = squared_norms.max() * _TOLERANCE**2
    for _ in range(_MAX_ITERATIONS):
        if squared_norms.max() <= threshold:
            break
        progress.raise_if_cancelled()
        hessian_product = features.T @ (
            mixing_gram @ (features @ direction - feature_mean @ direction)
        )
        hessian_product += penalty * direction
        step_sizes = _divide_or_zero(squared_norms, _dot_columns(direction, hessian_product))
        weights += step_sizes * direction
        residual -= step_sizes * hessian_product
        squared_norms, previous_norms = _dot_columns(residual, residual), squared_norms
        direction = residual + _divide_or_zero(squared_norms, previous_norms) * direction
    return np.vstack([weights, target_mean - feature_mean @ weights])


def compute_ridge_scores(features: Matrix, coefficients: FloatArray) -> FloatArray:
    """Apply linear `coefficients`, whose last row is the intercept, to `features`."""
    scores: FloatArray = features @ coefficients[:-1] + coefficients[-1]
    return scores


def _dot_columns(left: FloatArray, right: FloatArray) -> FloatArray:
    products: FloatArray = (left.T @ right).diagonal()
    return products


def _divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    ratios: FloatArray = np.divide(
        numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0
    )
    return ratios


def build_soft_targets(task: Task, smoothing: float = _ORDINAL_SMOOTHING) -> FloatArray:
    """Return a row of target scores for each true label of `task`.

    In an ordered task the target decays by the factor `smoothing` per step from the true label.
    Otherwise the rows are one-hot.
    """
    if not task.ordered:
        return np.eye(len(task.labels))
    label_indices = np.arange(len(task.labels))
    targets: FloatArray = smoothing ** np.abs(label_indices[:, None] - label_indices)
    return targets


@dataclass(frozen=True)
class FeatureSpec:
    """The input of a linear model: embeddings from `encoder`, or n-grams if it is None."""

    encoder: Encoder | None
    use_lexicons: bool = True

    def build_matrix(self, features: TextFeatures, weights: Weights) -> Matrix:
        """Return the feature matrix. For n-grams, `weights` supplies the fitted vocabulary."""
        lexicon_blocks = [features.lexicon_scores * _LEXICON_WEIGHT] if self.use_lexicons else []
        if self.encoder:
            return np.hstack([features.compute_embeddings(self.encoder), *lexicon_blocks])
        ngrams = NgramVocabulary(weights["columns"], weights["rarity"]).transform(
            features.ngram_counts
        )
        return sparse.hstack([ngrams, *map(sparse.csr_array, lexicon_blocks)], format="csr")

    def compute_scores(self, features: TextFeatures, weights: Weights) -> FloatArray:
        """Return the class scores of the ridge model in `weights`."""
        return compute_ridge_scores(self.build_matrix(features, weights), weights["coefficients"])


class LinearTrainer:
    """Cross-validates and fits linear models on one dataset with fixed folds.

    Only rows in `eligible_mask` are used for validation. Folds are added until 2,500 rows are
    covered, so a large dataset needs only one.
    """

    def __init__(
        self, dataset: Dataset, eligible_mask: Mask, balancing: str, seed: int, progress: Progress
    ) -> None:
        self.dataset = dataset
        self.features = TextFeatures(dataset.texts, progress)
        self._balancing, self.uses_balancing = balancing, balancing != "none"
        self._seed, self._progress = seed, progress
        self._targets = build_soft_targets(dataset.task)
        self._folds: list[Mask] = []
        self.validation_mask = np.zeros_like(eligible_mask)
        fold_count = 5 if len(dataset) < 1000 else 3
        for fold in make_stratified_folds(dataset.labels, dataset.groups, fold_count, seed):
            if (
                self.validation_mask.sum() < _TARGET_VALIDATION_ROWS
                and (fold & eligible_mask).any()
            ):
                self._folds.append(fold)
                self.validation_mask |= fold & eligible_mask
        self.validation_labels = dataset.labels[self.validation_mask]

    @property
    def balanced_counts(self) -> IntArray:
        """The size of each class after balancing."""
        return compute_balanced_counts(self._balancing, self.dataset.class_counts)

    def cross_validate(self, spec: FeatureSpec) -> tuple[FloatArray, float]:
        """Return the out-of-fold scores of the validation rows, and the best L2 penalty."""
        is_small_dataset = len(self._folds) > 3
        penalties = list(_EMBEDDING_PENALTIES if spec.encoder else _NGRAM_PENALTIES)
        shape = len(self.dataset), len(self.dataset.task.labels)
        scores = {penalty: np.zeros(shape) for penalty in penalties}
        scored_mask = np.zeros_like(self.validation_mask)
        for fold in self._folds:
            matrix, models = self._fit_rows(spec, ~fold, penalties)
            for penalty, weights in zip(penalties, models, strict=True):
                scores[penalty][fold] = compute_ridge_scores(matrix[fold], weights["coefficients"])
            scored_mask |= fold & self.validation_mask
            if len(penalties) > 1 and (not is_small_dataset or fold is self._folds[-1]):
                losses = [
                    self._compute_log_loss(scores[penalty], scored_mask) for penalty in penalties
                ]
                penalties = [penalties[np.argmin(losses)]]
        return scores[penalties[0]][self.validation_mask], penalties[0]

    def fit(self, spec: FeatureSpec, penalty: float) -> Weights:
        """Fit a model with L2 `penalty` on all rows, and return its weights."""
        return self._fit_rows(spec, np.ones_like(self.validation_mask), [penalty])[1][0]

    def _compute_log_loss(self, scores: FloatArray, mask: Mask) -> float:
        return fit_calibration(
            [scores[mask]], self.dataset.labels[mask], self.dataset.class_counts
        ).loss

    def _fit_rows(
        self, spec: FeatureSpec, train_mask: Mask, penalties: list[float]
    ) -> tuple[Matrix, list[Weights]]:
        """Return the feature matrix of all rows, and a model for each of `penalties`.

        The vocabulary, SMOTE and the models are fitted on the rows in `train_mask` only.
        """
        weights: Weights = {}
        if spec.encoder is None:
            vocabulary = NgramVocabulary.from_counts(self.features.ngram_counts[train_mask])
            weights = {"columns": vocabulary.columns, "rarity": vocabulary.idf}
        matrix = spec.build_matrix(self.features, weights)
        train_matrix, labels = matrix[train_mask], self.dataset.labels[train_mask]
        kind = "embeddings" if spec.encoder else "n-grams"
        self._progress.start_stage(
            f"Training on {kind}" if train_mask.all() else f"Cross-validating {kind}"
        )
        balanced = balance_classes(
            self._balancing, train_matrix, labels, self._seed, self._progress
        )
        solutions = (
            fit_ridge(train_matrix, balanced, self._targets, penalty, self._progress)
            for penalty in penalties
        )
        return matrix, [weights | {"coefficients": coefficients} for coefficients in solutions]
