"""Restoring keeps later decisions and each annotator's identity, and leaves no working copies."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    copy_to_sibling,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import write_csv
from tsa_desktop import Project, TweetFilter
from tsa_desktop.store.scratch import create_scratch_directory, remove_abandoned_scratch


def import_votes(project, name="votes.csv", tweet_id="1"):
    rows = [(tweet_id, f"tweet number {tweet_id}", "positive")]
    path = write_csv(project.path.with_name(name), ("id", "text", "label"), rows)
    project.import_files(path, label="label", voter="A")


@pytest.mark.parametrize("as_it_was", [False, True])
def test_restore_keeps_annotator_identity_after_undone_import(project, as_it_was):
    add_numbered_tweets(project, 2)
    import_votes(project)
    backup = project.back_up()
    project.undo_import()
    import_votes(project, tweet_id="2")
    packet_path = vote_in_packet(distribute_packets(project, "A,B", votes=2)["A"])
    project.merge(packet_path)
    with Project.open(
        Project.restore(project.path, backup.id, as_it_was=as_it_was).path
    ) as restored:
        restored.merge(packet_path)
        assert "A (2)" not in restored.annotators()
        assert restored.consensus("1").votes == {"A": "positive"}
        assert restored.consensus("1").state == "waiting"


def test_restored_annotator_has_packet_uuid(project):
    add_numbered_tweets(project, 2)
    import_votes(project)
    backup = project.back_up()
    execute_sql(project.path, "UPDATE annotators SET uuid = randomblob(16)")
    distribute_packets(project, "A,B")
    restored_path = Project.restore(project.path, backup.id).path
    assert execute_sql(restored_path, "SELECT * FROM annotators") == execute_sql(
        project.path, "SELECT * FROM annotators"
    )


def test_merge_matches_round_member_by_name_when_uuid_differs(project):
    add_numbered_tweets(project, 1)
    packet_path = vote_in_packet(distribute_packets(project, "A,B")["A"])
    project.merge(packet_path)
    execute_sql(project.path, "UPDATE annotators SET uuid = randomblob(16)")
    assert not project.merge(packet_path).has_new_entries
    assert project.annotators() == ("A", "B")


def test_restore_keeps_and_reports_retired_round_and_left_out_annotator(project):
    add_numbered_tweets(project, 2)
    project.merge(list(map(vote_in_packet, distribute_packets(project, "A,B").values())))
    backup = project.back_up()
    project.retire_round()
    project.vote("1", "negative", annotator="A")
    project.vote("1", "neutral", annotator="B")
    project.leave_out("B")
    project.freeze("final")
    report = Project.restore(project.path, backup.id)
    with Project.open(report.path) as restored:
        assert get_counted_votes(restored) == {("1", "A"): "negative"}
    assert "B is left out; Round 1 is retired." in report.summary
    assert 'not restored: the gold set "final"' in report.summary


DECISIONS = {
    "task quorum": lambda project: project.set_quorum(3),
    "round quorum": lambda project: project.set_round_quorum(1),
    "closed round": lambda project: project.close_round(),
    "counted in": lambda project: project.leave_out("Z", False),
    "excluded": lambda project: project.exclude(TweetFilter(ids=("2",)), "spam"),
    "included": lambda project: project.include(TweetFilter(ids=("5",))),
    "merged": lambda project: project.merge_labels("positive", "very positive"),
    "unmerged": lambda project: project.unmerge_label("very negative"),
    "renamed": lambda project: project.edit_label("positive", name="good", key="g"),
    "reassigned": lambda project: project.reassign("B", project.path.parent / "more", to=["C"]),
    "repeated round": lambda project: (
        project.close_round(),
        distribute_packets(project, "C,D,E", "again", again="Round 1"),
    ),
}


@pytest.mark.parametrize("decision", DECISIONS)
def test_later_decision_is_restored(project, decision):
    add_numbered_tweets(project, 4)
    project.merge(vote_in_packet(distribute_packets(project, "A,B")["A"]))
    add_numbered_tweets(project, 2)
    project.vote("6", "very negative", annotator="A")
    project.vote("6", "very negative", annotator="Z")
    project.leave_out("Z")
    project.exclude(TweetFilter(ids=("5",)), "spam")
    project.merge_labels("very negative", "negative")
    backup = project.back_up()
    DECISIONS[decision](project)
    path = Project.restore(project.path, backup.id).path
    for table in ("consensus", "exclusions", "labels", "assignments", "rounds", "picks"):
        query = f"SELECT * FROM {table}"
        assert execute_sql(path, query) == execute_sql(project.path, query), table
    assert Project.check(path).problems == ()


def test_older_copy_does_not_revert_backed_up_decisions(project):
    add_numbered_tweets(project, 1)
    project.vote("1", "positive", annotator="A")
    older_path = copy_to_sibling(project.path, "older.tsa")
    project.vote("1", "negative", annotator="B")
    project.leave_out("A")
    project.back_up()
    project.close()
    shutil.copyfile(older_path, project.path)
    report = Project.restore(project.path)
    assert "missing from study.tsa" in report.summary
    with Project.open(report.path) as restored:
        assert get_counted_votes(restored) == {("1", "B"): "negative"}


KILLED_JOB_SCRIPT = """
import os, sys
from tsa_desktop import Progress, Project

class KillingProgress(Progress):
    def start_stage(self, name, *rest):
        if name == "Checking the votes":
            os._exit(9)

getattr(Project, sys.argv[1])(sys.argv[2], progress=KillingProgress())
"""


@pytest.mark.parametrize("method_name", ["restore", "check"])
def test_killed_job_leaves_no_scratch_copy(
    project, isolated_home, tmp_path, monkeypatch, method_name
):
    add_numbered_tweets(project, 1)
    project.back_up()
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    assert (
        subprocess.run(
            [sys.executable, "-c", KILLED_JOB_SCRIPT, method_name, project.path]
        ).returncode
        == 9
    )
    assert list(temporary_directory.iterdir()) == []
    assert list(isolated_home.rglob("study.tsa"))
    Project.open(project.path).close()
    assert list(isolated_home.rglob("study.tsa")) == []


def test_scratch_directory_in_use_is_not_removed():
    with create_scratch_directory() as directory:
        remove_abandoned_scratch()
        assert directory.is_dir()
    assert not directory.parent.exists()
