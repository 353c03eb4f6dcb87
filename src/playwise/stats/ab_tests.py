"""The statistics of a bucket test, as pure functions of aggregates. The unit is always the player."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import chdtrc

from playwise.core.arrays import Floats


@dataclass(frozen=True, slots=True)
class Summary:
    """One metric in one arm."""

    players: int
    mean: float | None
    variance: float | None
    """Per player: the mean's own variance is this over `players`."""
    signed: bool = False
    """Whether any player's value is negative."""


def summarise(values: Floats, denominators: Floats | None = None) -> Summary:
    """The mean of a value per player, or sum(values) / sum(denominators) with its delta-method variance."""
    players = len(values)
    scale = 1.0 if denominators is None or not players else float(denominators.mean())
    if not players or not scale:
        return Summary(players, None, None)
    mean = float(values.mean()) / scale
    residuals = values if denominators is None else values - mean * denominators
    variance = float(residuals.var(ddof=1)) / scale**2 if players > 1 else None
    # Equal values leave rounding dust, which must not pass for a very precise estimate.
    if variance is not None and variance < 1e-24 * mean**2:
        variance = 0.0
    return Summary(players, mean, variance, signed=mean < 0 or bool(values.min() < 0))


@dataclass(frozen=True, slots=True)
class SequentialTest:
    """How often a test is looked at, which decides how far from zero a gap must be.

    Daily looks use the asymptotic confidence sequence of Waudby-Smith et al. (arXiv 2103.06476).
    """

    alpha: float = 0.05
    planned_players: int | None = 5000
    """None for a single look."""

    def critical_value(self, players: float, comparisons: int = 1) -> float:
        """An interval's half width in standard errors, with `players` in the two arms together."""
        alpha = self.alpha / comparisons
        if self.planned_players is None:
            return -NormalDist().inv_cdf(alpha / 2)
        spread = players * self._rho_squared(self.planned_players)
        return math.sqrt(2 * (spread + 1) / spread * math.log(math.sqrt(spread + 1) / alpha))

    def p_value(self, z: float, players: int) -> float:
        """The level at which the interval would just reach zero."""
        if self.planned_players is None:
            return math.erfc(abs(z) / math.sqrt(2))
        spread = players * self._rho_squared(self.planned_players)
        return min(1.0, math.sqrt(spread + 1) * math.exp(-z * z * spread / (2 * (spread + 1))))

    def players_needed(self, gap: float, variance: float, power: float, comparisons: int = 1) -> float:
        """The N at which a look finds `gap` with chance `power`, if its squared error is `variance` / N."""
        margin = NormalDist().inv_cdf(power)

        def enough(players: float) -> bool:
            return (
                abs(gap) * math.sqrt(players / variance) >= self.critical_value(players, comparisons) + margin
            )

        low, high = 1.0, 1e30
        for _ in range(60):
            middle = math.sqrt(low * high)
            low, high = (low, middle) if enough(middle) else (middle, high)
        return high

    def _rho_squared(self, planned_players: int) -> float:
        twice_log = -2 * math.log(self.alpha)
        return (twice_log + math.log(1 + twice_log)) / planned_players


def mean_interval(
    summary: Summary, test: SequentialTest, *, share: bool
) -> tuple[float, float] | tuple[None, None]:
    """Around one arm's mean. A `share` lies between 0 and 1."""
    players, mean, variance = summary.players, summary.mean, summary.variance
    if mean is None or not (share or variance):
        return None, None
    z = test.critical_value(2 * players)
    if not share and variance:
        reach = z * math.sqrt(variance / players)
        return mean - reach if summary.signed else max(mean - reach, 0.0), mean + reach
    # Wilson's interval, at the number of coin flips that would be as precise: for a rate, the players.
    flips = mean * (1 - mean) / variance * players**2 / (players - 1) if variance else players
    pull = z * z / flips
    middle, reach = mean + pull / 2, math.sqrt(pull * mean * (1 - mean) + pull * pull / 4)
    return max(0.0, (middle - reach) / (1 + pull)), min(1.0, (middle + reach) / (1 + pull))


@dataclass(frozen=True, slots=True)
class Lift:
    """An arm's mean over the control's, less 1. Without any variance it has no interval and no test."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None


def log_variance(summary: Summary) -> float | None:
    """The squared standard error of the mean's logarithm."""
    if summary.mean is None or summary.mean <= 0 or summary.variance is None:
        return None
    return summary.variance / (summary.players * summary.mean**2)


def relative_lift(control: Summary, arm: Summary, test: SequentialTest) -> Lift | None:
    """Tested on the ratio's logarithm, since the ratio itself is too skewed at low rates."""
    if control.mean is None or arm.mean is None or min(control.mean, arm.mean) <= 0:
        return None
    ratio, one, other = arm.mean / control.mean, log_variance(control), log_variance(arm)
    if one is None or other is None or not one + other:
        return Lift(ratio - 1)
    gap, error, players = math.log(ratio), math.sqrt(one + other), control.players + arm.players
    reach = test.critical_value(players) * error
    if gap + reach > 700:  # Past the largest float.
        return Lift(ratio - 1)
    return Lift(
        ratio - 1, math.expm1(gap - reach), math.expm1(gap + reach), test.p_value(gap / error, players)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def sample_ratio_p(players: Sequence[int], weights: Sequence[float]) -> float | None:
    """The chi-square test of the arms' sizes against their planned weights."""
    counts, planned = np.array(players, float), np.array(weights, float)
    used = planned > 0
    if counts[~used].any():
        return 0.0
    if used.sum() < 2 or not counts.any():
        return None
    expected = counts.sum() * planned[used] / planned.sum()
    return float(chdtrc(used.sum() - 1, ((counts[used] - expected) ** 2 / expected).sum()))
