"""Whatever a command writes as CSV opens with its ids as text, and reads back with the same ids."""

import csv
import io

import polars as pl
import pytest

import playwise
from playwise.sources.options import ReadOptions
from playwise.sources.tables.reader import Field, read_table

PLAYERS = ["=1+1", "@a", "+b", "-c"]
QUESTS = ["=2+2", "@q", "+r", "-s", "'=t"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formulas")
    plays = [
        (player, quest, 1741987800 + 9999 * (4 * turn + at), (at + turn) % 3 > 0, PLAYERS[at % 2])
        for turn, quest in enumerate(QUESTS)
        for at, player in enumerate(PLAYERS)
    ]
    sides = [
        (n, PLAYERS[at // 2], id, (at < 2) == (n % 3 > 0)) for n in range(10) for at, id in enumerate(PLAYERS)
    ]
    tables = {
        "plays": pl.DataFrame(plays, ["player_id", "quest_id", "time", "outcome", "arm"], orient="row"),
        "matches": pl.DataFrame(sides, ["match_id", "team", "player_id", "win"], orient="row"),
    }
    for name, table in tables.items():
        # The reader takes one apostrophe off, as from any file that Playwise wrote.
        table.with_columns(pl.col(pl.String).str.replace("^'", "''")).write_parquet(folder / name)
    playwise.fit(folder / "plays", model="popular", out=folder / "model")
    return folder


def is_formula(cell):
    try:
        float(cell)
    except ValueError:
        return cell.startswith(("=", "+", "-", "@"))
    return False


@pytest.mark.parametrize(
    ("line", "column", "ids"),
    [
        ("recommend model --all --set ranking.repeat_completed=true", "player_id", PLAYERS),
        ("predict model plays", "quest_id", QUESTS),
        ("evaluate plays --model popular --health written.csv", "quest_id", QUESTS),
        ("report plays", "arm", PLAYERS[:2]),
        ("coach matches", "team_name", PLAYERS[:2]),
    ],
)
def test_ids_stay_text(cli, folder, monkeypatch, line, column, ids):
    monkeypatch.chdir(folder)
    run = cli(*line.split(), "--format", "csv")
    assert run.code == 0, run.err
    if "written.csv" not in line:
        (folder / "written.csv").write_text(run.out, encoding="utf-8")
    text = run.out + (folder / "written.csv").read_text(encoding="utf-8-sig")
    assert [cell for row in csv.reader(io.StringIO(text)) for cell in row if is_formula(cell)] == []
    table = read_table("written.csv", [Field(column, "id", required=True)], ReadOptions(), what="table")
    assert set(table.frame[column]) == set(ids)
