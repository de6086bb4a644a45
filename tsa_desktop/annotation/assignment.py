"""Sample the tweets of a round and assign them to annotators."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf
from operator import add

import numpy as np

from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.rounds import RANDOM_ORDER, Plan, RoundSample, Stratum
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.votes import SelectionMethod, TweetSelection
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store import queue, rounds
from tsa_desktop.store.connection import Store
from tsa_desktop.store.selection import TweetPks, select_tweets

# Takes candidate tweet pks and a count, and returns the tweets that a model ranks first.
RankingFunction = Callable[[TweetPks, int], Sequence[TweetSelection]]

MAX_STRATA = 1000
_REASON_DUPLICATE = "repeating another tweet"
_REASON_ASSIGNED = "still out in an open round"
_REASON_RULED = "ruled"
_REASON_COMPLETE = "with enough votes"


@dataclass(frozen=True)
class TweetSample:
    """The tweets sampled for a round. `votes_needed` maps each pk to the votes that it lacks."""

    picks: Sequence[TweetSelection]
    votes_needed: dict[int, int]
    summary: RoundSample


def sample_tweets(
    store: Store, plan: Plan, tasks: Sequence[Task], rank_tweets: RankingFunction
) -> TweetSample:
    """Sample tweets that match `plan.where` and still need votes, one per duplicate group."""
    matching_pks = select_tweets(store, replace(plan.where, excluded=False))
    if plan.again is not None:
        previous_pks = queue.list_round_pks(store, rounds.get_round(store, plan.again).id)
        matching_pks = np.intersect1d(matching_pks, previous_pks)
    missing_votes, is_ruled = _count_missing_votes(store, plan, tasks)
    duplicate_groups = queue.read_duplicate_groups(store)
    # From each duplicate group, keep the tweet that is closest to complete. Votes are never pooled
    # across duplicates.
    sorted_pks = matching_pks[np.argsort((missing_votes - is_ruled)[matching_pks], kind="stable")]
    eligible_pks = np.sort(
        sorted_pks[np.unique(duplicate_groups[sorted_pks], return_index=True)[1]]
    )
    skipped_counts = {_REASON_DUPLICATE: len(matching_pks) - len(eligible_pks)}
    assigned_groups = duplicate_groups[queue.list_pending_pks(store, [task.id for task in tasks])]
    for reason, is_ineligible in (
        (_REASON_ASSIGNED, np.isin(duplicate_groups, assigned_groups)),
        (_REASON_RULED, is_ruled),
        (_REASON_COMPLETE, missing_votes == 0),
    ):
        skipped_counts[reason] = int(is_ineligible[eligible_pks].sum())
        eligible_pks = eligible_pks[~is_ineligible[eligible_pks]]
    skipped_counts = {reason: count for reason, count in skipped_counts.items() if count}
    if not len(eligible_pks):
        raise ConflictError(_format_empty_sample_error(plan, skipped_counts))
    picks, strata = _draw_sample(store, plan, eligible_pks, rank_tweets)
    votes_needed = {pick.tweet: int(missing_votes[pick.tweet]) for pick in picks}
    return TweetSample(
        picks, votes_needed, RoundSample(len(picks), len(eligible_pks), skipped_counts, strata)
    )


def _count_missing_votes(
    store: Store, plan: Plan, tasks: Sequence[Task]
) -> tuple[TweetPks, np.ndarray]:
    """Return, by tweet pk, the most votes that any task lacks and whether every task is ruled.

    Rulings are ignored when `plan.again` repeats a round, so that the rounds can be compared.
    """
    missing_counts, ruled_masks = [], []
    for task in tasks:
        task_missing_counts = np.maximum(plan.quorum - queue.read_vote_counts(store, task.id), 0)
        is_ruled = np.zeros(len(task_missing_counts), dtype=bool)
        is_ruled[queue.list_ruled_pks(store, task.id)] = plan.again is None
        missing_counts.append(np.where(is_ruled, 0, task_missing_counts))
        ruled_masks.append(is_ruled)
    return np.max(missing_counts, axis=0), np.all(ruled_masks, axis=0)


def _format_empty_sample_error(plan: Plan, skipped_counts: dict[str, int]) -> str:
    if not skipped_counts:
        return "There are no tweets to hand out. Import some, or widen the filter."
    if plan.again is not None:
        remedy = "Retire the earlier round first, or ask for more votes per tweet."
    elif _REASON_ASSIGNED in skipped_counts:
        remedy = "Merge the outstanding packets, write a lost one again, or close that round."
    else:
        remedy = "Ask for more votes per tweet, or choose other tweets."
    reasons = RoundSample(0, 0, skipped_counts).skipped_text
    return f"None of these tweets can be handed out ({reasons}). {remedy}"


def _draw_sample(
    store: Store, plan: Plan, eligible_pks: TweetPks, rank_tweets: RankingFunction
) -> tuple[Sequence[TweetSelection], tuple[Stratum, ...]]:
    """Select `plan.size` of `eligible_pks` by model ranking, at random, or by stratum."""
    sample_size = min(plan.size or len(eligible_pks), len(eligible_pks))
    is_unfiltered = replace(plan.where, excluded=None) == TweetFilter(task=plan.where.task)
    selection_method = SelectionMethod.RANDOM if is_unfiltered else SelectionMethod.MANUAL
    if plan.order != RANDOM_ORDER:
        ranked_picks = rank_tweets(eligible_pks, sample_size)
        return [
            TweetSelection(pick.tweet, selection_method)
            if pick.chosen is SelectionMethod.RANDOM
            else pick
            for pick in ranked_picks
        ], ()
    rng = np.random.default_rng(plan.seed)
    shuffled_pks = rng.permutation(eligible_pks)
    if plan.stratify is None:
        sampled_pks = shuffled_pks[:sample_size].tolist()
        return [TweetSelection(pk, selection_method) for pk in sampled_pks], ()
    stratum_names = queue.read_strata(store, shuffled_pks, plan.stratify)
    stratum_sizes = Counter(stratum_names)
    if set(stratum_sizes) == {""}:
        raise InvalidArgumentError(
            f'None of these tweets has a "{plan.stratify}" to stratify by. Name one of their '
            'fields, or "week" where they have dates.'
        )
    if len(stratum_sizes) > MAX_STRATA:
        raise InvalidArgumentError(
            f'"{plan.stratify}" has {len(stratum_sizes):,} different values, and a sample can have '
            f"at most {MAX_STRATA:,} strata. Stratify by something coarser."
        )
    # Systematic sampling from a random offset over the tweets sorted by stratum: every tweet has
    # the same inclusion probability, and every stratum gets its share to within one tweet.
    sorted_indices = sorted(range(len(eligible_pks)), key=stratum_names.__getitem__)
    offset = int(rng.integers(len(eligible_pks)))
    indices = [
        sorted_indices[(step * len(eligible_pks) + offset) // sample_size]
        for step in range(sample_size)
    ]
    sampled_counts = Counter(stratum_names[index] for index in indices)
    strata = tuple(
        Stratum(name, stratum_sizes[name], sampled_counts[name]) for name in sorted(stratum_sizes)
    )
    sampled_pks = shuffled_pks[sorted(indices)].tolist()
    return [TweetSelection(pk, selection_method) for pk in sampled_pks], strata


def sample_trial_tweets(
    store: Store, plan: Plan, task: Task, annotator_ids: Sequence[int], sample: TweetSample
) -> tuple[list[int], list[int]]:
    """Return the pks of the ruled tweets to use for practice and for hidden checks.

    The checks get the tweets that `annotator_ids` are least likely to remember.
    """
    if not (plan.practice or plan.checks):
        return [], []
    duplicate_groups = queue.read_duplicate_groups(store)
    ruled_pks = queue.list_ruled_pks(store, task.id)
    ruled_pks = ruled_pks[np.unique(duplicate_groups[ruled_pks], return_index=True)[1]]
    ruled_pks = ruled_pks[
        ~np.isin(duplicate_groups[ruled_pks], duplicate_groups[list(sample.votes_needed)])
    ]
    if len(ruled_pks) < plan.practice + plan.checks:
        raise ConflictError(
            f"Practice and checks need {format_count(plan.practice + plan.checks, 'ruled tweet')}, "
            f"but {task.name} has {len(ruled_pks):,} available. Rule on more tweets, or ask for "
            "fewer."
        )
    pks = np.random.default_rng(plan.seed).permutation(ruled_pks).tolist()
    practice_pks = queue.read_practice_pks(store)
    response_counts = Counter(
        pk for pk, _ in queue.list_answered_pairs(store, pks, [task.id], annotator_ids)
    )
    pks.sort(key=lambda pk: (pk in practice_pks, response_counts[pk]))
    return pks[plan.checks : plan.checks + plan.practice], pks[: plan.checks]


def assign_tweets(
    votes_needed: Mapping[int, int],
    ineligible: Mapping[int, Collection[int]],
    annotator_count: int,
    progress: Progress = NULL_PROGRESS,
) -> list[list[int]]:
    """Return the tweet pks of each annotator, balancing workloads and pairwise overlap.

    `votes_needed` maps a tweet pk to its number of annotators, and `ineligible` to the indices of
    the annotators who must not get it.

    Each tweet goes to the annotator with the fewest tweets, then to those with few tweets and the
    least overlap with its other assignees. Enforcing equal workloads throughout would leave some
    pairs with no overlap, so only the last tweets enforce them. The most constrained tweets are
    assigned first, so that the rest can balance the workloads. Workloads differ by at most one
    tweet, unless `ineligible` prevents it.
    """
    assignments: list[list[int]] = [[] for _ in range(annotator_count)]
    overlap_counts = [[0] * annotator_count for _ in range(annotator_count)]
    progress.start_stage("Assigning tweets", len(votes_needed))
    ordered_pks = sorted(votes_needed, key=lambda pk: -len(ineligible.get(pk, ())))
    for index, pk in enumerate(ordered_pks):
        excluded = ineligible.get(pk, ())
        must_balance = index >= len(ordered_pks) - annotator_count
        load_weight = len(ordered_pks) * annotator_count if must_balance else 0.5
        if votes_needed[pk] >= annotator_count - len(excluded):
            assignees = [
                annotator for annotator in range(annotator_count) if annotator not in excluded
            ]
        else:
            costs = [
                inf if annotator in excluded else len(assignment) * load_weight
                for annotator, assignment in enumerate(assignments)
            ]
            assignees = _select_lowest_cost(costs, overlap_counts, votes_needed[pk])
            for first, second in combinations(assignees, 2):
                overlap_counts[first][second] += 1
                overlap_counts[second][first] += 1
        for annotator in assignees:
            assignments[annotator].append(pk)
        progress.advance()
    return assignments


def _select_lowest_cost(
    costs: list[float], overlap_counts: list[list[int]], count: int
) -> list[int]:
    """Greedily select `count` annotators, adding each one's `overlap_counts` to `costs`."""
    assignees = []
    for _ in range(count):
        annotator = costs.index(min(costs))
        assignees.append(annotator)
        costs = list(map(add, costs, overlap_counts[annotator], strict=True))
        costs[annotator] = inf
    return assignees


def compute_min_overlap(assignments: list[list[int]]) -> int:
    """Return the smallest number of tweets that any two of `assignments` share."""
    pairs = combinations(map(set, assignments), 2)
    return min((len(first & second) for first, second in pairs), default=0)
