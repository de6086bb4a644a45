"""Select the reader for a file by its content, since extensions are often wrong.

To support another file format, write a module that detects and reads it, and add an entry to
READERS. For another JSON schema, see `records.RECORD_ADAPTERS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import ImportOptions
from tsa_desktop.io.readers.delimited import read_delimited
from tsa_desktop.io.readers.excel import is_workbook, read_workbook
from tsa_desktop.io.readers.json import is_json
from tsa_desktop.io.readers.parquet import is_parquet, read_parquet
from tsa_desktop.io.readers.records import read_json
from tsa_desktop.io.sources import ZIP_SIGNATURE, Source, build_empty_file_error
from tsa_desktop.io.tables import Table

_WEB_PAGE_MESSAGE = "{name} is a web page. Download the file itself, or save it as CSV."
# The error message for each unsupported format, by lower-case file signature.
_UNSUPPORTED_FORMAT_MESSAGES = {
    b"sqlite format 3": (
        "{name} is a project, a packet or another database. Open or merge it instead."
    ),
    b"%pdf-": "{name} is a PDF. Import the table that it was made from.",
    b"{\\rtf": "{name} is rich text. Save it as plain text.",
    b"<?xml": "{name} is XML. Save it as .xlsx or CSV.",
    b"<!doctype html": _WEB_PAGE_MESSAGE,
    b"<html": _WEB_PAGE_MESSAGE,
}


@dataclass(frozen=True)
class Reader:
    """A file format. `read_tables` is called for a source that `detect_format` accepts."""

    name: str
    detect_format: Callable[[Source, ImportOptions], bool]
    read_tables: Callable[[Source, ImportOptions], list[Table]]


# In detection order. Binary formats come first, because detecting a text format rejects binary
# data. The last reader accepts every source.
READERS = (
    Reader("workbook", is_workbook, read_workbook),
    Reader("Parquet", is_parquet, read_parquet),
    Reader("JSON", is_json, read_json),
    Reader("delimited text", lambda source, options: True, read_delimited),
)


def read_tables(source: Source, options: ImportOptions) -> list[Table]:
    """Return the tables in `source`. Raise FileFormatError if it is empty or unsupported."""
    _reject_unsupported_format(source)
    reader = next(reader for reader in READERS if reader.detect_format(source, options))
    return reader.read_tables(source, options)


def _reject_unsupported_format(source: Source) -> None:
    head = source.read_head(512)
    if not head:
        raise build_empty_file_error(source.name)
    for signature, message in _UNSUPPORTED_FORMAT_MESSAGES.items():
        if head.lstrip().lower().startswith(signature):
            raise FileFormatError(message.format(name=source.name))
    if head[257:262] == b"ustar" or (source.suffix == ".zip" and head.startswith(ZIP_SIGNATURE)):
        raise FileFormatError(
            f"{source.name} is a tar archive or a nested ZIP archive. Extract it first."
        )
