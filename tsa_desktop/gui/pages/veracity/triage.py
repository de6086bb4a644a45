"""The tab that groups flagged tweets by claim, and sends them to annotators."""

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import VERACITY
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.veracity import ClaimGroup, TriageReport
from tsa_desktop.domain.votes import SelectionMethod
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.pages.team.new_round import start_new_round
from tsa_desktop.gui.pages.veracity.claims import open_fact_check
from tsa_desktop.gui.widgets.controls import create_button, create_label
from tsa_desktop.gui.widgets.layout import STRETCH, create_column, create_panel, create_row
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.text.normalization import fix_mojibake

_JOB_TITLE = "Finding flagged tweets"
_COLUMN_TITLES = ("Claim", ">Tweets", ">Labelled", ">Denials", "Flagged by")


class TriageTab(StackedTab):
    """Groups flagged tweets by claim, and sends them to be labelled.

    The search is slow, so it runs only on request, and its result stays until the next request.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._groups: tuple[ClaimGroup, ...] = ()
        self.summary_label = create_label(wrap=True)
        self.truncation_label = create_label(role="muted")
        self.table = Table("Flagged claims", _COLUMN_TITLES)
        self.table.row_selected.connect(self._update_open_button)
        self.table.row_activated.connect(self._show_tweets)
        self.find_again_button = create_button(
            "Find again", self._start_triage, role="flat", icon="refresh"
        )
        self.new_round_button = create_button("Hand them out…", self._start_new_round)
        self.label_button = create_button("Label them", self._label_flagged_tweets, role="primary")
        self.show_tweets_button = create_button("Show its tweets", self._show_tweets)
        self.open_button = create_button(
            "Open fact check", self._open_selected_fact_check, icon="open-in-new", role="flat"
        )
        toolbar = create_row(
            (self.summary_label, 1),
            self.find_again_button,
            self.new_round_button,
            self.label_button,
            spacing=8,
        )
        footer = create_row(
            self.truncation_label, STRETCH, self.open_button, self.show_tweets_button, spacing=8
        )
        self.build_layout(
            "flag-outline",
            create_panel(create_column(toolbar, (self.table, 1), footer, spacing=10)),
        )
        self._show_find_prompt(
            "Which claims need review?",
            "Tweets that the model finds likely false, or that repeat a claim which a "
            "fact-checker rejected, are grouped by claim. Votes on them train the next model.",
        )

    def refresh(self) -> None:
        for control in (self.find_again_button, self.empty_state.action_button):
            control.setEnabled(not self.workspace.is_job_pending(_JOB_TITLE))

    def _show_find_prompt(self, title: str, text: str) -> None:
        self.show_empty_state(title, text, "Find flagged tweets", self._start_triage)

    def _start_triage(self) -> None:
        self.workspace.submit_job(_JOB_TITLE, Project.triage, self._show_triage)
        self.refresh()

    def _show_triage(self, triage: TriageReport) -> None:
        self._groups = triage.groups
        if not triage.groups:
            self._show_find_prompt("Nothing is flagged", triage.summary)
            return
        self.summary_label.setText(triage.summary)
        self.table.set_rows([_build_claim_group_row(group) for group in triage.groups])
        self.table.setColumnHidden(3, not any(group.checked for group in triage.groups))
        self.table.selectRow(0)
        count_text = format_count(len(triage.groups), "most repeated claim")
        self.truncation_label.setText(
            f"The {count_text}" if triage.claims > len(triage.groups) else ""
        )
        self.set_content_visible(True)

    def _update_open_button(self, row_index: int) -> None:
        checked_claim = self._groups[row_index].checked if row_index >= 0 else None
        self.open_button.setVisible(bool(checked_claim and checked_claim.url))

    def _open_selected_fact_check(self) -> None:
        for row_index in self.table.get_selected_rows():
            open_fact_check(self, self._groups[row_index].checked)

    def _show_tweets(self) -> None:
        for row_index in self.table.get_selected_rows():
            self.workspace.show_tweets(TweetFilter(task=VERACITY, ids=self._groups[row_index].ids))

    def _label_flagged_tweets(self) -> None:
        self.workspace.set_current_task(VERACITY)
        self.workspace.show_page("label", SelectionMethod.FLAGGED)

    def _start_new_round(self) -> None:
        self.workspace.set_current_task(VERACITY)
        start_new_round(self.workspace, TweetFilter(task=VERACITY), order=SelectionMethod.FLAGGED)


def _build_claim_group_row(group: ClaimGroup) -> tuple[object, ...]:
    denials_cell = Cell(
        f"{group.denials:,}" if group.checked else "",
        muted=True,
        tooltip="Tweets that seem to deny or question the claim. They are not flagged for it.",
    )
    source_cell = Cell(group.flagged_by, muted=group.checked is None)
    return fix_mojibake(group.text[:1500]), group.repeats, group.labelled, denials_cell, source_cell
