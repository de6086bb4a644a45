"""A long-lived worker process, which lets a job be killed or crash without affecting its caller.

The worker exits when the application is killed. On Windows and macOS, a worker that is inside a
library call exits when that call returns. If the worker is killed for lack of memory, its job
fails and the next job starts a new process.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from tsa_desktop.domain.errors import Cancelled, TsaError
from tsa_desktop.jobs.progress import Progress

# A job still running this long after cancellation is inside a library call. Killing it is safe,
# because SQLite rolls back uncommitted changes.
_CANCEL_GRACE_SECONDS = 0.5
_POLL_INTERVAL_SECONDS = 0.02
_PR_SET_PDEATHSIG = 1
_WORKER_DIED_MESSAGE = (
    "The background process stopped, perhaps for lack of memory. Your votes are safe. "
    "Close other programs and try again."
)


class WorkerProcess:
    """Runs one job at a time in a subprocess, which starts on first use and again after a crash.

    It must be used from a single thread.
    """

    def __init__(self) -> None:
        self._process: Any = None
        self._pipe: Any = None
        self._cancel_flag: Any = None

    def run_job[T](self, job: Callable[[Progress], T], progress: Progress) -> T:
        """Run the picklable `job`, forward its updates to `progress`, and return its result.

        The job's TsaError is re-raised, and any other exception becomes a RuntimeError. A TsaError
        is also raised if the process dies.
        """
        try:
            if self._process is None or not self._process.is_alive():
                self._start_process()
            self._cancel_flag.value = False
            self._pipe.send(job)
            result: T = self._wait_for_result(progress)
        except (EOFError, OSError) as error:
            self.close()
            raise TsaError(_WORKER_DIED_MESSAGE) from error
        return result

    def _wait_for_result(self, progress: Progress) -> Any:
        cancel_time, grace_seconds = None, _CANCEL_GRACE_SECONDS
        while True:
            if cancel_time is None and progress.cancelled():
                self._cancel_flag.value = True
                cancel_time = monotonic()
            if self._pipe.poll(_POLL_INTERVAL_SECONDS):
                message_type, payload = self._pipe.recv()
                if message_type == "result":
                    return payload
                if message_type == "error":
                    raise payload
                if payload.is_final_stage:
                    grace_seconds = inf
                progress.report(payload)
            elif cancel_time is not None and monotonic() > cancel_time + grace_seconds:
                self.close()
                raise Cancelled

    def _start_process(self) -> None:
        self.close()
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        # A lock-free flag, because a killed process would never release a lock.
        self._cancel_flag = context.RawValue("b", False)
        process = context.Process(
            target=_serve_jobs, args=(child_pipe, self._cancel_flag), daemon=True
        )
        with child_pipe:
            process.start()
        self._process = process

    def close(self) -> None:
        """Kill the process if it is running. The next job starts a new one."""
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve_jobs(pipe: Any, cancel_flag: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if sys.platform == "linux":
        # That thread is blocked while a library call holds the GIL, so also request a signal.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if sys.platform != "win32":
        os.nice(5)
    elif sys.stderr is None:
        # A GUI process has no console, and writing a library's progress bar would fail.
        sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    while True:
        try:
            job = pipe.recv()
        except EOFError:
            return
        progress = Progress(
            lambda update: pipe.send(("update", update)), lambda: bool(cancel_flag.value)
        )
        try:
            pipe.send(("result", job(progress)))
        except TsaError as error:
            pipe.send(("error", error))
        except MemoryError:
            # Exit to release the memory. The parent reports the failure.
            return
        except Exception:
            # Send text, since unpickling a library's exception would make the parent import it.
            pipe.send(("error", RuntimeError(traceback.format_exc())))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
