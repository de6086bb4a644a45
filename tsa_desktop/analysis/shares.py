"""Shares and volumes of one facet, optionally grouped by another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tsa_desktop.analysis.corrected_shares import ChartCorrector
from tsa_desktop.analysis.facets import Facet, filter_rows, get_facet, get_filter_facet
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.domain import charts
from tsa_desktop.domain.charts import ChartData, ChartPoint, EmptyChartError, FacetValue, View
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.tasks import capitalize_first, get_task_spec
from tsa_desktop.ml.arrays import IntArray
from tsa_desktop.store.columns import MISSING, day_numbers_to_dates

_DEFAULT_VALUE_COUNT = 12
_MIN_PERIODS = 3
_MAX_PERIODS = 1500
_MIN_SAMPLE_PER_PERIOD = 50
NO_TWEETS_MESSAGE = (
    "No tweets match the filter, apart from any that are excluded. Widen the filter."
)


@dataclass(frozen=True)
class _Group:
    """The rows of one group in a chart, and the (facet, value) pairs that select them."""

    title: str
    rows: IntArray
    parts: tuple[FacetValue, ...] = ()


def compute_shares(query: ScopedQuery, view: View) -> ChartData:
    """Return the shares of the facet `view.of`, for each value of `view.by` if it is set.

    Predicted label shares are corrected wherever the random sample allows it.
    """
    facet = get_facet(query, view.of or charts.TASK_PREFIX + query.scope.where.task)
    group_facet = get_facet(query, view.by) if view.by else None
    if facet.key in charts.TIME_PERIODS:
        raise InvalidArgumentError(
            f'A "shares" chart cannot be of the period "{facet.key}". Use a "volume" chart by '
            f'"{facet.key}" instead.'
        )
    corrector = ChartCorrector(
        query, facet, [group_facet, *(get_filter_facet(query, key) for key, _ in view.within)]
    )
    if group_facet and view.by == charts.AUTO_PERIOD:
        group_facet = _select_period_facet(
            query, group_facet, corrector.count_sampled_texts(query.rows)
        )
    rows, filter_description, notes = _select_complete_rows(query, view, facet, group_facet)
    value_indices = _select_value_indices(facet, rows, view.top, notes)
    if group_facet:
        groups = _build_groups(group_facet, rows, view.top, notes)
        unit = query.scope.unit
        if group_facet.key in charts.TIME_PERIODS:
            notes.insert(0, f"Shares are of each {group_facet.title}'s {unit}.")
        else:
            notes.insert(0, f"Shares are of each group's {unit}, whose number is in brackets.")
    elif coverage_groups := corrector.split_by_coverage(rows):
        groups = [
            _Group(title, subset_rows, ((charts.IMPORT_FACET, import_ids),))
            for title, subset_rows, import_ids in coverage_groups
        ]
    else:
        groups = [_Group("", rows)]
    estimates = [corrector.estimate_shares(group.rows) for group in groups]
    titles = list(facet.titles)
    if facet.task and any(estimates):
        # Corrected shares estimate human labels, so their titles omit the prefix "likely".
        titles[: len(facet.task.labels)] = [label.title for label in facet.task.labels]
    points = []
    for group, estimate in zip(groups, estimates, strict=True):
        counts = facet.count_values(group.rows).tolist()
        total = len(group.rows)
        if not total:
            continue
        for index in value_indices:
            parts = (*view.within, *group.parts, (facet.key, facet.names[index]))
            raw_fields = counts[index], total, parts
            if not estimate:
                points.append(
                    ChartPoint(titles[index], group.title, counts[index] / total, *raw_fields)
                )
            elif index < len(estimate.shares):
                share, low, high = (
                    float(values[index])
                    for values in (estimate.shares, estimate.low, estimate.high)
                )
                point = ChartPoint(
                    titles[index],
                    group.title,
                    share,
                    *raw_fields,
                    low,
                    high,
                    estimate.labelled_count,
                )
                points.append(point)
    if facet.task and not all(point.is_corrected for point in points):
        notes.append(get_task_spec(facet.task.name).caution)
    source_notes = dict.fromkeys(
        (facet.source_note, group_facet.source_note if group_facet else "")
    )
    sentences = (
        query.format_caption_prefix(len(rows), filter_description),
        *source_notes,
        corrector.format_caption_note(),
        *notes,
    )
    return ChartData(
        "shares",
        capitalize_first(
            f"{_pluralize_title(facet)} by {group_facet.title}"
            if group_facet
            else f"shares by {facet.title}"
        ),
        " ".join(filter(None, sentences)),
        "Share",
        tuple(points),
        tuple(dict.fromkeys(point.name for point in points)),
        tuple(group.title for group in groups),
        group_facet.key if group_facet and group_facet.key in charts.TIME_PERIODS else "",
        {
            titles[index]: facet.colours[title]
            for index, title in enumerate(facet.titles)
            if title in facet.colours
        },
    )


def compute_volume(query: ScopedQuery, view: View) -> ChartData:
    """Return the tweet count per period, split by the facet `view.of` if it is set."""
    facet = get_facet(query, view.of) if view.of else None
    period_facet = get_facet(query, view.by or charts.AUTO_PERIOD)
    if period_facet.key not in charts.TIME_PERIODS:
        raise InvalidArgumentError(
            f'A "volume" chart must be by "day", "week" or "month", not by "{view.by}".'
        )
    if facet and facet.key in charts.TIME_PERIODS:
        raise InvalidArgumentError(
            f'A "volume" chart cannot be of the period "{view.of}". Pass the period as "by".'
        )
    rows, filter_description, notes = _select_complete_rows(query, view, facet, period_facet)
    value_indices = _select_value_indices(facet, rows, view.top, notes) if facet else [0]
    groups = _build_groups(period_facet, rows, None, notes)
    unit = capitalize_first(query.scope.unit)
    titles = facet.titles if facet else [unit]

    def iter_points(group: _Group) -> Iterator[ChartPoint]:
        counts = facet.count_values(group.rows).tolist() if facet else [len(group.rows)]
        for index in value_indices:
            parts = (
                *view.within,
                *group.parts,
                *([(facet.key, facet.names[index])] if facet else []),
            )
            total = len(group.rows) if facet else len(rows)
            yield ChartPoint(titles[index], group.title, counts[index], counts[index], total, parts)

    raw_note = "Raw model counts." if facet and facet.task else ""
    sentences = (
        query.format_caption_prefix(len(rows), filter_description),
        facet.source_note if facet else "",
        raw_note,
        *notes,
    )
    return ChartData(
        "volume",
        f"{unit} per {period_facet.title}" + (f", by {facet.title}" if facet else ""),
        " ".join(filter(None, sentences)),
        "Count",
        tuple(point for group in groups for point in iter_points(group)),
        tuple(titles[index] for index in value_indices),
        tuple(group.title for group in groups),
        period_facet.key,
        facet.colours if facet else {},
    )


def _select_period_facet(query: ScopedQuery, period_facet: Facet, sample_size: int) -> Facet:
    """Return the shortest period, from `period_facet` up, with enough sampled texts to correct.

    Return `period_facet` itself if none qualifies.
    """
    if not sample_size:
        return period_facet
    for key in charts.TIME_PERIODS[charts.TIME_PERIODS.index(period_facet.key) :]:
        candidate = get_facet(query, key)
        period_count = np.count_nonzero(candidate.count_values(query.rows))
        if period_count >= _MIN_PERIODS and sample_size >= _MIN_SAMPLE_PER_PERIOD * period_count:
            return candidate
    return period_facet


def _pluralize_title(facet: Facet) -> str:
    return (
        f"{facet.title}s" if facet.key in (charts.TOPIC_FACET, charts.THEME_FACET) else facet.title
    )


def _select_complete_rows(
    query: ScopedQuery, view: View, *facets: Facet | None
) -> tuple[IntArray, str, list[str]]:
    """Return the rows with a value in all `facets`, the filter description and caption notes.

    The notes report the dropped rows and the date range.
    """
    rows, filter_description = filter_rows(query, view.within)
    if not len(rows):
        raise EmptyChartError(NO_TWEETS_MESSAGE)
    notes = []
    for facet in filter(None, facets):
        previous_count = len(rows)
        rows = facet.drop_missing_rows(rows)
        missing_name = "date" if facet.key in charts.TIME_PERIODS else facet.title
        if facet.task:
            missing_name = f"{facet.title} prediction (not English, or not yet predicted)"
        elif facet.key in (charts.TOPIC_FACET, charts.THEME_FACET):
            missing_name = "topic (none of the topics' words, or not in the run)"
        if not len(rows):
            raise EmptyChartError(f"None of these tweets has a {missing_name}. Widen the filter.")
        if len(rows) < previous_count:
            notes.append(f"Left out: {previous_count - len(rows):,} with no {missing_name}.")
        if facet.key in (charts.WEEK, charts.MONTH):
            days = query.days[rows]
            first_date, last_date = day_numbers_to_dates([days.min(), days.max()])
            if facet.key == charts.WEEK:
                notes.append("Weeks start on Monday.")
            notes.append(f"The dates run from {first_date} to {last_date}.")
    return rows, filter_description, notes


def _select_value_indices(
    facet: Facet, rows: IntArray, top: int | None, notes: list[str]
) -> Sequence[int]:
    """Return the values to show: all of them, the range of periods, or the `top` most frequent.

    If values are omitted, append a sentence to `notes`.
    """
    if facet.key in charts.TIME_PERIODS:
        codes = facet.codes[rows]
        period_range = range(codes[codes != MISSING].min(), codes.max() + 1)
        if len(period_range) > _MAX_PERIODS:
            first_period, last_period = facet.names[period_range[0]], facet.names[period_range[-1]]
            raise InvalidArgumentError(
                f"From {first_period} to {last_period} there are {len(period_range):,} "
                f"{facet.title}s, but a chart can show at most {_MAX_PERIODS:,}. Choose a longer "
                "period, or narrow the dates."
            )
        return period_range
    if not facet.is_ranked:
        return range(len(facet.names))
    counts = facet.count_values(rows)
    limit = top or _DEFAULT_VALUE_COUNT
    present_indices = np.flatnonzero(counts)
    if len(present_indices) > limit:
        notes.append(
            f"Shown are the {limit} commonest of {len(present_indices):,} values of {facet.title}."
        )
    by_frequency = np.argsort(-counts[present_indices], kind="stable")
    indices: list[int] = present_indices[by_frequency][:limit].tolist()
    return indices


def _build_groups(facet: Facet, rows: IntArray, top: int | None, notes: list[str]) -> list[_Group]:
    value_indices = _select_value_indices(facet, rows, top, notes)
    return [
        _Group(facet.titles[index], group_rows, ((facet.key, facet.names[index]),))
        for index, group_rows in zip(
            value_indices, facet.split_rows(rows, value_indices), strict=True
        )
    ]
