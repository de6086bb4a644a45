"""The run.py launcher, copied to a temporary directory."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform == "win32", reason="requires a symbolic link to /bin/false")
def test_environment_from_other_python_version_is_replaced(tmp_path):
    shutil.copy(ROOT / "run.py", tmp_path)
    required_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    (tmp_path / ".python-version").write_text(required_version)
    python = tmp_path / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.symlink_to(shutil.which("false"))
    runpy.run_path(str(tmp_path / "run.py"))["create_virtualenv"]()
    assert subprocess.check_output([python, "-V"], text=True).startswith(
        f"Python {required_version}."
    )
