"""Model evaluation metrics, learning curves and suspected label errors."""

from dataclasses import dataclass

from tsa_desktop.domain.formatting import format_count


@dataclass(frozen=True)
class ClassMetrics:
    """Metrics for one label. `tweets` is its support: the test tweets with this true label."""

    label: str
    precision: float
    recall: float
    f1: float
    tweets: int


@dataclass(frozen=True)
class AbstentionMetrics:
    """Metrics of a veracity model when it may abstain, as it does in normal use.

    `answered` counts the tweets on which it does not abstain, including "no claim" predictions.
    `right_share` is the accuracy on those. `wrongly_accused` counts the tweets incorrectly
    predicted as false or partially false.
    """

    answered: int
    answered_share: float
    right_share: float | None
    no_claim: int
    wrongly_accused: int

    @property
    def summary(self) -> str:
        note = "These metrics are without abstention."
        if self.right_share is None:
            return f"{note} In use, the model abstains on all of these tweets."
        return (
            f"{note} In use, the model predicts a label for {self.answered_share:.1%} of these "
            f"tweets, and {self.right_share:.1%} of those predictions match the label. It wrongly "
            f"predicts false or partially false for {format_count(self.wrongly_accused, 'tweet')}."
        )


@dataclass(frozen=True)
class Evaluation:
    """Metrics on `tweets` held-out tweets.

    `against` names the reference labels, and `by_people` is false if they are machine labels.
    Intervals are 95% confidence intervals. The baseline always predicts the most frequent label,
    `baseline_label`. MAE is measured in steps between labels, for ordered tasks only. `confusion`
    has one row per true label and one column per predicted label, both in the order of `classes`.
    `notes` explain what was omitted.
    """

    against: str
    by_people: bool
    tweets: int
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    weighted_f1: float
    macro_recall: float
    accuracy: float
    macro_mae: float | None
    macro_mae_interval: tuple[float, float] | None
    baseline_label: str
    baseline_macro_f1: float
    baseline_macro_mae: float | None
    classes: tuple[ClassMetrics, ...]
    confusion: tuple[tuple[int, ...], ...]
    left_out: int = 0
    notes: tuple[str, ...] = ()
    answering: AbstentionMetrics | None = None

    @property
    def heading(self) -> str:
        """The title. Machine labels are not ground truth, so matching them is called agreement."""
        return f"{'Measured against' if self.by_people else 'Agreement with'} {self.against}"

    @property
    def accuracy_title(self) -> str:
        return "Accuracy" if self.by_people else "Agreement"


@dataclass(frozen=True)
class CurvePoint:
    """Macro F1 and its 95% confidence interval after training on `labels` labels."""

    labels: int
    macro_f1: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class LearningCurve:
    """Macro F1 by training set size. `gain` is the increase per recent doubling of the labels."""

    task: str
    method: str
    points: tuple[CurvePoint, ...]
    gain: float
    label_more: bool
    advice: str


@dataclass(frozen=True)
class SuspectedLabelError:
    """A gold label that a model trained without that tweet contradicts with high confidence."""

    id: str
    text: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class MachineLabelEvaluation:
    """One source of imported machine labels, evaluated on the tweets that annotators settled."""

    source: str
    tweets: int
    evaluation: Evaluation | None
