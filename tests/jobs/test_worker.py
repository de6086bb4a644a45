"""The worker process: reuse, progress, cancellation and errors."""

import os
from functools import partial

import pytest

from tests.jobs import sample_jobs
from tsa_desktop import Cancelled, Progress, TsaError
from tsa_desktop.jobs.worker import WorkerProcess


@pytest.fixture
def worker():
    process = WorkerProcess()
    yield process
    process.close()


def test_jobs_reuse_one_subprocess_and_report_progress(worker):
    updates = []
    first_pid = worker.run_job(sample_jobs.get_process_id, Progress(updates.append))
    assert first_pid == worker.run_job(sample_jobs.get_process_id, Progress()) != os.getpid()
    assert [update.stage for update in updates] == ["Reading PID"]


def test_job_ignoring_cancellation_is_killed_and_next_job_runs(worker):
    updates = []
    with pytest.raises(Cancelled):
        worker.run_job(sample_jobs.sleep_forever, Progress(updates.append, lambda: bool(updates)))
    assert worker.run_job(sample_jobs.get_process_id, Progress()) != os.getpid()


def test_errors_and_crashes_propagate_to_caller(worker):
    with pytest.raises(TsaError, match="No such label"):
        worker.run_job(partial(sample_jobs.raise_error, TsaError("No such label")), Progress())
    with pytest.raises(RuntimeError, match="KeyError"):
        worker.run_job(partial(sample_jobs.raise_error, KeyError()), Progress())
    with pytest.raises(TsaError, match="lack of memory"):
        worker.run_job(sample_jobs.raise_memory_error, Progress())
    with pytest.raises(TsaError, match="votes are safe"):
        worker.run_job(sample_jobs.exit_abruptly, Progress())
