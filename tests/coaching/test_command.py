"""`playwise coach`: its formats, its page and its demo."""

import io
import re

import polars as pl
import pytest

from playwise.coaching.data.teams import team_id
from playwise.core.progress import silent
from playwise.reports.coach import team_section
from playwise.workflows.demo import coach_demo

TEAM_KEYS = {
    "id",
    "name",
    "players",
    "matches",
    "win_rate",
    "learning_rate",
    "rating",
    "goal",
    "status",
    "advice",
}
ITEM_KEYS = {
    "player_id",
    "kind",
    "feature",
    "current",
    "target",
    "unit",
    "sign",
    "from_players",
    "mode",
    "low",
    "high",
    "teams",
    "matches",
}
QUICK = ("--set", "coach.clusters.most=3")


@pytest.fixture(scope="module")
def matches(small, tmp_path_factory):
    """Team 01 and Team 02 share a name, and Team 03's would do harm if it were not kept as text."""
    path = tmp_path_factory.mktemp("coach") / "matches.csv"
    names = {"Team 01": "Twins", "Team 02": "Twins", "Team 03": "=<script>x</script>"}
    small.matches.with_columns(
        pl.col("team_name").replace(names), pl.col("weapon").replace("Auto Rifle", "<b>$Auto$")
    ).write_csv(path)
    return path


def test_json_has_the_documented_shape(cli, matches):
    document = cli("coach", matches, "--method", "paper", "--format", "json", *QUICK).json()
    assert (document["matches"], document["players"], len(document["teams"])) == (60, 48, 12)
    assert all(team.keys() >= TEAM_KEYS for team in document["teams"])
    assert all(team["id"] == team_id(team["players"][::-1]) for team in document["teams"])
    items = [item for team in document["teams"] for item in team["advice"]]
    assert {item["kind"] for item in items} == {"loadout", "style"}
    assert all(item.keys() >= ITEM_KEYS for item in items)


def test_csv_has_every_team_and_keeps_names_as_text(cli, matches):
    rows = pl.read_csv(io.StringIO(cli("coach", matches, "--method", "paper", "--format", "csv", *QUICK).out))
    assert rows["team_id"].n_unique() == 12
    assert "'=<script>x</script>" in rows["team_name"]


def test_several_fitting_teams_are_listed_with_ids_that_pick_one(cli, matches):
    run = cli("coach", matches, "--team", "twins", *QUICK)
    ids = re.findall(r"^  (\w{16})  Twins: player", run.err, re.MULTILINE)
    assert len(ids) == 2
    document = cli("coach", matches, "--team", ids[1][:8], "--format", "json", *QUICK).json()
    assert [team["id"] for team in document["teams"]] == ids[1:]


def test_an_unknown_team_gets_the_nearest_names(cli, matches):
    run = cli("coach", matches, "--team", "Twinz")
    assert (run.code, run.out) == (2, "")
    assert "The nearest names are: Twins" in run.err


def test_the_table_lists_teams_and_a_players_team_gets_the_papers_tables(cli, matches):
    assert cli("coach", matches, *QUICK).out.count("Twins") == 2
    out = cli("coach", matches, "--method", "paper", "--goal", "win-rate", "--team", "player-01", *QUICK).out
    assert re.search(r"player +counterpart +slot +current +recommended", out)
    assert re.search(r"player +counterpart +grenade_kills .*\nplayer-\d+ +player-\d+ +(PP?|NN?|null) ", out)


def test_the_page_is_self_contained_and_keeps_names_as_text(cli, matches, tmp_path):
    options = ("--method", "paper", "--goal", "win-rate", "--team", "player-09", *QUICK)
    assert cli("coach", matches, *options, "--out", tmp_path / "team.html").code == 0
    page = (tmp_path / "team.html").read_text()
    assert "<script" not in page
    assert "<b>" not in page
    assert "=&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    for part in (
        *("What to change first", "percentile", "Form", "Learning curve", "Similar teams"),
        *("Teams by match count", "Kills by weapon class", "BIC curve: weapons", "Clusters: style"),
    ):
        assert part in page


def test_one_teams_section_can_be_embedded(planted_result):
    team = next(team for team in planted_result.teams if team.advice and team.counterparts)
    section = team_section(planted_result, team)
    assert "<html" not in section
    assert team.counterparts[0].pairs[0][1] in section
    assert "points of win chance" in section


def test_the_demo_gives_advice_and_says_that_it_is_simulated(tmp_path):
    result = coach_demo(tmp_path, 0, silent)
    assert any(team.advice for team in result.teams)
    assert "Simulated data." in (tmp_path / "team.html").read_text()


def test_simulated_matches_say_so_and_others_do_not(cli, duels, tmp_path):
    for marked in (True, False):
        duels([("ab", "cd")] * 9, simulated=marked).write_csv(tmp_path / "matches.csv")
        run = cli("coach", tmp_path / "matches.csv", "--format", "json", "--out", tmp_path / "page.html")
        assert run.json()["simulated"] is marked
        assert ("Simulated data." in (tmp_path / "page.html").read_text()) is marked
