"""A short run of the fuzzer over every reader."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_mutated_files_are_read_or_rejected_within_limits():
    """The fuzzer runs in a subprocess, since a process with Qt's threads cannot fork safely."""
    command = [sys.executable, "-m", "tests.fuzzing.run"]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    for reader in ("json", "parquet", "lexicon", "model", "packet-merged", "project"):
        assert re.search(
            rf"^{reader}: [1-9]\d* read, [1-9]\d* rejected, 0 failed", process.stdout, re.M
        )
