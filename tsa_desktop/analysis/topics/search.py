"""Topic search: fit each topic count, keep the most coherent model, and assign every tweet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from tsa_desktop.analysis.query import ScopedQuery, serialize_columns
from tsa_desktop.analysis.topics import lda
from tsa_desktop.analysis.topics.corpus import Corpus, build_corpus
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.release import __version__
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.domain.topics import Topic, TopicRun, TopicSettings
from tsa_desktop.ml.arrays import FloatArray, IntArray
from tsa_desktop.store import explore
from tsa_desktop.store.columns import MISSING
from tsa_desktop.store.tweets import read_tweet_ids

_TYPICAL_TWEET_COUNT = 10
_CANDIDATE_COUNT = 200
# A topic inherits the name of a previous topic that shares this many of its top ten words.
_MIN_SHARED_WORDS = 5


def find_topics(query: ScopedQuery, settings: TopicSettings) -> TopicRun:
    """Search for topics with `settings`, and store the result as the active run.

    A search that fails or is cancelled leaves the project unchanged.
    """
    store, progress = query.store, query.progress
    stop_words = explore.list_stop_words(store)
    previous_runs = explore.list_topic_runs(store)
    corpus = build_corpus(query, settings, stop_words)
    fingerprint = corpus.fingerprint
    text_count = len(corpus.rows)
    coherence_by_count: dict[int, float] = {}
    topic_counts = sorted(
        topic_count for topic_count in set(settings.counts) if topic_count <= text_count // 5
    )
    if settings.count is not None:
        # The same corpus and seed give the same coherence curve, so reuse the stored values.
        for run in previous_runs:
            if (run.fingerprint, run.settings.seed) == (fingerprint, settings.seed):
                coherence_by_count |= run.curve
        topic_counts = [settings.count] if settings.count <= text_count // 5 else []
    if not topic_counts:
        smallest_count = settings.count or min(settings.counts)
        raise InvalidArgumentError(
            f"{text_count:,} texts allow at most {text_count // 5} topics, but the smallest "
            f"requested count is {smallest_count}. Ask for fewer topics."
        )
    presence = lda.binarize_counts(corpus.counts)
    best_fit = None
    progress.start_stage(
        "Finding topics", len(topic_counts) * text_count * lda.compute_pass_count(text_count)
    )
    for topic_count in topic_counts:
        model = lda.fit_lda(corpus.counts, topic_count, settings.seed, progress)
        coherences = lda.compute_coherences(presence, lda.get_top_terms(model))
        coherence_by_count[topic_count] = round(float(coherences.mean()), 6)
        if best_fit is None or coherences.mean() > best_fit[1].mean():
            best_fit = model, coherences
    assert best_fit
    assignments, topics = _assign_topics(query, corpus, *best_fit)
    run = TopicRun(
        settings=settings,
        topics=tuple(
            _inherit_topic_names(topics, previous_runs[0].topics if previous_runs else ())
        ),
        curve=dict(sorted(coherence_by_count.items())),
        tweets=len(query.filtered_rows),
        texts=text_count,
        set_aside=corpus.dropped_counts,
        vocabulary=len(corpus.terms),
        phrases=sum(" " in term for term in corpus.terms),
        passes=lda.compute_pass_count(text_count),
        stop_words=stop_words,
        imports=tuple(np.unique(query.import_ids[query.import_ids != MISSING]).tolist()),
        fingerprint=fingerprint,
        versions={"tsa-desktop": __version__} | _get_library_versions(),
        created_at=get_utc_timestamp(),
    )
    progress.start_stage("Saving the topics")
    return explore.add_topic_run(store, run, serialize_columns(query, assignments))


def _assign_topics(
    query: ScopedQuery, corpus: Corpus, model: Any, coherences: FloatArray
) -> tuple[IntArray, list[Topic]]:
    """Return each row's main topic, and the topics by descending size.

    Duplicates share a topic. Excluded tweets get one too, in case they are included again.
    """
    filtered_rows = query.select_rows(replace(query.scope.where, excluded=None))
    text_rows = np.unique(query.first_duplicate_rows[filtered_rows])
    query.progress.start_stage("Assigning topics to tweets", len(text_rows))
    topic_by_text = np.full(query.row_count, MISSING)
    topic_shares = np.zeros(query.row_count)
    for rows, counts in corpus.iter_count_batches(text_rows):
        gamma = lda.infer_topics(model, counts)[0]
        topic_by_text[rows] = np.where(np.diff(counts.indptr) > 0, gamma.argmax(axis=1), MISSING)
        topic_shares[rows] = gamma.max(axis=1) / gamma.sum(axis=1)
        query.progress.advance(len(rows))
    assignments = np.full(query.row_count, MISSING)
    assignments[filtered_rows] = topic_by_text[query.first_duplicate_rows[filtered_rows]]
    filtered_topics = assignments[query.filtered_rows]
    topic_sizes = np.bincount(filtered_topics + 1, minlength=model.num_topics + 1)[1:]
    order = np.argsort(-topic_sizes, kind="stable")
    top_terms = lda.get_top_terms(model)
    term_probabilities = model.get_topics()
    topics = []
    for number, topic_index in enumerate(order.tolist(), 1):
        corpus_indices = np.flatnonzero(assignments[corpus.rows] == topic_index)
        typical_rows = _select_typical_rows(
            corpus,
            corpus_indices,
            topic_shares[query.first_duplicate_rows[corpus.rows[corpus_indices]]],
            top_terms[topic_index],
        )
        words = {
            corpus.terms[term]: round(float(term_probabilities[topic_index, term]), 6)
            for term in top_terms[topic_index]
        }
        typical_ids = read_tweet_ids(query.store, typical_rows)
        topics.append(Topic(number, words, round(float(coherences[topic_index]), 6), typical_ids))
    return np.append(np.argsort(order), MISSING)[assignments], topics


def _select_typical_rows(
    corpus: Corpus, corpus_indices: IntArray, topic_shares: FloatArray, top_terms: IntArray
) -> list[int]:
    """Return mutually dissimilar rows that have a high topic share and many of `top_terms`."""
    scores = topic_shares**2 * np.sqrt(np.diff(corpus.counts[corpus_indices][:, top_terms].indptr))
    terms_by_row: dict[int, set[int]] = {}
    for index in corpus_indices[np.argsort(-scores, kind="stable")[:_CANDIDATE_COUNT]]:
        term_ids = set(corpus.counts[[index]].indices.tolist())
        if all(
            2 * len(term_ids & other_ids) < min(len(term_ids), len(other_ids))
            for other_ids in terms_by_row.values()
        ):
            terms_by_row[int(corpus.rows[index])] = term_ids
        if len(terms_by_row) == _TYPICAL_TWEET_COUNT:
            break
    return list(terms_by_row)


def _inherit_topic_names(
    topics: Sequence[Topic], previous_topics: Sequence[Topic]
) -> Iterator[Topic]:
    """Yield `topics`, each with the name and theme of its mutual best match, if it has one."""

    def count_shared_words(first: Topic, second: Topic) -> int:
        return len(set(list(first.words)[:10]) & set(list(second.words)[:10]))

    for topic in topics:
        previous_topic = max(
            previous_topics,
            key=lambda candidate: count_shared_words(topic, candidate),
            default=None,
        )
        best_match = previous_topic and max(
            topics, key=lambda candidate: count_shared_words(previous_topic, candidate)
        )
        is_match = (
            previous_topic
            and best_match is topic
            and count_shared_words(topic, previous_topic) >= _MIN_SHARED_WORDS
        )
        yield (
            replace(topic, name=previous_topic.name, theme=previous_topic.theme)
            if previous_topic and is_match
            else topic
        )


def _get_library_versions() -> dict[str, str]:
    return {package: import_module(package).__version__ for package in ("gensim", "numpy")}
