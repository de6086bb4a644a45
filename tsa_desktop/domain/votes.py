"""Annotators, vote log entries and the consensus rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Annotator:
    """A person who labels tweets. Their votes are not counted if `left_out` is true."""

    name: str
    left_out: bool
    id: int


class EntryKind(StrEnum):
    """The type of a vote log entry. `VOID` only withdraws the entry that it replaces."""

    VOTE = "vote"
    SKIP = "skip"
    OFF_TOPIC = "off topic"
    FLAG = "flag"
    RULING = "ruling"
    VOID = "void"


RESPONSE_KINDS = (EntryKind.VOTE, EntryKind.SKIP, EntryKind.OFF_TOPIC)


class SelectionMethod(StrEnum):
    """How a tweet was selected for labelling. Only `RANDOM` gives unbiased metrics."""

    RANDOM = "random"
    IN_ORDER = "in order"
    MANUAL = "by hand"
    UNSURE = "unsure"
    RARE = "rare"
    FLAGGED = "flagged"


MODEL_SELECTION_METHODS = (SelectionMethod.UNSURE, SelectionMethod.RARE, SelectionMethod.FLAGGED)


@dataclass(frozen=True)
class TweetSelection:
    """A tweet to label. `tweet` is its primary key, and `chosen` is how it was selected."""

    tweet: int
    chosen: SelectionMethod


class ConsensusState(StrEnum):
    """The state of a tweet's consensus in one task."""

    WAITING = "waiting"
    SETTLED = "settled"
    DISPUTED = "disputed"
    RULED = "ruled"


def find_majority_label[T](vote_counts: Mapping[T, int], quorum: int) -> T | None:
    """Return the label with more than half of both `quorum` and the votes cast, or None.

    Counting against `quorum` means that outstanding votes cannot change the result.
    """
    threshold = max(quorum, sum(vote_counts.values())) / 2
    for label, count in vote_counts.items():
        if count > threshold:
            return label
    return None


def compute_consensus[T](
    vote_counts: Mapping[T, int], quorum: int, ruling: T | None = None
) -> tuple[ConsensusState, T | None]:
    """Return a tweet's consensus state and label.

    A `ruling` overrides the votes. Ties are never broken.
    """
    if ruling is not None:
        return ConsensusState.RULED, ruling
    if (label := find_majority_label(vote_counts, quorum)) is not None:
        return ConsensusState.SETTLED, label
    if sum(vote_counts.values()) >= quorum:
        return ConsensusState.DISPUTED, None
    return ConsensusState.WAITING, None


@dataclass(frozen=True)
class Consensus:
    """A tweet's consensus in one task. `votes` maps each counted annotator to their label."""

    state: ConsensusState
    label: str | None
    quorum: int
    votes: Mapping[str, str]

    @property
    def settled(self) -> bool:
        return self.state is ConsensusState.SETTLED

    @property
    def disputed(self) -> bool:
        return self.state is ConsensusState.DISPUTED


@dataclass(frozen=True)
class TaskCounts:
    """The labelling progress of a task. Tweet counts omit excluded tweets.

    `waiting` includes `unseen`, the tweets without votes, which are counted once per group of
    duplicates, as in a queue. `labels` counts the settled and ruled tweets by label.
    """

    task: str
    quorum: int
    votes: int
    settled: int
    disputed: int
    ruled: int
    waiting: int
    unseen: int
    labels: Mapping[str, int]
