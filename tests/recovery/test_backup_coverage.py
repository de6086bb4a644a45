"""Backups precede every deletion, and recovery copies are pruned without losing votes."""

import os
import shutil

import pytest

from tests.helpers.annotators import add_numbered_tweets, execute_sql
from tsa_desktop import Project, TsaError, TweetFilter

DELETIONS = {
    "import": lambda project: project.undo_import(),
    "annotator": lambda project: project.erase_annotator(project.annotators()[0]),
    "tweets": lambda project: project.erase_tweets(TweetFilter(batch=1)),
    "model": lambda project: project.delete_model("mood"),
    "gold set": lambda project: project.delete_gold("first"),
    "lexicon": lambda project: project.delete_lexicon("campus"),
    "comparison": lambda project: project.delete_comparison("comparison"),
    "topics": lambda project: project.delete_topics(1),
    "groups": lambda project: project.delete_groups("subjects"),
    "claims": lambda project: project.remove_claims("checks.csv"),
    "task": lambda project: project.delete_task("kind"),
}


def block_directory(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("a file where a directory is expected")


@pytest.mark.parametrize("deletion", DELETIONS)
@pytest.mark.parametrize("directory", ["data", "data/backups"])
def test_deletion_is_aborted_when_backup_fails(populated_path, isolated_home, deletion, directory):
    block_directory(isolated_home / directory)
    with Project.open(populated_path) as project:
        expected = populated_path.read_bytes()
        with pytest.raises(TsaError, match=r"nothing was deleted.*could not be backed up"):
            DELETIONS[deletion](project)
    assert populated_path.read_bytes() == expected


def test_failed_automatic_backup_is_logged(project, isolated_home, caplog):
    block_directory(isolated_home / "data" / "backups")
    add_numbered_tweets(project, 1)
    project.close()
    assert "study.tsa could not be backed up" in caplog.text


def test_sample_project_votes_are_backed_up(project):
    add_numbered_tweets(project, 1)
    execute_sql(project.path, "INSERT INTO meta VALUES ('sample', 'yes')")
    assert project.is_sample
    project.vote("1", "positive", annotator="Ana")
    project.close()
    assert [backup.votes for backup in Project.backups(project.path)] == [1]


def create_recovery_copy(source_path, tweet_ids, directory):
    """Vote in a copy of `source_path`, delete it while it is open, and return its recovery copy."""
    with Project.open(shutil.copy(source_path, directory / "open.tsa")) as project:
        for tweet_id in tweet_ids:
            project.vote(tweet_id, "positive", annotator="Ana")
        project.path.unlink()
        return project.keep_displaced()


def test_recovery_copy_replaces_only_superseded_copies(project, tmp_path):
    add_numbered_tweets(project, 3)
    first_path = create_recovery_copy(project.path, "1", tmp_path)
    diverged_path = create_recovery_copy(project.path, "2", tmp_path)
    corrupt_path = first_path.with_name("damaged.tsa")
    corrupt_path.write_bytes(first_path.read_bytes()[:-1])
    latest_path = create_recovery_copy(first_path, "3", tmp_path)
    assert set(first_path.parent.iterdir()) == {diverged_path, corrupt_path, latest_path}
    assert execute_sql(latest_path, "SELECT count(*) FROM votes") == [(2,)]


@pytest.mark.parametrize(
    ("tweet_ids", "is_old", "expected_to_exist"),
    [("", True, False), ("", False, True), ("1", True, True)],
)
def test_backup_prunes_old_recovery_copies_without_unique_votes(
    project, tmp_path, tweet_ids, is_old, expected_to_exist
):
    add_numbered_tweets(project, 1)
    recovery_path = create_recovery_copy(project.path, tweet_ids, tmp_path)
    if is_old:
        os.utime(recovery_path, (0, 0))
    project.back_up()
    assert recovery_path.exists() == expected_to_exist
