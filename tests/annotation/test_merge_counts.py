"""Merge counts exclude hidden checks, and include each tweet once."""

import pytest
from openpyxl import load_workbook

from tests.helpers.annotators import (
    add_numbered_tweets,
    copy_to_sibling,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tsa_desktop import Project


def fill_workbook(path):
    workbook = load_workbook(path)
    column = [cell.value for cell in workbook["Tweets"][1]].index("Sentiment label")
    for row in workbook["Tweets"].iter_rows(min_row=2):
        row[column].value = "positive"
    workbook.save(path)
    return path


def create_packet_with_check(project, **plan_options):
    """Return a packet from a copy of `project` in which tweet 1 is ruled and a hidden check."""
    add_numbered_tweets(project, 3)
    with Project.open(copy_to_sibling(project.path, "other.tsa")) as other:
        other.rule("1", "neutral")
        return distribute_packets(other, "A", checks=1, **plan_options)["A"]


@pytest.mark.parametrize("excel", [False, True])
def test_check_ruled_only_in_project_copy_is_not_counted_as_vote(project, excel):
    packet = create_packet_with_check(project, excel=excel)
    packet = fill_workbook(packet) if excel else vote_in_packet(packet)
    (result,) = project.merge(packet).packets
    assert (result.votes, result.uncounted, result.remarks) == (2, 1, ())
    assert set(get_counted_votes(project)) == {("2", "A"), ("3", "A")}
    trials_sql = "SELECT tweet, role, name FROM trials JOIN labels ON pk = label"
    assert execute_sql(project.path, trials_sql) == [(1, "check", "neutral")]


def test_packet_contains_neither_checks_nor_their_key(project):
    add_numbered_tweets(project, 1)
    execute_sql(project.path, "UPDATE guidelines SET written_at = '2020-01-02T03:04:05+00:00'")
    packet = create_packet_with_check(project)
    assert execute_sql(packet, "SELECT * FROM trials") == []
    assert b"2020-01-02" not in packet.read_bytes()


def test_merge_infers_checks_when_packet_lacks_check_list(project):
    add_numbered_tweets(project, 1)
    project.rule("1", "neutral")
    packet = vote_in_packet(create_packet_with_check(project))
    execute_sql(packet, "DELETE FROM meta WHERE key = 'checks'")
    (result,) = project.merge(packet).packets
    assert (result.votes, result.uncounted) == (3, 1)
    assert "no readable list of hidden checks" in result.remarks[0]


def test_merge_counts_tweet_once_across_tasks(project):
    add_numbered_tweets(project, 4)
    project.add_task("topic", ["food", "sport"])
    packets = distribute_packets(project, "A,B", tasks=("sentiment", "topic"))
    vote_in_packet(vote_in_packet(packets["A"]), "food", task="topic")
    vote_in_packet(vote_in_packet(packets["B"]), "food", ["1", "2"], task="topic")
    vote_in_packet(packets["B"], "sport", ["3"], task="topic")
    report = project.preview_merge(list(packets.values()))
    assert (report.settled.after, report.disputed.after) == (2, 1)
