"""Parse the date formats found in data files into ISO 8601."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial

from dateutil import parser

from tsa_desktop.domain.imports import DateOrder

_NUMERIC_DATE_PATTERN = re.compile(
    r"(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d{1,2})(?:[\sT,]+(.+))?"
)
_NAMED_MONTH_DATE_PATTERN = re.compile(
    r"(\d\d?)[ ./-]*([A-Za-z]{3,9})[ ./-]*(\d\d)(?:[\sT,]+(\d\d?:.+))?"
)
_YEAR_FIRST_PATTERN = re.compile(r"(\d{4})[./-](\d{1,2})[./-](\d{1,2})(?:[\sT,]+(.+))?")
_TWITTER_DATE_PATTERN = re.compile(r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}")
_MONTH_NAME_PATTERN = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_NUMBER_PATTERN = re.compile(r"(\d+)(?:[.,]\d+)?")
_GMT_PREFIX_PATTERN = re.compile(r"(?:GMT|UTC)(?=[+-])")
_UTC_OFFSET_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4}
_UTC_OFFSET_HOURS |= {"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_MAX_DATE_LENGTH = 64
_PARSER_INFO = parser.parserinfo()


def normalize_date(text: str, get_order: Callable[[], DateOrder]) -> str | None:
    """Return `text` as an ISO 8601 date or datetime, or None if it is not a date.

    Times with a time zone are converted to UTC, and naive times are unchanged. `get_order` is
    called only for an ambiguous date, such as 01/02/2020 or 21-01-25.
    """
    try:
        parsed = _parse_date(text, get_order) if len(text) <= _MAX_DATE_LENGTH else None
        if not isinstance(parsed, datetime):
            return parsed.isoformat() if parsed else None
        return (parsed.astimezone(UTC) if parsed.tzinfo else parsed).isoformat("T", "seconds")
    except ValueError, OverflowError:
        return None


def is_date(text: str) -> bool:
    """Return whether `text` is a valid date in at least one date order."""
    return any(normalize_date(text, partial(DateOrder, order)) for order in DateOrder)


def parse_in_each_order(text: str) -> Mapping[DateOrder, date]:
    """Return the day that `text` denotes in each valid order, or nothing if it needs no order."""
    match = _NUMERIC_DATE_PATTERN.fullmatch(text) or _NAMED_MONTH_DATE_PATTERN.fullmatch(text)
    return _parse_components(*match.group(1, 2, 3)) if match else {}


def depends_on_order(days: Mapping[DateOrder, date]) -> bool:
    """Return whether a result of `parse_in_each_order` differs between orders."""
    return len({days.get(DateOrder.DAY), days.get(DateOrder.MONTH), *days.values()}) > 1


@lru_cache(maxsize=10_000)
def _parse_components(first: str, middle: str, last: str) -> Mapping[DateOrder, date]:
    """Return the date in each valid order.

    A year has two or four digits. A named month is in the middle in every order.
    """
    if middle.isdigit():
        month, month_first = middle, (last, first, middle)
    else:
        month = str(_PARSER_INFO.month(middle) or 0)
        month_first = (last, month, first)
    components = {DateOrder.DAY: (last, month, first), DateOrder.MONTH: month_first}
    if len(last) <= 2:
        components[DateOrder.YEAR] = (first, month, last)
    days = {}
    for order, (year, *month_and_day) in components.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        if len(year) > 1:
            with suppress(ValueError):
                days[order] = date(century + int(year), *map(int, month_and_day))
    return days


def _parse_date(text: str, get_order: Callable[[], DateOrder]) -> date | None:
    if text[4:5] == "-":
        try:
            return (datetime if len(text) > 10 else date).fromisoformat(text)
        except ValueError:
            pass
    if match := _YEAR_FIRST_PATTERN.fullmatch(text):
        return _combine_with_time(date(int(match[1]), int(match[2]), int(match[3])), match[4])
    if match := _NUMERIC_DATE_PATTERN.fullmatch(text) or _NAMED_MONTH_DATE_PATTERN.fullmatch(text):
        days = _parse_components(*match.group(1, 2, 3))
        day = days.get(get_order() if depends_on_order(days) else DateOrder.DAY)
        return _combine_with_time(day, match[4]) if day else None
    if match := _NUMBER_PATTERN.fullmatch(text):
        return _parse_serial_date(text.replace(",", "."), len(match[1]))
    if _TWITTER_DATE_PATTERN.fullmatch(text):
        return parsedate_to_datetime(text)
    if text[8:9] == "T" and text[:8].isdigit():
        return datetime.fromisoformat(text)
    return _parse_textual_date(text) if _MONTH_NAME_PATTERN.search(text) else None


def _parse_serial_date(number: str, digit_count: int) -> date | None:
    """Parse a spreadsheet serial date, YYYYMMDD, or a Unix time in seconds or milliseconds."""
    if digit_count == 5:
        parsed = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(number) * 86400))
        return parsed if parsed.time() != time() else parsed.date()
    if digit_count == 8:
        return date.fromisoformat(number)
    if digit_count in (10, 13):
        return datetime.fromtimestamp(int(number[:10]), UTC)
    return None


def _combine_with_time(day: date, time_text: str | None) -> date:
    return datetime.combine(day, _parse_time(time_text)) if time_text else day


@lru_cache(maxsize=100_000)
def _parse_time(text: str) -> time:
    if ":" not in text:
        raise ValueError(f"time {text!r} has no colon")
    return _parse_with_dateutil(text, datetime(2000, 1, 1)).timetz()


@lru_cache(maxsize=10_000)
def _parse_textual_date(text: str) -> date | None:
    """Parse a date with a month name, or return None if it is incomplete.

    dateutil fills in missing fields from a default, so the results for two defaults must agree.
    """
    text = text.replace("·", " ")
    parsed = _parse_with_dateutil(text, datetime(2000, 1, 1))
    if parsed != _parse_with_dateutil(text, datetime(2004, 3, 3)):
        return None
    return parsed if ":" in text else parsed.date()


def _parse_with_dateutil(text: str, default: datetime) -> datetime:
    def get_utc_offset(name: str | None, offset: int | None) -> int | None:
        hours = _UTC_OFFSET_HOURS.get(name or "")
        return offset if offset is not None or hours is None else hours * 3600

    # dateutil follows POSIX in reading "GMT+2" as two hours behind UTC, so remove the prefix.
    parsed: datetime = parser.parse(
        _GMT_PREFIX_PATTERN.sub("", text), default=default, tzinfos=get_utc_offset
    )
    return parsed
