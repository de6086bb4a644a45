"""POSIX permissions of copies, backups and exports."""

import os
import stat
import sys

import pytest

from tests.helpers.annotators import add_numbered_tweets, distribute_packets, vote_in_packet
from tsa_desktop import Project
from tsa_desktop.project.gui_support import save_packet_copy
from tsa_desktop.store.files import write_file_atomically
from tsa_desktop.store.migrations import MIGRATIONS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o660, 0o644], ids=oct)
def test_copies_inherit_project_mode(project, tmp_path, monkeypatch, mode):
    add_numbered_tweets(project, 3)
    project.vote("1", "positive", annotator="Ana")
    project.path.chmod(mode)
    project.back_up()
    copies = [project.save_copy(tmp_path / "copy.tsa"), Project.restore(project.path).path]
    with copies[0].open("r+b") as file:
        file.write(bytes(100))
    copies.append(Project.check(copies[0]).rescue.path)
    monkeypatch.setitem(MIGRATIONS, "9999_notes", "CREATE TABLE notes (text TEXT);")
    Project.open(project.path).close()
    copies.append(tmp_path / "study.tsa.before-upgrade")
    assert list(map(get_mode, copies)) == [mode] * 4


def test_copies_of_deleted_project_are_private(project, isolated_home):
    add_numbered_tweets(project, 1)
    project.back_up()
    project.path.unlink()
    recovery_path = project.keep_displaced()
    (archive_path,) = isolated_home.rglob("*.tsabackups")
    restored_path = Project.restore(project.path).path
    assert list(map(get_mode, [recovery_path, archive_path, restored_path])) == [0o600] * 3


def test_packet_copy_inherits_packet_mode(project, isolated_home):
    add_numbered_tweets(project, 1)
    packet_path = vote_in_packet(distribute_packets(project, "A")["A"])
    packet_path.chmod(0o600)
    with Project.open(packet_path) as packet:
        save_packet_copy(packet)
    assert list(map(get_mode, isolated_home.rglob("*.tsapack"))) == [0o600]


def test_existing_data_directory_becomes_private(project, isolated_home):
    (isolated_home / "data").mkdir(parents=True)
    project.back_up()
    assert get_mode(isolated_home / "data") == 0o700


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
@pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
def test_export_keeps_mode_of_replaced_file(project, tmp_path, suffix, mode):
    add_numbered_tweets(project, 1)
    path = project.export(tmp_path / f"output{suffix}").path
    assert get_mode(path) == 0o644
    path.chmod(mode)
    assert get_mode(project.export(path).path) == mode


@pytest.mark.parametrize(("source_mode", "target_mode"), [(0o600, 0o644), (0o644, 0o600)])
def test_replaced_copy_gets_stricter_mode(project, tmp_path, source_mode, target_mode):
    project.save_copy(tmp_path / "copy.tsa").chmod(target_mode)
    project.path.chmod(source_mode)
    assert get_mode(project.save_copy(tmp_path / "copy.tsa")) == 0o600


def test_temporary_file_is_private_while_written(project, tmp_path):
    with write_file_atomically(tmp_path / "copy.tsa", source=project.path) as temporary_path:
        assert get_mode(temporary_path) == 0o600


def test_copy_of_read_only_project_is_writable(project, tmp_path):
    project.path.chmod(0o400)
    assert get_mode(project.save_copy(tmp_path / "copy.tsa")) == 0o600


def test_group_access_is_not_granted_to_another_group(project, tmp_path, monkeypatch):
    group_id = project.path.stat().st_gid + 1
    try:
        os.chown(project.path, -1, group_id)
    except OSError:
        pytest.skip("this user cannot change a file's group")
    project.path.chmod(0o640)
    assert project.save_copy(tmp_path / "first.tsa").stat().st_gid == group_id
    monkeypatch.delattr(os, "chown")
    assert get_mode(project.save_copy(tmp_path / "second.tsa")) == 0o600
