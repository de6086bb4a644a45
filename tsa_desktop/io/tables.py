"""The table that every reader returns, and header detection for rows of cells."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from functools import cached_property
from itertools import islice
from math import isnan

from tsa_desktop.domain.formatting import format_count, make_unique_name
from tsa_desktop.domain.imports import ColumnMapping, ImportOptions, RowProblem
from tsa_desktop.io import column_names, sources
from tsa_desktop.io.sources import Source

SAMPLE_ROWS = 200
# The lookup key for a role that has no column. Unlike "", it is not a plausible column name.
NO_COLUMN = "\0"
# A row's number in its file, and its cells by column name. A missing cell counts as empty.
NumberedRow = tuple[int, dict[str, str]]
RowIterator = Iterator[NumberedRow | RowProblem]

_MAX_TITLE_ROWS = 20
_NUMERIC_CELL_PATTERN = re.compile(r"[-+−]?\d[\d\s.,:/eETZ+-]*")
_TWEET_LIKE_PATTERN = re.compile(r"[@#]\w|https?://|[.!]$")


@dataclass
class Table:
    """Rows of text cells under column names.

    `iter_rows` starts from the first row at each call, and `unit` is what the row numbers count. If
    `is_sparse`, later rows may have columns that `header` lacks. `default_columns` has the roles
    that the format itself defines, and `default_annotator` is the author of the file's labels.
    Unless `allows_repeats`, rows with the same text and no id are one tweet.
    """

    source: Source
    name: str
    header: tuple[str, ...]
    iter_rows: Callable[[], RowIterator]
    unit: str = "line"
    has_header: bool = True
    is_sparse: bool = False
    default_columns: ColumnMapping = field(default_factory=ColumnMapping)
    default_annotator: str | None = None
    allows_repeats: bool = True
    row_count: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def sample(self) -> list[dict[str, str]]:
        """The cells of the first rows, for detecting columns."""
        return [row[1] for row in islice(self.iter_rows(), SAMPLE_ROWS) if isinstance(row, tuple)]

    def get_sample_values(self, column: str) -> list[str]:
        """Return the non-empty cells of `column` in `sample`."""
        return [value for cells in self.sample if (value := cells.get(column, "").strip())]

    def format_location(self, row_number: int) -> str:
        """Return the file name and `row_number`, for a message."""
        return f"{self.name}, {self.unit} {row_number:,}"

    def estimate_byte_offset(self, row_number: int) -> int:
        """Return the approximate offset of `row_number` in the source, for progress reporting."""
        if self.row_count:
            return self.source.size * row_number // self.row_count
        return self.source.get_read_offset()

    def build_problem(
        self, row_number: int, reason: str, cells: Mapping[str, str], *, is_imported: bool = False
    ) -> RowProblem:
        """Return a RowProblem for `row_number`, with `cells` as JSON."""
        return RowProblem(
            self.name, row_number, reason, json.dumps(cells, ensure_ascii=False), is_imported
        )


def format_cell_value(value: object) -> str:
    """Return a typed cell as text. None and NaN become "", and whole floats lose their ".0"."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        # Digits are lost beyond 2**53, and scientific notation marks such an id as corrupt.
        if abs(value) >= 2**53:
            return f"{value:.15E}"
        return "" if isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return "" if value is None else str(value)


@dataclass(frozen=True)
class TableLayout:
    """A table's column names, and the number of the first row that may hold a tweet."""

    header: tuple[str, ...]
    first_data_row: int
    has_header: bool
    notes: tuple[str, ...] = ()

    def is_repeated_header(self, cells: Sequence[str]) -> bool:
        """Return whether `cells` repeats the header, as in concatenated files."""
        return (
            self.has_header
            and len(cells) > 1
            and cells[1].strip() == self.header[1]
            and tuple(make_column_names(cells)) == self.header
        )


def is_blank_row(cells: Sequence[str]) -> bool:
    """Return whether all `cells` are empty or whitespace."""
    return not any(map(str.strip, cells))


def detect_layout(
    name: str, rows: Sequence[tuple[int, Sequence[str]]], options: ImportOptions
) -> TableLayout:
    """Detect the header from `rows`, the first non-blank rows with their numbers."""
    if not rows:
        raise sources.build_empty_file_error(name)
    grid = [cells for _, cells in rows]
    if max(map(len, grid)) > sources.MAX_COLUMNS:
        raise sources.build_column_count_error(name)
    header_index = None if options.header is False else find_known_header(grid, options)
    has_header = header_index is not None
    if header_index is None:
        typical_width = Counter(map(_count_non_empty, grid)).most_common(1)[0][0]
        header_index = next(
            index
            for index, cells in enumerate(grid)
            if _count_non_empty(cells) >= min(typical_width, 2)
        )
        has_header = (
            _looks_like_header(grid[header_index], grid[header_index + 1 :])
            if options.header is None
            else options.header
        )
        header_index = header_index if has_header else 0
    notes = []
    if header_index:
        notes.append(f"{name}: skipped {format_count(header_index, 'row')} above the header.")
    if has_header:
        if not any(map(column_names.is_known_column, grid[header_index])):
            notes.append(
                f'{name}: the row that starts "{grid[header_index][0][:40]}" was read as the '
                "header."
            )
        return TableLayout(
            tuple(make_column_names(grid[header_index])),
            rows[header_index][0] + 1,
            True,
            tuple(notes),
        )
    width = Counter(map(len, grid)).most_common(1)[0][0]
    return TableLayout(tuple(make_column_names([""] * width)), rows[0][0], False)


def find_known_header(grid: Sequence[Sequence[str]], options: ImportOptions) -> int | None:
    """Return the index of the row in `grid` with the most known column names, or None.

    The rows above it must look like titles.
    """
    requested_names = {
        name.casefold() for name in (options.text, options.id) if name and not name.isdigit()
    }
    typical_width = Counter(map(_count_non_empty, grid)).most_common(1)[0][0]
    best_index, best_count, max_width = None, 0, 0
    for index, cells in enumerate(grid[:_MAX_TITLE_ROWS]):
        known_names = {
            cell
            for cell in cells
            if column_names.is_known_column(cell) or cell.strip().casefold() in requested_names
        }
        width = _count_non_empty(cells)
        is_wide_enough = (
            width >= 2 or typical_width == 1 or (index == 0 and len(cells) > 1 and not cells[0])
        )
        is_distinctive = (
            len(known_names) >= 2 or width > max_width or (typical_width == 1 and index <= 3)
        )
        is_data_row = len(known_names) == 1 and _is_numeric_data_row(cells, grid[index + 1 :])
        if len(known_names) > best_count and is_wide_enough and is_distinctive and not is_data_row:
            best_index, best_count = index, len(known_names)
        max_width = max(max_width, width)
    return best_index


def make_column_names(cells: Sequence[str]) -> list[str]:
    """Return a unique name for each of `cells`, using "column N" for an empty one."""
    unique_names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = " ".join(cell.replace("\ufeff", "").split())
        unique_names[make_unique_name(name or f"column {number}", unique_names)] = None
    return list(unique_names)


def _count_non_empty(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_numeric_cell(cell: str) -> bool:
    return bool(_NUMERIC_CELL_PATTERN.fullmatch(cell.strip()))


def _is_numeric_data_row(cells: Sequence[str], rows_below: Sequence[Sequence[str]]) -> bool:
    """Return whether `cells` starts with a number, like the five rows below it.

    Such a row holds data, even if a cell happens to be a column name such as "post".
    """
    return all(_is_numeric_cell(row[0]) for row in (cells, *rows_below[:5]) if row)


def _looks_like_header(cells: Sequence[str], rows_below: Sequence[Sequence[str]]) -> bool:
    """Return whether `cells`, which has no known names, differs from `rows_below` like a header."""
    # pandas numbers unnamed columns from 0, and leaves the cell above its index empty.
    if len(cells) > 1 and [cell for cell in cells if cell] in (
        [str(number) for number in range(count)] for count in (len(cells), len(cells) - 1)
    ):
        return True
    columns = [
        [row[index] for row in rows_below if index < len(row) and row[index]]
        for index in range(len(cells))
    ]
    pairs = [(cell, column) for cell, column in zip(cells, columns, strict=True) if cell.strip()]
    if any(_is_numeric_cell(cell) or cell in column for cell, column in pairs):
        return False
    if any(column and all(map(_is_numeric_cell, column)) for _, column in pairs):
        return True
    max_words = 1 if len(pairs) == 1 else 3
    return all(
        len(cell.split()) <= max_words and not _TWEET_LIKE_PATTERN.search(cell) for cell, _ in pairs
    )
