"""Create rounds, and manage their packets, assignments, state and quorum."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from math import ceil
from pathlib import Path
from random import Random
from uuid import uuid4

from tsa_desktop.annotation.assignment import (
    RankingFunction,
    TweetSample,
    assign_tweets,
    compute_min_overlap,
    sample_trial_tweets,
    sample_tweets,
)
from tsa_desktop.annotation.packets import open_packet_writer
from tsa_desktop.domain.errors import ConflictError, InvalidArgumentError, NotFoundError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.rounds import (
    MAX_ANNOTATORS,
    MAX_PACKET_TWEETS,
    RANDOM_ORDER,
    SAMPLING_ORDERS,
    AnnotatorAssignment,
    Plan,
    Reassignment,
    Round,
    RoundDetails,
    RoundDistribution,
    RoundState,
)
from tsa_desktop.domain.tasks import MAX_QUORUM, Task, is_valid_quorum
from tsa_desktop.domain.votes import Annotator
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import queue, rounds, vote_log
from tsa_desktop.store.connection import Store
from tsa_desktop.store.consensus import recount_task
from tsa_desktop.store.rounds import StoredRound
from tsa_desktop.store.tasks import get_task

_FIELD_SEARCH_BATCH_SIZE = 20_000


@dataclass(frozen=True)
class PreparedRound:
    """A round that is computed but not stored. `assignments` is parallel to `plan.annotators`."""

    plan: Plan
    tasks: Sequence[Task]
    sample: TweetSample
    assignments: Sequence[Sequence[int]]
    practice_pks: Sequence[int]
    check_pks: Sequence[int]
    summary: RoundDistribution


def prepare_round(
    store: Store, plan: Plan, rank_tweets: RankingFunction, progress: Progress
) -> PreparedRound:
    """Validate `plan`, then sample and assign its tweets without writing anything."""
    _validate_plan(plan)
    plan = replace(plan, annotators=_validate_team(store, plan.annotators))
    round_name = _choose_round_name(store, plan.name)
    requested_tasks = (get_task(store, task_name) for task_name in plan.tasks)
    tasks = list({task.id: task for task in requested_tasks}.values())
    progress.start_stage("Choosing tweets")
    sample = sample_tweets(store, plan, tasks, rank_tweets)
    _validate_sample(store, plan, sample)
    annotator_indices = _get_team_indices(store, plan.annotators)
    practice_pks, check_pks = sample_trial_tweets(
        store, plan, tasks[0], list(annotator_indices), sample
    )
    ineligible = _find_ineligible_annotators(
        store, list(sample.votes_needed), [task.id for task in tasks], annotator_indices
    )
    assignments = assign_tweets(sample.votes_needed, ineligible, len(plan.annotators), progress)
    assigned_counts = Counter(pk for assignment in assignments for pk in assignment)
    if not assigned_counts:
        raise ConflictError(
            "These annotators have answered all of these tweets. Name other annotators."
        )
    picks = [pick for pick in sample.picks if pick.tweet in assigned_counts]
    sample = replace(sample, picks=picks, summary=replace(sample.summary, tweets=len(picks)))
    annotator_assignments = tuple(
        AnnotatorAssignment(name, len(assignment) + len(practice_pks) + len(check_pks))
        for name, assignment in zip(plan.annotators, assignments, strict=True)
        if assignment
    )
    summary = RoundDistribution(
        round_name,
        plan.quorum,
        sample.summary,
        annotator_assignments,
        overlap=compute_min_overlap([assignment for assignment in assignments if assignment]),
        short=sum(
            assigned_counts[pk] < needed_count for pk, needed_count in sample.votes_needed.items()
        ),
        idle=tuple(
            name
            for name, assignment in zip(plan.annotators, assignments, strict=True)
            if not assignment
        ),
    )
    return PreparedRound(plan, tasks, sample, assignments, practice_pks, check_pks, summary)


def start_round(
    store: Store, prepared: PreparedRound, output_directory: Path, progress: Progress
) -> RoundDistribution:
    """Store the `prepared` round, and write each annotator's packet to `output_directory`."""
    plan = prepared.plan
    stored_round = StoredRound(
        uuid4().bytes,
        prepared.summary.round,
        RoundState.OPEN,
        plan.quorum,
        created_at=datetime.now(UTC).isoformat(timespec="microseconds"),
        origin=RoundDetails(plan, prepared.sample.summary),
        guidelines={task.id: task.guidelines_version for task in prepared.tasks},
    )
    written_packets = []
    progress.start_stage("Writing packets", len(prepared.assignments))
    with open_packet_writer(store, output_directory, progress) as writer:
        stored_round = replace(stored_round, id=rounds.add_round(store, stored_round))
        rounds.add_picks(store, stored_round, prepared.sample.picks)
        rounds.add_trials(store, stored_round, rounds.PRACTICE_ROLE, prepared.practice_pks)
        rounds.add_trials(store, stored_round, rounds.CHECK_ROLE, prepared.check_pks)
        for name, assignment in zip(plan.annotators, prepared.assignments, strict=True):
            if assignment:
                annotator = vote_log.get_or_create_annotator(store, name)
                ordered_pks = _order_packet_tweets(
                    plan,
                    annotator.name,
                    prepared.practice_pks,
                    [*assignment, *prepared.check_pks],
                )
                rounds.add_assignments(store, stored_round, annotator.id, ordered_pks)
                written_packets.append(
                    writer.write_packet(stored_round, plan, annotator, ordered_pks)
                )
            progress.advance()
        for task in prepared.tasks:
            recount_task(store, task.id)
    return replace(prepared.summary, shares=tuple(written_packets))


def update_round(
    store: Store,
    round_name: str | None,
    *,
    state: RoundState | None = None,
    quorum: int | None = None,
) -> Round:
    """Set the `state` or `quorum` of a round, and return the round with its progress."""
    with store.begin_write():
        stored_round = rounds.get_round(store, round_name)
        max_quorum = stored_round.origin.max_quorum
        if quorum is not None and not is_valid_quorum(quorum, max_quorum):
            raise InvalidArgumentError(
                f"The quorum of {stored_round.name} can be a whole number from 1 to {max_quorum}. "
                "For more votes, hand out its tweets again."
            )
        stored_round = replace(
            stored_round, state=state or stored_round.state, quorum=quorum or stored_round.quorum
        )
        rounds.update_round(store, stored_round)
    return rounds.summarize_rounds(store, [stored_round])[0]


def rewrite_packet(
    store: Store,
    annotator_name: str,
    round_name: str | None,
    output_directory: Path,
    progress: Progress,
    *,
    excel: bool,
) -> AnnotatorAssignment:
    """Write a new packet with all of an annotator's tweets and the responses merged so far."""
    with open_packet_writer(store, output_directory, progress, allow_numbering=True) as writer:
        stored_round, annotator = _get_round_and_annotator(store, annotator_name, round_name)
        plan = _get_round_plan(stored_round)
        pks = rounds.list_assigned_pks(store, stored_round, annotator.id)
        return writer.write_packet(
            stored_round, replace(plan, excel=excel or plan.excel), annotator, pks
        )


def reassign_tweets(
    store: Store,
    annotator_name: str,
    round_name: str | None,
    recipient_names: Sequence[str],
    output_directory: Path,
    progress: Progress,
) -> Reassignment:
    """Reassign an annotator's skipped and unanswered tweets, and write extra packets.

    If `recipient_names` is empty, the tweets go to the round's other annotators, except earlier
    dropouts and those who are left out. A recipient who is new to the round also gets its practice
    tweets and checks.
    """
    stored_round, annotator = _get_round_and_annotator(store, annotator_name, round_name)
    plan = _get_round_plan(stored_round)
    if stored_round.state is not RoundState.OPEN:
        raise ConflictError(f"{stored_round.name} is {stored_round.state}. Reopen it first.")
    remaining_pks = rounds.list_remaining_pks(store, stored_round, annotator.id)
    if not remaining_pks:
        raise ConflictError(
            f"{annotator.name} has no tweet left in {stored_round.name} that needs another vote."
        )
    member_ids = rounds.list_member_ids(store, stored_round)
    default_recipients = [
        recipient.name
        for recipient in vote_log.list_annotators(store)
        if recipient.id in member_ids
        and recipient.name not in (annotator.name, *stored_round.origin.dropouts)
        and not recipient.left_out
    ]
    team = _validate_team(store, recipient_names) if recipient_names else tuple(default_recipients)
    annotator_indices = _get_team_indices(store, team)
    ineligible = _find_ineligible_annotators(
        store, remaining_pks, stored_round.guidelines, annotator_indices
    )
    for recipient_id, index in annotator_indices.items():
        for pk in rounds.list_assigned_pks(store, stored_round, recipient_id):
            ineligible[pk].add(index)
    assignments = assign_tweets(dict.fromkeys(remaining_pks, 1), ineligible, len(team), progress)
    moved_pks = [pk for assignment in assignments for pk in assignment]
    if not moved_pks:
        raise ConflictError(
            f"Nobody can take over from {annotator.name}: the others have had those tweets "
            "themselves. Name a new annotator, lower the round's quorum, or close it."
        )
    written_packets = []
    progress.start_stage("Writing packets", len(team))
    with open_packet_writer(store, output_directory, progress, allow_numbering=True) as writer:
        skipped_pks = rounds.list_assigned_pks(
            store, stored_round, annotator.id, rounds.IS_SKIPPED_SQL
        )
        if set(moved_pks) - set(skipped_pks):
            rounds.record_dropout(store, stored_round, annotator)
        rounds.delete_assignments(store, stored_round, annotator.id, moved_pks)
        for recipient_name, assignment in zip(team, assignments, strict=True):
            if assignment:
                recipient = vote_log.get_or_create_annotator(store, recipient_name)
                ordered_pks = _order_reassigned_tweets(
                    store,
                    stored_round,
                    recipient,
                    assignment,
                    is_new_member=recipient.id not in member_ids,
                )
                rounds.add_assignments(store, stored_round, recipient.id, ordered_pks)
                name_suffix = "-extra" if recipient.id in member_ids else ""
                written_packets.append(
                    writer.write_packet(stored_round, plan, recipient, ordered_pks, name_suffix)
                )
            progress.advance()
    return Reassignment(
        stored_round.name,
        annotator.name,
        len(moved_pks),
        len(remaining_pks) - len(moved_pks),
        tuple(written_packets),
    )


def _order_packet_tweets(
    plan: Plan, annotator_name: str, practice_pks: Sequence[int], other_pks: Iterable[int]
) -> list[int]:
    """Return `practice_pks`, then `other_pks` shuffled per annotator to average out fatigue."""
    shuffled_pks = sorted(other_pks)
    Random(f"{plan.seed} {annotator_name}").shuffle(shuffled_pks)
    return [*practice_pks, *shuffled_pks]


def _validate_team(store: Store, names: Sequence[str]) -> tuple[str, ...]:
    """Validate the annotator `names`, and return them as the project spells them."""
    if isinstance(names, str):
        raise InvalidArgumentError(f"annotators must be a list of names, not the string {names!r}.")
    if not 1 <= len(names) <= MAX_ANNOTATORS:
        raise InvalidArgumentError(
            f"A round needs 1 to {MAX_ANNOTATORS} annotators, not {len(names):,}."
        )
    team: dict[str, str] = {}
    for name in map(vote_log.validate_annotator_name, names):
        if name.casefold() in team:
            raise InvalidArgumentError(
                f'"{name}" is named twice. If two annotators have the same name, add an initial to '
                "each."
            )
        annotator = vote_log.find_annotator(store, name)
        if annotator and annotator.left_out:
            raise ConflictError(
                f"{annotator.name} is left out, so their votes would not count. Include them "
                "again, or name another annotator."
            )
        team[name.casefold()] = annotator.name if annotator else name
    return tuple(team.values())


def _get_team_indices(store: Store, team: Sequence[str]) -> dict[int, int]:
    """Map the id of each existing annotator in `team` to their index in it."""
    ids_by_name = {annotator.name: annotator.id for annotator in vote_log.list_annotators(store)}
    return {ids_by_name[name]: index for index, name in enumerate(team) if name in ids_by_name}


def _find_ineligible_annotators(
    store: Store, pks: Sequence[int], task_ids: Collection[int], annotator_indices: dict[int, int]
) -> defaultdict[int, set[int]]:
    """Map each of `pks` to the indices of the annotators who have already answered it."""
    ineligible = defaultdict(set)
    if annotator_indices:
        for pk, annotator_id in queue.list_answered_pairs(store, pks, task_ids, annotator_indices):
            ineligible[pk].add(annotator_indices[annotator_id])
    return ineligible


def _validate_plan(plan: Plan) -> None:
    if isinstance(plan.tasks, str) or not plan.tasks:
        raise InvalidArgumentError(
            f"tasks must be a list of one or more task names, not {plan.tasks!r}."
        )
    if plan.votes is not None and not is_valid_quorum(plan.votes):
        raise InvalidArgumentError(
            f"Votes per tweet must be a whole number between 1 and {MAX_QUORUM:,}, not "
            f"{plan.votes!r}."
        )
    if plan.size is not None and plan.size < 1:
        raise InvalidArgumentError(f"The sample size must be at least 1 tweet, not {plan.size}.")
    for name, value in (("seed", plan.seed), ("practice", plan.practice), ("checks", plan.checks)):
        if value < 0:
            raise InvalidArgumentError(f"{name} cannot be negative, but is {value}.")
    if plan.order not in SAMPLING_ORDERS:
        raise InvalidArgumentError(
            f'There is no order "{plan.order}". Use one of: {", ".join(SAMPLING_ORDERS)}.'
        )
    if plan.size is None and plan.stratify is not None:
        raise InvalidArgumentError(f'Stratifying by "{plan.stratify}" needs a sample size.')
    if plan.size is None and plan.order != RANDOM_ORDER:
        raise InvalidArgumentError(f'The order "{plan.order}" needs a sample size.')
    if plan.stratify is not None and plan.order != RANDOM_ORDER:
        raise InvalidArgumentError(
            f'Only a random sample can be stratified. Remove either the order "{plan.order}" or '
            f'the stratification by "{plan.stratify}".'
        )


def _validate_sample(store: Store, plan: Plan, sample: TweetSample) -> None:
    annotator_count = len(plan.annotators)
    if (max_votes_needed := max(sample.votes_needed.values(), default=0)) > annotator_count:
        raise InvalidArgumentError(
            f"{format_count(annotator_count, 'annotator')} cannot give a tweet the "
            f"{max_votes_needed} votes that it lacks. Name more annotators, or ask for fewer votes "
            "per tweet."
        )
    packet_size = ceil(sum(sample.votes_needed.values()) / annotator_count)
    if packet_size > MAX_PACKET_TWEETS:
        raise InvalidArgumentError(
            f"Each packet would hold {packet_size:,} tweets, and the limit is "
            f"{MAX_PACKET_TWEETS:,}. Draw a sample of a smaller size."
        )
    pks = list(sample.votes_needed)
    batch_starts = range(0, len(pks), _FIELD_SEARCH_BATCH_SIZE)
    for field in plan.fields:
        if not any(
            any(
                queue.read_field_values(store, pks[start : start + _FIELD_SEARCH_BATCH_SIZE], field)
            )
            for start in batch_starts
        ):
            raise NotFoundError(
                f'None of these tweets has a field "{field}" to show. Check its name.'
            )


def _choose_round_name(store: Store, requested_name: str | None) -> str:
    existing_names = {stored_round.name.casefold() for stored_round in rounds.list_rounds(store)}
    name = " ".join((requested_name or "").split())
    if name.casefold() in existing_names:
        raise ConflictError(f'There is a round "{name}" already. Choose another name.')
    default_names = (f"Round {number}" for number in count(len(existing_names) + 1))
    return name or next(
        candidate for candidate in default_names if candidate.casefold() not in existing_names
    )


def _order_reassigned_tweets(
    store: Store,
    stored_round: StoredRound,
    annotator: Annotator,
    assignment: list[int],
    *,
    is_new_member: bool,
) -> list[int]:
    """Order `assignment`, adding the round's practice tweets and checks if `is_new_member`."""
    practice_pks, check_pks = (
        rounds.list_trial_pks(store, stored_round, role) if is_new_member else []
        for role in (rounds.PRACTICE_ROLE, rounds.CHECK_ROLE)
    )
    return _order_packet_tweets(
        _get_round_plan(stored_round), annotator.name, practice_pks, assignment + check_pks
    )


def _get_round_and_annotator(
    store: Store, annotator_name: str, round_name: str | None
) -> tuple[StoredRound, Annotator]:
    """Return the round and the annotator. `round_name` defaults to the annotator's latest round."""
    annotator = vote_log.get_annotator(store, annotator_name)
    candidate_rounds = (
        rounds.list_rounds(store) if round_name is None else [rounds.get_round(store, round_name)]
    )
    for stored_round in reversed(candidate_rounds):
        if annotator.id in rounds.list_member_ids(store, stored_round):
            return stored_round, annotator
    if round_name:
        raise NotFoundError(f"{annotator.name} has no tweets in {candidate_rounds[0].name}.")
    raise NotFoundError(f"{annotator.name} has no tweets in any round.")


def _get_round_plan(stored_round: StoredRound) -> Plan:
    if stored_round.origin.plan is None:
        raise ConflictError(
            f"{stored_round.name} was handed out by another copy of this project. Do this there, "
            "or close the round and hand out its tweets again."
        )
    return stored_round.origin.plan
