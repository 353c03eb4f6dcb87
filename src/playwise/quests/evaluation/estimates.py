"""Figures with 95% intervals. The unit is the player, whose attempts are not independent."""

from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints, pair_keys, split_keys
from playwise.stats.descriptive import t_critical


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    """Why there is no value."""

    def to_dict(self) -> dict[str, float | str | None]:
        figures = {"value": self.value, "low": self.low, "high": self.high}
        return {**figures, "reason": self.reason} if self.reason else {**figures}


def mean_over_players(values: Floats, player: Ints, bounds: tuple[float, float] = (0, 1)) -> Estimate:
    """The mean of the players' own means, so that a heavy player counts once."""
    counts = np.bincount(player)
    means = np.bincount(player, values)[counts > 0] / counts[counts > 0]
    return mean_over_attempts(means, np.arange(len(means)), bounds)


def mean_over_attempts(values: Floats, player: Ints, bounds: tuple[float, float] = (0, 1)) -> Estimate:
    """The plain mean, with a cluster-robust interval, since one player's attempts are alike."""
    if not len(values):
        return Estimate(None, reason="no such attempts were held out")
    value, players = float(values.mean()), len(np.unique(player))
    if players == 1:
        return Estimate(value)
    if values.min() == values.max():
        # Agreement among n players still leaves room for 3 in n to differ: the rule of three.
        room = min(3 / players, 1)
        high = value + room * (bounds[1] - value)
        return Estimate(value, value - room * (value - bounds[0]), high if np.isfinite(high) else None)
    squares = (np.bincount(player, values - value) ** 2).sum()
    return _around(value, np.sqrt(squares * players / (players - 1)) / len(values), players, bounds)


def coverage(offered: Ints, player: Ints, quests: int) -> Estimate:
    """The share of the catalog that anyone was offered, with a jackknife interval over players."""
    who, quest = split_keys(np.unique(pair_keys(player[:, None], offered)[offered >= 0]))
    reach = np.bincount(quest, minlength=quests)
    value, players = np.count_nonzero(reach) / quests, int(player.max()) + 1
    if players == 1:
        return Estimate(value)
    lost_without = np.bincount(who, reach[quest] == 1, players) / quests
    return _around(value, np.sqrt((players - 1) * lost_without.var()), players, (0, 1))


def _around(value: float, error: float, players: int, bounds: tuple[float, float]) -> Estimate:
    half = t_critical(players - 1, 0.05) * error
    return Estimate(float(value), float(max(value - half, bounds[0])), float(min(value + half, bounds[1])))
