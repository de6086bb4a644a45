"""Ensembles: the calibrated sum of the scores of one or more components."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from tsa_desktop.ml.arrays import (
    FloatArray,
    IntArray,
    Mask,
    Weights,
    extract_weights,
    prefix_weights,
)
from tsa_desktop.ml.calibration import (
    Calibration,
    build_cost_matrix,
    fit_calibration,
    select_min_cost_labels,
)
from tsa_desktop.ml.dataset import Dataset
from tsa_desktop.ml.features import TextFeatures
from tsa_desktop.ml.predictor import NO_PRETRAINING_KEYS, PredictionBatch


class EnsembleComponent(Protocol):
    """A model whose class scores contribute to an ensemble."""

    def compute_scores(self, features: TextFeatures, weights: Weights) -> FloatArray:
        """Return a score per text and class, given the component's own `weights`."""


class ValidationSplit(Protocol):
    """A dataset whose rows in `validation_mask` are scored by models that did not train on them."""

    dataset: Dataset
    validation_mask: Mask
    validation_labels: IntArray
    uses_balancing: bool


class Ensemble:
    """A predictor that calibrates its components' scores and selects the minimum-cost label.

    Each component's tensors are prefixed with its name, as in "ngrams.coefficients".
    """

    def __init__(
        self,
        components: Mapping[str, EnsembleComponent],
        weights: Weights,
        pretraining_keys: IntArray = NO_PRETRAINING_KEYS,
    ) -> None:
        self.pretraining_keys = pretraining_keys
        self._components = [
            (component, extract_weights(name, weights)) for name, component in components.items()
        ]
        mixing_weights = np.concatenate(
            [component_weights["share"] for _, component_weights in self._components]
        )
        self._calibration = Calibration(mixing_weights, weights["bias"])
        self._costs = weights["costs"]

    def predict(self, texts: Sequence[str]) -> PredictionBatch:
        """Return the minimum-cost label and the calibrated probabilities of each text."""
        features = TextFeatures(texts)
        scores = [
            component.compute_scores(features, component_weights)
            for component, component_weights in self._components
        ]
        probabilities = self._calibration.predict_proba(scores)
        return PredictionBatch(select_min_cost_labels(probabilities, self._costs), probabilities)


class EnsembleCandidate:
    """An ensemble calibrated on validation scores, before its components are fitted on all rows."""

    def __init__(self, split: ValidationSplit, scores: Mapping[str, FloatArray]) -> None:
        class_counts, score_arrays = split.dataset.class_counts, list(scores.values())
        self.component_names = tuple(scores)
        self.calibration = fit_calibration(score_arrays, split.validation_labels, class_counts)
        probabilities = self.calibration.predict_proba(score_arrays)
        # Model-selected tweets overrepresent rare labels, so estimate the priors from the other
        # tweets.
        unbiased_mask = ~np.isin(
            split.dataset.duplicate_keys[split.validation_mask], split.dataset.model_selected_keys
        )
        class_priors = (
            probabilities[unbiased_mask].mean(axis=0)
            if 0 < unbiased_mask.mean() < 1
            else class_counts / class_counts.sum()
        )
        self._costs = build_cost_matrix(
            class_priors, split.dataset.task.ordered, split.uses_balancing
        )
        self.predicted_labels = select_min_cost_labels(probabilities, self._costs)

    def build_weights(self, fitted_weights: Mapping[str, Weights]) -> Weights:
        """Combine the calibration and each component's `fitted_weights` for `Ensemble`."""
        weights = {"bias": self.calibration.bias, "costs": self._costs}
        for name, mixing_weight in zip(self.component_names, self.calibration.weights, strict=True):
            component_weights = fitted_weights.get(name, {}) | {"share": np.array([mixing_weight])}
            weights |= prefix_weights(name, component_weights)
        return weights
