"""Fixtures shared by all tests."""

import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tests.helpers.markup_project import MARKUP_FILE_STEM, populate_markup_project
from tsa_desktop import Project
from tsa_desktop.cli.main import tsa as tsa_group

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def tsa_home(tmp_path_factory):
    """Redirect settings, logs and caches to a temporary directory."""
    os.environ["TSA_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def data_directory():
    """Return the directory of public datasets, or skip the test if it is missing."""
    directory = Path(os.environ.get("TSA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("public datasets not found; set TSA_DATA")
    return directory


@pytest.fixture(scope="session")
def blank_project_file(tmp_path_factory):
    """Return the path of an empty project that tests copy, to avoid repeating the migrations."""
    path = tmp_path_factory.mktemp("blank") / "blank.tsa"
    Project.create(path).close()
    return path


@pytest.fixture
def project(blank_project_file, tmp_path):
    """Yield an open, empty project in `tmp_path`."""
    with Project.open(shutil.copy(blank_project_file, tmp_path / "study.tsa")) as open_project:
        yield open_project


@pytest.fixture
def tsa():
    """Return a function that runs a command with `--json` and returns the parsed output.

    With `fails=True`, the function asserts that the command fails and returns stderr.
    """

    def run_command(*arguments, fails=False):
        command_line = [*map(str, arguments), "--json"]
        result = CliRunner().invoke(tsa_group, command_line, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout)

    return run_command


@pytest.fixture(scope="session")
def markup_project_paths(blank_project_file, tmp_path_factory):
    """Return the paths of a project full of markup, one of its packets, and a labelled file."""
    path = shutil.copy(
        blank_project_file, tmp_path_factory.mktemp("markup") / f"{MARKUP_FILE_STEM}.tsa"
    )
    with Project.open(path) as open_project:
        return open_project.path, *populate_markup_project(open_project)
