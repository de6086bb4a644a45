"""Inter-annotator agreement for a task or round, and metrics for each annotator."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np

from tsa_desktop.annotation.aggregation import aggregate_votes
from tsa_desktop.annotation.coefficients import (
    FloatArray,
    compute_alpha_interval,
    compute_cohen_kappa,
    compute_coincidence_matrix,
    compute_fleiss_kappa,
    compute_krippendorff_alpha,
    divide_or_nan,
    find_unique_rows,
    nan_to_none,
)
from tsa_desktop.domain.agreement import (
    MAX_COMPARED_ANNOTATORS,
    MIN_AGREEMENT_TWEETS,
    Agreement,
    AnnotatorMetrics,
    LabelAgreement,
    PairAgreement,
    interpret_alpha,
    interpret_kappa,
)
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.votes import find_majority_label
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store.connection import Store
from tsa_desktop.store.rounds import CHECK_ROLE, PRACTICE_ROLE
from tsa_desktop.store.votes import (
    NO_LABEL,
    IntArray,
    VoteArrays,
    count_pairs,
    read_annotator_activity,
    read_vote_arrays,
)

_NO_OVERLAP_MESSAGE = "No tweet has votes from two people yet, so there is nothing to compare."
_SINGLE_LABEL_MESSAGE = "All votes are for one label, so chance-corrected agreement is undefined."

# The smallest excess share of one label that is reported as an annotator's bias.
_MIN_LABEL_BIAS = 0.02


def compute_agreement(votes: VoteArrays) -> Agreement:
    """Compute the agreement coefficients of `votes`, with a sentence that interprets each.

    `votes` must hold only the votes that count. Rulings do not affect the coefficients, which
    measure the annotators.
    """
    task = votes.task
    unique_tallies, inverse = find_unique_rows(votes.vote_counts)
    has_overlap = unique_tallies.sum(axis=1) > 1
    tallies, frequencies = unique_tallies[has_overlap], np.bincount(inverse)[has_overlap]
    coincidences = compute_coincidence_matrix(tallies, frequencies)
    kappa, observed_agreement = compute_fleiss_kappa(tallies, frequencies)
    interval = None
    if frequencies.sum() >= MIN_AGREEMENT_TWEETS:
        interval = compute_alpha_interval(tallies, frequencies, task.ordered)
    vote_counts = np.bincount(votes.annotator_indices[has_overlap[inverse][votes.tweet_indices]])
    annotator_count = int((vote_counts > 0).sum())
    compared_count = min(MAX_COMPARED_ANNOTATORS, annotator_count)
    top_annotators = np.sort(np.argsort(-vote_counts, kind="stable")[:compared_count])
    aggregation = aggregate_votes(votes)
    agreement = Agreement(
        task=task.name,
        round=votes.round_name,
        ordered=task.ordered,
        tweets=int(frequencies.sum()),
        votes=int(vote_counts.sum()),
        annotators=annotator_count,
        settled=int(((aggregation.labels != NO_LABEL) & (votes.rulings == NO_LABEL)).sum()),
        disputed=int((aggregation.is_left_out & ~aggregation.is_waiting).sum()),
        krippendorff_alpha=nan_to_none(compute_krippendorff_alpha(coincidences, task.ordered)),
        alpha_interval=None if interval is None or np.isnan(interval).any() else interval,
        nominal_alpha=nan_to_none(compute_krippendorff_alpha(coincidences, ordered=False)),
        fleiss_kappa=nan_to_none(kappa),
        observed=nan_to_none(observed_agreement),
        labels=tuple(_compute_label_agreements(task, coincidences)),
        compared=tuple(votes.annotators[index].name for index in top_annotators),
        pairs=tuple(_compute_pair_agreements(votes, top_annotators)),
        meanings={},
    )
    describers = {
        "alpha": _describe_alpha,
        "fleiss": _describe_fleiss_kappa,
        "pairs": _describe_pair_agreements,
        "labels": _describe_label_agreements,
    }
    return replace(
        agreement,
        meanings={
            key: describe(agreement) if agreement.tweets else _NO_OVERLAP_MESSAGE
            for key, describe in describers.items()
        },
    )


def _compute_label_agreements(task: Task, coincidences: FloatArray) -> Iterator[LabelAgreement]:
    for index, name in enumerate(task.label_names):
        is_label = np.arange(len(coincidences)) == index
        one_vs_rest = np.array([is_label, ~is_label], dtype=float)
        confusion_counts = np.where(is_label, 0, coincidences[index])
        vote_count = round(coincidences[index].sum())
        alpha = compute_krippendorff_alpha(
            one_vs_rest @ coincidences @ one_vs_rest.T, ordered=False
        )
        agreeing_count = max(float(coincidences[index, index]), 0)
        most_confused_label = task.label_names[confusion_counts.argmax()]
        yield LabelAgreement(
            name,
            vote_count,
            alpha=nan_to_none(alpha),
            confirmed=agreeing_count / vote_count if vote_count else None,
            confused_with=most_confused_label if confusion_counts.any() else None,
        )


def _compute_pair_agreements(
    votes: VoteArrays, annotator_indices: IntArray
) -> Iterator[PairAgreement]:
    label_count = len(votes.task.labels)
    vote_indices = {
        annotator: np.flatnonzero(votes.annotator_indices == annotator)
        for annotator in annotator_indices
    }
    # The index `label_count` means "no vote".
    labels_by_annotator = {
        annotator: np.full(len(votes.tweet_pks), label_count, dtype=np.int8)
        for annotator in annotator_indices
    }
    for annotator, indices in vote_indices.items():
        labels_by_annotator[annotator][votes.tweet_indices[indices]] = votes.label_indices[indices]
    for first, second in combinations(annotator_indices, 2):
        first_labels = votes.label_indices[vote_indices[first]]
        tweet_indices = votes.tweet_indices[vote_indices[first]]
        second_labels = labels_by_annotator[second][tweet_indices].astype(np.int64)
        pair_counts = count_pairs(first_labels, second_labels, (label_count, label_count + 1))
        confusion_matrix = pair_counts[:, :label_count]
        if tweet_count := int(confusion_matrix.sum()):
            kappa = nan_to_none(compute_cohen_kappa(confusion_matrix, votes.task.ordered))
            names = votes.annotators[first].name, votes.annotators[second].name
            yield PairAgreement(
                *names, tweet_count, kappa if tweet_count >= MIN_AGREEMENT_TWEETS else None
            )


def _describe_alpha(agreement: Agreement) -> str:
    if agreement.krippendorff_alpha is None:
        return _SINGLE_LABEL_MESSAGE
    description = (
        f"Agreement is {interpret_alpha(agreement.krippendorff_alpha)}: Krippendorff asks for "
        "0.800, or 0.667 for tentative conclusions. 1 is perfect and 0 is chance."
    )
    if agreement.ordered:
        description += " A disagreement counts less the closer the labels are."
    return description


def _describe_fleiss_kappa(agreement: Agreement) -> str:
    if agreement.fleiss_kappa is None:
        return _SINGLE_LABEL_MESSAGE
    description = (
        f"Two annotators give a tweet the same label {agreement.observed:.0%} of the time. "
        f"Corrected for chance, that is {interpret_kappa(agreement.fleiss_kappa)} agreement."
    )
    if agreement.ordered:
        description += " It counts all disagreements equally, so it is usually lower than α."
    return description


def _describe_pair_agreements(agreement: Agreement) -> str:
    kappas = {pair: pair.kappa for pair in agreement.pairs if pair.kappa is not None}
    if not kappas:
        return (
            f"A pair gets a κ once it shares {MIN_AGREEMENT_TWEETS} tweets with more than one "
            "label."
        )
    lowest_pair = min(kappas, key=kappas.__getitem__)
    first, second, kappa = lowest_pair.first, lowest_pair.second, kappas[lowest_pair]
    if len(kappas) == 1:
        return f"Between {first} and {second}, agreement is {interpret_kappa(kappa)}."
    description = (
        f"Pairs average κ = {fmean(kappas.values()):.2f}; {first} and {second} agree least, at "
        f"{kappa:.2f}. An annotator with a low κ in all pairs may read the guidelines differently."
    )
    if agreement.annotators > MAX_COMPARED_ANNOTATORS:
        description += f" Only the {MAX_COMPARED_ANNOTATORS} most active annotators are compared."
    return description


def _describe_label_agreements(agreement: Agreement) -> str:
    alphas = {
        label_agreement: label_agreement.alpha
        for label_agreement in agreement.labels
        if label_agreement.alpha is not None
    }
    if not alphas:
        return _SINGLE_LABEL_MESSAGE
    lowest = min(alphas, key=alphas.__getitem__)
    if lowest.confused_with is None:
        return "The annotators agree on every label."
    return (
        f'"{lowest.label}" is the hardest label: where one annotator gives it, another does '
        f'{lowest.confirmed:.0%} of the time. It is confused most with "{lowest.confused_with}", '
        "so the guidelines could distinguish the two more clearly."
    )


def compute_annotator_metrics(
    store: Store, task: Task, round_name: str | None, progress: Progress
) -> tuple[AnnotatorMetrics, ...]:
    """Compare each annotator's votes with the other annotators' votes on the same tweets.

    Covers everyone with votes, marks or assignments in `task`, limited to `round_name` if given.
    Annotators who are left out are compared with those whose votes count.
    """
    progress.start_stage("Comparing annotators")
    votes = read_vote_arrays(store, task, round_name, progress)
    activity = read_annotator_activity(store, task, round_name, progress)
    peer_tallies, tally_indices = _compute_leave_one_out_tallies(votes)
    majority_labels = [
        find_majority_label(dict(enumerate(tally)), quorum=1) for tally in peer_tallies.tolist()
    ]
    tally_labels = np.array([NO_LABEL if label is None else label for label in majority_labels])
    peer_labels = tally_labels[tally_indices]
    peer_shares = divide_or_nan(peer_tallies, peer_tallies.sum(axis=1, keepdims=True))
    has_peers = peer_tallies.sum(axis=1)[tally_indices] > 0

    def sum_by_annotator(weights: FloatArray | IntArray | None = None) -> FloatArray:
        sums = np.bincount(votes.annotator_indices, weights, len(votes.annotators))
        return sums.astype(float)

    vote_counts, overlap_counts = sum_by_annotator(), sum_by_annotator(has_peers.astype(float))
    comparable_counts = sum_by_annotator((peer_labels != NO_LABEL).astype(float))
    agreement_rates = divide_or_nan(
        sum_by_annotator((peer_labels == votes.label_indices).astype(float)), comparable_counts
    )
    label_biases = np.column_stack(
        [
            sum_by_annotator(
                np.where(has_peers, (votes.label_indices == label) - peer_share[tally_indices], 0)
            )
            for label, peer_share in enumerate(peer_shares.T)
        ]
    )
    label_biases = divide_or_nan(
        label_biases, np.where(overlap_counts < MIN_AGREEMENT_TWEETS, 0, overlap_counts)[:, None]
    )
    metrics = []
    for index, annotator in enumerate(votes.annotators):
        skipped_count = activity.skipped_counts[annotator.id]
        off_topic_count = activity.off_topic_counts[annotator.id]
        check_count = activity.trial_counts[annotator.id, CHECK_ROLE]
        practice_count = activity.trial_counts[annotator.id, PRACTICE_ROLE]
        if not any(
            [
                vote_counts[index],
                activity.assigned_counts[annotator.id],
                skipped_count,
                off_topic_count,
                check_count,
                practice_count,
                annotator.left_out,
            ]
        ):
            continue
        is_biased = label_biases[index].max() >= _MIN_LABEL_BIAS
        shift = label_biases[index] @ np.arange(len(task.labels))
        metrics.append(
            AnnotatorMetrics(
                name=annotator.name,
                left_out=annotator.left_out,
                votes=int(vote_counts[index]),
                assigned=activity.assigned_counts[annotator.id],
                done=activity.answered_counts[annotator.id],
                skipped=skipped_count,
                off_topic=off_topic_count,
                seconds=activity.median_seconds.get(annotator.id),
                comparable=int(comparable_counts[index]),
                agreement=nan_to_none(agreement_rates[index]),
                leans_to=task.label_names[label_biases[index].argmax()] if is_biased else None,
                lean=float(label_biases[index].max()) if is_biased else None,
                shift=nan_to_none(shift) if task.ordered else None,
                checks=check_count,
                checks_passed=activity.passed_counts[annotator.id, CHECK_ROLE],
                practice=practice_count,
                practice_passed=activity.passed_counts[annotator.id, PRACTICE_ROLE],
            )
        )
    return tuple(metrics)


def _compute_leave_one_out_tallies(votes: VoteArrays) -> tuple[IntArray, IntArray]:
    """Return the distinct tallies left by removing one vote, and each vote's index into them."""
    label_count = len(votes.task.labels)
    unique_tallies, inverse = find_unique_rows(votes.select_counted().vote_counts)
    # A vote that does not count is not in the tally. Its index `label_count` subtracts nothing.
    own_labels = np.where(votes.counted_mask, votes.label_indices, label_count)
    unique_codes, tally_indices = np.unique(
        inverse[votes.tweet_indices] * (label_count + 1) + own_labels, return_inverse=True
    )
    row_indices, own_label_indices = np.divmod(unique_codes, label_count + 1)
    own_votes = np.eye(label_count + 1, label_count, dtype=np.int64)[own_label_indices]
    return unique_tallies[row_indices] - own_votes, tally_indices
