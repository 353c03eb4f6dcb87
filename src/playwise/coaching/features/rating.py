"""Ratings with their uncertainty, from a Kalman filter that sees only earlier matches."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from playwise.coaching.data.league import League
from playwise.coaching.features.kernels import compiled, rate_matches
from playwise.coaching.settings import RatingSettings
from playwise.core.arrays import Floats, Ints

AVERAGE = 1500
POINTS = 400 / math.log(10)
"""Rating points per unit of log-odds, as in Elo's scale."""

_COMPILE_FROM = 30_000
"""Sides from which the compiled pass repays loading the compiler."""
_ROSTER_SHARE = 0.2
"""The part of a team's variance that its players do not take to another roster."""


@dataclass(frozen=True, slots=True)
class Ratings:
    """Strengths in log-odds: per side of a match, per player and per roster."""

    before: Floats
    after: Floats
    rivals: Floats
    skill: Floats
    skill_variance: Floats
    offset: Floats
    roster_variance: Floats
    prior: float

    def strength(self, players: Ints, roster: int | None) -> tuple[float, float]:
        """A line-up's mean and variance now. A player who is new (-1) counts as an average one."""
        known, size = players[players >= 0], len(players)
        new = (size - len(known)) * size * (1 - _ROSTER_SHARE) * self.prior
        mean = self.skill[known].sum() / size
        variance = (self.skill_variance[known].sum() + new) / size**2 + _ROSTER_SHARE * self.prior
        if roster is not None:
            mean, variance = mean + self.offset[roster], min(variance, self.roster_variance[roster])
        return float(mean), float(variance)

    def residuals(self, league: League, sides: Ints) -> Floats:
        """Each side's result, less an average team's chance against the same rivals."""
        return league.sides.won[sides] - expit(-self.rivals[sides])

    def performance(self, league: League, sides: Ints) -> tuple[float, float]:
        """Win rate against average opponents and its sampling variance; NaN without a decided match."""
        sides = sides[league.sides.decided[sides]]
        if not len(sides):
            return math.nan, math.nan
        return 0.5 + float(np.mean(self.residuals(league, sides))), 0.25 / len(sides)


def rate(league: League, settings: RatingSettings) -> Ratings:
    sides, prior = league.sides, (settings.spread / POINTS) ** 2
    skill, offset = np.zeros(len(league.player_ids)), np.zeros(len(league.roster_matches))
    skill_variance = np.full_like(skill, (1 - _ROSTER_SHARE) * prior * np.median(sides.size))
    roster_variance = np.full_like(offset, np.inf)
    match_starts = np.flatnonzero(np.diff(sides.match, prepend=-1, append=-1))
    run_filter = compiled() if len(sides.won) >= _COMPILE_FROM else rate_matches
    before, after, rivals = run_filter(
        *(match_starts, sides.starts, league.player, sides.roster, sides.won, sides.decided),
        *(skill, skill_variance, offset, roster_variance),
        *(prior, _ROSTER_SHARE * prior, (settings.drift / POINTS) ** 2),
    )
    return Ratings(before, after, rivals, skill, skill_variance, offset, roster_variance, prior)


def points(strength: float) -> float:
    return AVERAGE + POINTS * strength
