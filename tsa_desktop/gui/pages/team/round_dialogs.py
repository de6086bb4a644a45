"""Dialogs for a stalled round: reassign tweets, rewrite a lost packet, or change the quorum."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox

from tsa_desktop.domain.rounds import AnnotatorAssignment, Reassignment, Round, split_names
from tsa_desktop.gui.pages.team.packet_dialog import PacketDialog
from tsa_desktop.gui.widgets.controls import (
    ComboBox,
    create_label,
    create_line_edit,
    create_spin_box,
)
from tsa_desktop.gui.widgets.dialogs import Dialog
from tsa_desktop.gui.widgets.layout import STRETCH, create_form, create_row
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project


def _create_annotator_combo(round: Round) -> ComboBox:
    """Return a combo box of the annotators in `round`, ordered by most remaining tweets."""
    workloads = sorted(round.workloads, key=lambda workload: workload.done - workload.tweets)
    titles = (
        f"{workload.annotator[:40]} ({workload.tweets - workload.done:,} left)"
        for workload in workloads
    )
    return ComboBox(
        "Annotator", zip((workload.annotator for workload in workloads), titles, strict=True)
    )


class ReassignDialog(PacketDialog):
    """Reassigns one annotator's unanswered tweets in `round` to others, in extra packets."""

    def __init__(self, workspace: Workspace, round: Round) -> None:
        super().__init__(workspace, "Reassign someone's tweets", "Write packets", round.name)
        self._round_name = round.name
        self.annotator_combo = _create_annotator_combo(round)
        self.recipients_edit = create_line_edit(
            "To", "The others in this round, or names separated by commas"
        )
        description = (
            "The tweets that they have skipped or not reached go to people who have not had them, "
            "in extra packets. Merge what they have done first. If it comes later, it still counts."
        )
        self.body_layout.addWidget(create_label(description, "muted", wrap=True))
        self.body_layout.addLayout(
            create_form(
                ("From", self.annotator_combo),
                ("To", self.recipients_edit),
                ("Save in", self.directory_row),
            )
        )
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 88)

    def build_job(self, output_directory: Path) -> Callable[..., Any]:
        return partial(
            Project.reassign,
            annotator=self.annotator_combo.value(),
            folder=output_directory,
            to=split_names(self.recipients_edit.text()),
            round=self._round_name,
        )

    def summarize_result(self, result: Reassignment) -> tuple[Sequence[AnnotatorAssignment], str]:
        return result.shares, result.summary


class ResendDialog(PacketDialog):
    """Writes one annotator's packet for `round` again, with the responses merged so far."""

    def __init__(self, workspace: Workspace, round: Round) -> None:
        super().__init__(workspace, "Write a packet again", "Write packet", round.name)
        self._round_name = round.name
        self.annotator_combo = _create_annotator_combo(round)
        self.excel_checkbox = QCheckBox("Also as an Excel sheet")
        description = "It has the same tweets, and the answers that you have merged so far."
        self.body_layout.addWidget(create_label(description, "muted", wrap=True))
        self.body_layout.addLayout(
            create_form(
                ("For", self.annotator_combo),
                ("Save in", self.directory_row),
                ("", self.excel_checkbox),
            )
        )
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 88)

    def build_job(self, output_directory: Path) -> Callable[..., Any]:
        return partial(
            Project.write_packet_again,
            annotator=self.annotator_combo.value(),
            folder=output_directory,
            round=self._round_name,
            excel=self.excel_checkbox.isChecked(),
        )

    def summarize_result(
        self, result: AnnotatorAssignment
    ) -> tuple[Sequence[AnnotatorAssignment], str]:
        return [result], ""


class QuorumDialog(Dialog):
    """Changes the quorum of `round`."""

    def __init__(self, workspace: Workspace, round: Round) -> None:
        self._workspace = workspace
        self._round_name = round.name
        self.quorum_spin = create_spin_box(
            "Votes per tweet", 1, round.origin.max_quorum, round.quorum
        )
        description = (
            "A tweet is settled once one label has more than half of this number, and more than "
            "half of its votes. No vote is lost, and you can change it back."
        )
        super().__init__(
            workspace.window,
            f"Quorum of {round.name}",
            create_label(description, "muted", wrap=True),
            create_form(("Votes per tweet", create_row(self.quorum_spin, STRETCH))),
            ok_text="Change",
        )

    def submit(self) -> None:
        job = partial(
            Project.set_round_quorum, quorum=self.quorum_spin.value(), round=self._round_name
        )
        self._workspace.submit_job("Counting votes", job, exclusive=True)
        self.accept()
