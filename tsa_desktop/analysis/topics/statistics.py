"""Statistics and chart data for the active topic run."""

import numpy as np

from tsa_desktop.analysis.facets import filter_rows, get_facet, get_filter_facet
from tsa_desktop.analysis.query import ScopedQuery, build_import_mask
from tsa_desktop.analysis.word_index import get_term_index
from tsa_desktop.domain import charts
from tsa_desktop.domain.charts import ChartData, ChartPoint, View
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.tasks import SENTIMENT
from tsa_desktop.domain.topics import TopicReport, TopicStatistics
from tsa_desktop.store import columns, explore, tweets
from tsa_desktop.store.models import get_active_model_ref
from tsa_desktop.store.tasks import get_task

_MAX_TYPICAL_TWEETS = 5
_DEFAULT_WORD_COUNT = 12


def compute_topic_statistics(query: ScopedQuery) -> TopicReport:
    """Return each topic's size, share, typical tweets and predicted sentiment within the scope."""
    store = query.store
    run = explore.get_topic_run(store)
    topic_facet = get_facet(query, charts.TOPIC_FACET)
    task = get_task(store, SENTIMENT)
    rows = topic_facet.drop_missing_rows(query.rows)
    sentiment_facet = None
    if columns.has_predictions(store, get_active_model_ref(store, task)[0]):
        sentiment_facet = get_facet(query, charts.TASK_PREFIX + SENTIMENT)
    label_values = [label.value for label in task.labels if label.value is not None]
    filter_mask = query.build_mask(query.filtered_rows)
    statistics = []
    for topic, topic_rows in zip(
        run.topics, topic_facet.split_rows(rows, range(len(run.topics))), strict=True
    ):
        counts = sentiment_facet.count_values(topic_rows).tolist() if sentiment_facet else []
        has_mean = sum(counts) and len(label_values) == len(counts)
        typical_rows = [
            row for row in columns.find_included_pks(store, topic.typical) if filter_mask[row]
        ]
        statistics.append(
            TopicStatistics(
                topic,
                len(topic_rows),
                len(topic_rows) / max(len(rows), 1),
                typical=tuple(
                    tweets.get_tweet(store, row) for row in typical_rows[:_MAX_TYPICAL_TWEETS]
                ),
                sentiment=dict(zip(task.label_names, counts, strict=False)),
                mean_sentiment=float(np.average(label_values, weights=counts))
                if has_mean
                else None,
            )
        )
    caption = f"{query.format_caption_prefix(len(rows))} {topic_facet.source_note}"
    if sentiment_facet:
        caption += f" {sentiment_facet.source_note[:-1]}: the mean of raw counts, from −1 to 1."
    newer_count = int((~build_import_mask(query, run.imports)[query.filtered_rows]).sum())
    return TopicReport(run, tuple(statistics), newer_count, caption)


def compute_coherence_curve(query: ScopedQuery, view: View) -> ChartData:
    """Return the coherence of each topic count that was tried. `view` is unused."""
    run = explore.get_topic_run(query.store)
    points = tuple(ChartPoint(str(count), "", value, 0, 0) for count, value in run.curve.items())
    caption = (
        f"Mean C_v coherence of each topic's top 20 words, on {run.texts:,} distinct texts. The "
        f"ring marks the {len(run.topics)} topics in use, {run.selection_text}. {run.warning}"
    )
    title = charts.CHART_KINDS["coherence"]
    selected_names = (str(len(run.topics)),)
    return ChartData("coherence", title, caption.strip(), "Coherence", points, selected_names)


def compute_topic_words(query: ScopedQuery, view: View) -> ChartData:
    """Return the top words, with their probabilities, of the topic that `view.within` names."""
    filters = [(get_filter_facet(query, key), value) for key, value in view.within]
    topic_indices = [
        facet.find_value_index(value)
        for facet, value in filters
        if facet and facet.key == charts.TOPIC_FACET
    ]
    if not topic_indices:
        raise InvalidArgumentError(
            'A "topic-words" chart needs "within" to select a topic, such as topic=1.'
        )
    topic = explore.get_topic_run(query.store).topics[topic_indices[0]]
    word_index = get_term_index(query, charts.WORD_FACET)
    rows, filter_description = filter_rows(query, view.within)
    presence = word_index.presence[rows]
    points = []
    for word, probability in list(topic.words.items())[: view.top or _DEFAULT_WORD_COUNT]:
        term_vector = np.zeros(len(word_index.terms), dtype=np.float32)
        word_count = len(word.split())
        term_vector[word_index.find_term_ids(word.split())] = 1
        tweet_count = int(np.count_nonzero(presence @ term_vector == word_count))
        points.append(
            ChartPoint(
                word,
                "",
                probability,
                tweet_count,
                len(rows),
                (*view.within, (charts.WORD_FACET, word)),
            )
        )
    caption_prefix = query.format_caption_prefix(len(rows), filter_description)
    caption = f"{caption_prefix} Bars are each word's probability in the topic."
    names = tuple(point.name for point in points)
    title = f"Top words · Topic {topic.title}"
    return ChartData("topic-words", title, caption, "Probability", tuple(points), names)
