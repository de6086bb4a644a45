"""Report sections with results: shares, trends, topics, groups and words."""

import html
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from tsa_desktop.analysis.chart_data import list_facet_values
from tsa_desktop.analysis.facets import get_facet
from tsa_desktop.analysis.report.context import TaskSummary
from tsa_desktop.analysis.report.document import Document
from tsa_desktop.analysis.topics.statistics import compute_topic_statistics
from tsa_desktop.analysis.word_counts import format_ubiquitous_note
from tsa_desktop.domain.charts import (
    GROUPS_PREFIX,
    TASK_PREFIX,
    THEME_FACET,
    TOPIC_FACET,
    ChartData,
    View,
)
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.domain.topics import format_signed
from tsa_desktop.store import columns, explore
from tsa_desktop.text.normalization import fix_mojibake

_QUOTES_PER_TOPIC = 2
_MAX_QUOTE_LENGTH = 400
_MAX_FIELD_VALUES = 6
_SMALL_CLOUD_WORD_COUNT = 40
_DISTINCTIVE_WORD_COUNT = 8
_MAX_CLOUDS = 20
_MIN_TWEETS_PER_CHART = 10


def _select_primary_facet(document: Document, summaries: Sequence[TaskSummary]) -> str | None:
    """Return the key of the prediction facet by which topics and groups are compared.

    Prefer the scope's task, then any other task with predictions. Return None if there is none.
    """
    scope_task = document.query.scope.where.task
    task_names = sorted(
        (summary.task.name for summary in summaries if summary.model),
        key=lambda name: name != scope_task,
    )
    return TASK_PREFIX + task_names[0] if task_names else None


def add_trend_sections(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the volume over time, each task's shares and trend, and the lexicon scores."""
    store, period = document.query.store, document.options.period
    document.add_heading("Volume over time")
    if not document.add_chart(View("volume", by=period)):
        document.add_paragraph("These tweets have no dates, so there are no trends.")
    for task in (summary.task for summary in summaries if summary.model):
        document.add_heading(task.title)
        document.add_chart(View(of=TASK_PREFIX + task.name))
        trend_view = View(of=TASK_PREFIX + task.name, by=period)
        if (chart_data := document.add_chart(trend_view)) and chart_data.is_corrected:
            document.add_chart(trend_view, raw=True)
    lexicon_charts = [
        (title, chart_data)
        for name, title in LEXICON_TITLES.items()
        if columns.has_scores(store, name)
        and (chart_data := document.get_chart_data(View(of=name)))
    ]
    if lexicon_charts:
        document.add_heading("Lexicon scores")
        document.add_table(
            "Sentiment as the lexicons read it, uncorrected. "
            + document.query.format_caption_prefix(len(document.query.rows)),
            ("Lexicon", *lexicon_charts[0][1].names, "Scored"),
            (
                (
                    title,
                    *(f"{point.value:.1%}" for point in chart_data.points),
                    chart_data.points[0].total,
                )
                for title, chart_data in lexicon_charts
            ),
        )
        document.included_charts += [chart_data for _, chart_data in lexicon_charts]


def add_topics_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the topic table and charts, and typical tweets if the report includes quotes."""
    query = document.query
    period = document.options.period
    primary_key = _select_primary_facet(document, summaries)
    document.add_heading("Topics")
    if not explore.has_topics(query.store):
        document.add_paragraph("No topics have been computed.")
        return
    overview = compute_topic_statistics(query)
    # Only the first sentence of the warning concerns the reader. The second is advice to the user.
    stale_note = overview.stale_warning.split(". ")[0] + "." if overview.newer else None
    document.add_paragraph(overview.run.summary, stale_note)
    has_themes = bool(overview.run.themes)
    has_sentiment = any(statistics.sentiment for statistics in overview.topics)
    has_names = any(statistics.topic.name for statistics in overview.topics)
    header = (
        "",
        "Name",
        "Theme",
        "Top words",
        capitalize_first(query.scope.unit),
        "Share",
        "Sentiment",
    )
    column_mask = (True, has_names, has_themes, True, True, True, has_sentiment)
    rows = (
        (
            statistics.topic.number,
            statistics.topic.name,
            statistics.topic.theme,
            statistics.topic.format_top_words(8),
            statistics.tweets,
            f"{statistics.share:.1%}",
            format_signed(statistics.mean_sentiment),
        )
        for statistics in overview.topics
    )
    document.add_table(
        f"The topics. {overview.caption}",
        list(compress(header, column_mask)),
        (list(compress(row, column_mask)) for row in rows),
    )
    if len(overview.run.curve) > 1:
        document.add_chart(View("coherence"))
    for key in (TOPIC_FACET, THEME_FACET) if has_themes else (TOPIC_FACET,):
        if key == THEME_FACET:
            document.add_heading("Themes", 2)
            document.add_chart(View(of=key))
        document.add_chart(View(of=key, by=period))
        if primary_key:
            document.add_chart(View(of=primary_key, by=key))
    if document.options.include_quotes:
        document.add_heading("Typical tweets", 2)
        for statistics in overview.topics:
            if not statistics.typical:
                continue
            document.add_heading(statistics.topic.title, 3)
            for tweet in statistics.typical[:_QUOTES_PER_TOPIC]:
                text = " ".join(html.unescape(fix_mojibake(tweet.text)).split())
                text = document.mask_report_text(text)
                if len(text) > _MAX_QUOTE_LENGTH:
                    text = f"{text[:_MAX_QUOTE_LENGTH]}…"
                document.add_paragraph(text, style="quote")


def add_group_sections(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add a comparison section for each keyword group set and each requested field."""
    query = document.query
    primary_key = _select_primary_facet(document, summaries)
    group_sets = {
        GROUPS_PREFIX + group_set.name: group_set
        for group_set in explore.list_keyword_groups(query.store)
    }
    for key in (*group_sets, *document.options.fields):
        document.add_heading(f"Comparison by {get_facet(query, key).title}")
        if key in group_sets:
            document.add_table(
                "The keywords that put a tweet in each group. A final * stands for any ending.",
                ("Group", "Keywords"),
                ((name, ", ".join(keywords)) for name, keywords in group_sets[key].groups.items()),
            )
        document.add_chart(View(of=key))
        if primary_key:
            document.add_chart(View(of=primary_key, by=key))
        document.add_chart(View(of=key, by=document.options.period))
        _add_word_comparison(document, key, _MAX_CLOUDS if key in group_sets else _MAX_FIELD_VALUES)


def add_words_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the top hashtags, the word clouds and each predicted label's distinctive words."""
    document.add_heading("Words")
    document.add_chart(View("hashtags"))
    raw_cloud, cleaned_cloud = (
        document.get_chart_data(View(kind, top=55)) for kind in ("raw-cloud", "cloud")
    )
    if raw_cloud and cleaned_cloud:
        charts = [("Before cleaning", raw_cloud), ("After cleaning", cleaned_cloud)]
        document.add_figure(
            "Words before and after cleaning", cleaned_cloud.caption, charts, column_count=2
        )
    if primary_key := _select_primary_facet(document, summaries):
        _add_word_comparison(document, primary_key, _MAX_CLOUDS)
    if explore.has_topics(document.query.store):
        _add_word_clouds(document, TOPIC_FACET, max_values=None)


def _compute_charts_by_value(
    document: Document, key: str, view: View, max_values: int | None
) -> list[tuple[str, ChartData]]:
    """Return (title, data) of `view` for each value of the facet `key` whose chart is not empty.

    If `max_values` is set, take only that many values and skip those with too few tweets.
    """
    return [
        (title, chart_data)
        for value, title in list_facet_values(document.query, key).values[:max_values]
        if (chart_data := document.get_chart_data(replace(view, within=((key, value),))))
        and (max_values is None or chart_data.points[0].total >= _MIN_TWEETS_PER_CHART)
    ]


def _format_facet_caption(document: Document, key: str) -> str:
    query = document.query
    facet = get_facet(query, key)
    raw_note = "The classes are the model's raw predictions." if facet.task else ""
    sentences = (
        query.format_caption_prefix(len(facet.drop_missing_rows(query.rows))),
        facet.source_note,
        raw_note,
    )
    return " ".join(filter(None, sentences))


def _add_word_clouds(document: Document, key: str, max_values: int | None) -> None:
    clouds = [
        (f"{title} ({chart_data.points[0].total:,})", chart_data)
        for title, chart_data in _compute_charts_by_value(
            document, key, View("cloud", top=_SMALL_CLOUD_WORD_COUNT), max_values
        )
    ]
    document.add_figure(
        f"Words by {get_facet(document.query, key).title}",
        f"{_format_facet_caption(document, key)} The larger a word, the more of them have it. "
        + format_ubiquitous_note(document.query),
        clouds,
        column_count=2 if len(clouds) in (1, 2, 4) else 3,
    )


def _add_word_comparison(document: Document, key: str, max_values: int) -> None:
    _add_word_clouds(document, key, max_values)
    if distinctive_charts := _compute_charts_by_value(
        document, key, View("distinctive", top=_DISTINCTIVE_WORD_COUNT), max_values
    ):
        document.included_charts += [chart_data for _, chart_data in distinctive_charts]
        document.add_table(
            "The words that distinguish each group from the others, with z-scores of their log "
            f"odds. {_format_facet_caption(document, key)}",
            (capitalize_first(get_facet(document.query, key).title), "Words"),
            (
                (
                    title,
                    ", ".join(f"{point.name} ({point.value:.1f})" for point in chart_data.points),
                )
                for title, chart_data in distinctive_charts
            ),
        )
