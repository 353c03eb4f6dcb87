"""Cells to values, by kind."""

import csv
import io
from datetime import UTC, datetime

import polars as pl
import pytest

from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.reader import Field, read_table

MOMENT = datetime(2025, 3, 14, 21, 30, tzinfo=UTC)


@pytest.fixture
def read(file):
    """The values of one column, as a field of a kind or, without a kind, as an extra."""

    def values(kind, *cells, separator=",", header="value", **settings):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([("row", header), *enumerate(cells)])
        fields = [Field("row", "id")] + ([Field(header, kind)] if kind else [])
        options = ReadOptions(settings=InputSettings(**settings))
        return read_table(file(text.getvalue()), fields, options, what="table").frame[:, 1].to_list()

    return values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+11", "-3", "1e3", " 2 ", "?", "", "NaN", "#DIV/0!"], [11, -3, 1000, 2, None, None, None, None]),
        (["17.5%", "26.7 %"], [0.175, 0.267]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,234,567", "1 234", "1'234", "12,34,567"], [1234567, 1234, 1234, 1234567]),
        (["$1,200.50", "(3.50)", "\u22124"], [1200.5, -3.5, -4]),
        (["(3)", "3-", "\u20133", "1,200.5-"], [-3, -3, -3, -1200.5]),
        (["1:23", "1:02:03", "0:01.5", "2 days 00:00:01"], [83, 3723, 1.5, 172_801]),
    ],
)
def test_numbers(read, cells, expected):
    assert read("number", *cells) == read(None, *cells) == expected


def test_a_unit_that_the_header_names(read):
    assert read(None, "417 s", "5s", header="duration (s)") == [417, 5]
    assert read(None, "5m", "2m", header="prize") == ["5m", "2m"]


def test_spans_under_a_header_of_time(read):
    assert read(None, "1m 23s", "45s", "PT1H2M3S", "7", header="play time") == [83, 45, 3723, 7]


def test_years_of_two_digits_that_come_first(read):
    assert read("time", "25-03-14 21:30", "25-03-15 21:30")[0] == MOMENT
    assert read("time", "14-03-25 21:30", "15-03-25 21:30")[0] == MOMENT


def test_months_that_start_alike(read):
    assert [time.month for time in read("time", "1 juin 2025", "1 juil. 2025", "1 août 2025")] == [6, 7, 8]


def test_an_ambiguous_number_names_its_setting(read, refusal):
    message = refusal(read, "number", "5", "1,234")
    assert 'row 3: value "1,234" could be 1234 or 1.234' in message
    assert "input.decimal" in refusal(read, "number", "1.234", separator=";")
    assert read("number", "1,234", decimal="point") == read("number", "1.234", decimal="comma") == [1234]


def test_a_late_odd_cell_leaves_the_fast_path(read):
    assert read(None, *["1.5"] * 600, "?", "2%")[-3:] == [1.5, None, 0.02]
    assert read("time", *["2025-03-14T21:30:00Z"] * 600, "14 March 2025 21:30")[-2:] == [MOMENT] * 2


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-14T21:30:00Z", "2025-03-14 21:30:00 UTC", "2025-03-14T21:30:00.000Z", "2025-03-14 21:30"),
        *("2025-03-14T23:30:00+02:00", "2025-03-14 16:00:00-0530", "2025-03-14 22:30:00+01"),
        *("2025/03/14 21:30:00", "14.03.2025 21:30", "14/03/25 21:30", "03/14/2025 9:30:00 PM"),
        *("14-Mar-25 21:30", "March 14th, 2025 at 9:30 pm", "Fri, 14 Mar 2025 21:30:00 GMT"),
        *("Fri Mar 14 2025 22:30:00 GMT+0100 (Central European Time)", "Fri Mar 14 21:30:00 UTC 2025"),
        *("2025-03-14 14:30:00 PDT", "20250314T213000Z", "20250314213000", "45730.8958333333"),
        *("1741987800", "1741987800.0", "1741987800000", "1741987800000000", "1741987800000000000"),
        *("1,741,987,800", "638775846000000000", "/Date(1741987800000)/", "202503142130"),
        *("14. März 2025 21:30", "14 de marzo de 2025 9:30 p. m.", "2025年3月14日 21:30"),
        *("2025-03-14 22:30:00 Europe/Paris", "2025-03-14 17:30 America/New_York"),
    ],
)
def test_times(read, cell):
    assert read("time", cell, "") == [MOMENT, None]


def test_dates_and_epochs_of_mixed_units(read):
    midnight = datetime(2025, 3, 14, tzinfo=UTC)
    assert read("time", "2025-03-14") == read("time", "20250314") == read("time", "45730") == [midnight]
    assert read("time", "1741987800", "1741987800000") == [MOMENT] * 2


@pytest.mark.parametrize(
    "cell",
    [
        "soon",
        "2025-03-14 21:30 Mars/Base",
        "2025-02-30",
        "2025-03-14 25:00:00",
        "2025-03-14 21:30 IST",
        "1.74199E+09",
        "0",
        "-1",
    ],
)
def test_what_is_no_time(read, refusal, cell):
    assert f'row 4: value "{cell}" is not a time' in refusal(read, "time", "1741987800", "1741987801", cell)


def test_day_and_month(read, refusal):
    april, march = datetime(2025, 4, 3, tzinfo=UTC), datetime(2025, 3, 4, tzinfo=UTC)
    assert read("time", "03/04/2025", "13/04/2025")[0] == read("time", "03.04.2025")[0] == april
    assert read("time", "03/04/2025", "04/13/2025")[0] == march
    assert read("time", "03/04/2025", date_order="dmy") == [april]
    assert "input.date_order" in refusal(read, "time", "03/04/2025", "05/04/2025")


def test_the_zone_setting_moves_only_times_without_a_zone(read):
    cells = ["2025-03-14 22:30:00", "2025-03-14T21:30:00Z", "14.03.2025 22:30", "1741987800"]
    assert read("time", *cells, timezone="Europe/Paris") == [MOMENT] * 4
    assert read("time", cells[1], timezone="Europe/Paris") == [MOMENT]


def test_flags(read, refusal):
    assert read("flag", "TRUE", "no", "1", "0.0", "W", "L", "Won", "") == [*[True, False] * 3, True, None]
    assert "neither true nor false" in refusal(read, "flag", "yes", "maybe")
    assert read(None, "TRUE", "false", "NA") == [True, False, None]


def test_durations_and_lists(read):
    assert read("duration", "1d", "12h", "0", "1h 30m", "90", "never") == [86400, 43200, 0, 5400, 90, None]
    assert read("list", "a;b", "['a', 'b']", '["a","b"]', "a, b", "[]", "") == [*[["a", "b"]] * 4, [], None]


def test_ids_stay_as_written(read, refusal):
    ids = ["007", "7", "1.10", "1e5", "NA", "null", "#1", "a b", "12345678901234567890"]
    assert read("id", *ids) == ids
    assert read("id", "7.0", "", "12.0") == ["7", None, "12"]
    assert read("id", '="007"') == ["007"]
    assert "lost digits" in refusal(read, "id", "1.23457E+19")


def test_typed_ids_become_text():
    frame = pl.DataFrame({"a": pl.Series([2**64 - 1], dtype=pl.UInt64), "b": [7.0], "c": [{"d": 1}]})
    table = read_table(frame, [Field(name, "id") for name in ("a", "b", "c.d")], ReadOptions(), what="table")
    assert table.frame.row(0) == ("18446744073709551615", "7", "1")


def test_extras_that_are_text(read, caplog):
    assert read(None, "007", "12") == ["007", "12"]
    assert read(None, "1.10", "1.1", header="app version") == ["1.10", "1.1"]
    assert read(None, "Hardpoint", "HARDPOINT", "Hardpoint") == ["Hardpoint"] * 3
    assert read(None, *"12345", "about 6")[-1] == "about 6"
    assert 'row 7: "about 6" is not a number' in caplog.text
