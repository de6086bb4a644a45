"""Train/test splits, cross-validation folds and samples.

All are stratified by label, and keep each group of near duplicates on one side.
"""

import numpy as np

from tsa_desktop.domain.models import MAX_TRAINING_ROWS
from tsa_desktop.ml.arrays import IntArray, Mask
from tsa_desktop.ml.dataset import Dataset, ProjectDataset

DEFAULT_TEST_FRACTION = 0.2
# Training also needs some randomly selected tweets, however many a model selected.
_MAX_UNBIASED_TEST_FRACTION = 0.7


def select_test_rows(
    project_dataset: ProjectDataset, seed: int, test_fraction: float = DEFAULT_TEST_FRACTION
) -> Mask:
    """Return the test mask of a train/test split, like a grouped, stratified `train_test_split`.

    About `test_fraction` of the texts are drawn, from the unbiased rows only. A class of one or two
    groups contributes none.
    """
    dataset, unbiased_mask = project_dataset.dataset, project_dataset.unbiased_mask
    test_fraction = min(
        max(_MAX_UNBIASED_TEST_FRACTION, test_fraction),
        test_fraction * len(unbiased_mask) / max(int(unbiased_mask.sum()), 1),
    )
    groups = dataset.groups[unbiased_mask]
    ranks, class_sizes = _rank_within_class(dataset.labels[unbiased_mask], groups, seed)
    is_test = (ranks < np.round(test_fraction * class_sizes)) & (class_sizes > 2)
    return np.isin(dataset.groups, groups[is_test])


def make_stratified_folds(
    labels: IntArray, groups: IntArray, fold_count: int, seed: int
) -> list[Mask]:
    """Return a row mask for each of up to `fold_count` folds, keeping equal `groups` together.

    Groups are assigned round-robin, with each class starting where the previous one ended.
    """
    ranks, _ = _rank_within_class(labels, groups, seed + 1)
    _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    fold_by_group = np.empty(len(first_rows), dtype=np.intp)
    fold_by_group[np.lexsort((ranks[first_rows], labels[first_rows]))] = (
        np.arange(len(first_rows)) % fold_count
    )
    return [
        fold_by_group[group_indices] == fold for fold in range(min(fold_count, len(first_rows)))
    ]


def sample_stratified(labels: IntArray, groups: IntArray, fraction: float, seed: int) -> Mask:
    """Return a mask of `fraction` of each class's groups, and at least one group per class.

    For a given `seed`, a larger sample contains every smaller one.
    """
    ranks, class_sizes = _rank_within_class(labels, groups, seed + 2)
    mask: Mask = ranks < np.maximum(np.round(fraction * class_sizes), 1)
    return mask


def limit_dataset_size(dataset: Dataset, seed: int) -> Dataset:
    """Return `dataset`, or a stratified sample if it exceeds the row limit that bounds memory."""
    fraction = MAX_TRAINING_ROWS / len(dataset)
    return (
        dataset
        if fraction >= 1
        else dataset.select_rows(sample_stratified(dataset.labels, dataset.groups, fraction, seed))
    )


def _rank_within_class(labels: IntArray, groups: IntArray, seed: int) -> tuple[IntArray, IntArray]:
    """Return each row's pseudorandom rank among its class's groups, and that class's group count.

    The order depends only on the group key and `seed`, so few tweets change sides as more are
    labelled. A group with mixed labels takes the label of its first row.
    """
    unique_groups, first_rows, group_indices = np.unique(
        groups, return_index=True, return_inverse=True
    )
    hashes = unique_groups.astype(np.uint64) ^ np.random.default_rng(seed).integers(
        2**64, dtype=np.uint64
    )
    hashes = (hashes ^ (hashes >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    classes = labels[first_rows]
    order = np.lexsort((hashes, classes))
    ranks = np.empty(len(unique_groups), dtype=np.intp)
    ranks[order] = np.arange(len(unique_groups)) - np.searchsorted(classes[order], classes[order])
    return ranks[group_indices], np.bincount(classes)[classes][group_indices]
