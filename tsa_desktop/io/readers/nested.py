"""Access nested JSON values of unknown shape, and flatten them into table cells."""

import json
import re
from typing import Any

from tsa_desktop.io import sources
from tsa_desktop.io.tables import format_cell_value

JsonObject = dict[str, Any]

_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def get_object(record: JsonObject, key: str) -> JsonObject:
    """Return `record[key]` if it is an object, or else an empty dict."""
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def list_objects(value: object) -> list[JsonObject]:
    """Return the objects in `value`, which may be a list or a single value."""
    return [
        element
        for element in (value if isinstance(value, list) else [value])
        if isinstance(element, dict)
    ]


def flatten_record(record: JsonObject, prefix: str = "", depth: int = 0) -> dict[str, str]:
    """Flatten `record` into text cells: {"user": {"name": "Ana"}} has the column "user.name".

    Raises RecursionError if `record` is nested too deeply.
    """
    if depth > sources.MAX_NESTING_DEPTH:
        raise RecursionError
    cells: dict[str, str] = {}
    for key, value in record.items():
        name = _replace_surrogates(prefix + key)
        if isinstance(value, dict):
            # MongoDB wraps ids and dates, as in {"$numberLong": "1"}.
            if len(value) == 1 and (wrapper_key := next(iter(value))).startswith("$"):
                cells |= flatten_record({name: value[wrapper_key]}, "", depth + 1)
            else:
                cells |= flatten_record(value, f"{name}.", depth + 1)
        elif not isinstance(value, list):
            cells[name] = _replace_surrogates(format_cell_value(value))
        elif len(value) == 1 and not isinstance(value[0], dict | list):
            cells[name] = _replace_surrogates(format_cell_value(value[0]))
        else:
            cells[name] = _replace_surrogates(
                json.dumps(value, ensure_ascii=False, default=str) if value else ""
            )
    return cells


def _replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which result from truncating an emoji and cannot be stored."""
    return text if text.isascii() else _SURROGATE_PATTERN.sub("\ufffd", text)
