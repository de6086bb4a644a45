"""JSON serialization of dataclasses, for project files and command output."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from functools import cache
from os import PathLike, fspath
from typing import Any

from tsa_desktop.domain.errors import CorruptFileError

# Group 1 matches an escaped backslash or a surrogate pair. Otherwise the match is a lone surrogate.
_SURROGATE_ESCAPE_PATTERN = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


def get_utc_timestamp() -> str:
    """Return the current UTC time in ISO 8601 format, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def dataclass_to_dict(record: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `record` as a dict, without converting nested values."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def to_json(value: object) -> str:
    """Serialize `value` to JSON.

    Lone surrogates become U+FFFD, because strict parsers, including `from_json`, reject them.
    """
    text = json.dumps(value, default=_to_json_compatible, allow_nan=False)
    return _SURROGATE_ESCAPE_PATTERN.sub(lambda match: match[1] or "\\ufffd", text)


def _to_json_compatible(value: object) -> object:
    if is_dataclass(value):
        return dataclass_to_dict(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PathLike):
        return fspath(value)
    raise TypeError(f"{type(value).__name__} is not JSON serializable")


def from_json[T](record_type: type[T], text: str | bytes) -> T:
    """Parse `text` as `record_type`, validating every field because files are untrusted.

    Raise `CorruptFileError` if validation fails. Unknown keys are ignored.
    """
    try:
        record: T | None = _get_type_adapter(record_type).validate_json(text)  # type: ignore[arg-type]
        if record is None:
            raise ValueError("the record is null")
    except ValueError as error:
        raise CorruptFileError(
            f"A stored {record_type.__name__} record is damaged. Use another copy of the file."
        ) from error
    return record


@cache
def _get_type_adapter(record_type: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # Pydantic rejects `config` for a bare dataclass, but accepts it for a union that contains one.
    return TypeAdapter(record_type | None, config=ConfigDict(allow_inf_nan=False))
