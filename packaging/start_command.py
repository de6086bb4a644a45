"""Entry point of the `tsa` executable on Windows and macOS."""

import multiprocessing

from tsa_desktop.cli.main import main

multiprocessing.freeze_support()
main()
