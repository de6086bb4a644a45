"""Install what TSA Desktop needs into .venv, then open the app or run its tests.

python run.py [FILE]          open the app
python run.py test [ARGS]     run the tests; ARGS go to pytest
"""

import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
REQUIRED_VERSION = (ROOT / ".python-version").read_text().strip()
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# The system libraries that Qt needs on Linux, with their packages for apt, dnf and pacman.
QT_LIBRARIES = {
    "EGL": ("libegl1", "libglvnd-egl", "libglvnd"),
    "GL": ("libgl1", "libglvnd-glx", "libglvnd"),
    "dbus-1": ("libdbus-1-3", "dbus-libs", "dbus"),
    "fontconfig": ("libfontconfig1", "fontconfig", "fontconfig"),
    "glib-2.0": ("libglib2.0-0", "glib2", "glib2"),
    "xkbcommon-x11": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "xcb-cursor": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "xcb-icccm": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "xcb-keysyms": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "xcb-shape": ("libxcb-shape0", "libxcb", "libxcb"),
}
INSTALL_COMMANDS = ("apt-get install -y", "dnf install -y", "pacman -S --needed --noconfirm")


def install_qt_libraries() -> None:
    """Install missing Qt system libraries if running as root, or exit with the command to run."""
    missing = [name for name in QT_LIBRARIES if not ctypes.util.find_library(name)]
    if not missing:
        return
    for index, install_command in enumerate(INSTALL_COMMANDS):
        if shutil.which(install_command.split()[0]):
            command = [
                *install_command.split(),
                *sorted({QT_LIBRARIES[library][index] for library in missing}),
            ]
            if os.geteuid() != 0:
                sys.exit(f"Qt needs more system libraries. Run:\n\n  sudo {' '.join(command)}")
            if index == 0:
                subprocess.run(["apt-get", "update"], check=False)
            subprocess.run(
                command, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            )
            return
    print(
        "If the window does not open, install:", ", ".join(f"lib{library}" for library in missing)
    )


def is_required_python(command: list[str]) -> bool:
    """Return whether `command` starts the Python version in .python-version.

    onnxruntime has no build for a later version.
    """
    version_check = f"import sys; sys.exit(not sys.version.startswith('{REQUIRED_VERSION}.'))"
    return bool(shutil.which(command[0])) and not subprocess.call([*command, "-c", version_check])


def find_required_python() -> list[str]:
    """Return the command that starts the required Python version, or exit if there is none."""
    for command in (
        [sys.executable],
        [f"python{REQUIRED_VERSION}"],
        ["py", f"-{REQUIRED_VERSION}"],
    ):
        if is_required_python(command):
            return command
    sys.exit(
        f"TSA Desktop needs Python {REQUIRED_VERSION}. Install that version, and run this again."
    )


def create_virtualenv() -> None:
    """Create .venv, clearing one from another Python version, which would keep its interpreter."""
    clear_option = [] if is_required_python([str(PYTHON)]) else ["--clear"]
    if subprocess.call([*find_required_python(), "-m", "venv", *clear_option, VENV]):
        sys.exit(
            "Python could not create .venv. On Debian or Ubuntu: "
            f"sudo apt-get install python{REQUIRED_VERSION}-venv"
        )


def install_project(extras: str) -> None:
    """Install the project with `extras` into .venv.

    This is skipped, and needs no network, if pyproject.toml is unchanged since the last install.
    """
    expected_hash = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp_path = VENV / f"installed{extras}"
    if stamp_path.is_file() and stamp_path.read_text() == expected_hash:
        return
    if not (stamp_path.is_file() and is_required_python([str(PYTHON)])):
        create_virtualenv()
    print("Installing into .venv. This takes a few minutes the first time.", flush=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "-q", "-e", f".{extras}"], cwd=ROOT, check=True)
    stamp_path.write_text(expected_hash)


def main(arguments: list[str]) -> int:
    is_test_run = arguments[:1] == ["test"]
    try:
        if sys.platform == "linux":
            install_qt_libraries()
        install_project("[test,neural]" if is_test_run else "")
    except subprocess.CalledProcessError:
        sys.exit("Installation failed: see the error above. The first run needs network access.")
    if is_test_run:
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", *arguments[1:]], cwd=ROOT)
    return subprocess.call([PYTHON, "-m", "tsa_desktop.gui.app", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
