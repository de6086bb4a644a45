"""Private scratch directories for working copies of a project, and removal of abandoned ones.

A killed process cannot remove its directory. Its lock is released, however, so any later process
can detect that the directory is abandoned.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from time import time

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.store.connection import build_sqlite_uri

_DIRECTORY_PREFIX = "tsa-scratch-"
_LOCK_NAME = "lock"
_CONTENT_NAME = "content"
_STARTUP_GRACE_SECONDS = 60


@contextmanager
def create_scratch_directory() -> Iterator[Path]:
    """Yield an empty directory that only this user can read, and remove it afterwards."""
    remove_abandoned_scratch()
    directory = _make_directory()
    try:
        with closing(sqlite3.connect(directory / _LOCK_NAME, isolation_level=None)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            (directory / _CONTENT_NAME).mkdir()
            yield directory / _CONTENT_NAME
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def remove_abandoned_scratch() -> None:
    """Remove the scratch directories of processes that no longer run."""
    for root in _list_roots():
        for directory in root.glob(f"{_DIRECTORY_PREFIX}*"):
            with suppress(OSError, sqlite3.Error):
                if _is_abandoned(directory):
                    shutil.rmtree(directory)


def _list_roots() -> Iterator[Path]:
    """Yield the user's cache directory, then the fallback for when that is not writable."""
    with suppress(OSError, TsaError):
        yield get_user_directory("cache")
    yield Path(gettempdir())


def _make_directory() -> Path:
    failures = []
    for root in _list_roots():
        try:
            return Path(mkdtemp(prefix=_DIRECTORY_PREFIX, dir=root))
        except OSError as error:
            failures.append(f"{root} ({error.strerror})")
    raise TsaError(
        f"No working directory could be created in {' or '.join(failures)}. Free some disk "
        "space, or set TSA_HOME to a writable directory. Nothing was changed."
    )


def _is_abandoned(directory: Path) -> bool:
    """Return whether the owner of `directory` is gone. Raise sqlite3.Error if it holds the lock."""
    if not (directory / _CONTENT_NAME).exists():
        # The owner may be about to acquire the lock.
        return time() - directory.stat().st_mtime > _STARTUP_GRACE_SECONDS
    with closing(
        sqlite3.connect(build_sqlite_uri(directory / _LOCK_NAME), uri=True, timeout=0)
    ) as lock:
        lock.execute("BEGIN EXCLUSIVE")
    return True
