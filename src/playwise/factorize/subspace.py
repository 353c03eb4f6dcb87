"""The dominant eigenspace of G, the sum of `Y_c.T @ Y_c`, from sparse products alone. G is never formed."""

import math
from collections.abc import Iterator

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.basis import Factor, orthonormalize
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

_MAX_QUADRATIC_CONDITION = 200.0
"""Above this ratio of eigenvalues, two products in a row would round the weakest directions away."""


def randomized_range(tensor: Unfolding, width: int, rng: np.random.Generator, pool: ThreadPool) -> Factor:
    """The randomized range finder: an orthonormal basis (columns, width) of G times a random matrix."""
    basis = tensor.random_matrix(width, rng)
    tensor.apply_gram(basis, 0.0, pool)
    orthonormalize(basis, pool)
    return basis


def chebyshev_iteration(
    tensor: Unfolding, basis: Factor, pool: ThreadPool, estimates: Floats | None = None
) -> Iterator[Floats]:
    """Chebyshev-filtered subspace iteration on `basis` (columns, width), in place and without end.

    A round applies the Chebyshev polynomial of G, of degree 1 or 2, that damps the spectrum from 0 to the
    smallest eigenvalue so far. It then orthonormalizes, and yields new estimates (width,) of the eigenvalues.
    The columns of `basis` must have about unit length. `estimates` set the first round's filter.
    """
    eigenvalues = np.zeros(1) if estimates is None else estimates
    while True:
        cutoff = float(eigenvalues.min())
        quadratic = eigenvalues.max() < _MAX_QUADRATIC_CONDITION * cutoff
        centre = cutoff / 2
        radius = centre / math.sqrt(2)
        roots = (centre - radius, centre + radius) if quadratic else (centre,)
        for root in roots:
            tensor.apply_gram(basis, root, pool)
        # R's diagonal is the polynomial's value at each eigenvalue, which the next line inverts.
        growth = np.abs(np.diag(orthonormalize(basis, pool))).astype(np.float64)
        eigenvalues = centre + (np.sqrt(growth + radius**2) if quadratic else growth)
        yield eigenvalues
