from datetime import UTC, datetime

import polars as pl
import pytest

from playwise.sources.io.csv_writer import write_csv
from playwise.sources.options import ReadOptions
from playwise.sources.tables.catalog import complete_catalog, read_catalog
from playwise.sources.tables.column_roles import Roles
from playwise.sources.tables.plays import read_plays

CATALOG = """\
ID,Title,Difficulty,Available,Available from,Min level,Requires,Repeat after,biome,reward,loot
01,Rats,easy,,2025-01-15,,,1d,cave,50,"['a', 'b']"
02,Dragon,Hard,no,,10,01;03,,sky,,[]
"""


def test_a_catalog(file):
    rats, dragon = read_catalog(file(CATALOG), ReadOptions()).to_dicts()
    assert rats == {
        "quest_id": "01",
        "name": "Rats",
        "difficulty": 1,
        "available": None,
        "available_from": datetime(2025, 1, 15, tzinfo=UTC),
        "available_until": None,
        "min_level": None,
        "requires": None,
        "repeat_after": 86_400,
        "feature:biome": "cave",
        "feature:reward": 50,
        "feature:loot": ["a", "b"],
    }
    assert [dragon[name] for name in ("difficulty", "available", "requires")] == [3, False, ["01", "03"]]


def test_a_catalog_survives_being_written_or_passed_as_a_frame(file, tmp_path):
    catalog = read_catalog(file(CATALOG), ReadOptions())
    write_csv(catalog, tmp_path / "again.csv")
    for source in (catalog, catalog.to_pandas(), tmp_path / "again.csv"):
        assert read_catalog(source, ReadOptions()).equals(catalog)


def test_one_map_serves_log_and_catalog(file, refusal):
    path = file("code,stars\nq,4\n")
    options = ReadOptions(columns={"player_id": "who", "quest_id": "code", "catalog.difficulty": "stars"})
    assert read_catalog(path, options).select("quest_id", "difficulty").row(0) == ("q", 4)
    assert "--map catalog.quest_id=" in refusal(read_catalog, path, ReadOptions())
    assert '"catalog.name"?' in refusal(read_catalog, path, ReadOptions(columns={"catalog.nam": "code"}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("quest,name\na,A\na,B\n", 'row 3: quest "a" is listed again'),
        ("quest,difficulty\na,brutal\n", 'row 2: difficulty "brutal"'),
        ("quest,repeat_after\na,-1\n", "negative"),
        ("quest,available_from,available_until\na,2025-02-01,2025-01-01\n", "is after"),
    ],
)
def test_bad_catalogs(file, refusal, text, words):
    assert words in refusal(read_catalog, file(text), ReadOptions())


def test_a_row_given_twice_counts_once(file):
    assert read_catalog(file("quest\nb\na\nb\n"), ReadOptions())["quest_id"].to_list() == ["b", "a"]


def test_the_log_completes_the_catalog(file):
    log = (
        "player,quest,rating,title,biome,tags\np,09,2,Bats,sea,x|y\np,02,3,Wyrm,hill,\np,03,,,,\np,09,2,,,\n"
    )
    plays = read_plays(file(log), ReadOptions()).frame
    roles = Roles(features=("rating", "title", "biome", "tags"))
    given = read_catalog(file(CATALOG), ReadOptions())
    catalog = complete_catalog(given, plays, roles)
    assert catalog.select("quest_id", "name", "difficulty", "feature:biome", "feature:tags").rows() == [
        ("01", "Rats", 1, "cave", None),
        ("02", "Dragon", 3, "sky", None),
        ("09", "Bats", 2, "sea", ["x", "y"]),
        ("03", None, None, None, None),
    ]
    assert catalog.select(given.columns).head(2).equals(given)
    alone = complete_catalog(None, plays, roles)
    assert alone["quest_id"].to_list() == ["09", "02", "03"]
    assert alone[:, :9].schema == given[:, :9].schema


def test_two_scales_of_difficulty_do_not_mix(file):
    plays = read_plays(pl.DataFrame({"user": "p", "quest": ["01", "09"], "rating": 800}), ReadOptions()).frame
    catalog = complete_catalog(read_catalog(file(CATALOG), ReadOptions()), plays, Roles(features=("rating",)))
    assert catalog["difficulty"].to_list() == [1, 3, None]
