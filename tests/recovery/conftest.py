"""Fixtures for the backup, erasure and recovery tests."""

import shutil
from zipfile import ZipFile

import pytest

from tests.formats.generate import get_archive_path
from tsa_desktop.store.migrations import MIGRATIONS


@pytest.fixture(autouse=True)
def isolated_home(tsa_home, tmp_path, monkeypatch):
    """A private TSA_HOME, so that each test sees only its own backups."""
    monkeypatch.setenv("TSA_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def populated_project_template(tmp_path_factory):
    with ZipFile(get_archive_path(max(MIGRATIONS))) as archive:
        return archive.extract("study.tsa", tmp_path_factory.mktemp("full"))


@pytest.fixture
def populated_path(populated_project_template, tmp_path):
    """The path of a project with rows in every table."""
    return shutil.copyfile(populated_project_template, tmp_path / "full.tsa")
