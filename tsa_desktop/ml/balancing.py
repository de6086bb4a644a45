"""Class balancing of a training set, by SMOTE or by class weights."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np
from scipy import sparse

from tsa_desktop.domain.settings import CLASS_WEIGHTS, SMOTE
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Matrix

_NEIGHBOR_COUNT = 5
_DISTANCE_BATCH_SIZE = 500
_MAX_PARTITION_SIZE = 4000
_DENSE_COLUMN_FRACTION = 0.03


@dataclass(frozen=True)
class BalancedSamples:
    """A balanced training set, whose rows are `mixing_matrix @ features` and have `labels`.

    Each SMOTE sample interpolates between two real rows. Storing the coefficients instead of the
    samples lets a linear model train on all of them in the time and memory of the real rows.
    `sample_weights` is set only when balancing by class weights.
    """

    mixing_matrix: Matrix
    labels: IntArray
    sample_weights: FloatArray | None = None


def balance_classes(
    strategy: str, features: Matrix, labels: IntArray, seed: int, progress: Progress
) -> BalancedSamples:
    """Balance the classes by `strategy`, which is SMOTE, class weights or "none"."""
    if strategy == SMOTE:
        return oversample_smote(features, labels, seed, progress)
    return replace(
        _build_identity_samples(labels),
        sample_weights=compute_sample_weights(labels) if strategy == CLASS_WEIGHTS else None,
    )


def compute_sample_weights(labels: IntArray) -> FloatArray:
    """Return a weight per row that gives every class the same total weight. The mean is 1."""
    class_counts = np.bincount(labels)
    weights: FloatArray = len(labels) / np.count_nonzero(class_counts) / class_counts[labels]
    return weights


def compute_balanced_counts(strategy: str, class_counts: IntArray) -> IntArray:
    """Return the size of each class after balancing by `strategy`. Only SMOTE adds rows."""
    return np.where(class_counts > 0, class_counts.max(), 0) if strategy == SMOTE else class_counts


def _build_identity_samples(labels: IntArray) -> BalancedSamples:
    """Return samples that contain each row once, without oversampling or weights."""
    return BalancedSamples(sparse.eye_array(len(labels), format="csr", dtype=np.float32), labels)


def oversample_smote(
    features: Matrix, labels: IntArray, seed: int, progress: Progress
) -> BalancedSamples:
    """Oversample every class to the size of the largest, using SMOTE.

    The row of a single-row class has no neighbor, so it is repeated.
    """
    from imblearn import over_sampling

    identity = _build_identity_samples(labels).mixing_matrix
    class_counts = np.bincount(labels)
    majority_count = int(class_counts.max())
    mixing_blocks, label_blocks = [identity], [labels]
    for label in np.flatnonzero((class_counts > 0) & (class_counts < majority_count)):
        rows = np.flatnonzero(labels == label)
        neighbors = _PrecomputedNeighbors(_find_neighbors(features[rows], progress))
        sampler = over_sampling.SMOTE(
            sampling_strategy={label: majority_count}, random_state=seed, k_neighbors=neighbors
        )
        resampled, resampled_labels = sampler.fit_resample(identity, labels)
        mixing_blocks.append(resampled[len(labels) :])
        label_blocks.append(resampled_labels[len(labels) :])
    return BalancedSamples(sparse.vstack(mixing_blocks, format="csr"), np.concatenate(label_blocks))


def _find_neighbors(features: Matrix, progress: Progress) -> IntArray:
    """Return each row's nearest neighbors. Search is quadratic, so partition a large class."""
    partition_count = ceil(features.shape[0] / _MAX_PARTITION_SIZE)
    neighbors = np.concatenate(
        [
            _find_exact_neighbors(features[i::partition_count], progress) * partition_count + i
            for i in range(partition_count)
        ]
    )
    row_indices = np.concatenate(
        [np.arange(i, features.shape[0], partition_count) for i in range(partition_count)]
    )
    return neighbors[np.argsort(row_indices)]


def _find_exact_neighbors(features: Matrix, progress: Progress) -> IntArray:
    """Return the indices of each row's nearest other rows, by Euclidean distance.

    Sparse products are slow on frequently nonzero columns, so those are multiplied as dense arrays.
    """
    row_count = features.shape[0]
    neighbor_count = max(1, min(_NEIGHBOR_COUNT, row_count - 1))
    squared_norms = (features * features).sum(axis=1)
    dense_part, sparse_part = features, sparse.csr_array((row_count, 1), dtype=np.float32)
    if sparse.issparse(features):
        is_frequent = (
            np.bincount(features.indices, minlength=features.shape[1])
            > row_count * _DENSE_COLUMN_FRACTION + 2
        )
        dense_part, sparse_part = features[:, is_frequent].toarray(), features[:, ~is_frequent]
    sparse_transposed = sparse_part.T.tocsr()
    neighbor_blocks = []
    for start in range(0, row_count, _DISTANCE_BATCH_SIZE):
        progress.raise_if_cancelled()
        block = slice(start, start + _DISTANCE_BATCH_SIZE)
        distances = squared_norms - 2 * (
            dense_part[block] @ dense_part.T + (sparse_part[block] @ sparse_transposed).toarray()
        )
        np.fill_diagonal(distances[:, start:], np.inf)
        neighbor_blocks.append(
            np.sort(np.argpartition(distances, neighbor_count - 1)[:, :neighbor_count])
        )
    return np.concatenate(neighbor_blocks)


class _PrecomputedNeighbors:
    """Adapter that gives precomputed neighbors the estimator interface that SMOTE requires."""

    def __init__(self, neighbors: IntArray) -> None:
        self._neighbors = neighbors

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, features: Matrix) -> Self:
        return self

    def kneighbors(self, features: Matrix, **options: Any) -> IntArray:
        return np.column_stack([np.arange(len(self._neighbors)), self._neighbors])

    kneighbors_graph = kneighbors
