"""Rulings, and the queue of tweets that need one."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers.projects import add_tweets, cast_votes
from tsa_desktop import Plan, Project, TsaError, TweetFilter


def test_ruling_overrides_votes_without_removing_them(project):
    add_tweets(project, ["a"])
    cast_votes(project, "1", positive=3)
    project.rule("1", "neutral")
    case = project.rule("1", "Negative", note=" sarcasm ")
    assert (case.status_text, case.note, case.tally["positive"]) == (
        "ruled as negative",
        "sarcasm",
        3,
    )
    case = project.withdraw_ruling("1")
    assert (case.status_text, case.note) == ("settled as positive", None)
    with pytest.raises(TsaError, match="no sentiment ruling"):
        project.withdraw_ruling("1")


def test_ruling_does_not_import_numpy(project):
    add_tweets(project, ["a"])
    script = (
        "import sys; from tsa_desktop import Project; project = Project.open(sys.argv[1]); "
        "project.rule('1', 'neutral'); project.ruling_queue(); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, project.path], text=True)
    assert "numpy" not in output.split()


def test_queue_lists_disputed_and_flagged_tweets_until_resolved(project):
    add_tweets(project, ["agreed", "disputed", "flagged", "spam", "unseen"])
    cast_votes(project, "1", positive=2)
    cast_votes(project, "2", positive=1, negative=1)
    cast_votes(project, "3", neutral=2)
    project.flag("3", "Is this ironic?", annotator="rater2")
    project.mark_off_topic("4", annotator="rater1")
    project.mark_off_topic("1", annotator="rater3")
    assert project.ruling_queue().ids == ("2", "3", "4")
    assert project.ruling_queue(reason="off-topic").ids == ("1", "4")
    assert project.ruling_queue("veracity").ids == ()
    assert [
        (response.annotator, response.text, response.note) for response in project.case("3").says
    ] == [
        ("rater1", "neutral", None),
        ("rater2", "neutral", None),
        ("rater2", "flagged", "Is this ironic?"),
    ]
    project.rule("3", "neutral")
    project.exclude(TweetFilter(ids=("4",)))
    assert project.ruling_queue().ids == ("2",)
    assert project.ruling_queue(reason="ruled").ids == ("3",)


def test_closing_round_queues_its_open_tweets(project, tmp_path):
    add_tweets(project, ["a", "b"])
    project.hand_out(Plan(("Ana", "Ben", "Cy")), tmp_path)
    for name in ("Ana", "Ben"):
        with Project.open(tmp_path / f"{name}.tsapack") as packet:
            packet.vote("1", "positive")
            with pytest.raises(TsaError, match="only for labelling"):
                packet.rule("1", "positive")
        project.merge(tmp_path / f"{name}.tsapack")
    assert project.ruling_queue().ids == ()
    project.close_round()
    assert project.ruling_queue().ids == ("2",)
    case = project.case("2")
    assert (case.reasons, case.status_text) == (("closed",), "waiting with 0 of 3 votes")


def test_divergent_packet_copies_are_reported_as_conflict(project, tmp_path):
    add_tweets(project, ["a", "b"])
    project.hand_out(Plan(("Ana",)), tmp_path)
    packet_paths = (
        tmp_path / "Ana.tsapack",
        shutil.copy(tmp_path / "Ana.tsapack", tmp_path / "2.tsapack"),
    )
    for path, label in zip(packet_paths, ["positive", "negative"], strict=True):
        with Project.open(path) as packet:
            packet.vote("1", label)
            packet.vote("2", "neutral")
    project.merge(packet_paths)
    assert project.ruling_queue(reason="conflict").ids == ("1",)
    assert {(response.label, response.conflict) for response in project.case("1").says} == {
        ("positive", True),
        ("negative", True),
    }
    assert [response.text for response in project.case("2").says] == ["neutral"]


def test_exclude_off_topic_counts_annotators_and_skips_ruled_tweets(project):
    add_tweets(project, ["one mark", "two marks", "ruled", "left out"])
    for tweet_id, names in {"1": "A", "2": "AB", "3": "AB", "4": "AC"}.items():
        for name in names:
            project.mark_off_topic(tweet_id, annotator=name)
    project.rule("3", "neutral")
    project.leave_out("C")
    assert project.ruling_queue().off_topic == (3, 1)
    with pytest.raises(TsaError, match="at least 1"):
        project.exclude_off_topic(0)
    assert project.exclude_off_topic(2) == 1
    assert project.case("2").excluded == "off topic"
