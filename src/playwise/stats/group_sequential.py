"""Group-sequential tests with Lan-DeMets alpha spending of the O'Brien-Fleming type.

A fraction is the share of the planned information that a look has. The score, z times its root, is a
Brownian motion in that fraction, whose density among unfinished tests is carried from look to look by
numerical integration (Armitage, McPherson and Rowe).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from playwise.core.arrays import Floats

SMALLEST_STEP = 0.01
"""Of the fraction, from one look to the next. Closer looks are too fine for the grid."""
_GRID = 101
_SIMPSON = np.r_[1, np.tile([4, 2], _GRID // 2)[:-1], 1] / 3
_FUTILE_BELOW = 0.1
_ASSUMED_LOOKS = 30
_OVERSHOOT = 0.5826
"""Siegmund's constant: discrete looks act like a boundary that is further by this times the step's root."""


def _score_limit(alpha: float) -> float:
    """The score's boundary if it were watched without a break."""
    return float(-ndtri(alpha / 4))


def spent(fraction: float, alpha: float) -> float:
    """On both sides together."""
    return float(4 * ndtr(-_score_limit(alpha) / math.sqrt(min(fraction, 1))))


@dataclass(frozen=True, slots=True)
class _Unfinished:
    """The scores of the tests that have not stopped, and the chance of each."""

    fraction: float
    scores: Floats
    chances: Floats

    @classmethod
    def at_start(cls) -> Self:
        return cls(0.0, np.zeros(1), np.ones(1))

    def above(self, limit: float, fraction: float, drift: float = 0) -> float:
        step = max(fraction - self.fraction, 1e-3)
        return float(self.chances @ ndtr((self.scores + drift * step - limit) / math.sqrt(step)))

    def continued(self, low: float, high: float, fraction: float, drift: float = 0) -> "_Unfinished":
        reach = 7 * math.sqrt(fraction)
        low, high = max(low, drift * fraction - reach), min(high, drift * fraction + reach)
        scores, step = np.linspace(low, max(low, high), _GRID), max(fraction - self.fraction, 1e-3)
        moves = (scores[:, None] - self.scores - drift * step) / math.sqrt(step)
        density = np.exp(-(moves**2) / 2) @ self.chances / math.sqrt(2 * math.pi * step)
        return _Unfinished(fraction, scores, density * _SIMPSON * (scores[1] - scores[0]))


@dataclass(frozen=True, slots=True)
class PlannedLook:
    alpha: float
    fraction: float
    critical: float
    """The z that ends the test here, and the half width of the repeated confidence interval."""

    @classmethod
    def without_history(cls, fraction: float, alpha: float) -> Self:
        """Where the earlier looks are not known. It allows for thirty, evenly spaced."""
        limit = _score_limit(alpha) - _OVERSHOOT / math.sqrt(_ASSUMED_LOOKS)
        return cls(alpha, fraction, limit / math.sqrt(min(fraction, 1)))

    def critical_value(self, players: float) -> float:
        return self.critical

    def p_value(self, z: float, players: float) -> float:
        """The alpha at which `z` would just end the test: exact at `alpha`, and close to it elsewhere."""
        beyond = (abs(z) - self.critical) * math.sqrt(min(self.fraction, 1))
        repeated = 4 * ndtr(-_score_limit(self.alpha) - beyond)
        return float(min(1, max(repeated, 2 * ndtr(-abs(z)))))


@lru_cache(maxsize=64)
def planned_looks(
    fractions: tuple[float, ...], alpha: float, information: tuple[float, ...] | None = None
) -> tuple[PlannedLook, ...]:
    """The fractions rise, and only the last may reach 1. A later look never changes an earlier one.

    Alpha is spent by the fractions. Where the looks' precision does not grow with those, as after a change
    of weights, `information` gives it in any unit, and the looks are correlated by that.
    """
    looks, tests, used = [], _Unfinished.at_start(), 0.0
    times = fractions if information is None else _times(fractions, information)
    for fraction, time in zip(fractions, times, strict=True):
        total = spent(fraction, alpha)
        if used > 1e-9:
            critical = _limit(tests, time, total - used) / math.sqrt(time)
        else:  # Next to no test has stopped, so the ordinary quantile serves.
            critical = min(
                float(-ndtri((total - used) / 2)), _score_limit(alpha) / math.sqrt(min(fraction, 1))
            )
        looks.append(PlannedLook(alpha, fraction, critical))
        limit = critical * math.sqrt(time)
        tests, used = tests.continued(-limit, limit, time), total
    return tuple(looks)


def _times(fractions: Sequence[float], information: Sequence[float]) -> list[float]:
    """The information on the fractions' scale. A step too fine for the grid is lengthened, which is safe."""
    unit = next((own / fraction for own, fraction in zip(information, fractions, strict=True) if own), 1.0)
    times = [0.0]
    for step in np.diff([0, *information]) / unit:
        times.append(times[-1] + max(float(step), SMALLEST_STEP * max(times[-1], 0.4)))
    return times[1:]


def _limit(tests: _Unfinished, fraction: float, alpha: float) -> float:
    """The score beyond which, on either side, `alpha` more of the tests stop."""
    far = 10 * math.sqrt(max(fraction, 1))
    return brentq(lambda limit: 2 * tests.above(limit, fraction) - alpha, 0, far, xtol=1e-7)


def futility_limit(fraction: float, alpha: float) -> float:
    """The score below which a win has a conditional power under 10%, even if the planned effect is real.

    It does not bind: a test that goes on all the same keeps its alpha.
    """
    final = PlannedLook.without_history(1, alpha).critical
    drift, left = final + float(ndtri(0.8)), max(1 - fraction, 0)
    return final - drift * left + float(ndtri(_FUTILE_BELOW)) * math.sqrt(left)


def power_of(looks: Sequence[PlannedLook], drift: float) -> float:
    """The chance of a win before any stop for futility, where `drift` is the z expected at the plan's end."""
    tests, power = _Unfinished.at_start(), 0.0
    for look in looks:
        limit = look.critical * math.sqrt(look.fraction)
        power += tests.above(limit, look.fraction, drift)
        low = max(-limit, futility_limit(look.fraction, look.alpha))
        tests = tests.continued(low, limit, look.fraction, drift)
    return power


def inflation_factor(looks: int, alpha: float, power: float) -> float:
    """How many times the players of a single look it takes to have `power` with evenly spaced looks."""
    design = planned_looks(tuple((np.arange(1, looks + 1) / looks).tolist()), alpha)
    once = float(ndtri(power) - ndtri(alpha / 2))
    drift = brentq(lambda drift: power_of(design, drift) - power, 0.9 * once, 3 * once, xtol=1e-4)
    return (drift / once) ** 2
