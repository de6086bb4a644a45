"""Name masking for anonymized reports."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tsa_desktop.analysis.chart_data import list_facet_values
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.domain.charts import ChartData, describe_filter
from tsa_desktop.domain.formatting import format_cell, make_unique_name
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.io.anonymization import create_name_masker
from tsa_desktop.store import columns, explore
from tsa_desktop.store.batches import list_batches
from tsa_desktop.store.gold import list_gold_names
from tsa_desktop.store.models import list_models
from tsa_desktop.store.tasks import list_tasks
from tsa_desktop.text.masking import USER_MASK, mask_text


class ReportMasker:
    """Masks account names, links and e-mail addresses everywhere, and annotators in user input.

    An annotator's name is masked only inside strings that a user typed. Masking it in the report's
    own wording would both damage that and reveal the name, as in "Wilson's intervals".
    """

    def __init__(self, query: ScopedQuery, field_keys: Iterable[str]) -> None:
        self._name_masker = create_name_masker(query.store)
        runs = explore.list_topic_runs(query.store)[:1]
        filters = [query.scope.where, *(run.settings.where for run in runs)]
        # An author's name may have several words, so it is not matched as a mention.
        self._author_phrases = [
            describe_filter(TweetFilter(author=where.author)) for where in filters if where.author
        ]
        inputs = {
            *_iter_user_input(query, field_keys),
            *(where.search for where in filters),
        }
        inputs_with_names = [text for text in inputs if self._name_masker.mask_names(text) != text]
        patterns = (
            r"\s+".join(map(re.escape, text.split()))
            for text in sorted(inputs_with_names, key=len, reverse=True)
        )
        self._input_pattern = re.compile(
            rf"(?<!\w)(?:{'|'.join(patterns) or '(?!)'})(?!\w)", re.IGNORECASE
        )

    def mask_report_text(self, text: str) -> str:
        """Mask generated report `text`, including any user input that is embedded in it."""
        for phrase in self._author_phrases:
            text = text.replace(phrase, f"by {USER_MASK}")
        text = self._input_pattern.sub(lambda match: self.mask_user_input(match[0]), text)
        return mask_text(text, mask_links=True)

    def mask_user_input(self, text: str) -> str:
        """Mask `text` that a user typed as a whole, such as the title or the guidelines."""
        return self._name_masker.mask_all(text, mask_links=True)


def mask_chart_data(chart_data: ChartData, mask: Callable[[str], str]) -> ChartData:
    """Return `chart_data` with `mask` applied to each label that its chart and its table show."""
    names = _mask_labels(chart_data.names, mask)
    groups = _mask_labels(chart_data.groups, mask)
    return replace(
        chart_data,
        points=tuple(
            replace(
                point,
                name=names.get(point.name) or mask(point.name),
                group=groups.get(point.group) or mask(point.group),
            )
            for point in chart_data.points
        ),
        names=tuple(names.values()),
        groups=tuple(groups.values()),
        colours={names.get(name, name): colour for name, colour in chart_data.colours.items()},
    )


def _mask_labels(labels: Iterable[str], mask: Callable[[str], str]) -> dict[str, str]:
    """Map each label to its masked form, numbered where needed: charts need distinct labels."""
    masked_labels: dict[str, str] = {}
    used_labels: set[str] = set()
    for label in labels:
        masked_labels[label] = make_unique_name(mask(label), used_labels)
        used_labels.add(masked_labels[label])
    return masked_labels


def _iter_user_input(query: ScopedQuery, field_keys: Iterable[str]) -> Iterator[str]:
    """Yield the names and other short strings, typed or imported, that a report can show."""
    store = query.store
    yield from list_gold_names(store)
    yield from columns.count_exclusions_by_reason(store)
    yield from explore.list_stop_words(store)
    for batch in list_batches(store):
        yield from (batch.name, *batch.fields)
    for task in list_tasks(store):
        yield from (task.name, task.title, *task.label_names)
    for model in list_models(store):
        yield from (model.name, model.gold or "", model.source or "", *model.notes)
        yield from map(format_cell, model.settings.values())
        yield from (model.task.name, *model.task.label_names)
        if model.evaluation:
            yield model.evaluation.against
    for run in explore.list_topic_runs(store)[:1]:
        yield from run.stop_words
        for topic in run.topics:
            yield from (topic.name, topic.theme)
    for group_set in explore.list_keyword_groups(store):
        yield group_set.name
        for name, keywords in group_set.groups.items():
            yield from (name, *keywords)
    for key in field_keys:
        yield from (title for _, title in list_facet_values(query, key).values)
