"""Seeded fuzzing: what we write reads back, and no input ends in anything but a table or a message."""

import csv
import io
import json
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from playwise.config.settings import load_settings
from playwise.core.errors import PlaywiseError
from playwise.sources.io.csv_writer import csv_text, write_csv
from playwise.sources.matches.game_file import SHIPPED, load_game
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays
from playwise.sources.tables.reader import Field, read_table

IDS = st.text("aZ07é名=+-@'\",;|\t\n\r #", min_size=1, max_size=6).filter(lambda text: text == text.strip())
TIMES = st.datetimes(datetime(1980, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
PIECES = st.sampled_from(
    [
        *"019.,:-+/ %eTZ\"'[]{}\n\r\t\0#;é\u0663",
        *(
            "2025",
            "03",
            "1741987800",
            "9" * 20,
            "1e999",
            "nan",
            "Mar",
            "pm",
            "d",
            "true",
            "won",
            "2025-01-01 ",
        ),
    ]
)
KINDS = ("id", "text", "number", "duration", "time", "flag", "list")
NOISE = st.lists(PIECES, max_size=7).map("".join)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table.csv"


def test_formulas_are_written_as_text():
    frame = pl.DataFrame({"id": ["=1+1", "@a", "'=b", "007"], "change": [-1.5, None, float("nan"), 2]})
    assert csv_text(frame) == "id,change\n'=1+1,-1.5\n'@a,\n''=b,\n007,2.0\n"


@pytest.mark.parametrize(
    "ids",
    [["1.0", "2.0"], ["1.0", "1.1"], ["'1.0", "a"], ["1E+19", "'1E+19"], ["a\rb", "\uff1d1"], ["---", "# a"]],
)
def test_ids_that_look_like_something_else_read_back(path, ids):
    write_csv(pl.DataFrame({"player_id": ids, "quest_id": ids}), path)
    assert read_plays(path, ReadOptions()).frame.select("player_id", "quest_id").rows() == [
        (id, id) for id in ids
    ]


@given(st.lists(st.tuples(IDS, IDS, TIMES | st.none(), NUMBERS | st.none()), min_size=1, max_size=5))
def test_what_is_written_reads_back(path, rows):
    schema = {"a": pl.String, "b": pl.String, "time": pl.Datetime("us", "UTC"), "x": pl.Float64}
    write_csv(pl.DataFrame(rows, schema, orient="row"), path)
    fields = [Field("a", "id"), Field("b", "id"), Field("time", "time"), Field("x", "number")]
    assert read_table(path, fields, ReadOptions(), what="table").frame.rows() == rows


@given(st.lists(NOISE, min_size=1, max_size=4), st.sampled_from(",;"), st.sampled_from(KINDS))
def test_any_cell_is_read_or_counted(path, cells, separator, kind):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [("row", "x", "y"), *((1, c, c) for c in cells), (1, "", "")]
    )
    path.write_bytes(text.getvalue().encode())
    with suppress(PlaywiseError):
        fields = [Field("row", "id"), Field("x", kind)]
        table = read_table(path, fields, ReadOptions(skip_bad_rows=True), what="table")
        assert len(table.frame.rows()) + sum(table.skipped.values()) == len(cells) + 1


RECORD = {"player": "a", "quest": "q", "time": "2025-01-01 10:00:00", "outcome": "won", "gold": 1.5}
CLEAN = [
    ",".join(RECORD) + "\n" + (",".join(map(str, RECORD.values())) + "\n") * 3,
    (json.dumps(RECORD) + "\n") * 3,
    json.dumps([RECORD] * 3, indent=1),
]


EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), NOISE), max_size=3)


def damaged(text, edits):
    for place, length, noise in edits:
        at = int(place * len(text))
        text = text[:at] + noise + text[at + length :]
    return text.encode()


@given(st.sampled_from(CLEAN), EDITS, st.booleans())
def test_a_damaged_file_never_crashes(path, text, edits, skip):
    path.write_bytes(damaged(text, edits))
    with suppress(PlaywiseError):
        assert read_plays(path, ReadOptions(skip_bad_rows=skip)).frame.rows()


@given(EDITS)
def test_a_damaged_workbook_never_crashes(path, edits):
    with xlsxwriter.Workbook(clean := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([RECORD, RECORD.values(), RECORD.values()]):
            sheet.write_row(at, 0, row)
    with zipfile.ZipFile(clean) as source, zipfile.ZipFile(path, "w") as copy:
        for part in source.namelist():
            copy.writestr(part, damaged(source.read(part).decode(), edits if "sheet1" in part else ()))
    with suppress(PlaywiseError):
        assert read_plays(path, ReadOptions(skip_bad_rows=True)).frame.rows()


@given(EDITS)
def test_damaged_settings_and_game_files_never_crash(path, edits):
    path.write_bytes(
        damaged('version = 1\n[input]\ntimezone = "Europe/Paris"\n[report]\ndays = [1, 7]\n', edits)
    )
    with suppress(PlaywiseError):
        assert load_settings(path, None).version == 1
    path.write_bytes(damaged((SHIPPED / "cwl.toml").read_text(encoding="utf-8"), edits))
    with suppress(PlaywiseError):
        assert load_game(path).version == 1
