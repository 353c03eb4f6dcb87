"""What the ratings know, and when."""

import numpy as np
import pytest

from playwise.api.coach import coach
from playwise.coaching.data.league import build_league
from playwise.coaching.features import rating
from playwise.coaching.settings import CoachSettings, RatingSettings
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.tables import MatchTables


def rated(frame, **settings):
    return rating.rate(
        build_league(MatchTables(frame), GameSpec(), CoachSettings()), RatingSettings(**settings)
    )


def test_one_win_moves_the_rating_as_the_exact_posterior_does(duels):
    prior = (120 / rating.POINTS) ** 2
    ours, theirs = np.meshgrid(*[np.linspace(-5, 5, 401)] * 2)
    posterior = np.exp(-(ours**2 + theirs**2) / (2 * prior)) / (1 + np.exp(theirs - ours))
    mean = np.average(ours, weights=posterior)
    variance = np.average((ours - mean) ** 2, weights=posterior)
    ratings = rated(duels([("ab", "cd")]), drift=0)
    assert ratings.after == pytest.approx([mean, -mean], rel=0.05)
    assert ratings.roster_variance == pytest.approx([variance] * 2, rel=0.05)


def test_a_rating_before_a_match_knows_nothing_of_it_or_of_later_ones(duels):
    past = [("ab", "cd"), ("ab", "ef"), ("cd", "ef")]
    one, other = rated(duels([*past, ("ab", "cd"), ("ab", "ef")])), rated(duels([*past, ("cd", "ab")]))
    assert one.before[:8].tolist() == other.before[[0, 1, 2, 3, 4, 5, 7, 6]].tolist()


def test_the_same_record_against_stronger_opponents_rates_higher(duels):
    results = [("ab", "cd")] * 12 + [("pq", "ab"), ("ab", "pq"), ("rs", "cd"), ("cd", "rs")] * 5
    teams = {team.players: team for team in coach(duels(results)).teams}
    assert teams["p", "q"].win_rate == teams["r", "s"].win_rate == 0.5
    assert teams["p", "q"].rating > teams["r", "s"].rating + 100


def test_the_compiled_pass_equals_the_interpreted_one(small, monkeypatch):
    interpreted = rated(small.matches)
    monkeypatch.setattr(rating, "_COMPILE_FROM", 0)
    assert rated(small.matches).after == pytest.approx(interpreted.after)
