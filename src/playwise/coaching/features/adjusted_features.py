"""Players' features, raw and adjusted for the mode played and for whether the match was won."""

from collections.abc import Sequence

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.core.arrays import Floats, Ints
from playwise.stats.descriptive import divide


class Seats:
    """A seat is a set of one player's rows, such as their matches for one team.

    `cells` puts each of those rows in an array of `shape` (seats, modes, lost or won).
    """

    def __init__(self, league: League, sample: Ints, rows: Sequence[Ints]) -> None:
        """`sample` is the sorted rows that the feature groups were built on, and `rows` has each seat's."""
        every = np.concatenate([np.empty(0, dtype=np.int64), *rows])
        sides = league.side_of(every)
        seat = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
        self.shape = (len(rows), len(league.modes), 2)
        self.positions = np.searchsorted(sample, every)
        index = seat, league.sides.mode[sides], league.sides.won[sides]
        self.cells = np.ravel_multi_index(index, self.shape)


class AdjustedFeatures:
    """Arrays are (seats, features), over one mode or over all (None), with NaN where nothing is known."""

    def __init__(self, group: FeatureGroup, seats: Seats) -> None:
        sums = group.sum_by(seats.positions, seats.cells, int(np.prod(seats.shape)))
        amounts, totals = (part.reshape(*seats.shape, part.shape[1]) for part in sums)
        self._amounts, self._totals = amounts.sum(axis=2), totals.sum(axis=2)
        mode_mean = np.nan_to_num(divide(self._amounts.sum(axis=0), self._totals.sum(axis=0)))

        # Winning itself raises numbers such as assists, which would pass for how better teams play.
        # So that effect is estimated within seats, between their own wins and losses, and removed.
        in_losses, in_wins = totals[:, :, 0], totals[:, :, 1]
        weight = np.nan_to_num(divide(in_wins * in_losses, self._totals))
        gap = np.nan_to_num(divide(amounts[:, :, 1], in_wins) - divide(amounts[:, :, 0], in_losses))
        win_effect = np.nan_to_num(divide((weight * gap).sum(axis=0), weight.sum(axis=0)))
        win_share = np.nan_to_num(divide(in_wins.sum(axis=0), self._totals.sum(axis=0)))
        from_winning = win_effect * (in_wins - win_share * self._totals)
        self._excess = self._amounts - mode_mean * self._totals - from_winning

    def raw(self, mode: int | None) -> Floats:
        return self._ratio(self._amounts, mode)

    def adjusted(self, mode: int | None) -> Floats:
        """How far above the league each seat is, in the feature's own unit."""
        return self._ratio(self._excess, mode)

    def _ratio(self, amounts: Floats, mode: int | None) -> Floats:
        modes = slice(None) if mode is None else slice(mode, mode + 1)
        return divide(amounts[:, modes].sum(axis=1), self._totals[:, modes].sum(axis=1))
