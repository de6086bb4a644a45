"""Fixtures that simulate a full disk and read-only files."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.gui.conftest import isolated_home as isolated_home
from tests.gui.conftest import select_files as select_files
from tests.gui.conftest import window as window
from tsa_desktop.store import connection
from tsa_desktop.store.connection import Store


class _SmallDisk:
    """A directory on a real file system of a few MiB."""

    def __init__(self, directory):
        self.directory = directory

    def fill_space(self):
        with suppress(OSError), (self.directory / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))

    def free_space(self):
        (self.directory / "filler").unlink()


class _SimulatedDisk:
    """Simulates a full disk with SQLite's max_page_count, which fails a write in the same way."""

    def __init__(self, directory, monkeypatch):
        self.directory, self._is_full = directory, False
        directory.mkdir()

        def execute_with_limit(store, sql, *args, original=Store.execute):
            if sql == "BEGIN IMMEDIATE" and store.path.parent == directory:
                store.fetch_rows(f"PRAGMA max_page_count={1 if self._is_full else 10**9}")
            return original(store, sql, *args)

        monkeypatch.setattr(Store, "execute", execute_with_limit)

    def fill_space(self):
        self._is_full = True

    def free_space(self):
        self._is_full = False


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Yield a disk that can be filled: a real one, such as a tmpfs, if TSA_SMALL_DISK names it."""
    if mount_point := os.environ.get("TSA_SMALL_DISK"):
        assert shutil.disk_usage(mount_point).total < 2**27, (
            "TSA_SMALL_DISK must be smaller than 128 MiB"
        )
        with TemporaryDirectory(dir=mount_point, ignore_cleanup_errors=True) as directory:
            yield _SmallDisk(Path(directory))
    else:
        yield _SimulatedDisk(tmp_path / "disk", monkeypatch)


@pytest.fixture
def make_read_only(monkeypatch):
    """Yield a function that makes a path read-only.

    Where permissions are not enforced, as for root, it patches `os.access` and SQLite's open mode.
    """
    paths = []

    def protect_path(path):
        paths.append(path)
        path.chmod(0o555)
        if path.is_dir() and os.name == "nt":
            pytest.skip("Windows ignores a directory's read-only attribute")
        if os.access(path, os.W_OK):
            original_access, original_build_uri = os.access, connection.build_sqlite_uri
            monkeypatch.setattr(
                os,
                "access",
                lambda candidate, *args, **kwargs: (
                    candidate != path and original_access(candidate, *args, **kwargs)
                ),
            )
            monkeypatch.setattr(
                connection,
                "build_sqlite_uri",
                lambda candidate, mode="rw": original_build_uri(
                    candidate, "ro" if path in (candidate, candidate.parent) else mode
                ),
            )

    yield protect_path
    for path in paths:
        path.chmod(0o755)
