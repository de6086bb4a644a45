"""Exclude the Qt plugins for OpenGL, GTK and embedded displays, and with them their libraries."""

import re
from pathlib import Path

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

_UNUSED_PLUGIN_PATTERN = re.compile(
    r"egl|xcbglintegrations|wayland-graphics|/generic/|gtk3|linuxfb|vnc|vkkhr|virtualkeyboard|qpdf"
)

hiddenimports, all_binaries, datas = add_qt6_dependencies(__file__)
binaries = [
    (source, destination)
    for source, destination in all_binaries
    if not _UNUSED_PLUGIN_PATTERN.search(Path(destination, Path(source).name).as_posix())
]
