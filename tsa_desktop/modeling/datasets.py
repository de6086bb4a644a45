"""Build datasets from a project's labelled tweets."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.tasks import Task
from tsa_desktop.ml.dataset import MODEL_FREE_SELECTION_METHODS, Dataset, ProjectDataset
from tsa_desktop.ml.splits import select_test_rows
from tsa_desktop.store.connection import Store
from tsa_desktop.store.gold import read_gold_labels
from tsa_desktop.store.models import read_training_rows, sample_other_texts


def read_project_dataset(store: Store, task: Task, label_ids: Mapping[int, int]) -> ProjectDataset:
    """Read the tweets in `label_ids`, which maps a tweet's primary key to a label id of `task`."""
    index_by_label_id = {label.id: index for index, label in enumerate(task.labels)}
    rows = read_training_rows(store, task, sorted(label_ids))
    tweet_pks, texts, duplicate_keys, selection_methods, excluded_flags = (
        [row[column] for row in rows] for column in range(5)
    )
    label_indices = [index_by_label_id[label_ids[tweet_pk]] for tweet_pk in tweet_pks]
    model_selected_keys = tuple(
        key
        for key, method in zip(duplicate_keys, selection_methods, strict=True)
        if method not in MODEL_FREE_SELECTION_METHODS
    )
    dataset = Dataset(
        task,
        texts,
        np.array(label_indices, dtype=np.intp),
        np.array(duplicate_keys, dtype=np.int64),
        load_unlabelled_texts=cache(lambda: sample_other_texts(store, set(duplicate_keys))),
        model_selected_keys=model_selected_keys,
    )
    return ProjectDataset(
        dataset.group_near_duplicates(),
        np.array(tweet_pks),
        selection_methods,
        np.array(excluded_flags, dtype=bool),
    )


def read_gold_dataset(store: Store, gold: GoldSet) -> ProjectDataset:
    """Read the tweets of the stored gold set `gold`, with its labels."""
    return read_project_dataset(store, gold.task, read_gold_labels(store, gold.id))


def read_test_tweet_pks(store: Store, gold: GoldSet, seed: int = 0) -> frozenset[int]:
    """Return the primary keys of the tweets of `gold` that training with `seed` holds out."""
    project_dataset = read_gold_dataset(store, gold)
    return frozenset(project_dataset.tweet_pks[select_test_rows(project_dataset, seed)].tolist())
