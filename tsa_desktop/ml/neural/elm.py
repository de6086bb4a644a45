"""An extreme learning machine (ELM) autoencoder with a ridge readout, solved in closed form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, Weights

_BATCH_SIZE = 5000


@dataclass(frozen=True)
class ElmSamples:
    """Standardized feature rows, with their target scores and optional sample weights."""

    features: FloatArray
    targets: FloatArray
    sample_weights: FloatArray | None = None


def solve_output_weights(
    hidden_layer: Callable[[FloatArray], FloatArray],
    samples: ElmSamples,
    targets: FloatArray,
    penalty: float,
    progress: Progress,
) -> FloatArray:
    """Return the β that minimizes the mean of |Hβ − T|² plus `penalty` |β|².

    H is `hidden_layer` applied to the features, computed in batches to bound memory, and T is
    `targets`. As `penalty` approaches 0, β approaches the pseudoinverse solution H†T.
    """
    row_count = len(targets)
    sample_weights = (
        np.ones(row_count) if samples.sample_weights is None else samples.sample_weights
    )

    def iter_batch_products() -> Iterator[FloatArray]:
        for start in range(0, row_count, _BATCH_SIZE):
            progress.raise_if_cancelled()
            batch = slice(start, start + _BATCH_SIZE)
            sqrt_weights = np.sqrt(sample_weights[batch, None] / row_count)
            activations = hidden_layer(samples.features[batch]) * sqrt_weights
            yield np.hstack(
                [activations.T @ activations, activations.T @ (targets[batch] * sqrt_weights)]
            )

    normal_equations = np.asarray(sum(iter_batch_products()))
    hidden_size = len(normal_equations)
    beta: FloatArray = solve(
        normal_equations[:, :hidden_size] + penalty * np.eye(hidden_size),
        normal_equations[:, hidden_size:],
        assume_a="pos",
    )
    return beta


def fit_elm(
    samples: ElmSamples, hidden_size: int, penalty: float, seed: int, progress: Progress
) -> Weights:
    """Fit an ELM autoencoder with `hidden_size` units, and a readout for the samples' targets.

    β is solved to reconstruct the input from a random hidden layer. Its transpose is the encoder.
    """
    rng, feature_count = np.random.default_rng(seed), samples.features.shape[1]
    orthogonal = np.linalg.qr(
        rng.normal(size=(max(hidden_size, feature_count), min(hidden_size, feature_count)))
    )[0]
    projection = orthogonal.T if hidden_size > feature_count else orthogonal
    projection = (projection / np.linalg.norm(projection, axis=0)).astype(np.float32)
    bias = rng.uniform(-1, 1, hidden_size).astype(np.float32)
    beta = solve_output_weights(
        lambda features: expit(features @ projection + bias),
        samples,
        samples.features,
        penalty,
        progress,
    )
    # Normalize, so that the penalty does not also determine how far the sigmoid saturates.
    encoder = beta.T / np.linalg.norm(beta, axis=1).clip(1e-9)
    weights: Weights = {"encoder": encoder.astype(np.float32), "bias": bias}
    readout = solve_output_weights(
        lambda features: _encode_features(features, weights),
        samples,
        samples.targets,
        penalty,
        progress,
    )
    return weights | {"readout": readout}


def compute_elm_scores(features: FloatArray, weights: Weights) -> FloatArray:
    """Return the class scores of `features` under the `weights` from `fit_elm`."""
    scores: FloatArray = _encode_features(features, weights) @ weights["readout"]
    return scores


def _encode_features(features: FloatArray, weights: Weights) -> FloatArray:
    activations = expit(features @ weights["encoder"] + weights["bias"])
    return np.hstack([activations, np.ones_like(activations[:, :1])])
