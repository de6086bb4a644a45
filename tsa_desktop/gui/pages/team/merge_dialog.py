"""The dialog that previews and merges returned packets."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.release import PACKET_SUFFIX
from tsa_desktop.domain.rounds import EXCEL_PACKET_SUFFIX, MergeReport
from tsa_desktop.gui.widgets.controls import create_label
from tsa_desktop.gui.widgets.dialogs import Dialog, prompt_open_paths
from tsa_desktop.gui.widgets.layout import StatCard, create_row
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_PACKET_NAME_FILTER = f"Packets (*{PACKET_SUFFIX} *{EXCEL_PACKET_SUFFIX});;All files (*)"
_MAX_VISIBLE_REMARKS = 4


def start_merge(workspace: Workspace, paths: Sequence[Path] | None = None) -> None:
    """Open a `MergeDialog` for the packets at `paths`, prompting for files if there are none."""
    paths = list(paths or prompt_open_paths(workspace.window, "Merge packets", _PACKET_NAME_FILTER))
    if paths:
        workspace.submit_job(
            "Reading packets",
            partial(Project.preview_merge, packets=paths),
            lambda report: MergeDialog(workspace, report).open(),
            exclusive=True,
        )


class MergeDialog(Dialog):
    """Shows what each packet in the preview `report` would add, and merges them on submit."""

    def __init__(self, workspace: Workspace, report: MergeReport) -> None:
        packet_count_text = format_count(len(report.packets), "packet")
        has_changes = report.has_new_entries
        super().__init__(
            workspace.window,
            f"Merge {packet_count_text}" if has_changes else f"Nothing new in {packet_count_text}",
            ok_text="Merge" if has_changes else "Close",
            cancel_text="Cancel" if has_changes else "",
        )
        self._workspace = workspace
        self._report = report
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 115)
        self.packets_table = Table(
            "Packets", ["File", "Annotator", "Round", "Adds"], stretch_column=3
        )
        self.packets_table.set_rows_compact(
            [
                (
                    packet.file.name,
                    packet.annotator,
                    packet.round,
                    Cell(
                        packet.summary, muted=not packet.entries, tooltip="\n".join(packet.remarks)
                    ),
                )
                for packet in report.packets
            ],
            max_visible_rows=8,
        )
        self.body_layout.addWidget(self.packets_table)
        remarks = [
            f"{packet.file.name}: {text}" for packet in report.packets for text in packet.remarks
        ]
        if len(remarks) > _MAX_VISIBLE_REMARKS:
            remarks[_MAX_VISIBLE_REMARKS - 1 :] = ["Point at a packet's row to see its remarks."]
        for remark in remarks:
            self.body_layout.addWidget(create_label(remark, wrap=True))
        self.conflicts_table = Table(
            "Conflicts", ["Annotator", "Tweet", "Task", "Answers"], stretch_column=3
        )
        self.conflicts_table.set_rows_compact(
            [
                (conflict.annotator, conflict.tweet, conflict.task, " or ".join(conflict.answers))
                for conflict in report.conflicts
            ],
            max_visible_rows=3,
        )
        warning_label = create_label(report.conflict_summary, wrap=True)
        for widget in (warning_label, self.conflicts_table):
            self.body_layout.addWidget(widget)
            widget.setVisible(bool(report.conflicts))
        if has_changes:
            self._show_totals()
        self.ok_button.setFocus()

    def _show_totals(self) -> None:
        report = self._report
        stats = []
        for caption, change in (
            ("Votes after merging", report.votes),
            ("Settled tweets", report.settled),
            ("Disputed tweets", report.disputed),
        ):
            stats.append(StatCard(caption))
            delta = change.after - change.before
            stats[-1].set_value(f"{change.after:,}", f"{delta:+,}" if delta else "no change")
        self.body_layout.addLayout(create_row(*((stat, 1) for stat in stats)))
        self.button_layout.insertWidget(0, create_label("Nothing has changed yet.", "muted"))

    def submit(self) -> None:
        workspace = self._workspace
        paths = [packet.file for packet in self._report.packets]
        if self._report.has_new_entries:
            workspace.submit_job(
                "Merging packets",
                partial(Project.merge, packets=paths),
                lambda report: workspace.show_status(
                    f"Merged {format_count(len(paths), 'packet')}. {report.summary}"
                ),
                exclusive=True,
            )
        self.accept()
