"""The Overview tab, with labelling progress and the quorum, and the dialog to freeze a gold set."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QLineEdit

from tsa_desktop.domain.formatting import format_count, make_unique_name
from tsa_desktop.domain.gold import AGGREGATION_RULES, MAJORITY, GoldSet, RulePreview
from tsa_desktop.domain.labelling import RulingQueue
from tsa_desktop.domain.rounds import Round, RoundState
from tsa_desktop.domain.tasks import MAX_QUORUM
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.votes import TaskCounts
from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.pages.gold.difference_view import DifferenceView
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.pages.team.merge_dialog import start_merge
from tsa_desktop.gui.pages.team.new_round import start_new_round
from tsa_desktop.gui.widgets.charts import BarChart, build_label_bars
from tsa_desktop.gui.widgets.controls import create_button, create_label, create_spin_box
from tsa_desktop.gui.widgets.dialogs import Dialog
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Banner,
    Card,
    CollapsibleSection,
    StatCard,
    create_column,
    create_form,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project


class FreezeDialog(Dialog):
    """Freezes a gold set, with a preview of each aggregation rule.

    When the job finishes, the Gold sets tab opens, unless the user has left `origin_page` by then.
    """

    def __init__(self, origin_page: Page) -> None:
        workspace = origin_page.workspace
        super().__init__(workspace.window, "Freeze a gold set", ok_text="Freeze")
        self._origin_page = origin_page
        self._workspace = workspace
        self._task = workspace.task
        self._rule = MAJORITY
        self._previews: tuple[RulePreview, ...] = ()
        self._existing_names: set[str] = set()
        self.name_edit = QLineEdit()
        self.outcome_label = create_label("Counting votes…", wrap=True)
        column_titles = ["Rule", ">Labelled", ">Added", ">Changed", ">Left out", ">Of those, tied"]
        self.rules_table = Table("Rules", column_titles, fit_rows=True, selectable=True)
        self.rules_table.row_selected.connect(self._select_rule)
        self.rule_description_label = create_label(role="muted", wrap=True)
        self.difference_view = DifferenceView()
        self.other_rules_section = CollapsibleSection(
            create_column(
                self.rules_table, self.rule_description_label, (self.difference_view, 1), spacing=10
            ),
            "Other rules",
        )
        description = (
            "A gold set is a fixed copy of the current labels, votes, agreement and guidelines."
        )
        self.body_layout.addLayout(
            create_column(
                create_label(description, "muted", wrap=True),
                create_form(("Name", self.name_edit)),
                self.outcome_label,
                (self.other_rules_section, 1),
                spacing=12,
            )
        )
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 90)
        self.name_edit.setFocus()
        workspace.submit_read(Project.gold_sets, self._suggest_name)
        workspace.submit_read(
            partial(Project.preview_rules, task=self._task.name),
            self._show_previews,
            on_error=self.set_error,
        )

    def _show_previews(self, previews: tuple[RulePreview, ...]) -> None:
        self._previews = previews
        self.rules_table.set_rows(
            [
                (
                    preview.rule.title(),
                    preview.size,
                    preview.difference.added,
                    preview.difference.changed,
                    preview.left_out,
                    preview.ties,
                )
                for preview in previews
            ]
        )
        self.rules_table.selectRow(0)

    def _select_rule(self, row_index: int) -> None:
        if row_index < 0:
            return
        preview = self._previews[row_index]
        self._rule = preview.rule
        left_out_text = (
            f" Left out: {preview.left_out:,} with votes, of which {preview.ties:,} tied."
        )
        self.outcome_label.setText(
            f"{preview.rule.title()} gives a label to {format_count(preview.size, 'tweet')}."
            + (left_out_text if preview.left_out else "")
        )
        self.rule_description_label.setText(
            f"{AGGREGATION_RULES[preview.rule]} Rulings take precedence, and ties are left out."
        )
        self.difference_view.set_difference(
            self._task, preview.difference, MAJORITY.title(), preview.rule.title()
        )
        self.difference_view.setVisible(preview.rule != MAJORITY)
        self.ok_button.setEnabled(bool(preview.size))

    def _suggest_name(self, gold_sets: tuple[GoldSet, ...]) -> None:
        self._existing_names = {gold_set.name for gold_set in gold_sets}
        self.name_edit.setPlaceholderText(
            make_unique_name(f"{self._task.name}-gold", self._existing_names)
        )

    def submit(self) -> None:
        name = self.name_edit.text().strip()
        if name in self._existing_names:
            self.set_error(f'A gold set named "{name}" already exists. Choose another name.')
            return
        job = partial(Project.freeze, name=name, task=self._task.name, rule=self._rule)
        self._workspace.submit_job(
            "Freezing a gold set",
            job,
            partial(_on_gold_set_frozen, self._workspace, self._origin_page),
        )
        self.accept()


def _on_gold_set_frozen(workspace: Workspace, origin_page: Page, gold_set: GoldSet) -> None:
    workspace.show_status(f'Froze "{gold_set.name}" with {format_count(gold_set.size, "tweet")}.')
    if origin_page.isVisible():
        workspace.show_page("gold", "Gold sets")


def _describe_round(round: Round) -> str:
    """Return a line on an open round's quorum, waiting tweets and unfinished annotators."""
    finished_count = sum(workload.done == workload.tweets for workload in round.workloads)
    return (
        f"{round.name} is open, with quorum {round.quorum}: {round.waiting:,} of "
        f"{format_count(round.tweets, 'tweet')} waiting for votes, {finished_count:,} of "
        f"{format_count(len(round.workloads), 'annotator')} finished."
    )


class OverviewTab(StackedTab):
    """Shows tweet counts by consensus state, with controls to set the quorum and to freeze."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.summary_label = create_label(role="muted", wrap=True)
        self.freeze_button = create_button(
            "Freeze a gold set…", lambda: FreezeDialog(self).open(), role="primary"
        )
        self.no_votes_banner = Banner("Start labelling", lambda: workspace.show_page("label"))
        self.no_votes_banner.row_layout.addWidget(
            create_button("Hand out packets…", self._start_new_round)
        )
        self.open_rounds_banner = Banner(
            "Show progress", lambda: workspace.show_page("gold", "Team")
        )
        self.open_rounds_banner.row_layout.addWidget(
            create_button("Merge packets…", partial(start_merge, workspace))
        )
        self.pending_rulings_banner = Banner(
            "Rule on them", lambda: workspace.show_page("gold", "Rulings")
        )
        self.stats = {name: StatCard(name) for name in ("Settled", "Disputed", "Ruled", "Waiting")}
        self.labels_chart = BarChart("Labels of settled and ruled tweets", clickable=True)
        self.labels_chart.setToolTip("Click a bar to see its tweets")
        self.labels_chart.clicked.connect(self._show_tweets)
        self.quorum_spin = create_spin_box("Quorum", 1, MAX_QUORUM, 1)
        self.quorum_effect_label = create_label(wrap=True)
        self.set_quorum_button = create_button("Set quorum", self._set_quorum)
        self.quorum_spin.valueChanged.connect(self._update_quorum_controls)
        self._stored_quorum: tuple[str, int] | None = None
        quorum_card = Card(
            "Quorum",
            create_row(
                create_label("Votes per tweet"), (self.quorum_spin, 1), self.set_quorum_button
            ),
            self.quorum_effect_label,
            create_label(
                "Tweets that went out in packets keep their round's quorum.", "caption", wrap=True
            ),
            STRETCH,
        )
        content = create_column(
            create_row((self.summary_label, 1), self.freeze_button),
            self.no_votes_banner,
            self.open_rounds_banner,
            self.pending_rulings_banner,
            create_row(*((stat, 1) for stat in self.stats.values()), spacing=14),
            create_row(
                (Card("Settled and ruled labels", self.labels_chart, STRETCH), 1),
                (quorum_card, 1),
                spacing=14,
            ),
            STRETCH,
        )
        self.build_layout("medal-outline", create_scroll_area(content))
        self.empty_state.set_content(
            "No tweets yet",
            "A gold set is made of people's votes on tweets, and this project has none in use.",
            "Go to Tweets",
            lambda: workspace.show_page("tweets"),
        )

    def refresh(self) -> None:
        task_name = self.workspace.task.name
        self.workspace.submit_read(
            lambda project: (project.counts(task_name), project.rounds()), self._show_counts
        )
        self.workspace.submit_read(
            partial(Project.ruling_queue, task=task_name), self._show_pending_rulings
        )

    def _show_counts(self, result: tuple[TaskCounts, Sequence[Round]]) -> None:
        counts, rounds = result
        open_rounds = [
            round
            for round in rounds
            if round.state is RoundState.OPEN and round.waiting and counts.task in round.guidelines
        ]
        self.open_rounds_banner.set_text("\n".join(map(_describe_round, open_rounds)))
        labelled_count = counts.settled + counts.ruled
        self.set_content_visible(bool(labelled_count + counts.disputed + counts.waiting))
        self.summary_label.setText(
            f"{format_count(counts.votes, 'vote')} so far · "
            f"{format_count(labelled_count, 'tweet')} ready to freeze"
        )
        self.freeze_button.setEnabled(bool(labelled_count + counts.disputed))
        self.no_votes_banner.set_text(
            ""
            if counts.votes or labelled_count or open_rounds
            else "Nobody has voted yet. Label tweets yourself, or hand them out to a team."
        )
        waiting_caption = (
            f"{counts.unseen:,} not yet started" if counts.unseen else "Short of the quorum"
        )
        self.stats["Settled"].set_value(f"{counts.settled:,}", "One label has a majority")
        self.stats["Disputed"].set_value(f"{counts.disputed:,}", "Enough votes, no majority")
        self.stats["Ruled"].set_value(f"{counts.ruled:,}", "Decided by the lead")
        self.stats["Waiting"].set_value(f"{counts.waiting:,}", waiting_caption)
        self.labels_chart.set_bars(build_label_bars(self.workspace.task.labels, counts.labels))
        if self._stored_quorum != (counts.task, counts.quorum):
            self._stored_quorum = counts.task, counts.quorum
            self.quorum_spin.setValue(counts.quorum)
        self._update_quorum_controls()

    def _show_pending_rulings(self, queue: RulingQueue) -> None:
        if queue.open == 1:
            text = "1 tweet needs your ruling."
        else:
            text = f"{queue.open:,} tweets need your ruling."
        self.pending_rulings_banner.set_text(text if queue.open else "")

    def _update_quorum_controls(self) -> None:
        quorum = self.quorum_spin.value()
        self.set_quorum_button.setEnabled(quorum != self.workspace.task.quorum)
        self.quorum_effect_label.setText(
            f"A label settles a tweet with at least {format_count(quorum // 2 + 1, 'vote')}, "
            "if that is also more than half of the votes cast."
        )

    def _start_new_round(self) -> None:
        self.workspace.show_page("gold", "Team")
        start_new_round(self.workspace)

    def _set_quorum(self) -> None:
        job = partial(
            Project.set_quorum, quorum=self.quorum_spin.value(), task=self.workspace.task.name
        )
        self.workspace.submit_job("Counting votes", job)

    def _show_tweets(self, label_index: int) -> None:
        task = self.workspace.task
        tweet_filter = TweetFilter(
            task=task.name, label=task.labels[label_index].name, excluded=False
        )
        self.workspace.show_tweets(tweet_filter)
