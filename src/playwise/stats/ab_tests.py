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
    # Equal values leave a rounding error, which must not pass for a very small variance.
    if variance is not None and variance < 1e-24 * mean**2:
        variance = 0.0
    return Summary(players, mean, variance, signed=mean < 0 or bool(values.min() < 0))


@dataclass(frozen=True, slots=True)
class SequentialTest:
    """A z-test for one look, or for daily looks the asymptotic confidence sequence of Waudby-Smith et al.

    That is their normal-mixture boundary (arXiv 2103.06476), with rho tuned to `planned_players`.
    """

    alpha: float = 0.05
    planned_players: int | None = 5000
    """None for a single look."""

    def critical_value(self, players: float, comparisons: int = 1) -> float:
        """An interval's half width in standard errors, for `players` in two arms, Bonferroni-corrected."""
        alpha = self.alpha / comparisons
        if self.planned_players is None:
            return -NormalDist().inv_cdf(alpha / 2)
        n_rho2 = players * self._rho_squared(self.planned_players)
        return math.sqrt(2 * (n_rho2 + 1) / n_rho2 * math.log(math.sqrt(n_rho2 + 1) / alpha))

    def p_value(self, z: float, players: int) -> float:
        """The level at which the interval would just reach zero."""
        if self.planned_players is None:
            return math.erfc(abs(z) / math.sqrt(2))
        n_rho2 = players * self._rho_squared(self.planned_players)
        return min(1.0, math.sqrt(n_rho2 + 1) * math.exp(-z * z * n_rho2 / (2 * (n_rho2 + 1))))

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

    def _rho_squared(self, planned_players: int) -> float:
        twice_log = -2 * math.log(self.alpha)
        return (twice_log + math.log(1 + twice_log)) / planned_players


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


@dataclass(frozen=True, slots=True)
class Lift:
    """An arm's mean over the control's, less 1. Without any variance it has no interval and no test."""

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None


def log_variance(summary: Summary) -> float | None:
    """The variance of the mean's logarithm, by the delta method."""
    if summary.mean is None or summary.mean <= 0 or summary.variance is None:
        return None
    return summary.variance / (summary.players * summary.mean**2)


def relative_lift(control: Summary, arm: Summary, test: SequentialTest) -> Lift | None:
    """A z-test on the ratio's logarithm, since the ratio itself is too skewed at low rates."""
    if control.mean is None or arm.mean is None or min(control.mean, arm.mean) <= 0:
        return None
    ratio = arm.mean / control.mean
    control_variance, arm_variance = log_variance(control), log_variance(arm)
    if control_variance is None or arm_variance is None or not control_variance + arm_variance:
        return Lift(ratio - 1)
    log_ratio, standard_error = math.log(ratio), math.sqrt(control_variance + arm_variance)
    players = control.players + arm.players
    half_width = test.critical_value(players) * standard_error
    if log_ratio + half_width > 700:  # Its exponential would overflow.
        return Lift(ratio - 1)
    low, high = math.expm1(log_ratio - half_width), math.expm1(log_ratio + half_width)
    return Lift(ratio - 1, low, high, test.p_value(log_ratio / standard_error, players))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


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
