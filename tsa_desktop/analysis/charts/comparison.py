"""Charts of a method comparison: metric bars, confusion matrices, curves and group bars."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, product
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from tsa_desktop.analysis.charts.figure import COLOUR_PALETTE, DrawFunction, truncate_label
from tsa_desktop.analysis.export import replace_unprintable
from tsa_desktop.domain.comparisons import (
    BASELINE_KIND,
    Chart,
    ChartStyle,
    Comparison,
    build_group_table,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.ml.metrics import Ranking
from tsa_desktop.modeling.comparison.results import ComparisonPredictions, evaluate_by_group
from tsa_desktop.store.connection import Store

_LINE_STYLES = ("-", "--", ":", "-.")
_GREY = "#98a1b0"
_MAX_GROUPS = 10
_MAX_BARS_PER_GROUP = 6


def build_comparison_drawer(store: Store, comparison: Comparison, chart: Chart) -> DrawFunction:
    """Return the function that draws `chart` for `comparison`.

    `chart.method` is validated immediately, so an unknown method raises before any drawing.
    """
    comparison.standing(chart.method)
    if chart.kind == "bars":
        return partial(_draw_metric_bars, comparison, chart)
    if chart.kind == "confusion":
        return partial(_draw_confusion_matrix, comparison, chart)
    if chart.kind == "groups":
        return partial(_draw_group_bars, store, comparison, chart)
    return partial(_draw_curves, store, comparison, chart)


def _set_title(axes: Axes, style: ChartStyle, comparison: Comparison, title: str) -> None:
    """Set `title`, with a subtitle that names the reference labels of the evaluation."""
    subtitle = fill(
        replace_unprintable(comparison.heading), max(20, int(style.width * 14)), max_lines=3
    )
    axes.figure.suptitle(f"{title}\n{subtitle}", x=0.012, ha="left", fontsize=9, linespacing=1.5)


def _draw_metric_bars(comparison: Comparison, chart: Chart, axes: Axes, style: ChartStyle) -> None:
    title = comparison.get_metric_title(chart.measure, overall=not chart.label)
    label = chart.label and comparison.task.get_label(chart.label).name
    estimates = []
    for result in comparison.standings:
        metrics = result.classes.get(label, {}) if label else result.figures
        if estimate := metrics.get(chart.measure):
            estimates.append((result, estimate))
    for row, (result, estimate) in enumerate(estimates):
        error_range = [[estimate.value - estimate.low], [estimate.high - estimate.value]]
        colour = _GREY if result.kind == BASELINE_KIND else style.accent
        axes.barh(
            row, estimate.value, 0.62, xerr=error_range, color=colour, ecolor=style.ink, capsize=2
        )
        label_position = max(estimate.high, 0), row
        axes.annotate(
            f"{estimate.value:.3f}", label_position, (5, 0), textcoords="offset points", va="center"
        )
    axes.set_yticks(range(len(estimates)), [truncate_label(result.name) for result, _ in estimates])
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.grid(axis="x")
    direction = "lower" if chart.measure == "mae" else "higher"
    axes.set_xlabel(f"{title}, {direction} is better. Lines are 95% intervals, and baselines grey.")
    _set_title(axes, style, comparison, f"{title} of {truncate_label(label)}" if label else title)


def _draw_confusion_matrix(
    comparison: Comparison, chart: Chart, axes: Axes, style: ChartStyle
) -> None:
    result = comparison.standing(chart.method)
    matrix = np.array(result.confusion)
    tick_labels = [truncate_label(capitalize_first(label)) for label in comparison.labels]
    row_shares = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
    colour_map = LinearSegmentedColormap.from_list("shares", [style.paper, style.accent])
    axes.pcolormesh(
        row_shares, cmap=colour_map, vmin=0, vmax=1, edgecolors=style.grid, linewidth=0.5
    )
    for (row, column), count in np.ndenumerate(matrix):
        text_colour = "#ffffff" if row_shares[row, column] > 0.65 else style.ink
        axes.text(
            column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=text_colour
        )
    tick_positions = np.arange(len(tick_labels)) + 0.5
    axes.set_xticks(tick_positions, tick_labels, rotation=0 if len(tick_labels) < 6 else 30)
    axes.set_yticks(tick_positions, tick_labels)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.set(xlabel="Prediction", ylabel="Label")
    _set_title(axes, style, comparison, f"Confusion matrix of {truncate_label(result.name)}")


def _draw_curves(
    store: Store, comparison: Comparison, chart: Chart, axes: Axes, style: ChartStyle
) -> None:
    """Draw one-vs-rest ROC or precision-recall curves.

    With `chart.label` there is a curve per method, and otherwise a curve per label of one method.
    """
    results_with_curves = [result for result in comparison.standings if result.has_curves]
    if not results_with_curves or (
        chart.method and not comparison.standing(chart.method).has_curves
    ):
        raise InvalidArgumentError(
            f'"{chart.method or comparison.name}" gives no probabilities, so it has no ROC or '
            "precision-recall curves. Choose a method that predicts probabilities."
        )
    task = comparison.task
    predictions = ComparisonPredictions(store, comparison)
    is_roc = chart.kind == "roc"
    selected_result = comparison.standing(chart.method) if chart.method else results_with_curves[0]
    subject = task.get_label(chart.label).name if chart.label else selected_result.name
    curves = (
        [
            (result, subject, result.name)
            for result in results_with_curves
            if chart.method in (None, result.name)
        ]
        if chart.label
        else [
            (selected_result, label, capitalize_first(label)) for label in selected_result.classes
        ]
    )
    metric = "auc" if is_roc else "average_precision"
    row_mask = predictions.evaluation_mask[0]
    legend_entries = []
    for (result, label, name), (line_style, colour) in zip(
        curves, cycle(product(_LINE_STYLES, COLOUR_PALETTE)), strict=False
    ):
        label_index = task.label_names.index(label)
        probabilities = predictions.get_probabilities(result.name)
        has_label = predictions.assignment.true_labels[row_mask] == label_index
        if probabilities is None or has_label.all() or not has_label.any():
            continue
        ranking = Ranking(has_label, probabilities[0, row_mask, label_index])
        false_positive_rate, recall, precision = (
            values[0] for values in ranking.compute_curves(np.ones((1, row_mask.sum())))
        )
        points: Sequence[FloatArray] = (
            (false_positive_rate, recall) if is_roc else (recall, precision)
        )
        draw_style = "default" if is_roc else "steps-pre"
        colour = colour if chart.label else task.get_label(label).colour
        (line,) = axes.plot(*points, line_style, color=colour, drawstyle=draw_style, linewidth=1.6)
        legend_entries.append(
            (line, f"{truncate_label(name)} ({result.classes[label][metric].value:.3f})")
        )
    if is_roc:
        axes.plot([0, 1], [0, 1], ":", color=_GREY, linewidth=1)
    x_label, y_label = ("False positive rate", "Recall") if is_roc else ("Recall", "Precision")
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()
    if legend_entries:
        handles, legend_labels = zip(*legend_entries, strict=True)
        title = comparison.get_metric_title(metric)
        axes.legend(handles, legend_labels, title=title, loc="upper left", bbox_to_anchor=(1, 1))
    chart_name = "ROC curves" if is_roc else "Precision-recall curves"
    _set_title(
        axes,
        style,
        comparison,
        f"{chart_name} of {truncate_label(subject)}, one label against the rest",
    )


def _draw_group_bars(
    store: Store, comparison: Comparison, chart: Chart, axes: Axes, style: ChartStyle
) -> None:
    group_results = evaluate_by_group(store, comparison, chart.column, chart.keywords)[:_MAX_GROUPS]
    table = build_group_table(comparison, group_results, chart.measure)
    method_names = table.header[2:][:_MAX_BARS_PER_GROUP]
    x_positions = np.arange(len(group_results))
    bar_width = 0.8 / len(method_names)
    bars = []
    for index, colour in enumerate(COLOUR_PALETTE[: len(method_names)]):
        values = np.array([row[2 + index] for row in table.rows], dtype=float)
        bars.append(
            axes.bar(x_positions - 0.4 + (index + 0.5) * bar_width, values, bar_width, color=colour)
        )
    tick_labels = [
        f"{truncate_label(group.name)[:20]} ({group.tweets:,})" for group in group_results
    ]
    axes.set_xticks(x_positions, tick_labels, rotation=30, ha="right", rotation_mode="anchor")
    axes.grid(axis="y")
    axes.set_ylabel(comparison.get_metric_title(chart.measure))
    axes.legend(
        bars,
        [truncate_label(name) for name in method_names],
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    grouping_name = truncate_label(chart.column) or "keyword"
    _set_title(
        axes, style, comparison, f"{comparison.get_metric_title(chart.measure)} by {grouping_name}"
    )
