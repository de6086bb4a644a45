"""Render chart data as an image, with a hit box for each point."""

from collections.abc import Callable
from dataclasses import replace
from textwrap import wrap

import numpy as np
from matplotlib.axes import Axes

from tsa_desktop.analysis.charts import bars, series, word_cloud
from tsa_desktop.analysis.charts.common import MAX_SERIES, PointBox
from tsa_desktop.analysis.charts.figure import render_figure
from tsa_desktop.analysis.export import replace_unprintable
from tsa_desktop.domain.charts import ChartData, HitBox
from tsa_desktop.domain.comparisons import ChartStyle

ChartPainter = Callable[[ChartData, Axes, ChartStyle], list[PointBox]]
_CAPTION_LINE_INCHES = 0.15
_TITLE_INCHES = 0.34


def _select_painter(chart_data: ChartData) -> ChartPainter:
    if chart_data.kind in ("cloud", "raw-cloud"):
        return word_cloud.draw_word_cloud
    if chart_data.kind == "coherence":
        return series.draw_coherence_curve
    if chart_data.groups == ("",):
        return bars.draw_bars
    if len(chart_data.names) > MAX_SERIES:
        return series.draw_heat_map
    if chart_data.period:
        return series.draw_stacked_columns if chart_data.kind == "volume" else series.draw_lines
    return bars.draw_bar_panels


def fit_style_height(chart_data: ChartData, style: ChartStyle) -> ChartStyle:
    """Return `style` with the height that the chart's rows need, or unchanged if it has no rows."""
    painter = _select_painter(chart_data)
    rows_by_painter = {
        bars.draw_bars: chart_data.names,
        bars.draw_bar_panels: chart_data.groups,
        series.draw_heat_map: chart_data.names,
    }
    if painter not in rows_by_painter:
        return style
    row_count = len(rows_by_painter[painter])
    padding = 0.25 if painter is bars.draw_bars else 0.55
    legend_height = 0.25 if chart_data.is_corrected else 0
    row_height = 0.3 if row_count < 8 else 0.235
    return replace(style, height=padding + legend_height + row_count * row_height)


def build_print_style(chart_data: ChartData, width: float = 7.0) -> ChartStyle:
    """Return a style for printing `chart_data` on a page, `width` inches wide."""
    return fit_style_height(chart_data, ChartStyle(width, max(0.4 * width, 1.8)))


def render_chart(
    chart_data: ChartData,
    style: ChartStyle,
    image_format: str = "png",
    *,
    include_title: bool = False,
) -> tuple[bytes, tuple[HitBox, ...]]:
    """Render `chart_data` in `image_format`, and return the image and the points' hit boxes.

    `include_title` adds the title above and the caption below, for a standalone image.
    """
    caption_lines = wrap(replace_unprintable(chart_data.caption), int(style.width * 17))
    title_lines = wrap(replace_unprintable(chart_data.title), int(style.width * 10.5))
    footer_height = _CAPTION_LINE_INCHES * (len(caption_lines) + 0.6)
    header_height = _TITLE_INCHES + 0.18 * (len(title_lines) - 1)
    extra_height = footer_height + header_height if include_title else 0
    figure_style = replace(style, height=style.height + extra_height)
    drawn_axes: list[tuple[Axes, list[PointBox]]] = []

    def draw(axes: Axes, _: ChartStyle) -> None:
        figure = axes.figure
        drawn_axes.append((axes, _select_painter(chart_data)(chart_data, axes, style)))
        if include_title:
            layout_rectangle = (
                0,
                footer_height / figure_style.height,
                1,
                style.height / figure_style.height,
            )
            figure.get_layout_engine().set(rect=layout_rectangle)  # type: ignore[union-attr, call-arg]
            title_y = 1 - 0.09 / figure_style.height
            figure.text(0.012, title_y, "\n".join(title_lines), size=10.5, weight="bold", va="top")
            figure.text(
                0.012,
                0.07 / figure_style.height,
                "\n".join(caption_lines),
                size=7.2,
                linespacing=1.4,
            )

    image = render_figure(draw, figure_style, image_format)
    axes, boxes = drawn_axes[0]
    if not boxes:
        return image, ()
    corners = (axes.transData - axes.figure.transFigure).transform(
        np.array([box[1:] for box in boxes], dtype=float).reshape(-1, 2)
    )
    x_ranges = np.sort(corners[:, 0].reshape(-1, 2))
    y_ranges = np.sort(1 - corners[:, 1].reshape(-1, 2))
    rectangles = np.column_stack(
        [x_ranges[:, 0], y_ranges[:, 0], x_ranges[:, 1], y_ranges[:, 1]]
    ).tolist()
    return image, tuple(
        HitBox(box[0], *rectangle) for box, rectangle in zip(boxes, rectangles, strict=True)
    )
