"""Labelling queues, annotator responses, and tweets that need a ruling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import Task
from tsa_desktop.domain.tweets import Tweet
from tsa_desktop.domain.votes import ConsensusState, EntryKind, SelectionMethod


@dataclass(frozen=True)
class LabellingQueue:
    """One annotator's work queue.

    Each item is encoded as `tweet_pk * len(tasks) + task_index`. `fresh` holds the unanswered
    items. `answered` holds the rest, including skips, in response order. `chosen` is how the tweets
    were selected, and `picked` overrides it for individual tweets.
    """

    annotator: str
    tasks: tuple[Task, ...]
    fresh: Sequence[int]
    answered: Mapping[int, EntryKind]
    skipped: Sequence[int]
    round: int | None = None
    chosen: SelectionMethod | None = None
    picked: Mapping[int, SelectionMethod] = field(default_factory=dict)


@dataclass(frozen=True)
class LabellingCard:
    """A tweet to label, with this annotator's response and no data from other annotators.

    `answer` is the kind of their response, if any. `flag` is the note on their flag, which may be
    empty, or None if the tweet is not flagged.
    """

    tweet: Tweet
    task: Task
    answer: EntryKind | None = None
    label: str | None = None
    flag: str | None = None
    practice: bool = False


@dataclass(frozen=True)
class PracticeFeedback:
    """The lead's ruling on a practice tweet. `right` is true if the vote matches it."""

    right: bool
    label: str
    note: str | None


@dataclass(frozen=True)
class QueueProgress:
    """Progress through a queue. `done` excludes the `skipped` items, which return at the end."""

    done: int
    total: int
    skipped: int
    seconds_left: float | None


@dataclass(frozen=True)
class SavedResponse:
    """An annotator's response after it has been committed to disk. `id` is the tweet's id."""

    id: str
    task: str
    annotator: str
    kind: EntryKind
    label: str | None = None
    feedback: PracticeFeedback | None = None


class RulingReason(StrEnum):
    """The reason why a tweet is listed for the lead to review."""

    DISPUTED = "disputed"
    FLAGGED = "flagged"
    CONFLICT = "conflict"
    CLOSED = "closed"
    OFF_TOPIC = "off-topic"
    RULED = "ruled"


RULING_REASON_TITLES = {
    RulingReason.DISPUTED: "Disputed",
    RulingReason.FLAGGED: "Flagged",
    RulingReason.CONFLICT: "Conflicting answers",
    RulingReason.CLOSED: "Round closed short of votes",
    RulingReason.OFF_TOPIC: "Marked off topic",
    RulingReason.RULED: "Ruled",
}


@dataclass(frozen=True)
class AnnotatorResponse:
    """One annotator's vote, skip, off-topic mark or flag.

    `conflict` is true if the annotator gave differing responses, in which case none of them counts.
    """

    annotator: str
    kind: EntryKind
    label: str | None
    note: str | None
    left_out: bool
    conflict: bool

    @property
    def annotator_text(self) -> str:
        text = f"{self.annotator} (conflict)" if self.conflict else self.annotator
        return f"{text} (left out)" if self.left_out else text

    @property
    def text(self) -> str:
        past_tense = {EntryKind.SKIP: "skipped", EntryKind.FLAG: "flagged"}
        return self.label or past_tense.get(self.kind, self.kind.value)


@dataclass(frozen=True)
class RulingCase:
    """A tweet with the information that the lead needs to rule on it.

    `says` holds the annotators' responses, and `note` is the note on the ruling.
    """

    tweet: Tweet
    state: ConsensusState
    label: str | None
    quorum: int
    tally: Mapping[str, int]
    says: tuple[AnnotatorResponse, ...]
    reasons: tuple[RulingReason, ...]
    note: str | None
    excluded: str | None

    @property
    def status_text(self) -> str:
        if self.label:
            return f"{self.state} as {self.label}"
        if self.state is ConsensusState.WAITING:
            vote_count = sum(self.tally.values())
            return f"{self.state} with {vote_count:,} of {format_count(self.quorum, 'vote')}"
        return self.state.value


@dataclass(frozen=True)
class RulingQueue:
    """The ids of the requested tweets, and the number of tweets per reason.

    `open` counts the tweets that need a ruling. `off_topic[n - 1]` is the number of tweets that at
    least n annotators marked as off topic.
    """

    ids: tuple[str, ...]
    open: int
    reasons: Mapping[RulingReason, int]
    off_topic: tuple[int, ...]
