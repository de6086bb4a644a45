"""The training history of a neural network, reported during training and stored with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tsa_desktop.domain.formatting import format_count, format_duration
from tsa_desktop.domain.tasks import capitalize_first


@dataclass(frozen=True)
class EpochMetrics:
    """The metrics of one epoch. Losses are class-weighted.

    `loss` and `accuracy` are means over the training steps, with dropout enabled.
    """

    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class SearchTrial:
    """One candidate of a search and its validation score. Round 0 is the random initialization."""

    round: int
    settings: Mapping[str, int | float]
    score: float


@dataclass(frozen=True)
class SearchHistory:
    """The trials (`attempts`) of a search that maximizes the metric `measure`.

    There are fewer than `planned` trials if the time budget ran out.
    """

    title: str
    measure: str
    planned: int
    attempts: tuple[SearchTrial, ...] = ()
    remark: str = ""

    @property
    def ranked_indices(self) -> list[int]:
        """The trial indices from best to worst score. Ties keep their original order."""
        return sorted(range(len(self.attempts)), key=lambda index: -self.attempts[index].score)

    @property
    def best_index(self) -> int:
        return self.ranked_indices[0]

    @property
    def summary(self) -> str:
        return (
            f"Tried {len(self.attempts):,} of {format_count(self.planned, 'candidate')}. The best "
            f"has {self.measure} {self.attempts[self.best_index].score:.3f} on validation data. "
            f"{self.remark}"
        ).rstrip()

    @property
    def table(self) -> tuple[list[str], list[list[object]]]:
        """A header and one row per trial."""
        setting_names, best_index = list(self.attempts[0].settings), self.best_index
        titles = [
            name.replace("_", " ") for name in ("trial", "round", *setting_names, self.measure)
        ]
        rows: list[list[object]] = [
            [
                index + 1,
                trial.round,
                *(f"{trial.settings.get(name, 0):,g}" for name in setting_names),
                trial.score,
                index == best_index,
            ]
            for index, trial in enumerate(self.attempts)
        ]
        return [capitalize_first(title) for title in (*titles, "kept")], rows


@dataclass(frozen=True)
class TrainingHistory:
    """The epochs and searches of one training run.

    `kept_epoch` is 1-based. `attention` is each feature group's mean attention weight on the
    validation set. After feature selection, `features` is the mask of selected features. `measure`
    is "agreement" instead of "accuracy" for machine labels. `cut_short` is true if the time budget
    ran out.
    """

    epochs: tuple[EpochMetrics, ...] = ()
    kept_epoch: int = 0
    searches: tuple[SearchHistory, ...] = ()
    attention: Mapping[str, float] = field(default_factory=dict)
    features: tuple[bool, ...] = ()
    device: str = "cpu"
    measure: str = "accuracy"
    cut_short: bool = False

    def __post_init__(self) -> None:
        if not all(search.attempts for search in self.searches):
            raise ValueError("every search must have at least one trial")

    @property
    def summary(self) -> str:
        return (
            f"{format_count(len(self.epochs), 'epoch')} on the "
            f"{'CPU' if self.device == 'cpu' else 'GPU'}. Epoch {self.kept_epoch} has the "
            "lowest validation loss, and is kept."
        )

    @property
    def last_epoch_text(self) -> str:
        last_epoch = self.epochs[-1]
        return (
            f"Epoch {len(self.epochs)}: loss {last_epoch.loss:.3f}, {self.measure} "
            f"{last_epoch.accuracy:.3f}. Validation: {last_epoch.validation_loss:.3f}, "
            f"{last_epoch.validation_accuracy:.3f}."
        )

    @property
    def feature_selection_text(self) -> str:
        return f"Keeps {sum(self.features):,} of the CNN's {len(self.features):,} features."


@dataclass(frozen=True)
class TrainingEstimate:
    """The estimated training time. `seconds` is approximate because of early stopping."""

    method: str
    labels: int
    seconds: float

    @property
    def summary(self) -> str:
        return (
            f"Training {self.method} on {format_count(self.labels, 'label')} takes about "
            f"{format_duration(self.seconds)} on this computer."
        )
