"""An export of votes contains exactly the votes that count."""

import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import read_csv_rows
from tsa_desktop import Project, TweetFilter


def read_votes(path):
    return {(row["id"], row["annotator"]): row["label"] for row in read_csv_rows(path)}


@pytest.fixture
def voted_project(project):
    """Return a project in which only Ana's two votes count.

    The retired pilot, the hidden check and the left-out annotator Cai do not count.
    """
    add_numbered_tweets(project, 3)
    project.merge(vote_in_packet(distribute_packets(project, "Ben", "pilot")["Ben"], "neutral"))
    project.retire_round()
    project.rule("3", "very positive")
    packets = distribute_packets(project, "Ana,Cai", checks=1)
    project.merge(
        [vote_in_packet(packets["Ana"], "positive"), vote_in_packet(packets["Cai"], "negative")]
    )
    project.leave_out("Cai")
    return project


EXPECTED_VOTES = {("1", "Ana"): "positive", ("2", "Ana"): "positive"}


def test_export_omits_and_counts_left_out_votes(voted_project, tsa, tmp_path):
    report = voted_project.export(tmp_path / "votes.csv", votes=True)
    assert read_votes(report.path) == EXPECTED_VOTES
    assert (report.rows, report.left_out_votes) == (2, 2)
    assert (
        voted_project.export(report.path, TweetFilter(ids=("1",)), votes=True).left_out_votes == 1
    )
    assert tsa("export", voted_project.path, report.path, "--votes")["left_out_votes"] == 2
    voted_project.leave_out("Cai", False)
    report = voted_project.export(report.path, votes=True)
    assert (report.rows, report.notes) == (4, ())


def test_gold_export_has_same_votes(voted_project, tmp_path):
    voted_project.freeze("final")
    voted_project.export_gold(tmp_path / "gold.csv")
    assert read_votes(tmp_path / "gold-votes.csv") == EXPECTED_VOTES


def test_reimported_export_yields_same_consensus(voted_project, tmp_path):
    voted_project.set_round_quorum(1)
    with Project.create(tmp_path / "other.tsa") as other:
        other.import_files(voted_project.export(tmp_path / "votes.csv", votes=True).path)
        assert get_counted_votes(other) == EXPECTED_VOTES
        for tweet_id in ("1", "2"):
            assert other.consensus(tweet_id) == voted_project.consensus(tweet_id)


def test_votes_on_excluded_tweets_are_marked(voted_project, tmp_path):
    voted_project.exclude(TweetFilter(ids=("2",)), "spam")
    path = voted_project.export(tmp_path / "votes.csv", votes=True).path
    assert {row["id"]: row["excluded"] for row in read_csv_rows(path)} == {"1": "", "2": "spam"}
    with Project.create(tmp_path / "other.tsa") as other:
        other.import_files(path)
        assert get_counted_votes(other) == EXPECTED_VOTES
