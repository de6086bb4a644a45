"""The Agreement tab: inter-annotator agreement overall, per annotator, per pair and per label."""

from functools import partial

from tsa_desktop.domain.agreement import Agreement, AnnotatorMetrics, format_percent
from tsa_desktop.domain.formatting import format_cell, format_count
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label
from tsa_desktop.gui.widgets.dialogs import confirm_action
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    StatCard,
    create_column,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Cell, Table, build_label_name_cell
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.project.gui_support import get_round_states

_MAX_NAMED_COLUMNS = 9
_ANNOTATOR_TABLE_LEGEND = (
    "Pace is the median time per vote. With majority is how often they chose the label of the "
    "others' majority. Leans to is the label they give more than others do on the same tweets."
)


class AgreementTab(StackedTab):
    """Shows agreement for all counted votes or for one round, and can leave an annotator out."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._annotator_metrics: tuple[AnnotatorMetrics, ...] = ()
        self.round_combo = ComboBox("Round")
        self.basis_label = create_label(role="muted", wrap=True)
        self.round_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.round_combo.activated.connect(self._load_agreement)
        self.alpha_stat = StatCard("Krippendorff's α")
        self.fleiss_stat = StatCard("Fleiss' κ")
        column_titles = ["Annotator", ">Votes", ">Done", ">Pace", ">With majority", ">Leans to"]
        self.annotators_table = Table("Annotators", [*column_titles, ">Checks passed"])
        self.annotators_table.row_selected.connect(self._update_leave_out_button)
        self.leave_out_button = create_button("Leave out…", self._toggle_left_out)
        self.pairs_table = Table("Agreement of each pair", stretch_column=None, fit_rows=True)
        self.large_pairs_table = Table(
            "Agreement of each pair", stretch_column=-1, selectable=False
        )
        self.labels_table = Table(
            "Agreement per label",
            ["Label", ">Votes", ">α against the rest", "^Confirmed", "Most confused with"],
            stretch_column=None,
            fit_rows=True,
        )
        self.explanation_labels = {
            key: create_label(role="muted", wrap=True) for key in ("pairs", "labels")
        }
        self._pairs_card = Card(
            "Pairs", self.explanation_labels["pairs"], self.pairs_table, self.large_pairs_table
        )
        self._labels_card = Card("Labels", self.explanation_labels["labels"], self.labels_table)
        heading_row = create_row(
            create_label("Annotators", "heading"), STRETCH, self.leave_out_button
        )
        content = create_column(
            create_row((self.basis_label, 1), self.round_combo),
            create_row((self.alpha_stat, 1), (self.fleiss_stat, 1), spacing=14),
            self._pairs_card,
            Card(
                "",
                heading_row,
                self.annotators_table,
                create_label(_ANNOTATOR_TABLE_LEGEND, "caption", wrap=True),
            ),
            self._labels_card,
            STRETCH,
        )
        self.build_layout("handshake-outline", create_scroll_area(content))
        self.empty_state.set_content(
            "Nothing to compare yet",
            "Agreement needs tweets that two people or more have labelled.",
            "Hand out packets",
            lambda: workspace.show_page("gold", "Team"),
        )

    def refresh(self) -> None:
        self.workspace.submit_read(
            partial(get_round_states, task=self.workspace.task.name), self._show_rounds
        )

    def _show_rounds(self, round_states: dict[str, str]) -> None:
        options = ((name, f"{name} ({state})") for name, state in round_states.items())
        self.round_combo.set_options([(None, "All votes that count"), *options])
        self.round_combo.setVisible(bool(round_states))
        self._load_agreement()

    def _load_agreement(self) -> None:
        options = {"task": self.workspace.task.name, "round": self.round_combo.value()}
        self.workspace.submit_read(partial(Project.agreement, **options), self._show_agreement)
        self.workspace.submit_read(
            partial(Project.annotator_figures, **options), self._show_annotators
        )

    def _show_agreement(self, agreement: Agreement) -> None:
        if agreement.tweets:
            self.set_content_visible(True)
        self.basis_label.setText(agreement.sample_text)
        interval_text = (
            f", 95% interval {agreement.interval_text}" if agreement.interval_text else ""
        )
        scale_text = f"{'Ordinal' if agreement.ordered else 'Nominal'}{interval_text}."
        self.alpha_stat.set_value(
            format_cell(agreement.krippendorff_alpha), f"{scale_text} {agreement.meanings['alpha']}"
        )
        self.fleiss_stat.set_value(
            format_cell(agreement.fleiss_kappa), agreement.meanings["fleiss"]
        )
        for key, explanation_label in self.explanation_labels.items():
            explanation_label.setText(agreement.meanings[key])
        build_cell = partial(build_label_name_cell, self.workspace.task)
        self.labels_table.set_rows(
            [
                (
                    build_cell(label_agreement.label),
                    label_agreement.votes,
                    label_agreement.alpha,
                    format_percent(label_agreement.confirmed),
                    label_agreement.confused_with and build_cell(label_agreement.confused_with),
                )
                for label_agreement in agreement.labels
            ]
        )
        self._show_pairs(agreement)
        for card in (self._pairs_card, self._labels_card):
            card.setVisible(bool(agreement.tweets))

    def _show_pairs(self, agreement: Agreement) -> None:
        """Fill the matrix of pairwise kappa.

        With more than `_MAX_NAMED_COLUMNS` annotators, the columns are numbered and the table
        scrolls.
        """
        cells = {}
        for pair in agreement.pairs:
            overlap_text = format_count(pair.tweets, "shared tweet")
            cells[pair.first, pair.second] = cells[pair.second, pair.first] = Cell(
                "–" if pair.kappa is None else f"{pair.kappa:z.2f}",
                heat=pair.kappa or 0,
                tooltip=f"{pair.first} and {pair.second}: {overlap_text}",
            )
        names = agreement.compared
        use_names = len(agreement.compared) <= _MAX_NAMED_COLUMNS
        (self.pairs_table if use_names else self.large_pairs_table).set_rows(
            [
                [
                    name if use_names else f"{position}  {name}",
                    *(cells.get((name, other_name), "") for other_name in names),
                ]
                for position, name in enumerate(names, 1)
            ],
            [
                "<",
                *(f"^{name if use_names else position}" for position, name in enumerate(names, 1)),
            ],
        )
        self._pairs_card.title_label.setText(f"Pairs · {agreement.kappa_title}")
        self.large_pairs_table.setFixedHeight(self.fontMetrics().height() * 22)
        self.pairs_table.setVisible(use_names)
        self.large_pairs_table.setVisible(not use_names)

    def _show_annotators(self, annotator_metrics: tuple[AnnotatorMetrics, ...]) -> None:
        self.set_content_visible(bool(annotator_metrics) or self.round_combo.count() > 1)
        self._annotator_metrics = annotator_metrics
        rows = [
            (
                Cell(f"{metrics.name} (left out)", muted=True)
                if metrics.left_out
                else metrics.name,
                metrics.votes,
                metrics.progress_text,
                metrics.pace_text,
                format_percent(metrics.agreement),
                metrics.bias_text,
                metrics.checks_text,
            )
            for metrics in annotator_metrics
        ]
        self.annotators_table.set_rows_compact(rows, 10, selectable=True)
        self._update_leave_out_button(-1)

    def _update_leave_out_button(self, row_index: int) -> None:
        self.leave_out_button.setEnabled(row_index >= 0)
        self.leave_out_button.setToolTip("" if row_index >= 0 else "Select an annotator first")
        is_left_out = row_index >= 0 and self._annotator_metrics[row_index].left_out
        self.leave_out_button.setText("Count again" if is_left_out else "Leave out…")

    def _toggle_left_out(self) -> None:
        annotator = self._annotator_metrics[self.annotators_table.currentIndex().row()]
        job = partial(Project.leave_out, annotator=annotator.name, left_out=not annotator.left_out)
        start_job = partial(self.workspace.submit_job, "Counting votes", job)
        if annotator.left_out:
            start_job()
            return
        text = (
            "Their votes stop counting in every task, so some tweets may fall short of the quorum. "
            "No vote is deleted, frozen gold sets stay as they are, and you can undo this."
        )
        confirm_action(
            self.workspace.window, f"Leave {annotator.name} out?", text, "Leave out", start_job
        )
