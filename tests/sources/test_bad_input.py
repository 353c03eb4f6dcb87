"""Each way for a file to be wrong has its message, and no row goes missing without a count."""

import gzip
import io

import pytest
import xlsxwriter

from playwise.sources.io import limits
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays

TOP = "player,quest,time,outcome,damage\n"
GOOD = "a,q,2025-01-01 10:00:00,won,5\n"
BAD_ROWS = {
    "b,q,2025-01-01 10:00:00,tied,5\n": ("unknown outcome", "--set outcomes.tied=fail"),
    "b,q,,e\u0301gal,5\n": ("unknown outcome", "--set outcomes.égal=fail"),
    "b,q,yesterday,won,5\n": ("unreadable time", 'time "yesterday" is not a time'),
    "b,q,2025-01-01 10:00:00,won,inf\n": ("infinite damage", "damage is infinite"),
    ",q,2025-01-01 10:00:00,won,5\n": ("missing player_id", "player_id is blank"),
    "b,,2025-01-01 10:00:00,won,5\n": ("missing quest_id", "quest_id is blank"),
    "b,q,2025-01-01 10:00:00,won,5,6\n": ("malformed row", "more cells than the header"),
    "b,q,2025-01-01 10:00:00,won,5,6,7,8\n": ("malformed row", "more cells than the header"),
    'b,"q,2025-01-01 10:00:00,won,5\n': ("malformed row", "quotation mark"),
}


@pytest.mark.parametrize("row", BAD_ROWS)
def test_a_bad_row_stops_the_run_or_is_counted(file, refusal, caplog, row):
    reason, words = BAD_ROWS[row]
    path = file("A title\n" + TOP + 'a,"two\nlines",,won,5\n\n' + row + GOOD)
    message = refusal(read_plays, path, ReadOptions())
    assert message.startswith(f"{path}, row 6: ")
    assert words in message
    assert "--skip-bad-rows" in message
    plays = read_plays(path, ReadOptions(skip_bad_rows=True))
    assert (plays.frame["player_id"].to_list(), plays.skipped) == (["a", "a"], {reason: 1})
    assert f"{reason}: 1" in caplog.text


def test_the_first_bad_row_is_named_and_each_counts_once(file, refusal):
    path = file(TOP + "b,q,,won,inf\n,q,soon,tied,5\n" + GOOD)
    assert "row 2: damage is infinite. It is the first of 2 bad rows" in refusal(
        read_plays, path, ReadOptions()
    )
    assert sum(read_plays(path, ReadOptions(skip_bad_rows=True)).skipped.values()) == 2


@pytest.mark.parametrize("row", ["b,q,,won,5,6\n", ",,,,5\n"])
def test_reading_few_columns_overlooks_no_bad_row(file, refusal, row):
    assert "row 3" in refusal(read_plays, file(TOP + GOOD + row + GOOD), ReadOptions(), others=False)


def test_a_stray_quotation_mark_is_text(file):
    path = file('player,quest\na,the 5" gun\nb,q\nc,the 6" gun\n')
    assert read_plays(path, ReadOptions()).frame["quest_id"].to_list() == ['the 5" gun', "q", 'the 6" gun']


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("\ufeff\n \n", "is empty"),
        (TOP, "has no rows"),
        (TOP + ",,,,\n", "has no rows"),
        ("[]", "has no rows"),
        ("player,score\na,1\n", "needs a column for quest_id, and none of these is one: player, score"),
        ("a,q\nb,q\n", "input.header"),
        ("player_id,user_id,quest\na,b,q\n", '"player_id" and "user_id" could both be player_id'),
        ("player,quest,quest\na,b,q\n", "could both be quest_id"),
        (TOP + GOOD + GOOD + "b,q", "row 4: the file ends in the middle"),
        ('{"player": "a", "quest": "q"}\n\n{"player": "a", "que\n', "row 3: not a valid JSON object"),
        ('[{"player": "a", "quest": "q"},\n{"player": }]', "row 2: not valid JSON"),
        ('[{"player": "a", "quest": "q"},', "not closed"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\3\4 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "damaged"),
        (gzip.compress((TOP + GOOD).encode())[:-9], "damaged"),
        (bytes(range(256)), "not a table"),
        ("<html><table><tr><td>player</td></tr></table></html>", "not a table"),
    ],
)
def test_bad_files(file, refusal, content, words):
    message = refusal(read_plays, file(content), ReadOptions())
    assert "plays.csv" in message
    assert words in message


def test_missing_files(file, refusal, tmp_path):
    assert "holds no table" in refusal(read_plays, tmp_path, ReadOptions())
    assert "No file" in refusal(read_plays, [], ReadOptions())
    assert f"Did you mean {file(TOP)}?" in refusal(read_plays, tmp_path / "play.csv", ReadOptions())


def test_nothing_left(file, refusal):
    path = file(TOP + "b,q,,tied,5\n")
    assert "unknown outcome: 1" in refusal(read_plays, path, ReadOptions(skip_bad_rows=True))


def test_typos_in_map(file, refusal):
    path = file(TOP + GOOD)
    assert '"player_id"?' in refusal(read_plays, path, ReadOptions(columns={"playr_id": "player"}))
    for sources in (path, [path, path]):
        assert '"damage"?' in refusal(read_plays, sources, ReadOptions(columns={"player_level": "damag"}))


def test_limits(file, refusal, monkeypatch):
    def message(content):
        return refusal(read_plays, file(content), ReadOptions())

    assert "row 3: the line is longer" in message(TOP + GOOD + "x" * (limits.LINE_BYTES + 1))
    assert "more than 2,000 columns" in message("player,quest" + ",x" * 2000 + "\na,q\n")
    for depth in (40, 100_000):
        assert "nested more than" in message('{"a":' * depth + "1" + "}" * depth)
    for cell, words in (
        ("XFD1048576", "reaches to XFD1048576"),
        ("Z1048576", "reaches"),
        ("XFD9", "2,000 columns"),
    ):
        with xlsxwriter.Workbook(far := io.BytesIO()) as book:
            book.add_worksheet().write(cell, 1)
        assert words in message(far.getvalue())
    assert "row 2: 49,000,000 attempts" in message("player,quest,attempts,successes\na,q,49000000,1\n")
    assert "add up to" in message("player,quest,attempts,successes\n" + "a,q,100000,1\n" * 501)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert "unpacks to more than" in message(far.getvalue())
    assert "unpacks to more than" in message(gzip.compress((TOP + GOOD * 100).encode()))


def test_another_fields_column_is_not_suggested_for_a_missing_one(file, refusal):
    assert "--map player_id=COLUMN" in refusal(read_plays, file("quest,player_level\nq,3\n"), ReadOptions())
