"""The base class of pages and their tabs."""

from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from tsa_desktop.gui.workspace import Workspace

PAGE_MARGINS = (28, 22, 28, 20)


class Page(QWidget):
    """A widget that calls `refresh` when it is visible and the project has changed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self._version = -1
        workspace.changed.connect(self._refresh_if_stale)

    def refresh(self) -> None:
        """Request the page's data from the workspace. Subclasses override this."""

    def open_section(self, section: Any) -> None:
        """Show the `section` that another page linked to. Subclasses override this."""

    def mark_others_stale(self) -> None:
        """Record a change that this page already displays. Other pages refresh when next shown."""
        self.workspace.version += 1
        self._version += 1

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh_if_stale()

    def _refresh_if_stale(self) -> None:
        is_stale = self._version != self.workspace.version
        if is_stale and self.isVisible() and not self.workspace.is_locked:
            self._version = self.workspace.version
            self.refresh()
