"""Tabs for lexicon scores: their distribution over all tweets, and the scores of any text."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QPlainTextEdit, QWidget

from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    SCORE_LABELS,
    ConceptMention,
    LexiconSummary,
    ScoreReport,
    SubjectivitySummary,
    TextScore,
    WordScore,
)
from tsa_desktop.domain.tasks import ORDINAL_COLOURS, SENTIMENT_LABELS
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.gui.pages.base import Page
from tsa_desktop.gui.pages.lexicons.common import SENTIMENT_LABELS_BY_NAME, build_score_cell
from tsa_desktop.gui.pages.stacked_tab import StackedTab
from tsa_desktop.gui.widgets.charts import Bar, BarChart, Histogram, build_label_bars
from tsa_desktop.gui.widgets.controls import ElidedLabel, create_label
from tsa_desktop.gui.widgets.layout import (
    STRETCH,
    Banner,
    Card,
    create_column,
    create_row,
    create_scroll_area,
)
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project

_SCORE_CARD_COLUMN_COUNT = 3
_MAX_VISIBLE_WORDS = 8

_SCORING_JOB_TITLE = "Scoring tweets"
_LEXICON_DESCRIPTIONS = {
    "vader": "Made for social media: capitals, emoji and “!” count.",
    "textblob": "The mean polarity of adjectives and adverbs.",
    "sentiwordnet": "Words by part of speech, shifted by “not” and “but”.",
}
_SUBJECTIVE_COLOUR = "#7766cc"


class TextScoreCard(Card):
    """Shows one lexicon's score for a text, and the words that contributed to it."""

    def __init__(self) -> None:
        super().__init__()
        self.lexicon_label = ElidedLabel(role="heading")
        self.score_label = ElidedLabel(role="strong")
        self.remark_label = ElidedLabel(role="caption")
        self.words_table = Table("Words behind the score", ["Word", ">Alone", ">Here"])
        self.words_table.setMinimumWidth(0)
        self.body_layout.addLayout(
            create_column(self.lexicon_label, self.score_label, self.remark_label, spacing=2)
        )
        self.body_layout.addLayout(create_column(self.words_table, STRETCH))

    def set_score(self, score: TextScore) -> None:
        """Show `score` and its words."""
        self.lexicon_label.setText(score.title)
        self.score_label.setText(build_score_cell(score.score, score.reading).text)
        subjectivity_text = (
            "" if score.subjectivity is None else f"Subjectivity {score.subjectivity:.2f}"
        )
        self.remark_label.setText(
            subjectivity_text if score.words else "None of these words is in the lexicon."
        )
        self.words_table.set_rows_compact(
            [_build_word_row(word) for word in score.words], _MAX_VISIBLE_WORDS
        )
        self.words_table.setVisible(bool(score.words))


def _build_word_row(word: WordScore) -> tuple[Cell, ...]:
    if word.value > 0:
        colour = ORDINAL_COLOURS[4]
    elif word.value < 0:
        colour = ORDINAL_COLOURS[0]
    else:
        colour = ORDINAL_COLOURS[2]
    return Cell(word.word, dot=colour), build_score_cell(word.alone), build_score_cell(word.value)


class TextScoringTab(Page):
    """Scores a text with every lexicon as it is typed, and lists its medical concepts."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.text_edit = QPlainTextEdit(
            placeholderText="Type or paste any text", tabChangesFocus=True
        )
        self.text_edit.setAccessibleName("Text to score")
        self.text_edit.setFixedHeight(self.fontMetrics().height() * 5)
        self.text_edit.textChanged.connect(self.refresh)
        self.cards: list[TextScoreCard] = []
        self._grid = QGridLayout()
        self._grid.setSpacing(14)
        self.concepts_label = create_label(wrap=True)
        self.concepts_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        note = (
            "“Here” is a word's value after negation, intensifiers, capitals and “but”. "
            "VADER rates words from −4 to 4, and the others from −1 to 1."
        )
        self.results_panel = QWidget()
        self.results_panel.setLayout(
            create_column(
                self._grid,
                self.concepts_label,
                create_label(note, "caption", wrap=True),
                spacing=10,
            )
        )
        self.setLayout(
            create_column(
                self.text_edit, (create_scroll_area(create_column(self.results_panel, STRETCH)), 1)
            )
        )
        self.results_panel.hide()

    def refresh(self) -> None:
        if (text := self.text_edit.toPlainText()).strip():
            self.workspace.submit_preview(partial(Project.score_text, text=text), self._show_scores)
            self.workspace.submit_preview(
                partial(Project.concepts_in, text=text), self._show_concepts
            )
        else:
            self.results_panel.hide()

    def _show_scores(self, scores: tuple[TextScore, ...]) -> None:
        for index in range(len(self.cards), len(scores)):
            self.cards.append(TextScoreCard())
            self._grid.addWidget(self.cards[-1], *divmod(index, _SCORE_CARD_COLUMN_COUNT))
            self._grid.setColumnStretch(index % _SCORE_CARD_COLUMN_COUNT, 1)
        for index, card in enumerate(self.cards):
            card.setVisible(index < len(scores))
        for card, score in zip(self.cards, scores, strict=False):
            card.set_score(score)
        self.results_panel.setVisible(bool(self.text_edit.toPlainText().strip()))

    def _show_concepts(self, mentions: tuple[ConceptMention, ...]) -> None:
        concept_names = ", ".join(
            dict.fromkeys(f"{mention.concept} ({mention.kind})" for mention in mentions)
        )
        self.concepts_label.setText(f"Medical concepts: {concept_names}")
        self.concepts_label.setVisible(bool(concept_names))


class _DistributionCard(Card):
    """A card with a bar per category, a histogram of the scores, and their mean."""

    def __init__(
        self, title: str, description: str, tick_labels: Sequence[str], *, clickable: bool
    ) -> None:
        super().__init__()
        self.readings_chart = BarChart(f"{title} readings", clickable=clickable)
        self.histogram = Histogram(f"{title} scores", tick_labels)
        self.histogram.setFixedHeight(self.fontMetrics().height() * 6)
        self.mean_label = create_label(role="muted")
        heading_row = create_row(create_label(title, "heading"), STRETCH, self.mean_label)
        description_label = create_label(description, "caption", wrap=True)
        self.body_layout.addLayout(
            create_column(
                heading_row,
                description_label,
                self.readings_chart,
                STRETCH,
                self.histogram,
                spacing=4,
            )
        )

    def set_mean(self, mean: float | None) -> None:
        """Show `mean`, or nothing if it is None."""
        self.mean_label.setText("" if mean is None else f"Mean {mean:.3f}".replace("-", "−"))


class LexiconCard(_DistributionCard):
    """Shows the distribution of one lexicon's scores.

    If `on_clicked` is given, clicking a bar calls it with the name of that bar's reading.
    """

    def __init__(
        self, title: str, description: str, on_clicked: Callable[[str], object] | None
    ) -> None:
        tick_labels = ["−1", "−0.5", "0", "0.5", "1"]
        super().__init__(title, description, tick_labels, clickable=on_clicked is not None)
        if on_clicked:
            self.readings_chart.setToolTip("Click a bar to see its tweets")
            self.readings_chart.clicked.connect(lambda index: on_clicked(SCORE_LABELS[index]))

    def set_summary(self, summary: LexiconSummary) -> None:
        """Show the readings, the histogram and the mean in `summary`."""
        self.readings_chart.set_bars(build_label_bars(SENTIMENT_LABELS, summary.readings))
        bin_count = len(summary.histogram)
        classify_score = summary.cut_points.classify_score
        # The bin that starts at zero holds mostly exact zeros, so it takes the colour of zero.
        bin_centres = (
            0 if 2 * index == bin_count else (2 * index + 1) / bin_count - 1
            for index in range(bin_count)
        )
        pairs = zip(summary.histogram, bin_centres, strict=True)
        self.histogram.set_bars(
            [
                Bar("", count, SENTIMENT_LABELS_BY_NAME[classify_score(centre)].colour)
                for count, centre in pairs
            ]
        )
        self.set_mean(summary.mean)


class SubjectivityCard(_DistributionCard):
    """Shows the distribution of TextBlob's subjectivity scores."""

    def __init__(self) -> None:
        description = "TextBlob's second score: 0 is a fact, and 1 an opinion."
        super().__init__(
            "Subjectivity", description, ["0", "0.25", "0.5", "0.75", "1"], clickable=False
        )

    def set_summary(self, subjectivity: SubjectivitySummary) -> None:
        """Show the counts, the histogram and the mean in `subjectivity`."""
        objective_count = sum(subjectivity.histogram) - subjectivity.subjective
        half_bin_count = len(subjectivity.histogram) // 2
        self.readings_chart.set_bars(
            [
                Bar("Objective", objective_count, ORDINAL_COLOURS[2]),
                Bar("Subjective", subjectivity.subjective, _SUBJECTIVE_COLOUR),
            ]
        )
        colours = [ORDINAL_COLOURS[2]] * half_bin_count + [_SUBJECTIVE_COLOUR] * half_bin_count
        self.histogram.set_bars(
            [
                Bar("", *count_and_colour)
                for count_and_colour in zip(subjectivity.histogram, colours, strict=True)
            ]
        )
        self.set_mean(subjectivity.mean)


class ScoresTab(StackedTab):
    """Shows each lexicon's score distribution over all tweets, and starts scoring."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.banner = Banner("Score them", self.start_scoring)
        self.cards = {lexicon: self._create_card(lexicon) for lexicon in LEXICON_TITLES}
        self.subjectivity_card = SubjectivityCard()
        grid = QGridLayout()
        grid.setSpacing(14)
        for index, card in enumerate((*self.cards.values(), self.subjectivity_card)):
            grid.addWidget(card, *divmod(index, 2))
            grid.setColumnStretch(index % 2, 1)
        self.note_label = create_label(role="caption", wrap=True)
        self.build_layout(
            "book-open-variant",
            create_scroll_area(
                create_column(self.banner, self.note_label, grid, STRETCH, spacing=10)
            ),
        )

    def _create_card(self, lexicon: str) -> LexiconCard:
        def show_tweets(reading: str) -> None:
            task_name = self.workspace.task.name
            self.workspace.show_tweets(
                TweetFilter(task=task_name, lexicon=lexicon, reading=reading, excluded=False)
            )

        return LexiconCard(LEXICON_TITLES[lexicon], _LEXICON_DESCRIPTIONS[lexicon], show_tweets)

    def refresh(self) -> None:
        self.workspace.submit_read(Project.scores, self._show_report)

    def start_scoring(self) -> None:
        """Start the job that scores the unscored tweets, unless it is already running."""
        if not self.workspace.is_job_pending(_SCORING_JOB_TITLE):
            self.workspace.submit_job(_SCORING_JOB_TITLE, Project.score)
            self._update_buttons()

    def _update_buttons(self) -> None:
        for action_button in (self.banner.action_button, self.empty_state.action_button):
            action_button.setEnabled(not self.workspace.is_job_pending(_SCORING_JOB_TITLE))

    def _show_report(self, report: ScoreReport) -> None:
        self._update_buttons()
        scored_count, gold_set_name = report.lexicons[0].scored, report.lexicons[0].cut_points.gold
        if scored_count:
            self.set_content_visible(True)
        elif report.unscored:
            text = "VADER, TextBlob and SentiWordNet score every tweet. They need no labels."
            self.show_empty_state(
                "No scores yet",
                text,
                f"Score {format_count(report.unscored, 'tweet')}",
                self.start_scoring,
            )
        else:
            text = "Lexicons score the tweets of a project, and this one has none in use."
            self.show_empty_state(
                "No tweets yet", text, "Go to Tweets", lambda: self.workspace.show_page("tweets")
            )
        incomplete_text = f"Incomplete: no scores yet for {format_count(report.unscored, 'tweet')}."
        self.banner.set_text(incomplete_text if report.unscored else "")
        if gold_set_name:
            cut_points_text = f"A score reads by cut points fitted to “{gold_set_name}”."
        else:
            cut_points_text = "A score reads as the nearest of −1, −0.5, 0, 0.5 and 1."
        self.note_label.setText(
            f"{format_count(scored_count, 'tweet')}. {cut_points_text} "
            "Readings are not votes, and never enter a gold set."
        )
        for summary in report.lexicons:
            self.cards[summary.lexicon].set_summary(summary)
        self.subjectivity_card.set_summary(report.subjectivity)
