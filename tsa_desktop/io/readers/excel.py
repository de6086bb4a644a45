"""Read Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tsa_desktop.domain.errors import FileFormatError, NotFoundError
from tsa_desktop.domain.imports import ALL_SHEETS, ImportOptions
from tsa_desktop.io import column_names
from tsa_desktop.io.sources import ZIP_SIGNATURE, Source, open_sources
from tsa_desktop.io.tables import (
    SAMPLE_ROWS,
    RowIterator,
    Table,
    detect_layout,
    format_cell_value,
    is_blank_row,
)
from tsa_desktop.io.workbook_checks import check_workbook_size, is_excel_packet

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class AmbiguousSheetError(FileFormatError):
    """Several sheets may hold tweets. `suggested_sheet` is the most likely one."""

    suggested_sheet = ""


def is_workbook(source: Source, options: ImportOptions) -> bool:
    """Return whether `source` starts with the ZIP or OLE signature of a workbook."""
    return source.read_head(4) in (ZIP_SIGNATURE, _OLE_SIGNATURE)


def list_sheet_names(source: Source) -> tuple[str, ...]:
    """Return the worksheet names of `source`, including hidden sheets."""
    with _open_workbook(source) as workbook:
        return tuple(_list_worksheets(workbook))


def read_workbook(source: Source, options: ImportOptions) -> list[Table]:
    """Return a table for each sheet that `options.sheet` selects, or for the only one with tweets.

    Raises AmbiguousSheetError if no sheet is selected and several may hold tweets.
    """
    with _open_workbook(source) as workbook:
        sheets = _list_worksheets(workbook)
        if len(sheets) > 1 and source.path and is_excel_packet(source.path):
            raise FileFormatError(f"{source.name} is a packet of votes. Merge it instead.")
        selected_names = [name for name, visible in sheets.items() if visible]
        if options.sheet not in (None, ALL_SHEETS):
            selected_names = [
                name for name in sheets if name.casefold() == str(options.sheet).casefold()
            ]
            if not selected_names:
                raise NotFoundError(
                    f'{source.name} has no sheet "{options.sheet}". It has: {", ".join(sheets)}.'
                )
        loaded_sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in selected_names
        ]
    non_empty_sheets = [
        sheet for sheet in loaded_sheets if not all(map(is_blank_row, _iter_sheet_rows(sheet)))
    ]
    if not non_empty_sheets:
        raise FileFormatError(f"{source.name} is empty. Choose a file or sheet with tweets in it.")
    tables = [
        _build_sheet_table(source, sheet, options, len(sheets) > 1) for sheet in non_empty_sheets
    ]
    text_columns = {
        *column_names.TEXT_COLUMNS,
        column_names.normalize_column_name(options.text or "text"),
    }
    tweet_tables = [
        table
        for table in tables
        if text_columns & set(map(column_names.normalize_column_name, table.header))
    ] or tables
    if len(tweet_tables) > 1 and options.sheet is None:
        error = AmbiguousSheetError(
            f"{source.name} has several sheets that may hold tweets: "
            f"{', '.join(str(table.sheet) for table in tweet_tables)}. Choose one with --sheet "
            f'NAME, or all with --sheet "{ALL_SHEETS}".'
        )
        error.suggested_sheet = str(tweet_tables[0].sheet)
        raise error
    if skipped_sheets := [str(table.sheet) for table in tables if table not in tweet_tables]:
        tweet_tables[0].notes += (
            f"{source.name}: these sheets were not read: {', '.join(skipped_sheets)}.",
        )
    return tweet_tables


def read_all_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return the cells of every worksheet in `path` as text, including hidden sheets."""
    with open_sources([path]) as (sources, _), _open_workbook(sources[0]) as workbook:
        sheets = _list_worksheets(workbook)
        return {
            name: list(_iter_sheet_rows(workbook.get_sheet_by_name(name, load_merged_cells=False)))
            for name in sheets
        }


@contextmanager
def _open_workbook(source: Source) -> Iterator[CalamineWorkbook]:
    with source.open_seekable() as file:
        check_workbook_size(source.name, source.size, file)
        try:
            with CalamineWorkbook.from_filelike(file) as workbook:
                yield workbook
        except CalamineError as error:
            raise FileFormatError(
                f"{source.name} cannot be read as a spreadsheet ({error}). It may be damaged, have "
                "a password, or have a stray cell far from the others. Save it again, or as CSV."
            ) from error


def _list_worksheets(workbook: CalamineWorkbook) -> dict[str, bool]:
    """Map the name of each worksheet to whether it is visible."""
    return {
        sheet.name: sheet.visible == SheetVisibleEnum.Visible
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    }


def _build_sheet_table(
    source: Source, sheet: CalamineSheet, options: ImportOptions, has_multiple_sheets: bool
) -> Table:
    name = f"{source.name} [{sheet.name}]" if has_multiple_sheets else source.name

    def iter_numbered_rows() -> Iterator[tuple[int, list[str]]]:
        return (row for row in enumerate(_iter_sheet_rows(sheet), 1) if not is_blank_row(row[1]))

    layout = detect_layout(name, list(islice(iter_numbered_rows(), SAMPLE_ROWS)), options)

    def iter_rows() -> RowIterator:
        for row_number, cells in iter_numbered_rows():
            if row_number >= layout.first_data_row and not layout.is_repeated_header(cells):
                yield row_number, dict(zip(layout.header, cells, strict=False))

    return Table(
        source,
        name,
        layout.header,
        iter_rows,
        unit="row",
        has_header=layout.has_header,
        row_count=sheet.total_height + 1,
        sheet=sheet.name,
        notes=layout.notes,
    )


def _iter_sheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """Yield the rows from A1. calamine omits empty leading columns, but not empty rows."""
    if sheet.start:
        left_padding = [""] * sheet.start[1]
        for row in sheet.iter_rows(preserve_errors=True):
            yield [*left_padding, *map(_format_cell, row)]


def _format_cell(value: object) -> str:
    """Return the text of a cell. An error such as #N/A is not an empty cell."""
    return value.value if isinstance(value, CellError) else format_cell_value(value)
