"""Models, predictions and explanations."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.settings import SettingValue
from tsa_desktop.domain.tasks import (
    SENTIMENT,
    SENTIMENT_LABELS,
    VERACITY,
    Task,
    capitalize_first,
    get_task_spec,
)
from tsa_desktop.domain.training_history import TrainingHistory
from tsa_desktop.domain.tweets import NOT_ENGLISH, UNSURE
from tsa_desktop.domain.veracity import NO_CLAIM, VeracityReason

STARTER, VERACITY_STARTER = "starter", "starter-veracity"


@dataclass(frozen=True)
class ModelSpec:
    """A built-in model (a starter) for the task named `task`.

    `loader` is the "module:function" path of a function that takes the model's name and a `Task`
    and returns a `modeling.starters.BuiltInModel`. It is a string so that listing the models
    imports no numerical library. `languages` holds ISO 639-1 codes.
    """

    task: str
    summary: str
    loader: str
    languages: tuple[str, ...] = ("en",)


# A task's first model is active until the user selects or trains another.
MODEL_REGISTRY = {
    STARTER: ModelSpec(
        SENTIMENT,
        "A small transformer, tuned on English tweets that people labelled.",
        "tsa_desktop.modeling.starters:load_sentiment_model",
    ),
    "starter-quick": ModelSpec(
        SENTIMENT,
        "Less accurate than the starter, and fast enough for millions of tweets.",
        "tsa_desktop.modeling.starters:load_sentiment_model",
    ),
    VERACITY_STARTER: ModelSpec(
        VERACITY,
        "Knows English claims about COVID-19 from 2020, and is unsure of all other subjects.",
        "tsa_desktop.modeling.starters:load_veracity_model",
    ),
}
STARTERS_BY_TASK = {
    task: {name: spec.summary for name, spec in MODEL_REGISTRY.items() if spec.task == task}
    for task in dict.fromkeys(spec.task for spec in MODEL_REGISTRY.values())
}
STARTER_SUMMARIES = STARTERS_BY_TASK[SENTIMENT]
# Maps a label source to (lexicon, by_sign). Scores become three classes by sign, or five classes by
# the project's cut points.
LEXICON_LABEL_SOURCES = {name: (name, True) for name in LEXICON_TITLES} | {
    f"{name}-5": (name, False) for name in LEXICON_TITLES
}
# The study that `stack` reproduces applied TextBlob to cleaned and stemmed tweets.
CLEANED_TEXTBLOB = "textblob-cleaned"
LEXICON_LABEL_SOURCES[CLEANED_TEXTBLOB] = LEXICON_LABEL_SOURCES["textblob"]
MODEL_SUFFIX = ".tsamodel"
MIN_TRAINING_LABELS, MAX_TRAINING_ROWS = 10, 100_000


def get_starter_summaries(task: Task) -> Mapping[str, str]:
    """Return the name and description of each starter model for `task`."""
    return STARTERS_BY_TASK.get(task.name, {})


def has_sentiment_starter(task: Task) -> bool:
    """Return whether the sentiment starter models apply to `task`."""
    return task.name == SENTIMENT


def has_starter_labels(task: Task) -> bool:
    """Return whether `task` has exactly the five sentiment labels, even if they were renamed."""
    built_in_labels = tuple(task.find_label_by_origin(label.name) for label in SENTIMENT_LABELS)
    return has_sentiment_starter(task) and built_in_labels == task.labels


def format_label_source(source: str) -> str:
    """Return the display name of the label source `source`, which is a lexicon or a program."""
    lexicon, by_sign = LEXICON_LABEL_SOURCES.get(source, (source, True))
    title = LEXICON_TITLES.get(lexicon, source)
    if source == CLEANED_TEXTBLOB:
        return f"{title} on cleaned text"
    return title if by_sign else f"{title} in five classes"


def format_prediction(task: str, predicted_label: str) -> str:
    """Format `predicted_label` for display.

    If `task` abstains, verdicts are prefixed with "Likely", so no text is declared false outright.
    """
    if predicted_label == NOT_ENGLISH:
        return "Not English"
    is_verdict = get_task_spec(task).abstains and predicted_label not in (NO_CLAIM, UNSURE)
    return f"Likely {predicted_label}" if is_verdict else capitalize_first(predicted_label)


@dataclass(frozen=True)
class CandidateResult:
    """One candidate's cross-validation metrics on the training set."""

    name: str
    macro_f1: float
    macro_mae: float | None
    chosen: bool


@dataclass(frozen=True)
class Model:
    """A trained model's metadata, sufficient to reproduce the run, or a starter model.

    The training labels came from the gold set `gold` or the machine label source `source`. `before`
    and `after` are the class counts of the training set before and after balancing.
    `disputed_share` is the fraction of labelled tweets that the gold set omitted. `task` is the
    task at training time. If `refit` is true, the model was retrained on all data, including the
    test set, after evaluation. `history` is set for neural models.
    """

    name: str
    task: Task
    method: str
    settings: Mapping[str, SettingValue] = field(default_factory=dict)
    seed: int = 0
    refit: bool = False
    gold: str | None = None
    source: str | None = None
    created_at: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    before: Mapping[str, int] = field(default_factory=dict)
    after: Mapping[str, int] = field(default_factory=dict)
    trials: tuple[CandidateResult, ...] = ()
    history: TrainingHistory | None = None
    evaluation: Evaluation | None = None
    disputed_share: float = 0.0
    notes: tuple[str, ...] = ()
    english_only: bool = True
    fingerprint: str = ""
    imported: bool = False
    in_use: bool = False
    id: int = 0

    @property
    def is_starter(self) -> bool:
        return self.method == STARTER

    @property
    def macro_f1(self) -> float | None:
        return self.evaluation.macro_f1 if self.evaluation else None

    @property
    def origin_text(self) -> str:
        if self.is_starter:
            return "Comes with the app"
        source_text = (
            f"Labels by {format_label_source(self.source)}"
            if self.source
            else f"Gold set {self.gold}"
        )
        return f"{source_text}, in another project" if self.imported else source_text


@dataclass(frozen=True)
class LabelChanges:
    """The number of tweets whose `task` label has changed since `model` was trained.

    `changed` tweets now have another label, and `added` tweets had none. `removed` tweets no longer
    have a label because they are disputed, excluded or without votes.
    """

    task: str
    model: str
    changed: int
    added: int
    removed: int

    @property
    def counts_text(self) -> str:
        """The non-zero counts, as in "3 labels changed, 40 added"."""
        counts = {"changed": self.changed, "added": self.added, "removed": self.removed}
        (change, count), *others = ((change, count) for change, count in counts.items() if count)
        parts = (f"{other_count:,} {other_change}" for other_change, other_count in others)
        return ", ".join((f"{format_count(count, 'label')} {change}", *parts))

    @property
    def message(self) -> str:
        """The sentence that states the changes."""
        return f"The model “{self.model}” was trained on older labels ({self.counts_text} since)."

    @property
    def warning(self) -> str:
        """`message` with the remedy."""
        return f"{self.message} Train again to use the current labels."


@dataclass(frozen=True)
class PredictionStatus:
    """The number of non-excluded tweets with and without a prediction from the active model."""

    task: str
    model: str | None
    predicted: int
    missing: int


@dataclass(frozen=True)
class PredictionSummary(PredictionStatus):
    """The prediction status with counts per label.

    `labels` counts the tweets by predicted label or abstention reason. `label_changes` is None
    unless the model was trained on older labels.
    """

    labels: Mapping[str, int]
    newly_predicted: int = 0
    label_changes: LabelChanges | None = None


@dataclass(frozen=True)
class PredictionEstimate:
    """The estimated duration of a prediction run.

    `texts` counts the texts to process, excluding duplicates and tweets that are already predicted.
    """

    model: str
    texts: int
    seconds: float


@dataclass(frozen=True)
class Attribution:
    """The effect of `text[start:end]` on the predicted label's log odds. Positive supports it."""

    words: str
    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Explanation:
    """A prediction for one text, with word attributions (`pushes`) in order of strength.

    `ground` is the reason for a veracity outcome. A veracity outcome other than a verdict has no
    probabilities or attributions.
    """

    task: str
    model: str
    text: str
    label: str
    confidence: float | None
    probabilities: Mapping[str, float]
    pushes: tuple[Attribution, ...]
    ground: VeracityReason | None = None


@dataclass(frozen=True)
class Prediction:
    """A model's prediction for a text outside any project.

    `label` is None for a blank text. It may also be "unsure" or "not english", which have no
    `confidence`.
    """

    label: str | None
    confidence: float | None
