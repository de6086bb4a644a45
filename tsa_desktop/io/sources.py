"""Find and open input files in directories and archives, and enforce size limits.

The limits are far above real use, so that only a corrupt or malicious file is rejected.
"""

import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import chardet

from tsa_desktop.domain.errors import FileFormatError, InvalidArgumentError, NotFoundError
from tsa_desktop.domain.imports import IMPORT_SUFFIXES

MIB = 2**20
MAX_TEXT_LENGTH = 1_000_000
MAX_ID_LENGTH = 1_000
MAX_RECORD_LENGTH = 64_000_000
MAX_COLUMNS = 2_000
MAX_NESTING_DEPTH = 50
MAX_FILES = 20_000
MAX_UNCOMPRESSED_BYTES = 50 * 1024 * MIB
# Real tweets compress at a ratio between 2 and 20.
MAX_COMPRESSION_RATIO = 200
RATIO_EXEMPT_BYTES = 16 * MIB
MAX_WORKBOOK_BYTES = 2048 * MIB
MAX_IMPORTED_ANNOTATORS = 20_000
MAX_LABEL_SPELLINGS = 200
MAX_LISTED_PROBLEMS = 100_000
# The exceptions that reading a corrupt archive can raise.
CORRUPT_ARCHIVE_ERRORS = (
    OSError,
    EOFError,
    BadZipFile,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
)

ZIP_SIGNATURE = b"PK\x03\x04"
_ENCODING_SAMPLE_BYTES = 32 * MIB
_ARCHIVE_TWEETS_PATTERN = re.compile(r"tweets?(-part\d+)?\.js")
_ARCHIVE_NOTES_PATTERN = re.compile(r"note-tweet(-part\d+)?\.js")
_HIDDEN_FILE_PATTERN = re.compile(r"\.|__MACOSX|~\$")
_DOCUMENTATION_FILE_PATTERN = re.compile(r"(readme|licen[cs]e|copying|citation)\b", re.IGNORECASE)


def check_uncompressed_size(
    name: str, compressed_size: int, uncompressed_size: int, max_size: int = MAX_UNCOMPRESSED_BYTES
) -> None:
    """Raise FileFormatError if `uncompressed_size` exceeds `max_size` or the ratio limit.

    A compression ratio above MAX_COMPRESSION_RATIO indicates a decompression bomb.
    """
    if uncompressed_size > max_size:
        raise FileFormatError(
            f"{name} decompresses to more than {max_size // 2**30} GiB. Split it."
        )
    if uncompressed_size > max(RATIO_EXEMPT_BYTES, compressed_size * MAX_COMPRESSION_RATIO):
        raise FileFormatError(
            f"{name} decompresses to more than {MAX_COMPRESSION_RATIO} times its size, which real "
            "tweets never do. If you trust it, extract it or save it as CSV, and import that."
        )


def build_empty_file_error(name: str) -> FileFormatError:
    """Return the error for the file `name`, which has no rows."""
    return FileFormatError(f"{name} is empty. Choose a file with tweets in it.")


def build_record_length_error(location: str) -> FileFormatError:
    """Return the error for a record at `location` that is longer than MAX_RECORD_LENGTH."""
    return FileFormatError(
        f"{location}: one row has more than {MAX_RECORD_LENGTH:,} characters, or a quote or "
        "bracket is never closed. Correct or split it."
    )


def build_column_count_error(location: str) -> FileFormatError:
    """Return the error for a table at `location` that has more than MAX_COLUMNS columns."""
    return FileFormatError(
        f"{location} has more than {MAX_COLUMNS:,} columns. Remove those that you do not need."
    )


def build_nesting_error(location: str) -> FileFormatError:
    """Return the error for a value at `location` that is nested deeper than MAX_NESTING_DEPTH."""
    return FileFormatError(
        f"{location} is nested more than {MAX_NESTING_DEPTH} levels deep. Flatten it."
    )


class Source:
    """An input file or archive member, which can be opened any number of times.

    `note_sources` are the files in which an account archive stores the full texts of long tweets.
    """

    def __init__(self, name: str, size: int, opener: Callable[[], IO[bytes]]) -> None:
        self.name = name.encode("utf-8", "replace").decode()
        self.size = size
        self.path: Path | None = None
        self.note_sources: list[Source] = []
        inner_path = PurePosixPath(re.sub(r"(?i)\.gz$", "", self.name))
        self.stem = inner_path.stem
        self.suffix = inner_path.suffix.lower()
        self._opener = opener
        self._open_files: list[IO[bytes]] = []

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield a binary stream, decompressing gzip data. Raise read errors as FileFormatError."""
        with _translate_read_errors(self.name), self._opener() as file, ExitStack() as stack:
            self._open_files.append(file)
            stack.callback(self._open_files.remove, file)
            is_gzip = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield (io.BufferedReader(_BoundedGzipReader(file, self.name), MIB) if is_gzip else file)

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Yield a stream for random access. Compressed data, slow to seek, is buffered."""
        with self.open() as file:
            if isinstance(getattr(file, "raw", None), io.FileIO):
                yield file
                return
            # Read in chunks, since a single bounded read would allocate its whole limit.
            buffer = io.BytesIO()
            while buffer.write(file.read(MIB)):
                check_uncompressed_size(self.name, buffer.tell(), buffer.tell(), MAX_WORKBOOK_BYTES)
        buffer.seek(0)
        yield buffer

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        """Yield a text stream that replaces undecodable bytes and keeps line endings."""
        with self.open() as file:
            try:
                text_stream = io.TextIOWrapper(file, encoding, errors="replace", newline="")
                yield text_stream
            except UnicodeError as error:
                raise FileFormatError(f"{self.name} is not in {encoding}: {error}.") from error

    def read_head(self, size: int) -> bytes:
        """Return the first `size` bytes, after decompression."""
        with self.open() as file:
            return file.read(size)

    def detect_encoding(self, requested_encoding: str | None) -> str:
        """Return `requested_encoding` if it is given, or else detect UTF-8, UTF-16 or cp1252."""
        if not requested_encoding:
            return self._detected_encoding
        try:
            "".encode(requested_encoding)
        except LookupError, ValueError:
            raise InvalidArgumentError(
                f'There is no encoding "{requested_encoding}". Use a name such as utf-8, cp1251 or '
                "gbk."
            ) from None
        return requested_encoding

    @cached_property
    def _detected_encoding(self) -> str:
        data = self.read_head(_ENCODING_SAMPLE_BYTES)
        encoding = chardet.detect(
            data,
            max_bytes=len(data),
            include_encodings=["utf-8", "utf-8-sig", "utf-16", "cp1252"],
            no_match_encoding="utf-8",
        )["encoding"]
        if encoding is None:
            raise FileFormatError(
                f"{self.name} is not text, a spreadsheet or Parquet. Save it as CSV, or, if it is "
                "text, name its encoding, such as --encoding utf-16-le."
            )
        # ASCII is valid in both encodings, and the data after the sample is more likely UTF-8.
        return "utf-8" if data.isascii() else encoding.lower()

    def get_read_offset(self) -> int:
        """Return how many of the `size` bytes have been read."""
        return self._open_files[0].tell() if self._open_files else 0


@contextmanager
def open_sources(paths: Iterable[Path]) -> Iterator[tuple[list[Source], list[str]]]:
    """Yield the sources in `paths`, and the names of skipped files in directories and archives."""
    with ExitStack() as archives:
        finder = _SourceFinder(archives)
        sources = [source for path in paths for source in finder.find_sources(path)]
        if not sources:
            raise InvalidArgumentError("Name at least one file or directory.")
        yield sources, finder.skipped_files


def create_file_source(path: Path, name: str) -> Source:
    """Return a source for the file `path`, which messages refer to as `name`."""
    source = Source(name, path.stat().st_size, lambda: path.open("rb"))
    source.path = path
    return source


class _BoundedGzipReader(io.RawIOBase):
    """Decompresses a gzip stream, and checks the decompression limits after each read."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file = file
        self._name = name
        self._gzip_file = gzip.GzipFile(fileobj=file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = self._gzip_file.readinto(memoryview(buffer)[:MIB])
        check_uncompressed_size(self._name, self._file.tell(), self._gzip_file.tell())
        return byte_count


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except CORRUPT_ARCHIVE_ERRORS as error:
        if os_message := getattr(error, "strerror", None):
            message = f"{name} cannot be read: {os_message}. Check it, or use another copy."
        else:
            message = f"{name} is damaged or truncated ({error}). Use another copy."
        raise FileFormatError(message) from error


class _SourceFinder:
    """Expands directories and ZIP archives into sources. `archives` keeps the archives open."""

    def __init__(self, archives: ExitStack) -> None:
        self._archives = archives
        self.skipped_files: list[str] = []

    def find_sources(self, path: Path) -> list[Source]:
        """Return the importable sources in the file, directory or archive `path`."""
        with _translate_read_errors(str(path)):
            if path.is_dir():
                return self._find_in_directory(path)
            if not path.is_file():
                raise NotFoundError(f"There is no file at {path}. Check the path.")
            if _ARCHIVE_TWEETS_PATTERN.fullmatch(path.name):
                note_paths = (
                    sibling
                    for sibling in path.parent.iterdir()
                    if _ARCHIVE_NOTES_PATTERN.match(sibling.name)
                )
                source = create_file_source(path, path.name)
                source.note_sources = [
                    create_file_source(note_path, note_path.name) for note_path in note_paths
                ]
                return [source]
            return self._expand_zip(create_file_source(path, path.name))

    def _find_in_directory(self, directory: Path) -> list[Source]:
        name = directory.resolve().name
        file_paths = (path for path in directory.rglob("*") if path.is_file())
        members = (
            create_file_source(path, f"{name}/{path.relative_to(directory).as_posix()}")
            for path in file_paths
        )
        return [
            source
            for member in self._select_members(name, members)
            for source in self._expand_zip(member)
        ]

    def _expand_zip(self, source: Source) -> list[Source]:
        """Return the importable members of a ZIP archive, or `[source]` for any other file."""
        if source.read_head(4) not in (ZIP_SIGNATURE, b"PK\x05\x06"):
            return [source]
        with _translate_read_errors(source.name):
            archive = ZipFile(self._archives.enter_context(source.open_seekable()))
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return [source]
        entries = {
            Source(
                f"{source.name}/{info.filename}", info.file_size, partial(archive.open, info)
            ): info
            for info in archive.infolist()
            if not info.is_dir()
        }
        selected_sources = self._select_members(source.name, entries)
        selected_entries = [
            entries[member] for member in (*selected_sources, *selected_sources[0].note_sources)
        ]
        if any(entry.flag_bits & 1 for entry in selected_entries):
            raise FileFormatError(
                f"{source.name} needs a password. Extract it, and import the files."
            )
        check_uncompressed_size(
            source.name, source.size, sum(info.file_size for info in selected_entries)
        )
        return selected_sources

    def _select_members(self, container_name: str, members: Iterable[Source]) -> list[Source]:
        """Return the importable `members`, or only the tweet files of an account archive."""
        tweet_sources, note_sources = [], []
        table_sources: list[Source] = []
        skipped_sources: list[Source] = []
        for member in members:
            *directories, name = member.name[len(container_name) + 1 :].split("/")
            if any(
                _HIDDEN_FILE_PATTERN.match(part) for part in (*directories, name) if part != "."
            ):
                continue
            is_documentation = _DOCUMENTATION_FILE_PATTERN.match(name)
            if _ARCHIVE_TWEETS_PATTERN.fullmatch(name):
                tweet_sources.append(member)
            elif _ARCHIVE_NOTES_PATTERN.fullmatch(name):
                note_sources.append(member)
            elif name.lower().endswith(IMPORT_SUFFIXES) and member.size and not is_documentation:
                table_sources.append(member)
            else:
                skipped_sources.append(member)
        # An account archive also holds private messages, contacts and likes.
        if tweet_sources:
            for source in tweet_sources:
                source.note_sources = note_sources
            return sorted(tweet_sources, key=lambda source: (len(source.name), source.name))
        if not 0 < len(table_sources) <= MAX_FILES:
            raise FileFormatError(
                f"{container_name} holds {len(table_sources):,} files that can be imported. Choose "
                f"one with 1 to {MAX_FILES:,} CSV, Excel, JSON, Parquet or text files."
            )
        self.skipped_files += [member.name for member in skipped_sources]
        return sorted(table_sources, key=lambda source: source.name)
