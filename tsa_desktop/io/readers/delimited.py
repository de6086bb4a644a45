"""Read CSV, TSV, other delimited text, and plain text with one tweet per line.

The csv module either stops at a stray quote, or silently drops it and consumes the following rows.
It therefore runs in strict mode, and a rejected record is parsed again line by line.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.imports import ColumnMapping, ImportOptions, RowProblem
from tsa_desktop.io import column_names, sources
from tsa_desktop.io.formula_escaping import unescape_formula
from tsa_desktop.io.sources import Source
from tsa_desktop.io.tables import (
    SAMPLE_ROWS,
    RowIterator,
    Table,
    TableLayout,
    detect_layout,
    find_known_header,
    is_blank_row,
    make_column_names,
)

# For single-column files: a separator that occurs in no line, so that only quoting applies.
_NO_SEPARATOR = "\udfff"
# The first line number, the cells, the raw lines, and whether stray quotes were repaired.
_CsvRecord = tuple[int, list[str], list[str], bool]

_SEPARATORS = "\t,;|"
_SEPARATOR_ALIASES = {"tab": "\t", "\\t": "\t", "space": " ", "none": _NO_SEPARATOR}
_EXCEL_SEPARATOR_PATTERN = re.compile(r'"?sep=(.)"?\s*')
_RARE_SEPARATOR_PATTERN = re.compile(r"(?i)id([ :^~\x01\x1f])(\w+\1)*(text|tweet)(\1\w+)*\s*$")
_NO_QUOTING_NEEDED_PATTERN = re.compile(r"[^,;|\t\r\n]*")
_SAMPLE_CHARACTERS = 2_000_000
_SAMPLE_LINES = 3_000
_PLAIN_TEXT_SUFFIXES = ("", ".txt", ".text")
_DOCCANO_COLUMNS = {"id", "text", "label", "Comments"}


@dataclass(frozen=True)
class _Dialect:
    """The syntax of a delimited file.

    `quoting` is how a quote inside a quoted cell is escaped. With "none", no cell is quoted.
    """

    separator: str
    quoting: Literal["doubled", "backslash", "none"] = "doubled"
    skip_initial_space: bool = False


def read_delimited(source: Source, options: ImportOptions) -> list[Table]:
    """Return `source` as one table, detecting the separator, quoting and header unless given."""
    encoding = source.detect_encoding(options.encoding)
    lines = _read_sample_lines(source, encoding)
    separator = _SEPARATOR_ALIASES.get(options.separator or "", options.separator)
    if lines and (hint := _EXCEL_SEPARATOR_PATTERN.fullmatch(lines[0])):
        separator, lines[0] = separator or hint[1], "\n"
    if separator and (len(separator) != 1 or separator in '"\\\r\n'):
        raise InvalidArgumentError(
            f'"{separator}" cannot be a separator. Use one character, tab or none.'
        )
    is_plain_text = source.suffix in _PLAIN_TEXT_SUFFIXES
    dialect = _detect_dialect(
        lines, separator or _detect_separator(lines, options, is_plain_text), is_plain_text
    )
    if dialect.separator == _NO_SEPARATOR and is_plain_text and options.header is None:
        first_line = next((line for line in lines if line.strip()), "").strip()
        options = replace(
            options, header=first_line == options.text or column_names.is_known_column(first_line)
        )
    sample = _parse_sample(lines, dialect)
    layout = detect_layout(source.name, [record[:2] for record in sample], options)
    first_cells = [
        cells[0] for line_number, cells, *_ in sample if line_number >= layout.first_data_row
    ]
    numeric_count = sum(map(str.isdigit, first_cells))
    has_numeric_ids = len(layout.header) > 1 and numeric_count > 0.6 * len(first_cells)
    header = layout.header
    if column_names.is_native_export(header):
        header = tuple(make_column_names(list(map(unescape_formula, header))))
    table = Table(
        source,
        source.name,
        header,
        lambda: _iter_rows(source, encoding, dialect, layout, header, has_numeric_ids),
        has_header=layout.has_header,
        encoding=encoding,
        notes=layout.notes,
    )
    # doccano exports a ZIP archive with one CSV file per annotator.
    if set(header) == _DOCCANO_COLUMNS and ".zip/" in source.name:
        table.default_columns = ColumnMapping(labels=("label",))
        table.default_annotator = source.stem
    return [table]


def read_lines(source: Source, encoding: str) -> Iterator[str]:
    """Yield the lines of `source` without a byte order mark, rejecting an overlong line."""
    with source.open_text(encoding) as file:
        line = file.readline(sources.MAX_RECORD_LENGTH).removeprefix("\ufeff")
        # Concatenated files have a byte order mark before each repeated header.
        first_line, first_line_with_bom = line, f"\ufeff{line}"
        while line:
            if len(line) >= sources.MAX_RECORD_LENGTH:
                raise sources.build_record_length_error(source.name)
            yield first_line if line == first_line_with_bom else line
            line = file.readline(sources.MAX_RECORD_LENGTH)


def _read_sample_lines(source: Source, encoding: str) -> list[str]:
    lines, character_count = [], 0
    for line in islice(read_lines(source, encoding), _SAMPLE_LINES):
        lines.append(line)
        character_count += len(line)
        if character_count > _SAMPLE_CHARACTERS:
            break
    return lines


def _parse_sample(
    lines: list[str], dialect: _Dialect, max_records: int = SAMPLE_ROWS
) -> list[_CsvRecord]:
    return list(
        islice(
            (record for record in _parse_records(lines, dialect) if not is_blank_row(record[1])),
            max_records,
        )
    )


def _detect_separator(lines: list[str], options: ImportOptions, is_plain_text: bool) -> str:
    """Return the separator that yields the most known column names, or else equal-length rows."""
    first_line = next((line for line in lines if line.strip()), "")
    best_separator, best_score = _NO_SEPARATOR, (0, 0.0)
    for separator in _SEPARATORS:
        grid = [cells for _, cells, *_ in _parse_sample(lines, _Dialect(separator))]
        if not grid:
            break
        width, matching_row_count = Counter(map(len, grid)).most_common(1)[0]
        header_index = find_known_header(grid, options)
        known_count = (
            sum(map(column_names.is_known_column, grid[header_index]))
            if header_index is not None and len(grid[header_index]) > 1
            else 0
        )
        # In prose, the number of commas varies and each is followed by a space.
        is_prose = separator != "\t" and _is_mostly_padded(grid)
        is_regular = (
            width > 1
            and not is_prose
            and matching_row_count / len(grid) >= (0.9 if is_plain_text else 0.6)
        )
        if is_plain_text and separator != "\t":
            is_regular &= len(grid) > 2 and any(
                all(" " not in row[index] for row in grid) for index in (0, -1)
            )
        if (
            known_count == 1
            and not is_regular
            and _is_mostly_padded(grid[: (header_index or 0) + 1])
        ):
            known_count = 0
        score = known_count, matching_row_count / len(grid)
        if (known_count or is_regular) and score > best_score:
            best_separator, best_score = separator, score
    if best_separator == _NO_SEPARATOR and (
        rare_match := _RARE_SEPARATOR_PATTERN.match(first_line)
    ):
        return rare_match[1]
    is_single_column = (
        column_names.is_known_column(first_line)
        and best_separator not in first_line
        and not best_score[0]
    )
    return _NO_SEPARATOR if is_single_column else best_separator


def _is_mostly_padded(grid: list[list[str]]) -> bool:
    """Return whether over 80% of the non-empty cells after the first column start with a space."""
    trailing_cells = [cell for cells in grid for cell in cells[1:] if cell]
    return sum(cell.startswith(" ") for cell in trailing_cells) > 0.8 * len(trailing_cells)


def _detect_dialect(lines: list[str], separator: str, is_plain_text: bool) -> _Dialect:
    """Return the quoting dialect that leaves the fewest malformed rows in `lines`."""
    if separator == _NO_SEPARATOR and is_plain_text:
        return _Dialect(separator, "none")
    default_dialect = _Dialect(separator)
    grid = [cells for _, cells, *_ in _parse_sample(lines, default_dialect)]
    is_padded = separator != "\t" and _is_mostly_padded(grid)
    is_padded |= (
        separator != "\t"
        and _is_mostly_padded(grid[:1])
        and any(map(column_names.is_known_column, grid[0]))
    )
    default_dialect = replace(default_dialect, skip_initial_space=is_padded)
    full_sample = _parse_sample(lines, default_dialect, _SAMPLE_LINES)
    if not full_sample:
        return default_dialect
    width = Counter(len(cells) for _, cells, *_ in full_sample).most_common(1)[0][0]

    def count_malformed_rows(dialect: _Dialect) -> int:
        sample = _parse_sample(lines, dialect, _SAMPLE_LINES)
        return sum(is_repaired or len(cells) != width for _, cells, _, is_repaired in sample)

    text = "".join(lines)
    if '\\"' in text:
        backslash_dialect = replace(default_dialect, quoting="backslash")
        if count_malformed_rows(backslash_dialect) < count_malformed_rows(default_dialect):
            return backslash_dialect
    unquoted_dialect = _Dialect(separator, "none")
    if (
        separator in "\t|"
        and _has_literal_quotes(full_sample)
        and count_malformed_rows(unquoted_dialect) <= count_malformed_rows(default_dialect)
    ):
        return unquoted_dialect
    return default_dialect


def _has_literal_quotes(sample: list[_CsvRecord]) -> bool:
    """Return whether the quotes in `sample` are part of the text rather than CSV quoting.

    A CSV writer doubles the quotes inside a cell, and quotes either all cells or only those that
    need it.
    """
    quoted_records = [record for record in sample if '"' in record[2][0]]
    doubled_count = stray_count = 0
    for _, cells, raw_lines, is_repaired in quoted_records:
        content = "".join(cells)
        if '"' in content and '""' in "".join(raw_lines) and not is_repaired:
            doubled_count += 1
        elif (
            is_repaired
            or '"' in content
            or (
                len(quoted_records) < len(sample) / 4
                and _NO_QUOTING_NEEDED_PATTERN.fullmatch(content)
            )
        ):
            stray_count += 1
    return stray_count > doubled_count


def _iter_rows(
    source: Source,
    encoding: str,
    dialect: _Dialect,
    layout: TableLayout,
    header: tuple[str, ...],
    has_numeric_ids: bool,
) -> RowIterator:
    width = len(header)
    row_start_pattern = re.compile(rf"\d+{re.escape(dialect.separator)}")
    for line_number, cells, raw_lines, is_repaired in _parse_records(
        read_lines(source, encoding), dialect, width
    ):
        if line_number < layout.first_data_row or (
            (not cells or not cells[0].strip()) and is_blank_row(cells)
        ):
            continue
        if len(cells) > width and is_blank_row(cells[width:]):
            del cells[width:]
        reason, is_usable = None, True
        if len(cells) > width:
            reason, is_usable = f"has {len(cells):,} cells, and should have {width:,}", False
        elif len(cells) < width:
            reason = f"has only {len(cells):,} of the {width:,} cells"
            is_usable = not has_numeric_ids or cells[0].isdigit()
        elif layout.is_repeated_header(cells):
            continue
        elif is_repaired and width > 1:
            reason = "has a stray quote"
        elif (
            has_numeric_ids and len(raw_lines) > 1 and all(map(row_start_pattern.match, raw_lines))
        ):
            reason = "is one tweet in quotes, but its lines look like rows"
        if reason:
            yield RowProblem(
                source.name, line_number, reason, "".join(raw_lines).rstrip("\r\n"), is_usable
            )
        if is_usable:
            yield line_number, dict(zip(header, cells, strict=False))


def _parse_records(
    lines: Iterable[str], dialect: _Dialect, column_count: int = 0
) -> Iterator[_CsvRecord]:
    """Parse `lines` into records, repairing stray quotes. `column_count` is 0 if unknown."""
    if dialect.quoting == "none":
        for line_number, line in enumerate(lines, 1):
            yield line_number, line.rstrip("\r\n").split(dialect.separator), [line], False
        return
    csv.field_size_limit(sources.MAX_RECORD_LENGTH)
    line_iterator = iter(lines)
    retry_lines: deque[str] = deque()
    consumed_lines: list[str] = []

    def feed_lines() -> Iterator[str]:
        while line := retry_lines.popleft() if retry_lines else next(line_iterator, ""):
            consumed_lines.append(line)
            yield line

    line_number = 1
    while True:
        reader = csv.reader(
            feed_lines(),
            delimiter=dialect.separator,
            escapechar="\\" if dialect.quoting == "backslash" else None,
            skipinitialspace=dialect.skip_initial_space,
            strict=True,
        )
        try:
            for cells in reader:
                if len(consumed_lines) > 1 and _is_merged_record(
                    cells, consumed_lines, dialect.separator, column_count
                ):
                    break
                yield line_number, cells, consumed_lines, False
                line_number += len(consumed_lines)
                consumed_lines = []
            else:
                return
        except csv.Error:
            pass
        cells, used_line_count = _repair_record(consumed_lines, dialect.separator, column_count)
        yield line_number, cells, consumed_lines[:used_line_count], True
        line_number += used_line_count
        retry_lines.extendleft(reversed(consumed_lines[used_line_count:]))
        consumed_lines = []


def _is_merged_record(
    cells: list[str], lines: list[str], separator: str, column_count: int
) -> bool:
    """Return whether stray quotes on different rows were parsed as one quoted cell."""
    if column_count < 2 or lines[0].count(separator) < column_count - 1:
        return False
    # A file that quotes its first cell unnecessarily has no stray quotes.
    if len(cells) == column_count and lines[0].startswith(f'"{cells[0]}"{separator}'):
        return False
    # Tweets rarely contain tabs, so lines with a full row of tabs and a similar start are rows.
    if separator == "\t" and all(line.count("\t") == column_count - 1 for line in lines):
        return len({line[0].isdigit() for line in lines}) == 1
    return len(cells) != column_count and len(_split_cells(lines[0], separator)) == column_count


def _repair_record(lines: list[str], separator: str, column_count: int) -> tuple[list[str], int]:
    """Return the cells of a record with stray quotes, and how many of `lines` it spans."""
    literal_cells = _split_cells(lines[0], separator)
    if len(literal_cells) != column_count:
        for used_line_count in (1, len(lines)):
            cells = _split_cells(
                "".join(lines[:used_line_count]), separator, allow_unescaped_quotes=True
            )
            if len(cells) == column_count:
                return cells, used_line_count
    return literal_cells, 1


def _split_cells(text: str, separator: str, *, allow_unescaped_quotes: bool = False) -> list[str]:
    """Split `text` into cells, keeping a malformed quoted cell verbatim with its quotes.

    With `allow_unescaped_quotes`, a quoted cell may contain quotes that are not doubled.
    """
    content_pattern = r".*?" if allow_unescaped_quotes else r'(?:[^"]|"")*+'
    escaped_separator = re.escape(separator)
    pattern = re.compile(
        rf'(?:"({content_pattern})" *|([^{escaped_separator}]*)){escaped_separator}', re.DOTALL
    )
    matches = pattern.findall(text.rstrip("\r\n") + separator)
    return [quoted.replace('""', '"') or unquoted for quoted, unquoted in matches]
