"""Facets that group tweets by prediction, score, period, topic, keyword or field."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tsa_desktop.analysis.query import ScopedQuery, get_topic_assignments
from tsa_desktop.analysis.word_index import get_term_index
from tsa_desktop.annotation.label_changes import count_label_changes_in_use
from tsa_desktop.domain import charts
from tsa_desktop.domain.charts import FIELD_PREFIX, GROUPS_PREFIX, TASK_PREFIX, FacetValue
from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.lexicons import LEXICON_TITLES, SCORE_LABELS
from tsa_desktop.domain.models import format_prediction
from tsa_desktop.domain.tasks import SENTIMENT_LABELS, Task, capitalize_first, get_task_spec
from tsa_desktop.domain.topics import KeywordGroups
from tsa_desktop.domain.tweets import UNSURE, TweetFilter
from tsa_desktop.ml.arrays import IntArray, Mask
from tsa_desktop.store import columns, explore
from tsa_desktop.store.batches import list_batches
from tsa_desktop.store.columns import MISSING, TweetColumn
from tsa_desktop.store.models import get_active_model_ref
from tsa_desktop.store.tasks import list_tasks

NO_THEME = "No theme"
_UNSURE_COLOUR = "#d8c99b"
_MAX_DAILY_PERIODS = 45
_MAX_WEEKLY_PERIODS = 80
_MAX_LISTED_VALUES = 20


@dataclass(frozen=True)
class Facet:
    """A categorical variable over the tweet rows.

    `codes` holds each row's index in `names`, or MISSING. Keyword groups use `masks` instead,
    because a tweet can be in several. `source_note` is a sentence for captions. `is_ranked` marks a
    facet with so many values that only the most frequent are shown.
    """

    key: str
    title: str
    names: Sequence[str]
    titles: Sequence[str]
    codes: IntArray
    masks: Sequence[Mask] = ()
    source_note: str = ""
    colours: dict[str, str] = field(default_factory=dict)
    is_ranked: bool = False
    task: Task | None = None
    keywords: Sequence[str] = ()

    def count_values(self, rows: IntArray) -> IntArray:
        """Return the number of `rows` that have each value."""
        if self.masks:
            return np.array([np.count_nonzero(mask[rows]) for mask in self.masks])
        return np.bincount(self.codes[rows] + 1, minlength=len(self.names) + 1)[1:]

    def drop_missing_rows(self, rows: IntArray) -> IntArray:
        """Return those of `rows` that have a value, which form the denominator of shares.

        Keyword groups keep all rows.
        """
        return rows if self.masks else rows[self.codes[rows] != MISSING]

    def select_rows(self, rows: IntArray, value_index: int) -> IntArray:
        """Return those of `rows` that have the value at `value_index`."""
        matches: IntArray = rows[
            self.masks[value_index][rows] if self.masks else self.codes[rows] == value_index
        ]
        return matches

    def split_rows(self, rows: IntArray, value_indices: Sequence[int]) -> list[IntArray]:
        """Return the subset of `rows` for each of `value_indices`."""
        if self.masks or len(value_indices) < 10:
            return [self.select_rows(rows, index) for index in value_indices]
        # A stable sort of 16-bit integers is a radix sort, which takes linear time.
        slot_by_code = np.full(len(self.names) + 1, len(value_indices), dtype=np.int16)
        slot_by_code[list(value_indices)] = np.arange(len(value_indices))
        row_slots = slot_by_code[self.codes[rows]]
        split_points = np.cumsum(np.bincount(row_slots, minlength=len(value_indices)))
        sorted_rows = rows[np.argsort(row_slots, kind="stable")]
        return np.split(sorted_rows, split_points)[: len(value_indices)]

    def find_value_index(self, value: str) -> int:
        """Return the index of `value`, or raise `NotFoundError`.

        `value` is a name or a title, ignoring case, or the name that the user gave to a topic.
        """
        if value in self.names:
            return self.names.index(value)
        normalized_value = value.strip().casefold()
        for index, (name, title) in enumerate(zip(self.names, self.titles, strict=True)):
            if normalized_value in (name.casefold(), title.casefold().removeprefix(f"{name}. ")):
                return index
        valid_names = ", ".join(self.names[:_MAX_LISTED_VALUES])
        if len(self.names) > _MAX_LISTED_VALUES:
            valid_names += ", …"
        raise NotFoundError(
            f'{capitalize_first(self.title)} has no value "{value}". Use one of: {valid_names}.'
        )


def iter_facet_factories(
    query: ScopedQuery,
) -> Iterator[tuple[str, str, bool, Callable[[], Facet]]]:
    """Yield (key, title, is_available, factory) for each facet of the project.

    `is_available` is true if the project has data for the facet. It is always false for periods.
    """
    store = query.store
    for task in list_tasks(store):
        has_predictions = columns.has_predictions(store, get_active_model_ref(store, task)[0])
        yield (
            TASK_PREFIX + task.name,
            task.title,
            has_predictions,
            partial(_build_prediction_facet, query, task),
        )
    has_topics = explore.has_topics(store)
    has_themes = has_topics and bool(explore.get_topic_run(store).themes)
    yield charts.TOPIC_FACET, "Topics", has_topics, partial(_build_topic_facet, query)
    yield charts.THEME_FACET, "Themes", has_themes, partial(_build_theme_facet, query)
    for group_set in explore.list_keyword_groups(store):
        yield (
            GROUPS_PREFIX + group_set.name,
            capitalize_first(group_set.name),
            True,
            partial(_build_keyword_facet, query, group_set),
        )
    for name, title in LEXICON_TITLES.items():
        yield (
            name,
            title,
            columns.has_scores(store, name),
            partial(_build_lexicon_facet, query, name),
        )
    for period in (*charts.TIME_PERIODS, charts.AUTO_PERIOD):
        yield period, period.title(), False, partial(_build_period_facet, query, period)
    batches = list_batches(store)
    yield charts.IMPORT_FACET, "Import", len(batches) > 1, partial(_build_import_facet, query)
    yield (
        charts.AUTHOR_FACET,
        "Author",
        columns.has_column_values(store, "author"),
        partial(_build_field_facet, query, None),
    )
    for name in dict.fromkeys(name for batch in batches for name in batch.fields):
        yield FIELD_PREFIX + name, f"Field: {name}", True, partial(_build_field_facet, query, name)


def get_facet(query: ScopedQuery, key: str) -> Facet:
    """Return the facet for `key`, which may be the bare name of a task, a group set or a field."""
    factories = {key: factory for key, _, _, factory in iter_facet_factories(query)}
    casefolded_factories = {key.casefold(): factory for key, factory in factories.items()}
    for prefix in ("", TASK_PREFIX, GROUPS_PREFIX, FIELD_PREFIX):
        casefolded_key = (prefix + key.strip()).casefold()
        if factory := factories.get(prefix + key) or casefolded_factories.get(casefolded_key):
            return factory()
    valid_names = ", ".join(key.split(":", 1)[-1] for key in factories)
    raise InvalidArgumentError(
        f'The tweets cannot be grouped by "{key}". Use one of: {valid_names}.'
    )


def get_filter_facet(query: ScopedQuery, key: str) -> Facet | None:
    """Return the facet that a filter on `key` refers to, or None for a word or hashtag filter."""
    return None if key in charts.TOKEN_FACETS else get_facet(query, key)


def filter_rows(query: ScopedQuery, parts: Sequence[FacetValue]) -> tuple[IntArray, str]:
    """Return the rows in scope that match all `parts`, and a description of those filters."""
    rows = query.rows
    descriptions = []
    for key, value in parts:
        if key in charts.TOKEN_FACETS:
            term_index = get_term_index(query, key)
            for word in (value if key == charts.RAW_WORD_FACET else value.lower()).split():
                form = f"#{word.lstrip('#')}" if key == charts.HASHTAG_FACET else word
                term_id = term_index.term_id_by_form.get(form)
                rows = term_index.select_rows(rows, [] if term_id is None else [term_id])
            descriptions.append(f"with “{value}”")
        elif (
            key == charts.IMPORT_FACET
            and "+" in value
            and all(map(str.isdecimal, value.split("+")))
        ):
            rows = rows[np.isin(query.import_ids[rows], list(map(int, value.split("+"))))]
            descriptions.append(f"imports {value.replace('+', ', ')}")
        else:
            facet = get_facet(query, key)
            value_index = facet.find_value_index(str(value))
            rows = facet.select_rows(rows, value_index)
            descriptions.append(f"{facet.title}: {facet.titles[value_index]}")
    return rows, ", ".join(descriptions)


def get_prediction_columns(
    query: ScopedQuery, task: Task, model_id: int
) -> tuple[TweetColumn, TweetColumn]:
    """Return each row's predicted label index and confidence in thousandths, for `model_id`."""
    key = "predictions", model_id
    return query.cache_until_write(
        key, lambda: columns.read_predictions(query.store, query.row_count, task, model_id)
    )


def _build_prediction_facet(query: ScopedQuery, task: Task) -> Facet:
    model_id, model_name = get_active_model_ref(query.store, task)
    if not columns.has_predictions(query.store, model_id):
        raise NotFoundError(f"No tweet has a {task.name} prediction yet. Predict first.")
    predicted_labels = get_prediction_columns(query, task, model_id)[0]
    label_count = len(task.labels)
    names = (*task.label_names, UNSURE) if get_task_spec(task.name).abstains else task.label_names
    titles = [format_prediction(task.name, name) for name in names]
    colours = [*(label.colour for label in task.labels), _UNSURE_COLOUR]
    changes = query.cache_until_write(
        ("label changes", model_id), partial(count_label_changes_in_use, query.store, task)
    )
    caveat = f", which was trained on older labels ({changes.counts_text} since)" if changes else ""
    return Facet(
        TASK_PREFIX + task.name,
        task.name,
        names,
        titles,
        np.where(predicted_labels > label_count, MISSING, predicted_labels),
        source_note=f"{task.title} as predicted by the model “{model_name}”{caveat}.",
        colours=dict(zip(titles, colours, strict=False)),
        task=task,
    )


def _build_lexicon_facet(query: ScopedQuery, lexicon: str) -> Facet:
    def read_codes() -> IntArray:
        codes = np.full(query.row_count, MISSING, dtype=np.int8)
        for index, label in enumerate(SCORE_LABELS):
            codes[query.select_rows(TweetFilter(lexicon=lexicon, reading=label))] = index
        return codes

    title = LEXICON_TITLES[lexicon]
    if not columns.has_scores(query.store, lexicon):
        raise NotFoundError(f"No tweet has a {title} score yet. Score the tweets first.")
    colours = {label.title: label.colour for label in SENTIMENT_LABELS}
    return Facet(
        lexicon,
        f"{title} sentiment",
        SCORE_LABELS,
        list(colours),
        query.cache_until_write(lexicon, read_codes),
        source_note=f"Sentiment as read by the {title} lexicon, uncorrected.",
        colours=colours,
    )


def _build_period_facet(query: ScopedQuery, period: str) -> Facet:
    """Return a facet with every period from the first date to the last.

    A period is named by its first day, or like 2021-01 if it is a month.
    """
    if not columns.has_column_values(query.store, "created_at"):
        raise charts.EmptyChartError(
            "These tweets have no dates, so there are no trends. Import them from a file with a "
            "column of dates."
        )
    days = query.days
    if period == charts.AUTO_PERIOD:
        filtered_days = days[query.filtered_rows]
        known_days = filtered_days[filtered_days != MISSING]
        span_days = np.ptp(known_days) if len(known_days) else 0
        if span_days <= _MAX_DAILY_PERIODS:
            period = charts.DAY
        elif span_days <= 7 * _MAX_WEEKLY_PERIODS:
            period = charts.WEEK
        else:
            period = charts.MONTH

    def build_facet() -> Facet:
        first_day = days[days != MISSING].min()
        last_day = days.max()
        all_days = np.arange(first_day, last_day + 1)
        period_starts = columns.day_numbers_to_dates(
            all_days - all_days % 7 if period == charts.WEEK else all_days
        )
        dtype = "datetime64[M]" if period == charts.MONTH else "datetime64[D]"
        dates, code_by_day = np.unique(period_starts.astype(dtype), return_inverse=True)
        codes = np.where(days == MISSING, MISSING, code_by_day[(days - first_day).clip(0)])
        names = np.datetime_as_string(dates).tolist()
        return Facet(period, period, names, names, codes.astype(np.int32))

    return query.cache_until_tweets_change(period, build_facet)


def _build_topic_facet(query: ScopedQuery) -> Facet:
    run = explore.get_topic_run(query.store)
    return Facet(
        charts.TOPIC_FACET,
        "topic",
        [str(topic.number) for topic in run.topics],
        [topic.title for topic in run.topics],
        get_topic_assignments(query, run),
        source_note=f"Each tweet counts for its main topic of {len(run.topics)}, found by LDA.",
    )


def _build_theme_facet(query: ScopedQuery) -> Facet:
    run = explore.get_topic_run(query.store)
    topic_facet = _build_topic_facet(query)
    if not run.themes:
        raise NotFoundError("No topic has a theme yet. Give some topics a theme first.")
    topic_themes = [topic.theme or NO_THEME for topic in run.topics]
    names = sorted(dict.fromkeys(topic_themes), key=lambda name: name == NO_THEME)
    codes = np.array([*map(names.index, topic_themes), MISSING])[topic_facet.codes]
    source_note = f"Themes are the user's groups of {len(run.topics)} topics, found by LDA."
    return Facet(charts.THEME_FACET, "theme", names, names, codes, source_note=source_note)


def _build_keyword_facet(query: ScopedQuery, group_set: KeywordGroups) -> Facet:
    def build_keyword_mask(keywords: Sequence[str]) -> Mask:
        mask = np.zeros(query.row_count, dtype=bool)
        hashtags = [
            keyword.lower()
            for keyword in keywords
            if keyword.startswith("#") and " " not in keyword
        ]
        for keyword in keywords:
            if keyword.lower() not in hashtags:
                mask[query.select_rows(TweetFilter(search=f'"{keyword}"'))] = True
        if hashtags:
            hashtag_index = get_term_index(query, charts.HASHTAG_FACET)
            term_ids = hashtag_index.find_term_ids(hashtags)
            mask[hashtag_index.select_rows(np.arange(query.row_count), term_ids)] = True
        return mask

    names = list(group_set.groups)
    keyword_lists = group_set.groups.values()
    masks = query.cache_until_tweets_change(
        ("keywords", *keyword_lists),
        lambda: [build_keyword_mask(keywords) for keywords in keyword_lists],
    )
    return Facet(
        GROUPS_PREFIX + group_set.name,
        group_set.name,
        names,
        names,
        np.zeros(0, dtype=np.int8),
        masks,
        source_note="Groups are defined by keywords, and a tweet can be in several.",
        keywords=[keyword for keywords in keyword_lists for keyword in keywords],
    )


def _build_import_facet(query: ScopedQuery) -> Facet:
    batches = list_batches(query.store)
    code_by_import_id = np.full(
        max([int(query.import_ids.max()), *(batch.id for batch in batches)]) + 2, MISSING
    )
    code_by_import_id[[batch.id for batch in batches]] = np.arange(len(batches))
    names = [str(batch.id) for batch in batches]
    titles = [f"{batch.id}. {batch.name}" for batch in batches]
    return Facet(
        charts.IMPORT_FACET,
        "import",
        names,
        titles,
        code_by_import_id[query.import_ids],
        is_ranked=True,
    )


def _build_field_facet(query: ScopedQuery, field_name: str | None) -> Facet:
    """Return the facet of the imported field `field_name`, or of the author if it is None."""
    read_values = partial(columns.read_category_codes, query.store, query.row_count, field_name)
    codes, names = query.cache_until_tweets_change(("values", field_name), read_values)
    key = charts.AUTHOR_FACET if field_name is None else FIELD_PREFIX + field_name
    return Facet(key, field_name or charts.AUTHOR_FACET, names, names, codes, is_ranked=True)
