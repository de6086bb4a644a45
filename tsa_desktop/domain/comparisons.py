"""Method comparisons: configurations, train/test splits, results and result tables."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any

from tsa_desktop.domain.cleaning import Cleaning
from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.formatting import format_cell, format_count
from tsa_desktop.domain.methods import METHODS, build_settings, nest_cleaning_overrides
from tsa_desktop.domain.models import STARTER_SUMMARIES
from tsa_desktop.domain.neural_settings import FEATURE_GROUP_TITLES
from tsa_desktop.domain.serialization import dataclass_to_dict
from tsa_desktop.domain.settings import SettingValue
from tsa_desktop.domain.tasks import Task

DEFAULT_COMPARISON_METHODS = ("auto", "tfidf", "naive-bayes", "logistic", "svm")
MAJORITY_BASELINE = "majority"
METHOD_KIND, BASELINE_KIND, EXTERNAL_KIND = "method", "baseline", "outside"
MAX_SEEDS, MAX_FOLDS = 20, 50
METRIC_TITLES = {
    "f1": "F1",
    "mae": "MAE",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "mcc": "MCC",
    "auc": "AUC",
    "average_precision": "Average precision",
}
SPLIT_TITLES = {
    "folds": "Folds",
    "ratio": "One random split",
    "date": "By date",
    "group": "Folds, grouped by a field",
    "column": "By a column of your own",
    "file": "An outside file",
}
SPLIT_SETTINGS = {
    "folds": {"folds"},
    "ratio": {"share"},
    "date": {"date", "share"},
    "group": {"column", "folds"},
    "column": {"column"},
    "file": {"file", "column", "mapping"},
}
COMPARISON_CHART_TITLES = {
    "bars": "Bar chart",
    "confusion": "Confusion matrix",
    "roc": "ROC curves",
    "precision-recall": "Precision-recall curves",
    "groups": "By keyword or field",
}
COMPARISON_EXPORT_PARTS = ("table", "classes", "folds", "predictions", *COMPARISON_CHART_TITLES)
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
ABLATION_METHOD = "elm-lstm"


@dataclass(frozen=True)
class Split:
    """How a comparison divides tweets into training and test sets.

    `kind` is "folds", "ratio", "date", "group", "column" or "file". `share` is the test fraction: a
    random sample for "ratio", or the latest tweets for "date" if `date` is empty. `column` is the
    field to group by for "group", the field that assigns each tweet to a set for "column", or the
    label column of the external `file`. `mapping` translates the labels in that file.
    """

    kind: str = "folds"
    folds: int = 5
    share: float = 0.2
    date: str = ""
    column: str = ""
    file: str = ""
    mapping: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.kind not in SPLIT_TITLES:
            raise InvalidArgumentError(
                f'There is no split "{self.kind}". Use one of: {", ".join(SPLIT_TITLES)}.'
            )
        if self.folds not in range(2, MAX_FOLDS + 1):
            raise InvalidArgumentError(
                f"The number of folds must be from 2 to {MAX_FOLDS}, not {self.folds}."
            )
        if not 0 < self.share < 1:
            raise InvalidArgumentError(
                f"The test share must be between 0 and 1, not {self.share}. For a 70/30 split, "
                "use 0.3."
            )
        if self.kind in ("group", "column") and not self.column:
            raise InvalidArgumentError(
                f'The split "{self.kind}" needs a column. Specify one of the imported fields.'
            )
        if self.kind == "file" and not self.file:
            raise InvalidArgumentError(
                'The split "file" needs a file. Specify the labelled file to test on.'
            )
        try:
            object.__setattr__(self, "date", self.date and str(date.fromisoformat(self.date)))
        except ValueError:
            raise InvalidArgumentError(
                f'"{self.date}" is not a date. Write it like 2021-03-31.'
            ) from None

    def __str__(self) -> str:
        test_period = f"tweets from {self.date} on" if self.date else f"the latest {self.share:.0%}"
        return {
            "folds": f"{self.folds} folds",
            "ratio": f"a {100 * (1 - self.share):g}/{100 * self.share:g} split",
            "date": f"testing on {test_period}",
            "group": f"folds grouped by {self.column}",
            "column": f"the split in the column {self.column}",
            "file": "training on the project's labels",
        }[self.kind]


@dataclass(frozen=True)
class MethodConfig:
    """A method with all of its settings, or a starter model.

    `name` includes the settings that differ from the defaults.
    """

    name: str
    method: str
    settings: Mapping[str, SettingValue] = field(default_factory=dict)


def parse_method_config(method: str, overrides: Mapping[str, Any] | None = None) -> MethodConfig:
    """Build a config from a method name, or a specification such as "svm:features=cbow".

    Settings in the specification are separated by commas and take precedence over `overrides`.
    """
    method, _, settings_text = method.partition(":")
    pairs = (pair.partition("=") for pair in settings_text.split(",") if pair.strip())
    if method in STARTER_SUMMARIES:
        return MethodConfig(method, method)
    defaults = _flatten_settings(dataclass_to_dict(build_settings(method, {})))
    changes = dict(overrides or {})
    for raw_name, _, value in pairs:
        name = raw_name.strip().replace("-", "_")
        changes[name] = _parse_setting_value(value.strip(), defaults.get(name))
    settings = dataclass_to_dict(build_settings(method, nest_cleaning_overrides(method, changes)))
    non_default_settings = [
        f"{key}={setting_value}"
        for key, setting_value in _flatten_settings(settings).items()
        if setting_value != defaults[key]
    ]
    config_name = f"{method}:{','.join(non_default_settings)}" if non_default_settings else method
    return MethodConfig(config_name, method, settings)


def parse_method_configs(
    methods: Iterable[str | MethodConfig], shared_settings: Mapping[str, Any]
) -> list[MethodConfig]:
    """Build a config for each of `methods`, applying the `shared_settings` that it supports.

    Raise `InvalidArgumentError` if no method supports one of the settings.
    """
    configs, unused_names = [], set(shared_settings)
    for method in [methods] if isinstance(methods, str) else methods:
        if isinstance(method, MethodConfig):
            configs.append(method)
            continue
        supported_names = _get_setting_names(method) & shared_settings.keys()
        overrides = {name: shared_settings[name] for name in supported_names}
        configs.append(parse_method_config(method, overrides))
        unused_names -= supported_names
    if unused_names:
        raise InvalidArgumentError(
            f'None of these methods has a setting "{min(unused_names)}". Omit it.'
        )
    return configs


def _get_setting_names(method: str) -> set[str]:
    """Return the setting names of `method`, including its cleaning steps if it has any."""
    method_spec = METHODS.get(method.partition(":")[0])
    if method_spec is None:
        return set()
    names = {setting.name for setting in fields(method_spec.settings_class)}
    if "cleaning" in names:
        names |= {step.name for step in fields(Cleaning)}
    return names


def _flatten_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    cleaning_steps = dataclass_to_dict(settings["cleaning"]) if "cleaning" in settings else {}
    return {name: value for name, value in settings.items() if name != "cleaning"} | cleaning_steps


def _parse_setting_value(text: str, default: object) -> object:
    """Convert `text` to the type of `default`, or return it unchanged if that fails."""
    if isinstance(default, bool):
        return {"true": True, "false": False}.get(text.lower(), text)
    if isinstance(default, int | float):
        with suppress(ValueError):
            return type(default)(text)
    return text


# One ninth of the remainder is used for validation, which gives the study's 8:1:1 split.
ABLATION_SPLIT = Split("ratio", share=0.1)


def build_ablation_configs(settings: Mapping[str, Any]) -> list[MethodConfig]:
    """Return the original study's nine ablation steps: X1 alone, then one more group per step."""
    if "groups" in settings:
        raise InvalidArgumentError(
            'The ablation chooses the groups itself. Omit the setting "groups".'
        )
    configs = []
    for last_group in FEATURE_GROUP_TITLES:
        config = parse_method_config(ABLATION_METHOD, {**settings, "groups": f"1-{last_group}"})
        configs.append(replace(config, name=f"X1-X{last_group}" if last_group > 1 else "X1"))
    return configs


@dataclass(frozen=True)
class MetricEstimate:
    """A metric's mean over seeds, 95% confidence interval and standard deviation across seeds."""

    value: float
    low: float
    high: float
    deviation: float | None = None


@dataclass(frozen=True)
class MethodResult:
    """One method's results in a comparison.

    `figures` holds the overall metrics, and `classes` the per-label metrics. Unavailable metrics,
    such as a lexicon's AUC, are absent. `gains` is the macro F1 gain over each baseline. `p_value`
    tests the macro F1 difference from the best method. `confusion` is the first seed's confusion
    matrix, in the order of the comparison's labels. `seconds` is the duration of one training and
    test run.
    """

    name: str
    kind: str
    figures: Mapping[str, MetricEstimate]
    classes: Mapping[str, Mapping[str, MetricEstimate]]
    confusion: tuple[tuple[int, ...], ...]
    seconds: float | None
    gains: Mapping[str, float] = field(default_factory=dict)
    p_value: float | None = None

    @property
    def has_curves(self) -> bool:
        return "auc" in self.figures


@dataclass(frozen=True)
class Comparison:
    """A comparison of methods on one task.

    `standings` holds the results, best first, all measured on the same `tweets`. `entrants` holds
    the method configs. `failures` maps each failed method to its error, and `waiting` names the
    methods that a cancelled comparison did not run. `labels` are those that occur as a true or
    predicted label.
    """

    name: str
    task: Task
    against: str
    by_people: bool
    source: str | None
    split: Split
    seeds: tuple[int, ...]
    created_at: str
    versions: Mapping[str, str] = field(default_factory=dict)
    entrants: tuple[MethodConfig, ...] = ()
    waiting: tuple[str, ...] = ()
    failures: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    tweets: int = 0
    labels: tuple[str, ...] = ()
    standings: tuple[MethodResult, ...] = ()
    left_out: tuple[str, ...] = ()
    id: int = 0

    @property
    def heading(self) -> str:
        prefix = "Measured against" if self.by_people else "Agreement with"
        seeds_text = f", {len(self.seeds)} seeds" if len(self.seeds) > 1 else ""
        return (
            f"{prefix} {self.against}: {format_count(self.tweets, 'unseen tweet')}, "
            f"{self.split}{seeds_text}"
        )

    @property
    def failure_messages(self) -> tuple[str, ...]:
        return tuple(f"{name} failed: {reason}" for name, reason in self.failures.items())

    @property
    def remarks(self) -> tuple[str, ...]:
        """All warnings and notes to show with the results table."""
        pending_notes = [f"Not run yet: {', '.join(self.waiting)}."] if self.waiting else []
        return (*pending_notes, *self.failure_messages, *self.left_out, *self.notes)

    @property
    def metric_names(self) -> list[str]:
        """The metrics that apply to the task. MAE requires an ordered task."""
        return [metric for metric in METRIC_TITLES if metric != "mae" or self.task.ordered]

    def get_metric_title(self, metric: str, *, overall: bool = True) -> str:
        """Return the column title of `metric`. With `overall`, F1 and MAE are titled as macro."""
        if metric not in self.metric_names:
            raise InvalidArgumentError(
                f'There is no metric "{metric}". Use one of: {", ".join(self.metric_names)}.'
            )
        if metric == "accuracy" and not self.by_people:
            return "Agreement"
        title = METRIC_TITLES[metric]
        return f"Macro {title}" if overall and metric in ("f1", "mae") else title

    def standing(self, name: str | None = None) -> MethodResult:
        """Return the result of the method `name`, or the best result if `name` is None."""
        for result in self.standings:
            if name in (None, result.name):
                return result
        names = ", ".join(result.name for result in self.standings) or "none"
        raise NotFoundError(
            f'{self.name} has no results for "{name}". It has results for: {names}.'
        )


@dataclass(frozen=True)
class GroupMetrics:
    """Each method's metrics on the tweets that share a keyword or field value."""

    name: str
    tweets: int
    f1: Mapping[str, float]
    accuracy: Mapping[str, float]


@dataclass(frozen=True)
class PredictedTweet:
    """A tweet with its true and predicted labels, from one cell of a confusion matrix."""

    id: str
    text: str
    label: str
    predicted: str
    confidence: float | None


@dataclass(frozen=True)
class Chart:
    """The specification of a comparison chart.

    `kind` is "bars", "confusion", "roc", "precision-recall" or "groups". `measure` is the metric to
    plot. Curves show every label of `method`, or every method for one `label`. `column` or
    `keywords` defines the groups.
    """

    kind: str = "bars"
    measure: str = "f1"
    method: str | None = None
    label: str | None = None
    column: str = ""
    keywords: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in COMPARISON_CHART_TITLES:
            raise InvalidArgumentError(
                f'There is no chart "{self.kind}". Use one of: '
                f"{', '.join(COMPARISON_CHART_TITLES)}."
            )


@dataclass(frozen=True)
class ChartStyle:
    """A chart's size in inches, resolution and colours. The defaults suit a printed page.

    `paper` is the background colour, and `ink` is the text colour.
    """

    width: float = 7.0
    height: float = 4.5
    dpi: float = 200
    paper: str = "#ffffff"
    ink: str = "#1b2230"
    grid: str = "#e1e4ea"
    accent: str = "#2457c5"


TableValue = str | int | float | MetricEstimate | None
P_VALUE_TITLE = "p against the best"


@dataclass(frozen=True)
class DataTable:
    """A header and rows of unformatted values, shared by the GUI, the CLI and exports."""

    header: Sequence[str]
    rows: Sequence[Sequence[TableValue]]


def build_summary_table(comparison: Comparison) -> DataTable:
    """Return one row per method with its overall metrics, run time and gains over baselines."""
    baselines = [result.name for result in comparison.standings if result.kind == BASELINE_KIND]
    primary_metric, *other_metrics = comparison.metric_names
    header = [
        "Method",
        comparison.get_metric_title(primary_metric),
        P_VALUE_TITLE,
        *map(comparison.get_metric_title, other_metrics),
    ]
    rows = [
        [
            result.name,
            result.figures[primary_metric],
            result.p_value,
            *(result.figures.get(metric) for metric in other_metrics),
            result.seconds,
            *(result.gains[name] for name in baselines),
        ]
        for result in comparison.standings
    ]
    return DataTable([*header, "Seconds", *(f"Gain over {name}" for name in baselines)], rows)


def build_per_label_table(comparison: Comparison) -> DataTable:
    """Return one row of metrics for each method and label."""
    titles = [
        comparison.get_metric_title(metric, overall=False) for metric in comparison.metric_names
    ]
    rows: list[list[TableValue]] = [
        [result.name, label, *(metrics.get(metric) for metric in comparison.metric_names)]
        for result in comparison.standings
        for label, metrics in result.classes.items()
    ]
    return DataTable(["Method", "Label", *titles], rows)


def build_confusion_table(comparison: Comparison, method: str | None) -> DataTable:
    """Return the confusion matrix of `method`, or of the best method if it is None."""
    labelled_rows = zip(comparison.labels, comparison.standing(method).confusion, strict=True)
    return DataTable(
        ["Label, answered as", *comparison.labels], [[label, *row] for label, row in labelled_rows]
    )


def build_group_table(
    comparison: Comparison, groups: Sequence[GroupMetrics], metric: str
) -> DataTable:
    """Return `metric` ("f1" or "accuracy") with one row per group and one column per method."""
    if metric not in ("f1", "accuracy"):
        raise InvalidArgumentError(
            f'The metric "{metric}" is not available by keyword or field. Use "f1" or "accuracy".'
        )
    method_names = [result.name for result in comparison.standings]
    rows: list[list[str | float | None]] = [
        [group.name, group.tweets, *map(getattr(group, metric).get, method_names)]
        for group in groups
    ]
    return DataTable([f"{comparison.get_metric_title(metric)} on", "Tweets", *method_names], rows)


def format_metric_cell(column_title: str, value: TableValue, *, show_interval: bool = False) -> str:
    """Format `value` for the column `column_title`, optionally with its confidence interval."""
    if isinstance(value, MetricEstimate):
        text = f"{value.value:.3f}"
        return f"{text} [{value.low:.3f}, {value.high:.3f}]" if show_interval else text
    if isinstance(value, float) and column_title == "Seconds":
        return f"{value:,.1f}"
    if isinstance(value, float) and column_title.startswith("Gain over "):
        return f"{value:+.3f}"
    return format_cell(value)
