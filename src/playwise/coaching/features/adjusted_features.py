"""A player's features measured against others in the same mode, and with the same result."""

from collections.abc import Sequence

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.core.arrays import Floats, Ints
from playwise.stats.descriptive import divide


class Seats:
    """Groups of a league's rows, such as one player's matches for one team."""

    def __init__(self, league: League, sample: Ints, rows: Sequence[Ints]) -> None:
        """`sample` is the sorted rows that measures were built on."""
        every = np.concatenate([np.empty(0, dtype=np.int64), *rows])
        sides = league.side_of(every)
        seat = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
        self.shape = (len(rows), len(league.modes), 2)
        self.positions = np.searchsorted(sample, every)
        self.cells = np.ravel_multi_index(
            (seat, league.sides.mode[sides], league.sides.won[sides]), self.shape
        )


class AdjustedFeatures:
    """Arrays are (seats, features), over one mode or over all (None), with NaN where nothing is known."""

    def __init__(self, group: FeatureGroup, seats: Seats) -> None:
        sums = group.sum_by(seats.positions, seats.cells, int(np.prod(seats.shape)))
        amounts, totals = (part.reshape(*seats.shape, part.shape[1]) for part in sums)
        self._amounts, self._totals = amounts.sum(axis=2), totals.sum(axis=2)
        usual = np.nan_to_num(divide(self._amounts.sum(axis=0), self._totals.sum(axis=0)))

        # Winning itself lifts numbers such as assists. Left in, that would pass for the habit of
        # better teams, so the lift is measured between each seat's own wins and losses, and removed.
        in_losses, in_wins = totals[:, :, 0], totals[:, :, 1]
        weight = np.nan_to_num(divide(in_wins * in_losses, self._totals))
        gap = np.nan_to_num(divide(amounts[:, :, 1], in_wins) - divide(amounts[:, :, 0], in_losses))
        lift = np.nan_to_num(divide((weight * gap).sum(axis=0), weight.sum(axis=0)))
        usually_won = np.nan_to_num(divide(in_wins.sum(axis=0), self._totals.sum(axis=0)))
        self._excess = self._amounts - usual * self._totals - lift * (in_wins - usually_won * self._totals)

    def raw(self, mode: int | None) -> Floats:
        return self._ratio(self._amounts, mode)

    def adjusted(self, mode: int | None) -> Floats:
        """How far above the league each seat is, in the feature's own unit."""
        return self._ratio(self._excess, mode)

    def _ratio(self, amounts: Floats, mode: int | None) -> Floats:
        modes = slice(None) if mode is None else slice(mode, mode + 1)
        return divide(amounts[:, modes].sum(axis=1), self._totals[:, modes].sum(axis=1))
