"""Learning slopes that allow for modes and opponents, shrunk toward the league's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.data.teams import Team, slope
from playwise.coaching.features.rating import Ratings
from playwise.core.arrays import Floats
from playwise.stats.descriptive import divide
from playwise.stats.regression import between_variance


@dataclass(frozen=True, slots=True)
class Slopes:
    """An entry per team, NaN if unknown: the slope and its sampling variance, then the posterior's."""

    measured: Floats
    noise: Floats
    shrunk: Floats
    variance: Floats


def learning_slopes(teams: Sequence[Team], league: League, ratings: Ratings) -> Slopes:
    """Slopes of the metric's residuals on mode and opponent strength, with empirical Bayes shrinkage."""
    metric = np.concatenate([np.empty(0), *(team.metric for team in teams)])
    if not np.isfinite(metric).any():
        return Slopes(*np.full((4, len(teams)), np.nan))
    sides = np.concatenate([team.sides for team in teams])
    known, modes = np.isfinite(metric), league.sides.mode[sides]
    design = np.column_stack([modes[:, None] == np.unique(modes), ratings.rivals[sides]])
    residuals = metric - design @ np.linalg.lstsq(design[known], metric[known])[0]

    parts = np.split(residuals, np.cumsum([team.matches for team in teams])[:-1])
    measured, x_squares, squares = np.array([slope(part) for part in parts]).T
    fitted = np.isfinite(measured)
    df = sum(np.isfinite(part).sum() - 2 for part, ok in zip(parts, fitted, strict=True) if ok)
    if df <= 0:
        return Slopes(*np.full((4, len(teams)), np.nan))
    noise = divide(np.full(len(teams), max(squares[fitted].sum() / df, 1e-12)), x_squares)
    between = between_variance(measured[fitted], noise[fitted])
    league_mean = np.average(measured[fitted], weights=1 / (between + noise[fitted]))
    reliability = between / (between + noise)
    return Slopes(measured, noise, league_mean + reliability * (measured - league_mean), reliability * noise)
