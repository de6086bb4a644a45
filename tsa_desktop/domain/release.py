"""The application's name, version, file suffixes and bundled resources."""

from pathlib import Path
from typing import Literal

APP_NAME = "TSA Desktop"
__version__ = "0.2.0"
PROJECT_SUFFIX, PACKET_SUFFIX = ".tsa", ".tsapack"


def get_resource_directory(name: Literal["resources", "models", "docs"]) -> Path:
    """Return the bundled directory `name`.

    It is inside the package in a wheel or executable, and next to the package in a checkout.
    """
    package_directory = Path(__file__).resolve().parents[1]
    packaged_path = package_directory / name
    return packaged_path if packaged_path.is_dir() else package_directory.parent / name
