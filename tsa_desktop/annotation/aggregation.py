"""Vote aggregation: majority, plurality, median and Dawid-Skene. No rule breaks a tie."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tsa_desktop.annotation.coefficients import FloatArray, find_unique_rows
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.gold import AGGREGATION_RULES, DAWID_SKENE, MAJORITY, MEDIAN, PLURALITY
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import ConsensusState, compute_consensus
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store.votes import NO_LABEL, IntArray, VoteArrays

BoolArray = NDArray[np.bool_]

# These constants, the initialization and the stopping criterion match crowd-kit, so that results
# can be reproduced with it.
_MAX_EM_ITERATIONS = 100
_EM_TOLERANCE = 1e-5
_EPSILON = 1e-10

# Mathematically equal probabilities differ by rounding error, which must not break a tie.
_TIE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class AggregationResult:
    """The result of an aggregation rule, as arrays with one element per tweet.

    `labels` holds a label index or NO_LABEL. `is_left_out` marks the tweets that have votes but no
    label. `is_waiting` and `is_tied` are disjoint: equal top counts are a tie even below the
    quorum.
    """

    labels: IntArray
    is_waiting: BoolArray
    is_tied: BoolArray
    is_left_out: BoolArray


def list_applicable_rules(task: Task) -> tuple[str, ...]:
    """Return the aggregation rules that apply to `task`. The median needs ordered labels."""
    return tuple(rule for rule in AGGREGATION_RULES if task.ordered or rule != MEDIAN)


def aggregate_votes(
    votes: VoteArrays, rule: str = MAJORITY, progress: Progress = NULL_PROGRESS
) -> AggregationResult:
    """Aggregate `votes` into at most one label per tweet by `rule`.

    Under every rule, a ruling overrides the votes, and a tweet that is waiting for its quorum gets
    no label.
    """
    applicable_rules = list_applicable_rules(votes.task)
    if rule not in applicable_rules:
        remedy = f"For the {votes.task.name} task, use one of: {', '.join(applicable_rules)}."
        if rule == MEDIAN:
            raise InvalidArgumentError(f'The rule "{rule}" needs ordered labels. {remedy}')
        raise InvalidArgumentError(f'The rule "{rule}" does not exist. {remedy}')
    labels, is_waiting = _aggregate_by_majority(votes)
    rule_labels = _AGGREGATORS[rule](votes, progress)
    if rule != MAJORITY:
        labels = np.where(is_waiting, NO_LABEL, rule_labels)
    labels = np.where(votes.rulings == NO_LABEL, labels, votes.rulings)
    is_left_out = (labels == NO_LABEL) & votes.vote_counts.any(axis=1)
    is_tied = is_left_out & (
        np.where(is_waiting, _find_unique_argmax(votes.vote_counts), rule_labels) == NO_LABEL
    )
    return AggregationResult(labels, is_left_out & is_waiting & ~is_tied, is_tied, is_left_out)


def _aggregate_by_majority(votes: VoteArrays) -> tuple[IntArray, BoolArray]:
    """Return each tweet's majority label, and a mask of the tweets that wait for more votes."""
    unique_rows, inverse = find_unique_rows(np.column_stack([votes.quorums, votes.vote_counts]))
    outcomes = [
        compute_consensus(dict(enumerate(counts)), quorum)
        for quorum, *counts in unique_rows.tolist()
    ]
    labels = np.array(
        [NO_LABEL if label is None else label for _, label in outcomes], dtype=np.int64
    )
    is_waiting = np.array([state is ConsensusState.WAITING for state, _ in outcomes], dtype=bool)
    return labels[inverse], is_waiting[inverse]


def _find_unique_argmax(scores: NDArray[np.int64] | NDArray[np.float64]) -> IntArray:
    """Return the index of the maximum in each row of `scores`, or NO_LABEL for a tie."""
    is_max = scores >= scores.max(axis=1, keepdims=True) - _TIE_TOLERANCE
    return np.where(is_max.sum(axis=1) == 1, is_max.argmax(axis=1), NO_LABEL)


def _aggregate_by_plurality(votes: VoteArrays, progress: Progress) -> IntArray:
    return _find_unique_argmax(votes.vote_counts)


def _aggregate_by_median(votes: VoteArrays, progress: Progress) -> IntArray:
    """Return each tweet's median label, or NO_LABEL if its two middle votes differ."""
    cumulative_counts = votes.vote_counts.cumsum(axis=1)
    half_total = cumulative_counts[:, -1:] / 2
    lower = (cumulative_counts >= half_total).argmax(axis=1)
    upper = (cumulative_counts > half_total).argmax(axis=1)
    return np.where(lower == upper, lower, NO_LABEL)


def _fit_dawid_skene(votes: VoteArrays, progress: Progress) -> FloatArray:
    """Return the posterior probability of each label for each tweet in `votes`.

    Estimates the true labels and each annotator's confusion matrix jointly by
    expectation-maximization (Dawid and Skene, 1979). A tweet without votes gets a row of zeros.
    """
    probabilities = np.zeros(votes.vote_counts.shape)
    has_votes = votes.vote_counts.any(axis=1)
    if not has_votes.any():
        return probabilities
    tallies = votes.vote_counts[has_votes].T
    vote_totals = tallies.sum(axis=0)
    tweet_indices = (has_votes.cumsum() - 1)[votes.tweet_indices]
    # A response is a distinct (annotator, label) pair.
    responses, response_indices = np.unique(
        votes.annotator_indices * len(tallies) + votes.label_indices, return_inverse=True
    )
    annotator_indices = np.unique(responses // len(tallies), return_inverse=True)[1]

    def run_m_step(posteriors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log prior of each label, and each tweet's log-likelihood given each label."""
        expected_counts = _sum_by_group(posteriors, tweet_indices, response_indices).clip(_EPSILON)
        totals = _sum_by_group(expected_counts, slice(None), annotator_indices)
        log_confusion = np.log(expected_counts / totals[:, annotator_indices])
        log_priors = np.log(posteriors.mean(axis=1, keepdims=True).clip(_EPSILON))
        return log_priors, _sum_by_group(log_confusion, response_indices, tweet_indices)

    log_priors, log_likelihoods = run_m_step(tallies / vote_totals)
    elbo = -np.inf
    for _ in range(_MAX_EM_ITERATIONS):
        progress.raise_if_cancelled()
        log_joint = log_priors + log_likelihoods
        posteriors = np.exp(log_joint - log_joint.max(axis=0))
        posteriors /= posteriors.sum(axis=0)
        log_priors, log_likelihoods = run_m_step(posteriors)
        # The prior is counted once per vote. This stops the fit earlier than the likelihood would,
        # before it overfits annotators with few votes.
        elbo_terms = log_priors * vote_totals + log_likelihoods - np.log(posteriors.clip(_EPSILON))
        previous_elbo, elbo = elbo, (posteriors * elbo_terms).sum() / vote_totals.sum()
        if elbo - previous_elbo < _EM_TOLERANCE:
            break
    probabilities[has_votes] = posteriors.T
    return probabilities


def _sum_by_group(matrix: FloatArray, columns: IntArray | slice, groups: IntArray) -> FloatArray:
    return np.array([np.bincount(groups, row[columns]) for row in matrix])


def _aggregate_by_dawid_skene(votes: VoteArrays, progress: Progress) -> IntArray:
    return _find_unique_argmax(_fit_dawid_skene(votes, progress))


# The MAJORITY entry only identifies the disputed tweets whose top counts are tied.
_AGGREGATORS: Mapping[str, Callable[[VoteArrays, Progress], IntArray]] = {
    MAJORITY: _aggregate_by_plurality,
    PLURALITY: _aggregate_by_plurality,
    MEDIAN: _aggregate_by_median,
    DAWID_SKENE: _aggregate_by_dawid_skene,
}
