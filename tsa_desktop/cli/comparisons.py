"""Commands that compare training methods."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tsa_desktop.cli.commands import (
    PATH_TYPE,
    CommandHandler,
    CommandOutput,
    format_table,
    pass_project,
    register_command,
    show_progress_bar,
    task_option,
)
from tsa_desktop.cli.models import add_setting_options, gold_option, labels_option
from tsa_desktop.cli.tweets import map_option
from tsa_desktop.domain.comparisons import (
    ABLATION_SPLIT,
    COMPARISON_EXPORT_PARTS,
    DEFAULT_COMPARISON_METHODS,
    MAX_SEEDS,
    METRIC_TITLES,
    SPLIT_SETTINGS,
    SPLIT_TITLES,
    Chart,
    Comparison,
    DataTable,
    Split,
    build_confusion_table,
    build_group_table,
    build_per_label_table,
    build_summary_table,
    format_metric_cell,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.methods import METHODS
from tsa_desktop.domain.models import STARTER_SUMMARIES
from tsa_desktop.domain.serialization import dataclass_to_dict
from tsa_desktop.project import Project

_SPLIT_OPTIONS = {
    "folds": "--folds",
    "share": "--test-share",
    "date": "--date",
    "file": "--file",
    "column": "--column",
    "mapping": "--map",
}
_MAX_TABLE_WIDTH = 120
_methods_option = click.option(
    "--method",
    "methods",
    metavar="M[:SETTING=VALUE,...]",
    multiple=True,
    help=f"Repeatable. One of {', '.join((*METHODS, *STARTER_SUMMARIES))}.",
)
_method_option = click.option(
    "--method", metavar="NAME", help="The method to show. Default: the best."
)
_metric_option = click.option("--measure", type=click.Choice(list(METRIC_TITLES)), default="f1")


def _add_comparison_options(handler: CommandHandler) -> CommandHandler:
    """Add PROJECT, `--task` and `--name`, which together select a comparison."""
    name_option = click.option("--name", help="The comparison. Default: the task's latest.")
    return pass_project(task_option(name_option(handler)))


def _add_group_options(handler: CommandHandler) -> CommandHandler:
    column_option = click.option(
        "--column", default="", help="Group by a field, author, day or month."
    )
    keyword_option = click.option(
        "--keyword", "keywords", multiple=True, help="Group by this keyword. Repeatable."
    )
    return column_option(keyword_option(handler))


def _drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, {})}


def _format_wide_table(
    table: DataTable, *, key_column_count: int = 1, show_interval: bool = False
) -> str:
    """Format `table`, splitting it into several tables if it exceeds `_MAX_TABLE_WIDTH`.

    Each table repeats the first `key_column_count` columns. `show_interval` adds the confidence
    interval to the second column.
    """
    rows = [
        [
            format_metric_cell(title, value, show_interval=show_interval and index == 1)
            for index, (title, value) in enumerate(zip(table.header, row, strict=True))
        ]
        for row in table.rows
    ]
    widths = [2 + max(map(len, column)) for column in zip(table.header, *rows, strict=True)]
    column_groups = [list(range(key_column_count))]
    for index in range(key_column_count, len(widths)):
        if (
            len(column_groups[-1]) > key_column_count
            and sum(widths[column_index] for column_index in (*column_groups[-1], index))
            > _MAX_TABLE_WIDTH
        ):
            column_groups.append(list(range(key_column_count)))
        column_groups[-1].append(index)
    return "\n\n".join(
        format_table(
            [table.header[column_index] for column_index in column_group],
            ([row[column_index] for column_index in column_group] for row in rows),
        )
        for column_group in column_groups
    )


def _describe_comparison(comparison: Comparison, *extra_sections: str) -> CommandOutput:
    summary_table = _format_wide_table(build_summary_table(comparison), show_interval=True)
    sections = (
        f"{comparison.name}. {comparison.heading}",
        summary_table,
        *extra_sections,
        "\n".join(comparison.remarks),
    )
    data = dataclass_to_dict(comparison) | {
        "task": comparison.task.name,
        "heading": comparison.heading,
    }
    del data["id"]
    return CommandOutput(data, "\n\n".join(filter(None, sections)))


def _pop_split(kind: str | None, options: dict[str, Any]) -> Split:
    """Remove the split options from `options` and return the `Split` that they describe.

    If `kind` is None, it is inferred from the options that are set.
    """
    split_options = _drop_unset_options({name: options.pop(name) for name in _SPLIT_OPTIONS})
    kind_by_option = {"file": "file", "date": "date", "column": "column", "share": "ratio"}
    kind = kind or next(
        (implied_kind for name, implied_kind in kind_by_option.items() if name in split_options),
        "folds",
    )
    if unsupported_options := split_options.keys() - SPLIT_SETTINGS[kind]:
        raise InvalidArgumentError(
            f'The split "{kind}" takes no {_SPLIT_OPTIONS[min(unsupported_options)]}. Omit it.'
        )
    return Split(kind, **split_options)


def _add_run_options(handler: CommandHandler) -> CommandHandler:
    options: tuple[Callable[[CommandHandler], CommandHandler], ...] = (
        gold_option,
        labels_option,
        click.option("--name", help="The name of the new comparison."),
        click.option(
            "--split",
            type=click.Choice(list(SPLIT_TITLES)),
            help="The train/test split. Default: inferred from the other options.",
        ),
        click.option("--folds", type=int, help="The number of folds. Default: 5."),
        click.option(
            "--test-share",
            "share",
            type=float,
            help="The test fraction, such as 0.3 for a 70/30 split.",
        ),
        click.option(
            "--date", metavar="DATE", help="Test on the tweets posted on or after this date."
        ),
        click.option(
            "--column", help="The field to group or split by, or the file's label column."
        ),
        click.option("--file", metavar="FILE", help="Test on this labelled file."),
        map_option,
        click.option(
            "--seed", type=click.IntRange(0), default=0, metavar="N", help="The first seed."
        ),
        click.option(
            "--seeds", type=click.IntRange(1, MAX_SEEDS), default=1, help="The number of seeds."
        ),
        add_setting_options,
    )
    for option in reversed(options):
        handler = option(handler)
    return handler


@register_command("compare")
@pass_project
@task_option
@_methods_option
@_add_run_options
def compare_methods(
    project: Project,
    methods: tuple[str, ...],
    split: str | None,
    seed: int,
    seeds: int,
    clean: dict[str, Any],
    **options: Any,
) -> CommandOutput:
    """Compare methods on the same folds, with lexicon and majority-label baselines.

    The default methods are auto, tfidf, naive-bayes, logistic and svm. A setting passed as an
    option applies to every method that has it.
    """
    test_split = _pop_split(split, options)
    with show_progress_bar() as progress:
        comparison = project.compare(
            methods or DEFAULT_COMPARISON_METHODS,
            split=test_split,
            seeds=range(seed, seed + seeds),
            progress=progress,
            **_drop_unset_options(options),
            **clean,
        )
    return _describe_comparison(comparison)


@register_command("ablate")
@pass_project
@task_option
@_add_run_options
def run_ablation(
    project: Project,
    split: str | None,
    seed: int,
    seeds: int,
    clean: dict[str, Any],
    **options: Any,
) -> CommandOutput:
    """Compare elm-lstm with one to nine of its feature groups.

    The test set is 10% of the labels unless another split is specified.
    """
    has_explicit_split = split or _SPLIT_OPTIONS.keys() & _drop_unset_options(options).keys()
    test_split = _pop_split(split, options)
    with show_progress_bar() as progress:
        comparison = project.ablate(
            split=test_split if has_explicit_split else ABLATION_SPLIT,
            seeds=range(seed, seed + seeds),
            progress=progress,
            **_drop_unset_options(options),
            **clean,
        )
    return _describe_comparison(comparison)


@register_command("compare-add")
@_add_comparison_options
@_methods_option
@add_setting_options
def extend_comparison(
    project: Project, methods: tuple[str, ...], clean: dict[str, Any], **options: Any
) -> CommandOutput:
    """Run more methods on a comparison's folds, or resume a cancelled comparison."""
    with show_progress_bar() as progress:
        comparison = project.extend_comparison(
            methods, progress=progress, **_drop_unset_options(options), **clean
        )
    return _describe_comparison(comparison)


@register_command("compare-join")
@_add_comparison_options
@click.argument("file", type=PATH_TYPE)
@click.option(
    "--as", "called", metavar="NAME", help="The name in the results. Default: the file's name."
)
@map_option
def join_comparison(project: Project, file: Path, **options: Any) -> CommandOutput:
    """Add external predictions from FILE to a comparison."""
    with show_progress_bar() as progress:
        return _describe_comparison(project.join_comparison(file, progress=progress, **options))


@register_command("comparisons")
@pass_project
@click.option("--task", help="Only this task's comparisons.")
def list_comparisons(project: Project, task: str | None) -> CommandOutput:
    """List the comparisons."""
    comparisons = project.comparisons(task)
    rows = (
        (
            comparison.name,
            comparison.task.name,
            comparison.against,
            str(comparison.split),
            len(comparison.entrants),
        )
        for comparison in comparisons
    )
    text = format_table(("Comparison", "Task", "Against", "Split", "Methods"), rows)
    return CommandOutput(
        {"comparisons": [_describe_comparison(comparison).data for comparison in comparisons]}, text
    )


@register_command("compare-show")
@_add_comparison_options
@_method_option
def show_comparison(
    project: Project, name: str | None, task: str, method: str | None
) -> CommandOutput:
    """Show a comparison with its per-label metrics and one method's confusion matrix."""
    comparison = project.comparison(name, task=task)
    if not comparison.standings:
        return _describe_comparison(comparison)
    confusion_text = (
        f"{comparison.standing(method).name}\n"
        f"{_format_wide_table(build_confusion_table(comparison, method))}"
    )
    return _describe_comparison(
        comparison,
        _format_wide_table(build_per_label_table(comparison), key_column_count=2),
        confusion_text,
    )


@register_command("compare-tweets")
@_add_comparison_options
@click.argument("label")
@click.argument("predicted")
@_method_option
def list_confusion_tweets(project: Project, **options: Any) -> CommandOutput:
    """List the tweets with the true label LABEL that were predicted as PREDICTED."""
    tweets = project.comparison_tweets(**options)
    rows = ((tweet.id, tweet.confidence, tweet.text[:140]) for tweet in tweets)
    return CommandOutput({"tweets": tweets}, format_table(("Tweet", "Confidence", "Text"), rows))


@register_command("compare-groups")
@_add_comparison_options
@_add_group_options
@click.option("--measure", type=click.Choice(["f1", "accuracy"]), default="f1")
def show_group_metrics(
    project: Project, measure: str, name: str | None, task: str, **grouping: Any
) -> CommandOutput:
    """Show a comparison's metrics by keyword or field."""
    comparison = project.comparison(name, task=task)
    groups = project.comparison_groups(name=comparison.name, **grouping)
    return CommandOutput(
        {"groups": groups},
        _format_wide_table(build_group_table(comparison, groups, measure)),
    )


@register_command("compare-export")
@_add_comparison_options
@click.argument("out", type=PATH_TYPE)
@click.option(
    "--part",
    type=click.Choice(list(COMPARISON_EXPORT_PARTS)),
    help="What to export. Default: the results table or its bar chart.",
)
@_method_option
@_metric_option
@click.option("--label", help="Plot bars or curves for this label only.")
@_add_group_options
def export_comparison(
    project: Project, out: Path, part: str | None, name: str | None, task: str, **chart_options: Any
) -> CommandOutput:
    """Export a table (.csv, .xlsx, .tex...), a chart (.png, .svg, .pdf), folds or predictions."""
    path = project.export_comparison(out, part or "", Chart(**chart_options), name=name, task=task)
    return CommandOutput({"path": path}, f"Saved {path}.")


@register_command("compare-delete")
@pass_project
@click.argument("name")
def delete_comparison(project: Project, name: str) -> CommandOutput:
    """Delete a comparison."""
    project.delete_comparison(name)
    return CommandOutput({"deleted": name}, f"Deleted {name}.")
