"""Shares, trends, groups and word counts, on data small enough to verify by hand."""

import os

import pytest

from tests.helpers.analysis import (
    add_synthetic_topics,
    get_values_by_name,
    import_rows,
    store_predictions,
)
from tests.helpers.projects import add_tweets
from tsa_desktop import Project, Scope, TsaError, TweetFilter, View
from tsa_desktop.analysis import query, word_index
from tsa_desktop.project.gui_support import build_word_index

# 2021-01-03 was a Sunday.
ROWS = [
    ("1", "Pfizer works #Jab", "2021-01-04T10:00:00", "Leeds"),
    ("2", "RT @ana: pfizer works #jab", "2021-01-03T23:00:00", "Leeds"),
    ("3", "Moderna or Pfizer, who cares", "2021-01-10", "York"),
    ("4", "My jab hurt", "2021-01-18", "York"),
    ("5", "#ModernaVaccine side effects", "2021-02-01", ""),
    ("6", "No date on this one", "", "Leeds"),
    ("7", "Vacuna para todos", "2021-01-05", "Hull"),
]
PREDICTIONS = dict(zip("1234567", ["positive"] * 2 + ["neutral"] + ["negative"] * 3, strict=False))


@pytest.fixture
def predicted_project(project):
    import_rows(project, ROWS, ("id", "text", "created_at", "town"))
    store_predictions(project, PREDICTIONS | {"7": "not english"})
    return project


def join_matching_ids(project, parts, scope=None):
    return "".join(project.ids_behind(parts, scope or Scope()))


def test_raw_share_caption_names_model_unit_and_omitted_tweets(predicted_project):
    chart = predicted_project.chart(View())
    assert list(get_values_by_name(chart).values()) == [0, 3 / 6, 1 / 6, 2 / 6, 0]
    for expected in (
        "6 tweets, copies included",
        "“starter-quick”",
        "Raw model counts",
        "Left out: 1",
    ):
        assert expected in chart.caption
    assert not chart.is_corrected


def test_distinct_scope_counts_text_once_on_earliest_day(predicted_project):
    distinct_scope = Scope(distinct=True)
    chart = predicted_project.chart(View(), distinct_scope)
    assert get_values_by_name(chart)["Positive"] == 1 / 5
    assert "5 distinct texts" in chart.caption
    assert join_matching_ids(predicted_project, [("sentiment", "positive")], distinct_scope) == "2"
    later_scope = Scope(TweetFilter(since="2021-01-04"), distinct=True)
    assert join_matching_ids(predicted_project, [("sentiment", "positive")], later_scope) == "1"


def test_weeks_start_on_monday_and_include_empty_periods(predicted_project):
    count_by_week = {
        point.group: point.value
        for point in predicted_project.chart(View("volume", by="week")).points
    }
    assert count_by_week == {
        "2020-12-28": 1,
        "2021-01-04": 3,
        "2021-01-11": 0,
        "2021-01-18": 1,
        "2021-01-25": 0,
        "2021-02-01": 1,
    }
    monthly_chart = predicted_project.chart(View(by="month"))
    assert get_values_by_name(monthly_chart, "tweets", "2021-01")["Positive"] == 2
    assert get_values_by_name(monthly_chart, "value", "2021-02")["Negative"] == 1
    assert len(predicted_project.chart(View("volume")).groups) == 30


def test_chart_without_dates_or_predictions_raises_error(project):
    add_tweets(project, ["one thing", "another"])
    with pytest.raises(TsaError, match="no dates"):
        project.chart(View("volume"))
    with pytest.raises(TsaError, match="Predict first"):
        project.chart(View())
    assert not project.outlook().dated


def test_outlier_date_rejects_daily_period_and_defaults_to_monthly(predicted_project):
    import_rows(predicted_project, [("8", "from the epoch", "1999-01-01")])
    with pytest.raises(TsaError, match="longer period"):
        predicted_project.chart(View("volume", by="day"))
    assert predicted_project.chart(View("volume")).period == "month"


def test_keyword_groups_overlap_and_distinguish_hashtags_from_words(predicted_project):
    groups = {"Pfizer": "pfizer", "Moderna": ["moderna*"], "Tag": "#JAB", "Both": "side effects"}
    predicted_project.set_groups("Vaccines", groups)
    members = {name: join_matching_ids(predicted_project, [("vaccines", name)]) for name in groups}
    assert members == {"Pfizer": "123", "Moderna": "35", "Tag": "12", "Both": "5"}
    assert get_values_by_name(predicted_project.chart(View(of="vaccines")))["Pfizer"] == 3 / 7
    assert (
        get_values_by_name(predicted_project.chart(View(by="vaccines")), group="Moderna")["Neutral"]
        == 1 / 2
    )
    predicted_project.set_groups("vaccines", {"Odd": "\" OR NEAR( *, '; DROP"})
    assert get_values_by_name(predicted_project.chart(View(of="vaccines")), "tweets") == {"Odd": 0}
    predicted_project.delete_groups("VACCINES")
    assert predicted_project.groups() == ()


def test_field_chart_shows_most_frequent_values(predicted_project):
    chart = predicted_project.chart(View(of="town", top=2))
    assert get_values_by_name(chart) == {"Leeds": 3 / 6, "York": 2 / 6}
    assert "2 commonest of 3" in chart.caption
    with pytest.raises(TsaError, match=r"Use one of: .*town"):
        predicted_project.chart(View(by="county"))


def test_veracity_chart_includes_caveat_and_unsure_tweets(predicted_project):
    store_predictions(
        predicted_project,
        {"1": "false", "2": "unsure", "3": "unsure"},
        "veracity",
        "starter-veracity",
    )
    chart = predicted_project.chart(View(of="veracity"))
    assert (get_values_by_name(chart)["Likely false"], get_values_by_name(chart)["Unsure"]) == (
        1 / 3,
        2 / 3,
    )
    assert "not a fact check" in chart.caption


def test_chart_cache_is_invalidated_by_each_write(predicted_project):
    def count_negative():
        # Backdate the file, because the columns of a recently modified file are not cached.
        os.utime(predicted_project.path, ns=(0, predicted_project.path.stat().st_mtime_ns - 10**10))
        return get_values_by_name(predicted_project.chart(View()), "tweets")["Negative"]

    assert count_negative() == 3
    with Project.open(predicted_project.path) as second_connection:
        second_connection.exclude(TweetFilter(ids=("4",)))
    assert count_negative() == 2
    predicted_project.merge_labels("very negative", "negative")
    import_rows(predicted_project, [("8", "new", "2021-01-04")])
    store_predictions(predicted_project, {"8": "negative"})
    assert count_negative() == 3
    predicted_project.undo_import()
    assert count_negative() == 2


def test_word_forms_are_merged_and_counted_once_per_tweet(project):
    texts = [
        "Vaccines, vaccines! #Jab @ana",
        "The vaccines work https://t.co/x",
        "a vaccine is expe…",
    ]
    add_tweets(project, texts)
    assert get_values_by_name(project.chart(View("words"))) == {"vaccines": 3, "jab": 1, "work": 1}
    assert get_values_by_name(project.chart(View("hashtags"))) == {"#jab": 1}
    raw_tokens = set(project.chart(View("raw-cloud")).names)
    assert {"The", "Vaccines,", "@user", "https://…"} <= raw_tokens
    project.set_stop_words([*project.stop_words(), "Vaccine", "wor*"])
    assert project.chart(View("cloud")).names == ("jab",)


def test_distinctive_words_are_specific_to_subset_and_exclude_its_keywords(project):
    add_synthetic_topics(project)
    chart = project.chart(View("distinctive", within=(("sentiment", "negative"),)))
    assert chart.names[0] == "railwaylife"
    assert not {"oven", "tulip"} & set(chart.names)
    project.set_groups("tags", {"Rail": "#railwaylife", "Cook": "#kitchenlife"})
    chart = project.chart(View("distinctive", within=(("tags", "Rail"),)))
    assert "railwaylife" not in chart.names
    assert "against 90 tweets" in chart.caption


@pytest.mark.parametrize("distinct", [False, True])
def test_point_filters_select_exactly_the_counted_tweets(project, distinct):
    add_synthetic_topics(project)
    import_rows(project, [("copy", project.tweet("1").tweet.text, "2021-01-20")])
    project.set_groups("tools", {"Digging": "spade, trowel", "Baking": "oven"})
    scope = Scope(TweetFilter(until="2021-01-25"), distinct)
    for view in (
        View(by="week"),
        View(of="tools", by="subject"),
        View("volume", "sentiment", "month"),
        View("cloud", within=(("subject", "garden"),), top=5),
        View("raw-cloud", top=5),
        View("hashtags"),
    ):
        for point in project.chart(view, scope).points:
            assert project.tweets_behind(point.parts, scope, limit=0).total == point.tweets


def test_word_index_of_large_project_is_cached_on_disk(project, monkeypatch):

    monkeypatch.setattr(word_index, "_MIN_ROWS_TO_CACHE", 100)
    add_synthetic_topics(project)
    assert not project.outlook().words_ready
    build_word_index(project)
    query._caches.clear()
    monkeypatch.setattr(word_index, "_build_index_arrays", None)
    assert project.outlook().words_ready
    assert get_values_by_name(project.chart(View("hashtags")))["#gardenlife"] == 60
