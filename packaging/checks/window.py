"""Keyboard-driven checks of the window. They use the files that the workflow checks create."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from statistics import median
from time import monotonic, sleep

from checks.commands import LABELS, PACKET, SAMPLE_ROWS
from checks.display import WindowProcess, launch_window
from checks.environment import IS_LINUX, Sandbox

_APP_TITLE = "TSA Desktop"
_TIMED_START_COUNT = 3
_TIMED_VOTE_COUNT = 100
_RETRY_SECONDS = 2
_PAINT_SECONDS = 0.05


def _count_entries(packet: Path) -> int:
    with closing(sqlite3.connect(packet)) as connection:
        return int(connection.execute("SELECT count(*) FROM entries").fetchone()[0])


def _cast_first_vote(window: WindowProcess, packet: Path) -> None:
    """Press 3 until a vote is saved, which is the only sign that the window is ready."""
    initial_count = _count_entries(packet)
    window.focus_window(_APP_TITLE)

    def try_vote() -> bool:
        window.press_keys("3")
        return _count_entries(packet) > initial_count

    window.wait_until("first vote", try_vote)


def _press_answer_keys(window: WindowProcess, packet: Path, *keys: str) -> None:
    """Press each of `keys` once the one before it is saved.

    The window rejects a key that precedes the paint of its tweet, and pauses until Enter.
    """

    def press_until_saved(key: str) -> None:
        entry_count = _count_entries(packet)
        retry_time = monotonic() + _RETRY_SECONDS
        window.press_keys(key)

        def check_saved() -> bool:
            nonlocal retry_time
            if _count_entries(packet) > entry_count:
                return True
            if monotonic() > retry_time:
                window.press_keys("Return", key)
                retry_time = monotonic() + _RETRY_SECONDS
            return False

        window.wait_until(f"entry for key {key}", check_saved)

    for key in keys:
        press_until_saved(key)
        sleep(_PAINT_SECONDS)


def _get_full_packet(sandbox: Sandbox) -> Path:
    """Return a packet with every sample tweet, enough to absorb queued early key presses."""
    packet = sandbox.documents_directory / "tout" / "Annotator 1.tsapack"
    if not packet.exists():
        sandbox.run_tsa("import", "tout.tsa", "données.csv")
        sandbox.run_tsa("packets", "tout.tsa", "--annotators", "Annotator 1", "--out", "tout")
    return packet


def check_keyboard_labelling(sandbox: Sandbox) -> None:
    """Check voting, undo and the guide with real key presses."""
    packet = _get_full_packet(sandbox)
    with launch_window(sandbox, sandbox.bin_directory / "tsa-desktop", packet) as window:
        _cast_first_vote(window, packet)
        _press_answer_keys(window, packet, "1", "2", "4", "4", "ctrl+z", "5")
        window.press_keys("F1")
        window.focus_window("Guide for annotators")
        window.press_keys("Escape")
        window.wait_until("closing of the guide", lambda: len(window.get_titles()) == 1)
        window.focus_window(_APP_TITLE)
        window.quit()
    sandbox.run_tsa("merge", "tout.tsa", packet)
    labels = [row["label"] for row in sandbox.export_rows("tout.tsa", "--votes")]
    assert sorted(label for label in labels if label != "neutral") == sorted(
        {*LABELS} - {"neutral"}
    )
    assert (sandbox.home_directory / ".config" / "tsa-desktop" / "window.ini").is_file()
    assert not sandbox.read_logs(), sandbox.read_logs()


def measure_startup_and_memory(sandbox: Sandbox) -> str:
    """Return the time to the first saved vote and the peak memory while labelling."""
    packet = _get_full_packet(sandbox)
    startup_times = []
    peak_mib = 0.0
    for run_number in range(1, _TIMED_START_COUNT + 1):
        start_time = monotonic()
        with launch_window(sandbox, sandbox.bin_directory / "tsa-desktop", packet) as window:
            _cast_first_vote(window, packet)
            startup_times.append(monotonic() - start_time)
            if run_number == _TIMED_START_COUNT:
                _press_answer_keys(window, packet, *"3" * _TIMED_VOTE_COUNT)
                peak_mib = window.measure_peak_memory()
            window.quit()
    return (
        f"{median(startup_times):.2f} s from start to first saved vote (target 2), "
        f"{peak_mib:.0f} MiB while labelling (target 150)"
    )


def check_worker_opens_no_window(sandbox: Sandbox) -> None:
    """Check that only one window is open while a worker process builds the sample project."""
    with launch_window(sandbox, sandbox.bin_directory / "tsa-desktop") as window:

        def is_sample_open() -> bool:
            titles = list(window.get_titles().values())
            assert len(titles) == 1, (titles, sandbox.read_logs())
            sleep(0.2)
            return "Sample project" in titles[0]

        window.focus_window(_APP_TITLE)
        window.press_keys("alt+f", "s")
        window.wait_until("worker", lambda: b"-fork" in b" ".join(window.list_processes().values()))
        window.wait_until("sample project", is_sample_open)
        for page in range(1, 10):
            window.press_keys(f"ctrl+{page}")
            sleep(0.4)
        assert is_sample_open()
        window.quit()
    sample_path = sandbox.home_directory / ".local" / "share" / "tsa-desktop" / "Sample project.tsa"
    assert sandbox.run_tsa("status", sample_path)["tweets"] == len(SAMPLE_ROWS)
    assert not sandbox.read_logs(), sandbox.read_logs()


def check_crash_report(sandbox: Sandbox) -> None:
    """Check that an unhandled error is shown and logged, and that the window stays open."""
    docs_directory = sandbox.bin_directory / "_internal" / "tsa_desktop" / "docs"
    with launch_window(
        sandbox, sandbox.bin_directory / "tsa-desktop", hidden_directory=docs_directory
    ) as window:
        window.focus_window(_APP_TITLE)
        window.press_keys("F1")
        window.focus_window("Something went wrong")
        assert len(window.get_titles()) == 2
    log_path = (
        sandbox.home_directory / ".local" / "state" / "tsa-desktop" / "log" / "tsa-desktop.log"
    )
    assert "annotators.md" in log_path.read_text("utf-8")
    log_path.unlink()


def check_desktop_integration(sandbox: Sandbox) -> None:
    """Check that install.sh registers the packet file type, and that removal leaves only logs."""
    packet = _get_full_packet(sandbox)
    installer = sandbox.bin_directory / "install.sh"
    sandbox.run_command(installer, system_tools=True)
    sandbox.run_command(sandbox.home_directory / ".local" / "bin" / "tsa", "--version")
    # Open the packet as a file manager does. `gio` returns at once, so sleep to keep the sandbox
    # alive.
    open_command = ("sh", "-c", 'gio open "$0" && sleep 600', packet)
    with launch_window(sandbox, *open_command, system_tools=True) as window:
        _cast_first_vote(window, packet)
    sandbox.run_command(installer, "--remove", system_tools=True)
    remaining_files = [path for path in sandbox.home_directory.rglob("tsa*") if not path.is_dir()]
    assert [path.name for path in remaining_files if path.suffix != ".log"] == []


def check_packet_opens(sandbox: Sandbox) -> None:
    """Check that the window stays open and logs nothing, on platforms without Xvfb."""
    with sandbox.start_process(sandbox.bin_directory / "tsa-desktop", PACKET) as process:
        try:
            _, stderr = process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            process.kill()
        else:
            raise AssertionError(stderr.decode(errors="replace"))
    assert list(sandbox.home_directory.rglob("tsa-desktop.log")) and not sandbox.read_logs(), (
        sandbox.read_logs()
    )


LABELLING_CHECK = check_keyboard_labelling if IS_LINUX else check_packet_opens
LINUX_EXECUTABLE_CHECKS = (
    measure_startup_and_memory,
    check_worker_opens_no_window,
    check_crash_report,
)
