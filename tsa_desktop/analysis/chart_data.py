"""Compute, render and export the chart for a `View`, and look up the tweets that it counts.

The window's process imports this module, so matplotlib is imported only when a chart is rendered.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tsa_desktop.analysis.export import LATEX_SUFFIX, save_table, write_output_atomically
from tsa_desktop.analysis.facets import filter_rows, get_facet, iter_facet_factories
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.shares import compute_shares, compute_volume
from tsa_desktop.analysis.topics.statistics import compute_coherence_curve, compute_topic_words
from tsa_desktop.analysis.word_counts import compute_word_chart
from tsa_desktop.analysis.word_index import is_word_index_ready
from tsa_desktop.domain.charts import (
    ChartData,
    ExploreOverview,
    FacetInfo,
    FacetValue,
    RenderedChart,
    View,
)
from tsa_desktop.domain.comparisons import IMAGE_SUFFIXES, ChartStyle
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.imports import EXPORT_FORMATS
from tsa_desktop.domain.tweets import TweetPage
from tsa_desktop.store import columns
from tsa_desktop.store.tweet_rows import read_tweet_rows
from tsa_desktop.store.tweets import read_tweet_ids

_CHART_FUNCTIONS = {
    "shares": compute_shares,
    "volume": compute_volume,
    "coherence": compute_coherence_curve,
    "topic-words": compute_topic_words,
}
_MAX_FACET_VALUES = 40


def compute_chart_data(query: ScopedQuery, view: View) -> ChartData:
    """Compute the data of the chart that `view` describes, over the tweets of `query`."""
    return _CHART_FUNCTIONS.get(view.kind, compute_word_chart)(query, view)


def render_for_display(chart_data: ChartData, style: ChartStyle) -> RenderedChart:
    """Render `chart_data` as a PNG with a hit box per point, for display in the window."""
    from tsa_desktop.analysis.charts.render import fit_style_height, render_chart

    return RenderedChart(chart_data, *render_chart(chart_data, fit_style_height(chart_data, style)))


def save_chart(chart_data: ChartData, path: Path) -> None:
    """Save `chart_data` as an image or as a table, depending on the suffix of `path`.

    An image includes the title and the caption.
    """
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        from tsa_desktop.analysis.charts.render import build_print_style, render_chart

        image, _ = render_chart(
            chart_data, build_print_style(chart_data), suffix[1:], include_title=True
        )
        with write_output_atomically(path) as temporary_path:
            temporary_path.write_bytes(image)
    elif suffix in (*EXPORT_FORMATS, LATEX_SUFFIX):
        save_table(chart_data.to_table(), f"{chart_data.title}. {chart_data.caption}", path)
    else:
        supported_suffixes = ", ".join((*IMAGE_SUFFIXES, *EXPORT_FORMATS, LATEX_SUFFIX))
        raise InvalidArgumentError(
            f"Cannot save a chart as {path.name}: end the name in one of {supported_suffixes}."
        )


def get_matching_tweet_page(
    query: ScopedQuery, parts: Sequence[FacetValue], offset: int, limit: int
) -> TweetPage:
    """Return a page of the tweets in scope that match all `parts`, the (facet, value) pairs."""
    rows = filter_rows(query, parts)[0]
    return TweetPage(len(rows), offset, read_tweet_rows(query.store, rows[offset : offset + limit]))


def list_matching_tweet_ids(query: ScopedQuery, parts: Sequence[FacetValue]) -> tuple[str, ...]:
    """Return the IDs of the tweets in scope that match all `parts`, the (facet, value) pairs."""
    return read_tweet_ids(query.store, filter_rows(query, parts)[0].tolist())


def summarize_available_data(query: ScopedQuery) -> ExploreOverview:
    """Return the tweet count, the usable facets, and whether dates and word counts exist."""
    facets = tuple(
        FacetInfo(key, title)
        for key, title, is_available, _ in iter_facet_factories(query)
        if is_available
    )
    has_dates = bool((query.days[query.included_rows] != columns.MISSING).any())
    return ExploreOverview(len(query.included_rows), has_dates, is_word_index_ready(query), facets)


def list_facet_values(query: ScopedQuery, key: str) -> FacetInfo:
    """Return the facet named `key` with its (name, title) pairs.

    A ranked facet lists only its most frequent values among the tweets in scope.
    """
    facet = get_facet(query, key)
    indices = np.arange(len(facet.names))
    if facet.is_ranked:
        counts = facet.count_values(query.rows)
        by_frequency = np.argsort(-counts[counts > 0], kind="stable")
        indices = indices[counts > 0][by_frequency][:_MAX_FACET_VALUES]
    values = tuple((facet.names[index], facet.titles[index]) for index in indices.tolist())
    return FacetInfo(facet.key, facet.title, values)
