"""Picklable jobs for tests of the worker process."""

import ctypes
import os
import time


def get_process_id(progress):
    progress.start_stage("Reading PID")
    return os.getpid()


def sleep_forever(progress):
    progress.start_stage("Hanging")
    time.sleep(600)


def sleep_with_project(project, progress):
    sleep_forever(progress)


def raise_error(error, progress):
    raise error


def exit_abruptly(progress):
    os._exit(9)


def hold_gil(progress):
    """Block in a library call that does not release the GIL."""
    progress.start_stage(str(os.getpid()))
    ctypes.PyDLL(None).sleep(600)


def write_and_hang(project, progress):
    """Write enough in an open transaction to spill into the file, and then block."""
    store = project._store
    store.execute("PRAGMA cache_size=5")
    with store.begin_write():
        store.execute("DELETE FROM votes")
        store.execute("UPDATE tweets SET text = text || hex(zeroblob(20000))")
        progress.start_stage(str(os.getpid()))
        time.sleep(600)


def raise_memory_error(progress):
    raise MemoryError
