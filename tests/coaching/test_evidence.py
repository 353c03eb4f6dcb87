"""The evidence method and the backtest, on leagues where the truth is planted."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from playwise.api.coach import coach
from playwise.simulation.league import BETTER_STYLE, BETTER_WEAPON, simulate_league


def test_it_finds_what_is_planted_and_nothing_else(planted_result):
    assert {(item.feature, item.mode) for item in planted_result.findings} == {
        (BETTER_WEAPON, None),
        (BETTER_STYLE, None),
    }
    assert all(0 < item.low < item.gain < item.high for item in planted_result.findings)


def test_teams_that_lack_the_weapon_and_the_style_are_told(planted, planted_result):
    truth = planted.players
    lacking = truth.group_by("team_name").agg(
        none=((pl.col("weapon") != BETTER_WEAPON) & (pl.col("style") != BETTER_STYLE)).all()
    )
    names = set(lacking.filter("none")["team_name"])
    told = [
        {BETTER_WEAPON, BETTER_STYLE}
        <= {word for item in team.advice for word in (item.target, item.feature)}
        for team in planted_result.teams
        if team.name in names
    ]
    assert len(told) > 20
    assert np.mean(told) > 0.9


def test_items_are_ranked_supported_and_few(planted_result):
    assert any(team.advice for team in planted_result.teams)
    for team in planted_result.teams:
        gains = [item.gain for item in team.advice]
        assert gains == sorted(gains, reverse=True)
        for item in team.advice:
            # Only the best few teams have nobody better to name.
            assert item.teams >= 1 or team in planted_result.teams[:10]
            assert len(item.from_teams) == item.teams
            assert item.matches == 30 * item.teams
            assert 0 < item.low < item.gain < item.high
            assert not set(item.from_players) & set(team.players)
        assert (team.status == "advised") == bool(team.advice) == ("associations" in team.note)


def test_the_items_per_player_are_capped(planted, planted_result, coach_league):
    team = max(planted_result.teams, key=lambda team: len(team.advice))
    assert max(Counter(item.player_id for item in team.advice).values()) == 2
    (capped,) = coach_league(planted, team=team.id, settings={"coach.evidence.per_player": 1}).teams
    assert max(Counter(item.player_id for item in capped.advice).values()) == 1
    assert capped.advice[0] == team.advice[0]


def test_what_winning_causes_and_what_modes_cause_is_not_advised(coach_league):
    """Nothing is planted. Winners get twice the assists, and good teams play the mode with most kills."""
    league = simulate_league(teams=100, matches_each=30, effect=0, seed=3)
    form = pl.col("win").mean().over("team_name").mean().over("match_id")
    matches = league.matches.with_columns(pl.col("assists") * (1 + pl.col("win"))).filter(
        (form > 0.5) == (pl.col("mode") == "Control")
    )
    assert (
        matches.group_by("team_name")
        .agg(pl.col("assists", "win").mean())
        .select(pl.corr("assists", "win"))
        .item()
        > 0.4
    )
    result = coach_league(league, matches=matches)
    assert result.findings == ()
    assert {team.status for team in result.teams} == {"no_clear_change", "no_better_team"}
    assert "Nothing stands out from noise" in result.teams[-1].note


def test_a_weapon_that_is_better_in_one_mode_is_advised_for_that_mode(coach_league):
    strong, plain = (
        simulate_league(teams=150, matches_each=25, effect=effect, seed=1) for effect in (0.4, 0)
    )
    elsewhere = plain.matches.with_columns(match_id="x" + pl.col("match_id"), mode=pl.lit("B"))
    result = coach_league(
        strong, matches=pl.concat([strong.matches.with_columns(mode=pl.lit("A")), elsewhere])
    )
    items = [item for team in result.teams for item in team.advice]
    assert {item.mode for item in items if item.target == BETTER_WEAPON} == {"A"}


def test_the_learning_goal_follows_what_goes_with_improving(coach_league):
    league = simulate_league(teams=80, matches_each=14, effect=0, seed=4)
    learners = league.players.filter(pl.col("weapon") == "Bolt Sniper")["player_id"].to_list()
    growth = 1 + 2 * pl.col("player_id").is_in(learners) * pl.int_range(pl.len()).over("player_id") / 14
    result = coach_league(league, matches=league.matches.with_columns(pl.col("deaths") / growth))
    advised = [team for team in result.teams if team.advice]
    assert len(advised) > 40
    assert {(team.goal, item.target) for team in advised for item in team.advice} == {
        ("learning-rate", "Bolt Sniper")
    }


def test_slopes_that_are_mostly_luck_are_shrunk(planted_result):
    raw, shrunk = np.array(
        [(team.learning_rate, team.shrunk_learning_rate) for team in planted_result.teams]
    ).T
    assert shrunk.std() < 0.5 * raw.std()


def test_a_line_up_with_a_substitute_and_a_newcomer_is_advised_with_caution(
    planted, planted_result, coach_league
):
    regular = next(team for team in reversed(planted_result.teams) if len(team.advice) > 6)
    roster = [*regular.players[:2], planted_result.teams[75].players[0], "newcomer"]
    (team,) = coach_league(planted, roster=roster).teams
    assert (team.matches, team.win_rate, team.players) == (0, None, tuple(sorted(roster)))
    assert "0 matches together" in team.caution
    assert "newcomer 0" in team.caution
    assert team.rating_high - team.rating_low > regular.rating_high - regular.rating_low
    assert set(roster[:2]) <= {item.player_id for item in team.advice} <= set(roster[:3])


@pytest.fixture
def own_matches(duels):
    """Player a has 6 more assists in wins; b has 4 fewer than the opponents, and 1 more in wins."""
    frame = duels(
        [("ab", (f"p{n}", f"q{n}")) if n % 5 < 2 else ((f"p{n}", f"q{n}"), "ab") for n in range(40)]
    )
    player, number = pl.col("player_id"), pl.col("match_id").str.slice(1).cast(int)
    usual = (
        pl.when(player == "a")
        .then(5 + 6 * pl.col("win"))
        .when(player == "b")
        .then(3 + pl.col("win"))
        .otherwise(7.4)
    )
    noise = pl.Series(np.random.default_rng(0).normal(size=frame.height))
    return frame.with_columns(
        assists=usual + noise,
        mode=pl.lit("Mode ") + (number % 2).cast(str),
        map=pl.lit("Map ") + (number // 20).cast(str),
    ).with_columns(pl.col("assists").clip(0))


def test_a_team_without_peers_is_compared_with_its_opponents_and_itself(own_matches):
    (team,) = coach(own_matches).teams
    assert {(item.mode, item.map) for item in team.comparisons} == {
        (None, None), ("Mode 0", None), ("Mode 1", None), (None, "Map 0"), (None, "Map 1"),
    }  # fmt: skip
    items = {item.player_id: item for item in team.advice}
    assert (items["a"].basis, items["b"].basis) == ("wins", "opponents")
    in_wins = own_matches.filter(pl.col("win"), player_id="a")["assists"].mean()
    assert items["a"].target == pytest.approx(in_wins)
    assert items["b"].low < 4 < items["b"].high
    assert [(record.matches, record.wins) for record in team.records if not record.map] == [(20, 8), (20, 8)]


def test_a_table_without_the_opponents_rows_still_compares_wins_with_losses(own_matches):
    (team,) = coach(own_matches.filter(pl.col("player_id").is_in(["a", "b"]))).teams
    assert team.win_rate == pytest.approx(6 / 15)
    assert {item.against for item in team.comparisons} == {"losses"}
    assert team.advice[0].player_id == "a"


def test_a_weapon_that_a_player_does_not_carry_is_no_difference(own_matches):
    gun = pl.Series(np.random.default_rng(0).choice(["Axe", "Bow"], own_matches.height))
    weapon = pl.when(pl.col("player_id").is_in(["a", "b"])).then(pl.lit("Axe")).otherwise(gun)
    (team,) = coach(own_matches.with_columns(weapon=weapon, kills=5)).teams
    assert {item.feature for item in team.comparisons} == {"assists"}


def test_own_matches_of_pure_noise_give_no_advice(own_matches):
    noise = np.random.default_rng(1).poisson(5, size=own_matches.height)
    (team,) = coach(own_matches.with_columns(assists=noise)).teams
    assert (team.status, team.advice) == ("no_peers", ())


def test_the_backtest_sees_teams_gain_by_taking_up_good_advice(coach_league):
    league = simulate_league(teams=120, matches_each=50, effect=0.3, adopting=0.4, seed=5)
    backtest = coach_league(league, backtest=True, settings={"coach.backtest.cuts": 1}).backtest
    assert 0.25 < backtest.moved / backtest.followed < 0.55
    assert 0 < backtest.low < backtest.effect < backtest.high


def test_the_backtest_does_not_mistake_regression_to_the_mean_for_a_gain(coach_league):
    """Nothing is planted, and only the teams that did worst at first change anything."""
    league = simulate_league(teams=120, matches_each=20, effect=0, seed=6)
    early = pl.int_range(pl.len()).over("player_id") < 10
    matches = league.matches.with_columns(early=early).with_columns(
        unlucky=pl.col("win").filter("early").mean().over("team_name") < 0.4
    )
    options = {"method": "paper", "goal": "win-rate"}
    advised = coach_league(league, matches=matches.filter("early"), **options)
    told = {item.player_id: item for team in advised.teams for item in team.advice if item.kind == "loadout"}
    target = pl.col("player_id").replace_strict(
        {id: item.target for id, item in told.items()}, default=pl.col("weapon")
    )
    matches = matches.with_columns(
        weapon=pl.when(pl.col("unlucky") & ~pl.col("early")).then(target).otherwise("weapon")
    )
    naive = matches.filter("unlucky").group_by("early").agg(pl.col("win").mean()).sort("early")["win"]
    assert naive[0] - naive[1] > 0.1

    # Style is left out, so that moving means changing weapons.
    matches = matches.drop("grenade_kills", "melee_kills", "ability_kills", "super_kills", "assists")
    backtest = coach_league(
        league, matches=matches, backtest=True, settings={"coach.backtest.cuts": 1}, **options
    ).backtest
    assert backtest.moved > 15
    assert backtest.low < 0 < backtest.high


def test_a_teams_own_changes_of_weapon_count_as_evidence(coach_league):
    """No team favours the weapon. It is carried in 70% of the wins and 30% of the losses."""
    league = simulate_league(teams=40, matches_each=20, effect=0, seed=7)
    draws = pl.Series(np.repeat(np.random.default_rng(0).random(800), 4))
    carried = pl.lit(draws) < 0.3 + 0.4 * pl.col("win")
    weapon = pl.when(carried).then(pl.lit(BETTER_WEAPON)).otherwise(pl.lit("Auto Rifle"))
    (finding,) = coach_league(league, matches=league.matches.with_columns(weapon=weapon)).findings
    assert finding.feature == BETTER_WEAPON
    assert finding.low < 0.4 < finding.high
