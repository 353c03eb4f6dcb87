"""What the default method promises, the rules that its advice obeys, and everyone's focus."""

import re

import numpy as np
import polars as pl
import pytest

import playwise
from playwise.coaching import wording
from playwise.reports.coach import team_section
from playwise.simulation.league import BETTER_STYLE
from tests.coaching.arena import WORTH, arena


@pytest.fixture(scope="module")
def matches():
    return arena()


@pytest.fixture(scope="module")
def result(matches):
    return playwise.coach(matches)


def test_switches_are_to_better_heroes_and_promise_about_what_they_are_worth(result):
    items = [item for team in result.teams for item in team.advice]
    assert sum(bool(team.advice) for team in result.teams) > 30
    assert {(item.kind, item.feature, item.basis) for item in items} == {("choice", "class", "model")}
    worth = np.array([WORTH.get(item.target, 0) - WORTH.get(item.current, 0) for item in items])
    # Nine in ten are meant to help, and one mistaken pair of heroes reaches several teams.
    assert (np.mean(worth > 0) > 0.7, np.mean(worth < 0)) == (True, 0)
    # A lead of 0.6 in log-odds is 14.6 points in an even match, and 12.6 over matches like these.
    assert np.mean([item.gain for item in items]) == pytest.approx(0.21 * worth.mean(), rel=0.2)
    assert "one to four points" in next(team.note for team in result.teams if team.advice)


def test_switches_keep_to_the_pool_and_the_role_but_for_one_to_learn(matches, result):
    played = set(matches.select("player_id", "class").iter_rows())
    role = dict(matches.select("player_id", "position").iter_rows())
    assert any(item.learn for team in result.teams for item in team.advice)
    for team in result.teams:
        assert sum(item.learn for item in team.advice) <= 1
        for item in team.advice:
            assert ((item.player_id, item.target) in played) != item.learn
            assert item.target.lower().startswith(role[item.player_id])
    assert result.model.choices == {"class": "match"}


def test_two_players_never_get_what_the_game_allows_once(planted, coach_league, tmp_path):
    game = tmp_path / "game.toml"
    counts = []
    for rule in ("no", "team"):
        game.write_text(
            f'profiles = [{{ name = "gun", role = "equipment", category = "weapon", unique = "{rule}" }}]'
        )
        teams = playwise.coach(planted.matches, game=game).teams
        counts.append(max(len(team.advice) for team in teams))
    assert counts[0] > counts[1] == 1


def test_noise_earns_no_promise_and_the_coach_says_what_it_would_take():
    result = playwise.coach(arena(matches=400, teams=12, worth={}))
    assert not result.validation.passed
    assert not [item for team in result.teams for item in team.advice]
    assert f"about {result.validation.more_matches:,} more matches" in result.validation.note
    assert all(team.focus for team in result.teams)


def test_a_handful_of_matches_gives_a_rating_and_a_focus():
    result = playwise.coach(arena(matches=5, teams=2), team="Team 0", backtest=True)
    (team,) = result.teams
    assert team.rating_low < team.rating < team.rating_high
    assert team.focus[0].low < team.focus[0].high
    assert result.validation.slope is None
    assert result.validation.more_matches > 100
    assert result.backtest.validation == result.validation


def test_the_papers_method_promises_nothing(small, coach_league):
    result = coach_league(small, method="paper")
    assert (result.validation, result.model, result.teams[0].focus) == (None, None, ())


def test_a_habit_that_predicts_later_wins_is_promised_about_its_worth(planted_result):
    # Going over to the style raises grenade kills by 0.14 of all, and the log-odds by log(4) / 4.
    items = [item for team in planted_result.teams for item in team.advice if item.feature == BETTER_STYLE]
    per_step = np.mean([item.gain / (item.target - item.current) * 0.14 for item in items])
    assert 0.04 < per_step < 0.1


def test_a_number_that_only_marks_the_good_teams_is_a_difference_without_a_gain():
    """Assists rise with a team's record so far, which the rating knows already."""
    matches = arena(matches=1500, teams=60, worth={})
    record = (pl.col("win").cum_sum() - pl.col("win") + 5) / (pl.int_range(pl.len()) + 10)
    noise = pl.Series(np.random.default_rng(0).normal(size=matches.height))
    result = playwise.coach(matches.with_columns(assists=40 * record.over("player_id") + noise))
    items = [item for team in result.teams for item in team.advice]
    assert {(item.feature, item.gain) for item in items} == {("assists", None)}
    assert "where better teams have" in wording.change(items[0])
    assert "No gain is promised" in wording.support(items[0])


@pytest.fixture
def two_modes(duels):
    """ab win 21 of 50 in Search, and 81 of 100 in Control."""
    won = [n < 21 for n in range(50)] + [n < 81 for n in range(100)]
    frame = duels([("ab", "cd") if result else ("cd", "ab") for result in won])
    return frame.with_columns(mode=pl.Series(["Search"] * 200 + ["Control"] * 400))


def test_the_weak_mode_is_read_first(two_modes, cli, tmp_path):
    result = playwise.coach(two_modes, team="a")
    (focus,) = result.teams[0].focus
    assert (focus.kind, focus.name, focus.value, focus.other, focus.clear) == (
        "mode",
        "Search",
        0.42,
        0.81,
        True,
    )
    # Agresti and Caffo: 22/52 - 82/102 = -0.381, give or take 1.96 * 0.0790.
    assert (focus.low, focus.high) == pytest.approx((-0.536, -0.226), abs=0.001)
    page = team_section(result, result.teams[0])
    assert page.index("Wins 42% in Search, against 81% in Control") < page.index("What to change first")
    two_modes.write_csv(tmp_path / "m.csv")
    assert "Focus: Wins 42% in Search" in cli("coach", tmp_path / "m.csv", "--team", "a").out


def test_what_differs_in_losses_is_a_focus(two_modes):
    noise = pl.Series(np.random.default_rng(0).normal(size=600))
    (team,) = playwise.coach(
        two_modes.drop("mode").with_columns(assists=9 + 2 * pl.col("win") + noise), team="a"
    ).teams
    assert (team.focus[0].kind, team.focus[0].name) == ("losses", "assists")
    assert team.focus[0].low < -2 < team.focus[0].high < 0


def test_a_teams_history_carries_across_a_substitution(duels):
    frame = duels([("abc", "xyz")] * 10 + [("abd", "xyz")] * 9 + [("aef", "xyz")] * 3)
    number = pl.col("match_id").str.slice(1).cast(int)
    name = (
        pl.when(number < 10)
        .then(pl.lit("Old"))
        .when(number < 19)
        .then(pl.lit("New"))
        .otherwise(pl.lit("Other"))
    )
    frame = frame.with_columns(
        team_name=pl.when(pl.col("win")).then(name).otherwise(pl.lit("Rivals")),
        time=pl.date(2025, 1, number + 1),
    )
    (team,) = playwise.coach(frame, team="d").teams
    assert [(own.names, own.first_played, own.last_played, own.wins) for own in team.history] == [
        (("New",), "2025-01-11", "2025-01-19", 9),
        (("Old",), "2025-01-01", "2025-01-10", 10),
    ]
    assert (team.matches, len(team.form), team.names) == (9, 19, ("New", "Old"))


def test_one_number_has_one_value_on_a_real_season(shared_data):
    result = playwise.coach(shared_data / "cwl-wwii", game="cwl", settings={"coach.clusters.most": 3})
    assert len([team for team in result.teams if team.focus]) == 76
    items = [item for team in result.teams for item in team.advice if item.feature == "assists"]
    assert items
    for item in items:
        assert item.current == next(
            own.value for own in result.cards[item.player_id].traits if own.label == "assists"
        )
    page = team_section(result, next(team for team in result.teams if team.advice))
    assert "kills to deaths" in page
    assert not re.search(r"percentile&nbsp;0\b|allowing for luck", page)


def test_a_player_gets_form_a_pool_percentiles_and_what_to_play(matches, cli, tmp_path):
    counted = matches.with_columns(kills=pl.col("player_id").str.slice(1).cast(int) + 1, deaths=2)
    strikers = (
        counted.filter(pl.col("class") == "Striker F")["player_id"].value_counts().sort("count", "player_id")
    )
    id = strikers["player_id"][len(strikers) // 2]
    own = counted.filter(player_id=id)
    counted.write_csv(tmp_path / "m.csv")
    run = cli(
        "coach", tmp_path / "m.csv", "--player", id.upper(), "--format", "json", "--out", tmp_path / "p.html"
    )
    player = run.json()["player"]
    assert (player["role"], player["matches"], player["compared_with"]) == ("striker", own.height, 39)
    assert (player["form"]["matches"], player["form"]["wins"]) == (15, own["win"].tail(15).sum())
    pool = {entry["choice"]: entry for entry in player["pool"]}
    assert (pool["Striker F"]["play"], pool["Striker F"]["matches"]) == (
        "less",
        (own["class"] == "Striker F").sum(),
    )
    ratio = player["percentiles"][0]
    assert (ratio["value"], ratio["percentile"]) == pytest.approx(
        ((int(id[1:]) + 1) / 2, int(id[1:]) // 3 / 0.39)
    )
    assert "Play less Striker F" in (tmp_path / "p.html").read_text()
    assert "Play less Striker F" in cli("coach", tmp_path / "m.csv", "--player", id).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"player": "pp1"}, "The nearest names are: p1"),
        ({"player": "p1", "team": "Team 0"}, "Both a player and a team"),
        ({"player": "p1", "method": "paper"}, "coaches only teams"),
    ],
)
def test_a_faulty_request_for_a_player_is_explained(options, message):
    with pytest.raises(playwise.PlaywiseError, match=message):
        playwise.coach(arena(matches=5, teams=2), **options)
