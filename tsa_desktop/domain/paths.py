"""Per-user directories and portable file names."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from tsa_desktop.domain.formatting import sanitize_text

_UNSAFE_CHARACTER_PATTERN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]')
_WINDOWS_DEVICE_PATTERN = re.compile(
    r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE
)
# At four bytes per character, a stem still fits the 255-byte file name limit.
_MAX_STEM_LENGTH = 50


def get_user_directory(kind: Literal["config", "data", "cache", "log"]) -> Path:
    """Return the user's directory for `kind`, creating it if necessary.

    This is the platform's standard directory, or a subdirectory of `TSA_HOME` if that is set.
    """
    # Imported lazily: most commands need no user directory, and the import slows start-up.
    from platformdirs import PlatformDirs

    home = os.environ.get("TSA_HOME")
    platform_path = getattr(PlatformDirs("tsa-desktop", appauthor=False), f"user_{kind}_path")
    directory = Path(home, kind) if home else Path(platform_path)
    # Caches, logs and copies hold text from private projects, so only the owner has access.
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (mode := directory.stat().st_mode) & 0o077:
        with suppress(OSError):
            directory.chmod(mode & 0o700)
    return directory


def sanitize_file_stem(name: str) -> str:
    """Convert `name` to a file stem that is valid and not hidden on Windows, macOS and Linux."""
    stem = _UNSAFE_CHARACTER_PATTERN.sub("_", sanitize_text(name))[:_MAX_STEM_LENGTH].strip(". ")
    return f"_{stem}" if not stem or _WINDOWS_DEVICE_PATTERN.match(stem) else stem
