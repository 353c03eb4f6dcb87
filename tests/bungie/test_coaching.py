"""`playwise coach --game destiny2`"""

import json
import zipfile

import polars as pl
import pytest

import playwise
from benchmarks.destiny_json import items
from playwise import PlaywiseError
from playwise.api.coach import coach
from playwise.coaching.wording import paper_tables
from playwise.sources.bungie.manifest import CLASSES, load_manifest
from tests.bungie.handmade import entry, report

QUICK = {"coach.clusters.count": {"weapons": 3, "style": 3}, "coach.clusters.restarts": 1}
PULSE, SHOTGUN = 3_000_000_020, 3_000_002_010
WEAPON_NAMES = {item["displayProperties"]["name"] for item in items().values()}
WEAPONS_V1 = """{"format": "playwise-destiny2-weapons", "version": 1, "source": "/content/items-1.json",
"weapons": {"3000000020": {"name": "Cached Pulse", "class": "Pulse Rifle", "slot": "kinetic"}}}"""


@pytest.fixture
def duo(tmp_path):
    """Two matches, the later one first. Player 1 has 20 kills, and has changed their name."""
    others = [entry(2), entry(3, team=19, standing=1), entry(4, team=19, standing=1)]
    later = entry(1, kills=12, weapons={PULSE: 6, 99: 3}, grenade=1, name="<b>New</b>")
    earlier = entry(1, kills=8, weapons={PULSE: 2, SHOTGUN: 4}, grenade=2, name="Old")
    both = [
        report([later, *others], id=1, day=9, modes=(5, 84)),
        report([earlier, *others], id=2, modes=(5, 10, 73)),
    ]
    (tmp_path / "duo").mkdir()
    (tmp_path / "duo" / "reports.json").write_text(json.dumps(both))
    (tmp_path / "items.json").write_text(json.dumps(items()))
    return tmp_path / "duo"


def traits(path, **options):
    result = coach(path, game="destiny2", team="1", settings={"coach.min_matches": 2}, **options)
    return {trait.label: trait.value for trait in result.cards["1"].traits}, result


def test_the_three_profiles_by_hand(duo):
    own, result = traits(duo, weapons=duo.parent / "items.json", out=duo.parent / "page.html")
    assert own == {
        "class": "Warlock",
        "Pulse Rifle": 8 / 20,
        "Shotgun": 4 / 20,
        "grenade kills": 3 / 20,
        "assists": 2,
        "kinetic": "Simulated Pulse Rifle K1",
        "power": "Simulated Shotgun P1",
    }
    assert result.summary["unknown weapons"] == 1
    assert result.name_of("1") == "<b>New</b>#0001"
    assert "<b>New" not in (duo.parent / "page.html").read_text()


def test_without_a_manifest_class_and_style_still_work(duo, caplog):
    own, result = traits(duo)
    assert result.summary["weapons left out without a manifest"] == 3
    assert own == {"class": "Warlock", "grenade kills": 3 / 20, "assists": 2}
    assert "playwise bungie fetch --out DIR" in caplog.text


def test_a_cache_of_version_1_is_found_with_the_reports(duo):
    (duo / "weapons.json").write_text(WEAPONS_V1)
    with zipfile.ZipFile(duo.parent / "duo.zip", "w") as archive:
        for file in duo.iterdir():
            archive.write(file, f"duo/{file.name}")
    for path in (duo, duo / "reports.json", duo.parent / "duo.zip"):
        assert traits(path)[0]["kinetic"] == "Cached Pulse"


def test_weapons_as_a_table(duo):
    (duo / "mine.csv").write_text(f"weapon,name,class,slot\n{PULSE},Mine,Pulse Rifle,kinetic\n")
    own, result = traits(duo, weapons=duo / "mine.csv")
    assert own["kinetic"] == "Mine"
    assert not [reason for reason in result.summary if "skipped" in reason]


def test_the_manifest_is_reduced_to_its_weapons(on_disk, tmp_path):
    manifest = load_manifest(on_disk / "items.json")
    assert len(manifest.weapons) == len(items()) - 1
    manifest.save(tmp_path / "weapons.json")
    assert load_manifest(tmp_path / "weapons.json") == manifest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(items())[:-300], "is cut off"),
        (json.dumps(items())[:-1], "is cut off"),
        ("[]", "not Bungie's manifest"),
        (json.dumps(report()), "holds no weapons"),
        (WEAPONS_V1.replace('"version": 1', '"version": 2'), "newer Playwise"),
    ],
    ids=range(5),
)
def test_a_bad_manifest(duo, text, message):
    (duo.parent / "items.json").write_text(text)
    with pytest.raises(PlaywiseError, match=message):
        traits(duo, weapons=duo.parent / "items.json")


@pytest.mark.parametrize(
    ("modes", "kept"),
    [(84, 1), ("trials-of-osiris", 1), ("control", 1), ("73", 1), ([10, "Trials"], 2), ("10, 84", 2), (5, 2)],
)
def test_modes_by_name_or_number(duo, modes, kept):
    result = coach(duo, game="destiny2", team="1", settings={"coach.modes": modes})
    assert (result.matches, result.teams[0].matches) == (2, kept)


@pytest.mark.parametrize(
    ("mode", "message"),
    [("contrl", 'Did you mean "Control"'), ("rumble", "free-for-all"), ("19", "Trials of Osiris (1)")],
)
def test_a_mode_that_cannot_be_coached(cli, duo, mode, message):
    run = cli("coach", duo, "--game", "destiny2", "--mode", mode)
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize("name", ["Player2#0002", "player2#2", "Player2", "Old#0001"])
def test_a_team_is_found_by_a_bungie_name_without_naming_the_game(cli, duo, name):
    assert cli("coach", duo, "--team", name, "--format", "json").json()["teams"][0]["players"] == ["1", "2"]


def test_a_written_game_file_still_reads_reports(duo):
    first = coach(duo, game="destiny2", team="1", write_game=duo.parent / "game.toml")
    assert coach(duo, game=duo.parent / "game.toml", team="1").to_dict() == first.to_dict()


def test_a_frame_is_refused():
    with pytest.raises(PlaywiseError, match="not from data frames"):
        coach(pl.DataFrame({"a": [1]}), game="destiny2")


def test_planted_teams_get_the_papers_two_tables(season, on_disk):
    result = coach(on_disk, game="destiny2", weapons=on_disk / "items.json", method="paper", settings=QUICK)
    assert {frozenset(team.players) for team in result.teams} == season.rosters()
    tables = next(own for team in result.teams if len(own := paper_tables(result, team)) == 2)
    assert sorted(row["slot"] for row in tables["Loadout"]) == sorted(["kinetic", "energy", "power"] * 4)
    assert {row[column] for row in tables["Loadout"] for column in ("current", "recommended")} <= WEAPON_NAMES
    styles = ["ability kills", "grenade kills", "melee kills", "super kills", "assists"]
    assert [list(row)[2:] for row in tables["Play style"]] == [styles] * 4


def test_a_favourite_weapon_is_not_faulted_for_being_rarer_among_opponents(on_disk, season):
    settings = QUICK | {"coach.min_matches": 1000}
    roster = sorted(min(season.rosters(), key=sorted))
    result = coach(on_disk, game="destiny2", weapons=on_disk / "items.json", roster=roster, settings=settings)
    against = [item for item in result.teams[0].comparisons if item.against == "opponents"]
    weapons = [item for item in against if item.feature in WEAPON_NAMES | set(CLASSES.values())]
    assert weapons
    assert all(item.value <= item.other for item in weapons)


def test_classes_and_weapons_have_odds_drafts_and_balance(on_disk, season, caplog):
    given = {"game": "destiny2", "weapons": on_disk / "items.json"}
    rows = playwise.balance(on_disk, **given)
    assert rows["feature"].unique(maintain_order=True).to_list() == ["class", "energy", "kinetic", "power"]
    ours, *others = sorted(map(sorted, season.rosters()))
    theirs = next(roster for roster in others if not set(roster) & set(ours))
    picks = playwise.draft(on_disk, player=ours[0], feature="kinetic", **given)
    assert set(picks["choice"]) <= WEAPON_NAMES
    assert "Weapons are known only through their kills" in caplog.text

    sides = pl.DataFrame({"team": [*"aaaabbbb"], "player_id": ours + theirs})
    upcoming = pl.concat(
        sides.with_columns(match_id=pl.lit(name), kinetic=pl.when(pl.col("team") == "a").then(pl.lit(name)))
        for name in picks["choice"][[0, -1]]
    )
    best, worst = playwise.odds(on_disk, upcoming, **given).filter(team="a")["p_win"]
    assert best > worst
    player = coach(on_disk, player=ours[0], **given).player
    assert player.role in ("Titan", "Hunter", "Warlock")
    assert "known only through their kills" in player.note
