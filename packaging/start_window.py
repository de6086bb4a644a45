"""Entry point of the `tsa-desktop` executable on Windows and macOS."""

from tsa_desktop.gui.app import main

main()
