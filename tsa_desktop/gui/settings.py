"""User interface settings that persist between runs."""

import json
from pathlib import Path

from PySide6.QtCore import QSettings

from tsa_desktop.domain.paths import get_user_directory

_MAX_RECENT_FILES = 8


def get_settings() -> QSettings:
    """Return the settings stored in the user's configuration directory."""
    return QSettings(str(get_user_directory("config") / "window.ini"), QSettings.Format.IniFormat)


def list_recent_files() -> list[Path]:
    """Return the recently opened files that still exist, most recent first."""
    paths = map(Path, json.loads(str(get_settings().value("recent", "[]"))))
    return [path for path in paths if path.is_file()]


def add_recent_file(path: Path) -> None:
    """Put `path` first in the list of recent files."""
    paths = dict.fromkeys(map(str, [path, *list_recent_files()]))
    get_settings().setValue("recent", json.dumps(list(paths)[:_MAX_RECENT_FILES]))


def get_dismissed_counts(project_path: Path) -> dict[str, int]:
    """Return the counts of missing results that the user last declined to compute for a project."""
    return _load_dismissed_counts().get(str(project_path), {})


def save_dismissed_counts(project_path: Path, missing_counts: dict[str, int]) -> None:
    """Store the `missing_counts` that the user dismissed, and forget deleted projects."""
    counts_by_path = {
        path: counts for path, counts in _load_dismissed_counts().items() if Path(path).is_file()
    }
    get_settings().setValue(
        "put-off", json.dumps(counts_by_path | {str(project_path): missing_counts})
    )


def _load_dismissed_counts() -> dict[str, dict[str, int]]:
    return dict(json.loads(str(get_settings().value("put-off", "{}"))))
