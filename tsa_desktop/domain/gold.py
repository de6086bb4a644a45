"""Gold sets, the vote aggregation rules that produce them, and their differences."""

from collections.abc import Mapping
from dataclasses import dataclass

from tsa_desktop.domain.agreement import Agreement
from tsa_desktop.domain.tasks import Task

MAJORITY, PLURALITY, MEDIAN, DAWID_SKENE = "majority", "plurality", "median", "dawid-skene"
AGGREGATION_RULES = {
    MAJORITY: "The label with more than half of the votes and more than half of the quorum.",
    PLURALITY: "The label with the most votes, even if it has no majority.",
    MEDIAN: "The label of the middle vote on the scale.",
    DAWID_SKENE: "The likeliest label, given the mistakes that each annotator tends to make.",
}
MAX_DIFFERENCE_EXAMPLES = 200


@dataclass(frozen=True)
class GoldSet:
    """An immutable snapshot of tweets and the labels that annotators gave them.

    `task` is the task at the time of freezing, including its guidelines. `left_out` counts the
    tweets that had votes but received no label. Of those, `ties` were tied, even if below quorum,
    and `waiting` were below quorum without a tie; the rest had no majority. `ruled` counts the
    labels set by rulings. `automatic` is true if a training run froze the set, rather than the
    user.
    """

    name: str
    task: Task
    rule: str
    created_at: str
    size: int
    labels: Mapping[str, int]
    left_out: int
    automatic: bool = False
    id: int = 0
    ruled: int = 0
    waiting: int = 0
    ties: int = 0
    excluded: int = 0
    votes: int = 0
    quorums: tuple[int, ...] = ()
    annotators: tuple[str, ...] = ()
    annotators_left_out: tuple[str, ...] = ()
    retired_rounds: tuple[str, ...] = ()
    agreement: Agreement | None = None

    @property
    def left_out_share(self) -> float:
        return self.left_out / (self.size + self.left_out)

    @property
    def outcome_counts(self) -> dict[str, int]:
        """The number of tweets per outcome. Each tweet is counted exactly once."""
        return {
            "Labelled by the votes": self.size - self.ruled,
            "Labelled by a ruling": self.ruled,
            "Left out: tied": self.ties,
            "Left out: no majority": self.left_out - self.ties - self.waiting,
            "Left out: short of votes": self.waiting,
            "Excluded from the project": self.excluded,
        }


@dataclass(frozen=True)
class LabelTransition:
    """The number of tweets whose label changes from `before` to `after`. None means no label."""

    before: str | None
    after: str | None
    tweets: int


@dataclass(frozen=True)
class TweetLabelChange:
    """One tweet's label in two sets. None means no label."""

    id: str
    text: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class LabelDifference:
    """The difference between two sets of labels. `examples` lists changed labels first."""

    same: int
    changed: int
    added: int
    removed: int
    moves: tuple[LabelTransition, ...]
    examples: tuple[TweetLabelChange, ...]

    @property
    def summary(self) -> str:
        return (
            f"Same label: {self.same:,}. Changed: {self.changed:,}. Added: {self.added:,}. "
            f"Removed: {self.removed:,}."
        )


@dataclass(frozen=True)
class RulePreview:
    """The labels that `rule` would currently produce, and their difference from majority vote."""

    rule: str
    size: int
    left_out: int
    ties: int
    labels: Mapping[str, int]
    difference: LabelDifference


@dataclass(frozen=True)
class GoldExportReport:
    """The three files of a gold set export, and the number of tweets in each split."""

    name: str
    labels_file: str
    votes_file: str
    data_sheet: str
    splits: Mapping[str, int]
    votes: int
