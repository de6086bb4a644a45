"""Creating, rotating and restoring backups."""

import random
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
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
from tests.helpers.projects import add_tweets, write_csv
from tsa_desktop import Cancelled, Progress, Project, TsaError
from tsa_desktop.domain.backups import Backup, select_retained_backups
from tsa_desktop.store.backups import archive, chunks, policy

RECOMPUTABLE_TABLES = {"scores", "predictions", "cross_predictions"}


def list_archives(home):
    return list(home.glob("data/backups/*"))


def backdate_archives(home):
    for archive_path in list_archives(home):
        execute_sql(archive_path, "UPDATE looked SET at = at - 3600")


def read_votes_from_file(path):
    with Project.open(path) as project:
        return get_counted_votes(project)


def test_restore_recovers_all_non_recomputable_rows(populated_path, tmp_path):
    with Project.open(populated_path) as project:
        project.back_up()
    original_path = populated_path.rename(tmp_path / "elsewhere.tsa")
    assert Project.restore(populated_path).path == populated_path
    tables_sql = (
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE '%sqlite%'"
    )
    for table in {name for (name,) in execute_sql(original_path, tables_sql)} - RECOMPUTABLE_TABLES:
        query = f"SELECT * FROM {table}"
        assert Counter(execute_sql(populated_path, query)) == Counter(
            execute_sql(original_path, query)
        ), table
    assert Project.check(populated_path).problems == ()


def test_restore_keeps_later_votes_tweets_tasks_and_rounds(project):
    add_numbered_tweets(project, 3)
    for tweet_id in "123":
        project.vote(tweet_id, "positive", annotator="Ana")
    backup = project.back_up()
    project.vote("1", "negative", annotator="Ana")
    project.undo(annotator="Ana")
    project.undo(annotator="Ana")
    project.vote("2", "neutral", annotator="Ana")
    project.rule("1", "neutral")
    add_numbered_tweets(project, 2)
    project.add_task("topic", ["food", "sport"])
    project.vote("5", "sport", annotator="Ben", task="topic")
    project.merge(vote_in_packet(distribute_packets(project, "Cai", size=2)["Cai"]))
    original_bytes = project.path.read_bytes()

    report = Project.restore(project.path, backup.id)
    assert project.path.read_bytes() == original_bytes
    assert report.path.name == "study-restored.tsa"
    with Project.open(report.path) as restored:
        assert get_counted_votes(restored) == get_counted_votes(project)
        assert ("3", "Ana") not in get_counted_votes(restored)
        assert get_counted_votes(restored, "topic") == {("5", "Ben"): "sport"}
        assert restored.consensus("1").state == "ruled"
        assert restored.rounds() == project.rounds()
    assert Project.check(report.path).problems == ()
    backup_only_report = Project.restore(project.path, backup.id, as_it_was=True)
    assert read_votes_from_file(backup_only_report.path) == {
        (tweet_id, "Ana"): "positive" for tweet_id in "123"
    }


def test_restore_keeps_votes_on_correct_tweets_when_pks_are_reused(project, tmp_path):
    header = ("id", "text", "label")
    first_path = write_csv(tmp_path / "a.csv", header, [("1", "first text", "positive")])
    project.import_files(first_path, label="label", voter="Ana")
    project.undo_import()
    second_path = write_csv(tmp_path / "b.csv", header, [("1", "second text", "negative")])
    project.import_files(second_path, label="label", voter="Ben")
    (backup,) = Project.backups(project.path)
    assert backup.reason == "before undoing an import"
    with Project.open(Project.restore(project.path).path) as restored:
        votes = get_counted_votes(restored).items()
        assert {
            (restored.tweet(tweet_id).tweet.text, annotator, label)
            for (tweet_id, annotator), label in votes
        } == {
            ("first text", "Ana", "positive"),
            ("second text", "Ben", "negative"),
        }


def test_restore_recovers_later_votes_from_unopenable_file(populated_path):
    with Project.open(populated_path) as project:
        project.back_up()
        project.vote("s020", "negative", annotator="Zed")
        expected = get_counted_votes(project)
    with populated_path.open("r+b") as file:
        file.write(bytes(4096))
    with pytest.raises(TsaError, match="tsa check"):
        Project.open(populated_path)
    with Project.open(Project.restore(populated_path).path) as restored:
        assert get_counted_votes(restored) == expected
        assert restored.model().name == "mood"


def test_restore_of_deleted_file_adds_votes_from_latest_backup(project):
    add_numbered_tweets(project, 2)
    old_backup = project.back_up()
    project.vote("1", "positive", annotator="Ana")
    project.back_up()
    project.close()
    project.path.unlink()
    assert read_votes_from_file(Project.restore(project.path, old_backup.id).path) == {
        ("1", "Ana"): "positive"
    }


def test_restore_of_moved_file_finds_backups_and_later_votes(project, tmp_path):
    add_numbered_tweets(project, 1)
    project.back_up()
    project.vote("1", "positive", annotator="Ana")
    project.close(back_up=False)
    assert Project.restore(project.path.rename(tmp_path / "moved.tsa")).newer == 1


def test_restore_rejects_existing_output_path(project):
    add_numbered_tweets(project, 1)
    project.back_up()
    with pytest.raises(TsaError, match="exists already"):
        Project.restore(project.path, out=project.path)


def test_restored_packet_can_be_merged(project):
    add_numbered_tweets(project, 30)
    packet_path = vote_in_packet(distribute_packets(project, "Ana")["Ana"])
    packet_path.unlink()
    Project.restore(packet_path)
    assert project.merge(packet_path).packets[0].votes == 30


def test_cli_backs_up_automatically_but_not_after_every_vote(tsa, isolated_home, tmp_path):
    path = tmp_path / "s.tsa"
    tsa("import", path, write_csv(tmp_path / "t.csv", ["id", "text"], [("1", "a"), ("2", "b")]))
    tsa("vote", path, "1", "positive")
    assert [backup["votes"] for backup in tsa("backups", path)["backups"]] == [0]
    backdate_archives(isolated_home)
    tsa("status", path)
    assert len(Project.backups(path)) == 1
    tsa("vote", path, "2", "positive")
    assert [backup["votes"] for backup in tsa("backups")["backups"]] == [2, 0]
    assert tsa("backup", path)["id"] == Project.backups(path)[0].id
    assert tsa("restore", path)["votes"] == 2
    assert "--yes" in tsa("delete-backups", path, fails=True)
    assert tsa("delete-backups", path, "--yes") == {"deleted": 2}
    assert list_archives(isolated_home) == []
    assert "no backup" in tsa("restore", path, fails=True)


def test_single_vote_skips_backup_of_large_file(tsa, project, monkeypatch):
    add_numbered_tweets(project, 1)
    monkeypatch.setattr(policy, "_SMALL_FILE_BYTES", 1000)
    tsa("vote", project.path, "1", "positive")
    assert Project.backups(project.path) == ()


def test_backup_allows_concurrent_votes_and_restarts_after_import(project):
    add_numbered_tweets(project, 5)
    steps = []

    class ConcurrentWriteProgress(Progress):
        def advance(self, count=1):
            with Project(project.path, timeout_seconds=0) as other:
                other.vote("1", ("positive", "negative")[len(steps) % 2], annotator="Ana")
                if len(steps) == 3:
                    add_tweets(other, ["concurrent tweet"])
                steps.append(other.close(back_up=False))

    backup = project.back_up(progress=ConcurrentWriteProgress())
    assert backup.tweets == 6
    assert Project.check(Project.restore(project.path, as_it_was=True).path).problems == ()


def test_cancelled_backup_is_not_stored(project):
    add_numbered_tweets(project, 1)
    poll_counter = iter(range(100))
    with pytest.raises(Cancelled):
        project.back_up(progress=Progress(cancelled=lambda: next(poll_counter) > 3))
    assert Project.backups() == ()
    assert project.back_up_if_due()


def test_backups_share_unchanged_chunks_and_retain_latest_ten(project, isolated_home):
    rng = random.Random(0)
    add_tweets(project, [rng.randbytes(100).hex() for _ in range(2000)])
    project.back_up()
    initial_size = list_archives(isolated_home)[0].stat().st_size
    for tweet_id in range(1, 15):
        project.vote(str(tweet_id), "neutral", annotator="Ana")
        project.back_up()
    assert [backup.votes for backup in Project.backups(project.path)] == list(range(14, 4, -1))
    assert list_archives(isolated_home)[0].stat().st_size < 1.2 * initial_size


def test_backup_directory_size_limit_evicts_oldest_archives(
    project, isolated_home, tmp_path, monkeypatch
):
    add_numbered_tweets(project, 1)
    project.back_up()
    archive_size = list_archives(isolated_home)[0].stat().st_size
    monkeypatch.setattr(archive, "MAX_TOTAL_BYTES", 3.5 * archive_size)
    for index in range(5):
        with Project.open(shutil.copy(project.path, tmp_path / f"{index}.tsa")) as other:
            other.back_up()
    assert {backup.file.name for backup in Project.backups()} == {"2.tsa", "3.tsa", "4.tsa"}


def test_retention_policy_prunes_old_backups_and_keeps_most_votes():
    start = datetime(2030, 1, 1, tzinfo=UTC)
    backups = []
    for hour in range(0, 91 * 24, 4):
        created_at = (start + timedelta(hours=hour)).isoformat()
        backups.insert(
            0, Backup(str(hour), Path(), created_at, "automatic", 1, hour == 100, "", None)
        )
        retained = select_retained_backups(backups)
        backups = [backup for backup in backups if backup in retained]
    ages = [(backups[0].local_time - backup.local_time).days for backup in backups]
    assert len(backups) <= 26
    assert backups[-1].id == "100"
    assert set(ages) >= {0, 1, 2, 3, 4, 5}
    assert any(42 <= age <= 56 for age in ages)


def test_corrupt_backup_is_rejected_and_repaired_by_next_backup(project, isolated_home):
    add_numbered_tweets(project, 1)
    project.back_up()
    (archive_path,) = list_archives(isolated_home)
    execute_sql(archive_path, "UPDATE pieces SET data = zeroblob(9)")
    with pytest.raises(TsaError, match="damaged or missing"):
        Project.restore(project.path)
    assert not project.path.with_name("study-restored.tsa").exists()
    project.back_up()
    assert Project.restore(project.path).tweets == 1
    archive_path.write_bytes(b"invalid" * 1000)
    assert Project.backups() == ()
    assert project.back_up().tweets == 1


def test_merge_succeeds_when_backup_directory_is_unwritable(project, isolated_home):
    add_numbered_tweets(project, 3)
    (isolated_home / "data").mkdir(parents=True, exist_ok=True)
    (isolated_home / "data" / "backups").touch()
    packet_path = distribute_packets(project, "Ana")["Ana"]
    assert (
        project.merge(
            vote_in_packet(packet_path, ids=read_packet_tweet_ids(packet_path))
        ).votes.after
        == 3
    )
    with pytest.raises(TsaError, match="could not be backed up"):
        project.back_up()


def test_restore_reports_models_too_large_to_back_up(populated_path, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_MODEL_BYTES", 0)
    with Project.open(populated_path) as project:
        project.back_up()
    report = Project.restore(populated_path, as_it_was=True)
    assert "must be trained again: words, mood, kinds, rumours" in report.summary
    with Project.open(report.path) as restored:
        assert restored.model().name == "starter"


def test_restore_keeps_labels_added_and_merged_after_backup(project):
    add_numbered_tweets(project, 1)
    backup = project.back_up()
    project.add_task("mood", ["glad", "happy", "sad"])
    project.vote("1", "glad", task="mood", annotator="Ana")
    project.merge_labels("glad", "happy", task="mood")
    with Project.open(Project.restore(project.path, backup.id).path) as restored:
        assert get_counted_votes(restored, "mood") == {("1", "Ana"): "happy"}
