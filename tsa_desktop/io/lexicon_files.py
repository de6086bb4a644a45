"""Import and export domain lexicons, and read term tables in any importable format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from math import isfinite
from pathlib import Path

from tsa_desktop.domain.cleaning import KEEP, Cleaning
from tsa_desktop.domain.errors import FileFormatError, TsaError
from tsa_desktop.domain.formatting import make_unique_name
from tsa_desktop.domain.imports import ImportOptions, RowProblem
from tsa_desktop.domain.lexicons import (
    LEXICON_TITLES,
    STANDARD_CUT_POINTS,
    CutPoints,
    DomainLexicon,
)
from tsa_desktop.domain.serialization import from_json, get_utc_timestamp, to_json
from tsa_desktop.domain.tasks import SENTIMENT_LABELS, normalize_label_name
from tsa_desktop.io.formula_escaping import unescape_formula
from tsa_desktop.io.readers.registry import read_tables
from tsa_desktop.io.sources import Source, open_sources
from tsa_desktop.io.tables import RowIterator
from tsa_desktop.io.writers import write_table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.lexicons.domain_lexicon import normalize_lexicon_term
from tsa_desktop.store import lexicons
from tsa_desktop.store.connection import Store

TERM_COLUMNS = ("term", "word", "token", "phrase", "mesh_name", "heading", "name")

MAX_LEXICON_TERMS = 500_000
_EXPORT_HEADER = ("term", "polarity", "weight", "tweets", "settings")
_POLARITY_COLUMNS = ("polarity", "score", "value", "valence", "sentiment", "label", "2")
_POLARITY_BY_LABEL = {label.name: label.value or 0.0 for label in SENTIMENT_LABELS}
_EXTERNAL_CLEANING = Cleaning(stop_words=KEEP, numbers=KEEP, ngrams=3)


@dataclass(frozen=True)
class TermRow:
    """A row of a term table. `cells` is keyed by lower-case column name, or by number as text."""

    location: str
    cells: dict[str, str]

    def get_cell(self, *columns: str) -> str:
        """Return the cell of the first of `columns` that the row has, or an empty string."""
        return next((self.cells[name] for name in columns if name in self.cells), "")

    @property
    def term(self) -> str:
        return self.get_cell(*TERM_COLUMNS, "1")


@contextmanager
def open_single_source(path: Path) -> Iterator[Source]:
    """Yield the only file in `path`. Raise FileFormatError if it is empty or there are several."""
    with open_sources([path]) as (sources, _):
        if len(sources) > 1:
            raise FileFormatError(f"{path.name} holds {len(sources)} files. Choose one of them.")
        if not sources[0].read_head(1):
            raise FileFormatError(f"{path.name} is empty. Choose a file with terms in it.")
        yield sources[0]


def read_term_rows(source: Source) -> Iterator[TermRow]:
    """Yield the rows of `source`. The first row is a header only if it names a term column."""
    table = read_tables(source, ImportOptions(header=False))[0]
    normalized_names = [name.strip().lower() for name in table.header]
    column_mapping = (
        None
        if set(normalized_names).isdisjoint(TERM_COLUMNS)
        else dict(zip(table.header, normalized_names, strict=True))
    )
    rows = table.iter_rows()
    if column_mapping is None:
        column_mapping, rows = _detect_term_header(table.header, rows)
    for row in rows:
        if isinstance(row, RowProblem):
            raise FileFormatError(
                f"{table.format_location(row.line)}: {row.reason}. Correct it. Nothing was added."
            )
        row_number, cells = row
        named_cells = {
            column_mapping.get(column, column): unescape_formula(cell).strip()
            for column, cell in cells.items()
        }
        yield TermRow(table.format_location(row_number), named_cells)


def _detect_term_header(
    columns: Sequence[str], rows: RowIterator
) -> tuple[dict[str, str], RowIterator]:
    """Return the column mapping and the data rows. Single cells above the header are titles."""
    consumed_rows = []
    for row in rows:
        consumed_rows.append(row)
        if not isinstance(row, RowProblem) and len(row[1]) >= min(2, len(columns)):
            column_mapping = {column: cell.strip().lower() for column, cell in row[1].items()}
            if not set(column_mapping.values()).isdisjoint(TERM_COLUMNS):
                return column_mapping, rows
            break
    numbered_columns = {column: str(number) for number, column in enumerate(columns, 1)}
    return numbered_columns, chain(consumed_rows, rows)


@dataclass(frozen=True)
class LexiconSettings:
    """A lexicon's cleaning settings and cut points, stored in the first row of an export."""

    cleaning: Cleaning
    cut_points: CutPoints


def export_lexicon(store: Store, name: str, path: Path) -> int:
    """Write the terms and settings of the lexicon `name` to `path`, and return the row count."""
    lexicon = lexicons.get_lexicon(store, name)
    terms = lexicons.read_lexicon_terms(store, name)
    settings = to_json(LexiconSettings(lexicon.cleaning, lexicon.cut_points))
    rows = ((term, *terms[term], None if index else settings) for index, term in enumerate(terms))
    return write_table(path, _EXPORT_HEADER, rows)


def import_lexicon(store: Store, path: Path, name: str | None, progress: Progress) -> DomainLexicon:
    """Add the lexicon in `path` to the project. `name` defaults to the file stem, made unique."""
    lexicon, terms = read_lexicon(path, progress)
    if name is None:
        name = make_unique_name(
            lexicon.name, [*LEXICON_TITLES, *lexicons.list_lexicon_names(store)]
        )
    lexicons.require_unused_lexicon_name(store, name)
    lexicon = replace(lexicon, name=name)
    lexicons.add_lexicon(store, lexicon, terms, _find_training_keys(store, lexicon.cut_points))
    return lexicon


def read_lexicon(path: Path, progress: Progress) -> tuple[DomainLexicon, lexicons.LexiconTerms]:
    """Read a lexicon named after the file `path`, with its polarities scaled into [-1, 1]."""
    progress.start_stage("Reading the terms")
    with open_single_source(path) as source:
        settings, entries = None, []
        for row in read_term_rows(source):
            settings = settings or _parse_settings(row)
            weight = _parse_number(row, ("weight",), 1)
            tweet_count = _parse_number(row, ("tweets",), 0)
            entries.append(
                (row.term, _parse_number(row, _POLARITY_COLUMNS), weight, int(tweet_count))
            )
            if len(entries) > MAX_LEXICON_TERMS:
                raise FileFormatError(
                    f"{source.name} has more than {MAX_LEXICON_TERMS:,} terms. Shorten it."
                )
            progress.advance()
    scale = max([1.0, *(abs(polarity) for _, polarity, _, _ in entries)])
    terms: lexicons.LexiconTerms = {}
    for spelling, polarity, weight, tweet_count in sorted(entries, key=lambda entry: -entry[2]):
        term = spelling if settings else normalize_lexicon_term(spelling, _EXTERNAL_CLEANING)
        # "good!" also normalizes to "good", and must not overwrite it.
        if term and (term not in terms or term == spelling):
            terms[term] = round(polarity / scale, 4), weight, tweet_count
        progress.raise_if_cancelled()
    if not terms:
        raise FileFormatError(
            f"{source.name} has no terms. It needs the columns term and polarity."
        )
    max_ngram_length = max(term.count(" ") + 1 for term in terms)
    settings = settings or LexiconSettings(
        replace(_EXTERNAL_CLEANING, ngrams=max_ngram_length), STANDARD_CUT_POINTS
    )
    lexicon = DomainLexicon(
        source.stem.lower(),
        get_utc_timestamp(),
        source.name,
        len(terms),
        settings.cleaning,
        settings.cut_points,
        left_out=len(entries) - len(terms),
    )
    return lexicon, terms


def _find_training_keys(store: Store, cut_points: CutPoints) -> list[int]:
    """Return the training keys of the project's fitted lexicon with equal `cut_points`, if any.

    This identifies a re-imported export, which was trained on the same texts.
    """
    for lexicon in lexicons.list_lexicons(store):
        if lexicon.evaluation and lexicon.cut_points == cut_points:
            return lexicons.read_lexicon_training_keys(store, lexicon.name)
    return []


def _parse_settings(row: TermRow) -> LexiconSettings | None:
    try:
        return from_json(LexiconSettings, cell) if (cell := row.get_cell("settings")) else None
    except TsaError:
        raise FileFormatError(
            f"{row.location}: the settings are damaged. Export the lexicon again, or empty that "
            "cell. Nothing was added."
        ) from None


def _parse_number(row: TermRow, columns: tuple[str, ...], default: float | None = None) -> float:
    cell = row.get_cell(*columns)
    if not cell and default is not None:
        return default
    try:
        number = float(cell.replace("−", "-").replace(",", "."))
    except ValueError:
        number = _POLARITY_BY_LABEL.get(normalize_label_name(cell), float("nan"))
    if not isfinite(number):
        raise FileFormatError(
            f'{row.location}: "{row.term[:60]}" needs a number as its {columns[0]}, and has '
            f'"{cell[:60]}". The columns are term and polarity. Nothing was added.'
        )
    return number
