"""Datasets of labelled texts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsa_desktop.domain.links import get_identifying_links
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.ml.arrays import IntArray, Mask
from tsa_desktop.text.duplicates import compute_duplicate_key
from tsa_desktop.text.near_duplicates import NearDuplicateIndex, hash_text

MODEL_FREE_SELECTION_METHODS = (
    SelectionMethod.RANDOM,
    SelectionMethod.IN_ORDER,
    SelectionMethod.MANUAL,
    None,
)


@dataclass(frozen=True)
class Dataset:
    """Raw texts, with each text's label index in `task` and its duplicate key.

    `load_unlabelled_texts` returns further tweets for training word vectors, none of which
    duplicates a labelled one. `model_selected_keys` holds the duplicate keys of the tweets that a
    model selected for labelling, which are a biased sample. `group_keys` is set by
    `group_near_duplicates`.
    """

    task: Task
    texts: list[str]
    labels: IntArray
    duplicate_keys: IntArray
    load_unlabelled_texts: Callable[[], list[str]] = list
    model_selected_keys: tuple[int, ...] = ()
    has_human_labels: bool = True
    group_keys: IntArray | None = None

    @classmethod
    def from_pairs(cls, task: Task, pairs: Sequence[tuple[str, str]]) -> Dataset:
        """Create a dataset from (text, label name) `pairs`."""
        texts = [text for text, _ in pairs]
        index_by_name = {name: index for index, name in enumerate(task.label_names)}
        labels = np.array([index_by_name[name] for _, name in pairs], dtype=np.intp)
        duplicate_keys = np.array([compute_duplicate_key(text) for text in texts], dtype=np.int64)
        return cls(task, texts, labels, duplicate_keys)

    def __len__(self) -> int:
        return len(self.texts)

    def select_rows(self, mask: Mask) -> Dataset:
        """Return the subset of rows where `mask` is true."""
        texts = [self.texts[row] for row in np.flatnonzero(mask)]
        labels, keys, groups = self.labels[mask], self.duplicate_keys[mask], self.groups[mask]
        return replace(self, texts=texts, labels=labels, duplicate_keys=keys, group_keys=groups)

    @cached_property
    def distinct_keys(self) -> IntArray:
        """The duplicate keys, combined with the identifying links of the texts that have any."""
        keys = self.duplicate_keys.copy()
        for row, text in enumerate(self.texts):
            if links := get_identifying_links(text):
                keys[row] ^= hash_text(links) >> 1
        return keys

    @property
    def groups(self) -> IntArray:
        """A key per row, equal for rows that must stay on the same side of every split."""
        return self.duplicate_keys if self.group_keys is None else self.group_keys

    def group_near_duplicates(self) -> Dataset:
        """Return a copy of this dataset with one group for each set of near duplicates.

        A group's key is its smallest distinct key, and so does not depend on the other groups.
        """
        groups = NearDuplicateIndex(self.texts, self.distinct_keys).groups
        smallest_keys = np.full(len(self), np.iinfo(np.int64).max)
        np.minimum.at(smallest_keys, groups, self.distinct_keys)
        return replace(self, group_keys=smallest_keys[groups])

    @property
    def class_counts(self) -> IntArray:
        """The number of rows with each of the task's labels."""
        return np.bincount(self.labels, minlength=len(self.task.labels))


@dataclass(frozen=True)
class ProjectDataset:
    """A dataset from a project, with each tweet's primary key and selection method.

    Tweets that were excluded after the gold set was frozen are retained, so that the others keep
    their side of a split.
    """

    dataset: Dataset
    tweet_pks: IntArray
    selection_methods: list[str | None]
    excluded_mask: Mask

    @property
    def usable_mask(self) -> Mask:
        """A mask of the first non-excluded tweet with each combination of text and label."""
        rows = np.flatnonzero(~self.excluded_mask)
        pairs = np.column_stack([self.dataset.distinct_keys[rows], self.dataset.labels[rows]])
        _, first_indices = np.unique(pairs, axis=0, return_index=True)
        return np.isin(np.arange(len(self.tweet_pks)), rows[first_indices])

    @property
    def unbiased_mask(self) -> Mask:
        """A mask of the tweets that are valid for evaluation.

        If a model selected any tweet, only the randomly selected and the imported ones are valid.
        """
        if any(method not in MODEL_FREE_SELECTION_METHODS for method in self.selection_methods):
            return np.array(
                [method in (SelectionMethod.RANDOM, None) for method in self.selection_methods]
            )
        return np.ones(len(self.selection_methods), dtype=bool)
