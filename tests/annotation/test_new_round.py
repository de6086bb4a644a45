"""Starting a round: sampling, packet contents, validation and rollback."""

from collections import Counter
from pathlib import Path

import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tests.helpers.projects import add_tweets, cast_votes, write_csv
from tsa_desktop import Cancelled, Plan, Progress, Project, Standing, TsaError, TweetFilter
from tsa_desktop.annotation import rounds
from tsa_desktop.domain.paths import sanitize_file_stem


def count_assignments(packets):
    return Counter(
        tweet_id for packet in packets.values() for tweet_id in read_packet_tweet_ids(packet)
    )


def import_tweets_with_fields(project):
    """Import 40, 20 and 10 tweets in three weeks. The first two dates are a Sunday and a Monday."""
    days = ["2020-07-05"] * 40 + ["2020-07-06"] * 20 + ["2020-07-19"] * 10
    rows = [
        (
            number,
            f"hi @carol_k no {number}",
            f"{day}T12:00:00",
            "dave_secret",
            f"@erin_x {number % 2}",
            "HIDDEN",
        )
        for number, day in enumerate(days, 1)
    ]
    header = ["id", "text", "created_at", "author", "topic", "old_score"]
    project.import_files(write_csv(project.path.with_suffix(".csv"), header, rows))


def test_each_tweet_is_assigned_once_per_requested_vote(project):
    add_numbered_tweets(project, 30)
    packets = distribute_packets(project, votes=2)
    assert [packet.name for packet in packets.values()] == ["A.tsapack", "B.tsapack", "C.tsapack"]
    assert count_assignments(packets) == {str(number): 2 for number in range(1, 31)}
    assert [len(read_packet_tweet_ids(packet)) for packet in packets.values()] == [20, 20, 20]
    assert project.consensus("1").quorum == 2
    assert sorted(file.name for file in packets["A"].parent.iterdir()) == [
        packet.name for packet in packets.values()
    ]


def test_packets_have_distinct_orders_and_include_guidelines(project):
    add_numbered_tweets(project, 30)
    project.set_guidelines("Be kind.")
    packets = distribute_packets(project)
    assert len({tuple(read_packet_tweet_ids(packet)) for packet in packets.values()}) == 3
    with Project.open(packets["B"]) as packet:
        assert (packet.name, packet.annotators()) == ("study", ("B",))
        assert [
            (task.name, task.guidelines, task.guidelines_version) for task in packet.tasks()
        ] == [("sentiment", "Be kind.", 2)]
        assert packet.tweets(TweetFilter(search="17")).total == 1


def test_packet_omits_other_annotators_data(project):
    import_tweets_with_fields(project)
    project.vote("1", "negative", annotator="Zebedee")
    project.flag("1", "private remark", annotator="Zebedee")
    project.score()
    packet = distribute_packets(project, "Ana,Bartholomew", votes=2)["Ana"]
    for table in ("entries", "votes", "consensus", "scores", "predictions", "picks", "batches"):
        assert execute_sql(packet, f"SELECT * FROM {table}") == []
    for private_bytes in (b"Zebedee", b"Bartholomew", b"private remark", b"HIDDEN", b"erin_x"):
        assert private_bytes not in packet.read_bytes()


def test_masked_packet_contains_no_account_names(project):
    import_tweets_with_fields(project)
    packet = distribute_packets(project, "Ana", mask=True, fields=("topic",))["Ana"]
    with Project.open(packet) as opened_packet:
        tweet = opened_packet.tweet("1").tweet
    assert (tweet.text, tweet.author, tweet.fields) == ("hi @user no 1", None, {"topic": "@user 1"})
    for name in (b"carol", b"dave_secret", b"erin_x"):
        assert name not in packet.read_bytes()
    assert project.merge(vote_in_packet(packet, ids=["1"])).votes.after == 1


def test_round_omits_duplicates_and_excluded_tweets(project):
    add_tweets(project, ["Good day", "RT @a: good day", "GOOD  day", "spam", "other"])
    project.exclude(TweetFilter(search="spam"))
    project.vote("2", "positive", annotator="lead")
    assert count_assignments(distribute_packets(project, votes=2)) == {"2": 1, "5": 2}


def test_sample_is_reproducible_from_seed(project, tmp_path):
    add_numbered_tweets(project, 100)
    samples = []
    for index, seed in enumerate((1, 1, 2)):
        with Project.open(project.save_copy(tmp_path / f"{index}.tsa")) as project_copy:
            samples.append(
                read_packet_tweet_ids(
                    distribute_packets(project_copy, "A", f"out{index}", size=10, seed=seed)["A"]
                )
            )
    assert samples[0] == samples[1]
    assert set(samples[0]) != set(samples[2])
    assert len(samples[0]) == 10


def test_sample_is_stratified_by_week_or_field(project):
    import_tweets_with_fields(project)
    field_sample = project.preview_hand_out(Plan(("A",), size=10, stratify="topic")).draw
    assert [(stratum.tweets, stratum.drawn) for stratum in field_sample.strata] == [
        (35, 5),
        (35, 5),
    ]
    ids = [
        int(tweet_id)
        for tweet_id in read_packet_tweet_ids(
            distribute_packets(project, "A", size=7, stratify="week")["A"]
        )
    ]
    assert Counter((tweet_id > 40) + (tweet_id > 60) for tweet_id in ids) == {0: 4, 1: 2, 2: 1}
    strata = project.rounds()[0].origin.draw.strata
    assert [(stratum.name, stratum.tweets, stratum.drawn) for stratum in strata] == [
        ("2020-06-29", 40, 4),
        ("2020-07-06", 20, 2),
        ("2020-07-13", 10, 1),
    ]


def test_first_selection_method_is_recorded(project):
    add_numbered_tweets(project, 3)
    distribute_packets(project, "A", where=TweetFilter(search="2"))
    project.retire_round()
    distribute_packets(project, "A", "later")
    assert execute_sql(project.path, "SELECT tweet, chosen, round FROM picks") == [
        (1, "random", 2),
        (2, "by hand", 2),
        (3, "random", 2),
    ]


def test_existing_votes_count_toward_quorum_without_reassignment(project):
    add_numbered_tweets(project, 4)
    cast_votes(project, "1", positive=1)
    cast_votes(project, "2", positive=2, negative=1)
    project.rule("3", "neutral")
    plan = Plan(("rater1", "B", "C"), votes=3)
    assert project.preview_hand_out(plan).draw.passed_over == {
        "ruled": 1,
        "with enough votes": 1,
    }
    packets = distribute_packets(project, "RATER1,B,C", votes=3)
    assert count_assignments(packets) == {"1": 2, "4": 3}
    assert read_packet_tweet_ids(packets["rater1"]) == ["4"]


def test_second_round_adds_votes_to_disputed_tweets(project):
    add_numbered_tweets(project, 2)
    first_packets = distribute_packets(project, "A,B")
    project.merge(
        [
            vote_in_packet(first_packets["A"]),
            vote_in_packet(vote_in_packet(first_packets["B"]), "negative", ["1"]),
        ]
    )
    second_packets = distribute_packets(
        project, "C", "more", votes=3, where=TweetFilter(standing=Standing.DISPUTED)
    )
    project.merge(vote_in_packet(second_packets["C"], "negative"))
    assert (project.consensus("1").label, project.consensus("1").quorum) == ("negative", 3)
    project.retire_round()
    assert project.consensus("1").disputed
    assert project.consensus("1").quorum == 2


def test_tweets_in_open_round_are_not_assigned_again(project):
    add_numbered_tweets(project, 10)
    first_packets = distribute_packets(project, "A", size=6)
    second_packets = distribute_packets(project, "B", "more")
    assert not count_assignments(first_packets).keys() & count_assignments(second_packets).keys()
    with pytest.raises(TsaError, match="10 still out in an open round"):
        distribute_packets(project, "C", "again")


def test_round_samples_by_model_uncertainty(project):
    words_by_label = {"positive": "love great happy", "negative": "hate awful sad"}
    add_tweets(
        project,
        [
            f"I think this is {words} {index}"
            for index in range(30)
            for words in words_by_label.values()
        ],
    )
    for tweet_id in range(1, 41):
        project.vote(str(tweet_id), list(words_by_label)[1 - tweet_id % 2], annotator="lead")
    add_tweets(project, ["I think this is love hate great awful happy sad"])
    project.train(method="tfidf")
    assert read_packet_tweet_ids(distribute_packets(project, "A", size=1, order="unsure")["A"]) == [
        "61"
    ]
    assert execute_sql(project.path, "SELECT chosen FROM picks") == [("unsure",)]


def test_packet_supports_multiple_tasks(project):
    add_numbered_tweets(project, 2)
    packet = distribute_packets(project, "A", tasks=("veracity", "sentiment"))["A"]
    project.merge(vote_in_packet(vote_in_packet(packet), "false", ["1"], "veracity"))
    assert get_counted_votes(project, "veracity") == {("1", "A"): "false"}
    assert len(get_counted_votes(project)) == 2
    assert project.rounds()[0].workloads[0].done == 1


def test_practice_is_first_checks_are_hidden_and_neither_counts(project):
    add_numbered_tweets(project, 30)
    ruled_ids = {str(number) for number in range(1, 7)}
    for tweet_id in ruled_ids:
        project.rule(tweet_id, "negative", note="It complains.")
    packet = distribute_packets(project, "A", practice=2, checks=4)["A"]
    ordered_ids = read_packet_tweet_ids(packet)
    assert len(ordered_ids) == 30
    assert set(ordered_ids[:2]) < ruled_ids
    assert set(ordered_ids[2:6]) != ruled_ids - set(ordered_ids[:2])
    assert execute_sql(packet, "SELECT role FROM trials") == [("practice",)] * 2
    assert b"check" not in execute_sql(packet, "SELECT details FROM rounds")[0][0].encode()
    with Project.open(packet) as opened_packet:
        feedback = [opened_packet.vote(tweet_id, "positive").feedback for tweet_id in ordered_ids]
    assert [tweet_feedback.note for tweet_feedback in feedback if tweet_feedback] == [
        "It complains."
    ] * 2
    (result,) = project.merge(packet).packets
    assert (result.votes, result.uncounted) == (24, 6)
    assert not {tweet_id for tweet_id, _ in get_counted_votes(project)} & ruled_ids
    assert project.rounds()[0].tweets == 24


@pytest.mark.parametrize(
    ("names", "plan_options", "message"),
    [
        ("Ana,ana ", {}, "named twice"),
        ("A,B", {"votes": 3}, "2 annotators cannot give a tweet the 3 votes"),
        ("A", {"votes": 0}, "between 1 and"),
        ("A", {"size": 0}, "at least 1"),
        ("A", {"seed": -1}, "cannot be negative"),
        ("A, ", {}, "needs a name"),
        ("A", {"tasks": ("irony",)}, 'no task "irony"'),
        ("A", {"fields": ("topic",)}, 'field "topic"'),
        ("A", {"size": 2, "stratify": "week"}, "to stratify by"),
        ("A", {"stratify": "week"}, "sample size"),
        ("A", {"checks": 1}, "has 0 available"),
        ("A", {"again": "pilot"}, "no rounds yet"),
        ("A", {"where": TweetFilter(search="absent")}, "no tweets to hand out"),
    ],
)
def test_invalid_plan_is_rejected_without_side_effects(
    project, tmp_path, names, plan_options, message
):
    add_numbered_tweets(project, 5)
    with pytest.raises(TsaError, match=message):
        distribute_packets(project, names, **plan_options)
    assert (project.rounds(), project.annotators()) == ((), ())
    assert not (tmp_path / "out").exists()


def test_packet_size_limit_is_enforced(project, monkeypatch):
    add_numbered_tweets(project, 5)
    monkeypatch.setattr(rounds, "MAX_PACKET_TWEETS", 4)
    with pytest.raises(TsaError, match="would hold 5 tweets, and the limit is 4"):
        distribute_packets(project, "A")


def test_existing_packet_is_not_overwritten(project):
    add_numbered_tweets(project, 10)
    packet = vote_in_packet(distribute_packets(project, "Ben", size=2)["Ben"])
    content_before = packet.read_bytes()
    packet = packet.rename(packet.with_name("BEN.tsapack"))
    with pytest.raises(TsaError, match="has a file for Ben already"):
        distribute_packets(project, "Ana,Ben")
    assert list(packet.parent.iterdir()) == [packet]
    assert packet.read_bytes() == content_before
    assert (len(project.rounds()), project.annotators()) == (1, ("Ben",))


def test_disk_error_on_last_file_rolls_back_round(project, tmp_path, monkeypatch):
    add_numbered_tweets(project, 5)
    original_rename = Path.rename

    def fail_on_last_packet(self, target):
        if self.stem == "C":
            raise OSError(28, "No space left on device")
        return original_rename(self, target)

    monkeypatch.setattr(Path, "rename", fail_on_last_packet)
    with pytest.raises(TsaError, match=r"No space left.*Nothing was handed out"):
        distribute_packets(project)
    assert (list((tmp_path / "out").iterdir()), project.rounds()) == ([], ())


def test_cancellation_rolls_back_round(project, tmp_path):
    add_numbered_tweets(project, 5)
    progress = Progress(cancelled=lambda: any(tmp_path.glob("out/*/B.tsapack")))
    with pytest.raises(Cancelled):
        project.hand_out(Plan(("A", "B", "C")), tmp_path / "out", progress=progress)
    assert (list((tmp_path / "out").iterdir()), project.rounds()) == ([], ())


@pytest.mark.parametrize(
    ("name", "expected_stem"),
    [
        ("Zoë O'Neil", "Zoë O'Neil"),
        ("../up", "_up"),
        ('a<b>:"|?*\\', "a_b_______"),
        ("NUL", "_NUL"),
        ("com1.x", "_com1.x"),
        ("Conny", "Conny"),
        ("Ana B.", "Ana B"),
        ("...", "_"),
        ("Ana\u202eexe", "Anaexe"),
    ],
)
def test_file_stem_is_safe_on_all_platforms(name, expected_stem):
    assert sanitize_file_stem(name) == expected_stem


def test_colliding_file_names_are_numbered(project):
    add_numbered_tweets(project, 2)
    packets = distribute_packets(project, "a/b,A:B," + "😀" * 200)
    assert [packet.stem for packet in packets.values()] == ["a_b", "A_B-2", "😀" * 50]
