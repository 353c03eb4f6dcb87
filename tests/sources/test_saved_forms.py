"""One small log, saved in many ways, always reads the same."""

import gzip
import io
import json
import subprocess
import sys
import unicodedata
import zipfile
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.plays import read_plays
from playwise.sources.tables.reader import column_names

HEADER = ["player_id", "quest_id", "time", "outcome", "gold"]
ROWS = [
    ("007", "cave", datetime(2025, 3, 14, 9, 30, tzinfo=UTC), "complete", 1234.5),
    ("Zoë", "10", None, "fail", None),
    ("12345678901234567890", "cave", datetime(2025, 4, 3, 21, 0, tzinfo=UTC), "abandon", 0.25),
]
CLEAN = """\
player_id,quest_id,time,outcome,gold
007,cave,2025-03-14 09:30:00,complete,1234.5
Zoë,10,,fail,
12345678901234567890,cave,2025-04-03 21:00:00,abandon,0.25
"""
TOP, _, BODY = CLEAN.partition("\n")
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(record, default=str) + "\n" for record in RECORDS)


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("plays.csv", text)
    return buffer.getvalue()


def workbook(**sheets):
    options = {"remove_timezone": True, "default_date_format": "dd/mm/yyyy hh:mm"}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return buffer.getvalue()


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234,", "1.234,"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "percent": CLEAN.replace("0.25", "25%"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Plays, March and April\nExported,2025-04-04,,,\n\n" + CLEAN,
    "comments": "# player_id, quest_id and more\n" + CLEAN + "# the end\n",
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "repeated header": CLEAN.replace("Zoë", f"\ufeff{TOP}\nZoë"),
    "totals": CLEAN + "Total,,,,1234.75\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",cave", ', "cave"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("fail,", "fail"),
    "other spellings": "User ID,Level,Timestamp (UTC),RESULT,gold\n" + BODY.replace("complete", "Won"),
    "NA": CLEAN.replace(",,fail,", ",NULL,fail,?"),
    "US dates": CLEAN.replace("2025-03-14 09:30:00", "3/14/2025 9:30 AM").replace(
        "2025-04-03 21:00:00", "4/3/2025 9:00 PM"
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "JSON Lines": LINES,
    "JSON Lines with a bare long id": LINES.replace('"12345678901234567890"', "12345678901234567890"),
    "JSON array": json.dumps(RECORDS, default=str, indent=2),
    "JSON array, an item a line": "[\n" + LINES.replace("}\n{", "},\n{") + "]\n",
    "JSON envelope": json.dumps({"count": 3, "events": RECORDS}, default=str),
    "JSON columns": json.dumps(FRAME.to_dict(as_series=False), default=str),
    "JSON from pandas": pd.DataFrame(RECORDS).to_json(date_format="iso"),
    "JSON Lines with gaps": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "Parquet": parquet(FRAME),
    "workbook": workbook(Notes=[["Read me"]], Plays=[["March"], [], HEADER, *ROWS]),
}


def rows(source, options=None, **keywords):
    plays = read_plays(source, options or ReadOptions(), **keywords)
    assert plays.skipped == {}
    return plays.frame.select(*HEADER[:4], "^extra:.*$").rows()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(file, form):
    path = file(FORMS[form], "export.dat")
    assert rows(path) == ROWS
    assert rows(path, others=False) == [row[:4] for row in ROWS]


@pytest.mark.parametrize("form", ["title", "comments", "workbook", "JSON array", "Parquet"])
def test_column_names_finds_the_same_header(file, form):
    assert column_names(file(FORMS[form]), ReadOptions()) == HEADER


def test_frames():
    assert rows(FRAME) == rows(FRAME.lazy()) == ROWS
    assert rows(pd.DataFrame(RECORDS)) == rows(pd.DataFrame(RECORDS).set_index("player_id")) == ROWS


def test_a_file_without_a_header_takes_the_given_one(file):
    options = ReadOptions(settings=InputSettings(header=",".join(HEADER)))
    assert rows(file(BODY), options) == rows(file(CLEAN), options) == ROWS


def test_a_folder_of_different_files(file, tmp_path):
    file("Gold,quest,user,time,outcome\n1234.5,cave,007,1741944600,won\n", "1.csv")
    file('{"player_id": "Zoë", "quest_id": 10, "solved": false}\n', "2.jsonl")
    file(parquet(FRAME[2:]), "deeper/3.parquet")
    file("not a table", "README.txt")
    file("\0\0", "._1.csv")
    assert rows(tmp_path) == ROWS


def test_a_column_that_is_text_in_one_file_is_text_in_all(file):
    paths = [file("player,quest,room\na,q,1.50\n", "1.csv"), file("player,quest,room\nb,q,hall\n", "2.csv")]
    assert read_plays(paths, ReadOptions()).frame["extra:room"].to_list() == ["1.50", "hall"]


def test_odd_headers_and_ids(file):
    frame = read_plays(file(",player,quest,^x$,*\n0,#AB,q,1,2\n#note\n1,-N,q,,\n"), ReadOptions()).frame
    assert frame.select("player_id", "^extra:.*$").rows() == [("#AB", 0, 1, 2), ("-N", 1, None, None)]


def test_dates_and_times_in_two_columns(file):
    path = file("player,quest,Date,Time\na,q,14/03/2025,09:30\nb,q,,\n")
    assert read_plays(path, ReadOptions()).frame["time"].to_list() == [ROWS[0][2], None]


def test_another_script(file):
    names = ["Пещера дракона", "Старый замок", "Тёмный лес"]
    data = ("player,quest\n" + "".join(f"a,{name}\n" for name in names)).encode("cp1251")
    for settings in (InputSettings(), InputSettings(encoding="cp1251")):
        assert read_plays(file(data), ReadOptions(settings=settings)).frame["quest_id"].to_list() == names


def test_workbook_cells_keep_their_values(file):
    clock = datetime(1899, 12, 31, 0, 1, 23, tzinfo=UTC).time()
    path = file(workbook(A=[["player", "quest", "share", "took"], [7, "007", 0.12345678901234, clock]]))
    frame = read_plays(path, ReadOptions()).frame
    assert frame.select("player_id", "quest_id", "^extra:.*$").row(0) == ("7", "007", 0.12345678901234, 83)


def test_ambiguous_sheets_and_rounded_ids(file, refusal):
    path = file(workbook(March=[HEADER, *ROWS], April=[HEADER, ROWS[0]]))
    assert "input.sheet" in refusal(read_plays, path, ReadOptions())
    assert rows(path, ReadOptions(settings=InputSettings(sheet="April"))) == ROWS[:1]
    path = file(workbook(A=[[], HEADER[:2], ["a", "q"], [12345678901234567890, "q"]]))
    assert "row 4: player_id" in refusal(read_plays, path, ReadOptions())


def test_plain_csv_loads_no_optional_library(file):
    script = (
        "import sys; from playwise.sources import options; from playwise.sources.tables import plays;"
        "plays.read_plays(sys.argv[1], options.ReadOptions());"
        "assert not {'pandas', 'pyarrow', 'fastexcel', 'charset_normalizer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, file(CLEAN)], check=True, timeout=120)
