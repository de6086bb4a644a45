"""The most frequent words and hashtags, and the words that distinguish a subset of tweets."""

import numpy as np

from tsa_desktop.analysis.facets import Facet, filter_rows, get_filter_facet
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.shares import NO_TWEETS_MESSAGE
from tsa_desktop.analysis.word_index import get_term_index
from tsa_desktop.domain import charts
from tsa_desktop.domain.charts import ChartData, ChartPoint, EmptyChartError, View
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.ml.arrays import FloatArray, IntArray
from tsa_desktop.store import explore

_DEFAULT_BAR_COUNT = 15
_DEFAULT_CLOUD_SIZE = 70
_CLEANING_NOTE = (
    "Stop words, links and mentions are left out, and the forms of a word count as one."
)
# Chart kind -> (term index name, default number of terms, caption note).
_SETTINGS_BY_KIND = {
    "words": (charts.WORD_FACET, _DEFAULT_BAR_COUNT, _CLEANING_NOTE),
    "hashtags": (charts.HASHTAG_FACET, _DEFAULT_BAR_COUNT, ""),
    "cloud": (charts.WORD_FACET, _DEFAULT_CLOUD_SIZE, _CLEANING_NOTE),
    "raw-cloud": (charts.RAW_WORD_FACET, _DEFAULT_CLOUD_SIZE, "Names and links are masked."),
    "distinctive": (charts.WORD_FACET, _DEFAULT_BAR_COUNT, _CLEANING_NOTE),
}
# Words in more than this share of all tweets are usually the collection's search terms, and would
# dominate the word cloud of every subset.
_UBIQUITOUS_SHARE = 0.3
_MIN_TWEETS_FOR_UBIQUITY = 500
# The total pseudo-count of the Dirichlet prior.
_PRIOR_WORD_COUNT = 1000
_MIN_Z_SCORE = 1.96


def compute_word_chart(query: ScopedQuery, view: View) -> ChartData:
    """Return the top terms for a word, hashtag, cloud or distinctive-word `view`."""
    index_name, default_count, note = _SETTINGS_BY_KIND[view.kind]
    title = charts.CHART_KINDS[view.kind]
    rows, filter_description = filter_rows(query, view.within)
    if not len(rows):
        raise EmptyChartError(NO_TWEETS_MESSAGE)
    term_index = get_term_index(query, index_name)
    facets = [get_filter_facet(query, key) for key, _ in view.within]
    last_facet = facets[-1] if facets else None
    counts = term_index.count_documents(rows)
    if index_name == charts.WORD_FACET:
        counts[term_index.find_term_ids(explore.list_stop_words(query.store))] = 0
    if view.kind == "cloud" and view.within and len(ubiquitous_ids := find_ubiquitous_terms(query)):
        counts[ubiquitous_ids] = 0
        note += f" {format_ubiquitous_note(query)}"
    values: FloatArray | IntArray = counts
    term_noun = "hashtag" if index_name == charts.HASHTAG_FACET else "word"
    method_note = f"A {term_noun} counts once per {query.scope.unit.removesuffix('s')}."
    if view.kind == "distinctive":
        values, method_note = _score_distinctive_words(query, view, rows, counts, last_facet)
    candidate_ids = np.flatnonzero(values > 0)
    order = np.argsort(-values[candidate_ids], kind="stable")
    top_ids = candidate_ids[order[: view.top or default_count]].tolist()
    if not top_ids:
        if view.kind == "distinctive":
            raise EmptyChartError("No word distinguishes these tweets from the others.")
        raise EmptyChartError(f"There is nothing to draw: these tweets have no {index_name}s.")
    names = tuple(term_index.terms[term_id] for term_id in top_ids)
    points = (
        ChartPoint(
            word,
            "",
            values[term_id].item(),
            int(counts[term_id]),
            len(rows),
            (*view.within, (index_name, word)),
        )
        for word, term_id in zip(names, top_ids, strict=True)
    )
    source_notes = dict.fromkeys(facet.source_note for facet in facets if facet)

    colour = None
    if last_facet and last_facet.colours:
        value_index = last_facet.find_value_index(view.within[-1][1])
        colour = last_facet.colours[last_facet.titles[value_index]]
    caption_prefix = query.format_caption_prefix(len(rows), filter_description)
    return ChartData(
        view.kind,
        f"{title} · {capitalize_first(filter_description)}" if filter_description else title,
        " ".join(filter(None, (caption_prefix, *source_notes, method_note, note))),
        "Log-odds z-score" if view.kind == "distinctive" else "Count",
        tuple(points),
        names,
        colours=dict.fromkeys(names, colour) if colour else {},
    )


def find_ubiquitous_terms(query: ScopedQuery) -> IntArray:
    """Return the IDs of the words in more than `_UBIQUITOUS_SHARE` of the included tweets.

    The result is empty for a project that is too small for the share to be meaningful.
    """
    rows = (
        query.included_rows
        if len(query.included_rows) >= _MIN_TWEETS_FOR_UBIQUITY
        else query.included_rows[:0]
    )
    counts = query.cache_until_write(
        "word document counts",
        lambda: get_term_index(query, charts.WORD_FACET).count_documents(rows),
    )
    return np.flatnonzero(counts > _UBIQUITOUS_SHARE * len(rows))


def format_ubiquitous_note(query: ScopedQuery) -> str:
    """Return a caption sentence listing the words omitted from a subset's cloud, or "" if none."""
    words = ", ".join(
        get_term_index(query, charts.WORD_FACET).terms[term_id]
        for term_id in find_ubiquitous_terms(query)
    )
    if not words:
        return ""
    return f"Left out for being in over {_UBIQUITOUS_SHARE:.0%} of all tweets: {words}."


def compute_log_odds_z_scores(target_counts: IntArray, reference_counts: IntArray) -> FloatArray:
    """Return the z-score of each word's log odds in `target_counts` against `reference_counts`.

    This uses an informative Dirichlet prior (Monroe et al. 2008).
    """
    prior = (
        _PRIOR_WORD_COUNT
        * (target_counts + reference_counts + 1e-9)
        / max(float((target_counts + reference_counts).sum()), 1)
    )
    target_log_odds, reference_log_odds = (
        np.log((counts + prior) / (counts.sum() + _PRIOR_WORD_COUNT - counts - prior).clip(1e-9))
        for counts in (target_counts, reference_counts)
    )
    scores: FloatArray = (target_log_odds - reference_log_odds) / np.sqrt(
        1 / (target_counts + prior) + 1 / (reference_counts + prior)
    )
    return scores


def _score_distinctive_words(
    query: ScopedQuery, view: View, rows: IntArray, counts: IntArray, facet: Facet | None
) -> tuple[FloatArray, str]:
    """Score `rows` against the other values of `facet`, and return the scores and a caption note.

    The keywords that define a keyword group are ignored, because they are trivially distinctive.
    """
    if not view.within:
        raise InvalidArgumentError(
            'A "distinctive" chart needs "within" to select the tweets to compare, such as '
            "sentiment=negative."
        )
    word_index = get_term_index(query, charts.WORD_FACET)
    reference_rows = filter_rows(query, view.within[:-1])[0]
    ignored_words = list(explore.list_stop_words(query.store))
    if facet and facet.masks:
        grouped_rows = reference_rows[np.any(facet.masks, axis=0)[reference_rows]]
        reference_rows = grouped_rows if len(facet.masks) > 1 else reference_rows
        ignored_words += [word.lower().lstrip("#") for word in " ".join(facet.keywords).split()]
    elif facet:
        reference_rows = facet.drop_missing_rows(reference_rows)
    reference_rows = reference_rows[~query.build_mask(rows)[reference_rows]]
    if not len(reference_rows):
        raise EmptyChartError("There are no other tweets to compare these with. Widen the filter.")
    target_counts = counts.copy()
    reference_counts = word_index.count_documents(reference_rows)
    ignored_ids = word_index.find_term_ids(ignored_words)
    target_counts[ignored_ids] = reference_counts[ignored_ids] = 0
    scores = compute_log_odds_z_scores(target_counts, reference_counts)
    reference_size = query.scope.format_tweet_count(len(reference_rows))
    method_note = (
        f"Words are scored against {reference_size} in the other groups by log odds with an "
        f"informative prior, and shown if z is at least {_MIN_Z_SCORE}."
    )
    if facet and facet.masks:
        method_note += " The groups' own keywords are left out."
    return np.where(scores >= _MIN_Z_SCORE, scores, 0), method_note
