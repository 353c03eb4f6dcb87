"""Alternating least squares (ALS) for Tucker-2: HOOI with one subspace iteration in place of each SVD."""

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats
from playwise.core.blocks import Local
from playwise.factorize.basis import Factor, gram, orthonormalize, random_matrix, right_multiply
from playwise.factorize.tensor import energy
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

_PROBES = 8


def sweep(
    by_quest: Unfolding, by_player: Unfolding, a: Factor, core: Floats, b: Factor, pool: ThreadPool
) -> Floats:
    """Solve for the orthonormal `a` and `b` in turn, in place, and return their core (slices, p, q)."""
    core = _solve(by_quest, a, b, core, pool)
    _solve(by_player, b, a, core.mT, pool)
    return by_quest.project(a, b, pool)


def _solve(tensor: Unfolding, factor: Factor, other: Factor, core: Floats, pool: ThreadPool) -> Floats:
    """Set `factor` (rows, rank) to a basis of its least-squares solution; return the core in that basis.

    With the core's unfolding orthonormalized, least squares is a plain product: there are no normal
    equations to solve, and so nothing that a singular core could break.
    """
    slices, rank, other_rank = core.shape
    # The unfolding's rank is at most this. The QR of `factor` completes the rest of the basis.
    independent = min(rank, slices * other_rank)
    coefficients = np.zeros((slices * other_rank, rank), np.float32)
    coefficients[:, :independent] = core.mT.reshape(-1, rank)[:, :independent]
    orthonormalize(Local(coefficients[:, :independent]), pool)
    tensor.combine(other, coefficients, factor, pool)
    r = orthonormalize(factor, pool)
    return (coefficients @ r.T).reshape(slices, other_rank, rank).mT


def expected_gain(
    by_quest: Unfolding,
    by_player: Unfolding,
    a: Factor,
    core: Floats,
    b: Factor,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> float:
    """An estimate of the energy that an ALS sweep over all slices would add, for a fraction of its cost."""
    return _factor_gain(by_quest, b, core, rng, pool) + _factor_gain(by_player, a, core.mT, rng, pool)


def _factor_gain(
    tensor: Unfolding, other: Factor, core: Floats, rng: np.random.Generator, pool: ThreadPool
) -> float:
    """The gain from solving for one factor, by Hutchinson's trace estimator on `_PROBES` random vectors."""
    slices, rank, _ = core.shape
    unfolded = core.mT.reshape(-1, rank)  # (slices * other rank, rank)
    core_gram = gram(Local(unfolded), pool)
    # The ridge keeps rounding from making a singular core's Gram matrix indefinite.
    core_gram[np.diag_indices(rank)] += 1e-6 * np.trace(core_gram) + 1e-30
    probes = random_matrix((_PROBES, rank), rng).T
    whitened = scipy.linalg.solve_triangular(scipy.linalg.cholesky(core_gram), probes)
    coefficients = unfolded @ whitened.astype(np.float32)
    probed = right_multiply(other, np.hstack(np.split(coefficients, slices)), pool)
    # `probed` has a group of columns for each slice, and this selects group c for slice c.
    selector = np.kron(np.eye(slices).reshape(-1, 1), np.eye(_PROBES)).astype(np.float32)
    return tensor.combined(probed, selector, pool).sum(energy) - energy(unfolded.T @ coefficients)
