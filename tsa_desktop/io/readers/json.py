"""Detect JSON and JSON Lines, and stream their values in bounded memory."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import ImportOptions, RowProblem
from tsa_desktop.io import sources
from tsa_desktop.io.readers.delimited import read_lines
from tsa_desktop.io.sources import Source

NumberedValues = Iterator[tuple[int, object] | RowProblem]

# Floats are kept as text, so that an id such as 1.36e18 can be recognized as corrupt.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda name: None, strict=False)
_JSON_START_PATTERN = re.compile(r'\ufeff?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_SCRIPT_PREFIX_PATTERN = re.compile(
    r"\ufeff?\s*(window\.YTD\.(\w+)\.part\d+\s*=|Grailbird\.data\.\w+\s*=)?"
)
_DELIMITER_PATTERN = re.compile(r"[\s,]*")
_CHUNK_CHARACTERS = 1_000_000


def is_json(source: Source, options: ImportOptions) -> bool:
    """Return whether `source` has a JSON extension or starts like a JSON object."""
    if source.suffix in (".json", ".jsonl", ".ndjson", ".js"):
        return True
    encoding = source.detect_encoding(options.encoding)
    return bool(_JSON_START_PATTERN.match(_read_first_chunk(source, encoding)))


def is_json_lines(source: Source, encoding: str) -> bool:
    """Return whether `source` has one value per line. The first lines may be logs or truncated."""
    start = _read_first_chunk(source, encoding).lstrip("\ufeff \t\r\n")
    if start.startswith(("[", "window.", "Grail")):
        return False
    for line in islice(filter(str.strip, read_lines(source, encoding)), 5):
        if line.startswith(("{", '"')) and line.rstrip().endswith(("}", '"')):
            try:
                _DECODER.decode(line)
            except ValueError, RecursionError:
                continue
            return True
        if line.strip() == "{" or line.rstrip().endswith("["):
            break
    return False


def read_json_lines(source: Source, encoding: str) -> NumberedValues:
    """Yield each line's number and value, or a RowProblem for a line that is not JSON."""
    for line_number, line in enumerate(read_lines(source, encoding), 1):
        if line.isspace():
            continue
        try:
            yield line_number, _DECODER.decode(line.strip("\ufeff, \r\n"))
        except RecursionError:
            raise sources.build_nesting_error(f"{source.name}, line {line_number:,}") from None
        except ValueError:
            yield RowProblem(source.name, line_number, "is not JSON", line.rstrip("\r\n"))


def read_json_document(source: Source, encoding: str) -> NumberedValues:
    """Yield the numbered elements of the top-level arrays, and any other top-level values."""
    with source.open_text(encoding) as file:
        buffer = file.read(_CHUNK_CHARACTERS)
        script_prefix = _SCRIPT_PREFIX_PATTERN.match(buffer)
        if script_prefix and script_prefix[2] not in (None, "tweet", "tweets", "note_tweet"):
            raise FileFormatError(f"{source.name} holds no tweets. Import the archive's tweets.js.")
        offset = script_prefix.end() if script_prefix else 0
        line_offset, number, is_in_array = 0, 0, False
        while True:
            offset = _DELIMITER_PATTERN.match(buffer, offset).end()  # type: ignore[union-attr]
            if buffer[offset : offset + 1] in (("]",) if is_in_array else ("[", ";")):
                is_in_array, offset = buffer[offset] == "[", offset + 1
                continue
            try:
                value, offset = _DECODER.raw_decode(buffer, offset)
            except RecursionError:
                raise sources.build_nesting_error(source.name) from None
            except ValueError as error:
                if len(buffer) - offset > sources.MAX_RECORD_LENGTH:
                    raise _build_syntax_error(source, line_offset, error) from None
                chunk = file.read(max(_CHUNK_CHARACTERS, len(buffer) - offset))
                if not chunk and offset == len(buffer) and not is_in_array:
                    return
                if not chunk:
                    raise _build_syntax_error(source, line_offset, error) from None
                line_offset += buffer.count("\n", 0, offset)
                buffer, offset = buffer[offset:] + chunk, 0
            else:
                number += 1
                yield number, value


def _build_syntax_error(source: Source, line_offset: int, error: ValueError) -> FileFormatError:
    line_number = line_offset + getattr(error, "lineno", 1)
    return FileFormatError(
        f"{source.name}, line {line_number:,}: the JSON is invalid or truncated "
        f"({getattr(error, 'msg', 'a number is too long')}), or one value has more than "
        f"{sources.MAX_RECORD_LENGTH:,} characters. Correct it, or export it again as JSON Lines."
    )


def _read_first_chunk(source: Source, encoding: str) -> str:
    with source.open_text(encoding) as file:
        return file.read(_CHUNK_CHARACTERS)
