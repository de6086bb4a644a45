"""The POSIX permissions that a new file inherits from its source and the file that it replaces."""

import os
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE_MODE = 0o600
# FAT volumes report mode 777 for every file, which a copy on another volume must not inherit.
_INHERITED_BITS = 0o664


def inherit_permissions(temporary_path: Path, target: Path, source: Path | None) -> None:
    """Give `temporary_path` the mode and group of the existing `target`, or else of `source`.

    The mode grants no access that either file denies, except that the owner can write to a copy.
    `temporary_path` must have `PRIVATE_MODE`, which it keeps if `source` is missing or `chmod`
    fails.
    """
    with suppress(OSError):
        modes = []
        group_ids = []
        if target.exists():
            modes.append(stat.S_IMODE(target.stat().st_mode))
            group_ids.append(target.stat().st_gid)
        if source and source.exists():
            modes.append(source.stat().st_mode & _INHERITED_BITS | PRIVATE_MODE)
            group_ids.append(source.stat().st_gid)
        elif source or not modes:
            return
        mode = modes[0] & modes[-1]
        if temporary_path.stat().st_gid != group_ids[0] and hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(temporary_path, -1, group_ids[0])
        if set(group_ids) != {temporary_path.stat().st_gid}:
            # The group bits were meant for another group, so limit them to the bits for others.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        temporary_path.chmod(mode)
