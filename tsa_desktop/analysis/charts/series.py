"""Time series charts, heat maps and the topic coherence curve."""

from datetime import date
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from tsa_desktop.analysis.charts.common import (
    PERCENT_FORMATTER,
    THOUSANDS_FORMATTER,
    PointBox,
    assign_series_colours,
    draw_legend,
    draw_rectangles,
    set_row_labels,
)
from tsa_desktop.analysis.charts.figure import truncate_label
from tsa_desktop.domain.charts import MONTH, WEEK, ChartData
from tsa_desktop.domain.comparisons import ChartStyle
from tsa_desktop.ml.arrays import FloatArray

_MAX_SPACED_GROUPS = 70
_MONTH_ABBREVIATIONS = (
    "Jan",
    "Feb",
    "Mar",
    "Apr",
    "May",
    "Jun",
    "Jul",
    "Aug",
    "Sep",
    "Oct",
    "Nov",
    "Dec",
)


def _get_point_indices(chart_data: ChartData) -> tuple[list[int], list[int]]:
    """Return each point's index in `chart_data.names`, and its index in `chart_data.groups`."""
    row_by_name, column_by_group = (
        {label: index for index, label in enumerate(labels)}
        for labels in (chart_data.names, chart_data.groups)
    )
    rows = [row_by_name[point.name] for point in chart_data.points]
    columns = [column_by_group[point.group] for point in chart_data.points]
    return rows, columns


def _build_matrix(chart_data: ChartData, field_name: str) -> FloatArray:
    """Return the points' `field_name` values as a series-by-group matrix, with NaN for gaps."""
    matrix = np.full((len(chart_data.names), len(chart_data.groups)), np.nan)
    matrix[_get_point_indices(chart_data)] = np.array(
        [getattr(point, field_name) for point in chart_data.points], dtype=float
    )
    return matrix


def _set_column_labels(chart_data: ChartData, axes: Axes, width_inches: float) -> None:
    group_count = len(chart_data.groups)
    axes.set_xlim(-0.5, group_count - 0.5)
    if not chart_data.period:
        group_labels = [truncate_label(group, 22) for group in chart_data.groups]
        axes.set_xticks(
            range(group_count), group_labels, rotation=35, ha="right", rotation_mode="anchor"
        )
        return
    step = ceil(group_count / max(2, int(width_inches / 0.72)))
    first_position = step // 2 if group_count > 3 * step else 0
    tick_positions = range(first_position, group_count, step)
    tick_labels = []
    previous_year = 0
    is_monthly = chart_data.period == MONTH
    for position in tick_positions:
        group = chart_data.groups[position]
        day = date.fromisoformat(f"{group}-01" if is_monthly else group)
        month = _MONTH_ABBREVIATIONS[day.month - 1]
        tick_label = month if is_monthly else f"{day.day} {month}"
        tick_labels.append(tick_label if day.year == previous_year else f"{tick_label}\n{day.year}")
        previous_year = day.year
    axes.set_xticks(tick_positions, tick_labels)
    if chart_data.period == WEEK:
        axes.set_xlabel("Week starting", labelpad=-6, loc="right", size=8)


def _configure_value_axis(axes: Axes, max_value: float, *, is_share: bool) -> None:
    axes.set_ylim(0, 1.05 * max_value or 1)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=not is_share))
    axes.yaxis.set_major_formatter(PERCENT_FORMATTER if is_share else THOUSANDS_FORMATTER)
    axes.grid(axis="y")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


def draw_lines(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Draw a line per series and return the hit boxes.

    If any share is corrected, the line joins only the corrected ones, and raw shares are hollow
    markers.
    """
    values, lows, highs = (
        _build_matrix(chart_data, field_name) for field_name in ("value", "low", "high")
    )
    x_positions = np.arange(len(chart_data.groups))
    handles = []
    for row, colour in enumerate(assign_series_colours(chart_data, style).values()):
        is_raw = np.isnan(lows[row]) & chart_data.is_corrected
        line_values = np.where(is_raw, np.nan, values[row])
        is_gap = np.isnan(np.pad(line_values, 1, constant_values=np.nan))
        is_isolated = is_gap[:-2] & is_gap[2:]
        has_marker = (is_isolated | (len(x_positions) <= _MAX_SPACED_GROUPS)).tolist()
        handles += axes.plot(
            x_positions, line_values, "o-", color=colour, lw=1.6, ms=3.2, markevery=has_marker
        )
        if chart_data.is_corrected:
            axes.fill_between(x_positions, lows[row], highs[row], color=colour, alpha=0.18, lw=0)
            axes.vlines(
                x_positions[is_isolated],
                lows[row, is_isolated],
                highs[row, is_isolated],
                colour,
                alpha=0.5,
            )
            axes.plot(
                x_positions[is_raw], values[row, is_raw], "o", color=colour, mfc=style.paper, ms=3.8
            )
    max_value = float(np.nanmax(np.fmax(values, highs)))
    _configure_value_axis(axes, max_value, is_share=True)
    axes.set_ylabel("Share")
    _set_column_labels(chart_data, axes, style.width - 0.6)
    draw_legend(axes, handles, [truncate_label(name, 30) for name in chart_data.names], style)
    return [
        (
            index,
            column - 0.5,
            point.value - max_value / 25,
            column + 0.5,
            point.value + max_value / 25,
        )
        for index, (point, column) in enumerate(
            zip(chart_data.points, _get_point_indices(chart_data)[1], strict=True)
        )
    ]


def draw_stacked_columns(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Draw a column per period, stacked by series, and return the hit boxes."""
    colour_by_name = assign_series_colours(chart_data, style)
    stack_tops = np.nan_to_num(_build_matrix(chart_data, "value")).cumsum(axis=0)
    half_width = 0.4 if len(chart_data.groups) <= _MAX_SPACED_GROUPS else 0.5
    boxes = [
        (
            index,
            column - half_width,
            stack_tops[row, column] - point.value,
            column + half_width,
            stack_tops[row, column],
        )
        for index, (point, row, column) in enumerate(
            zip(chart_data.points, *_get_point_indices(chart_data), strict=True)
        )
        if point.value
    ]
    face_colours = [colour_by_name[chart_data.points[box[0]].name] for box in boxes]
    draw_rectangles(axes, boxes, facecolors=face_colours, linewidths=0, antialiaseds=False)
    _configure_value_axis(axes, float(stack_tops.max()), is_share=False)
    axes.set_ylabel(chart_data.measure)
    _set_column_labels(chart_data, axes, style.width - 0.6)
    if len(chart_data.names) > 1:
        patches = [Patch(color=colour) for colour in colour_by_name.values()]
        draw_legend(axes, patches, [truncate_label(name, 30) for name in chart_data.names], style)
    return boxes


def draw_heat_map(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Draw a heat map and return the hit boxes, for more series than colours can distinguish."""
    matrix = _build_matrix(chart_data, "value")
    is_share = chart_data.measure == "Share"
    row_labels = [
        truncate_label(name, int(min(40, style.width * 4.8))) for name in chart_data.names
    ]
    colour_map = LinearSegmentedColormap.from_list("shares", [style.paper, style.accent, style.ink])
    edges = (np.arange(count + 1) - 0.5 for count in matrix.shape[::-1])
    border_width = 0.6 if matrix.shape[1] <= _MAX_SPACED_GROUPS else 0
    # Cap the scale near the 99th percentile, or a period with three tweets would determine it.
    scale_max = float(np.nanquantile(matrix, 0.99)) * 1.1 or 1
    mesh = axes.pcolormesh(
        *edges, matrix, cmap=colour_map, vmin=0, vmax=scale_max, ec=style.paper, lw=border_width
    )
    set_row_labels(axes, row_labels)
    _set_column_labels(chart_data, axes, style.width - 0.066 * max(map(len, row_labels)) - 0.8)
    extend = "max" if np.nanmax(matrix) > scale_max else "neither"
    colour_bar = axes.figure.colorbar(
        mesh,
        axes.inset_axes((1.02, 0, 0.02, 1)),
        format=PERCENT_FORMATTER if is_share else THOUSANDS_FORMATTER,
        extend=extend,
    )
    colour_bar.outline.set_visible(False)
    colour_bar.ax.tick_params(length=0)
    colour_bar.locator = MaxNLocator(4, steps=[1, 2, 5, 10], integer=not is_share)
    rows, columns = _get_point_indices(chart_data)
    if chart_data.is_corrected:
        raw_indices = [
            index for index, point in enumerate(chart_data.points) if not point.is_corrected
        ]
        marker_positions = (
            [columns[index] for index in raw_indices],
            [rows[index] for index in raw_indices],
        )
        axes.plot(*marker_positions, "o", color=style.ink, mfc=style.paper, ms=3)
    return [
        (index, column - 0.5, row - 0.5, column + 0.5, row + 0.5)
        for index, (row, column) in enumerate(zip(rows, columns, strict=True))
    ]


def draw_coherence_curve(chart_data: ChartData, axes: Axes, style: ChartStyle) -> list[PointBox]:
    """Plot coherence by topic count, circle the selected count, and return the hit boxes."""
    topic_counts = [int(point.name) for point in chart_data.points]
    coherences = [point.value for point in chart_data.points]
    axes.plot(topic_counts, coherences, "o-", color=style.accent, lw=1.6, ms=4)
    selected_count = int(chart_data.names[0])
    axes.plot(
        selected_count,
        coherences[topic_counts.index(selected_count)],
        "o",
        color=style.ink,
        mfc="none",
        ms=11,
    )
    axes.set(
        xlabel="Number of topics",
        ylabel="Coherence",
        xticks=topic_counts[:: 1 + len(topic_counts) // 16],
    )
    axes.margins(0.06, 0.15)
    axes.grid(axis="y")
    half_width, half_height = (np.ptp(limits) / 16 for limits in (axes.get_xlim(), axes.get_ylim()))
    return [
        (
            index,
            topic_count - half_width,
            coherence - half_height,
            topic_count + half_width,
            coherence + half_height,
        )
        for index, (topic_count, coherence) in enumerate(zip(topic_counts, coherences, strict=True))
    ]
