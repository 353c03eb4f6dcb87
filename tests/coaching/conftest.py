"""Leagues for the coach's tests."""

import polars as pl
import pytest

from playwise.api.coach import coach
from playwise.simulation.league import GAME_FILE, simulate_league

QUICK = {"coach.clusters.count": {"weapons": 4, "style": 5}, "coach.clusters.restarts": 1}


@pytest.fixture(scope="session")
def coach_league():
    """Coach a simulated league, without the search for the number of clusters."""

    def run(league, *, matches=None, settings=None, **options):
        matches = league.matches if matches is None else matches
        return coach(
            matches, game=GAME_FILE, weapons=league.weapons, settings=QUICK | (settings or {}), **options
        )

    return run


@pytest.fixture(scope="session")
def planted():
    return simulate_league(teams=150, matches_each=30, effect=0.3, seed=1)


@pytest.fixture(scope="session")
def planted_result(planted, coach_league):
    return coach_league(planted)


@pytest.fixture(scope="session")
def small():
    return simulate_league(teams=12, matches_each=10, effect=0.1, seed=2)


@pytest.fixture
def duels():
    """A table from (winners, losers) pairs of one-letter players: duels([("ab", "cd")])."""

    def build(results, **columns):
        rows = [
            {"match_id": f"m{number}", "team": team, "player_id": player, "win": team == "x"}
            for number, sides in enumerate(results)
            for team, side in zip("xyz", sides, strict=False)
            for player in side
        ]
        return pl.DataFrame(rows).with_columns(**{name: pl.lit(value) for name, value in columns.items()})

    return build
