"""Probability calibration, and cost-sensitive label selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsa_desktop.ml.arrays import FloatArray, IntArray

# Scales logits to the range of scores that the prior below expects.
LOGIT_SCALE = 0.25
# The Gaussian prior on the weights and biases, which matters when there are few labels.
_PRIOR_WEIGHT, _MIN_WEIGHT = 4.0, 0.01
_WEIGHT_PRECISION = 0.1
_BIAS_PRECISION = 0.5
_ABSENT_CLASS_LOGIT = -1e4
_ORDINAL_RARITY_EXPONENT = 0.75
_NOMINAL_RARITY_EXPONENT = 0.5


@dataclass(frozen=True)
class Calibration:
    """A softmax calibrator with a weight per model and a bias per label.

    `loss` is the mean log loss on the data that it was fitted on.
    """

    weights: FloatArray
    bias: FloatArray
    loss: float = 0.0

    def predict_proba(self, scores: Sequence[FloatArray]) -> FloatArray:
        """Return class probabilities, given one array of `scores` per model."""
        return np.exp(_log_softmax(np.tensordot(self.weights, np.stack(scores), 1) + self.bias))


def fit_calibration(
    scores: Sequence[FloatArray], true_labels: IntArray, class_counts: IntArray
) -> Calibration:
    """Fit a calibrator on the out-of-fold `scores` of one or more models.

    A label whose entry in `class_counts` is 0 gets zero probability. The biases also restore the
    class priors, which SMOTE makes uniform.
    """
    from scipy.optimize import minimize

    stacked_scores, model_count = np.stack(scores).astype(float), len(scores)
    one_hot_labels = np.eye(len(class_counts))[true_labels]
    prior_bias = np.where(
        class_counts > 0, np.log(class_counts.clip(1) / class_counts.sum()), _ABSENT_CLASS_LOGIT
    )
    prior_mean = np.r_[np.full(model_count, _PRIOR_WEIGHT / model_count), prior_bias]
    prior_precision = np.r_[
        np.full(model_count, _WEIGHT_PRECISION), np.full(len(class_counts), _BIAS_PRECISION)
    ]

    def predict_log_proba(parameters: FloatArray) -> FloatArray:
        return _log_softmax(
            np.tensordot(parameters[:model_count], stacked_scores, 1) + parameters[model_count:]
        )

    def compute_loss_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities = predict_log_proba(parameters)
        prior_gradient = prior_precision * (parameters - prior_mean)
        residuals = np.exp(log_probabilities) - one_hot_labels
        gradient = (
            np.r_[np.tensordot(stacked_scores, residuals, 2), residuals.sum(axis=0)]
            + prior_gradient
        )
        prior_loss = prior_gradient @ (parameters - prior_mean) / 2
        return prior_loss - (log_probabilities * one_hot_labels).sum(), gradient

    bounds = [(_MIN_WEIGHT, None)] * model_count + [(None, None)] * len(class_counts)
    optimum = minimize(
        compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds, options={"ftol": 1e-7}
    ).x
    loss = -float((predict_log_proba(optimum) * one_hot_labels).sum()) / len(true_labels)
    return Calibration(optimum[:model_count], optimum[model_count:], loss)


def build_cost_matrix(class_priors: FloatArray, ordered: bool, balanced: bool) -> FloatArray:
    """Return the cost of each predicted label (rows) for each true label (columns).

    An error costs more with distance if `ordered`, and with the rarity of the true label if
    `balanced`. With uniform costs the most probable label would win, and a minority class would
    almost never be predicted. A label with a zero prior gets a prohibitive cost.
    """
    label_indices = np.arange(len(class_priors))
    distances = np.abs(label_indices[:, None] - label_indices)
    error_costs = np.where(distances > 0, 1 + distances if ordered else 1, 0)
    rarity_exponent = 0.0
    if balanced:
        rarity_exponent = _ORDINAL_RARITY_EXPONENT if ordered else _NOMINAL_RARITY_EXPONENT
    costs = error_costs * np.where(class_priors > 0, class_priors, 1) ** -rarity_exponent
    masked_costs: FloatArray = np.where(
        class_priors[:, None] > 0, costs, -_ABSENT_CLASS_LOGIT * costs.max()
    )
    return masked_costs


def select_min_cost_labels(probabilities: FloatArray, costs: FloatArray) -> IntArray:
    """Return the label with the lowest expected cost for each row of `probabilities`."""
    labels: IntArray = (probabilities @ costs.T).argmin(axis=1)
    return labels


def _log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probabilities: FloatArray = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return log_probabilities
