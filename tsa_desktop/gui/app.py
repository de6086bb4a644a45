"""The entry point of `tsa-desktop`.

Worker processes import this module too, so Qt is imported only inside `main`.
"""

import argparse
import multiprocessing
import sys
from pathlib import Path

from tsa_desktop.domain.release import APP_NAME, __version__


def main() -> None:
    """Parse the command line, run the application and exit with its status code."""
    multiprocessing.freeze_support()
    parser = argparse.ArgumentParser(prog="tsa-desktop", description=f"Open {APP_NAME}.")
    parser.add_argument("file", nargs="?", type=Path, help="a project or a packet")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    path = parser.parse_args().file

    from tsa_desktop.gui.startup import run_application

    sys.exit(run_application(path))


if __name__ == "__main__":
    main()
