"""Assign a comparison's tweets to folds, and serialize its folds and predictions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from tsa_desktop.domain.comparisons import MAX_FOLDS, Comparison, Split
from tsa_desktop.domain.errors import (
    CorruptFileError,
    InvalidArgumentError,
    NotFoundError,
)
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.imports import ImportOptions
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.io.import_plan import read_labelled_texts
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import (
    FloatArray,
    IntArray,
    Mask,
    Weights,
    decode_strings,
    encode_strings,
)
from tsa_desktop.ml.dataset import Dataset, ProjectDataset
from tsa_desktop.ml.seen_texts import find_seen_rows
from tsa_desktop.ml.splits import make_stratified_folds, select_test_rows
from tsa_desktop.modeling.registry import serialize_weights
from tsa_desktop.store import comparisons
from tsa_desktop.store.connection import Store

# Fold numbers for a tweet that is never tested, and for one that the split cannot assign.
TRAIN_ONLY, _DROPPED = -1, -2

_TRAIN_SPLIT_NAMES = frozenset(("train", "training", "dev", "val", "valid", "validation"))


@dataclass(frozen=True)
class FoldAssignment:
    """The tweets of a comparison, and the fold in which each one is tested under each seed.

    `folds` has the shape (seed count, tweet count). Tweets from an external test file come last,
    and have an entry in `external_texts` instead of `tweet_pks`. Near duplicates have equal
    `groups`.
    """

    tweet_pks: IntArray
    duplicate_keys: IntArray
    true_labels: IntArray
    folds: IntArray
    external_texts: list[str]
    groups: IntArray

    @cached_property
    def test_mask(self) -> Mask:
        """Whether each tweet is in a test fold, with one row per seed."""
        mask: Mask = self.folds != TRAIN_ONLY
        return mask

    def iter_splits(self) -> Iterator[tuple[int, Mask, Mask]]:
        """Yield (seed index, train mask, test mask) for each fold. No group is in both masks."""
        project_mask = np.arange(len(self.duplicate_keys)) < len(self.tweet_pks)
        for seed_index, folds in enumerate(self.folds):
            for fold in np.unique(folds[folds != TRAIN_ONLY]):
                test_mask = folds == fold
                yield (
                    seed_index,
                    project_mask & ~np.isin(self.groups, self.groups[test_mask]),
                    test_mask,
                )

    def read_tweets(self, store: Store) -> list[Tweet | None]:
        """Return the tweet of each row, or None for one that is no longer in the project."""
        duplicate_keys = self.duplicate_keys[: len(self.tweet_pks)].tolist()
        external_tweets = (
            Tweet(f"file-{number}", text) for number, text in enumerate(self.external_texts, 1)
        )
        return [
            *comparisons.find_tweets(store, self.tweet_pks.tolist(), duplicate_keys),
            *external_tweets,
        ]

    def to_bytes(self) -> bytes:
        """Serialize the assignment as safetensors."""
        return serialize_weights(
            {
                "tweets": self.tweet_pks,
                "keys": self.duplicate_keys,
                "truth": self.true_labels,
                "groups": self.groups,
                "folds": self.folds,
                "outside": encode_strings(self.external_texts),
            }
        )


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """One method's predictions in a comparison.

    `predicted_labels` and `probabilities` have one row per seed. `pretraining_mask` marks the
    tweets that a starter was trained on.
    """

    kind: str
    predicted_labels: IntArray
    probabilities: FloatArray | None
    pretraining_mask: Mask
    seconds: float | None = None

    def to_bytes(self) -> bytes:
        """Serialize the predictions as safetensors."""
        arrays: Weights = {
            "kind": encode_strings([self.kind]),
            "answers": self.predicted_labels,
            "seen": self.pretraining_mask,
        }
        if self.probabilities is not None:
            arrays["probabilities"] = self.probabilities.astype(np.float32)
        if self.seconds is not None:
            arrays["time"] = np.array([self.seconds])
        return serialize_weights(arrays)


def read_fold_assignment(store: Store, comparison: Comparison) -> FoldAssignment:
    """Read and validate the stored fold assignment of `comparison`."""
    with _detect_corruption(comparison):
        arrays = load(comparisons.read_layout(store, comparison))
        tweet_pks, external_texts = arrays["tweets"], decode_strings(arrays["outside"])
        row_count = len(tweet_pks) + len(external_texts)
        true_labels = _validate_labels(arrays["truth"], comparison).reshape(row_count)
        folds = arrays["folds"].reshape(len(comparison.seeds), row_count)
        duplicate_keys = arrays["keys"].reshape(row_count)
        # Version 0.2.0 stored no groups. They are not recomputed, because every method in a
        # comparison must train on the same rows.
        return FoldAssignment(
            tweet_pks,
            duplicate_keys,
            true_labels,
            folds,
            external_texts,
            arrays.get("groups", duplicate_keys).reshape(row_count),
        )


def read_fold_predictions(
    store: Store, comparison: Comparison, assignment: FoldAssignment
) -> dict[str, OutOfFoldPredictions]:
    """Read and validate the stored predictions of `comparison`, keyed by method name."""
    predictions, shape = {}, assignment.folds.shape
    for name in comparisons.list_result_names(store, comparison):
        with _detect_corruption(comparison):
            arrays = load(comparisons.read_result(store, comparison, name))
            probabilities = arrays.get("probabilities")
            predictions[name] = OutOfFoldPredictions(
                decode_strings(arrays["kind"])[0],
                _validate_labels(arrays["answers"], comparison).reshape(shape),
                None
                if probabilities is None
                else probabilities.reshape(*shape, len(comparison.task.labels)),
                arrays["seen"].astype(bool).reshape(shape[1]),
                arrays["time"].item() if "time" in arrays else None,
            )
    return predictions


def _validate_labels(labels: IntArray, comparison: Comparison) -> IntArray:
    if not np.isin(labels, range(len(comparison.task.labels))).all():
        raise ValueError(f"label indices must be from 0 to {len(comparison.task.labels) - 1}")
    return labels.astype(np.intp)


@contextmanager
def _detect_corruption(comparison: Comparison) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, LookupError, ValueError, TypeError) as error:
        raise CorruptFileError(
            f"{comparison.name} is damaged. Delete it, and compare again."
        ) from error


def assign_folds(
    store: Store,
    project_dataset: ProjectDataset,
    split: Split,
    seeds: Sequence[int],
    progress: Progress,
) -> tuple[FoldAssignment, list[str]]:
    """Assign tweets to test folds under `split`, once for each of `seeds`.

    Returns the assignment, and notes about any tweets that were dropped. Only tweets that were
    selected without bias are tested.
    """
    if split.kind == "file":
        return _split_with_test_file(project_dataset, split, len(seeds), progress)
    usable_mask, dataset = project_dataset.usable_mask, project_dataset.dataset
    tweet_pks = project_dataset.tweet_pks[usable_mask]
    duplicate_keys = dataset.duplicate_keys[usable_mask]
    true_labels = dataset.labels[usable_mask]
    groups = dataset.groups[usable_mask]
    if split.kind == "folds":
        folds_by_seed = [
            np.argmax(make_stratified_folds(true_labels, groups, split.folds, seed), axis=0)
            for seed in seeds
        ]
    elif split.kind == "ratio":
        folds_by_seed = [
            _make_single_fold(select_test_rows(project_dataset, seed, split.share)[usable_mask])
            for seed in seeds
        ]
    else:
        tweets = comparisons.find_tweets(store, tweet_pks.tolist(), duplicate_keys.tolist())
        if split.kind == "group":
            folds_by_seed = [
                _split_by_group(get_column_values(tweets, split.column), split, seed)
                for seed in seeds
            ]
        elif split.kind == "date":
            folds_by_seed = [_split_by_date(tweets, split)] * len(seeds)
        else:
            values = get_column_values(tweets, split.column)
            folds_by_seed = [_split_by_column(values, split)] * len(seeds)
    included_mask = folds_by_seed[0] != _DROPPED
    test_folds = np.where(
        project_dataset.unbiased_mask[usable_mask], folds_by_seed, TRAIN_ONLY
    ).astype(np.int8)
    assignment = FoldAssignment(
        tweet_pks[included_mask],
        duplicate_keys[included_mask],
        true_labels[included_mask],
        test_folds[:, included_mask],
        [],
        groups[included_mask],
    )
    has_multiple_classes = (
        len(np.unique(assignment.true_labels[train_mask])) > 1
        for _, train_mask, _ in assignment.iter_splits()
    )
    if not (assignment.test_mask.any(axis=1).all() and all(has_multiple_classes)):
        raise InvalidArgumentError(
            f"With {split}, nothing is left to test on, or fewer than two labels to train on. "
            "Choose another split. Nothing was changed."
        )
    dropped_text = format_count(int((~included_mask).sum()), "tweet")
    dropped_note = f"Left out {dropped_text} with no {split.column or 'date'}."
    return assignment, [] if included_mask.all() else [dropped_note]


def get_column_values(tweets: Sequence[Tweet | None], column: str) -> list[str]:
    """Return each tweet's value for `column`, or an empty string if it has none.

    `column` is an imported field, "author", "day" or "month".
    """

    def get_fields(tweet: Tweet) -> dict[str, str]:
        timestamp = tweet.created_at or ""
        return {
            "author": tweet.author or "",
            "day": timestamp[:10],
            "month": timestamp[:7],
            **tweet.fields,
        }

    values = [get_fields(tweet).get(column, "").strip() if tweet else "" for tweet in tweets]
    if not any(values):
        available_columns = {
            name for tweet in tweets if tweet for name, value in get_fields(tweet).items() if value
        }
        raise NotFoundError(
            f'These tweets have no column "{column}". They have: '
            f"{', '.join(sorted(available_columns)) or 'only their text'}."
        )
    return values


def _make_single_fold(test_mask: Mask) -> IntArray:
    return np.where(test_mask, 0, TRAIN_ONLY)


def _split_by_group(values: list[str], split: Split, seed: int) -> IntArray:
    """Assign each group to the smallest fold, roughly in descending order of group size.

    A tweet with an empty value forms a group of its own.
    """
    groups = [value or index for index, value in enumerate(values)]
    group_sizes = Counter(groups)
    if len(group_sizes) < split.folds:
        raise InvalidArgumentError(
            f'"{split.column}" has {format_count(len(group_sizes), "value")}, too few for '
            f"{split.folds} folds. Use fewer folds, or another column."
        )
    jitter = dict(
        zip(group_sizes, np.random.default_rng(seed).uniform(1, 2, len(group_sizes)), strict=True)
    )
    fold_sizes, fold_by_group = [0] * split.folds, {}
    for group in sorted(group_sizes, key=lambda group: -group_sizes[group] * jitter[group]):
        fold_by_group[group] = fold_sizes.index(min(fold_sizes))
        fold_sizes[fold_by_group[group]] += group_sizes[group]
    return np.array([fold_by_group[group] for group in groups])


def _split_by_date(tweets: Sequence[Tweet | None], split: Split) -> IntArray:
    dates = np.array([(tweet.created_at or "") if tweet else "" for tweet in tweets])
    sorted_dates = np.sort(dates[dates != ""])
    if not len(sorted_dates):
        raise InvalidArgumentError("These tweets have no dates. Choose another split.")
    cutoff_date = split.date or sorted_dates[-max(1, round(split.share * len(sorted_dates)))]
    return np.where(dates == "", _DROPPED, _make_single_fold(dates >= cutoff_date))


def _split_by_column(values: list[str], split: Split) -> IntArray:
    """Return a test fold for each distinct value. "train" and its synonyms are never tested."""
    values = [value.casefold() for value in values]
    fold_names = sorted(set(values) - _TRAIN_SPLIT_NAMES - {""}, key=lambda name: (len(name), name))
    if len(fold_names) > MAX_FOLDS:
        raise InvalidArgumentError(
            f'"{split.column}" has {len(fold_names):,} values, too many for a split. It should say '
            '"train" or "test", or number the folds. To keep groups together, use "group".'
        )
    fold_by_value = {name: index for index, name in enumerate(fold_names)} | {"": _DROPPED}
    return np.array([fold_by_value.get(value, TRAIN_ONLY) for value in values])


def _split_with_test_file(
    project_dataset: ProjectDataset, split: Split, seed_count: int, progress: Progress
) -> tuple[FoldAssignment, list[str]]:
    """Train on all project tweets, and test on the tweets of `split.file` that duplicate none."""
    train_set = project_dataset.dataset.select_rows(project_dataset.usable_mask)
    options = ImportOptions(label=(split.column,) if split.column else (), mapping=split.mapping)
    pairs = read_labelled_texts(Path(split.file), train_set.task, options, progress)
    test_set = Dataset.from_pairs(train_set.task, pairs)
    unseen_indices = np.flatnonzero(
        ~find_seen_rows(test_set, train_set.duplicate_keys, train_set.texts)
    )
    if not len(unseen_indices):
        raise InvalidArgumentError(
            f"Every labelled tweet of {Path(split.file).name} is among the training tweets, which "
            "leaves nothing to evaluate. Use a file of other tweets."
        )
    true_labels = np.r_[train_set.labels, test_set.labels[unseen_indices]]
    test_folds = np.tile(
        _make_single_fold(np.arange(len(true_labels)) >= len(train_set)).astype(np.int8),
        (seed_count, 1),
    )
    assignment = FoldAssignment(
        tweet_pks=project_dataset.tweet_pks[project_dataset.usable_mask],
        duplicate_keys=np.r_[train_set.duplicate_keys, test_set.duplicate_keys[unseen_indices]],
        true_labels=true_labels,
        folds=test_folds,
        external_texts=[test_set.texts[index] for index in unseen_indices],
        groups=np.r_[train_set.groups, test_set.distinct_keys[unseen_indices]],
    )
    notes = []
    if duplicate_count := len(pairs) - len(unseen_indices):
        count_text = format_count(duplicate_count, "copy", "copies")
        notes.append(f"Left out {count_text} of training tweets.")
    return assignment, notes
