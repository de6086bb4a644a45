"""A clean user environment: an empty home, non-ASCII paths, no Python on PATH and no network.

On Linux, bubblewrap enforces this and hides the checkout. Elsewhere only environment variables are
set.
"""

import csv
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import which
from typing import Any

IS_LINUX = sys.platform == "linux"
TIMEOUT_SECONDS = 180
_INHERITED_VARIABLES = ("SYSTEMROOT", "USERNAME", "TEMP", "TMP", "TMPDIR")


class Sandbox:
    """Runs the executables in `bin_directory` in a clean environment.

    Of the installed software, only `mounted_paths` and the system libraries under `system_root` are
    visible, read-only.
    """

    def __init__(
        self,
        temporary_directory: Path,
        bin_directory: Path,
        mounted_paths: Sequence[Path],
        system_root: Path = Path("/"),
    ) -> None:
        self.bin_directory = bin_directory
        self._mounted_paths = mounted_paths
        self._system_root = system_root
        self.home_directory = temporary_directory / "Dossier d’accueil é"
        self.documents_directory = temporary_directory / "Études 100% 研究"
        self.environment = {
            key: os.environ[key] for key in _INHERITED_VARIABLES if key in os.environ
        }
        self.environment |= {
            "HOME": str(self.home_directory),
            "USERPROFILE": str(self.home_directory),
            "PATH": "",
        }
        if IS_LINUX:
            self.environment |= {"LANG": "C.UTF-8", "TMPDIR": "/var/tmp"}
        elif sys.platform == "win32":
            # Windows resolves the user's directories regardless of environment variables.
            self.environment["TSA_HOME"] = str(self.home_directory)
        self.home_directory.mkdir(parents=True)
        self.documents_directory.mkdir()

    def start_process(
        self, *arguments: object, system_tools: bool = False, hidden_directory: Path | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a command.

        `system_tools` makes the system's commands available. `hidden_directory` appears empty, to
        simulate a broken installation.
        """
        prefix = self._build_bwrap_command(system_tools, hidden_directory) if IS_LINUX else []
        return subprocess.Popen(
            [str(argument) for argument in (*prefix, *arguments)],
            cwd=self.documents_directory,
            env=self.environment | ({"PATH": "/usr/bin"} if system_tools else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run_command(
        self, *arguments: object, system_tools: bool = False, expect_failure: bool = False
    ) -> str:
        """Run a command and return its output.

        It must fail if `expect_failure` is set, and otherwise succeed without a warning.
        """
        with self.start_process(*arguments, system_tools=system_tools) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
            finally:
                process.kill()
        has_failed = process.returncode or (
            not expect_failure and re.search(rb"(?i)warning|error", stderr)
        )
        assert bool(has_failed) == expect_failure, (arguments, stderr.decode(errors="replace"))
        return stdout.decode(errors="replace")

    def run_tsa(self, *arguments: object, expect_failure: bool = False) -> Any:
        """Run `tsa` with `arguments` and return its parsed JSON output."""
        return json.loads(
            self.run_command(
                self.bin_directory / "tsa", *arguments, "--json", expect_failure=expect_failure
            )
        )

    def export_rows(self, file_name: str, *options: str) -> list[dict[str, str]]:
        """Export the project or packet `file_name` to CSV and return its rows."""
        self.run_tsa("export", file_name, "résultat.csv", *options)
        return read_csv_rows(self.documents_directory / "résultat.csv")

    def read_logs(self) -> str:
        """Return the contents of all log files in the home directory."""
        return "".join(path.read_text("utf-8") for path in self.home_directory.rglob("*.log"))

    def _build_bwrap_command(
        self, system_tools: bool, hidden_directory: Path | None
    ) -> list[object]:
        command: list[object] = [
            which("bwrap"),
            "--unshare-net",
            "--unshare-pid",
            "--die-with-parent",
        ]
        command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/var/tmp"]
        system_directories = [
            "etc",
            "lib",
            "lib64",
            "usr/lib",
            "usr/lib64",
            "usr/share",
            "var/cache/fontconfig",
        ]
        if system_tools:
            system_directories += ["bin", "usr/bin", "usr/libexec"]
        for directory in system_directories:
            command += ["--ro-bind-try", self._system_root / directory, f"/{directory}"]
        for path in (*self._mounted_paths, "/tmp/.X11-unix"):
            command += ["--ro-bind-try", path, path]
        for path in (self.home_directory, self.documents_directory):
            command += ["--bind", path, path]
        return command + (["--tmpfs", hidden_directory] if hidden_directory else [])


def read_csv_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows of the UTF-8 CSV file at `path`."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
