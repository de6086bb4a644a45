"""The table of tweets, and the details of the selected tweet."""

from collections import Counter
from collections.abc import Callable

from PySide6.QtWidgets import QHeaderView

from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.models import format_prediction
from tsa_desktop.domain.tasks import SENTIMENT, VERACITY, Task, capitalize_first
from tsa_desktop.domain.tweets import TaskOutcome, TweetFilter, TweetRow
from tsa_desktop.domain.votes import Consensus, ConsensusState
from tsa_desktop.gui.pages.veracity.claims import EvidencePanel
from tsa_desktop.gui.widgets.controls import ElidedLabel, create_button, format_tooltip
from tsa_desktop.gui.widgets.layout import STRETCH, Card, create_column, create_row
from tsa_desktop.gui.widgets.table import Cell, Table, build_label_cell
from tsa_desktop.gui.widgets.text_panes import TweetView
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.text.normalization import fix_mojibake

TWEET_COLUMN_TITLES = (
    "Tweet",
    "Date",
    "Author",
    "Label",
    *(f">{title}" for title in LEXICON_TITLES.values()),
    "Predicted",
    ">Confidence",
)
TWEET_SORT_KEYS = (
    "import",
    "created_at",
    "author",
    "label",
    *LEXICON_TITLES,
    "predicted",
    "confidence",
)
_MAX_TEXT_LENGTH = 1500
_MIN_TEXT_WIDTH_FRACTION = 0.44

_FilterCallback = Callable[[TweetFilter], object]


class TweetTable(Table):
    """A table of tweets whose text column takes the remaining width.

    That column keeps at least `_MIN_TEXT_WIDTH_FRACTION` of the viewport; any overflow scrolls.
    """

    def __init__(self) -> None:
        super().__init__("Tweets", TWEET_COLUMN_TITLES, stretch_column=-1)

    def show_rows(self, rows: list[tuple[Cell, ...]], secondary_task: Task) -> None:
        """Show `rows`, whose last cell is the prediction for `secondary_task`."""
        self.set_rows(rows, (*TWEET_COLUMN_TITLES, secondary_task.title))
        self.setColumnHidden(len(TWEET_COLUMN_TITLES), not any(row[-1].text for row in rows))
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        leading_columns = [
            *map(TWEET_SORT_KEYS.index, ("label", "predicted", "confidence")),
            len(TWEET_COLUMN_TITLES),
        ]
        for position, column_index in enumerate(leading_columns, 1):
            header.moveSection(header.visualIndex(column_index), position)
        self.updateGeometries()

    def hide_blank_columns(self, sort_key: str) -> None:
        """Hide the date, author and score columns that are empty, except the one for `sort_key`."""
        rows = self.get_cell_texts()
        for key in ("created_at", "author", *LEXICON_TITLES):
            column_index = TWEET_SORT_KEYS.index(key)
            self.setColumnHidden(
                column_index, key != sort_key and not any(row[column_index] for row in rows)
            )

    def updateGeometries(self) -> None:
        viewport_width = self.viewport().width()
        other_columns_width = self.horizontalHeader().length() - self.columnWidth(0)
        self.setColumnWidth(
            0,
            max(
                viewport_width - other_columns_width, int(_MIN_TEXT_WIDTH_FRACTION * viewport_width)
            ),
        )
        super().updateGeometries()


def get_secondary_task_name(task: Task) -> str:
    """Return the name of the task whose predictions are shown next to those of `task`."""
    return SENTIMENT if task.name == VERACITY else VERACITY


def build_tweet_cells(row: TweetRow, task: Task, secondary_task: Task) -> tuple[Cell, ...]:
    """Return the table cells for `row`.

    They follow `TWEET_COLUMN_TITLES`, with the prediction for `secondary_task` as an extra cell.
    """
    tweet = row.tweet
    outcome = row.outcomes.get(task.name, TaskOutcome())
    scores = (row.scores.get(lexicon) for lexicon in LEXICON_TITLES)
    return (
        Cell(fix_mojibake(tweet.text[:_MAX_TEXT_LENGTH]), muted=row.excluded is not None),
        Cell((tweet.created_at or "")[:10], muted=True),
        Cell(tweet.author or "", muted=True),
        Cell("Excluded", muted=True)
        if row.excluded is not None
        else _build_consensus_cell(outcome, task),
        *(Cell("" if score is None else f"{score:.2f}".replace("-", "−")) for score in scores),
        _build_prediction_cell(outcome.predicted, task),
        Cell("" if outcome.confidence is None else f"{outcome.confidence:.0%}", muted=True),
        _build_prediction_cell(
            row.outcomes.get(secondary_task.name, TaskOutcome()).predicted, secondary_task
        ),
    )


def _build_consensus_cell(outcome: TaskOutcome, task: Task) -> Cell:
    if outcome.label in task.label_names:
        return build_label_cell(
            task.get_label(outcome.label),
            "(ruled)" if outcome.state == ConsensusState.RULED else "",
        )
    return Cell(capitalize_first(outcome.state or ""), muted=True)


def _build_prediction_cell(label_name: str | None, task: Task) -> Cell:
    colour = task.get_label(label_name).colour if label_name in task.label_names else ""
    return Cell(
        format_prediction(task.name, label_name) if label_name else "", dot=colour, muted=not colour
    )


class TweetDetailsCard(Card):
    """Shows one tweet's text, metadata, votes and related fact checks.

    `on_exclude` and `on_include` receive a filter that matches the tweet, or all tweets by its
    author.
    """

    def __init__(
        self, workspace: Workspace, on_exclude: _FilterCallback, on_include: _FilterCallback
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._tweet_filter = self._author_filter = TweetFilter(ids=())
        self.tweet_view = TweetView(1.08)
        self.tweet_view.setFixedHeight(self.fontMetrics().height() * 5)
        self.metadata_label = ElidedLabel(role="caption")
        self.votes_label = ElidedLabel(role="caption")
        self.exclude_button = create_button("Exclude…", lambda: on_exclude(self._tweet_filter))
        self.include_button = create_button("Bring back", lambda: on_include(self._tweet_filter))
        self.exclude_author_button = create_button(
            "Exclude author…", lambda: on_exclude(self._author_filter)
        )
        self.explain_button = create_button(
            "Why this prediction?",
            lambda: workspace.show_page("predict", self.tweet_view.toPlainText()),
        )
        text_column = create_column(
            self.tweet_view,
            create_column(self.votes_label, self.metadata_label, spacing=2, margins=(12, 0, 0, 0)),
            spacing=0,
        )
        buttons_column = create_column(
            self.explain_button,
            self.exclude_button,
            self.include_button,
            self.exclude_author_button,
            STRETCH,
            spacing=6,
        )
        self.body_layout.addLayout(create_row((text_column, 1), buttons_column))
        self.evidence_panel = EvidencePanel(workspace)
        self.evidence_panel.setContentsMargins(12, 0, 0, 0)
        self.body_layout.addWidget(self.evidence_panel)
        self.body_layout.setContentsMargins(4, 8, 12, 10)
        self.hide()

    def show_row(self, tweet_row: TweetRow) -> None:
        """Show `tweet_row`, and request its votes and related fact checks."""
        tweet, task_name = tweet_row.tweet, self._workspace.task.name
        self._tweet_filter = TweetFilter(ids=(tweet.id,))
        self._author_filter = TweetFilter(author=tweet.author)
        metadata = {"id": tweet.id, "date": tweet.created_at, "author": tweet.author}
        pairs = (*metadata.items(), ("excluded", tweet_row.excluded), *tweet.fields.items())
        lines = [f"{name}: {value}" for name, value in pairs if value]
        self.tweet_view.setPlainText(fix_mojibake(tweet.text))
        self.metadata_label.setText("  ·  ".join(lines))
        self.metadata_label.setToolTip(format_tooltip("\n".join(lines)))
        self.exclude_button.setVisible(tweet_row.excluded is None)
        self.include_button.setVisible(tweet_row.excluded is not None)
        self.exclude_author_button.setVisible(bool(tweet.author))
        self.explain_button.setVisible(
            any(outcome.predicted for outcome in tweet_row.outcomes.values())
        )
        self.evidence_panel.set_text(tweet.text)
        self.votes_label.clear()
        self._workspace.submit_read(
            lambda project: project.consensus(tweet.id, task=task_name), self._show_votes
        )
        self.show()

    def _show_votes(self, consensus: Consensus) -> None:
        vote_counts = Counter(consensus.votes.values()).most_common()
        votes_text = ", ".join(f"{count} {label}" for label, count in vote_counts) or "none yet"
        self.votes_label.setText(f"Votes: {votes_text}")
        self.votes_label.setToolTip(
            format_tooltip("\n".join(map(": ".join, consensus.votes.items())))
        )
