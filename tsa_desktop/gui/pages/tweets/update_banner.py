"""A banner that reports missing scores or predictions, with a button that computes them."""

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.gui.settings import get_dismissed_counts, save_dismissed_counts
from tsa_desktop.gui.widgets.controls import create_button
from tsa_desktop.gui.widgets.layout import Banner
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_JOB_TITLE = "Updating scores and predictions"


class UpdateBanner(Banner):
    """Reports tweets without scores or predictions, and offers to compute them.

    Once dismissed, it stays hidden until the missing counts change.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Update", self._start_update)
        self._workspace = workspace
        self._missing_counts: dict[str, int] = {}
        self.dismiss_button = create_button("Not now", self._dismiss, role="flat")
        self.dismiss_button.setToolTip("Hide this until something else is missing")
        self.row_layout.insertWidget(1, self.dismiss_button)

    def refresh(self) -> None:
        """Read the missing counts from the project, and show or hide the banner."""
        self._workspace.submit_read(Project.count_missing_results, self._show_missing_counts)

    def _show_missing_counts(self, missing_counts: dict[str, int]) -> None:
        self._missing_counts = missing_counts
        if missing_counts.items() <= get_dismissed_counts(self._workspace.project.path).items():
            missing_counts = {}
        parts = [
            f"{name} for {format_count(count, 'tweet')}" for name, count in missing_counts.items()
        ]
        should_show = parts and not self._workspace.is_job_pending(_JOB_TITLE)
        self.set_text(f"Incomplete: there are no {' and no '.join(parts)}." if should_show else "")

    def _dismiss(self) -> None:
        save_dismissed_counts(self._workspace.project.path, self._missing_counts)
        self._workspace.mark_changed()

    def _start_update(self) -> None:
        self.hide()
        self._workspace.submit_job(_JOB_TITLE, Project.update)
