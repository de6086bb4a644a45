"""Tests for the agreement, ruling, gold set and task commands."""

import pytest
from click.testing import CliRunner

from tests.helpers.projects import add_tweets, cast_votes
from tsa_desktop.cli.main import tsa as tsa_group


@pytest.fixture
def project_path(project):
    """Return a project with two unanimous tweets, one tied tweet and one off-topic tweet."""
    add_tweets(project, ["good", "bad", "unclear \x1b[2J", "spam"])
    cast_votes(project, "1", positive=3)
    cast_votes(project, "2", negative=3)
    cast_votes(project, "3", positive=1, neutral=1, negative=1)
    project.mark_off_topic("4", annotator="rater1")
    return project.path


def test_gold_commands_turn_votes_into_exported_gold_set(tsa, project_path, tmp_path):
    assert tsa("quorum", project_path, 3)["quorum"] == 3
    agreement = tsa("agreement", project_path)
    assert (agreement["settled"], agreement["disputed"]) == (2, 1)
    # Observed agreement is 2/3, and chance agreement is (16 + 16 + 1) / 81.
    assert agreement["fleiss_kappa"] == pytest.approx((2 / 3 - 33 / 81) / (1 - 33 / 81))
    assert tsa("gold", project_path, "--name", "first")["size"] == 2
    assert [case["tweet"]["id"] for case in tsa("rulings", project_path)["cases"]] == ["3", "4"]
    assert tsa("rule", project_path, 3, "negative", "--note", "ironic")["state"] == "ruled"
    assert tsa("off-topic", project_path, "--exclude", 1) == {"excluded": 1}
    assert tsa("gold", project_path, "--name", "second", "--rule", "plurality")["size"] == 3
    assert tsa("gold-compare", project_path, "first", "second")["added"] == 1
    assert tsa("gold-export", project_path, tmp_path / "gold.csv")["name"] == "second"
    tsa("gold-delete", project_path, "first")
    assert [gold_set["name"] for gold_set in tsa("gold-sets", project_path)["gold_sets"]] == [
        "second"
    ]
    assert tsa("leave-out", project_path, "rater1")["left_out"]
    assert tsa("annotators", project_path)["annotators"][0]["left_out"]


def test_task_commands_create_edit_and_delete_task(tsa, project_path, tmp_path):
    (guidelines_path := tmp_path / "guide.md").write_text(
        "Judge the stance – not the tone.", "utf-8-sig"
    )
    task_args = "--task", "stance"
    tsa("task-add", project_path, "Stance", "for", "against", "--guidelines", guidelines_path)
    tsa("label-add", project_path, "unsure", *task_args)
    tsa("label-edit", project_path, "for", "--name", "favour", "--key", "y", *task_args)
    task = tsa("task-edit", project_path, "against", "unsure", "favour", "--ordered", *task_args)
    keys = [(label["name"], label["key"]) for label in task["labels"]]
    assert (keys, task["ordered"]) == ([("against", "2"), ("unsure", "3"), ("favour", "y")], True)
    assert len(tsa("label-merge", project_path, "unsure", "against", *task_args)["labels"]) == 2
    assert len(tsa("label-unmerge", project_path, "unsure", *task_args)["labels"]) == 3
    assert tsa("guidelines", project_path, *task_args)["text"] == "Judge the stance – not the tone."
    tsa("task-delete", project_path, "stance")
    assert len(tsa("tasks", project_path)["tasks"]) == 2


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["quorum", 0], "between 1 and"),
        (["rule", 1], "either a label or --withdraw"),
        (["rule", 9, "positive"], 'no tweet with the id "9"'),
        (["rule", 1, "postive"], "not a sentiment label"),
        (["leave-out", "Zoe"], "rater1, rater2"),
        (["gold-export", "out.csv"], "Freeze one first"),
        (["guidelines", "--set", "missing.md"], "cannot be read"),
        (["guidelines", "--version", 4], "The latest is 1"),
    ],
)
def test_invalid_input_reports_cause(tsa, project_path, arguments, expected_message):
    assert expected_message in tsa(arguments[0], project_path, *arguments[1:], fails=True)


@pytest.mark.parametrize("task", ["sentiment", "veracity"])
@pytest.mark.parametrize(
    "command_line",
    ["agreement --pairs", "annotators", "rulings", "off-topic", "gold-preview --rule median"],
)
def test_text_reports_print_without_escape_sequences_with_or_without_votes(
    project_path, command_line, task
):
    command, *options = command_line.split()
    result = CliRunner().invoke(
        tsa_group, [command, str(project_path), "--task", task, *options], color=True
    )
    assert result.exit_code == 0, result.output
    assert result.output.strip()
    assert "\x1b" not in result.output
