"""Options, previews and reports for imports and exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.tasks import SENTIMENT

ALL_SHEETS = "*"
# Passed instead of a gold set name to select the current settled and ruled labels.
CURRENT_LABELS = ""
EXPORT_FORMATS = {
    ".csv": "CSV",
    ".xlsx": "Excel",
    ".jsonl": "JSON Lines",
    ".parquet": "Parquet",
    ".tsv": "TSV",
}
IMPORT_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet"),
    *(".json", ".jsonl", ".ndjson", ".js", ".gz", ".zip"),
)


class DateOrder(StrEnum):
    """The component that comes first in a date such as 01-02-03."""

    DAY = "day"
    MONTH = "month"
    YEAR = "year"


def join_date_options(orders: Sequence[DateOrder]) -> str:
    """Return the options that select `orders`: "--day-first or --month-first"."""
    return " or ".join(f"--{order}-first" for order in orders)


@dataclass(frozen=True)
class ImportOptions:
    """Options for reading files. None means auto-detect, and a column of "" means no such column.

    Columns are identified by case-insensitive name or 1-based number. Each `label` column holds the
    votes of one annotator, who is named by the column header, by `voter`, or by each row's
    `annotator` column. `mapping` translates the file's label values to labels, or to "" for no
    vote. `year_first` parses 21-01-25 as 2021-01-25. `batch` is the import that the ids refer to in
    a file without texts.
    """

    text: str | None = None
    id: str | None = None
    date: str | None = None
    author: str | None = None
    label: str | tuple[str, ...] | list[str] | None = None
    annotator: str | None = None
    voter: str | None = None
    task: str = SENTIMENT
    mapping: Mapping[str, str] | None = None
    machine_labels: bool = False
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    year_first: bool = False
    batch: int | None = None

    def __post_init__(self) -> None:
        if self.year_first and self.day_first is not None:
            raise InvalidArgumentError(
                "Pass only one of --day-first, --month-first and --year-first."
            )

    @property
    def date_order(self) -> DateOrder | None:
        if self.day_first is None:
            return DateOrder.YEAR if self.year_first else None
        return DateOrder.DAY if self.day_first else DateOrder.MONTH


@dataclass(frozen=True)
class ColumnMapping:
    """The column for each role. `task` is the column that names the task in an export of votes."""

    text: str | None = None
    id: str | None = None
    date: str | None = None
    author: str | None = None
    labels: tuple[str, ...] = ()
    annotator: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class RowProblem:
    """A row that was rejected or, if `kept` is true, imported with a warning."""

    file: str
    line: int
    reason: str
    content: str
    kept: bool = False


@dataclass(frozen=True)
class LabelSpelling:
    """A label value that occurs `count` times in the files, and the `label` that it maps to.

    `label` is "" for no vote and None if unrecognized. It is only a suggestion unless `sure` is
    true.
    """

    text: str
    count: int
    label: str | None
    sure: bool


@dataclass(frozen=True)
class IdCandidate:
    """A tweet that an id in a file may refer to. `id` is the tweet's id in the project."""

    id: str
    text: str
    batch: int | None
    batch_name: str | None


@dataclass(frozen=True)
class AmbiguousId:
    """An id in a file without texts that needs the option `batch` to select a candidate."""

    id: str
    location: str
    candidates: tuple[IdCandidate, ...]

    @property
    def message(self) -> str:
        candidates_text = "; ".join(
            f'"{candidate.text[:60]}" in import {candidate.batch} ({candidate.batch_name})'
            for candidate in self.candidates[:5]
            if candidate.batch
        )
        return (
            f'{self.location}: the id "{self.id}" has been used for several tweets: '
            f"{candidates_text}. Add a text column, or pass --batch NUMBER to select the import "
            "that the ids refer to."
        )


@dataclass(frozen=True)
class ImportPreview:
    """The first rows of the first file, and the options still needed to import all the files.

    `unclear_date` is a date that is valid in each of `date_orders`. `obstacle` is any error that
    prevents the import with these options, other than that date, `ambiguous_id` and unconfirmed
    spellings.
    """

    files: tuple[str, ...]
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    columns: ColumnMapping = ColumnMapping()
    voter: str | None = None
    likely_labels: tuple[str, ...] = ()
    spellings: tuple[LabelSpelling, ...] = ()
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    unclear_date: str | None = None
    obstacle: str | None = None
    date_orders: tuple[DateOrder, ...] = ()
    ambiguous_id: AmbiguousId | None = None


@dataclass(frozen=True)
class ImportBatch:
    """One import and the data that it added.

    `unreadable` counts rejected rows, and `doubtful` rows imported with a warning. `fields` names
    the additional columns stored with its tweets.
    """

    id: int
    name: str
    created_at: str
    tweets: int = 0
    votes: int = 0
    machine_labels: int = 0
    unreadable: int = 0
    doubtful: int = 0
    fields: tuple[str, ...] = ()
    new_tasks: tuple[int, ...] = ()
    new_annotators: tuple[int, ...] = ()


@dataclass(frozen=True)
class ImportReport:
    """The result of an import.

    `tweets`, `votes` and `machine_labels` count new records, and `batch` is None if there are none.
    `known` counts the tweets that were already in the project. `unreadable` counts rejected rows,
    and `doubtful` rows imported with a warning; `problems` lists both.
    """

    batch: int | None
    files: tuple[str, ...]
    rows: int
    tweets: int
    known: int
    votes: int
    machine_labels: int
    unreadable: int
    doubtful: int
    notes: tuple[str, ...] = ()
    problems: tuple[RowProblem, ...] = field(default=(), repr=False)

    @property
    def headline(self) -> str:
        counts_text = format_import_counts(self.tweets, self.votes, self.machine_labels)
        return f"Imported {counts_text}." if counts_text else "There was nothing new to import."

    @property
    def problem_summary(self) -> str:
        return format_problem_counts(self.unreadable, self.doubtful)


def format_problem_counts(rejected_count: int, warning_count: int) -> str:
    """Return a sentence each for the rejected rows and the rows with warnings, if there are any."""
    parts = (
        (rejected_count, "could not be read"),
        (warning_count, "triggered a warning"),
    )
    return " ".join(
        f"{format_count(count, 'row')} {description}." for count, description in parts if count
    )


def format_import_counts(tweet_count: int, vote_count: int, machine_label_count: int) -> str:
    """Format the non-zero counts, as in "4,200 tweets and 29,400 votes"."""
    parts = ((tweet_count, "tweet"), (vote_count, "vote"), (machine_label_count, "machine label"))
    return " and ".join(format_count(count, noun) for count, noun in parts if count)


class SharingMode(StrEnum):
    """How an export is anonymized for publication."""

    IDS = "ids"
    MASKED = "masked"


@dataclass(frozen=True)
class ExportReport:
    """The result of an export.

    `gold` maps a task to the gold set in its gold column, unless that column holds the current
    labels.
    """

    path: Path
    rows: int
    columns: tuple[str, ...]
    gold: Mapping[str, str]
    left_out_votes: int = 0

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that describe what the export omits."""
        note = (
            f"Omitted {format_count(self.left_out_votes, 'vote')} by annotators who are left out."
        )
        return (note,) if self.left_out_votes else ()
