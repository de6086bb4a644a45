"""Topic search: equivalence with gensim, corpus filtering, and stored runs."""

import random
from collections import Counter
from dataclasses import replace

import gensim
import numpy as np
import pytest
from scipy.sparse import random_array

from tests.helpers.analysis import (
    SUBJECT_WORDS,
    add_synthetic_topics,
    get_values_by_name,
    import_rows,
)
from tests.helpers.projects import add_tweets
from tsa_desktop import (
    Cancelled,
    Progress,
    Project,
    Scope,
    TopicSettings,
    TsaError,
    TweetFilter,
    View,
)
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.topics import lda
from tsa_desktop.analysis.topics.corpus import build_corpus

THREE_TOPICS = TopicSettings(counts=(3,), phrases=False)


def convert_to_bow(term_counts):
    return list(gensim.matutils.Sparse2Corpus(term_counts, documents_columns=False))


@pytest.fixture(scope="module")
def term_counts():
    matrix = random_array((150, 40), density=0.2, rng=0, format="csr", dtype=np.float32)
    matrix.data = np.ceil(2 * matrix.data)
    return matrix


def test_vectorized_inference_matches_gensim(term_counts):
    model = gensim.models.LdaModel(
        convert_to_bow(term_counts),
        3,
        alpha=1,
        iterations=300,
        gamma_threshold=1e-6,
        random_state=0,
    )
    expected = model.inference(convert_to_bow(term_counts), collect_sstats=True)
    actual = lda.infer_topics(model, term_counts)
    assert actual[0] == pytest.approx(expected[0], abs=0.01)
    assert actual[1] == pytest.approx(expected[1], abs=0.01)


def test_coherence_matches_gensim(term_counts):
    texts = [[str(term) for term, _ in bag] for bag in convert_to_bow(term_counts)]
    top_terms = np.arange(40).reshape(2, 20)
    coherence_model = gensim.models.CoherenceModel(
        topics=top_terms.astype(str).tolist(),
        texts=texts,
        dictionary=gensim.corpora.Dictionary(texts),
        processes=1,
    )
    actual = lda.compute_coherences(lda.binarize_counts(term_counts), top_terms)
    assert actual == pytest.approx(coherence_model.get_coherence_per_topic(), abs=1e-6)


def test_synthetic_topics_are_recovered_stored_and_reproducible(project):
    subjects = add_synthetic_topics(project)
    run = project.find_topics(THREE_TOPICS)
    with Project.open(project.path) as reopened_project:
        overview = reopened_project.topics()
    assert overview.run == run
    for statistics, subject, expected_size, expected_sentiment in zip(
        overview.topics, SUBJECT_WORDS, (90, 60, 40), (0.5, 0, -0.5), strict=True
    ):
        assert set(list(statistics.topic.words)[1:9]) <= set(SUBJECT_WORDS[subject].split())
        assert (statistics.tweets, statistics.mean_sentiment) == (expected_size, expected_sentiment)
        assert {subjects[tweet.id] for tweet in statistics.typical} == {subject}
    assert project.find_topics(THREE_TOPICS).topics == run.topics
    assert project.find_topics(replace(THREE_TOPICS, seed=1)).topics != run.topics
    for point in project.chart(View("topic-words", within=(("topic", "2"),))).points:
        assert project.tweets_behind(point.parts).total == point.tweets > 0


def test_search_selects_most_coherent_count_unless_count_is_fixed(project):
    add_synthetic_topics(project)
    run = project.find_topics(TopicSettings(counts=(2, 3, 6, 90)))
    assert list(run.curve) == [2, 3, 6]
    assert len(run.topics) == max(run.curve, key=run.curve.get)
    fixed_run = project.find_topics(TopicSettings(count=5))
    assert (len(fixed_run.topics), list(fixed_run.curve)) == (5, [2, 3, 5, 6])
    assert get_values_by_name(project.chart(View("coherence")))["3"] == run.curve[3]
    project.use_topics(run.id)
    assert project.topics().run.id == run.id
    project.delete_topics(run.id)
    assert project.topic_runs() == (fixed_run,)


def test_duplicates_and_spam_are_excluded_from_fitting_but_assigned_topics(project):
    add_synthetic_topics(project)
    rng = random.Random(0)
    spam_words = [f"ware{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    add_tweets(
        project,
        ["win a free casino bonus with the oven"] * 60
        + [f"@fan{index} cheap loans approved within {index} minutes, apply" for index in range(60)]
        + [" ".join(f"#{word}" for word in rng.sample(spam_words, 7)) for _ in range(60)]
        + ["\n".join(rng.sample(spam_words, 17)) for _ in range(60)],
    )
    run = project.find_topics(THREE_TOPICS)
    words = {word for topic in run.topics for word in topic.words}
    assert not words & {"casino", "loans", *spam_words}
    assert (run.set_aside["copies"], run.set_aside["lists of hashtags or keywords"]) >= (59, 120)
    assert run.texts + sum(run.set_aside.values()) == run.tweets == 430
    assert project.topics().topics[0].tweets == 90 + 60
    run_with_spam = project.find_topics(replace(THREE_TOPICS, spam=True))
    assert {word for topic in run_with_spam.topics for word in topic.words} & set(spam_words)


def test_corpus_drops_texts_beyond_author_quota(project):
    rng = random.Random(0)
    words = [f"word{number}" for number in range(300)]
    rows = [
        (index, " ".join(rng.sample(words, 8)), "bot" if index < 70 else f"p{index}")
        for index in range(170)
    ]
    import_rows(project, rows, ("id", "text", "author"))
    assert build_corpus(ScopedQuery(project._store, Scope()), THREE_TOPICS, ()).dropped_counts == {
        "from floods by one author": 50
    }


def test_corpus_joins_phrases_and_drops_stop_words(project):
    rng = random.Random(0)
    words = [f"word{number}" for number in range(60)]
    add_tweets(
        project,
        [
            " ".join([*rng.sample(words, 5), "side effects" if index < 20 else ""])
            for index in range(90)
        ],
    )
    corpus = build_corpus(ScopedQuery(project._store, Scope()), TopicSettings(), ["word7"])
    count_by_term = Counter(dict(zip(corpus.terms, corpus.counts.sum(axis=0), strict=True)))
    assert (count_by_term["side effects"], count_by_term["side"], count_by_term["word7"]) == (
        20,
        0,
        0,
    )
    assert "side" in build_corpus(ScopedQuery(project._store, Scope()), THREE_TOPICS, ()).terms


def test_topic_names_and_themes_appear_in_charts_and_carry_over_to_new_run(project):
    add_synthetic_topics(project)
    project.find_topics(THREE_TOPICS)
    project.name_topic(1, "Baking", theme="At home")
    project.name_topic(2, theme="at  HOME")
    assert get_values_by_name(project.chart(View(of="theme")), "tweets") == {
        "At home": 150,
        "No theme": 40,
    }
    assert project.tweets_behind([("topic", "baking")]).total == 90
    add_synthetic_topics(project, tweet_counts=(0, 0, 100), seed=1)
    assert project.topics().newer == 100
    topics = project.find_topics(THREE_TOPICS).topics
    assert [(topic.name, topic.theme) for topic in topics[:2]] == [("", ""), ("Baking", "At home")]
    # The rows of an undone import are reused by new tweets, which must have no topic.
    project.undo_import()
    add_tweets(project, ["something else"])
    assert sum(statistics.tweets for statistics in project.topics().topics) == 190


def test_filter_restricts_run_and_failed_run_changes_nothing(project):
    add_synthetic_topics(project)
    run = project.find_topics(
        replace(THREE_TOPICS, counts=(2,), where=TweetFilter(until="2021-01-17"))
    )
    assert sum(statistics.tweets for statistics in project.topics().topics) == run.tweets == 98
    with pytest.raises(TsaError, match="Too little text"):
        project.find_topics(TopicSettings(where=TweetFilter(search="nothing")))
    with pytest.raises(TsaError, match="Ask for fewer"):
        project.find_topics(TopicSettings(count=90))
    stages = []
    cancelling_progress = Progress(
        lambda update: stages.append(update.stage), lambda: "Finding topics" in stages
    )
    with pytest.raises(Cancelled):
        project.find_topics(progress=cancelling_progress)
    assert project.topic_runs() == (run,)
