"""Parse records directly from the pages of an SQLite file that SQLite itself cannot read.

The parser follows https://www.sqlite.org/fileformat2.html and treats the file as untrusted:
malformed pages and records are skipped.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from mmap import mmap
from typing import Any

from tsa_desktop.jobs.progress import Progress

# The app never changes SQLite's default page size, and the header that states it may be corrupt.
PAGE_SIZE = 4096
_INDEX_INTERIOR = 2
_TABLE_INTERIOR = 5
_INDEX_LEAF = 10
_TABLE_LEAF = 13
_FILE_HEADER_SIZE = 100
_INTEGER_SIZES = (0, 1, 2, 3, 4, 6, 8)
_SERIAL_FLOAT = 7
_SERIAL_ZERO = 8
_SERIAL_ONE = 9
_SERIAL_MIN_BLOB = 12
_PARSE_ERRORS = (ValueError, IndexError, struct.error)

# A record's rowid, which is None in an index or a table without one, and its values.
Record = tuple[int | None, list[Any]]


@dataclass
class Traversal:
    """The pages that a B-tree traversal visited, and whether all of them were valid."""

    visited_pages: set[int] = field(default_factory=set)
    is_intact: bool = True


class PageReader:
    """Reads records from the raw bytes of an SQLite file."""

    def __init__(self, data: bytes | mmap, progress: Progress) -> None:
        self._data = data
        self._progress = progress
        self.page_count = -(-len(self._data) // PAGE_SIZE)

    def iter_tree_records(
        self, root_page: int, traversal: Traversal, *, has_rowid: bool
    ) -> Iterator[Record]:
        """Yield the records of the B-tree at `root_page`, and track its pages in `traversal`."""
        page_types = (_TABLE_INTERIOR, _TABLE_LEAF) if has_rowid else (_INDEX_INTERIOR, _INDEX_LEAF)
        stack = [root_page]
        while stack:
            page_number = stack.pop()
            if (
                page_number in traversal.visited_pages
                or self._read_page_type(page_number) not in page_types
            ):
                traversal.is_intact = False
                continue
            traversal.visited_pages.add(page_number)
            self._progress.advance()
            children, records = self._parse_page(page_number, traversal)
            stack += reversed(children)
            yield from records

    def iter_orphan_records(
        self, skipped_pages: set[int], column_count: int, *, has_rowid: bool
    ) -> Iterator[Record]:
        """Yield the records with `column_count` columns from the pages not in `skipped_pages`.

        Any free pages among those contain deleted records.
        """
        page_types = (_TABLE_LEAF,) if has_rowid else (_INDEX_INTERIOR, _INDEX_LEAF)
        for page_number in range(1, self.page_count + 1):
            if page_number not in skipped_pages and self._read_page_type(page_number) in page_types:
                self._progress.raise_if_cancelled()
                yield from (
                    record
                    for record in self._parse_page(page_number, Traversal())[1]
                    if len(record[1]) == column_count
                )

    def read_freelist(self) -> set[int] | None:
        """Return the numbers of the free pages, or None if the freelist is corrupt."""
        free_pages: set[int] = set()
        with suppress(*_PARSE_ERRORS):
            magic, trunk_page, expected_count = struct.unpack_from(">16s16xII", self._read_page(1))
            while trunk_page and trunk_page not in free_pages:
                free_pages.add(trunk_page)
                page = self._read_page(trunk_page)
                trunk_page, leaf_count = struct.unpack_from(">II", page)
                free_pages.update(struct.unpack_from(f">{leaf_count}I", page, 8))
            if magic == b"SQLite format 3\0" and len(free_pages) == expected_count:
                return free_pages
        return None

    def _read_page(self, page_number: int) -> bytes:
        start = (page_number - 1) * PAGE_SIZE
        return bytes(self._data[start : start + PAGE_SIZE]) if page_number > 0 else b""

    def _read_page_type(self, page_number: int) -> int | None:
        offset = (page_number - 1) * PAGE_SIZE + _get_header_offset(page_number)
        return self._data[offset] if 0 <= offset < len(self._data) else None

    def _parse_page(self, page_number: int, traversal: Traversal) -> tuple[list[int], list[Record]]:
        """Return the child page numbers and the records of a page."""
        page = self._read_page(page_number)
        header_offset = _get_header_offset(page_number)
        page_type = page[header_offset]
        children: list[int] = []
        records: list[Record] = []
        is_interior = page_type in (_INDEX_INTERIOR, _TABLE_INTERIOR)
        pointers: tuple[int, ...] = ()
        with suppress(*_PARSE_ERRORS):
            (cell_count,) = struct.unpack_from(">H", page, header_offset + 3)
            pointers = struct.unpack_from(
                f">{cell_count}H", page, header_offset + (12 if is_interior else 8)
            )
        # Only the root of an empty tree has no cell.
        traversal.is_intact &= bool(pointers) or (
            len(traversal.visited_pages) == 1 and not is_interior
        )
        for offset in pointers:
            try:
                if offset < header_offset + 8 + 2 * len(pointers):
                    raise ValueError(f"cell offset {offset} is inside the cell pointer array")
                if is_interior:
                    children += struct.unpack_from(">I", page, offset)
                if page_type != _TABLE_INTERIOR:
                    cell_offset = offset + 4 if is_interior else offset
                    records.append(self._parse_cell(page, cell_offset, page_type == _TABLE_LEAF))
            except _PARSE_ERRORS:
                traversal.is_intact = False
        if is_interior:
            children.append(int.from_bytes(page[header_offset + 8 : header_offset + 12]))
        return children, records

    def _parse_cell(self, page: bytes, offset: int, has_rowid: bool) -> Record:
        payload_size, offset = _read_varint(page, offset)
        rowid = None
        if has_rowid:
            rowid, offset = _read_varint(page, offset)
        max_local_size = PAGE_SIZE - 35 if has_rowid else (PAGE_SIZE - 12) * 64 // 255 - 23
        if payload_size > len(self._data) or (rowid or 0) >= 2**63:
            raise ValueError(f"payload size {payload_size} or rowid {rowid} is out of range")
        if payload_size <= max_local_size:
            return rowid, _parse_record(page[offset : offset + payload_size], payload_size)
        min_local_size = (PAGE_SIZE - 12) * 32 // 255 - 23
        local_size = min_local_size + (payload_size - min_local_size) % (PAGE_SIZE - 4)
        end = offset + (local_size if local_size <= max_local_size else min_local_size)
        payload, (next_page,) = bytearray(page[offset:end]), struct.unpack_from(">I", page, end)
        while len(payload) < payload_size:
            overflow_page = self._read_page(next_page)
            if len(overflow_page) <= 4:
                raise ValueError(f"overflow page {next_page} is missing")
            payload += overflow_page[4:]
            next_page = int.from_bytes(overflow_page[:4])
        return rowid, _parse_record(bytes(payload[:payload_size]), payload_size)


def _get_header_offset(page_number: int) -> int:
    """Return the offset of a page's own header. On page 1, the file header precedes it."""
    return _FILE_HEADER_SIZE if page_number == 1 else 0


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the varint at `offset`, and the offset after it."""
    value = 0
    for index in range(offset, offset + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[offset + 8], offset + 9


def _parse_record(record: bytes, size: int) -> list[Any]:
    header_size, offset = _read_varint(record, 0)
    values: list[Any] = []
    start = header_size
    while offset < header_size:
        serial_type, offset = (
            (record[offset], offset + 1) if record[offset] < 0x80 else _read_varint(record, offset)
        )
        end = start
        if serial_type >= _SERIAL_MIN_BLOB:
            end += (serial_type - _SERIAL_MIN_BLOB) // 2
            values.append(record[start:end].decode() if serial_type % 2 else record[start:end])
        elif serial_type == _SERIAL_FLOAT:
            end += 8
            values += struct.unpack_from(">d", record, start)
        elif serial_type in (_SERIAL_ZERO, _SERIAL_ONE):
            values.append(serial_type - _SERIAL_ZERO)
        else:
            end += _INTEGER_SIZES[serial_type]
            values.append(int.from_bytes(record[start:end], signed=True) if serial_type else None)
        start = end
    if offset != header_size or start != size or len(record) != size:
        raise ValueError(f"the record header does not match the payload size {size}")
    return values
