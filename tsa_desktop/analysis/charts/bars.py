"""Horizontal bar charts: a single series, or one panel per label."""

from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tsa_desktop.analysis.charts.common import (
    PointBox,
    assign_series_colours,
    draw_legend,
    draw_rectangles,
    set_row_labels,
)
from tsa_desktop.analysis.charts.figure import truncate_label
from tsa_desktop.domain.charts import ChartData, ChartPoint
from tsa_desktop.domain.comparisons import ChartStyle

_HALF_BAR_HEIGHT = 0.33


def _compute_max_label_length(style: ChartStyle) -> int:
    """Return the maximum number of characters in a row label at the chart's width."""
    return int(min(44, max(12, style.width * 5.2)))


def _format_value_label(chart_data: ChartData, point: ChartPoint) -> str:
    if point.is_corrected:
        return f"{point.value:.1%}  ({point.low:.1%} to {point.high:.1%})"
    if chart_data.measure == "Share":
        return f"{point.value:.1%}  ({point.tweets:,})"
    template = {"Count": "{:,.0f}", "Probability": "{:.3f}"}.get(chart_data.measure, "{:.1f}")
    return template.format(point.value)


def _draw_error_bars(
    axes: Axes, intervals: list[tuple[float, float, float]], style: ChartStyle
) -> None:
    """Draw a horizontal error bar for each (row, low, high) in `intervals`."""
    if intervals:
        rows, lows, highs = zip(*intervals, strict=True)
        axes.hlines(rows, lows, highs, color=style.ink, linewidth=1)
        axes.plot(lows + highs, rows * 2, "|", color=style.ink, markersize=5)


def draw_bars(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Draw one labelled bar per point and return the hit boxes.

    Corrected shares also get their 95% interval and a marker for the raw model count.
    """
    points = chart_data.points
    colour_by_name = assign_series_colours(chart_data, style)
    bar_ends = [
        max(point.high or point.value, point.share if point.is_corrected else 0) for point in points
    ]
    value_labels = [_format_value_label(chart_data, point) for point in points]
    row_labels = [truncate_label(point.name, _compute_max_label_length(style)) for point in points]
    plot_width = style.width - 0.068 * max(map(len, row_labels)) - 0.2
    value_label_width = 0.07 * max(map(len, value_labels)) + 0.16
    x_max = (max(bar_ends) or 1) / max(0.3, 1 - value_label_width / plot_width)
    bar_boxes = [
        (index, 0.0, index - _HALF_BAR_HEIGHT, point.value, index + _HALF_BAR_HEIGHT)
        for index, point in enumerate(points)
    ]
    draw_rectangles(axes, bar_boxes, facecolors=[colour_by_name[point.name] for point in points])
    for row, (bar_end, value_label) in enumerate(zip(bar_ends, value_labels, strict=True)):
        # Align corrected values in one column: next to a raw-count marker, a value would appear to
        # label that marker.
        anchor_x = max(bar_ends) if chart_data.is_corrected else bar_end
        label_x = anchor_x + 0.12 * x_max / plot_width
        axes.text(label_x, row, value_label, va="center_baseline", in_layout=False)
    set_row_labels(axes, row_labels)
    axes.set(xlim=(0, x_max), xticks=[])
    if chart_data.is_corrected:
        _draw_error_bars(
            axes,
            [(index, point.low or 0, point.high or 0) for index, point in enumerate(points)],
            style,
        )
        (raw_handle,) = axes.plot(
            [point.share for point in points],
            range(len(points)),
            "D",
            color=style.ink,
            markerfacecolor=style.paper,
            markersize=4.5,
        )
        interval_handle = Line2D([], [], color=style.ink, linewidth=1)
        draw_legend(axes, [interval_handle, raw_handle], ["95% interval", "Raw model count"], style)
    elif chart_data.measure not in ("Share", "Count"):
        axes.set_xlabel(chart_data.measure, loc="left")
    return [(index, 0.0, index - 0.5, x_max, index + 0.5) for index in range(len(points))]


def draw_bar_panels(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Draw a row per group and a column per series on one scale, and return the hit boxes.

    If any share is corrected, the uncorrected bars are hollow.
    """
    colour_by_name = assign_series_colours(chart_data, style)
    has_corrections = chart_data.is_corrected
    row_by_group = {group: row for row, group in enumerate(chart_data.groups)}
    total_by_group = {point.group: point.total for point in chart_data.points}
    max_length = _compute_max_label_length(style) - 8
    row_labels = [
        f"{truncate_label(group, max_length)}  ({total_by_group.get(group, 0):,})"
        for group in chart_data.groups
    ]
    panel_width = (style.width - 0.066 * max(map(len, row_labels)) - 0.2) / len(chart_data.names)
    scale = max(0.3, 1 - 0.44 / panel_width) / (
        max(point.high or point.value for point in chart_data.points) or 1
    )
    bar_boxes = []
    face_colours = []
    intervals = []
    hit_boxes = []
    for index, point in enumerate(chart_data.points):
        column = chart_data.names.index(point.name)
        row = row_by_group[point.group]
        bar_boxes.append(
            (
                index,
                column,
                row - _HALF_BAR_HEIGHT,
                column + scale * point.value,
                row + _HALF_BAR_HEIGHT,
            )
        )
        hit_boxes.append((index, float(column), row - 0.5, column + 1.0, row + 0.5))
        face_colours.append(
            "none" if has_corrections and not point.is_corrected else colour_by_name[point.name]
        )
        if point.low is not None and point.high is not None:
            intervals.append((float(row), column + scale * point.low, column + scale * point.high))
        label_x = column + scale * (point.high or point.value) + 0.05 / panel_width
        value_label = "<1%" if 0 < point.value < 0.005 else f"{point.value:.0%}"
        axes.text(label_x, row, value_label, va="center_baseline", size=8, in_layout=False)
    edge_colours = [colour_by_name[point.name] for point in chart_data.points]
    draw_rectangles(
        axes,
        bar_boxes,
        facecolors=face_colours,
        edgecolors=edge_colours,
        linewidths=0.9 if has_corrections else 0,
    )
    _draw_error_bars(axes, intervals, style)
    set_row_labels(axes, row_labels)
    wrap_width = max(6, int(panel_width / 0.068))
    column_labels = [
        fill(truncate_label(name), wrap_width, max_lines=3, placeholder="…")
        for name in chart_data.names
    ]
    axes.set_xticks(range(len(column_labels)), column_labels, ha="left", size=8.5)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.grid(axis="x")
    axes.set_xlim(-0.01, len(column_labels))
    return hit_boxes
