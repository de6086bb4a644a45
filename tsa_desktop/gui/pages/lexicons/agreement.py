"""Tabs that evaluate the lexicons against a gold set and against each other."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

from tsa_desktop.domain.evaluation import Evaluation
from tsa_desktop.domain.formatting import format_count, format_interval
from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    LexiconAgreement,
    LexiconDisagreement,
    PolarityConflict,
)
from tsa_desktop.domain.tasks import capitalize_first
from tsa_desktop.gui.pages.lexicons.common import build_score_cell, list_sentiment_gold_sets
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.controls import ComboBox, create_button, create_label
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Card,
    StatCard,
    create_column,
    create_panel,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project
from tsa_desktop.text.normalization import fix_mojibake


class GoldAgreementTab(StackedTab):
    """Evaluates each lexicon against a gold set, and fits or resets the cut points."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._evaluations: list[tuple[str, Evaluation]] = []
        self.gold_set_combo = ComboBox("Gold set")
        self.gold_set_combo.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.gold_set_combo.currentIndexChanged.connect(self.refresh)
        self.fit_button = create_button(
            "Use fitted cut points", self._fit_cut_points, role="primary"
        )
        self.reset_button = create_button("Back to standard cut points", self._reset_cut_points)
        self.status_label = create_label(role="muted", wrap=True)
        self.notes_label = create_label(role="caption", wrap=True)
        self.table = Table("Lexicons against the gold set", fit_rows=True, selectable=True)
        self.table.row_selected.connect(self._show_confusion)
        self.confusion_table = Table(
            "Readings of each gold label", stretch_column=None, fit_rows=True
        )
        self.confusion_card = Card("How each gold label is read", self.confusion_table)
        self.results_panel = create_panel(
            create_column(self.table, self.notes_label, self.confusion_card, spacing=10)
        )
        toolbar = create_row(
            create_label("Gold set"),
            self.gold_set_combo,
            STRETCH,
            self.reset_button,
            self.fit_button,
        )
        self.build_layout(
            "scale-balance",
            create_scroll_area(
                create_column(toolbar, self.status_label, self.results_panel, STRETCH, spacing=10)
            ),
        )

    def refresh(self) -> None:
        self.workspace.submit_read(
            lambda project: (list_sentiment_gold_sets(project), project.cut_points()["vader"].gold),
            self._show_gold_sets,
        )

    def _show_gold_sets(self, data: tuple[list[tuple[str, str]], str | None]) -> None:
        gold_set_options, fitted_gold_set = data
        self.reset_button.setVisible(fitted_gold_set is not None)
        if not gold_set_options and fitted_gold_set is None:
            text = "A gold set of sentiment labels shows how far each lexicon can be trusted."
            self.show_empty_state(
                "No gold set yet", text, "Go to Gold", lambda: self.workspace.show_page("gold")
            )
            return
        self.set_content_visible(True)
        self.gold_set_combo.set_options(gold_set_options)
        self.fit_button.setVisible(fitted_gold_set != self.gold_set_combo.value())
        self._show_message("Measuring…")
        request = partial(Project.lexicon_agreement, gold=self.gold_set_combo.value())
        self.workspace.submit_preview(request, self._show_agreement, on_error=self._show_message)

    def _show_message(self, message: str) -> None:
        self.status_label.setText(message)
        self.results_panel.hide()
        self.fit_button.setEnabled(False)

    def _show_agreement(self, agreement: LexiconAgreement) -> None:
        first_evaluation = agreement.lexicons[0].standard
        self.status_label.setText(
            f"{first_evaluation.heading}, {format_count(agreement.tweets, 'tweet')}. "
            f"Always predicting “{first_evaluation.baseline_label}” has "
            f"macro F1 {first_evaluation.baseline_macro_f1:.3f}."
        )
        rows = []
        self._evaluations = []
        for lexicon in agreement.lexicons:
            for kind, evaluation, cut_points in (
                (lexicon.standard_name, lexicon.standard, lexicon.standard_cut_points),
                ("fitted", lexicon.fitted, lexicon.cut_points),
            ):
                self._evaluations.append((f"{lexicon.title}, {kind} cut points", evaluation))
                interval = Cell(format_interval(evaluation.macro_f1_interval), muted=True)
                metrics = evaluation.macro_f1, interval, evaluation.macro_mae, evaluation.accuracy
                rows.append(
                    (
                        lexicon.title,
                        capitalize_first(kind),
                        Cell(cut_points.text, muted=True),
                        *metrics,
                    )
                )
        metric_titles = [
            ">Macro F1",
            ">95% interval",
            ">Macro MAE",
            f">{first_evaluation.accuracy_title}",
        ]
        self.table.set_rows(rows, ["Lexicon", "Cut points", "Cut at", *metric_titles])
        out_of_fold_note = (
            "Fitted metrics are out of fold: no tweet helps to set its own cut points."
        )
        self.notes_label.setText(" ".join((out_of_fold_note, *agreement.notes)))
        self.table.selectRow(0)
        self.results_panel.show()
        self.fit_button.setEnabled(True)

    def _show_confusion(self, row_index: int) -> None:
        if row_index < 0:
            return
        title, evaluation = self._evaluations[row_index]
        names = [capitalize_first(class_metrics.label) for class_metrics in evaluation.classes]
        rows = [
            (name, *(Cell(f"{count:,}", heat=count / (sum(counts) or 1)) for count in counts))
            for name, counts in zip(names, evaluation.confusion, strict=True)
        ]
        self.confusion_card.title_label.setText(f"How each gold label is read: {title}")
        self.confusion_table.set_rows(rows, ["Gold label", *(f"^{name}" for name in names)])

    def _fit_cut_points(self) -> None:
        self.fit_button.setEnabled(False)
        self.workspace.submit_job(
            "Fitting cut points",
            partial(Project.fit_cut_points, gold=self.gold_set_combo.value()),
            lambda agreement: self.workspace.show_status(
                f"Readings now follow “{agreement.gold}”."
            ),
        )

    def _reset_cut_points(self) -> None:
        self.workspace.submit_write(Project.reset_cut_points)


class DisagreementTab(StackedTab):
    """Shows how often the lexicons agree, and the tweets on which their polarities are opposite."""

    def __init__(self, workspace: Workspace, start_scoring: Callable[[], object]) -> None:
        super().__init__(workspace)
        self._start_scoring = start_scoring
        self._conflicts: tuple[PolarityConflict, ...] = ()
        self.unanimous_stat = StatCard("All three")
        titles = list(LEXICON_TITLES.values())
        self.pair_stats = [
            StatCard(f"{first} and {second}") for first, second in combinations(titles, 2)
        ]
        self.table = Table("Tweets on which the lexicons disagree", ["Tweet", *titles])
        self.explain_button = create_button("Show the words", self._explain_selected_tweet)
        self.table.row_selected.connect(
            lambda row_index: self.explain_button.setEnabled(row_index >= 0)
        )
        self.table.row_activated.connect(self._explain_selected_tweet)
        self.heading_label = create_label(role="heading")
        description = (
            "The share of tweets that are read on the same side: negative, neutral or positive."
        )
        content = create_column(
            create_label(description, "caption", wrap=True),
            create_row(
                *((stat, 1) for stat in (self.unanimous_stat, *self.pair_stats)), spacing=14
            ),
            create_row(self.heading_label, STRETCH, self.explain_button, margins=(0, 6, 0, 0)),
            (self.table, 1),
            spacing=10,
        )
        self.build_layout("compare-horizontal", create_panel(content))

    def refresh(self) -> None:
        self.workspace.submit_read(Project.lexicon_disagreement, self._show_disagreement)

    def _show_disagreement(self, disagreement: LexiconDisagreement) -> None:
        if not disagreement.tweets:
            text = "Once the tweets have scores, this shows where the lexicons differ."
            self.show_empty_state("No scores yet", text, "Score tweets", self._start_scoring)
            return
        self.set_content_visible(True)
        counts = [
            (disagreement.unanimous, disagreement.clashing),
            *((pair.same, pair.opposite) for pair in disagreement.pairs),
        ]
        for stat, (same_count, opposite_count) in zip(
            (self.unanimous_stat, *self.pair_stats), counts, strict=True
        ):
            stat.set_value(
                f"{same_count / disagreement.tweets:.0%}",
                f"Opposite on {format_count(opposite_count, 'tweet')}",
            )
        self._conflicts = disagreement.clashes
        self.heading_label.setText(
            "Largest disagreements" if disagreement.clashes else "No opposite readings"
        )
        self.table.set_rows(
            [
                (
                    fix_mojibake(conflict.text),
                    *map(
                        build_score_cell,
                        conflict.scores.values(),
                        conflict.readings.values(),
                        strict=True,
                    ),
                )
                for conflict in disagreement.clashes
            ]
        )
        self.table.selectRow(0)
        self.explain_button.setEnabled(bool(disagreement.clashes))

    def _explain_selected_tweet(self) -> None:
        for row_index in self.table.get_selected_rows():
            self.workspace.show_page("lexicons", self._conflicts[row_index].text)
