"""Text formatting shared by the GUI, the CLI and error messages."""

from collections.abc import Container

_UNPRINTABLE_CODE_POINTS = (
    *range(9),
    *range(14, 32),
    *range(0x7F, 0x85),
    *range(0x86, 0xA0),
    0xFFFE,
    0xFFFF,
)
_BIDI_CONTROL_CODE_POINTS = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
_SANITIZE_TABLE = {
    **dict.fromkeys(
        (*_UNPRINTABLE_CODE_POINTS, *range(0xD800, 0xE000)), "\N{REPLACEMENT CHARACTER}"
    ),
    **dict.fromkeys(_BIDI_CONTROL_CODE_POINTS, ""),
}


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Format `count` with `noun`, as in "1 tweet" or "4,200 tweets".

    `plural` overrides the default plural, which appends "s".
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_duration(seconds: float) -> str:
    """Format `seconds` as an approximate duration, such as "40 s", "70 min" or "3 h"."""
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    if seconds < 2 * 3600:
        return f"{round(seconds / 60)} min"
    return f"{round(seconds / 3600):,} h"


def format_interval(interval: tuple[float, float]) -> str:
    """Format the bounds of a confidence `interval`, as in "0.612 to 0.688"."""
    low, high = interval
    return f"{low:.3f} to {high:.3f}"


def make_unique_name(base_name: str, existing_names: Container[str]) -> str:
    """Return `base_name`, with the suffix "-2", "-3" and so on if it is in `existing_names`."""
    name, suffix = base_name, 1
    while name in existing_names:
        suffix += 1
        name = f"{base_name}-{suffix}"
    return name


def sanitize_text(text: str) -> str:
    """Replace unprintable characters in `text`, and remove bidirectional control characters.

    The result is safe to display and store. A right-to-left override in a name would otherwise
    display a following "45 tweets" as "steewt 54".
    """
    return text.translate(_SANITIZE_TABLE)


def format_cell(value: object) -> str:
    """Format `value` as a single-line table cell. None becomes a dash."""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "–" if value is None else " ".join(str(value).split())
