"""Rows that are no data are left out, with a word where they might have been data; and data never is."""

import pytest

from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.catalog import read_catalog
from playwise.sources.tables.plays import read_plays

TOP, CAVE, WELL = "quest_id,name,reward\n", "cave,Cave,10\n", "well,Well,30\n"
QUESTS = [("cave", "Cave", 10), ("well", "Well", 30)]


def quests(path, **settings):
    catalog = read_catalog(path, ReadOptions(settings=InputSettings(**settings)))
    return catalog.select("quest_id", "name", "^feature:.*$").rows()


@pytest.mark.parametrize(
    "text",
    [
        TOP + CAVE + TOP.upper() + WELL,
        TOP + CAVE + "Quest ID,Name,Reward\n" + WELL,
        TOP + "--------,----,------\n" + CAVE + WELL,
        "| quest_id | name | reward |\n|---|:---|---:|\n| cave | Cave | 10 |\n| well | Well | 30 |\n",
        TOP + CAVE + WELL + ",,\n" * 20_000,
        "name,quest_id,reward\nCave,cave,10\n# checked by Ann, in May\nWell,well,30\n",
    ],
    ids=lambda text: text[21:50],
)
def test_plain_layout_needs_no_warning(file, caplog, text):
    assert quests(file(text)) == QUESTS
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("text", "row", "taken_for"),
    [
        (TOP + ",,(gold)\n" + CAVE + WELL, 2, "units"),
        (TOP + "Grand total,,40\n" + CAVE + WELL, 2, "totals"),
        (TOP + CAVE + WELL + "Total,,$40\nAverage,,20\n", 4, "totals"),
        (TOP + CAVE + WELL + "Total,,40\n\nExported in May\n", 6, "a title or a footnote"),
        (TOP + CAVE + WELL + "\nSource: the design team\n" + ",,\n" * 30, 5, "a title or a footnote"),
        (TOP + CAVE + WELL + "(2 rows)\n", 4, "a title or a footnote"),
        ("Act 1\n" + TOP + CAVE + "\nAct 2\n" + TOP + WELL, 5, "a title or a footnote"),
        (TOP + CAVE + "#todo\n" + WELL, 3, "a comment"),
    ],
)
def test_what_is_told_by_its_looks_is_named(file, caplog, text, row, taken_for):
    assert quests(file(text)) == QUESTS
    assert [line for line in caplog.messages if f"row {row}: " in line and f"taken for {taken_for}," in line]


@pytest.mark.parametrize(
    "row", ["#1,,", "The Old Mill,,", "total,Grand Total,5", "name,,", "[boss],[Boss],5"]
)
def test_odd_quests_are_kept(file, row):
    assert [len(quests(file(text))) for text in (TOP + CAVE + row + "\n", TOP + row + "\n" + CAVE)] == [2, 2]


def test_a_player_may_be_called_total(file):
    frame = read_plays(file("player_id,quest_id,gold\nAnn,1,5\nTotal,2,\n"), ReadOptions()).frame
    assert frame["player_id"].to_list() == ["Ann", "Total"]


def test_a_second_header_in_another_order_is_refused(file, refusal):
    assert "row 3: a second header" in refusal(
        quests, file(TOP + CAVE + "name,quest_id,reward\nWell,well,30\n")
    )


def test_values_that_look_like_names_are_no_header(file):
    options = ReadOptions(settings=InputSettings(header="player_id,quest_id,outcome"))
    frame = read_plays(file("a,puzzle,complete\nb,cave,complete\nc,puzzle,lost\n"), options).frame
    assert frame["player_id"].to_list() == ["a", "b", "c"]


def test_only_the_first_columns_need_names(file):
    assert quests(file(CAVE + WELL), header="quest_id,name") == QUESTS


def test_a_long_cell_on_the_slow_path(file):
    assert quests(file(f'{TOP}cave, "{"x" * 200_000}",10\n')) == [("cave", "x" * 200_000, 10)]


def test_old_mac_rows_appended_to_a_long_file(file):
    path = file("player,quest\n" + "a,q\n" * 70_000 + "b,q\rc,q\r")
    assert read_plays(path, ReadOptions()).frame["player_id"].tail(3).to_list() == ["a", "b", "c"]
