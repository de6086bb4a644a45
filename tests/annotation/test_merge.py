"""Merging packets: order independence, conflicts, validation and atomicity."""

import shutil
from collections import defaultdict
from random import Random

import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    copy_to_sibling,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    read_packet_tweet_ids,
    vote_in_packet,
)
from tests.helpers.projects import add_tweets, read_csv_rows, write_csv
from tsa_desktop import Cancelled, Progress, Project, TsaError
from tsa_desktop.project.gui_support import is_mergeable
from tsa_desktop.store import vote_log

LABELS = ("negative", "neutral", "positive")
TWEET_COUNT = 8


class PacketReplica:
    """One copy of a packet, with a reference model that is independent of the log.

    `histories` has the sequence of responses for each tweet. A later copy extends the sequences.
    """

    def __init__(self, path, histories):
        self.path = path
        self.histories = {tweet_id: list(history) for tweet_id, history in histories.items()}

    def label_randomly(self, rng):
        with Project.open(self.path) as packet:
            for tweet_id in rng.choices(read_packet_tweet_ids(self.path), k=rng.randint(0, 6)):
                history = self.histories.setdefault(tweet_id, [])
                previous_response = history[-1][0] if history else None
                response = rng.choice(
                    [choice for choice in (*LABELS, "off topic") if choice != previous_response]
                )
                if response == "off topic":
                    packet.mark_off_topic(tweet_id)
                else:
                    packet.vote(tweet_id, response)
                history.append((response, rng.random()))
                if rng.random() < 0.2:
                    packet.undo()
                    history.append((previous_response, rng.random()))

    def fork(self, rng):
        return PacketReplica(
            copy_to_sibling(self.path, f"{rng.getrandbits(40):x}.tsapack"), self.histories
        )


def compute_expected_responses(replicas):
    """Return, by tweet id, the last response of each history that no other replica extends."""
    responses = defaultdict(set)
    for replica in replicas:
        for tweet_id, history in replica.histories.items():
            other_histories = (
                other_replica.histories.get(tweet_id, []) for other_replica in replicas
            )
            if history[-1][0] and not any(
                history[-1] in other_history[:-1] for other_history in other_histories
            ):
                responses[tweet_id].add(history[-1][0])
    return responses


def dump_merge_state(path):
    """Return the votes, consensus and log of `path`, with annotators identified by UUID."""
    return (
        execute_sql(
            path,
            "SELECT tweet, uuid, label FROM votes JOIN annotators ON pk = annotator ORDER BY 1, 2",
        ),
        execute_sql(path, "SELECT * FROM consensus"),
        execute_sql(path, "SELECT uuid, tweet, kind, label, replaces FROM entries ORDER BY 1"),
    )


@pytest.mark.parametrize("seed", range(12))
def test_merge_is_order_independent_and_idempotent(project, tmp_path, monkeypatch, seed):
    """Covers stale copies, forks, wrong clocks, renamed files, repeats and a duplicate name."""
    rng = Random(seed)
    monkeypatch.setattr(
        vote_log, "get_utc_timestamp", lambda: f"{rng.randint(1971, 2099)}-01-01T00:00:00+00:00"
    )
    add_numbered_tweets(project, TWEET_COUNT)
    with Project.open(project.save_copy(tmp_path / "other lead.tsa")) as other:
        packets = [
            *distribute_packets(other, "Ana", "theirs").values(),
            *distribute_packets(project, "Ana,Ben").values(),
        ]
    replicas_by_uuid = {}
    for packet in packets:
        replicas = [PacketReplica(packet, {})]
        for _ in range(3):
            replicas.append(rng.choice(replicas).fork(rng))
            rng.choice(replicas).label_randomly(rng)
        replicas_by_uuid[execute_sql(packet, "SELECT uuid FROM annotators")[0][0]] = replicas
    paths = [replica.path for replicas in replicas_by_uuid.values() for replica in replicas]

    states = []
    for attempt in range(3):
        order = paths + rng.choices(paths, k=3 * attempt)
        rng.shuffle(order)
        with Project.open(project.save_copy(tmp_path / f"{attempt}.tsa")) as merged:
            while order:
                count = rng.randint(1, len(order)) if attempt else len(order)
                merged.merge([order.pop() for _ in range(count)])
            final_report = merged.merge(paths)
            assert not final_report.has_new_entries
            names = dict(execute_sql(merged.path, "SELECT uuid, name FROM annotators"))
            expected = {
                (tweet_id, names[uuid]): responses
                for uuid, replicas in replicas_by_uuid.items()
                for tweet_id, responses in compute_expected_responses(replicas).items()
            }
            assert sorted(names.values()) == ["Ana", "Ana (2)", "Ben"]
            assert get_counted_votes(merged) == {
                slot: min(responses)
                for slot, responses in expected.items()
                if len(responses) == 1 and responses != {"off topic"}
            }
            assert {
                (conflict.tweet, conflict.annotator): set(conflict.answers)
                for conflict in final_report.conflicts
            } == {slot: responses for slot, responses in expected.items() if len(responses) > 1}
            states.append(dump_merge_state(merged.path))
    assert states[0] == states[1] == states[2]


def test_merge_disambiguates_annotator_and_round_names_in_either_order(project, tmp_path):
    add_numbered_tweets(project, 3)
    project.rule("3", "neutral")
    packets = []
    for index, names in enumerate(("Ana", "Ana,Ben")):
        with Project.open(project.save_copy(tmp_path / f"lead{index}.tsa")) as other:
            packets.append(
                vote_in_packet(distribute_packets(other, names, f"out{index}", practice=1)["Ana"])
            )
    states = []
    for index, order in enumerate((packets, packets[::-1])):
        with Project.open(project.save_copy(tmp_path / f"{index}.tsa")) as merged:
            remarks = [merged.merge(packet).packets[0].remarks for packet in order]
            assert remarks[0] == ()
            assert '"Ana (2)"' in remarks[1][0]
            assert [merged_round.name for merged_round in merged.rounds()] == [
                "Round 1",
                "Round 1 (2)",
            ]
            assert merged.status().votes == 4
            with pytest.raises(TsaError, match="another copy of this project"):
                merged.write_packet_again("Ana", tmp_path)
            states.append(dump_merge_state(merged.path))
    assert states[0] == states[1]


def test_preview_matches_merge_and_modifies_no_file(project):
    add_numbered_tweets(project, 6)
    packets = distribute_packets(project, "A,B")
    project.merge(vote_in_packet(packets["A"], ids=["1", "2"]))
    older_copy = copy_to_sibling(packets["A"], "older.tsapack")
    with Project.open(vote_in_packet(packets["A"], "negative", ["2", "3"])) as opened_packet:
        opened_packet.skip("4")
        opened_packet.mark_off_topic("5")
        opened_packet.flag("6", "Sarcasm?")
    paths = [older_copy, packets["A"], vote_in_packet(packets["B"])]
    contents_before = [path.read_bytes() for path in (project.path, *paths)]
    preview = project.preview_merge(paths)
    assert [path.read_bytes() for path in (project.path, *paths)] == contents_before
    assert [result.summary for result in preview.packets] == [
        "nothing new",
        "1 new vote, 1 changed vote, 1 skip, 1 off-topic mark, 1 flag",
        "6 new votes",
    ]
    assert preview.summary == "Votes: 9 (+7). Settled: 1 (+1). Disputed: 2 (+2)."
    report = project.merge(paths)
    assert (report.merged, preview.merged) == (True, False)
    assert (report.packets, report.summary) == (preview.packets, preview.summary)
    merges = execute_sql(project.path, "SELECT name FROM batches WHERE kind = 'packet'")
    assert sorted(merges) == [("A.tsapack",), ("A.tsapack",), ("B.tsapack",)]


def test_vote_in_rewritten_packet_resolves_conflict(project, tmp_path):
    add_numbered_tweets(project, 1)
    packet = distribute_packets(project, "A")["A"]
    fork = copy_to_sibling(packet, "fork.tsapack")
    report = project.merge([vote_in_packet(packet), vote_in_packet(fork, "negative")])
    assert [conflict.answers for conflict in report.conflicts] == [("negative", "positive")]
    assert get_counted_votes(project) == {}
    (rewritten_packet,) = project.write_packet_again("A", tmp_path).files
    assert project.merge(vote_in_packet(rewritten_packet, "neutral")).conflicts == ()
    assert get_counted_votes(project) == {("1", "A"): "neutral"}


def test_merge_maps_renamed_and_merged_labels(project):
    add_numbered_tweets(project, 2)
    packet = vote_in_packet(
        vote_in_packet(distribute_packets(project, "A")["A"], "very positive", ["1"]),
        "neutral",
        ["2"],
    )
    project.merge_labels("very positive", "positive")
    project.edit_label("neutral", name="mixed")
    project.merge(packet)
    assert get_counted_votes(project) == {("1", "A"): "positive", ("2", "A"): "mixed"}


def test_merge_reads_packets_in_directory(project):
    add_numbered_tweets(project, 2)
    directory = vote_in_packet(distribute_packets(project)["B"]).parent
    (directory / "._B.tsapack").write_bytes(b"\0\5\26\7")
    (directory / "notes.txt").write_text("hello")
    assert (is_mergeable(directory), is_mergeable(directory.parent)) == (
        True,
        False,
    )
    assert [result.votes for result in project.merge(directory).packets] == [0, 2, 0]


def test_merge_rejects_packet_from_another_project(project, tmp_path):
    add_numbered_tweets(project, 2)
    own_packet = vote_in_packet(distribute_packets(project, "A")["A"])
    with Project.create(tmp_path / "Vaccines.tsa") as other:
        add_numbered_tweets(other, 2)
        foreign_packet = vote_in_packet(distribute_packets(other, "B", "theirs")["B"])
    with pytest.raises(TsaError, match=r'B.tsapack belongs to .*"Vaccines".* Nothing was merged'):
        project.merge([own_packet, foreign_packet])
    assert project.status().votes == 0
    assert project.merge(own_packet).votes.after == 2


def test_merge_skips_votes_on_different_text_with_same_id(project, tmp_path):
    add_numbered_tweets(project, 1)
    with Project.open(project.save_copy(tmp_path / "other.tsa")) as other:
        add_tweets(other, ["theirs", "only theirs"])
        packet = vote_in_packet(distribute_packets(other, "A")["A"])
    add_tweets(project, ["ours"])
    (result,) = project.merge(packet).packets
    assert (result.votes, result.unknown) == (1, 2)
    assert "2 answers on tweets that this project lacks" in result.remarks[0]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE entries SET kind = 'ruling'",
        "UPDATE entries SET annotator = NULL",
        "UPDATE entries SET kind = 'other', label = NULL",
        "UPDATE entries SET label = 999",
        "UPDATE entries SET label = NULL",
        "UPDATE entries SET label = (SELECT max(pk) FROM labels)",
        "UPDATE entries SET task = 999",
        "UPDATE entries SET uuid = 'sixteen letters.'",
        "UPDATE entries SET replaces = x'00'",
        "UPDATE entries SET note = CAST(x'ff' AS TEXT)",
        "UPDATE entries SET note = x'00'",
        "INSERT INTO annotators (uuid, name) VALUES (randomblob(16), 'Extra')",
        "UPDATE annotators SET uuid = 'text'",
        "UPDATE annotators SET name = ' '",
        "UPDATE rounds SET quorum = 'many'",
        "UPDATE rounds SET details = '['",
        "UPDATE labels SET origin = origin || '!'",
        "DELETE FROM rounds",
        "DELETE FROM round_tasks",
        "DELETE FROM guidelines",
        "DROP TABLE entries",
        "DROP TABLE tweets",
        "CREATE VIEW extra AS SELECT 1",
    ],
)
def test_tampered_packet_aborts_entire_merge(project, statement):
    add_numbered_tweets(project, 2)
    packets = distribute_packets(project, "A,B", tasks=("sentiment", "veracity"))
    execute_sql(vote_in_packet(packets["B"]), statement)
    state_before = dump_merge_state(project.path)
    with pytest.raises(TsaError, match=r"^B\.tsapack .* Nothing was merged"):
        project.merge([vote_in_packet(packets["A"]), packets["B"]])
    assert dump_merge_state(project.path) == state_before


def test_merge_drops_invalid_timestamps_and_keeps_votes(project):
    add_numbered_tweets(project, 1)
    packet = vote_in_packet(distribute_packets(project, "A")["A"])
    execute_sql(packet, "UPDATE entries SET made_at = 'soon', seconds = 'long', guidelines = 'x'")
    project.merge(packet)
    entries = execute_sql(project.path, "SELECT kind, made_at, seconds, guidelines FROM entries")
    assert entries == [("vote", None, None, 1)]


def test_merge_rejects_non_packet_files_with_reason(project, tmp_path):
    add_numbered_tweets(project, 300)
    packet = distribute_packets(project, "A")["A"]
    (tmp_path / "truncated.tsapack").write_bytes(packet.read_bytes()[:-20_000])
    (tmp_path / "empty.tsapack").touch()
    (tmp_path / "empty").mkdir()
    for path, message in (
        (tmp_path / "truncated.tsapack", "truncated.tsapack is damaged"),
        (tmp_path / "empty.tsapack", "not a TSA Desktop project or packet"),
        (tmp_path / "study.csv", "not a TSA Desktop project or packet"),
        (tmp_path / "absent.tsapack", "no file at"),
        (tmp_path / "empty", "no packets there"),
        (project.path, "is a project, not a packet"),
    ):
        with pytest.raises(TsaError, match=message):
            project.merge(path)
    with Project.open(packet) as opened_packet, pytest.raises(TsaError, match="is a packet"):
        opened_packet.merge(packet)


def test_merge_cancelled_in_last_stage_adds_no_entries(project):
    add_numbered_tweets(project, 2)
    packet, stages = vote_in_packet(distribute_packets(project, "A")["A"]), []
    progress = Progress(
        lambda update: stages.append(update.stage), lambda: "Adding votes" in stages
    )
    with pytest.raises(Cancelled):
        project.merge(packet, progress=progress)
    assert execute_sql(project.path, "SELECT * FROM entries") == []
    assert project.merge(packet).votes.after == 2


def test_merge_accepts_more_packets_than_sqlite_attach_limit(project):
    add_numbered_tweets(project, 1)
    packet = distribute_packets(project, "A")["A"]
    assert (
        project.merge(
            [vote_in_packet(copy_to_sibling(packet, f"{index}.x")) for index in range(15)]
        ).votes.after
        == 1
    )


def test_packet_round_trip_matches_direct_import_of_seven_raters(
    project, blank_project_file, data_directory, tmp_path
):
    source = data_directory / "votes" / "seven-raters.csv"
    rows = read_csv_rows(source)
    texts = {row["id"]: row["text"] for row in rows}
    labels = {(row["annotator"], row["id"]): row["label"] for row in rows}
    project.import_files(write_csv(tmp_path / "texts.csv", ["id", "text"], texts.items()))
    packets = distribute_packets(
        project, ",".join(f"rater{number}" for number in range(1, 8)), votes=7
    )
    for name, packet in packets.items():
        with Project.open(packet) as opened_packet, opened_packet._store.begin_write():
            session = opened_packet.session(opened_packet.queue())
            while session.card:
                session.vote(labels[name, session.card.tweet.id])
    sent_ids = set(read_packet_tweet_ids(packets["rater1"]))
    assert len(sent_ids) == len(texts) - project.status().copies > 4100
    assert project.merge(list(packets.values())).votes.after == 7 * len(sent_ids)

    with Project.open(shutil.copy(blank_project_file, tmp_path / "direct.tsa")) as direct_project:
        direct_project.import_files(source, label="label", annotator="annotator")
        direct_project.set_quorum(7)
        expected_labels = direct_project.gold_labels(direct_project.freeze().name)
    assert len(expected_labels) == 3830
    assert project.gold_labels(project.freeze().name) == {
        tweet_id: expected_labels[tweet_id] for tweet_id in sent_ids & expected_labels.keys()
    }


def test_hidden_checks_from_project_copy_are_not_votes(project):
    add_numbered_tweets(project, 4)
    project.rule("1", "neutral")
    project.rule("2", "neutral")
    with Project.open(copy_to_sibling(project.path, "other.tsa")) as other:
        packets = list(
            map(vote_in_packet, distribute_packets(other, "A,B", checks=1, practice=1).values())
        )
    for packet in packets:
        project.merge(packet)
    assert set(get_counted_votes(project)) == {
        (tweet_id, name) for tweet_id in "34" for name in "AB"
    }


def test_ruled_tweets_resent_by_project_copy_receive_votes(project):
    add_numbered_tweets(project, 1)
    project.merge(vote_in_packet(distribute_packets(project, "A")["A"]))
    project.rule("1", "neutral")
    project.retire_round()
    with Project.open(copy_to_sibling(project.path, "other.tsa")) as other:
        packets = distribute_packets(other, "B,C", directory_name="again", again="Round 1")
    project.merge(list(map(vote_in_packet, packets.values())))
    assert set(get_counted_votes(project)) == {("1", "B"), ("1", "C")}
