"""The Team tab: starts rounds, shows their progress and merges packets."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QDateTime, QLocale, Qt

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.rounds import Round, RoundState, Workload
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.pages.team.merge_dialog import start_merge
from tsa_desktop.gui.pages.team.new_round import start_new_round
from tsa_desktop.gui.pages.team.round_dialogs import QuorumDialog, ReassignDialog, ResendDialog
from tsa_desktop.gui.widgets.charts import Bar, BarChart
from tsa_desktop.gui.widgets.controls import ElidedLabel, create_button, create_menu_button
from tsa_desktop.gui.widgets.dialogs import confirm_action
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    create_column,
    create_panel,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

# Legible in both the light and the dark theme.
_DONE_COLOUR = "#2f9e63"
_IN_PROGRESS_COLOUR = "#3a6fdf"
_RETIRED_COLOUR = "#8a93a3"


def _build_progress_bar(workload: Workload, state: RoundState) -> Bar:
    caption_parts = [f"{workload.done:,} of {workload.tweets:,}"]
    if workload.skipped:
        caption_parts.append(f"{workload.skipped:,} skipped")
    if workload.last_merged:
        merge_date = (
            QDateTime.fromString(workload.last_merged, Qt.DateFormat.ISODate).toLocalTime().date()
        )
        caption_parts.append(
            f"merged {QLocale(QLocale.Language.English).toString(merge_date, 'd MMM')}"
        )
    else:
        caption_parts.append("not back yet")
    colour = _DONE_COLOUR if workload.done == workload.tweets else _IN_PROGRESS_COLOUR
    colour = _RETIRED_COLOUR if state is RoundState.RETIRED else colour
    return Bar(
        workload.annotator, workload.done / workload.tweets, colour, "  ·  ".join(caption_parts)
    )


class RoundCard(Card):
    """Shows each annotator's progress in `round`, with a menu of actions on the round."""

    def __init__(self, workspace: Workspace, round: Round) -> None:
        super().__init__()
        self._workspace = workspace
        self.round = round
        self.manage_button = create_menu_button("Manage", self._list_actions())
        self.manage_button.setAccessibleName(f"Manage {round.name}")
        self.progress_chart = BarChart(f"Progress in {round.name}")
        self.progress_chart.set_bars(
            [_build_progress_bar(workload, round.state) for workload in round.workloads], maximum=1
        )
        heading = create_column(
            ElidedLabel(f"{round.name} · {round.state}", "heading"),
            ElidedLabel(round.summary, "muted"),
            spacing=2,
        )
        self.body_layout.addLayout(create_row((heading, 1), self.manage_button))
        self.body_layout.addWidget(self.progress_chart)

    def _list_actions(self) -> list[tuple[str, Callable[[], object]]]:
        workspace, round = self._workspace, self.round
        is_open = round.state is RoundState.OPEN
        is_retired = round.state is RoundState.RETIRED
        has_plan = round.origin.plan is not None
        actions: list[tuple[bool, str, Callable[[], object]]] = [
            (has_plan and is_open, "Reassign…", lambda: ReassignDialog(workspace, round).open()),
            (has_plan, "Write a packet again…", lambda: ResendDialog(workspace, round).open()),
            (not is_retired, "Lower the quorum…", lambda: QuorumDialog(workspace, round).open()),
            (is_open, "Close…", self._confirm_close),
            (not is_retired, "Retire its votes…", self._confirm_retire),
            (not is_open, "Reopen", self._bind_round_job(Project.reopen_round)),
            (
                True,
                "Send the same tweets again…",
                lambda: start_new_round(workspace, repeated_round=round),
            ),
        ]
        return [(title, action) for is_available, title, action in actions if is_available]

    def _bind_round_job(self, method: Callable[..., Round]) -> Callable[[], object]:
        job = partial(method, round=self.round.name)
        return partial(self._workspace.submit_job, "Counting votes", job, exclusive=True)

    def _confirm_close(self) -> None:
        text = (
            f"That leaves {format_count(self.round.waiting, 'tweet')} without enough votes "
            "for you to rule on. A late packet still merges, and you can reopen the round."
        )
        start_job = self._bind_round_job(Project.close_round)
        confirm_action(
            self._workspace.window, f"Close {self.round.name}?", text, "Close round", start_job
        )

    def _confirm_retire(self) -> None:
        text = (
            "Its votes stop counting, as after a pilot, and its tweets can go out again. No vote "
            "is deleted: the round keeps its agreement metrics, and reopening restores the votes."
        )
        start_job = self._bind_round_job(Project.retire_round)
        confirm_action(
            self._workspace.window, f"Retire {self.round.name}?", text, "Retire", start_job
        )


class TeamTab(StackedTab):
    """Lists the rounds, newest first, with buttons to start a round and to merge packets."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.cards: list[RoundCard] = []
        self.merge_button = create_button("Merge packets…", partial(start_merge, workspace))
        self.new_round_button = create_button(
            "Hand out packets…", partial(start_new_round, workspace)
        )
        self._cards_layout = create_column(STRETCH)
        hint_label = ElidedLabel("Drop returned packets anywhere on this window.", "muted")
        content = create_column(
            create_row((hint_label, 1), self.new_round_button, self.merge_button, spacing=8),
            (create_scroll_area(self._cards_layout), 1),
        )
        self.build_layout("account-group-outline", create_panel(content))

    def refresh(self) -> None:
        self.workspace.submit_read(
            lambda project: (project.rounds(), project.tweets(limit=0).total), self._show_rounds
        )

    def _show_rounds(self, data: tuple[Sequence[Round], int]) -> None:
        rounds, tweet_count = data
        self.set_content_visible(bool(rounds))
        if tweet_count:
            text = (
                "Each annotator gets a packet: one file with their share of the tweets. They label "
                "it on their own computer and send it back, and you drop it on this window."
            )
            self.empty_state.set_content(
                "Label as a team", text, "Hand out packets…", self.new_round_button.click
            )
        else:
            text = "This project has no tweets to hand out in packets."
            self.empty_state.set_content(
                "No tweets yet", text, "Go to Tweets", lambda: self.workspace.show_page("tweets")
            )
        is_awaiting_packets = any(
            round.state is RoundState.OPEN and round.waiting for round in rounds
        )
        for action_button, is_primary in (
            (self.merge_button, is_awaiting_packets),
            (self.new_round_button, not is_awaiting_packets),
        ):
            action_button.setProperty("role", "primary" if is_primary else "plain")
            action_button.style().unpolish(action_button)
            action_button.style().polish(action_button)
        if [card.round for card in self.cards] != list(reversed(rounds)):
            for card in self.cards:
                card.deleteLater()
            self.cards = [RoundCard(self.workspace, round) for round in reversed(rounds)]
            for index, card in enumerate(self.cards):
                self._cards_layout.insertWidget(index, card)
