"""Sorting and filtering scores and confidences across several index blocks."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.helpers.projects import add_tweets
from tsa_desktop import Project, TweetFilter
from tsa_desktop.store import lexicons

TWEET_COUNT = 17_000
SCORED_COUNT = 16_900
_rng = random.Random(0)
# Ties, and values that differ in their last bit alone.
_COMMON_VALUES = [0.0, 0.3, 0.1 + 0.2, 1.0]
VALUES = {pk: _rng.choice([*_COMMON_VALUES, _rng.random()]) for pk in range(1, SCORED_COUNT + 1)}


@pytest.fixture(scope="module")
def large_project(tmp_path_factory, blank_project_file):
    with Project.open(
        shutil.copy(blank_project_file, tmp_path_factory.mktemp("blocks"))
    ) as project:
        add_tweets(project, [f"tweet {index}" for index in range(TWEET_COUNT)])
        model_id = project.use_model("starter-quick").id
        with closing(sqlite3.connect(project.path)) as db, db:
            db.executemany("INSERT INTO scores VALUES (?, 'vader', -?)", VALUES.items())
            db.executemany(
                f"INSERT INTO predictions VALUES (?, {model_id}, 1, ?, NULL)", VALUES.items()
            )
        yield project


@pytest.mark.parametrize(("sort", "sign"), [("vader", -1), ("confidence", 1)])
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("offset", [0, 1500, 8000, 16_800])
def test_page_is_sorted_across_blocks(large_project, sort, sign, descending, offset):
    scored_pks = sorted(VALUES, key=lambda pk: sign * VALUES[pk])[:: -1 if descending else 1]
    expected = [*scored_pks, *range(SCORED_COUNT + 1, TWEET_COUNT + 1)][offset:][:200]
    page = large_project.tweets(sort=sort, descending=descending, offset=offset, limit=200)
    assert [int(row.tweet.id) for row in page.rows] == expected


def test_filters_and_counts_cover_all_blocks(large_project):
    expected_total = sum(value >= 0.5 for value in VALUES.values())
    assert large_project.tweets(TweetFilter(min_confidence=0.5)).total == expected_total
    assert large_project.tweets(TweetFilter(max_score=-0.5)).total == expected_total
    assert large_project.status().scored == SCORED_COUNT
    expected_counts = Counter(-value for value in VALUES.values())
    assert dict(lexicons.count_scores(large_project._store, "vader")) == expected_counts
