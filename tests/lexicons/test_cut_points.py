"""Cut-point fitting and the labels that lexicons generate."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from tests.helpers.projects import add_tweets
from tests.lexicons.synthetic_gold import create_gold_set, generate_keyword_rows
from tsa_desktop import TsaError, TweetFilter
from tsa_desktop.lexicons.domain_lexicon import classify_scores, fit_cut_points
from tsa_desktop.modeling.lexicon_scores import generate_lexicon_labels

# TextBlob scores these -0.05, 0 and 0.14, which are all neutral under the standard cut points.
WEAK_KEYWORDS = {"negative": "long", "neutral": "table", "positive": "new"}


@settings(max_examples=6)
@given(st.lists(st.tuples(st.sampled_from([-0.5, 0, 0.2, 0.6]), st.integers(0, 4)), max_size=20))
def test_fitted_cut_points_maximize_macro_f1(pairs):
    scores, true_readings = zip(*pairs, *((0, reading) for reading in range(5)), strict=True)

    def compute_f1(predicted_readings):
        return f1_score(true_readings, predicted_readings, average="macro")

    all_edges = combinations_with_replacement([-1, -0.2, 0.1, 0.4, 1], 4)
    best_f1 = max(compute_f1(np.searchsorted(edges, scores)) for edges in all_edges)
    assert compute_f1(
        classify_scores(fit_cut_points(scores, true_readings), scores)
    ) == pytest.approx(best_f1)


def test_absent_reading_is_never_predicted():
    cut_points = fit_cut_points([-0.2, 0, 0.1, 0.3], [1, 1, 3, 3])
    assert cut_points.edges == pytest.approx((-0.75, 0.05, 0.05, 0.75))


def test_fitted_cut_points_apply_to_labels_summaries_and_filters(project):
    create_gold_set(project, generate_keyword_rows(WEAK_KEYWORDS))

    def collect_negative_results():
        labels = generate_lexicon_labels(project._store, project.task(), "textblob-5")
        return (
            list(labels.values()).count(project.task().get_label("negative").id),
            project.scores().lexicons[1].readings["negative"],
            project.tweets(TweetFilter(lexicon="textblob", reading="negative")).total,
            project.score_text("long")[1].reading,
        )

    textblob = project.lexicon_agreement().lexicons[1]
    assert (textblob.standard.accuracy, textblob.fitted.accuracy) == (pytest.approx(1 / 3), 1)
    assert collect_negative_results() == (0, 0, 0, "neutral")
    project.fit_cut_points()
    assert collect_negative_results() == (30, 30, 30, "negative")
    project.reset_cut_points()
    assert collect_negative_results() == (0, 0, 0, "neutral")


def test_fitted_metrics_are_out_of_fold(project):
    # Only cut points fitted on the single negative tweet could classify it correctly.
    create_gold_set(
        project,
        [*generate_keyword_rows({"neutral": "table", "positive": "new"}), ("long", "negative")],
    )
    textblob = project.lexicon_agreement().lexicons[1]
    assert textblob.cut_points.classify_score(-0.05) == "negative"
    assert textblob.fitted.classes[0].recall == 0


@pytest.mark.parametrize(
    ("source", "expected_last_label"), [("textblob", "positive"), ("textblob-cleaned", "neutral")]
)
def test_three_class_sources_label_by_sign(project, source, expected_last_label):
    # The stem "amaz" is not in TextBlob's lexicon.
    add_tweets(project, ["long", "table", "perfect", "amazing"])
    task = project.task()
    labels = generate_lexicon_labels(project._store, task, source)
    expected = [
        task.get_label(name).id for name in ("negative", "neutral", "positive", expected_last_label)
    ]
    assert [labels[tweet_pk] for tweet_pk in sorted(labels)] == expected


def test_lexicon_labels_cast_no_votes_and_require_sentiment_task(project):
    add_tweets(project, ["perfect"])
    assert len(generate_lexicon_labels(project._store, project.task(), "vader")) == 1
    assert project.status().votes == 0
    with pytest.raises(TsaError, match="lacks those labels"):
        generate_lexicon_labels(project._store, project.task("veracity"), "vader")


def test_fit_cut_points_rejects_small_gold_set(project):
    create_gold_set(project, generate_keyword_rows(rows_per_label=3))
    with pytest.raises(TsaError, match="too small"):
        project.fit_cut_points()
