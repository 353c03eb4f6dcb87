"""The dominant subspace of one side of a sparse tensor, from sparse products alone."""

import math
from collections.abc import Iterator

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.basis import Factor, orthonormalize
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

_QUADRATIC_SPREAD = 200.0
"""Above this ratio of eigenvalues, two products in a row would round the weakest directions away."""


def randomized_range(tensor: Unfolding, width: int, rng: np.random.Generator, pool: ThreadPool) -> Factor:
    """An orthonormal start for `chebyshev_iteration`."""
    basis = tensor.random_matrix(width, rng)
    tensor.apply_gram(basis, 0.0, pool)
    orthonormalize(basis, pool)
    return basis


def chebyshev_iteration(
    tensor: Unfolding, basis: Factor, pool: ThreadPool, known: Floats | None = None
) -> Iterator[Floats]:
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
            tensor.apply_gram(basis, root, pool)
        growth = np.abs(np.diag(orthonormalize(basis, pool))).astype(np.float64)
        eigenvalues = centre + (np.sqrt(growth + radius**2) if quadratic else growth)
        yield eigenvalues
