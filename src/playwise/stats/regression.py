"""Weighted least squares across teams, with errors that are robust to teams sharing players."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from playwise.core.arrays import Floats
from playwise.stats.descriptive import t_critical


@dataclass(frozen=True, slots=True)
class SlopeEstimate:
    coefficients: Floats
    covariance: Floats
    df: float

    def interval(self, change: Floats, level: float) -> tuple[float, float, float]:
        """The predicted effect of `change` (features,), and its t interval at significance `level`."""
        value = float(change @ self.coefficients)
        margin = t_critical(self.df, level) * float(np.sqrt(change @ self.covariance @ change))
        return value, value - margin, value + margin

    def combined(self, precision: Floats, information: Floats) -> "SlopeEstimate":
        """Pooled by inverse variance with an independent estimate; `information` is precision @ slopes."""
        shrink = np.linalg.inv(np.eye(len(information)) + self.covariance @ precision)
        coefficients = shrink @ (self.coefficients + self.covariance @ information)
        return SlopeEstimate(coefficients, shrink @ self.covariance, self.df)


class Regression:
    """`outcome` (teams,) on features, after partialling out `controls` (teams, k) as in Frisch-Waugh-Lovell.

    Each variance is the larger of the classical one and an HC3 sandwich in which two teams' residuals may
    correlate as far as their `rosters` (teams, players) overlap. The first is too small where players move
    between teams, and the second where few teams have the feature.
    """

    def __init__(self, outcome: Floats, weights: Floats, controls: Floats, rosters: sparse.csr_array) -> None:
        self._sqrt_weights = np.sqrt(weights)[:, None]
        design = np.column_stack([np.ones(len(outcome)), controls]) * self._sqrt_weights
        basis, singular_values, _ = np.linalg.svd(design, full_matrices=False)
        self._basis = basis[:, singular_values > 1e-9 * singular_values[0]]
        self._leverage = (self._basis**2).sum(axis=1, keepdims=True)
        self._outcome = self._residual(outcome[:, None])
        sizes = rosters.sum(axis=1)
        self._overlap = (sparse.diags_array(sizes**-0.5) @ rosters).T
        separate_teams = np.count_nonzero(rosters.sum(axis=0)) / sizes.mean()
        self.df = min(len(outcome), separate_teams) - self._basis.shape[1]

    def _residual(self, columns: Floats) -> Floats:
        weighted = columns * self._sqrt_weights
        return weighted - self._basis @ (self._basis.T @ weighted)

    def marginal_slopes(self, features: Floats) -> tuple[Floats, Floats]:
        """Each column's slope on its own, and its precision; 0 for one that the controls already explain."""
        x = self._residual(features)
        squares = (x**2).sum(axis=0)
        squares[squares <= 1e-9 * ((features * self._sqrt_weights) ** 2).sum(axis=0) + 1e-18] = np.inf
        slopes = (x * self._outcome).sum(axis=0) / squares
        errors = self._outcome - x * slopes
        scores = x * errors / np.maximum(1 - self._leverage - x**2 / squares, 0.01)
        classical = (errors**2).sum(axis=0) / (len(x) - self._basis.shape[1] - 1) / squares
        sandwich = ((self._overlap @ scores) ** 2).sum(axis=0) / squares**2
        return slopes, np.isfinite(squares) / np.maximum(np.maximum(classical, sandwich), 1e-18)

    def estimate(self, features: Floats) -> SlopeEstimate:
        """All columns together."""
        x = self._residual(features)
        inverse = np.linalg.pinv(x.T @ x)
        slopes = inverse @ x.T @ self._outcome
        errors = self._outcome - x @ slopes
        leverage = self._leverage + ((x @ inverse) * x).sum(axis=1, keepdims=True)
        scores = self._overlap @ (x @ inverse * errors / np.maximum(1 - leverage, 0.01))
        classical = inverse * (errors**2).sum() / (len(x) - self._basis.shape[1] - x.shape[1])
        sandwich = scores.T @ scores
        shortfall = np.maximum(np.diag(classical - sandwich), 0)
        return SlopeEstimate(slopes[:, 0], sandwich + np.diag(shortfall), self.df - x.shape[1])


def random_effects_weights(values: Floats, noise: Floats) -> Floats:
    """Inverse variances, where `noise` is each value's sampling variance."""
    return 1 / (between_variance(values, noise) + noise)


def between_variance(values: Floats, noise: Floats) -> float:
    """DerSimonian and Laird's tau squared: the values' variance beyond their sampling `noise`."""
    if len(values) < 2:
        return 0.0
    weights = 1 / noise
    excess = weights @ (values - np.average(values, weights=weights)) ** 2 - (len(values) - 1)
    return max(float(excess / (weights.sum() - weights @ weights / weights.sum())), 0.0)
