"""Table cells and queries that the Lexicons page's tabs share."""

from tsa_desktop.domain.gold import GoldSet
from tsa_desktop.domain.tasks import SENTIMENT_LABELS
from tsa_desktop.gui.widgets.table import Cell
from tsa_desktop.project import Project

SENTIMENT_LABELS_BY_NAME = {label.name: label for label in SENTIMENT_LABELS}


def build_score_cell(score: float, reading: str | None = None) -> Cell:
    """Return a table cell with the signed `score`.

    If the sentiment label `reading` is given, the cell also has its title and colour.
    """
    score_text = f"{score:+.2f}".replace("-", "−") if score else "0"
    if reading is None:
        return Cell(score_text)
    return Cell(
        f"{SENTIMENT_LABELS_BY_NAME[reading].title}  {score_text}",
        dot=SENTIMENT_LABELS_BY_NAME[reading].colour,
    )


def list_sentiment_gold_sets(project: Project) -> list[tuple[str, str]]:
    """Return `(name, title)` for each gold set that can evaluate a lexicon, newest first."""
    return [
        (gold_set.name, f"{gold_set.name}  ·  {gold_set.size:,} tweets")
        for gold_set in reversed(project.gold_sets())
        if _has_sentiment_labels(gold_set)
    ]


def _has_sentiment_labels(gold_set: GoldSet) -> bool:
    return all(
        gold_set.task.find_label_by_origin(name) for name in ("negative", "neutral", "positive")
    )
