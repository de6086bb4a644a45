"""Corrected shares: the estimator by simulation, and the sampling design on real projects."""

import random

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.helpers.analysis import (
    draw_round,
    get_values_by_name,
    import_labels,
    import_rows,
    store_predictions,
)
from tests.helpers.synthetic_tweets import generate_labelled_pairs
from tsa_desktop import Scope, TsaError, TweetFilter, View
from tsa_desktop.analysis.correction import ShareEstimator, WeightedSample


def build_estimator(true_shares, predicted_labels, sample_rows):
    weights = np.full(len(sample_rows), len(predicted_labels) / len(sample_rows))
    return ShareEstimator(
        WeightedSample(sample_rows, true_shares[sample_rows], weights, sample_rows >= 0),
        predicted_labels,
        np.zeros(len(predicted_labels)),
    )


def test_interval_equals_wilson_without_predictions():
    text_count = 1_000_000
    sample_rows = np.arange(200)
    true_shares = np.eye(3)[(np.arange(text_count) % 200 < 30).astype(int)]
    estimate = build_estimator(true_shares, np.full(text_count, -1), sample_rows).estimate_shares(
        np.arange(text_count), np.ones(text_count)
    )
    low, high = proportion_confint([170, 30, 0], 200, method="wilson")
    assert estimate.shares == pytest.approx([0.85, 0.15, 0])
    assert (estimate.low, estimate.high) == (
        pytest.approx(low, abs=1e-3),
        pytest.approx(high, abs=1e-3),
    )


@pytest.mark.parametrize("has_duplicates", [False, True])
def test_intervals_have_nominal_coverage_and_are_narrower_than_labels_only(has_duplicates):
    rng = np.random.default_rng(0)
    text_count = 3000
    labels = rng.choice(3, text_count, p=[0.05, 0.6, 0.35])
    # The model is correct about 80% of the time, and over-predicts the rare label.
    predicted_labels = np.where(
        rng.random(text_count) < 0.8, labels, rng.choice(3, text_count, p=[0.7, 0.15, 0.15])
    )
    duplicate_counts = (
        np.where(labels == 2, rng.integers(1, 6, text_count), 1)
        if has_duplicates
        else np.ones(text_count)
    )
    true_shares = np.eye(3)[labels]
    text_rows = np.arange(text_count)
    expected = duplicate_counts @ true_shares / duplicate_counts.sum()
    coverage = []
    widths = np.zeros(2)
    for _ in range(300):
        sample_rows = rng.choice(text_count, 250, replace=False)
        estimate, baseline = (
            build_estimator(true_shares, predictions, sample_rows).estimate_shares(
                text_rows, duplicate_counts
            )
            for predictions in (predicted_labels, np.full(text_count, -1))
        )
        coverage.append((estimate.low <= expected) & (expected <= estimate.high))
        widths += (estimate.high - estimate.low).sum(), (baseline.high - baseline.low).sum()
    assert 0.93 <= np.mean(coverage) <= 0.98
    assert widths[0] < 0.85 * widths[1]


def add_predicted_tweets(project, labels, first_id=1, day="2021-01-04", predicted_label="negative"):
    """Add a tweet per label, each predicted as `predicted_label`, and return `labels` by ID."""
    true_labels = {str(first_id + index): label for index, label in enumerate(labels)}
    import_rows(project, [(tweet_id, f"text number {tweet_id}", day) for tweet_id in true_labels])
    store_predictions(project, dict.fromkeys(true_labels, predicted_label))
    return true_labels


def label_random_sample(project, true_labels, size, **plan_options):
    sampled_ids = draw_round(project, size, **plan_options)
    import_labels(project, {tweet_id: true_labels[tweet_id] for tweet_id in sampled_ids})
    return sampled_ids


def get_positive_point(project, scope=None):
    return next(
        point
        for point in project.chart(View(), scope or Scope()).points
        if point.name == "Positive"
    )


def test_random_sample_corrects_biased_model(project):
    true_labels = add_predicted_tweets(
        project, ["positive", "negative", "negative", "neutral"] * 100
    )
    assert get_positive_point(project).low is None
    sampled_ids = label_random_sample(project, true_labels, 80)
    point = get_positive_point(project)
    assert point.value == pytest.approx(
        sum(true_labels[tweet_id] == "positive" for tweet_id in sampled_ids) / 80, abs=0.01
    )
    assert (point.low < 0.25 < point.high, point.tweets, point.labelled) == (True, 0, 80)
    assert "random sample of 80 texts" in project.chart(View()).caption
    assert get_positive_point(project, Scope(correction="none")).value == 0
    filtered_chart = project.chart(View(), Scope(TweetFilter(label="positive")))
    assert not filtered_chart.is_corrected
    assert "depends on people's labels" in filtered_chart.caption


def test_non_random_labels_are_ignored_unless_imported_correction_is_selected(project):
    true_labels = add_predicted_tweets(project, ["positive"] * 200)
    label_random_sample(project, true_labels, 40, where=TweetFilter(search="number"))
    assert get_positive_point(project, Scope(correction="imported")).low is None
    unlabelled_rows = project.tweets(TweetFilter(standing="unlabelled"), limit=30).rows
    import_labels(project, {row.tweet.id: "positive" for row in unlabelled_rows})
    assert get_positive_point(project).low is None
    assert get_positive_point(project, Scope(correction="imported")).value == pytest.approx(1)


def test_non_random_labels_represent_only_their_own_tweets(project):
    true_labels = add_predicted_tweets(project, ["positive"] * 100 + ["negative"] * 300)
    import_labels(
        project,
        {tweet_id: "positive" for tweet_id in true_labels if true_labels[tweet_id] == "positive"},
        "B",
    )
    label_random_sample(project, true_labels, 50)
    assert get_positive_point(project).value == pytest.approx(0.25)


def test_disputed_tweets_count_by_vote_shares(project):
    add_predicted_tweets(project, ["positive"] * 200)
    sampled_ids = draw_round(project, 40, annotators=("A", "B"))
    import_labels(project, dict.fromkeys(sampled_ids, "positive"), "A")
    import_labels(
        project,
        dict.fromkeys(sampled_ids[:10], "positive") | dict.fromkeys(sampled_ids[10:], "neutral"),
        "B",
    )
    assert project.sample_status().disputed == 30
    assert get_positive_point(project).value == pytest.approx((10 + 30 / 2) / 40)


def test_strata_keep_their_weights_when_one_is_partly_labelled(project):
    true_labels = {
        str(tweet_id): "positive" if tweet_id < 100 else "neutral" for tweet_id in range(400)
    }
    days = {"positive": "2021-01-04", "neutral": "2021-01-11"}
    import_rows(
        project,
        [
            (tweet_id, f"text number {tweet_id}", days[label])
            for tweet_id, label in true_labels.items()
        ],
    )
    store_predictions(project, dict.fromkeys(true_labels, "negative"))
    sampled_ids = sorted(draw_round(project, 120, stratify="week"), key=int)
    import_labels(project, {tweet_id: true_labels[tweet_id] for tweet_id in sampled_ids[:45]})
    assert get_positive_point(project).value == pytest.approx(0.25, abs=0.015)
    assert project.sample_status().unanswered == 75
    weekly_chart = project.chart(View(by="week"))
    assert [
        get_values_by_name(weekly_chart, "is_corrected", week)["Positive"]
        for week in weekly_chart.groups
    ] == [True, False]
    assert "Hollow marks are raw model counts" in weekly_chart.caption


def test_duplicates_are_weighted_unless_scope_is_distinct(project):
    true_labels = add_predicted_tweets(project, ["positive"] * 10 + ["neutral"] * 30)
    duplicates = {
        f"{tweet_id}-{index}": f"RT @a: text number {tweet_id}"
        for tweet_id in range(1, 11)
        for index in range(4)
    }
    import_rows(project, duplicates.items(), ("id", "text"))
    store_predictions(project, dict.fromkeys(duplicates, "negative"))
    label_random_sample(project, true_labels, 40)
    assert get_positive_point(project).value == pytest.approx(50 / 80)
    point = get_positive_point(project, Scope(distinct=True))
    assert (point.low, point.value, point.high) == pytest.approx((0.25, 0.25, 0.25))


def test_only_sampled_imports_are_corrected_with_separate_weights(project):
    true_labels = add_predicted_tweets(project, ["positive"] * 100)
    label_random_sample(project, true_labels, 50)
    true_labels |= add_predicted_tweets(project, ["neutral"] * 300, first_id=101)
    second_import_id = project.batches()[-1].id
    chart = project.chart(View())
    assert get_values_by_name(chart, group="Sampled imports")["Positive"] == pytest.approx(1)
    assert get_values_by_name(chart, "low", "Other imports")["Positive"] is None
    assert project.tweets_behind(chart.points[-4].parts).total == 300
    assert project.sample_status().other_imports == (second_import_id,)
    label_random_sample(project, true_labels, 25, where=TweetFilter(batch=second_import_id))
    assert get_positive_point(project).value == pytest.approx(0.25, abs=0.015)


def test_model_trained_on_sample_is_used_only_through_cross_prediction(project):
    pairs = generate_labelled_pairs(negative=300, neutral=200, positive=100)
    true_labels = {str(index): label for index, (_, label) in enumerate(pairs)}
    import_rows(
        project, [(str(index), text) for index, (text, _) in enumerate(pairs)], ("id", "text")
    )
    label_random_sample(project, true_labels, 120)
    with pytest.raises(TsaError, match="nothing to cross-predict"):
        project.cross_predict()
    model = project.train(method="naive-bayes")
    project.predict()
    baseline_point = get_positive_point(project)
    status = project.sample_status()
    assert (status.helper, status.improvable) == (None, True)
    assert "labels alone" in project.chart(View()).caption
    assert not project.chart(View(), Scope(TweetFilter(predicted="negative"))).is_corrected

    random_labels = random.Random(0).choices(["negative", "neutral"], k=len(true_labels))
    store_predictions(project, dict(zip(true_labels, random_labels, strict=True)))
    project.use_model(model.name)
    assert "starter-quick" in project.sample_status().helper

    assert "cross-predictions" in project.cross_predict().helper
    cross_predicted_point = get_positive_point(project)
    assert cross_predicted_point.low < 1 / 6 < cross_predicted_point.high
    assert (
        cross_predicted_point.high - cross_predicted_point.low
        < (baseline_point.high - baseline_point.low) / 2
    )
    project.delete_model(model.name)
    assert "starter-quick" in project.sample_status().helper
