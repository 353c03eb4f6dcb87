"""The dominant subspace of one side of a sparse tensor, from sparse products alone."""

import math
from collections.abc import Iterator

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.basis import Factor, orthonormalize
from playwise.factorize.thread_pool import Workers
from playwise.factorize.unfoldings import Side

_QUADRATIC_SPREAD = 200.0
"""Above this ratio of eigenvalues, two products in a row would round the weakest directions away."""


def random_basis(tensor: Side, width: int, rng: np.random.Generator, workers: Workers) -> Factor:
    """An orthonormal start for `refine` that favours no direction beyond what one product does."""
    basis = tensor.noise(width, rng)
    tensor.apply_gram(basis, 0.0, workers)
    orthonormalize(basis, workers)
    return basis


def refine(tensor: Side, basis: Factor, workers: Workers, known: Floats | None = None) -> Iterator[Floats]:
    """Turn `basis` in place towards the top eigenvectors of G, the sum of `Y_c.T @ Y_c`.

    Each round applies the Chebyshev polynomial of G that is smallest below the weakest eigenvalue
    found so far, orthonormalizes, and yields estimates of the eigenvalues. The strongest come first.
    The columns of `basis` must have about unit length. `known` are estimates to begin with.
    """
    eigenvalues = np.zeros(1) if known is None else known
    while True:
        weakest = float(eigenvalues.min())
        quadratic = eigenvalues.max() < _QUADRATIC_SPREAD * weakest
        centre = weakest / 2
        radius = centre / math.sqrt(2)
        for root in (centre - radius, centre + radius) if quadratic else (centre,):
            tensor.apply_gram(basis, root, workers)
        growth = np.abs(np.diag(orthonormalize(basis, workers))).astype(np.float64)
        eigenvalues = centre + (np.sqrt(growth + radius**2) if quadratic else growth)
        yield eigenvalues
