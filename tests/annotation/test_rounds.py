"""Managing a round: progress, reassignment, quorum, closing and retiring."""

import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tsa_desktop import Project, TsaError


def get_workloads(project):
    return {
        workload.annotator: (workload.tweets, workload.done, workload.skipped)
        for workload in project.rounds()[-1].workloads
    }


def test_round_progress_counts_responses_and_skips(project):
    add_numbered_tweets(project, 5)
    packet = vote_in_packet(distribute_packets(project, "A,B")["A"], ids=["1", "2"])
    with Project.open(packet) as opened_packet:
        opened_packet.mark_off_topic("3")
        opened_packet.skip("4")
    project.merge(packet)
    (first_round,) = project.rounds()
    assert get_workloads(project) == {"A": (5, 3, 1), "B": (5, 0, 0)}
    assert (first_round.name, first_round.tweets, first_round.waiting) == ("Round 1", 5, 5)
    assert [workload.last_merged is None for workload in first_round.workloads] == [False, True]


def test_repeated_round_uses_same_tweets_and_new_guidelines(project):
    add_numbered_tweets(project, 20)
    pilot_packets = distribute_packets(project, "A,B", size=5, name="Pilot")
    project.merge(
        [vote_in_packet(pilot_packets["A"]), vote_in_packet(pilot_packets["B"], "negative")]
    )
    project.rule(read_packet_tweet_ids(pilot_packets["A"])[0], "positive")
    with pytest.raises(TsaError, match="Retire the earlier round"):
        distribute_packets(project, "A,B", "again", again="pilot")
    project.set_guidelines("Clearer.")
    project.retire_round("pilot")
    assert project.status().votes == 0
    repeat_packets = distribute_packets(project, "A,B", "again", again="pilot")
    assert set(read_packet_tweet_ids(repeat_packets["A"])) == set(
        read_packet_tweet_ids(pilot_packets["A"])
    )
    report = project.merge(
        [vote_in_packet(packet, "neutral") for packet in repeat_packets.values()]
    )
    assert (report.votes.after, report.conflicts) == (10, ())
    assert set(get_counted_votes(project).values()) == {"neutral"}
    vote_counts_sql = (
        "SELECT round, guidelines, count(*) FROM entries WHERE kind = 'vote' GROUP BY 1, 2"
    )
    assert execute_sql(project.path, vote_counts_sql) == [(1, 1, 10), (2, 2, 10)]
    assert [listed_round.guidelines for listed_round in project.rounds()] == [
        {"sentiment": 1},
        {"sentiment": 2},
    ]


def test_votes_of_retired_round_count_after_reopening(project):
    add_numbered_tweets(project, 3)
    packet = vote_in_packet(distribute_packets(project, "A")["A"])
    project.retire_round()
    (result,) = project.merge(packet).packets
    assert (result.votes, result.uncounted) == (0, 3)
    assert "is retired" in result.remarks[0]
    project.reopen_round("1")
    assert project.status().votes == 3


def test_reassign_gives_remaining_tweets_to_other_annotators(project, tmp_path):
    add_numbered_tweets(project, 12)
    packets = distribute_packets(project, votes=2)
    done_id, skipped_id, *_ = ordered_ids = read_packet_tweet_ids(packets["C"])
    with Project.open(vote_in_packet(packets["C"], ids=[done_id])) as opened_packet:
        opened_packet.skip(skipped_id)
    project.merge(packets["C"])
    report = project.reassign("c", tmp_path / "out")
    assert (report.moved, report.stuck) == (7, 0)
    extra_packets = {share.annotator: share.files[0] for share in report.shares}
    assert [path.name for path in extra_packets.values()] == ["A-extra.tsapack", "B-extra.tsapack"]
    assert sorted(
        read_packet_tweet_ids(extra_packets["A"]) + read_packet_tweet_ids(extra_packets["B"])
    ) == sorted(ordered_ids[1:])
    for name, packet in extra_packets.items():
        assert not set(read_packet_tweet_ids(packet)) & set(read_packet_tweet_ids(packets[name]))
    project.merge(
        [vote_in_packet(path) for path in (packets["A"], packets["B"], *extra_packets.values())]
    )
    assert (project.counts().settled, project.rounds()[0].waiting) == (12, 0)
    assert get_workloads(project)["C"] == (1, 1, 0)
    assert project.merge(vote_in_packet(packets["C"])).votes.after == 24 + 7


def test_reassign_excludes_dropouts_but_not_annotators_who_skipped(project, tmp_path):
    add_numbered_tweets(project, 13)
    project.rule("13", "neutral")
    packets = distribute_packets(project, "A,B,C,D", votes=1, checks=1)
    skipped_id, *other_ids = (
        tweet_id for tweet_id in read_packet_tweet_ids(packets["B"]) if tweet_id != "13"
    )
    with Project.open(vote_in_packet(packets["B"], ids=[*other_ids, "13"])) as opened_packet:
        opened_packet.skip(skipped_id)
    project.merge(packets["B"])
    project.reassign("D", tmp_path, to=["C"])
    assert "D" not in get_workloads(project)
    project.reassign("B", tmp_path, to=["C"])
    assert [share.annotator for share in project.reassign("C", tmp_path).shares] == ["A", "B"]


def test_reassign_requires_new_annotator_when_overlap_is_complete(project, tmp_path):
    add_numbered_tweets(project, 6)
    project.rule("1", "neutral")
    project.rule("2", "neutral")
    first_packets = distribute_packets(project, "A,B", practice=1, checks=1, mask=True)
    with pytest.raises(TsaError, match="Name a new annotator"):
        project.reassign("B", tmp_path)
    (share,) = project.reassign("B", tmp_path, to=["A", "New"]).shares
    assert (share.files[0].name, share.tweets) == ("New.tsapack", 6)
    assert read_packet_tweet_ids(share.files[0])[0] == read_packet_tweet_ids(first_packets["A"])[0]
    with pytest.raises(TsaError, match="B has no tweets in any round"):
        project.reassign("B", tmp_path, to=["Newer"])


def test_lowering_quorum_settles_waiting_tweets(project):
    add_numbered_tweets(project, 2)
    project.merge(vote_in_packet(distribute_packets(project)["A"]))
    assert project.counts().settled == 0
    assert project.set_round_quorum(1).waiting == 0
    assert project.counts().settled == 2
    with pytest.raises(TsaError, match="from 1 to 3"):
        project.set_round_quorum(4)


def test_closed_round_queues_open_tweets_and_accepts_late_packet(project, tmp_path):
    add_numbered_tweets(project, 2)
    packets = distribute_packets(project)
    project.merge(vote_in_packet(packets["A"]))
    assert not project.ruling_queue().ids
    assert project.close_round().waiting == 2
    assert len(project.ruling_queue().ids) == 2
    with pytest.raises(TsaError, match="is closed"):
        project.reassign("B", tmp_path, to=["D"])
    assert project.merge(vote_in_packet(packets["B"])).settled.after == 2


def test_rewritten_packet_includes_merged_votes(project):
    add_numbered_tweets(project, 4)
    packets = distribute_packets(project, "A,B")
    project.merge(
        [vote_in_packet(packets["A"], ids=["1", "2"]), vote_in_packet(packets["B"], "negative")]
    )
    project.set_guidelines("Written later.")
    (rewritten_packet,) = project.write_packet_again("A", packets["A"].parent).files
    assert rewritten_packet.name == "A-2.tsapack"
    assert read_packet_tweet_ids(rewritten_packet) == read_packet_tweet_ids(packets["A"])
    with Project.open(rewritten_packet) as opened_packet:
        assert opened_packet.session(opened_packet.queue()).pace.done == 2
        assert (opened_packet.status().votes, opened_packet.task().guidelines_version) == (2, 1)
    report = project.merge([vote_in_packet(rewritten_packet, "neutral", ["2", "3"]), packets["A"]])
    assert (report.packets[0].votes, report.packets[0].changed, report.conflicts) == (1, 1, ())


def test_errors_include_round_names(project, tmp_path):
    add_numbered_tweets(project, 4)
    distribute_packets(project, "A", size=1, name="Pilot")
    with pytest.raises(TsaError, match=r'no round "Main"\. Use one of: Pilot'):
        project.close_round("Main")
    with pytest.raises(TsaError, match='a round "pilot" already'):
        distribute_packets(project, "B", name="pilot")
    distribute_packets(project, "B")
    with pytest.raises(TsaError, match="B has no tweets in Pilot"):
        project.write_packet_again("B", tmp_path, round="Pilot")
    assert project.write_packet_again("A", tmp_path).tweets == 1
