"""Drive a running window on Linux with Xvfb and real key presses."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep

from checks.environment import TIMEOUT_SECONDS, Sandbox


@contextmanager
def start_virtual_display() -> Iterator[str]:
    """Start Xvfb and yield its name for the DISPLAY variable."""
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        "1400x900x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


class WindowProcess:
    """A running application, controlled through xdotool."""

    def __init__(self, sandbox: Sandbox, process: subprocess.Popen[bytes]) -> None:
        self._sandbox, self._process = sandbox, process

    def wait_until[T](self, description: str, condition: Callable[[], T]) -> T:
        """Return the first truthy value of `condition`. Fail on timeout or process exit."""
        deadline = monotonic() + TIMEOUT_SECONDS
        while not (value := condition()):
            assert self._process.poll() is None, self._process.communicate()[1].decode()
            assert monotonic() < deadline, (
                f"no {description}",
                self.get_titles(),
                self._sandbox.read_logs(),
            )
            sleep(0.02)
        return value

    def get_titles(self) -> dict[str, str]:
        """Return the title of each visible window, by window ID."""
        window_ids = self._run_xdotool("search", "--onlyvisible", "--name", ".").split()
        return {
            window_id: self._run_xdotool("getwindowname", window_id) for window_id in window_ids
        }

    def focus_window(self, title: str) -> None:
        """Wait for a window with `title` in its title, and focus it: no window manager runs."""
        window_ids = self.wait_until(
            title,
            lambda: [
                window_id
                for window_id, window_title in self.get_titles().items()
                if title in window_title
            ],
        )
        self._run_xdotool("windowfocus", "--sync", window_ids[0])

    def press_keys(self, *keys: str) -> None:
        """Send `keys` to the focused window."""
        self._run_xdotool("key", "--delay", "30", *keys)

    def quit(self) -> None:
        """Press Ctrl+Q and assert that the process exits successfully."""
        self.press_keys("ctrl+q")
        _, stderr = self._process.communicate(timeout=TIMEOUT_SECONDS)
        assert self._process.returncode == 0, stderr.decode()

    def list_processes(self) -> dict[Path, bytes]:
        """Map the /proc directory of each application process to its command line."""
        command_lines = {}
        pending_pids = [str(self._process.pid)]
        while pending_pids:
            directory = Path("/proc", pending_pids.pop())
            with suppress(OSError):
                if (directory / "comm").read_text().strip() != "bwrap":
                    command_lines[directory] = (directory / "cmdline").read_bytes()
                for children_path in directory.glob("task/*/children"):
                    pending_pids += children_path.read_text().split()
        return command_lines

    def measure_peak_memory(self) -> float:
        """Return the peak resident memory in MiB, summed over the application's processes."""
        status_text = "".join(
            (directory / "status").read_text() for directory in self.list_processes()
        )
        return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status_text))) / 1024

    def _run_xdotool(self, *arguments: str) -> str:
        environment = os.environ | {"DISPLAY": self._sandbox.environment["DISPLAY"]}
        process = subprocess.run(["xdotool", *arguments], env=environment, capture_output=True)
        return process.stdout.decode(errors="replace").strip()


@contextmanager
def launch_window(
    sandbox: Sandbox,
    *arguments: object,
    system_tools: bool = False,
    hidden_directory: Path | None = None,
) -> Iterator[WindowProcess]:
    """Start a command in `sandbox`, yield its `WindowProcess`, and kill it on exit."""
    with sandbox.start_process(
        *arguments, system_tools=system_tools, hidden_directory=hidden_directory
    ) as process:
        try:
            yield WindowProcess(sandbox, process)
        finally:
            process.kill()
