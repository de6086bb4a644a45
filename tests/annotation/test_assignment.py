"""Assignment of tweets to annotators: workload balance, overlap and eligibility."""

from collections import Counter
from itertools import combinations
from math import ceil, comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_desktop.annotation.assignment import assign_tweets, compute_min_overlap


@given(st.integers(2, 12), st.integers(1, 300), st.data())
def test_assignment_is_complete_and_balanced(annotator_count, tweet_count, data):
    vote_count = data.draw(st.integers(1, annotator_count))
    assignments = assign_tweets(dict.fromkeys(range(tweet_count), vote_count), {}, annotator_count)
    assert Counter(pk for assignment in assignments for pk in set(assignment)) == dict.fromkeys(
        range(tweet_count), vote_count
    )
    assert max(map(len, assignments)) - min(map(len, assignments)) <= 1


@pytest.mark.parametrize("annotator_count", range(2, 13))
def test_pairwise_overlap_is_within_15_percent_of_uniform(annotator_count):
    for vote_count in range(2, annotator_count + 1):
        assignments = assign_tweets(dict.fromkeys(range(1000), vote_count), {}, annotator_count)
        expected_overlap = 1000 * comb(vote_count, 2) / comb(annotator_count, 2)
        overlaps = [len({*first} & {*second}) for first, second in combinations(assignments, 2)]
        assert (
            0.85 * expected_overlap <= min(overlaps) <= max(overlaps) <= 1.15 * expected_overlap
        ), vote_count
        assert compute_min_overlap(assignments) == min(overlaps)


@pytest.mark.parametrize("annotator_count", range(3, 13))
def test_every_pair_overlaps_in_small_round(annotator_count):
    for vote_count in range(2, annotator_count + 1):
        min_tweet_count = ceil(comb(annotator_count, 2) / comb(vote_count, 2))
        assignments = assign_tweets(
            dict.fromkeys(range(3 * min_tweet_count), vote_count), {}, annotator_count
        )
        assert compute_min_overlap(assignments) > 0, vote_count


@given(st.lists(st.tuples(st.integers(1, 5), st.sets(st.integers(0, 4))), max_size=40))
def test_assignment_excludes_ineligible_annotators(constraints):
    votes_needed = {pk: vote_count for pk, (vote_count, _) in enumerate(constraints)}
    ineligible = {pk: excluded for pk, (_, excluded) in enumerate(constraints)}
    assignments = assign_tweets(votes_needed, ineligible, 5)
    for pk, (vote_count, excluded) in enumerate(constraints):
        assignees = [
            annotator
            for annotator, assignment in enumerate(assignments)
            for assigned_pk in assignment
            if assigned_pk == pk
        ]
        assert not excluded & set(assignees)
        assert len(assignees) == len(set(assignees)) == min(vote_count, 5 - len(excluded))
