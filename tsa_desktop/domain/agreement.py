"""Inter-annotator agreement metrics and their interpretation."""

from collections.abc import Mapping
from dataclasses import dataclass

from tsa_desktop.domain.formatting import format_count, format_interval

# With fewer tweets, a kappa or confidence interval mostly reflects chance.
MIN_AGREEMENT_TWEETS = 10
MAX_COMPARED_ANNOTATORS = 30


@dataclass(frozen=True)
class PairAgreement:
    """Cohen's κ on the tweets that two annotators both labelled.

    Ordered tasks use quadratic weights.
    """

    first: str
    second: str
    tweets: int
    kappa: float | None


@dataclass(frozen=True)
class LabelAgreement:
    """Agreement on one label.

    `alpha` is Krippendorff's α for this label versus all others. `confirmed` is the probability
    that a second annotator chooses the label, given that one did.
    """

    label: str
    votes: int
    alpha: float | None
    confirmed: float | None
    confused_with: str | None


@dataclass(frozen=True)
class Agreement:
    """Inter-annotator agreement on one task.

    `tweets` and `votes` count only tweets with at least two votes. A metric is None if the votes
    are insufficient to compute it. `pairs` covers the annotators in `compared`, who are those with
    the most votes. `meanings` maps "alpha", "fleiss", "pairs" and "labels" to a sentence that
    interprets the metric.
    """

    task: str
    round: str | None
    ordered: bool
    tweets: int
    votes: int
    annotators: int
    settled: int
    disputed: int
    krippendorff_alpha: float | None
    alpha_interval: tuple[float, float] | None
    nominal_alpha: float | None
    fleiss_kappa: float | None
    observed: float | None
    labels: tuple[LabelAgreement, ...]
    compared: tuple[str, ...]
    pairs: tuple[PairAgreement, ...]
    meanings: Mapping[str, str]

    @property
    def sample_text(self) -> str:
        return (
            f"{format_count(self.votes, 'vote')} by {format_count(self.annotators, 'annotator')} "
            f"on {format_count(self.tweets, 'tweet')} with two votes or more."
        )

    @property
    def alpha_title(self) -> str:
        return f"Krippendorff's α, {'ordinal' if self.ordered else 'nominal'}"

    @property
    def kappa_title(self) -> str:
        return "Cohen's κ, quadratic weights" if self.ordered else "Cohen's κ"

    @property
    def interval_text(self) -> str | None:
        return format_interval(self.alpha_interval) if self.alpha_interval else None


@dataclass(frozen=True)
class AnnotatorMetrics:
    """One annotator's progress and quality metrics on a task.

    `assigned` counts the tweets in their packets, and `done` those completed. `seconds` is the
    median time per vote. `comparable` counts the tweets on which the other annotators have a
    majority, and `agreement` is the fraction of those on which this annotator agrees. `leans_to` is
    the label that they choose more often than others do on the same tweets, and `lean` is the
    excess as a fraction of their votes. In an ordered task, `shift` is the mean number of steps by
    which they vote above the others.
    """

    name: str
    left_out: bool
    votes: int
    assigned: int
    done: int
    skipped: int
    off_topic: int
    seconds: float | None
    comparable: int
    agreement: float | None
    leans_to: str | None
    lean: float | None
    shift: float | None
    checks: int
    checks_passed: int
    practice: int
    practice_passed: int

    @property
    def progress_text(self) -> str | None:
        return f"{self.done:,} of {self.assigned:,}" if self.assigned else None

    @property
    def pace_text(self) -> str | None:
        return None if self.seconds is None else f"{self.seconds:.1f} s"

    @property
    def bias_text(self) -> str | None:
        return f"{self.leans_to} +{self.lean:.0%}" if self.leans_to else None

    @property
    def checks_text(self) -> str | None:
        return f"{self.checks_passed:,} of {self.checks:,}" if self.checks else None


def interpret_alpha(alpha: float) -> str:
    """Return the reliability level of `alpha` according to Krippendorff's thresholds."""
    if alpha >= 0.8:
        return "reliable"
    return "good for tentative conclusions" if alpha >= 0.667 else "too low to rely on"


def interpret_kappa(kappa: float) -> str:
    """Return the agreement level of `kappa` on the Landis and Koch scale."""
    bands = {0.8: "almost perfect", 0.6: "substantial", 0.4: "moderate", 0.2: "fair", 0: "slight"}
    return next(
        (description for lower_bound, description in bands.items() if kappa > lower_bound), "poor"
    )


def format_percent(fraction: float | None) -> str | None:
    """Format `fraction` as a whole percentage, or return None if it is None."""
    return None if fraction is None else f"{fraction:.0%}"
