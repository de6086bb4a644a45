"""Kill real operations at random times, and verify the files that they leave.

    python -m tests.faults.kill_runner --kills 1000

Each run is forked from this process, which has already imported the libraries, so a kill is cheap.
Half of the kills are spread over the whole operation. The others come just after a commit or a
file's final fsync has started, since those are a small fraction of the run time. A run that
finishes before its kill is not counted.
"""

import argparse
import json
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import closing, nullcontext
from itertools import pairwise
from pathlib import Path
from random import Random
from unittest.mock import patch
from zipfile import BadZipFile

from tests.faults.operations import OPERATIONS, PROJECT_FILE_NAME, create_labelled_project
from tsa_desktop import Project, TsaError
from tsa_desktop.store.connection import Store
from tsa_desktop.store.session_journal import SessionJournal

# A journal starts with these bytes once it is synced, after which the database may be partly
# written.
_HOT_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_MAX_COMMIT_DELAY_SECONDS = 0.02


def _begin_without_commit(journal, **options):
    if not journal._store.db.in_transaction:
        journal._store.execute("BEGIN IMMEDIATE")
    return nullcontext()


def _patch_pragma(pragma):
    def init_with_pragma(store, *args, original=Store.__init__, **kwargs):
        original(store, *args, **kwargs)
        store.fetch_rows(f"PRAGMA {pragma}")

    return patch.object(Store, "__init__", init_with_pragma)


# Faults to inject, each with the operation in which it must be detected.
INJECTED_FAULTS = {
    "no commit": (
        "voting",
        patch.object(SessionJournal, "begin_recorded_write", _begin_without_commit),
    ),
    "no journal": ("import", _patch_pragma("journal_mode=OFF")),
    "no transaction": (
        "merge",
        patch.object(Store, "_begin_transaction", lambda *_: nullcontext()),
    ),
    "non-atomic write": (
        "export",
        patch("tsa_desktop.io.writers.write_file_atomically", nullcontext),
    ),
}


def _run_child(operation, directory, pipe):
    def send_event(kind, value=None):
        os.write(pipe, json.dumps([kind, value]).encode() + b"\n")

    def execute_and_report(store, sql, *args, original=Store.execute):
        if sql == "COMMIT" and Path(f"{store.path}-journal").exists():
            send_event("commit")
        return 0 if sql.startswith("PRAGMA cache_size") else original(store, sql, *args)

    def fsync_and_report(descriptor, original=os.fsync):
        send_event("commit")
        original(descriptor)

    try:
        signal.alarm(120)
        Store.execute, os.fsync = execute_and_report, fsync_and_report
        # A small cache makes small data spill to the file before the commit, as large data does.
        _patch_pragma("cache_size=20").start()
        send_event("started")
        operation.run(directory, lambda value: send_event("saved", value))
        send_event("done")
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _fork_and_kill(operation, directory, commit_number=0, delay_seconds=None):
    """Run `operation` in a child process, and return its (kind, value, time) events.

    Unless `delay_seconds` is None, kill it that long after commit `commit_number` starts (0: after
    the run starts).
    """
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(operation.template_directory, directory)
    read_fd, write_fd = os.pipe()
    if not (child_pid := os.fork()):
        _run_child(operation, directory, write_fd)
    os.close(write_fd)
    events, commit_count = [], 0
    with os.fdopen(read_fd) as lines:
        for kind, value in map(json.loads, lines):
            events.append((kind, value, time.monotonic()))
            commit_count += kind == "commit"
            if delay_seconds is not None and commit_count == commit_number:
                time.sleep(delay_seconds)
                os.kill(child_pid, signal.SIGKILL)
                delay_seconds = None
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    assert events[-1][0] == "done" or exit_code == -signal.SIGKILL, (
        "the operation failed before it was killed"
    )
    return events


def _verify_recovery(operation, directory, events, counts):
    journal = directory / f"{PROJECT_FILE_NAME}-journal"
    counts["in a transaction"] += journal.exists()
    counts["hot journal"] += journal.exists() and journal.read_bytes().startswith(
        _HOT_JOURNAL_MAGIC
    )
    counts["temporary file"] += any(directory.glob(".*.part*"))
    acknowledged = [value for kind, value, _ in events if kind == "saved"]
    counts["acknowledged"] += len(acknowledged)
    # Open with Store first, so that the product's own code performs the recovery.
    with closing(Store(directory / PROJECT_FILE_NAME)) as store:
        store.fetch_value("SELECT count(*) FROM tweets")
    counts[operation.verify_state(directory, acknowledged)] += 1
    for temporary_path in directory.glob(".*"):
        os.utime(temporary_path, (time.time() - 7200,) * 2)
    with Project.open(directory / PROJECT_FILE_NAME) as project:
        project.vote("1", "neutral", annotator="Ben")
    assert not journal.exists(), "the journal was not removed"
    assert not any(directory.glob(".*")), "a temporary file was not removed"


def run_kill_trials(operation, directory, kill_count, rng, *, stop_on_fault=False):
    """Kill `operation` `kill_count` times, and return the outcome counts and a list of "faults"."""
    events = _fork_and_kill(operation, directory)
    run_seconds = events[-1][2] - events[0][2]
    commit_durations = [
        next_event[2] - event[2] for event, next_event in pairwise(events) if event[0] == "commit"
    ]
    counts, faults = Counter(), []
    while counts["kills"] < kill_count and not (stop_on_fault and faults):
        commit_number = (
            rng.randint(1, len(commit_durations)) if commit_durations and rng.random() < 0.5 else 0
        )
        delay_seconds = rng.uniform(
            0,
            min(commit_durations[commit_number - 1], _MAX_COMMIT_DELAY_SECONDS)
            if commit_number
            else run_seconds,
        )
        events = _fork_and_kill(operation, directory, commit_number, delay_seconds)
        if events[-1][0] == "done":
            run_seconds = events[-1][2] - events[0][2]
            counts["finished before kill"] += 1
            continue
        counts["kills"] += 1
        try:
            _verify_recovery(operation, directory, events, counts)
        except (AssertionError, TsaError, sqlite3.Error, BadZipFile) as error:
            faults.append(f"{delay_seconds * 1000:.1f} ms after commit {commit_number}: {error}")
    return {**counts, "faults": faults}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="the total number of kills")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # The other threads are Arrow's idle pool. A run that deadlocked would be ended by its alarm.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    rng, report = Random(args.seed), {"operations": {}, "injected": {}}
    with tempfile.TemporaryDirectory() as temporary_directory:
        tempfile.tempdir = os.environ["TSA_HOME"] = temporary_directory
        project_path = create_labelled_project(Path(temporary_directory, PROJECT_FILE_NAME))
        run_directory = Path(temporary_directory, "run")
        operations = {}
        for index, (name, operation_class) in enumerate(OPERATIONS.items()):
            operation = operations[name] = operation_class(
                project_path, Path(temporary_directory, name)
            )
            operation.record_states(
                shutil.copytree(
                    operation.template_directory, Path(temporary_directory, f"complete {name}")
                )
            )
            kill_count = len(range(index, args.kills, len(OPERATIONS)))
            report["operations"][name] = run_kill_trials(operation, run_directory, kill_count, rng)
        for fault, (name, fault_patch) in INJECTED_FAULTS.items():
            with fault_patch:
                outcome = run_kill_trials(
                    operations[name], run_directory, 200, rng, stop_on_fault=True
                )
            report["injected"][fault] = {key: outcome[key] for key in ("kills", "faults")}
    print(json.dumps(report, indent=1))
    sys.exit(any(counts["faults"] for counts in report["operations"].values()))


if __name__ == "__main__":
    main()
