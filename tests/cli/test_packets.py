"""Tests for the round, packet and merge commands."""

from click.testing import CliRunner

from tests.helpers.annotators import add_numbered_tweets, read_packet_tweet_ids
from tsa_desktop.cli.main import tsa as tsa_group


def test_packet_commands_distribute_merge_and_manage_round(project, tsa, tmp_path):
    add_numbered_tweets(project, 20)
    output_directory = tmp_path / "new" / "directory"
    distribution = tsa(
        "packets",
        project.path,
        "--annotators",
        "A, B,C",
        "--votes",
        2,
        "--size",
        6,
        "--out",
        output_directory,
    )
    assert [assignment["tweets"] for assignment in distribution["shares"]] == [4, 4, 4]
    for name in "AB":
        for tweet_id in read_packet_tweet_ids(output_directory / f"{name}.tsapack"):
            tsa("vote", output_directory / f"{name}.tsapack", tweet_id, "positive")
    assert tsa("merge", project.path, output_directory, "--preview")["votes"] == {
        "before": 0,
        "after": 8,
    }
    assert project.status().votes == 0
    assert tsa("merge", project.path, *output_directory.iterdir())["settled"]["after"] == 2
    assert tsa("rounds", project.path)["rounds"][0]["waiting"] == 4
    assignment = tsa("resend", project.path, "C", "--out", output_directory, "--excel")
    assert assignment["files"][1].endswith("-2.xlsx")
    assert tsa("reassign", project.path, "C", "--to", "D", "--out", output_directory)["moved"] == 4
    assert tsa("round", project.path, "--quorum", 1)["waiting"] == 0
    for flag, expected_state in (
        ("--close", "closed"),
        ("--retire", "retired"),
        ("--reopen", "open"),
    ):
        assert tsa("round", project.path, "1", flag)["state"] == expected_state
    assert "Pass one of" in tsa("round", project.path, fails=True)


def test_packets_accepts_multiple_tasks_filters_and_preview(project, tsa, tmp_path):
    add_numbered_tweets(project, 5)
    arguments = ("packets", project.path, "--annotators", "A", "--out", tmp_path / "out")
    arguments += ("--task", "veracity", "--task", "sentiment", "--search", "3")
    assert tsa(*arguments, "--preview")["draw"]["tweets"] == 1
    assert not (tmp_path / "out").exists()
    tsa(*arguments)
    assert list(project.rounds()[0].guidelines) == ["veracity", "sentiment"]


def test_packet_commands_print_text_reports(project, tmp_path):
    add_numbered_tweets(project, 3)

    def run_text_command(command, *arguments):
        return (
            CliRunner().invoke(tsa_group, [command, *map(str, (project.path, *arguments))]).output
        )

    assert "No rounds yet" in run_text_command("rounds")
    assert "Round 1: 3 tweets, 2 votes each" in run_text_command(
        "packets", "--annotators=A,B", "--out", tmp_path
    )
    assert "nothing new" in run_text_command("merge", tmp_path / "A.tsapack")
    assert "3 waiting for votes" in run_text_command("rounds")
