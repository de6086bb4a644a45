"""Dates whose components can be read in several orders."""

from contextlib import suppress
from datetime import date, timedelta
from random import Random

import pytest

from tsa_desktop import TsaError
from tsa_desktop.domain.imports import DateOrder


def build_csv(*dates):
    return "text,date\n" + "".join(
        f"tweet {index},{raw_date}\n" for index, raw_date in enumerate(dates)
    )


@pytest.mark.parametrize("dates", [("21-01-25", "21-02-13"), ("21-Jan-25", "21-Feb-13")])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"year_first": True}, ["2021-01-25", "2021-02-13"]),
        ({"day_first": True}, ["2025-01-21", "2013-02-21"]),
    ],
)
def test_ambiguous_two_digit_year_requires_option(
    project, import_content, read_tweets, tmp_path, dates, options, expected
):
    with pytest.raises(TsaError, match=rf'line 2: "{dates[0]}".*--day-first or --year-first'):
        import_content(build_csv(*dates))
    preview = project.preview_import(tmp_path / "tweets.csv")
    assert preview.date_orders == (DateOrder.DAY, DateOrder.YEAR)
    import_content(build_csv(*dates), **options)
    assert read_tweets("created_at") == expected


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (("01/02/21", "12/25/20"), "2021-01-02"),
        (("13/02/21", "1/3/21", "25/3/21"), "2021-02-13"),
        (("21-01-25 14:05", "99-12-31"), "2021-01-25T14:05:00"),
        (("21-01-25", "21-1-5"), "2021-01-25"),
        (("20-03-20",), "2020-03-20"),
        (("21-Jan-25", "3-Feb-25"), "2025-01-21"),
        (("21 January 25", "21 January 98"), "2025-01-21"),
    ],
)
def test_unambiguous_date_column_needs_no_option(import_content, read_tweets, dates, expected):
    import_content(build_csv(*dates))
    assert read_tweets("created_at")[0] == expected


def test_date_order_options_are_mutually_exclusive(import_content):
    with pytest.raises(TsaError, match="only one of"):
        import_content(build_csv("21-01-25"), day_first=True, year_first=True)


@pytest.mark.parametrize(
    "date_format", ["%y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%y-%b-%d"]
)
def test_random_dates_are_parsed_correctly_or_rejected(
    project, import_content, read_tweets, date_format
):
    rng = Random(date_format)
    for _ in range(15):
        days = [date(2006, 1, 1) + timedelta(rng.randrange(9000)) for _ in range(3)]
        with suppress(TsaError):
            import_content(build_csv(*(day.strftime(date_format) for day in days)))
        assert read_tweets("created_at") in ([], [day.isoformat() for day in days])
        if project.batches():
            project.undo_import()
