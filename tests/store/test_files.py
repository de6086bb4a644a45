"""Creating, opening and migrating project files."""

import os
import sqlite3
from contextlib import closing

import pytest

from tests.helpers.projects import add_tweets
from tsa_desktop import Project, TsaError
from tsa_desktop.store.migrations import MIGRATIONS


def execute_script(path, script):
    """Execute the SQL `script` on `path` directly, as another program would."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_project_is_single_file_with_rollback_journal(tmp_path):
    with Project.create(tmp_path / "é #1%.tsa") as project:
        assert [path.name for path in tmp_path.iterdir()] == [project.path.name]
        assert [task.name for task in project.tasks()] == ["sentiment", "veracity"]
        with closing(sqlite3.connect(project.path)) as db:
            assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_atomic_write_deletes_only_abandoned_temporary_files(project, tmp_path):
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    abandoned_name = ".0123456789ab.part.csv"
    user_file_name = ".notes.part.csv"
    recent_name = ".ba9876543210.part.csv"
    for name in (abandoned_name, user_file_name, recent_name):
        (output_directory / name).touch()
    for name in (abandoned_name, user_file_name):
        os.utime(output_directory / name, (0, 0))
    project.save_copy(output_directory / "copy.tsa")
    assert {file.name for file in output_directory.iterdir()} == {
        user_file_name,
        recent_name,
        "copy.tsa",
    }


def test_create_rejects_existing_path(project):
    with pytest.raises(TsaError, match="exists already"):
        Project.create(project.path)


@pytest.mark.parametrize(
    ("script", "expected_message"),
    [
        (
            "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('tsa_desktop', 'x')",
            "newer",
        ),
        ("CREATE VIEW v AS SELECT 1", "triggers or views"),
        ("PRAGMA application_id=1", "not a TSA Desktop project"),
    ],
)
def test_open_rejects_unsafe_file_without_modifying_it(project, script, expected_message):
    execute_script(project.path, script)
    original_bytes = project.path.read_bytes()
    with pytest.raises(TsaError, match=expected_message):
        Project.open(project.path)
    assert project.path.read_bytes() == original_bytes


def test_open_rejects_foreign_and_missing_files(tmp_path):
    (tmp_path / "notes.tsa").write_text("id,text\n" * 100)
    with pytest.raises(TsaError, match="not a TSA Desktop project"):
        Project.open(tmp_path / "notes.tsa")
    with pytest.raises(TsaError, match="no file"):
        Project.open(tmp_path / "gone.tsa")
    assert not (tmp_path / "gone.tsa").exists()


def test_migration_saves_copy_and_keeps_votes(project, monkeypatch):
    add_tweets(project, ["hello"])
    project.vote("1", "neutral", annotator="Ana")
    monkeypatch.setitem(MIGRATIONS, "9999_notes", "CREATE TABLE notes (text TEXT);")
    with Project.open(project.path) as upgraded:
        assert upgraded.consensus("1").label == "neutral"
    monkeypatch.undo()
    with Project.open(f"{project.path}.before-upgrade") as backup:
        assert backup.status().votes == 1


def test_failed_migration_is_rolled_back(project, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, "9999_notes", "CREATE TABLE notes (a); CREATE TABLE meta (a);")
    with pytest.raises(sqlite3.OperationalError):
        Project.open(project.path)
    with closing(sqlite3.connect(project.path)) as db:
        assert not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'notes'").fetchall()
