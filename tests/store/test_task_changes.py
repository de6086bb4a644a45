"""Editing tasks, labels and guidelines."""

from dataclasses import replace

import pytest

from tests.helpers.projects import add_tweets, cast_votes
from tsa_desktop import Plan, Project, TsaError
from tsa_desktop.project.gui_support import get_merged_labels


@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [(["yes"], "2 to 20"), ([f"l{n}" for n in range(21)], "2 to 20"), (["Yes", "yes"], "twice")],
)
def test_add_task_rejects_invalid_label_set(project, labels, expected_message):
    with pytest.raises(TsaError, match=expected_message):
        project.add_task("stance", labels)
    assert len(project.tasks()) == 2


@pytest.mark.parametrize(
    "changes", [{"name": "neutral"}, {"name": " "}, {"key": "3"}, {"key": "s"}, {"colour": "blue"}]
)
def test_invalid_label_edit_leaves_task_unchanged(project, changes):
    original_task = project.task()
    with pytest.raises(TsaError):
        project.edit_label("positive", **changes)
    assert project.task() == original_task


def test_renamed_label_keeps_votes_and_original_name(project):
    add_tweets(project, ["a"])
    cast_votes(project, "1", positive=2)
    task = project.edit_label("positive", name="Good", key="G", colour="#00aa00")
    assert project.consensus("1").label == "Good"
    assert (
        task.find_label_by_origin("positive")
        == task.get_label("positive")
        == task.get_label("good")
    )
    assert task.get_label("good").key == "g"


def test_new_label_does_not_reuse_origin_of_renamed_label(project):
    project.edit_label("positive", name="good")
    task = project.add_label("positive")
    assert task.find_label_by_origin("positive").name == "good"
    assert task.get_label("positive") == task.labels[-1]


def test_merge_labels_pools_votes_and_rulings_reversibly(project):
    add_tweets(project, ["a", "b"])
    cast_votes(project, "1", very_positive=2, positive=2, neutral=1)
    project.rule("2", "very positive")
    project.merge_labels("very positive", "positive")
    assert [project.consensus(tweet_id).label for tweet_id in "12"] == ["positive", "positive"]
    project.merge_labels("positive", "neutral")
    assert project.case("1").tally["neutral"] == 5
    assert get_merged_labels(project) == {"positive": "neutral", "very positive": "neutral"}
    project.unmerge_label("very positive")
    task = project.unmerge_label("positive")
    assert task.label_names[2:] == ("neutral", "positive", "very positive")
    assert project.consensus("1").disputed


def test_merge_labels_rejects_last_two_labels(project):
    project.add_task("spam", ["yes", "no"])
    with pytest.raises(TsaError, match="2 to 20"):
        project.merge_labels("yes", "no", task="spam")


def test_packet_created_before_label_edits_merges(project, tmp_path):
    add_tweets(project, ["a", "b"])
    project.hand_out(Plan(("Ana",)), tmp_path)
    with Project.open(tmp_path / "Ana.tsapack") as packet:
        packet.vote("1", "very positive")
        packet.vote("2", "negative")
    project.merge_labels("very positive", "positive")
    project.edit_label("positive", name="good")
    project.edit_label("negative", name="positive")
    project.merge(tmp_path / "Ana.tsapack")
    assert [project.consensus(tweet_id).label for tweet_id in "12"] == ["good", "positive"]


def test_labels_and_tasks_can_be_removed_only_while_unused(project):
    task = project.add_task("stance", ["for", "against", "none", "spare"])
    task = project.save_task(replace(task, labels=task.labels[2::-1], ordered=True))
    assert (task.label_names, task.ordered) == (("none", "against", "for"), True)
    add_tweets(project, ["a"])
    cast_votes(project, "1", task="stance", against=1)
    with pytest.raises(TsaError, match="Merge it"):
        project.save_task(replace(task, labels=task.labels[1:]))
    for name in ("stance", "veracity"):
        with pytest.raises(TsaError, match="cannot be deleted"):
            project.delete_task(name)
    project.delete_task(project.add_task("spare", ["a", "b"]).name)
    assert [task.name for task in project.tasks()] == ["sentiment", "veracity", "stance"]


def test_guidelines_keep_every_version(project):
    initial_text = project.task().guidelines
    for text in ("Second.", "Second.\n", "Third."):
        project.set_guidelines(text)
    versions = [(guidelines.version, guidelines.text) for guidelines in project.guidelines()]
    assert versions == [(1, initial_text), (2, "Second."), (3, "Third.")]
    assert project.task().guidelines_version == 3
