"""Parse the rows of a table into tweets and votes."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from hashlib import blake2b
from json.encoder import encode_basestring as encode_json_string
from typing import NamedTuple

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import ColumnMapping, DateOrder, ImportOptions, RowProblem
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.tasks import normalize_label_name
from tsa_desktop.io import column_names, sources
from tsa_desktop.io.columns import SCIENTIFIC_NOTATION_PATTERN
from tsa_desktop.io.date_order import infer_date_order
from tsa_desktop.io.formula_escaping import unescape_formula
from tsa_desktop.io.tables import NO_COLUMN, RowIterator, Table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.text import dates
from tsa_desktop.text.duplicates import compute_duplicate_key
from tsa_desktop.text.label_aliases import is_missing_value_marker, normalize_spelling

# The task name, the annotator name and the raw label cell.
RawVote = tuple[str, str, str]

_DECORATED_ID_PATTERN = re.compile(r"""(?:="|')?(\d+)(?:\.00?)?"?""")
_FORMULA_ERRORS = frozenset(("#NAME?", "#VALUE!", "#REF!", "#ERROR!"))
normalize_spelling_cached = lru_cache(maxsize=1000)(normalize_spelling)
_normalize_task_name = lru_cache(maxsize=1000)(normalize_label_name)


class ParsedRow(NamedTuple):
    """One parsed row. If `text` is empty, it only has votes for an existing tweet."""

    number: int
    id: str
    text: str
    duplicate_key: int
    created_at: str | None
    author: str | None
    fields_json: str | None
    votes: list[RawVote]


def compute_digest(*parts: str, size: int = 8) -> bytes:
    """Return a BLAKE2b hash of `parts`, ignoring the carriage returns that Windows may add."""
    return blake2b("\0".join(parts).replace("\r", "").encode(), digest_size=size).digest()


class RowParser:
    """Parses the rows of `table` with one selection of `columns`.

    Parsing accumulates `notes`, the extra `fields` that occur, and `corrupt_id_count`.
    """

    def __init__(
        self, table: Table, columns: ColumnMapping, options: ImportOptions, progress: Progress
    ) -> None:
        self.table = table
        self.columns = columns
        self._options = options
        self._progress = progress
        self.notes: list[str] = []
        self.fields: dict[str, str] = {}
        self.corrupt_id_count = 0
        self.has_decimal_ids = False
        self.get_date_order = cache(self._find_date_order)
        self._is_native_export = column_names.is_native_export(table.header)
        self._task_name = normalize_label_name(options.task)
        self._default_annotator = (
            (options.voter or table.default_annotator) if len(columns.labels) == 1 else None
        )
        used_columns = {columns.text, columns.id, columns.date, columns.author, columns.task}
        if columns.annotator or not options.machine_labels:
            used_columns |= {columns.annotator, *columns.labels}
        if self._is_native_export:
            result_columns = (
                *LEXICON_TITLES,
                "excluded",
                *filter(column_names.is_result_column, table.header),
            )
            used_columns |= set(result_columns)
        self._used_columns = used_columns

    @cached_property
    def has_only_ids(self) -> bool:
        """Whether the table has no texts, and so only labels existing tweets."""
        return not self.table.get_sample_values(self.columns.text or NO_COLUMN)

    def iter_raw_rows(self) -> RowIterator:
        """Return the table's rows, unescaping formulas if it is a delimited native export."""
        rows = self.table.iter_rows()
        if not self._is_native_export or self.table.is_sparse or self.table.sheet:
            return rows
        return (
            (row[0], {name: unescape_formula(cell) for name, cell in row[1].items()})
            if isinstance(row, tuple)
            else row
            for row in rows
        )

    def extract_votes(self, cells: dict[str, str]) -> list[RawVote]:
        """Return a vote for each non-empty label cell in `cells`."""
        columns = self.columns
        task_name = _normalize_task_name(cells.get(columns.task, "")) if columns.task else None
        annotator_name = (
            cells.get(columns.annotator, "").strip()
            if columns.annotator
            else self._default_annotator
        )
        return [
            (
                task_name or self._task_name,
                column if annotator_name is None else annotator_name,
                spelling,
            )
            for column in columns.labels
            if (spelling := cells.get(column, "").strip())
        ]

    def parse_rows(self) -> Iterator[ParsedRow | RowProblem]:
        """Yield each usable row, and a RowProblem for each row that is rejected or suspect.

        A row without a usable id gets one derived from its text, date and author.
        """
        table, columns, used_columns = self.table, self.columns, self._used_columns
        text_column, id_column, date_column, author_column = (
            name or NO_COLUMN for name in (columns.text, columns.id, columns.date, columns.author)
        )
        occurrence_counts: dict[bytes, int] = {}
        for row in self.iter_raw_rows():
            if not isinstance(row, tuple):
                yield row
                continue
            row_number, cells = row
            text, tweet_id = cells.get(text_column, ""), cells.get(id_column, "").strip()
            votes = self.extract_votes(cells) if columns.labels else []
            if not text or text.isspace():
                if not (tweet_id and votes):
                    yield table.build_problem(row_number, "has no text", cells)
                    continue
                text = ""
            elif len(text) > sources.MAX_TEXT_LENGTH or len(tweet_id) > sources.MAX_ID_LENGTH:
                raise FileFormatError(
                    f"{table.format_location(row_number)}: a text is limited to "
                    f"{sources.MAX_TEXT_LENGTH:,} characters, and an id to "
                    f"{sources.MAX_ID_LENGTH:,}. Shorten or remove that row."
                )
            warning = "has characters that could not be read" if "\ufffd" in text else None
            if text in _FORMULA_ERRORS:
                warning = "has a spreadsheet's error message in place of its text"
            if votes and not votes[0][1]:
                warning, votes = "names no annotator, and so has no vote", []
            fields = {
                name: cell for name, cell in cells.items() if name not in used_columns and cell
            }
            raw_date = cells.get(date_column, "").strip()
            created_at = dates.normalize_date(raw_date, self.get_date_order) if raw_date else None
            if raw_date and not created_at and not is_missing_value_marker(raw_date.lower()):
                warning = "has a date that could not be read"
                fields[f"{date_column} as written"] = raw_date
            author = cells.get(author_column, "").strip()
            if not tweet_id.isdigit():
                tweet_id = self._clean_id(tweet_id, fields) if text else self.normalize_id(tweet_id)
            if not tweet_id:
                content_hash = compute_digest(text, created_at or "", author)
                # With one row per vote, rows with the same text are one tweet until an annotator
                # repeats.
                occurrence_key = (
                    content_hash + cells.get(columns.annotator or NO_COLUMN, "").strip().encode()
                )
                occurrence_counts[occurrence_key] = occurrence = (
                    occurrence_counts.get(occurrence_key, 0) + 1 if table.allows_repeats else 1
                )
                tweet_id = f"t{content_hash.hex()}"
                if occurrence > 1:
                    tweet_id += f"-{occurrence}"
            if warning:
                yield table.build_problem(row_number, warning, cells, is_imported=True)
            self.fields |= fields
            # Four times as fast as json.dumps, which would create an encoder for each row.
            pairs = ",".join(
                [
                    f"{encode_json_string(name)}:{encode_json_string(cell)}"
                    for name, cell in fields.items()
                ]
            )
            fields_json = f"{{{pairs}}}" if pairs else None
            yield ParsedRow(
                row_number,
                tweet_id,
                text,
                compute_duplicate_key(text),
                created_at,
                author or None,
                fields_json,
                votes,
            )

    def _clean_id(self, raw_id: str, fields: dict[str, str]) -> str:
        """Normalize `raw_id`, or move it to `fields` if it is in scientific notation."""
        if SCIENTIFIC_NOTATION_PATTERN.fullmatch(raw_id):
            self.corrupt_id_count += 1
            fields[f"{self.columns.id} as written"] = raw_id
            return ""
        return self.normalize_id(raw_id)

    def normalize_id(self, raw_id: str) -> str:
        """Remove a spreadsheet's text prefix and a float's ".0". A native export has exact ids."""
        if not self._is_native_export and (match := _DECORATED_ID_PATTERN.fullmatch(raw_id)):
            self.has_decimal_ids |= raw_id.endswith(".0")
            return match[1]
        return raw_id.replace("\0", "")

    def _find_date_order(self) -> DateOrder:
        if self._options.date_order:
            return self._options.date_order
        order, example = infer_date_order(self.table, self.columns.date or "", self._progress)
        self.notes.append(f'{self.table.name}: dates have the {order} first, as in "{example}".')
        return order
