"""Training, cross-validation and calibration of classifiers on a feature matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy import sparse

from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Mask, Matrix, Weights
from tsa_desktop.ml.balancing import balance_classes
from tsa_desktop.ml.calibration import LOGIT_SCALE, Calibration, fit_calibration
from tsa_desktop.ml.classical.classifiers import CLASSIFIERS, FitContext, Hyperparameters, Scorer
from tsa_desktop.ml.classical.representation import Vectorizer, convert_to_float32
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.predictor import PredictionBatch
from tsa_desktop.ml.splits import make_stratified_folds

FOLD_COUNT = 5
_TARGET_VALIDATION_ROWS = 1000
_MAX_LOGIT_GAP = 30.0


@dataclass(frozen=True)
class ClassifierTrainer:
    """Cross-validates and fits classifiers on feature matrices of `dataset`."""

    dataset: Dataset
    balancing: str
    hyperparameters: Hyperparameters
    seed: int
    progress: Progress

    def build_fit_function(
        self, features: Matrix, train_mask: Mask | None = None
    ) -> Callable[[str], Weights]:
        """Balance the rows in `train_mask` (default: all) once, for fitting several classifiers.

        The returned function takes a classifier's name and returns its fitted weights.
        """
        train_mask = np.ones(len(self.dataset), dtype=bool) if train_mask is None else train_mask
        classes, labels = np.unique(self.dataset.labels[train_mask], return_inverse=True)
        train_features = (
            sparse.csr_array(features[train_mask])
            if sparse.issparse(features)
            else features[train_mask]
        )
        balanced = balance_classes(self.balancing, train_features, labels, self.seed, self.progress)
        balanced_features = convert_to_float32(balanced.mixing_matrix @ train_features)
        context = FitContext(
            balanced_features,
            balanced.labels,
            balanced.sample_weights,
            self.hyperparameters,
            self.seed,
            self.progress,
        )

        def fit_classifier(name: str) -> Weights:
            self.progress.raise_if_cancelled()
            weights = CLASSIFIERS[name].fit(context) if len(classes) > 1 else {}
            return weights | {"classes": classes}

        return fit_classifier

    def make_folds(self) -> list[Mask]:
        """Return a row mask for each cross-validation fold."""
        return make_stratified_folds(
            self.dataset.labels, self.dataset.groups, FOLD_COUNT, self.seed
        )

    def select_validation_folds(self) -> list[Mask]:
        """Return as many of the folds as are needed to reach about 1,000 validation rows."""
        folds = self.make_folds()
        return folds[: ceil(_TARGET_VALIDATION_ROWS / int(folds[0].sum()))]

    def cross_validate(
        self, names: Sequence[str], features: Matrix
    ) -> tuple[IntArray, list[FloatArray]]:
        """Return the validation rows' true labels, and each classifier's out-of-fold scores."""
        folds, class_count = self.select_validation_folds(), len(self.dataset.task.labels)
        self.progress.start_stage("Cross-validating", len(folds) * len(names))
        scores: list[list[FloatArray]] = [[] for _ in names]
        for fold in folds:
            fit_classifier = self.build_fit_function(features, ~fold)
            for name, fold_scores in zip(names, scores, strict=True):
                scorer = load_scorer(name, fit_classifier(name), features.shape[1], class_count)
                fold_scores.append(scorer(features[fold]))
                self.progress.advance()
        true_labels = np.concatenate([self.dataset.labels[fold] for fold in folds])
        return true_labels, [np.concatenate(fold_scores) for fold_scores in scores]

    def fit_calibrated(
        self, name: str, features: Matrix, true_labels: IntArray, scores: FloatArray
    ) -> Weights:
        """Fit classifier `name` on all rows, and calibrate it on out-of-fold `scores`."""
        self.progress.start_stage("Training on all the labels")
        calibration = fit_calibration(
            [scores * LOGIT_SCALE], true_labels, self.dataset.class_counts
        )
        return self.build_fit_function(features)(name) | {
            "share": calibration.weights,
            "bias": calibration.bias,
        }


def load_scorer(name: str, weights: Weights, feature_count: int, class_count: int) -> Scorer:
    """Return a function that gives logits relative to the top class, for all `class_count` labels.

    A label that was absent from the training set gets the lowest score.
    """
    classes = weights["classes"]
    base_scorer = (
        CLASSIFIERS[name].load_scorer(weights, feature_count) if len(classes) > 1 else None
    )

    def compute_scores(features: Matrix) -> FloatArray:
        raw_scores = base_scorer(features) if base_scorer else np.zeros((features.shape[0], 1))
        # tanh bounds the gaps without the ties that clipping would create.
        gaps = _MAX_LOGIT_GAP * np.tanh(
            (raw_scores - raw_scores.max(axis=1, keepdims=True)) / _MAX_LOGIT_GAP
        )
        scores: FloatArray = np.repeat(gaps.min(axis=1, keepdims=True) - 1, class_count, axis=1)
        scores[:, classes] = gaps
        return scores

    return compute_scores


class ClassifierPredictor:
    """Predicts the top-scoring label, as the papers do, with calibrated probabilities."""

    def __init__(self, vectorizer: Vectorizer, scorer: Scorer, weights: Weights) -> None:
        self.pretraining_keys = vectorizer.pretraining_keys
        self._vectorizer, self._scorer = vectorizer, scorer
        self._calibration = Calibration(weights["share"], weights["bias"])

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        """Return the top-scoring label and the calibrated probabilities of each text."""
        scores = self._scorer(self._vectorizer.transform(texts))
        return PredictionBatch(
            scores.argmax(axis=1), self._calibration.predict_proba([scores * LOGIT_SCALE])
        )
