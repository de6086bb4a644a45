"""Create and compare gold sets, and preview the aggregation rules."""

from collections import Counter
from collections.abc import Mapping
from heapq import nsmallest

import numpy as np

from tsa_desktop.annotation.aggregation import (
    AggregationResult,
    aggregate_votes,
    list_applicable_rules,
)
from tsa_desktop.annotation.agreement import compute_agreement
from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError
from tsa_desktop.domain.formatting import format_count, make_unique_name
from tsa_desktop.domain.gold import (
    MAJORITY,
    MAX_DIFFERENCE_EXAMPLES,
    GoldSet,
    LabelDifference,
    LabelTransition,
    RulePreview,
    TweetLabelChange,
)
from tsa_desktop.domain.rounds import RoundState
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.tasks import Task
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.store.connection import Store
from tsa_desktop.store.gold import (
    list_gold_names,
    read_gold_labels,
    require_unused_gold_name,
    save_gold_set,
)
from tsa_desktop.store.tweets import count_excluded_tweets, get_tweet
from tsa_desktop.store.votes import (
    NO_LABEL,
    IntArray,
    VoteArrays,
    get_round_states,
    read_vote_arrays,
)


def freeze_gold_set(
    store: Store,
    task: Task,
    name: str | None = None,
    *,
    rule: str = MAJORITY,
    automatic: bool = False,
    progress: Progress = NULL_PROGRESS,
) -> GoldSet:
    """Save the current labels of `task` as a gold set, with its votes, agreement and task."""
    gold_set, label_rows, vote_rows = build_gold_set(
        store, task, name, rule=rule, automatic=automatic, progress=progress
    )
    return save_gold_set(store, gold_set, label_rows, vote_rows, progress)


def build_gold_set(
    store: Store,
    task: Task,
    name: str | None = None,
    *,
    rule: str = MAJORITY,
    automatic: bool = False,
    progress: Progress = NULL_PROGRESS,
) -> tuple[GoldSet, IntArray, IntArray]:
    """Return an unsaved gold set, with the label rows and vote rows that `save_gold_set` takes."""
    name = " ".join((name or "").split())
    name = name or make_unique_name(f"{task.name}-gold", list_gold_names(store))
    require_unused_gold_name(store, name)
    progress.start_stage("Counting votes")
    votes = read_vote_arrays(store, task, progress=progress).select_counted()
    aggregation = aggregate_votes(votes, rule, progress)
    has_label, is_ruled = aggregation.labels != NO_LABEL, votes.rulings != NO_LABEL
    if not has_label.any():
        raise ConflictError(
            f"No tweet has a settled {task.name} label yet. {_suggest_remedy(aggregation)}"
        )
    annotator_indices, voter_indices = np.unique(votes.annotator_indices, return_inverse=True)
    gold_set = GoldSet(
        name=name,
        task=task,
        rule=rule,
        created_at=get_utc_timestamp(),
        size=int(has_label.sum()),
        labels=_count_labels(task, aggregation.labels),
        left_out=int(aggregation.is_left_out.sum()),
        automatic=automatic,
        ruled=int(is_ruled.sum()),
        waiting=int(aggregation.is_waiting.sum()),
        ties=int(aggregation.is_tied.sum()),
        excluded=count_excluded_tweets(store),
        votes=len(voter_indices),
        quorums=tuple(np.unique(votes.quorums[has_label | aggregation.is_left_out]).tolist()),
        annotators=tuple(votes.annotators[index].name for index in annotator_indices),
        annotators_left_out=tuple(
            annotator.name for annotator in votes.annotators if annotator.left_out
        ),
        retired_rounds=tuple(
            round_name
            for round_name, state in get_round_states(store, task).items()
            if state == RoundState.RETIRED
        ),
        agreement=compute_agreement(votes),
    )
    label_ids = np.array([label.id for label in task.labels])
    label_rows = np.column_stack([votes.tweet_pks, label_ids[aggregation.labels], is_ruled])
    vote_rows = np.column_stack(
        [votes.tweet_pks[votes.tweet_indices], voter_indices, votes.label_indices]
    )
    return gold_set, label_rows[has_label], vote_rows


def _count_labels(task: Task, label_indices: IntArray) -> dict[str, int]:
    """Return the count of each label name in `label_indices`, ignoring NO_LABEL."""
    counts = np.bincount(label_indices[label_indices != NO_LABEL], minlength=len(task.labels))
    return dict(zip(task.label_names, counts.tolist(), strict=True))


def _suggest_remedy(aggregation: AggregationResult) -> str:
    if waiting_count := int(aggregation.is_waiting.sum()):
        return (
            f"The quorum is not reached on {format_count(waiting_count, 'tweet')}. Add votes, or "
            "lower the quorum."
        )
    if tied_count := int(aggregation.is_tied.sum()):
        return (
            f"The votes are tied on {format_count(tied_count, 'tweet')}. Rule on them, or add "
            "votes."
        )
    if aggregation.is_left_out.any():
        return "Rule on the disputed tweets first."
    return "Label or import tweets first."


def preview_rules(store: Store, task: Task, progress: Progress) -> tuple[RulePreview, ...]:
    """Return the result of each rule for `task`, and how it differs from the majority rule."""
    progress.start_stage("Applying the rules", len(list_applicable_rules(task)))
    votes = read_vote_arrays(store, task, progress=progress).select_counted()
    majority_labels = _get_label_names_by_pk(votes, aggregate_votes(votes, MAJORITY))
    previews = []
    for rule in list_applicable_rules(task):
        aggregation = aggregate_votes(votes, rule, progress)
        labels = _get_label_names_by_pk(votes, aggregation)
        previews.append(
            RulePreview(
                rule,
                size=len(labels),
                left_out=int(aggregation.is_left_out.sum()),
                ties=int(aggregation.is_tied.sum()),
                labels=_count_labels(task, aggregation.labels),
                difference=_compute_difference(store, majority_labels, labels),
            )
        )
        progress.advance()
    return tuple(previews)


def compare_gold_sets(store: Store, first: GoldSet, second: GoldSet) -> LabelDifference:
    """Return the difference between two gold sets of one task.

    A label that was renamed between them counts as the same label, under its name in `second`.
    """
    if first.task.id != second.task.id:
        raise InvalidArgumentError(
            f'"{first.name}" is for {first.task.name} and "{second.name}" for {second.task.name}. '
            "Choose two gold sets of one task."
        )
    second_names = {label.id: label.name for label in second.task.labels}
    first_names = {label.id: second_names.get(label.id, label.name) for label in first.task.labels}
    return _compute_difference(
        store,
        {pk: first_names[label_id] for pk, label_id in read_gold_labels(store, first.id).items()},
        {pk: second_names[label_id] for pk, label_id in read_gold_labels(store, second.id).items()},
    )


def _get_label_names_by_pk(votes: VoteArrays, aggregation: AggregationResult) -> dict[int, str]:
    names = votes.task.label_names
    pairs = zip(votes.tweet_pks.tolist(), aggregation.labels.tolist(), strict=True)
    return {pk: names[index] for pk, index in pairs if index != NO_LABEL}


def _compute_difference(
    store: Store, before: Mapping[int, str], after: Mapping[int, str]
) -> LabelDifference:
    changes = {
        pk: (before.get(pk), after.get(pk))
        for pk in before.keys() | after.keys()
        if before.get(pk) != after.get(pk)
    }
    transition_counts = Counter(changes[pk] for pk in sorted(changes))
    added_count = len(after.keys() - before.keys())
    removed_count = len(before.keys() - after.keys())
    changed_count = len(changes) - added_count - removed_count
    examples = []
    for pk in nsmallest(MAX_DIFFERENCE_EXAMPLES, changes, key=lambda pk: (None in changes[pk], pk)):
        tweet = get_tweet(store, pk)
        examples.append(TweetLabelChange(tweet.id, tweet.text, *changes[pk]))
    return LabelDifference(
        same=len(before) - removed_count - changed_count,
        changed=changed_count,
        added=added_count,
        removed=removed_count,
        moves=tuple(
            LabelTransition(*transition, tweet_count)
            for transition, tweet_count in transition_counts.most_common()
        ),
        examples=tuple(examples),
    )
