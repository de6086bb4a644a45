"""Recovery copies of packets and displaced files, and checks of where a file is stored."""

import json
import os
from contextlib import closing, suppress
from hashlib import sha256
from itertools import count
from math import inf
from pathlib import Path
from tempfile import gettempdir
from time import time

from tsa_desktop.domain.errors import TsaError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.paths import get_user_directory
from tsa_desktop.domain.release import PACKET_SUFFIX
from tsa_desktop.io.overwrite_guard import check_output_path
from tsa_desktop.store import files, meta, queue
from tsa_desktop.store.connection import Store

# Directories, other than the system's temporary directory, where mail clients and archive tools put
# a file that is opened without being saved.
_TEMPORARY_DIRECTORY_NAMES = {
    *("Content.Outlook", "INetCache", "Olk", "Outlook Temp"),
    *("Mail Downloads", "thunderbird.tmp", ".cache"),
}
# The GUI offers a recovery copy and lists it in the recent files, so it is not deleted at once.
_RECOVERY_RETENTION_SECONDS = 30 * 24 * 3600


def is_writable(path: Path) -> bool:
    """Return whether `path` and its directory, where SQLite writes its journal, are writable."""
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def is_temporary(path: Path) -> bool:
    """Return whether `path` is in a temporary directory or a mail client's cache."""
    # Resolve both paths: the directory is a symlink on macOS and a short name on Windows.
    path = path.resolve()
    temporary_directory = Path(gettempdir()).resolve()
    has_temporary_name = not _TEMPORARY_DIRECTORY_NAMES.isdisjoint(path.parts)
    return has_temporary_name or path.is_relative_to(temporary_directory)


def is_recovery_copy(path: Path) -> bool:
    """Return whether `path` is in the directory that `save_recovery_copy` writes to."""
    return path.parent == _get_recovery_directory()


def save_recovery_copy(store: Store) -> Path:
    """Copy a deleted or replaced file from the open connection `store`, and return the new path.

    Such a file is readable only until the connection closes.
    """
    directory, path = _get_recovery_directory(), store.path
    try:
        directory.mkdir(exist_ok=True)
    except OSError as error:
        raise TsaError(
            f"The directory {directory} could not be created: {error.strerror}."
        ) from error
    existing_stems = {file.stem for file in directory.iterdir()}
    copy_path = directory / f"{make_unique_name(path.stem, existing_stems)}{path.suffix}"
    files.copy_store(store, copy_path)
    _delete_superseded_copies(store, modified_before=inf, excluded=copy_path)
    return copy_path


def prune_recovery_copies(store: Store) -> None:
    """Delete the recovery copies past the retention period whose work is all in `store`.

    Call it after backing up `store`, so that the work remains in two locations.
    """
    cutoff = time() - _RECOVERY_RETENTION_SECONDS
    _delete_superseded_copies(store, modified_before=cutoff, excluded=store.path)


def copy_without_upgrade(path: Path, target: Path) -> None:
    """Copy `path` to `target` unchanged, for a file that cannot be upgraded in place."""
    check_output_path(target)
    with closing(Store(path)) as store:
        files.copy_store(store, target)


def find_newer_packet_copy(store: Store) -> Path | None:
    """Record the path of `store`, and return the known copy with the most entries if it has more.

    This keeps an annotator from starting again from the blank packet.
    """
    known_paths = _read_known_paths(store)
    with (
        suppress(TsaError),
        files.write_file_atomically(_get_packet_directory(store) / "copies.json") as temporary_path,
    ):
        temporary_path.write_text(
            json.dumps(list(dict.fromkeys([*known_paths, str(store.path)]))), "utf-8"
        )
    packet_id = meta.get_value(store, "packet")
    candidate_paths = [
        *map(Path, known_paths),
        *_get_packet_directory(store).glob(f"*{PACKET_SUFFIX}"),
    ]
    entry_counts = {
        path: _count_packet_entries(path, packet_id)
        for path in candidate_paths
        if path != store.path
    }
    fullest_path = max(entry_counts, key=entry_counts.__getitem__, default=None)
    if fullest_path and entry_counts[fullest_path] > queue.count_entries(store):
        return fullest_path
    return None


def save_packet_copy(store: Store) -> None:
    """Copy the packet to the user data directory, since a mail client may delete the original."""
    directory, packet_id = _get_packet_directory(store), meta.get_value(store, "packet")
    stems = (store.path.stem + (f"-{number}" if number > 1 else "") for number in count(1))
    candidate_paths = (directory / f"{stem}{PACKET_SUFFIX}" for stem in stems)
    # An annotator who restarted from the blank packet must not overwrite their earlier work.
    copy_path = next(path for path in candidate_paths if files.can_overwrite(store, path))
    if copy_path == store.path:
        return
    if queue.count_entries(store) > _count_packet_entries(copy_path, packet_id):
        files.copy_store(store, copy_path)


def _delete_superseded_copies(store: Store, *, modified_before: float, excluded: Path) -> None:
    with suppress(OSError):
        for path in _get_recovery_directory().iterdir():
            if (
                not path.name.startswith(".")
                and not path.samefile(excluded)
                and path.stat().st_mtime < modified_before
                and files.is_superseded_by(path, store)
            ):
                path.unlink()


def _get_recovery_directory() -> Path:
    return get_user_directory("data") / "kept"


def _get_packet_directory(store: Store) -> Path:
    """Return the packet's data directory, named by a hash because the packet id is untrusted."""
    digest = sha256((meta.get_value(store, "packet") or "").encode()).hexdigest()[:16]
    directory = get_user_directory("data") / "packets" / digest
    # If this fails, a later write to the directory reports the error.
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory


def _read_known_paths(store: Store) -> list[str]:
    with suppress(OSError, ValueError):
        return list(json.loads((_get_packet_directory(store) / "copies.json").read_bytes()))
    return []


def _count_packet_entries(path: Path, packet_id: str | None) -> int:
    """Return the number of log entries in `path`, or 0 if it is unreadable or another packet."""
    with suppress(TsaError), closing(files.open_store(path, timeout_seconds=1)) as other_store:
        if meta.get_value(other_store, "packet") == packet_id:
            return queue.count_entries(other_store)
    return 0
