"""A log, a catalog, a match table and a table of players each read the same however they were saved."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest
import xlsxwriter

from playwise.sources.matches.reader import read_matches
from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.catalog import read_catalog
from playwise.sources.tables.experiments import read_player_table
from playwise.sources.tables.plays import read_plays

MARCH, APRIL = datetime(2025, 3, 14, 21, 30, tzinfo=UTC), datetime(2025, 4, 3, 9, 0, tzinfo=UTC)
TABLES = {
    "log": [
        ("player_id", "quest_id", "time", "won", "gold", "share", "took"),
        ("007", "château", MARCH, True, 1234.5, 0.125, 83),
        ("Zoë", "a;b,c|d", APRIL, False, 20.0, 0.5, 3723),
    ],
    "catalog": [
        ("quest_id", "name", "available_from", "available", "difficulty", "share", "repeat_after"),
        ("007", "château", MARCH, True, 1234.5, 0.125, 83),
        ("Zoë", "a;b,c|d", APRIL, False, 20.0, 0.5, 3723),
    ],
    "matches": [
        ("match_id", "team", "player_id", "time", "win", "damage", "share", "took"),
        ("007", "red", "Zoë", MARCH, True, 1234.5, 0.125, 83),
        ("08", "blue", "a;b,c|d", APRIL, False, 20.0, 0.5, 3723),
    ],
    "players": [
        ("player_id", "arm", "stayed", "gold", "share", "took"),
        ("007", "château", True, 1234.5, 0.125, 83),
        ("Zoë", "a;b,c|d", False, 20.0, 0.5, 3723),
    ],
}


def read(kind, path, options):
    if kind == "log":
        frame = read_plays(path, options).frame
        won = frame["outcome"] == "complete"
        return frame.select("player_id", "quest_id", "time", won, "^extra:.*$").rows()
    if kind == "catalog":
        return read_catalog(path, options).select(*TABLES[kind][0][:5], "^feature:.*$", "repeat_after").rows()
    if kind == "matches":
        return read_matches(path, None, options)[0].matches.rename(str.lower).select(TABLES[kind][0]).rows()
    return read_player_table(path, TABLES[kind][0][2:], options)[0].drop("experiment_id", "exposed_at").rows()


def text(rows, separator=",", end="\n", **options):
    csv.writer(out := io.StringIO(), delimiter=separator, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


def spelled(rows, kind, spell):
    return [[spell(cell) if type(cell) is kind else cell for cell in row] for row in rows]


def workbook(rows):
    with xlsxwriter.Workbook(
        out := io.BytesIO(), {"remove_timezone": True, "default_date_format": "d/m/yy"}
    ) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return out.getvalue()


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


FORMS = {
    "tabs in UTF-16": lambda rows: text(rows, "\t", "\r\n").encode("utf-16"),
    "bars with a mark": lambda rows: text(rows, "|").encode("utf-8-sig"),
    "German Excel": lambda rows: text(
        spelled(spelled(rows, float, european), datetime, "{:%d.%m.%Y %H:%M}".format), ";", "\r\n"
    ).encode("cp1252"),
    "US Excel": lambda rows: text(
        spelled(spelled(rows, float, "{:,}".format), datetime, "{:%m/%d/%Y %I:%M %p}".format), end="\r"
    ),
    "percent and clocks": lambda rows: text(spelled(spelled(rows, float, "{:.1%}".format), int, clock)),
    "epochs and words": lambda rows: text(
        spelled(
            spelled(rows, datetime, lambda t: int(t.timestamp()) * 10**9), bool, ["No", "YES"].__getitem__
        )
    ),
    "laid out": lambda rows: (
        "Spring\n# by hand\n\n" + text([rows[0], rows[1], [], [n.upper() for n in rows[0]], rows[2]])
    ),
    "capitals and spaces": lambda rows: text(
        spelled([[n.upper() for n in rows[0]], *rows[1:]], str, " {} ".format)
    ),
    "single quotes": lambda rows: text(rows, quotechar="'", quoting=csv.QUOTE_ALL),
    "a line per cell": lambda rows: text([line] for line in text(rows).splitlines()),
    "workbook": lambda rows: workbook([["Spring"], [], *rows]),
    "workbook of lines": lambda rows: workbook([line] for line in text(rows).splitlines()),
    "JSON objects": lambda rows: json.dumps(
        [dict(zip(rows[0], r, strict=True)) for r in rows[1:]], default=str
    ),
    "JSON arrays": lambda rows: json.dumps(rows, default=str),
    "JSON split": lambda rows: json.dumps(
        {"columns": rows[0], "index": [0, 1], "data": rows[1:]}, default=str
    ),
    "no header": lambda rows: text(rows[1:]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TABLES)
def test_every_form_of_every_table(file, kind, form):
    rows = TABLES[kind]
    options = ReadOptions(settings=InputSettings(header=rows[0] if form == "no header" else ()))
    assert read(kind, file(FORMS[form](rows)), options) == rows[1:]


def test_a_catalog_keyed_by_quest(file):
    path = file(
        json.dumps({"cave": {"name": "Cave", "npc_id": "n1"}, "well": {"name": "Well", "npc_id": "n2"}})
    )
    assert read_catalog(path, ReadOptions()).select("quest_id", "name").rows() == [
        ("cave", "Cave"),
        ("well", "Well"),
    ]


def test_a_stray_capital_makes_no_new_side_or_arm(file):
    path = file("match_id,team,player_id,win,arm,gold\n1,red,a,1,old,1\n1,Red,b,1,Old,1\n2,red,c,0,old,1\n")
    assert set(read_matches(path, None, ReadOptions())[0].matches["team"]) == {"red"}
    assert set(read_player_table(path, ["gold"], ReadOptions())[0]["arm"]) == {"old"}


@pytest.mark.parametrize("save", [workbook, json.dumps])
def test_text_with_commas_does_not_turn_a_typed_number_into_thousands(file, refusal, save):
    path = file(save([("player", "quest", "gold"), ("a", "q", 1.234), ("a", "q", "2,5")]))
    assert "input.decimal" in refusal(read_plays, path, ReadOptions())
    options = ReadOptions(settings=InputSettings(decimal="point"))
    assert read_plays(path, options).frame["extra:gold"].to_list() == [1.234, 2.5]


def test_two_required_quests_are_no_decimal_comma(file):
    path = file('quest_id,difficulty,requires\n1,1.125,\n3,2,"1,2"\n')
    assert read_catalog(path, ReadOptions())["difficulty"].to_list() == [1.125, 2]


def test_a_workbook_duration_of_many_days(file):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["quest_id", "a", "b", "c"])
        sheet.write_column(0, 1, ["repeat_after", 1.5, 40, 70], book.add_format({"num_format": "[h]:mm:ss"}))
    days = read_catalog(file(out.getvalue()), ReadOptions())["repeat_after"] / 86_400
    assert days.to_list() == pytest.approx([1.5, 40, 70])
