"""Crash safety: operations killed at random times leave a consistent file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork")


@pytest.fixture(scope="module")
def kill_report():
    """Run the kill runner in a subprocess, since this threaded process cannot fork safely."""
    command = [sys.executable, "-m", "tests.faults.kill_runner", "--kills", "35"]
    process = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, check=False
    )
    assert process.stdout, process.stderr.decode()
    return json.loads(process.stdout)


def test_kills_lose_no_votes_and_leave_no_partial_changes(kill_report):
    operations = kill_report["operations"].values()
    assert [(outcome["kills"], outcome["faults"]) for outcome in operations] == [(5, [])] * 7


def test_some_kills_interrupt_open_transaction(kill_report):
    assert sum(outcome["in a transaction"] for outcome in kill_report["operations"].values()) > 0


def test_injected_faults_are_detected(kill_report):
    assert [len(outcome["faults"]) for outcome in kill_report["injected"].values()] == [1] * 4
