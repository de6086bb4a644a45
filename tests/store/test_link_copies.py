"""Tweets without words are duplicates only if their links are equal."""

import shutil
from zipfile import ZipFile

import pytest

from tests.formats.generate import PROJECT_FILENAME, get_archive_path
from tests.helpers.annotators import (
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import add_tweets, write_csv
from tests.helpers.synthetic_tweets import (
    generate_labelled_pairs,
    import_labelled_pairs,
    write_labelled_csv,
)
from tsa_desktop import Project, TweetFilter
from tsa_desktop.store.queue import list_queued_pks
from tsa_desktop.text.duplicates import compute_duplicate_key

LINKS = [f"https://t.co/link{number}" for number in range(40)]
DUPLICATES_SQL = "SELECT tweet, first FROM copies ORDER BY tweet"


@pytest.mark.parametrize(
    ("first_text", "second_text", "expected_count"),
    [
        ("https://t.co/a", "https://t.co/b", 0),
        ("https://t.co/a", "https://t.co/A", 0),
        ("RT @ana: https://t.co/a", "RT @ana: https://t.co/b", 0),
        ("@ana https://t.co/a", "@ana https://t.co/b", 0),
        ("#news 🎉 https://t.co/a", "#news 🎉 https://t.co/b", 0),
        ("https://t.co/a", "RT @ana: http://t.co/a", 1),
        ("Exams are over https://t.co/a", "exams are over https://t.co/b", 1),
    ],
)
def test_duplicate_count_and_erasure_agree(project, first_text, second_text, expected_count):
    add_tweets(project, [first_text, second_text])
    assert project.status().copies == expected_count
    erasure = project.erase_tweets(TweetFilter(ids=("1",)), copies=True)
    assert erasure.tweets == 1 + expected_count
    assert project.status().tweets == 1 - expected_count


def test_erased_link_is_not_imported_again(project, tmp_path):
    path = write_csv(tmp_path / "links.csv", ["id", "text"], enumerate(LINKS))
    project.import_files(path)
    project.erase_tweets(TweetFilter(ids=("3",)), copies=True)
    project.import_files(path)
    assert {text for (text,) in execute_sql(project.path, "SELECT text FROM tweets")} == set(
        LINKS
    ) - {LINKS[3]}


def test_link_only_tweets_are_spread_over_shuffled_queue(project):
    add_tweets(project, [*LINKS, *(f"tweet number {number}" for number in range(160))])
    task = project.task("sentiment")
    tweet_pks = list(range(1, 201))
    queued_pks = list_queued_pks(project._store, task, None, tweet_pks, shuffled=True).tolist()
    assert sorted(queued_pks) == tweet_pks
    for start in range(0, 200, 50):
        assert 4 <= sum(pk <= len(LINKS) for pk in queued_pks[start : start + 50]) <= 16


def test_all_link_only_tweets_are_assigned_and_merged(project):
    add_tweets(project, LINKS[:5])
    project.merge(vote_in_packet(distribute_packets(project, "A", size=5)["A"]))
    assert len(get_counted_votes(project)) == 5


def test_training_and_evaluation_distinguish_links(project, tmp_path):
    import_labelled_pairs(
        project,
        generate_labelled_pairs(positive=10, negative=10)
        + [(link, "neutral") for link in LINKS[:20]],
    )
    assert project.train(method="tfidf", refit=True).before["neutral"] == 20
    evaluation = project.evaluate(
        write_labelled_csv(tmp_path, [(link, "neutral") for link in LINKS[15:]])
    )
    assert (evaluation.tweets, evaluation.left_out) == (20, 5)


def test_migration_separates_links_grouped_by_earlier_release(tmp_path):
    with ZipFile(get_archive_path("0010_blocks")) as archive:
        path = shutil.move(archive.extract(PROJECT_FILENAME, tmp_path), tmp_path / "old.tsa")
    original_duplicates = execute_sql(path, DUPLICATES_SQL)
    for pk, text in enumerate([LINKS[0], LINKS[1], f"RT @ana: {LINKS[1]}"], 1000):
        insert_sql = "INSERT INTO tweets (pk, id, copy_key, text) VALUES (?, ?, ?, ?)"
        execute_sql(path, insert_sql, pk, f"link{pk}", compute_duplicate_key(""), text)
    execute_sql(path, "INSERT INTO copies VALUES (1001, 1000), (1002, 1000)")
    Project.open(path).close()
    assert execute_sql(path, DUPLICATES_SQL) == [*original_duplicates, (1002, 1001)]
