"""Paginated queries match a reference implementation of filtering and sorting."""

import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.projects import write_csv
from tsa_desktop import Project, TweetFilter

LABELS = ["very negative", "negative", "neutral", "positive", "very positive"]
_rng = random.Random(0)
TWEETS = [
    {
        "id": str(number),
        "text": "all" + " half" * (number % 2) + " rare" * (number % 61 == 0),
        "created_at": f"2020-07-{_rng.randint(10, 30)}",
        "author": _rng.choice(["", "ana", "ben", "cy"]),
        "label": _rng.choice(LABELS),
    }
    for number in range(600)
]


@pytest.fixture(scope="module")
def two_import_project(tmp_path_factory, blank_project_file):
    directory = tmp_path_factory.mktemp("ordering")
    with Project.open(shutil.copy(blank_project_file, directory)) as project:
        for batch in (TWEETS[:400], TWEETS[400:]):
            path = write_csv(directory / "a.csv", TWEETS[0], map(dict.values, batch))
            project.import_files(path, label="label")
        yield project


@settings(max_examples=200)
@given(
    word=st.sampled_from(["all", "half", "rare"]),
    since=st.sampled_from([None, "2020-07-20"]),
    batch=st.sampled_from([None, 1, 2]),
    sort=st.sampled_from(["created_at", "author", "label"]),
    descending=st.booleans(),
    offset_fraction=st.sampled_from([0, 0.02, 0.5, 0.97, 0.99, 1.1]),
)
def test_page_matches_reference_filter_and_sort(
    two_import_project, word, since, batch, sort, descending, offset_fraction
):
    batch_tweets = {None: TWEETS, 1: TWEETS[:400], 2: TWEETS[400:]}[batch]
    matching_tweets = [
        tweet
        for tweet in batch_tweets
        if word in tweet["text"] and tweet["created_at"] >= (since or "")
    ]
    sort_key = LABELS.index if sort == "label" else str
    sortable_tweets = sorted(
        (tweet for tweet in matching_tweets if tweet[sort]), key=lambda tweet: sort_key(tweet[sort])
    )
    expected = sortable_tweets[:: -1 if descending else 1] + [
        tweet for tweet in matching_tweets if not tweet[sort]
    ]
    offset = int(offset_fraction * len(matching_tweets))
    tweet_filter = TweetFilter(word, since=since, batch=batch)
    page = two_import_project.tweets(
        tweet_filter, sort=sort, descending=descending, offset=offset, limit=7
    )
    assert page.total == len(matching_tweets)
    assert [row.tweet.id for row in page.rows] == [tweet["id"] for tweet in expected[offset:][:7]]
