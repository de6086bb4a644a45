"""Types, tick formatters and drawing helpers shared by all chart kinds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter

from tsa_desktop.analysis.charts.figure import COLOUR_PALETTE
from tsa_desktop.domain.charts import ChartData
from tsa_desktop.domain.comparisons import ChartStyle

# (point index, x0, y0, x1, y1): two opposite corners in data coordinates.
PointBox = tuple[int, float, float, float, float]
# A chart with more series than the palette has colours is drawn as a heat map.
MAX_SERIES = len(COLOUR_PALETTE)
PERCENT_FORMATTER = FuncFormatter(lambda value, _: f"{100 * value:g}%")
THOUSANDS_FORMATTER = FuncFormatter(lambda value, _: f"{value:,.0f}")


def assign_series_colours(chart_data: ChartData, style: ChartStyle) -> dict[str, str]:
    """Map each series name to its colour.

    Labels keep their own colours. Other series cycle through the palette if a legend has to
    distinguish them, and otherwise use the accent colour.
    """
    palette = (
        COLOUR_PALETTE
        if chart_data.groups != ("",) and len(chart_data.names) > 1
        else (style.accent,)
    )
    return {
        name: chart_data.colours.get(name, palette[index % len(palette)])
        for index, name in enumerate(chart_data.names)
    }


def draw_rectangles(axes: Axes, boxes: Sequence[PointBox], **properties: Any) -> None:
    """Draw `boxes` as a single artist, so that a thousand render as fast as ten separate bars."""
    corners = np.array([box[1:] for box in boxes], dtype=float).reshape(-1, 4)
    vertices = corners[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    axes.add_collection(PolyCollection(list(vertices), **properties), autolim=False)


def draw_legend(
    axes: Axes, handles: Sequence[Any], labels: Sequence[str], style: ChartStyle
) -> None:
    """Draw a legend above `axes`, on as few lines as the chart's width allows."""
    max_entry_width = 0.42 + 0.068 * max(map(len, labels))
    fits_one_line = len(labels) * 0.42 + 0.068 * sum(map(len, labels)) < style.width - 0.6
    axes.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=len(labels) if fits_one_line else max(1, int((style.width - 0.6) / max_entry_width)),
        borderaxespad=0.2,
        borderpad=0,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.3,
    )


def set_row_labels(axes: Axes, labels: Sequence[str]) -> None:
    """Label the y axis with `labels` from top to bottom, and hide the tick marks and spines."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
