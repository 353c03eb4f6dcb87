"""The evidence method's fixed-effects estimate: how a team's results vary with its own loadouts."""

from dataclasses import dataclass

import numpy as np

from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.study import Study
from playwise.coaching.wording import SHARE
from playwise.core.arrays import Floats, spans
from playwise.stats.descriptive import divide

Feature = tuple[FeatureGroup, int]
"""A group, and a position among its features."""

_RESULT_VARIANCE = 0.25
"""The variance of one match's result, at most."""


@dataclass(frozen=True, slots=True)
class WithinTeamEffects:
    """Per feature group, the normal equations of results on choices, demeaned within team and mode."""

    equations: dict[FeatureGroup, tuple[Floats, Floats]]

    def information(self, features: list[Feature], given: list[Feature]) -> tuple[Floats, Floats]:
        """The precision matrix and precision @ slopes, with `given` partialled out. Zero where unknown."""
        precision, information = np.zeros((len(features),) * 2), np.zeros(len(features))
        for group, (squares, products) in self.equations.items():
            places = [place for place, (own, _) in enumerate(features) if own is group]
            wanted = [features[place][1] for place in places]
            held = [index for own, index in given if own is group]
            projection = squares[np.ix_(wanted, held)] @ np.linalg.pinv(squares[np.ix_(held, held)])
            precision[np.ix_(places, places)] = (
                squares[np.ix_(wanted, wanted)] - projection @ squares[np.ix_(held, wanted)]
            )
            information[places] = products[wanted] - projection @ products[held]
        return precision, information


def within_team_effects(study: Study, mode: int | None) -> WithinTeamEffects:
    """Only what a row names as its one choice counts. Shares of kills would follow from the result."""
    league, teams = study.league, study.teams[: study.eligible]
    sides = np.concatenate([team.sides for team in teams])
    sides = sides[league.sides.decided[sides]]
    if mode is not None:
        sides = sides[league.sides.mode[sides] == mode]
    rows, side_of = spans(league.sides.starts, sides)
    positions = np.searchsorted(study.rows, rows)
    cells = league.sides.roster[sides] * len(league.modes) + league.sides.mode[sides]
    results = study.ratings.residuals(league, sides)
    equations: dict[FeatureGroup, tuple[Floats, Floats]] = {}
    for group in study.groups:
        if group.choice and group.role != "character" and group.units[0] == SHARE + "matches":
            shares = divide(*group.sum_by(positions, side_of, len(sides)))
            known = np.isfinite(shares[:, 0])
            _, cell, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
            sums = np.zeros((len(counts), shares.shape[1]))
            np.add.at(sums, cell, shares[known])
            demeaned = shares[known] - (sums / counts[:, None])[cell]
            equations[group] = (
                demeaned.T @ demeaned / _RESULT_VARIANCE,
                demeaned.T @ results[known] / _RESULT_VARIANCE,
            )
    return WithinTeamEffects(equations)
