"""Active learning, learning curves and label error detection."""

from collections import Counter

import pytest

from tests.helpers.projects import add_tweets
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    shuffle_labels,
)
from tsa_desktop import TsaError
from tsa_desktop.domain.votes import SelectionMethod


@pytest.fixture
def trained_project(project):
    import_labelled_pairs(project, generate_labelled_pairs(negative=6, neutral=40, positive=40))
    project.train(method="tfidf")
    return project


def get_selected_texts(project, selections, selection_method):
    return [
        project.tweet(str(selection.tweet)).tweet.text
        for selection in selections
        if selection.chosen is selection_method
    ]


def test_uncertainty_sampling_selects_ambiguous_tweets_and_random_sample(trained_project):
    unambiguous_texts = [text for text, _ in generate_labelled_pairs(1, neutral=50, positive=50)]
    add_tweets(
        trained_project,
        unambiguous_texts + [f"the desk and the door {number}" for number in range(12)],
    )
    selections = trained_project.picks("unsure", count=12)
    assert Counter(selection.chosen for selection in selections) == {
        SelectionMethod.UNSURE: 9,
        SelectionMethod.RANDOM: 3,
    }
    assert all(
        "the desk and the door" in text
        for text in get_selected_texts(trained_project, selections, SelectionMethod.UNSURE)
    )
    assert selections == trained_project.picks("unsure", count=12)


def test_rare_strategy_selects_minority_class(trained_project):
    add_tweets(
        trained_project,
        [text for text, _ in generate_labelled_pairs(1, negative=8, neutral=60, positive=60)],
    )
    selections = trained_project.picks("rare", count=8)
    assert all(
        "lantern" in text
        for text in get_selected_texts(trained_project, selections, SelectionMethod.RARE)
    )


def test_selection_skips_labelled_tweets_and_their_duplicates(trained_project):
    add_tweets(
        trained_project, [trained_project.tweet("1").tweet.text, "the new one", "THE NEW ONE"]
    )
    assert [selection.tweet for selection in trained_project.picks("unsure")] == [88]
    trained_project.vote("89", "neutral", annotator="Ana")
    assert trained_project.picks("unsure") == []
    with pytest.raises(TsaError, match="unsure, rare, flagged"):
        trained_project.picks("best")


def test_rising_learning_curve_recommends_more_labels(project):
    import_labelled_pairs(
        project,
        generate_labelled_pairs(
            very_negative=12, negative=12, neutral=12, positive=12, very_positive=12
        ),
    )
    curve = project.learning_curve(method="tfidf")
    assert [point.labels for point in curve.points] == sorted(
        point.labels for point in curve.points
    )
    assert curve.points[-1].macro_f1 > curve.points[0].macro_f1 + 0.3
    assert curve.label_more
    assert curve.advice.startswith("Label more")
    assert project.gold_sets() == ()


def test_flat_learning_curve_recommends_no_more_labels(project):
    import_labelled_pairs(project, generate_labelled_pairs(true=500, false=500), task="veracity")
    assert not project.learning_curve("veracity", method="tfidf").label_more


def test_label_review_finds_mislabelled_tweets(project):
    mislabelled_pairs = [("the walnut desk", "negative"), ("the lantern door", "positive")]
    import_labelled_pairs(
        project, mislabelled_pairs + generate_labelled_pairs(negative=50, neutral=50, positive=50)
    )
    suspects = project.second_look(method="tfidf")
    assert {(suspect.id, suspect.label, suspect.predicted) for suspect in suspects} == {
        ("1", "negative", "positive"),
        ("2", "positive", "negative"),
    }


def test_label_review_finds_nothing_in_shuffled_labels(project):
    import_labelled_pairs(
        project, shuffle_labels(generate_labelled_pairs(negative=50, neutral=50, positive=50))
    )
    assert project.second_look(method="tfidf") == ()
