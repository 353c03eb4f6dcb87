"""The statistics of a bucket test, as pure functions of aggregates. The unit is always the player."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import chdtrc

from playwise.core.arrays import Ints


@dataclass(frozen=True, slots=True)
class Summary:
    """One metric in one arm."""

    players: int
    mean: float | None
    variance: float | None
    """Per player: the mean's own variance is this over `players`."""
    signed: bool = False
    """Whether any player's value is negative."""


@dataclass(frozen=True, slots=True)
class SequentialTest:
    """A z-test for one look, or for daily looks the asymptotic confidence sequence of Waudby-Smith et al.

    That is their normal-mixture boundary (arXiv 2103.06476), with rho tuned to `planned_players`. Below a
    tenth of those it would widen until no gap could reach it, so it stays as wide as it is there.
    """

    alpha: float = 0.05
    planned_players: int | None = 5000
    """None for a single look."""

    def critical_value(self, players: float, comparisons: int = 1) -> float:
        """An interval's half width in standard errors, for `players` in two arms, Bonferroni-corrected."""
        alpha = self.alpha / comparisons
        if self.planned_players is None:
            return -NormalDist().inv_cdf(alpha / 2)
        n_rho2 = self._n_rho_squared(players, self.planned_players)
        return math.sqrt(2 * (n_rho2 + 1) / n_rho2 * math.log(math.sqrt(n_rho2 + 1) / alpha))

    def p_value(self, z: float, players: float) -> float:
        """The level at which the interval would just reach zero."""
        return self.chi_square_p(z * z, 1, players)

    def chi_square_p(self, statistic: float, df: int, players: float) -> float:
        """For daily looks, it is the same mixture in `df` dimensions."""
        if self.planned_players is None:
            return float(chdtrc(df, statistic))
        n_rho2 = self._n_rho_squared(players, self.planned_players)
        return math.exp(min(0, df * math.log1p(n_rho2) - statistic * n_rho2 / (n_rho2 + 1)) / 2)

    def players_needed(self, effect: float, variance: float, power: float, comparisons: int = 1) -> float:
        """The N at which a look finds `effect` with chance `power`, if its variance is `variance` / N.

        It is found by bisection on log N.
        """
        z_power = NormalDist().inv_cdf(power)

        def enough(players: float) -> bool:
            z = abs(effect) * math.sqrt(players / variance)
            return z >= self.critical_value(players, comparisons) + z_power

        low, high = 1.0, 1e30
        for _ in range(60):
            middle = math.sqrt(low * high)
            low, high = (low, middle) if enough(middle) else (middle, high)
        return high

    def _n_rho_squared(self, players: float, planned_players: int) -> float:
        twice_log = -2 * math.log(self.alpha)
        return (twice_log + math.log(1 + twice_log)) * max(players / planned_players, 0.1)


def mean_interval(
    summary: Summary, test: SequentialTest, *, share: bool
) -> tuple[float, float] | tuple[None, None]:
    """The interval of one arm's mean: Wilson's for a `share`, which lies in [0, 1], and else the normal."""
    players, mean, variance = summary.players, summary.mean, summary.variance
    if mean is None or not (share or variance):
        return None, None
    z = test.critical_value(2 * players)
    if not share and variance:
        half_width = z * math.sqrt(variance / players)
        low = mean - half_width
        return low if summary.signed else max(low, 0.0), mean + half_width
    # The number of Bernoulli trials that would be as precise. For a plain rate it is the players.
    effective_n = mean * (1 - mean) / variance * players**2 / (players - 1) if variance else players
    z2_over_n = z * z / effective_n
    centre, scale = mean + z2_over_n / 2, 1 + z2_over_n
    half_width = math.sqrt(z2_over_n * mean * (1 - mean) + z2_over_n * z2_over_n / 4)
    return max(0.0, (centre - half_width) / scale), min(1.0, (centre + half_width) / scale)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which controls the family-wise error rate."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = min(1.0, max(highest, p_values[index] * (len(p_values) - rank)))
    return adjusted


def sample_ratio_p(players: Sequence[int], weights: Sequence[float]) -> float | None:
    """Sample ratio mismatch: Pearson's chi-square test of the arms' sizes against their planned weights."""
    counts, planned = np.array(players, float), np.array(weights, float)
    used = planned > 0
    if counts[~used].any():
        return 0.0
    if used.sum() < 2 or not counts.any():
        return None
    expected = counts.sum() * planned[used] / planned.sum()
    return float(chdtrc(used.sum() - 1, ((counts[used] - expected) ** 2 / expected).sum()))


def independence_p(table: Ints) -> float | None:
    """Pearson's chi-square test on a table of counts. Rows and columns that are too sparse are left out."""
    table = table[:, table.sum(axis=0) >= 10]
    table = table[table.sum(axis=1) >= 10]
    if min(table.shape) < 2 or not table.sum(axis=0).all():
        return None
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    deviations = np.maximum(np.abs(table - expected) - 0.5, 0)  # Yates's correction.
    return float(chdtrc((table.shape[0] - 1) * (table.shape[1] - 1), (deviations**2 / expected).sum()))
