"""Least squares across teams, with errors that allow for teams that share players."""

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
        """What `change` in the features goes with, and bounds that miss with probability `level`."""
        value = float(change @ self.coefficients)
        margin = t_critical(self.df, level) * float(np.sqrt(change @ self.covariance @ change))
        return value, value - margin, value + margin

    def combined(self, precision: Floats, information: Floats) -> "SlopeEstimate":
        """With independent evidence, given as its precision matrix and that times its slopes."""
        shrink = np.linalg.inv(np.eye(len(information)) + self.covariance @ precision)
        return SlopeEstimate(
            shrink @ (self.coefficients + self.covariance @ information), shrink @ self.covariance, self.df
        )


class Regression:
    """`outcome` on features, given `controls` (teams, k). `rosters` is (teams, players).

    Each error is the larger of the textbook one and a sandwich in which two teams' residuals may
    correlate as far as their rosters overlap. The first is too small where players move between
    teams, and the second where few teams have the feature.
    """

    def __init__(self, outcome: Floats, weights: Floats, controls: Floats, rosters: sparse.csr_array) -> None:
        self._root = np.sqrt(weights)[:, None]
        design = np.column_stack([np.ones(len(outcome)), controls]) * self._root
        basis, strengths, _ = np.linalg.svd(design, full_matrices=False)
        self._basis = basis[:, strengths > 1e-9 * strengths[0]]
        self._leverage = (self._basis**2).sum(axis=1, keepdims=True)
        self._outcome = self._residual(outcome[:, None])
        sizes = rosters.sum(axis=1)
        self._overlap = (sparse.diags_array(sizes**-0.5) @ rosters).T
        separate_teams = np.count_nonzero(rosters.sum(axis=0)) / sizes.mean()
        self.df = min(len(outcome), separate_teams) - self._basis.shape[1]

    def _residual(self, columns: Floats) -> Floats:
        weighted = columns * self._root
        return weighted - self._basis @ (self._basis.T @ weighted)

    def marginal_slopes(self, features: Floats) -> tuple[Floats, Floats]:
        """Each column's slope on its own, and its precision; 0 for one that the controls already explain."""
        x = self._residual(features)
        squares = (x**2).sum(axis=0)
        squares[squares <= 1e-9 * ((features * self._root) ** 2).sum(axis=0) + 1e-18] = np.inf
        slopes = (x * self._outcome).sum(axis=0) / squares
        errors = self._outcome - x * slopes
        scores = x * errors / np.maximum(1 - self._leverage - x**2 / squares, 0.01)
        textbook = (errors**2).sum(axis=0) / (len(x) - self._basis.shape[1] - 1) / squares
        sandwich = ((self._overlap @ scores) ** 2).sum(axis=0) / squares**2
        return slopes, np.isfinite(squares) / np.maximum(np.maximum(textbook, sandwich), 1e-18)

    def estimate(self, features: Floats) -> SlopeEstimate:
        """All columns together."""
        x = self._residual(features)
        inverse = np.linalg.pinv(x.T @ x)
        slopes = inverse @ x.T @ self._outcome
        errors = self._outcome - x @ slopes
        leverage = self._leverage + ((x @ inverse) * x).sum(axis=1, keepdims=True)
        scores = self._overlap @ (x @ inverse * errors / np.maximum(1 - leverage, 0.01))
        textbook = inverse * (errors**2).sum() / (len(x) - self._basis.shape[1] - x.shape[1])
        sandwich = scores.T @ scores
        shortfall = np.maximum(np.diag(textbook - sandwich), 0)
        return SlopeEstimate(slopes[:, 0], sandwich + np.diag(shortfall), self.df - x.shape[1])


def between_variance(values: Floats, noise: Floats) -> float:
    """How much of the values' variance is not noise (DerSimonian and Laird's estimate)."""
    if len(values) < 2:
        return 0.0
    weights = 1 / noise
    excess = weights @ (values - np.average(values, weights=weights)) ** 2 - (len(values) - 1)
    return max(float(excess / (weights.sum() - weights @ weights / weights.sum())), 0.0)
