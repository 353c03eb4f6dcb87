"""Sums of products over players. They can be added, and every comparison of arms is a function of them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.stats.ab_tests import Summary

# The columns of a player's row. Any covariates come last.
ONE, VALUE, DENOMINATOR, MAGNITUDE = range(4)
COVARIATES = slice(4, None)


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    """A metric is sum(value) / sum(denominator). For a plain mean every denominator is 1."""

    products: Floats
    """(..., columns, columns): the sum of each row's outer product with itself."""
    offset: float
    """Taken off every value, where their squares would otherwise swamp their variance."""
    binary: bool
    """Whether it is a mean of zeros and ones."""
    signed: bool

    @classmethod
    def of(
        cls,
        values: Floats,
        denominators: Floats | None,
        covariates: Floats,
        cells: Ints,
        shape: tuple[int, ...],
    ) -> Self:
        """`cells` is each player's flat index into `shape`, or -1. A value of NaN counts nowhere."""
        counted = np.flatnonzero((cells >= 0) & ~np.isnan(values))
        narrow = np.min_scalar_type(math.prod(shape))  # NumPy sorts small integers in linear time.
        counted = counted[np.argsort(cells[counted].astype(narrow), kind="stable")]
        values, cells = values[counted], cells[counted]
        offset = float(values[0]) if len(values) and np.ptp(values) < 0.01 * abs(values[0]) else 0.0
        rows = np.ones((len(values), 4 + covariates.shape[1]))
        rows[:, VALUE], rows[:, MAGNITUDE], rows[:, COVARIATES] = (
            values - offset,
            abs(values),
            covariates[counted],
        )
        if denominators is not None:
            rows[:, DENOMINATOR] = denominators[counted]
        products = np.zeros((math.prod(shape), rows.shape[1], rows.shape[1]))
        ends = np.searchsorted(cells, np.arange(len(products) + 1))
        for cell in np.flatnonzero(np.diff(ends)):
            own = rows[ends[cell] : ends[cell + 1]]
            products[cell] = own.T @ own
        binary = denominators is None and bool(((values == 0) | (values == 1)).all())
        return cls(products.reshape(*shape, *products.shape[1:]), offset, binary, bool((values < 0).any()))

    def holding(self, products: Floats) -> Self:
        return replace(self, products=products)

    @property
    def players(self) -> Floats:
        return self.products[..., ONE, ONE]

    @property
    def means(self) -> Floats:
        """(..., columns). They are 0 without players."""
        return self.products[..., ONE, :] / np.maximum(self.players, 1)[..., None]

    @property
    def has_metric(self) -> Mask:
        return self.products[..., ONE, DENOMINATOR] != 0

    @property
    def metric(self) -> Floats:
        total = self.products[..., ONE, VALUE] + self.offset * self.players
        return total / np.where(self.has_metric, self.products[..., ONE, DENOMINATOR], np.inf)

    @property
    def gradient(self) -> Floats:
        """(..., columns): the metric's derivative by each column's mean, for the delta method."""
        means = self.means
        gradient = np.zeros_like(means)
        gradient[..., VALUE] = 1 / np.where(self.has_metric, means[..., DENOMINATOR], np.inf)
        gradient[..., DENOMINATOR] = -self.metric * gradient[..., VALUE]
        return gradient

    @property
    def scatter(self) -> Floats:
        """(..., columns, columns): the products about the means."""
        return self.products - self.products[..., ONE, :, None] * self.means[..., None, :]

    def variance(self, weights: Floats) -> Floats:
        """The sample variance of the sum of a row's columns times `weights` (..., columns)."""
        scatter = self.scatter
        squares = np.einsum("...i,...ij,...j", weights, scatter, weights)
        # Equal values leave a rounding error, which must not pass for a very small variance.
        varying = np.einsum("...ii->...i", scatter) != 0
        rounding = 1e-11 * np.einsum("...i,...ii", weights**2 * varying, self.products)
        return np.where(squares > rounding, squares, 0) / np.maximum(self.players - 1, 1)


def summaries(moments: Moments) -> list[Summary]:
    """Each arm's metric, from moments of shape (arms, periods), by direct standardisation.

    Every arm weighs a period alike, by the harmonic mean of the arms' sizes in it.
    """
    players, present = moments.players, moments.has_metric
    inverse_sizes = present / np.maximum(players, 1)
    weights = present * present.sum(axis=0) / np.maximum(inverse_sizes.sum(axis=0), 1e-300)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    means = (weights * moments.metric).sum(axis=1)
    variances = (weights**2 * moments.variance(moments.gradient) * inverse_sizes).sum(axis=1)
    found = []
    for count, known, mean, variance in zip(
        players.sum(axis=1), present.sum(axis=1), means, variances, strict=True
    ):
        per_player = float(variance * count) if known and count > 1 else None
        found.append(
            Summary(int(count), float(mean) if known else None, per_player, moments.signed or mean < 0)
        )
    return found
