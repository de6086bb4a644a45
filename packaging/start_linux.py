"""Entry point of both Linux commands, selected by argv[0]. A second executable would add 25 MiB."""

import multiprocessing
import os
import sys
from pathlib import Path

# PyInstaller points LD_LIBRARY_PATH at the bundled libraries, which could crash a file manager that
# the window starts. This process has already read it, and workers set up their own.
os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG", "")
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
multiprocessing.freeze_support()

if Path(sys.argv[0]).name == "tsa":
    from tsa_desktop.cli.main import main
else:
    from PySide6.QtCore import QCoreApplication

    from tsa_desktop.gui.app import main

    QCoreApplication.addLibraryPath(str(Path(__file__).with_name("PySide6") / "Qt" / "plugins"))
main()
