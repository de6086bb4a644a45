"""Filtering, searching, sorting and excluding tweets."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers.projects import cast_votes, write_csv
from tsa_desktop import Standing, TsaError, TweetFilter

ROWS = [
    ["1", "Online classes are wonderful 🎉", "2020-07-03", "ana"],
    ["2", "I hate online exams, they are terrible", "2020-07-01", "Ben"],
    ["3", "The café is open AND online", "2020-07-02T23:59:00", "ana"],
    ["4", "classes online 今日は", "", ""],
]


@pytest.fixture
def scored_project(project, tmp_path):
    project.import_files(
        write_csv(tmp_path / "t.csv", ["id", "text", "created_at", "author"], ROWS)
    )
    project.score()
    cast_votes(project, "1", positive=2)
    cast_votes(project, "2", negative=1, neutral=1)
    project.flag("3", annotator="rater1")
    return project


def query_ids(project, tweet_filter=None, **options):
    """Return the single-character ids of the matching tweets, concatenated in order."""
    return "".join(
        row.tweet.id for row in project.tweets(tweet_filter or TweetFilter(), **options).rows
    )


@pytest.mark.parametrize(
    ("conditions", "expected_ids"),
    [
        ({"search": "CLASSES online"}, "14"),
        ({"search": '"online classes"'}, "1"),
        ({"search": "exam*"}, "2"),
        ({"search": "cafe"}, "3"),
        ({"search": "open AND"}, "3"),
        ({"search": "🎉"}, "1"),
        ({"search": "今日"}, "4"),
        ({"label": "Positive"}, "1"),
        ({"standing": Standing.DISPUTED}, "2"),
        ({"standing": Standing.UNLABELLED}, "34"),
        ({"standing": Standing.FLAGGED}, "3"),
        ({"max_score": -0.5}, "2"),
        ({"lexicon": "textblob", "reading": "very positive"}, "1"),
        ({"author": "@ANA", "until": "2020-07-02"}, "3"),
    ],
)
def test_filter_returns_matching_tweets(scored_project, conditions, expected_ids):
    assert query_ids(scored_project, TweetFilter(**conditions)) == expected_ids


def test_sort_puts_missing_values_last(scored_project):
    assert query_ids(scored_project, sort="created_at") == "2314"
    assert query_ids(scored_project, sort="created_at", descending=True) == "1324"
    assert query_ids(scored_project, sort="created_at", offset=1, limit=2) == "31"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("\"*()-:^' \0NEAROx%_", max_size=10))
def test_search_text_is_not_parsed_as_query_syntax(scored_project, text):
    assert scored_project.tweets(TweetFilter(search=f"{text} wonderful")).total in (0, 1)


def test_invalid_filter_error_names_cause(scored_project):
    with pytest.raises(TsaError, match="not a date"):
        query_ids(scored_project, TweetFilter(since="July"))
    with pytest.raises(TsaError, match="not a sentiment label"):
        query_ids(scored_project, TweetFilter(label="postive"))


def test_include_reverses_exclude(scored_project):
    assert scored_project.exclude(TweetFilter(author="ana"), "spam") == 2
    assert (
        query_ids(scored_project, TweetFilter(excluded=False)),
        scored_project.counts().settled,
    ) == ("24", 0)
    assert scored_project.include() == 2
    assert scored_project.counts().settled == 1
