"""Date parsing."""

import pytest

from tsa_desktop.domain.imports import DateOrder
from tsa_desktop.text.dates import normalize_date

EXPECTED_UTC = "2020-07-31T14:05:00+00:00"
DATE_CASES = {
    "2020-07-31": "2020-07-31",
    "2020/7/31": "2020-07-31",
    "20200731": "2020-07-31",
    "31.07.20": "2020-07-31",
    "July 31st, 2020": "2020-07-31",
    "31-Jul-2020": "2020-07-31",
    "44043": "2020-07-31",
    "2020-07-31 14:05": "2020-07-31T14:05:00",
    "31/7/2020 2:05 PM": "2020-07-31T14:05:00",
    "2:05 PM · Jul 31, 2020": "2020-07-31T14:05:00",
    "2020-07-31T14:05:00.000Z": EXPECTED_UTC,
    "2020-07-31 16:05 +0200": EXPECTED_UTC,
    "2020-07-31 14:05:00 UTC": EXPECTED_UTC,
    "2020/07/31 4:05:00 PM GMT+2": EXPECTED_UTC,
    "Fri Jul 31 14:05:00 +0000 2020": EXPECTED_UTC,
    "Fri, 31 Jul 2020 10:05:00 EDT": EXPECTED_UTC,
    "1596204300": EXPECTED_UTC,
    "1596204300000": EXPECTED_UTC,
    **dict.fromkeys(["2020", "July 2020", "Jul 31", "14:05", "2020-02-30", "market", "3 days"]),
}


@pytest.mark.parametrize(("text", "expected"), DATE_CASES.items())
def test_normalize_date_returns_iso_or_none_for_partial_date(text, expected):
    assert normalize_date(text, lambda: DateOrder.DAY) == expected
