"""Inspect a workbook before loading it: whether it is a packet, and how much memory it needs.

calamine loads a sheet as a dense rectangle and copies a shared string into every cell that uses it.
If memory runs out, it aborts the process instead of raising an exception.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from zipfile import ZipFile, is_zipfile

from tsa_desktop.domain.errors import FileFormatError, TsaError
from tsa_desktop.io import sources

PACKET_METADATA_SHEET = "TSA packet"

_BYTES_PER_CELL = 32
_LONG_STRING_BYTES = 1000
# A sheet of tweets takes about as much memory as its XML.
_MIN_MEMORY_BUDGET_BYTES = 512 * sources.MIB
_MAX_MEMORY_TO_XML_RATIO = 40
# Cells that have only a format use no memory.
_NON_EMPTY_CELL_REGEX = rb'"[^>]*(?<!/)>\s*<[^/]'
_MULTI_LETTER_COLUMN_PATTERN = re.compile(rb' r="([A-Z]{2,3})\d+' + _NON_EMPTY_CELL_REGEX)
_ROW_NUMBER_PATTERN = re.compile(rb' r="[A-Z]+(\d{1,9})' + _NON_EMPTY_CELL_REGEX)
_SHARED_STRING_PATTERN = re.compile(rb't="s"[^>]*>\s*<v>(\d{1,9})<')
_REPEAT_COUNT_PATTERN = re.compile(rb'number-(?:rows|columns)-repeated="(\d{3,18})"[^>]*(?<!/)>')


def is_excel_packet(path: Path) -> bool | None:
    """Return whether `path` has a packet's metadata sheet, or None if it is unreadable.

    The file name is ignored.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            check_workbook_size(path.name, path.stat().st_size, file, check_cells=False)
            with CalamineWorkbook.from_filelike(file) as workbook:
                return PACKET_METADATA_SHEET in workbook.sheet_names
    except (CalamineError, TsaError, *sources.CORRUPT_ARCHIVE_ERRORS):
        return None


def check_workbook_size(
    name: str, file_size: int, file: IO[bytes], *, check_cells: bool = True
) -> None:
    """Raise FileFormatError if the workbook `file` is encrypted or needs too much memory.

    Unless `check_cells`, check only what listing its sheets would load.
    """
    if is_zipfile(file):
        _check_workbook_archive(name, file_size, ZipFile(file), check_cells)
    file.seek(0)


def _check_workbook_archive(name: str, file_size: int, archive: ZipFile, check_cells: bool) -> None:
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise FileFormatError(f"{name} is damaged or needs a password. Save it again without one.")
    uncompressed_size = sum(entry.file_size for entry in archive.infolist())
    sources.check_uncompressed_size(name, file_size, uncompressed_size, sources.MAX_WORKBOOK_BYTES)

    def read_entries(name_pattern: str) -> Iterator[bytes]:
        """Read each matching entry up to its declared size. A longer entry fails its checksum."""
        entries = (
            entry for entry in archive.infolist() if re.search(name_pattern, entry.filename, re.I)
        )
        return (archive.open(entry).read(entry.file_size + 1) for entry in entries)

    shared_strings = (
        shared_string
        for xml in read_entries(r"sharedStrings\.xml$")
        for shared_string in xml.split(b"</si>")
    )
    long_string_sizes = {
        index: len(shared_string)
        for index, shared_string in enumerate(shared_strings)
        if len(shared_string) > _LONG_STRING_BYTES
    }
    estimated_bytes = sum(map(_estimate_repeated_bytes, read_entries(r"^content\.xml$")))
    for sheet_xml in read_entries(r"worksheets/[^/]+\.xml$") if check_cells else ():
        estimated_bytes += _estimate_grid_bytes(sheet_xml) + _estimate_shared_string_bytes(
            sheet_xml, long_string_sizes
        )
    if estimated_bytes > max(
        _MIN_MEMORY_BUDGET_BYTES, _MAX_MEMORY_TO_XML_RATIO * uncompressed_size
    ):
        raise FileFormatError(
            f"{name} would take far more memory than its size suggests. It has a stray cell far "
            "from the others, or one cell repeated very often. Remove that, or save it as CSV."
        )


def _estimate_grid_bytes(sheet_xml: bytes) -> int:
    """Estimate the size of the dense cell grid. Return 0 up to column Z, where any sheet fits."""
    if not (columns := set(_MULTI_LETTER_COLUMN_PATTERN.findall(sheet_xml))):
        return 0
    last_column = max(columns, key=lambda letters: (len(letters), letters))
    width = sum(
        (letter - ord("@")) * 26**exponent for exponent, letter in enumerate(reversed(last_column))
    )
    height = max((int(match[1]) for match in _ROW_NUMBER_PATTERN.finditer(sheet_xml)), default=0)
    return int(width * height * _BYTES_PER_CELL)


def _estimate_shared_string_bytes(sheet_xml: bytes, long_string_sizes: dict[int, int]) -> int:
    use_counts = (
        Counter(int(match[1]) for match in _SHARED_STRING_PATTERN.finditer(sheet_xml))
        if long_string_sizes
        else Counter()
    )
    return sum(size * use_counts[index] for index, size in long_string_sizes.items())


def _estimate_repeated_bytes(content: bytes) -> int:
    """Estimate the expanded size of the non-empty repeated OpenDocument rows and cells."""
    estimated_bytes = start = end = 0
    has_text = False
    for match in _REPEAT_COUNT_PATTERN.finditer(content):
        if match.start() >= end:
            start, end = match.start(), content.find(b"</table:table-row>", match.end())
            end = len(content) if end < 0 else end
            has_text = content.find(b"</text:p>", start, end) >= 0
        if has_text:
            estimated_bytes += int(match[1]) * (end - start)
    return estimated_bytes
