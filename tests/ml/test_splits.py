"""Tests of the train/test split, cross-validation folds and stratified samples."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.synthetic_tweets import SENTIMENT_TASK, build_dataset, generate_labelled_pairs
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.ml.dataset import Dataset, ProjectDataset
from tsa_desktop.ml.splits import make_stratified_folds, sample_stratified, select_test_rows

KEY_LABEL_ROWS = st.lists(
    st.tuples(st.integers(-15, 15), st.integers(0, 4)), min_size=1, max_size=80
)


def build_project_dataset(dataset, selection_methods=None):
    row_count = len(dataset)
    return ProjectDataset(
        dataset,
        np.arange(row_count),
        selection_methods or [None] * row_count,
        np.zeros(row_count, bool),
    )


@given(KEY_LABEL_ROWS, st.integers(0, 9))
def test_duplicates_stay_on_one_side_of_split(rows, seed):
    keys, labels = np.array(rows).T
    dataset = Dataset(SENTIMENT_TASK, [""] * len(rows), labels, keys)
    folds = make_stratified_folds(labels, keys, 3, seed)
    for mask in (select_test_rows(build_project_dataset(dataset), seed), *folds):
        assert not set(keys[mask]) & set(keys[~mask])
    assert (np.sum(folds, axis=0) == 1).all()


def test_split_holds_out_fifth_of_each_class_except_tiny_ones():
    dataset = build_dataset(
        generate_labelled_pairs(very_negative=2, negative=10, neutral=100, positive=35)
    )
    assert Counter(dataset.labels[select_test_rows(build_project_dataset(dataset), 0)]) == {
        1: 2,
        2: 20,
        3: 7,
    }


def test_split_is_stable_as_dataset_grows():
    pairs = generate_labelled_pairs(neutral=300, positive=300)
    initial_mask, grown_mask = (
        select_test_rows(build_project_dataset(build_dataset(subset)), 0)
        for subset in (pairs[:500], pairs)
    )
    assert (initial_mask != grown_mask[:500]).sum() < 15
    assert (
        initial_mask != select_test_rows(build_project_dataset(build_dataset(pairs[:500])), 1)
    ).sum() > 100


def test_model_selected_tweets_are_never_held_out():
    selection_methods = [
        SelectionMethod.UNSURE,
        SelectionMethod.RARE,
        SelectionMethod.MANUAL,
        SelectionMethod.RANDOM,
    ] * 50
    test_mask = select_test_rows(
        build_project_dataset(
            build_dataset(generate_labelled_pairs(neutral=100, positive=100)), selection_methods
        ),
        0,
    )
    assert {selection_methods[row] for row in np.flatnonzero(test_mask)} == {SelectionMethod.RANDOM}
    assert 30 <= test_mask.sum() <= 40


def test_larger_sample_contains_smaller_sample():
    dataset = build_dataset(generate_labelled_pairs(negative=1, neutral=40, positive=20))
    small_mask, large_mask = (
        sample_stratified(dataset.labels, dataset.duplicate_keys, fraction, 0)
        for fraction in (0.25, 0.5)
    )
    assert (small_mask.sum(), large_mask.sum()) == (16, 31)
    assert large_mask[small_mask].all()
