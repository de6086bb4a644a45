"""Write a table atomically, in the format that its file extension selects."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from tsa_desktop.domain.errors import CorruptFileError, InvalidArgumentError
from tsa_desktop.domain.imports import EXPORT_FORMATS
from tsa_desktop.io.formula_escaping import FORMULA_PATTERN, escape_formula
from tsa_desktop.io.overwrite_guard import check_output_path
from tsa_desktop.store.files import write_file_atomically
from tsa_desktop.store.scratch import create_scratch_directory

Cell = str | int | float | None
Chunks = Iterable[Sequence[Sequence[Cell]]]

_CHUNK_SIZE = 10_000
_MAX_EXCEL_ROWS = 1_048_575
_MAX_EXCEL_CELL_LENGTH = 32_767
# An underscore that Excel would read as the start of an escape sequence such as _x0041_. Control
# characters are written as such sequences, and so can end one.
_EXCEL_ESCAPE_START_PATTERN = re.compile(r"(_)(?=x[0-9A-Fa-f]{4}[_\x00-\x08\x0b-\x1f\ufffe\uffff])")
_NEGATIVE_NUMBER_REGEX = r"^-\d+(\.\d+)?$"


def validate_export_path(path: Path, row_count: int = 0) -> None:
    """Raise TsaError unless `path` is safe to replace and its format can hold `row_count` rows."""
    if path.suffix.lower() not in EXPORT_FORMATS:
        raise InvalidArgumentError(
            f"{path.name}: end the name in one of {', '.join(EXPORT_FORMATS)}."
        )
    check_output_path(path)
    if path.suffix.lower() == ".xlsx" and row_count > _MAX_EXCEL_ROWS:
        raise InvalidArgumentError(
            f"{path.name} would have more than the {_MAX_EXCEL_ROWS:,} rows that Excel holds. "
            "Export fewer rows, or export to CSV or Parquet."
        )


def write_table(
    path: Path,
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    column_types: Mapping[str, type] | None = None,
) -> int:
    """Write `header` and `rows` to `path` atomically, and return the row count.

    `column_types` gives int or float for numeric columns, which Parquet needs if they are empty.
    """
    validate_export_path(path)
    row_iterator, row_count = iter(rows), 0

    def iter_chunks() -> Iterator[list[Sequence[Cell]]]:
        nonlocal row_count
        while chunk := list(islice(row_iterator, _CHUNK_SIZE)):
            row_count += len(chunk)
            if row_count > _MAX_EXCEL_ROWS and path.suffix.lower() == ".xlsx":
                validate_export_path(path, row_count)
            yield chunk

    with write_file_atomically(path) as temporary_path:
        try:
            if path.suffix.lower() == ".parquet":
                _write_parquet(temporary_path, header, iter_chunks(), column_types or {})
            else:
                _WRITERS[path.suffix.lower()](temporary_path, header, iter_chunks())
        except UnicodeEncodeError as error:
            raise CorruptFileError(
                f"{path.name} was not written: a field or name has an unpaired surrogate (half of "
                "a character). The project may be damaged: use a backup or another copy of it."
            ) from error
    return row_count


def _write_delimited(path: Path, header: Sequence[str], chunks: Chunks, separator: str) -> None:
    """Write UTF-8 with a byte order mark, without which Excel garbles emoji.

    Arrow writes the rows, several times as fast as the csv module.
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.csv import WriteOptions, write_csv

    def escape_column(name: str, cells: Sequence[Cell]) -> Any:
        column = pa.array(cells)
        if not pa.types.is_string(column.type):
            return column
        needs_escape = pc.match_substring_regex(column, FORMULA_PATTERN.pattern)
        if name != "text":
            needs_escape = pc.and_not(
                needs_escape, pc.match_substring_regex(column, _NEGATIVE_NUMBER_REGEX)
            )
        return pc.if_else(needs_escape, pc.binary_join_element_wise("'", column, ""), column)

    options = WriteOptions(include_header=False, delimiter=separator)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerow(
            map(escape_formula, header)
        )
        file.flush()
        for chunk in chunks:
            columns = list(map(escape_column, header, zip(*chunk, strict=True), strict=True))
            write_csv(pa.table(columns, names=list(header)), file.buffer, options)


def _write_json_lines(path: Path, header: Sequence[str], chunks: Chunks) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in chunks:
            text = "".join(encode(dict(zip(header, row, strict=True))) + "\n" for row in chunk)
            # Many readers treat these characters as line breaks.
            for character in "\x85\u2028\u2029":
                text = text.replace(character, f"\\u{ord(character):04x}")
            file.write(text)


@contextmanager
def create_workbook(path: Path, **options: object) -> Iterator[Any]:
    """Yield an XlsxWriter workbook, and write it to `path` if the block succeeds.

    It is zipped in memory, because XlsxWriter would leave its archive open on a full disk.
    """
    from xlsxwriter import Workbook, xmlwriter
    from xlsxwriter.exceptions import XlsxFileError

    # XlsxWriter's own pattern misses overlapping sequences, as in "_x005F_x0041_".
    xmlwriter.re_control_chars_1 = _EXCEL_ESCAPE_START_PATTERN
    buffer = BytesIO()
    try:
        with (
            create_scratch_directory() as directory,
            Workbook(buffer, options | {"tmpdir": str(directory)}) as workbook,
        ):
            yield workbook
    except XlsxFileError as error:
        raise OSError(str(error)) from error
    path.write_bytes(buffer.getvalue())


def _write_excel(path: Path, header: Sequence[str], chunks: Chunks) -> None:
    with create_workbook(path, constant_memory=True) as workbook:
        sheet = workbook.add_worksheet()
        bold_format, text_format = (
            workbook.add_format(properties) for properties in ({"bold": 1}, {"num_format": "@"})
        )
        sheet.freeze_panes(1, 0)
        for column_index, name in enumerate(header):
            sheet.set_column(column_index, column_index, 80 if name == "text" else 22)
            sheet.write_string(0, column_index, name, bold_format)
        for row_index, row in enumerate((row for chunk in chunks for row in chunk), 1):
            for column_index, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(
                        row_index, column_index, _validate_cell_length(cell, row[0]), text_format
                    )
                elif cell is not None:
                    sheet.write_number(row_index, column_index, cell)


def _validate_cell_length(text: str, row_id: Cell) -> str:
    # Excel counts UTF-16 code units, of which an emoji takes two.
    length = len(text.encode("utf-16-le")) // 2
    if length > _MAX_EXCEL_CELL_LENGTH:
        raise InvalidArgumentError(
            f'"{row_id}" has {length:,} characters, and an Excel cell holds '
            f"{_MAX_EXCEL_CELL_LENGTH:,}. Export to CSV, JSON Lines or Parquet. Nothing was "
            "written."
        )
    return text


def _write_parquet(
    path: Path, header: Sequence[str], chunks: Chunks, column_types: Mapping[str, type]
) -> None:
    """Write `chunks` of rows to `path`, inferring each column's type from its values.

    A column without values has its type in `column_types`, or else is text.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrow_types: dict[type, Any] = {str: pa.string(), int: pa.int64(), float: pa.float64()}
    chunk_tables = [
        pa.table([pa.array(column) for column in zip(*chunk, strict=True)], names=list(header))
        for chunk in chunks
    ] or [pa.table([pa.nulls(0)] * len(header), names=list(header))]
    table = pa.concat_tables(chunk_tables, promote_options="permissive")
    schema = pa.schema(
        field.with_type(arrow_types[column_types.get(field.name, str)])
        if pa.types.is_null(field.type)
        else field
        for field in table.schema
    )
    pq.write_table(table.cast(schema), path)


_WRITERS: dict[str, Callable[[Path, Sequence[str], Chunks], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".xlsx": _write_excel,
}
