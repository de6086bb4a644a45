"""Every file that the app writes must reopen and pass the integrity check."""

import json
import math

import numpy as np
import pytest

from tests.helpers.annotators import (
    add_numbered_tweets,
    distribute_packets,
    execute_sql,
    get_counted_votes,
    vote_in_packet,
)
from tests.helpers.projects import add_tweets, cast_votes, write_csv
from tsa_desktop import Project, TsaError, TweetFilter
from tsa_desktop.domain.tasks import Label


def assert_valid_files(*paths):
    for path in paths:
        Project.open(path).close()
        assert Project.check(path, rescue=False).problems == ()


def test_project_is_valid_with_unusual_dates_fields_and_texts(project, tmp_path):
    dates = ["0001-01-01", "9999-12-31T23:59:59", "2020-10-01T10:00+23:59", "2020-W10-1", "00000"]
    fields = [None, 7, 1e308, True, {"a": [1]}, "\0", '"\\', "\ud83d"]
    texts = ["12", "\0", "very very extremely awful!!!!!!" * 9, "not the best ever :) (!)"]
    rows = (
        {
            "id": index,
            "text": texts[index % 4] + "x" * index,
            "date": dates[index % 5],
            "": 1,
            'a"b': fields[index % 8],
        }
        for index in range(40)
    )
    (tmp_path / "odd.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    project.import_files(tmp_path / "odd.jsonl")
    project.score()
    assert project.status().scored == 40
    assert_valid_files(project.path, *distribute_packets(project, "007", fields=('a"b',)).values())


def test_project_is_valid_after_each_round_operation(project):
    add_tweets(project, [f"tweet {index % 9}" for index in range(12)])
    project.add_task("1", ["2", "3.0", "4e4"])
    for tweet_id in "123":
        project.rule(tweet_id, "neutral")
    packets = distribute_packets(project, "A,B", tasks=("sentiment",), practice=1, checks=1)
    project.merge([vote_in_packet(packets["A"])])
    for operation in (
        lambda: project.merge_labels("positive", "very positive"),
        lambda: project.exclude(TweetFilter(ids=("1", "4"))),
        lambda: project.reassign("B", project.path.parent / "more", to=["C"]),
        lambda: project.write_packet_again("A", project.path.parent / "again"),
        lambda: project.set_round_quorum(1),
        project.close_round,
        lambda: project.delete_task("1"),
        lambda: project.erase_annotator("A"),
        project.retire_round,
        lambda: project.erase_tweets(TweetFilter(search="tweet")),
    ):
        operation()
        assert_valid_files(project.path)
    assert_valid_files(*project.path.parent.glob("*/*.tsapack"))


def test_project_is_valid_after_undoing_custom_task_import(project, tmp_path):
    rows = [(1, "one", "x"), (2, "two", "y")]
    project.add_task("topic", ["x", "y"])
    source_path = write_csv(tmp_path / "in.csv", ["id", "text", "Ana"], rows)
    project.import_files(source_path, label="Ana", task="topic")
    project.undo_import()
    assert_valid_files(project.path)


def test_numpy_quorum_is_stored_as_number(project):
    project.set_quorum(np.int64(3))
    add_numbered_tweets(project, 2)
    distribute_packets(project)
    project.set_round_quorum(np.int64(2))
    assert (project.task().quorum, project.rounds()[0].quorum) == (3, 2)
    assert_valid_files(project.path)


@pytest.mark.parametrize(
    "operation",
    [
        lambda project: project.set_quorum(1.5),
        lambda project: project.set_round_quorum(1.5),
        lambda project: distribute_packets(project, directory_name="other", votes=1.5),
        lambda project: project.add_task("t", [Label("a", "1", "#000000", math.inf), "b"]),
        lambda project: project.add_task("t", [Label("a", "1", "#000000", "low"), "b"]),
    ],
)
def test_invalid_quorum_or_label_value_is_rejected(project, operation):
    add_numbered_tweets(project, 2)
    distribute_packets(project)
    with pytest.raises(TsaError, match="number"):
        operation(project)
    assert_valid_files(project.path)


def test_numpy_label_value_is_stored_as_number(project):
    labels = [Label("a", "1", "#000000", np.float32(0.5)), "b"]
    task = project.add_task("t", labels, ordered=np.True_)
    assert task.labels[0].value == 0.5
    assert_valid_files(project.path)


def test_fractional_quorum_from_earlier_release_can_be_corrected(project):
    add_numbered_tweets(project, 1)
    cast_votes(project, "1", positive=2)
    for table in ("tasks", "consensus"):
        execute_sql(project.path, f"UPDATE {table} SET quorum = 1.5")
    with Project.open(project.path) as reopened:
        assert reopened.set_quorum(2).settled == 1


def test_restored_task_can_exceed_label_limit(project):
    add_numbered_tweets(project, 1)
    project.add_task("wide", [f"l{index}" for index in range(20)])
    backup = project.back_up()
    project.merge_labels("l0", "l1", task="wide")
    project.add_label("late", task="wide")
    project.vote("1", "late", task="wide", annotator="Ana")
    restored_path = Project.restore(project.path, backup.id).path
    assert_valid_files(restored_path)
    with Project.open(restored_path) as restored:
        assert get_counted_votes(restored, "wide") == {("1", "Ana"): "late"}
