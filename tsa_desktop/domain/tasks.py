"""Tasks, their labels, and their validation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.release import get_resource_directory

SENTIMENT = "sentiment"
VERACITY = "veracity"
MIN_LABELS, MAX_LABELS = 2, 20
MAX_QUORUM = 1000
MAX_NUMERIC_VALUE = 1e300
# S, X and F are reserved for skip, off topic and flag.
LABEL_KEYS = "1234567890qwertyuiopadghjklzcvbnm"
# A red-to-blue scale is distinguishable with all common types of colour blindness.
ORDINAL_COLOURS = ("#c0392f", "#ef8a62", "#9aa3ad", "#67a9cf", "#2670b8")
_NOMINAL_COLOURS = (
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee"),
    *("#aa3377", "#ee7733", "#009988", "#7766cc", "#999999"),
)
_WORD_SEPARATOR_PATTERN = re.compile(r"(?<=[^\W\d_])[_-](?=[^\W\d_])")


def normalize_label_name(spelling: str) -> str:
    """Return the form in which labels are compared: "Very_Negative" is "very negative"."""
    return " ".join(_WORD_SEPARATOR_PATTERN.sub(" ", spelling).lower().split())


def collapse_whitespace(spelling: str) -> str:
    """Return the form in which a label is stored: as written, with single spaces."""
    return " ".join(spelling.split())


def capitalize_first(text: str) -> str:
    """Return `text` with its first character in upper case and the rest unchanged."""
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Label:
    """One class of a task. `id` is unique within a project and is preserved by renaming.

    `name` is spelled as the user wrote it. `origins` holds its original name, followed by the
    original names of the labels merged into it, each normalized by `normalize_label_name`.
    """

    name: str
    key: str
    colour: str
    value: float | None = None
    id: int = 0
    origins: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return capitalize_first(self.name)

    def normalize(self) -> Label:
        """Return a copy with collapsed whitespace in the name and a lower-case key."""
        return replace(self, name=collapse_whitespace(self.name), key=self.key.lower())


@dataclass(frozen=True)
class Task:
    """A classification task and its labels, which are in ascending order if `ordered` is true."""

    name: str
    labels: tuple[Label, ...]
    ordered: bool = False
    guidelines: str = ""
    guidelines_version: int = 1
    quorum: int = 1
    id: int = 0

    @property
    def title(self) -> str:
        return capitalize_first(self.name)

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.labels)

    def find_label_by_origin(self, original_name: str) -> Label | None:
        """Return the label that `original_name` became through renames and merges, or None."""
        for label in self.labels:
            if original_name in (label.origins or [normalize_label_name(label.name)]):
                return label
        return None

    def get_label(self, spelling: str) -> Label:
        """Return the label whose exact, normalized or original name matches `spelling`.

        Raise `InvalidArgumentError` if there is none.
        """
        for label in self.labels:
            if label.name == spelling:
                return label
        normalized_name = normalize_label_name(spelling)
        for label in self.labels:
            if normalize_label_name(label.name) == normalized_name:
                return label
        if renamed_label := self.find_label_by_origin(normalized_name):
            return renamed_label
        raise InvalidArgumentError(
            f'"{spelling}" is not a {self.name} label. Use one of: {", ".join(self.label_names)}.'
        )

    def with_label(self, name: str) -> Task:
        """Return a copy with the new label `name`, with an unused key and colour if possible."""
        used_values = {value for label in self.labels for value in (label.key, label.colour)}
        key = next((key for key in LABEL_KEYS if key not in used_values), "")
        colour = next(
            (colour for colour in _NOMINAL_COLOURS if colour not in used_values),
            _NOMINAL_COLOURS[-1],
        )
        return replace(self, labels=(*self.labels, Label(name, key, colour)))

    def with_label_changes(self, spelling: str, /, **changes: Any) -> Task:
        """Return a copy in which `changes` are applied to the fields of the label `spelling`."""
        target = self.get_label(spelling)
        labels = (replace(label, **changes) if label == target else label for label in self.labels)
        return replace(self, labels=tuple(labels))


@dataclass(frozen=True)
class Guidelines:
    """One version of a task's guidelines."""

    version: int
    written_at: str
    text: str


def build_task(
    name: str, labels: Sequence[str | Label], *, ordered: bool = False, guidelines: str = ""
) -> Task:
    """Build a task, giving default keys and colours to the `labels` that are strings.

    The task is not validated until it is stored.
    """
    task_labels = []
    for index, label in enumerate(labels):
        if isinstance(label, Label):
            task_labels.append(label.normalize())
            continue
        key = LABEL_KEYS[index % len(LABEL_KEYS)]
        if ordered:
            colour = _interpolate_colour(index, len(labels))
        else:
            colour = _NOMINAL_COLOURS[index % len(_NOMINAL_COLOURS)]
        task_labels.append(Label(collapse_whitespace(label), key, colour))
    return Task(normalize_label_name(name), tuple(task_labels), ordered, guidelines)


def _interpolate_colour(index: int, label_count: int) -> str:
    """Return the colour at `index` among `label_count` even steps along `ORDINAL_COLOURS`."""
    position = index * (len(ORDINAL_COLOURS) - 1) / max(label_count - 1, 1)
    left_index = min(int(position), len(ORDINAL_COLOURS) - 2)
    low, high = (
        bytes.fromhex(colour[1:]) for colour in ORDINAL_COLOURS[left_index : left_index + 2]
    )
    channels = (
        round(start + (end - start) * (position - left_index))
        for start, end in zip(low, high, strict=True)
    )
    return "#" + bytes(channels).hex()


def validate_task(task: Task) -> None:
    """Raise `InvalidArgumentError` if the name, quorum or labels of `task` are invalid."""
    if not task.name:
        raise InvalidArgumentError("A task needs a name.")
    if not MIN_LABELS <= len(task.labels) <= MAX_LABELS:
        raise InvalidArgumentError(
            f'A task has {MIN_LABELS} to {MAX_LABELS} labels, and "{task.name}" would have '
            f"{len(task.labels):,}."
        )
    if not is_valid_quorum(task.quorum):
        raise InvalidArgumentError(
            f"The quorum must be a whole number between 1 and {MAX_QUORUM:,}, not {task.quorum!r}."
        )
    for label in task.labels:
        value: object = label.value or 0
        if not isinstance(value, Real) or abs(float(value)) >= MAX_NUMERIC_VALUE:
            raise InvalidArgumentError(
                f'The value of "{label.name}" must be a finite number or None, not '
                f"{label.value!r:.40}."
            )
    validate_labels(task)
    names_by_normalized: dict[str, str] = {}
    for name in task.label_names:
        existing_name = names_by_normalized.setdefault(normalize_label_name(name), name)
        if existing_name != name:
            raise InvalidArgumentError(
                f'"{task.name}" has the label "{existing_name}" twice, also as "{name}". Rename '
                "one."
            )


def is_valid_quorum(value: object, max_quorum: int = MAX_QUORUM) -> bool:
    """Return whether `value` is a whole number from 1 to `max_quorum`."""
    return value in range(1, max_quorum + 1)


def validate_labels(task: Task) -> None:
    """Raise `InvalidArgumentError` unless the labels of `task` are valid for a stored task.

    `MAX_LABELS` is not enforced, because restoring a backup can exceed it.
    """
    if len(task.labels) < MIN_LABELS:
        raise InvalidArgumentError(f'"{task.name}" needs at least {MIN_LABELS} labels.')
    keys = [label.key for label in task.labels]
    for label in task.labels:
        if not label.name:
            raise InvalidArgumentError(f'Every label of "{task.name}" needs a name.')
        if task.label_names.count(label.name) > 1:
            raise InvalidArgumentError(
                f'"{task.name}" has the label "{label.name}" twice. Rename one.'
            )
        if len(label.key) != 1 or label.key not in LABEL_KEYS or keys.count(label.key) > 1:
            raise InvalidArgumentError(
                f'The label "{label.name}" cannot have the key "{label.key}". Use an unused '
                "digit, or an unused letter other than S, X and F."
            )
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", label.colour):
            raise InvalidArgumentError(
                f'The colour of "{label.name}" must look like #2670b8, not "{label.colour}".'
            )


SENTIMENT_LABELS = (
    Label("very negative", "1", ORDINAL_COLOURS[0], -1.0),
    Label("negative", "2", ORDINAL_COLOURS[1], -0.5),
    Label("neutral", "3", ORDINAL_COLOURS[2], 0.0),
    Label("positive", "4", ORDINAL_COLOURS[3], 0.5),
    Label("very positive", "5", ORDINAL_COLOURS[4], 1.0),
)
VERACITY_LABELS = (
    Label("false", "1", ORDINAL_COLOURS[0]),
    Label("partially false", "2", ORDINAL_COLOURS[1]),
    Label("true", "3", ORDINAL_COLOURS[4]),
    Label("no claim", "4", ORDINAL_COLOURS[2]),
)


@dataclass(frozen=True)
class TaskSpec:
    """The defaults and the prediction policy of a built-in task.

    If `abstains`, a model's prediction must pass an abstention policy and is worded as "Likely",
    and the tweets that it flags can be triaged. `caution` is shown beside the task's predictions.
    """

    labels: tuple[Label, ...] = ()
    ordered: bool = False
    abstains: bool = False
    caution: str = ""


# Each task's guidelines are in resources/guidelines/NAME.md.
TASK_REGISTRY = {
    SENTIMENT: TaskSpec(SENTIMENT_LABELS, ordered=True),
    VERACITY: TaskSpec(
        VERACITY_LABELS,
        abstains=True,
        caution="This is not a fact check. A veracity prediction says only which of the labelled "
        "tweets a text resembles, and it is unreliable on other subjects and sources.",
    ),
}


def get_task_spec(task_name: str) -> TaskSpec:
    """Return the spec of the built-in task `task_name`, or the defaults for a user's own task."""
    return TASK_REGISTRY.get(task_name) or TaskSpec()


def load_built_in_tasks() -> tuple[Task, ...]:
    """Return the tasks of a new project, with their bundled guidelines."""
    directory = get_resource_directory("resources") / "guidelines"
    return tuple(
        Task(name, spec.labels, spec.ordered, (directory / f"{name}.md").read_text("utf-8"))
        for name, spec in TASK_REGISTRY.items()
    )
