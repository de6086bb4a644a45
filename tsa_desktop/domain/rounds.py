"""Annotation rounds, packet metadata and merge reports."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import MAX_QUORUM, SENTIMENT
from tsa_desktop.domain.tweets import ALL_TWEETS, TweetFilter
from tsa_desktop.domain.votes import MODEL_SELECTION_METHODS

RANDOM_ORDER = "random"
SAMPLING_ORDERS = (RANDOM_ORDER, *map(str, MODEL_SELECTION_METHODS))
STRATIFY_BY_WEEK, STRATIFY_BY_AUTHOR = "week", "author"
MAX_ANNOTATORS = 200
MAX_PACKET_TWEETS = 250_000

EXCEL_PACKET_SUFFIX = ".xlsx"


def split_names(text: str) -> tuple[str, ...]:
    """Split `text` into names at commas, semicolons and line breaks."""
    return tuple(name.strip() for name in re.split(r"[,;\n]", text) if name.strip())


@dataclass(frozen=True)
class Plan:
    """The specification of an annotation round.

    `votes` is the quorum, toward which a tweet's earlier votes count. It defaults to the number of
    `annotators`. `size` tweets are sampled from those that match `where`, either in `order` or at
    random, stratified by `stratify`: "week", "author" or a field. `again` names a round whose
    tweets are distributed again.

    `mask` hides authors, dates and @names. `fields` are shown with each tweet. `practice` and
    `checks` are the numbers of ruled tweets to include as practice and as hidden checks. `excel`
    writes an Excel sheet next to each packet.
    """

    annotators: tuple[str, ...]
    votes: int | None = None
    size: int | None = None
    where: TweetFilter = ALL_TWEETS
    tasks: tuple[str, ...] = (SENTIMENT,)
    order: str = RANDOM_ORDER
    stratify: str | None = None
    seed: int = 0
    again: str | None = None
    mask: bool = False
    fields: tuple[str, ...] = ()
    practice: int = 0
    checks: int = 0
    excel: bool = False
    name: str | None = None

    @property
    def quorum(self) -> int:
        return len(self.annotators) if self.votes is None else self.votes


@dataclass(frozen=True)
class Stratum:
    """One stratum of a sample, in which `drawn` of the `tweets` were selected."""

    name: str
    tweets: int
    drawn: int


@dataclass(frozen=True)
class RoundSample:
    """The sample for a round: `tweets` selected from a `pool` of candidates.

    `passed_over` counts the ineligible tweets by reason.
    """

    tweets: int
    pool: int
    passed_over: Mapping[str, int] = field(default_factory=dict)
    strata: tuple[Stratum, ...] = ()

    @property
    def skipped_text(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.passed_over.items())


@dataclass(frozen=True)
class RoundDetails:
    """The stored plan and sample of a round, which are None if another project copy created it.

    `dropouts` are annotators whose unreached tweets were reassigned. They receive no more tweets
    unless they are named explicitly.
    """

    plan: Plan | None = None
    draw: RoundSample | None = None
    dropouts: tuple[str, ...] = ()

    @property
    def max_quorum(self) -> int:
        """The planned quorum. The round's tweets could never reach a higher one."""
        return self.plan.quorum if self.plan else MAX_QUORUM


@dataclass(frozen=True)
class AnnotatorAssignment:
    """One annotator's tweet count, including practice and checks, and their packet files."""

    annotator: str
    tweets: int
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class RoundDistribution:
    """The assignment of a round's tweets to annotators.

    `shares` holds each annotator's assignment. Any two annotators have at least `overlap` tweets in
    common. `short` counts the tweets that cannot reach the quorum because too few annotators are
    eligible. `idle` names the annotators who receive no tweets and no packet.
    """

    round: str
    quorum: int
    draw: RoundSample
    shares: tuple[AnnotatorAssignment, ...]
    overlap: int
    short: int
    idle: tuple[str, ...]

    @property
    def summary(self) -> str:
        sample_text = format_count(self.draw.tweets, "tweet")
        if self.draw.tweets < self.draw.pool:
            sample_text += f" of {self.draw.pool:,}"
        text = f"{sample_text}, {format_count(self.quorum, 'vote')} each."
        if self.overlap:
            text += f" Any two annotators share at least {self.overlap:,}."
        return text

    @property
    def remarks(self) -> tuple[str, ...]:
        """Warnings about outcomes that the lead might not expect."""
        remarks = [f"Not eligible: {self.draw.skipped_text}."] if self.draw.passed_over else []
        if len(self.shares) > 1 and not self.overlap:
            remarks.append("Some annotators share no tweet, so their agreement cannot be measured.")
        if self.idle:
            remarks.append(f"No tweet is left for {', '.join(self.idle)}, who will get no packet.")
        if self.short:
            remarks.append(
                f"{format_count(self.short, 'tweet')} will stay short of {self.quorum} votes, "
                "because some of these annotators have answered them before."
            )
        return tuple(remarks)


@dataclass(frozen=True)
class Reassignment:
    """The result of reassigning an annotator's tweets.

    `moved` counts the reassigned tweets, and `stuck` those that every recipient has already had.
    """

    round: str
    annotator: str
    moved: int
    stuck: int
    shares: tuple[AnnotatorAssignment, ...]

    @property
    def summary(self) -> str:
        text = f"{format_count(self.moved, 'tweet')} of {self.annotator} went to others."
        if self.stuck:
            text += (
                f" {self.stuck:,} could not, because every recipient has had them. Add an "
                "annotator, lower the quorum, or close the round."
            )
        return text


class RoundState(StrEnum):
    """Whether a round is awaiting votes, closed, or retired so that its votes do not count."""

    OPEN = "open"
    CLOSED = "closed"
    RETIRED = "retired"


@dataclass(frozen=True)
class Workload:
    """One annotator's progress in a round, excluding practice tweets.

    A tweet is `done` once it has a response for every task.
    """

    annotator: str
    tweets: int
    done: int
    skipped: int
    last_merged: str | None


@dataclass(frozen=True)
class Round:
    """The status of an annotation round.

    `waiting` counts the `tweets` that have neither a label nor a quorum in at least one task.
    """

    name: str
    state: RoundState
    quorum: int
    created_at: str
    guidelines: Mapping[str, int]
    origin: RoundDetails
    tweets: int
    waiting: int
    workloads: tuple[Workload, ...]

    @property
    def summary(self) -> str:
        tasks_text = ", ".join(
            f"{task} (guidelines {version})" for task, version in self.guidelines.items()
        )
        text_by_state = {
            RoundState.OPEN: f"{self.waiting:,} waiting for votes",
            RoundState.CLOSED: f"{self.waiting:,} left for rulings",
            RoundState.RETIRED: "its votes do not count",
        }
        parts = (
            format_count(self.tweets, "tweet"),
            f"quorum {self.quorum}",
            tasks_text,
            text_by_state[self.state],
        )
        return " · ".join(parts)


@dataclass(frozen=True)
class PacketTask:
    """A task as it was distributed. `labels` maps each label's name at that time to its origin."""

    task: str
    guidelines_version: int
    labels: Mapping[str, str]


@dataclass(frozen=True)
class PacketMetadata:
    """The identity of a packet, independent of its file name. UUIDs are hexadecimal.

    `checks` is the encoded list of the round's hidden checks. Release 0.2.0 wrote none.
    """

    project: str
    project_name: str
    packet: str
    annotator: str
    annotator_name: str
    round: str
    round_name: str
    round_created_at: str
    quorum: int
    questions: tuple[PacketTask, ...]
    checks: str | None = None


@dataclass(frozen=True)
class PacketMergeResult:
    """The data that merging one file adds.

    `entries` counts all new log entries. `votes` counts votes on tweets that the annotator had not
    voted on, and `changed` votes that differ from an earlier one. `uncounted` counts responses to
    practice tweets, hidden checks or a retired round. `unknown` counts entries for tweets that are
    not in the project.
    """

    file: Path
    annotator: str
    round: str
    entries: int = 0
    votes: int = 0
    changed: int = 0
    uncounted: int = 0
    skips: int = 0
    off_topic: int = 0
    flags: int = 0
    unknown: int = 0
    remarks: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        parts = [
            format_count(count, noun)
            for count, noun in (
                (self.votes, "new vote"),
                (self.changed, "changed vote"),
                (self.skips, "skip"),
                (self.off_topic, "off-topic mark"),
                (self.flags, "flag"),
                (self.uncounted, "uncounted answer"),
            )
            if count
        ]
        return ", ".join(parts) or ("no new votes" if self.entries else "nothing new")


@dataclass(frozen=True)
class ResponseConflict:
    """One annotator's differing responses to a tweet, none of which counts until resolved."""

    tweet: str
    task: str
    annotator: str
    answers: tuple[str, ...]


@dataclass(frozen=True)
class CountChange:
    """A count before and after a merge."""

    before: int
    after: int

    def __str__(self) -> str:
        delta = self.after - self.before
        return f"{self.after:,}" + (f" ({delta:+,})" if delta else "")


@dataclass(frozen=True)
class MergeReport:
    """The result of merging packets, or of a preview if `merged` is false.

    `votes` covers all tasks. `settled` and `disputed` count each tweet once. `conflicts` covers
    only the annotators whose files were merged.
    """

    merged: bool
    packets: tuple[PacketMergeResult, ...]
    votes: CountChange
    settled: CountChange
    disputed: CountChange
    conflicts: tuple[ResponseConflict, ...]

    @property
    def has_new_entries(self) -> bool:
        return any(packet.entries for packet in self.packets)

    @property
    def summary(self) -> str:
        return f"Votes: {self.votes}. Settled: {self.settled}. Disputed: {self.disputed}."

    @property
    def conflict_summary(self) -> str:
        return (
            f"{format_count(len(self.conflicts), 'conflict')}: one person gave different answers "
            "to a tweet. They are kept but do not count, and the tweet is listed for a ruling."
        )
