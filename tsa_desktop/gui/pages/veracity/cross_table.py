"""The cross-tabulation of predicted veracity by predicted sentiment."""

from PySide6.QtCore import QModelIndex

from tsa_desktop.domain.models import format_prediction
from tsa_desktop.domain.tasks import SENTIMENT, VERACITY
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.domain.veracity import CrossTable
from tsa_desktop.gui.widgets.controls import create_label
from tsa_desktop.gui.widgets.layout import Card
from tsa_desktop.gui.widgets.table import Cell, Table
from tsa_desktop.gui.workspace import Workspace
from tsa_desktop.project import Project


class CrossTableCard(Card):
    """Cross-tabulates predicted veracity by sentiment. Hidden until a tweet has both."""

    def __init__(self, workspace: Workspace) -> None:
        table = Table("Veracity by sentiment", fit_rows=True)
        caption_label = create_label(
            "Shares are of each row. Click a cell to see its tweets.", "caption"
        )
        super().__init__("Veracity by sentiment", table, caption_label)
        self.table = table
        self._workspace = workspace
        self._cross_table = CrossTable(None, None, (), (), ())
        table.clicked.connect(self._show_tweets)
        self.hide()

    def refresh(self) -> None:
        """Read the cross-tabulation from the project, and show it."""
        self._workspace.submit_read(Project.cross_table, self._show_cross_table)

    def _show_cross_table(self, cross_table: CrossTable) -> None:
        self._cross_table = cross_table
        rows = (
            (
                format_prediction(VERACITY, name),
                *(_build_count_cell(count, sum(counts)) for count in counts),
                sum(counts),
            )
            for name, counts in zip(cross_table.veracity, cross_table.counts, strict=True)
        )
        column_titles = (f">{format_prediction(SENTIMENT, name)}" for name in cross_table.sentiment)
        self.table.set_rows(list(rows), ["<", *column_titles, ">All"])
        self.setVisible(bool(cross_table.total))

    def _show_tweets(self, index: QModelIndex) -> None:
        sentiment = (None, *self._cross_table.sentiment, None)[index.column()]
        veracity = self._cross_table.veracity[index.row()]
        self._workspace.show_tweets(
            TweetFilter(predicted=sentiment, veracity=veracity, excluded=False)
        )


def _build_count_cell(count: int, row_total: int) -> Cell:
    if not count:
        return Cell("0", muted=True)
    return Cell(f"{count:,}  ({count / row_total:.0%})", heat=0.7 * count / row_total)
