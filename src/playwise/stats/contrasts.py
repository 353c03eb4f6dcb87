"""One arm against another: the difference and the ratio of their metrics, with standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Mask
from playwise.stats.moments import COVARIATES, MAGNITUDE, ONE, Moments

# With fewer effective events in an arm, its own variance is too unsteady to rely on.
_FEW_SUCCESSES, _FEW_AMOUNTS = 30, 100
_LOPSIDED = 1.25

Interval: TypeAlias = tuple[float, float] | tuple[None, None]


@dataclass(frozen=True, slots=True)
class Contrast:
    control: float
    arm: float
    """Both are adjusted for periods and covariates."""
    error: float
    """The difference's standard error. It is 0 where nothing varies, and then there is no test."""
    log_error: float
    """That of the ratio's logarithm, by the delta method, where both metrics are above 0."""
    continuity: float
    """Yates's correction, for few successes."""
    fewest: int
    """The players of the smaller arm."""
    players: float
    """How many players, split evenly, would be as precise."""

    @property
    def difference(self) -> float:
        return self.arm - self.control

    @property
    def z(self) -> float:
        return math.copysign(max(abs(self.difference) - self.continuity, 0) / self.error, self.difference)

    @property
    def lift(self) -> float | None:
        return self.arm / self.control - 1 if self.control > 0 and self.arm >= 0 else None

    @property
    def log_ratio(self) -> float | None:
        return math.log(self.arm) - math.log(self.control) if min(self.control, self.arm) > 0 else None

    def difference_interval(self, critical: float) -> Interval:
        if not self.error:
            return None, None
        half_width = critical * self.error + self.continuity
        return self.difference - half_width, self.difference + half_width

    def lift_interval(self, critical: float) -> Interval:
        """On the ratio's logarithm, since the ratio itself is too skewed at low rates."""
        if not self.error or self.lift is None:
            return None, None
        if (log_ratio := self.log_ratio) is None:
            return -1.0, (critical * self.error + self.continuity) / self.control - 1
        near, far = abs(log_ratio) - critical * self.log_error, abs(log_ratio) + critical * self.log_error
        if (near > 0) != (abs(self.z) > critical):
            # The end nearer zero follows the difference, so that both intervals exclude zero together.
            least_gap = abs(self.difference) - critical * self.error - self.continuity
            near = -math.log1p(-least_gap / max(self.control, self.arm))
        if far > 700:  # Its exponential would overflow.
            return None, None
        low, high = (near, far) if log_ratio >= 0 else (-far, -near)
        return math.expm1(low), math.expm1(high)


def contrasts(moments: Moments, control: int, arm: int) -> list[Contrast | None]:
    """For each group of `moments` (groups, arms, periods); None where no period has both arms.

    Arms are compared within each period, and the periods pooled with Cochran-Mantel-Haenszel weights. The
    covariates are regressed out as in CUPED, with one slope for both arms. The variance is Welch's, or with
    few events the larger of that and the pooled one, which for a rate gives the score test.
    """
    pair = moments.holding(moments.products[:, [control, arm]])
    usable: Mask = np.logical_and.reduce((pair.players >= 2) & pair.has_metric, axis=1)
    pair = pair.holding(pair.products * usable[:, None, :, None, None])
    both = pair.holding(pair.products.sum(axis=1))
    sizes, total = np.maximum(pair.players, 1), np.maximum(both.players, 1)
    precision = usable * sizes.prod(axis=1) / total  # (groups, periods): 1 / (1 / n0 + 1 / n1)
    information = np.maximum(precision.sum(axis=1), 1e-300)
    weights = precision / information[:, None]

    means, gradient, inflation = pair.metric, pair.gradient, np.ones(len(usable))
    if covariates := gradient[..., COVARIATES].shape[-1]:
        slopes = _slopes(both)[:, None, None, :]
        imbalance = (pair.means - both.means[:, None])[..., COVARIATES]
        means = means - (slopes * imbalance).sum(axis=-1)
        gradient[..., COVARIATES] = -slopes
        freedom = np.maximum(both.players.sum(axis=1) - 2, 1)
        inflation = freedom / np.maximum(freedom - covariates + 1, 1e-6)
    variances = pair.variance(gradient) * inflation[:, None, None]

    estimates = (weights[:, None] * means).sum(axis=2)
    own = (weights[:, None] ** 2 * variances / sizes).sum(axis=2)
    per_player = (variances * (sizes - 1)).sum(axis=1) / np.maximum(total - 2, 1)
    between = (means[:, 1] - means[:, 0]) ** 2 * precision / total
    per_player += np.where(moments.binary | (variances == 0).any(axis=1), between, 0)
    pooled = (weights * per_player).sum(axis=1) / information
    few, welch = _has_few_events(pair), own.sum(axis=1)
    # Arms of one size are skewed alike, which cancels in their difference.
    is_lopsided = (sizes.max(axis=1) > _LOPSIDED * sizes.min(axis=1)).any(axis=1)
    is_unsteady = few & (moments.binary | is_lopsided | (own == 0).any(axis=1))
    variance = np.where(is_unsteady, np.maximum(welch, pooled), welch)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log_variance = np.nan_to_num((own / estimates**2).sum(axis=1) * variance / welch)
    columns = (
        *estimates.T,
        np.sqrt(variance),
        np.sqrt(log_variance),
        np.where(few & moments.binary, 0.5 / information, 0),
        pair.players.sum(axis=2).min(axis=1).astype(int),
        4 * information,
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Contrast(*row) if known else None for row, known in zip(rows, usable.sum(axis=1), strict=True)]


def _slopes(both: Moments) -> Floats:
    """(groups, covariates): least squares within periods. A trace of ridge copes with constant columns."""
    scatter = both.scatter[..., COVARIATES, :]
    among = scatter[..., COVARIATES].sum(axis=1)
    with_metric = np.einsum("gpci,gpi->gc", scatter, both.gradient)
    ridge = 1e-10 * (both.players.sum(axis=1) + 1)[:, None, None] * np.eye(among.shape[-1])
    return np.linalg.solve(among + ridge, with_metric[..., None])[..., 0]


def _has_few_events(pair: Moments) -> Mask:
    """By Kish's effective count of the values, which for a rate is its successes."""
    sums = pair.products.sum(axis=2)
    events = sums[..., ONE, MAGNITUDE] ** 2 / np.maximum(sums[..., MAGNITUDE, MAGNITUDE], 1e-300)
    if pair.binary:
        return np.minimum(events, sums[..., ONE, ONE] - events).min(axis=1) < _FEW_SUCCESSES
    return events.min(axis=1) < _FEW_AMOUNTS


def cochran_q(estimates: Sequence[float], errors: Sequence[float]) -> float:
    """Chi-square with one degree of freedom fewer than there are estimates, if all estimate the same."""
    values, weights = np.array(estimates), np.array(errors) ** -2.0
    return float(weights @ (values - np.average(values, weights=weights)) ** 2)
