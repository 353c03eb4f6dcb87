"""Sweeps of alternating least squares for Tucker-2."""

from dataclasses import dataclass, field

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats
from playwise.core.blocks import Local
from playwise.factorize.basis import Factor, gram, orthonormalize, random_matrix, right_multiply
from playwise.factorize.tensor import energy
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

_PROBES = 8


@dataclass(slots=True, eq=False)
class AlsFit:
    """A fit in progress, which overwrites the orthonormal `a` and `b` that it is given."""

    by_quest: Unfolding
    by_player: Unfolding
    a: Factor
    b: Factor
    pool: ThreadPool
    core: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.core = self.by_quest.project(self.a, self.b, self.pool)

    def sweep(self) -> float:
        """Solve for A, B and the core in turn, and return the energy gained."""
        before = energy(self.core)
        core = self._solve(self.by_quest, self.a, self.b, self.core)
        self._solve(self.by_player, self.b, self.a, core.transpose(0, 2, 1))
        self.core = self.by_quest.project(self.a, self.b, self.pool)
        return energy(self.core) - before

    def _solve(self, tensor: Unfolding, factor: Factor, other: Factor, core: Floats) -> Floats:
        """Set `factor` to a basis of the best fit to the tensor's rows, and return the core in that basis.

        With the unfolded core orthonormalized, least squares is a plain product: there is no
        system to solve, and nothing that a singular core could break.
        """
        slices, rank, other_rank = core.shape
        # The core has no more independent rows than this; QR completes the rest of the basis.
        useful = min(rank, slices * other_rank)
        coefficients = np.zeros((slices * other_rank, rank), np.float32)
        coefficients[:, :useful] = core.transpose(0, 2, 1).reshape(-1, rank)[:, :useful]
        orthonormalize(Local(coefficients[:, :useful]), self.pool)
        tensor.combine(other, coefficients, factor, self.pool)
        triangle = orthonormalize(factor, self.pool)
        return (coefficients @ triangle.T).reshape(slices, other_rank, rank).transpose(0, 2, 1)


def expected_gain(
    by_quest: Unfolding,
    by_player: Unfolding,
    a: Factor,
    core: Floats,
    b: Factor,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> float:
    """About what a sweep over all slices would gain, for a small part of its cost."""
    for_a = _solving_gain(by_quest, b, core, rng, pool)
    return for_a + _solving_gain(by_player, a, core.transpose(0, 2, 1), rng, pool)


def _solving_gain(
    tensor: Unfolding, other: Factor, core: Floats, rng: np.random.Generator, pool: ThreadPool
) -> float:
    """The energy that least squares would add to a factor, from a few random mixes of its columns."""
    slices, rank, _ = core.shape
    unfolded = core.transpose(0, 2, 1).reshape(-1, rank)
    square = gram(Local(unfolded), pool)
    # The ridge keeps rounding from making a singular core's matrix indefinite.
    square[np.diag_indices(rank)] += 1e-6 * np.trace(square) + 1e-30
    probes = scipy.linalg.solve_triangular(
        scipy.linalg.cholesky(square), random_matrix((_PROBES, rank), rng).T
    )
    coefficients = unfolded @ probes.astype(np.float32)
    probed = right_multiply(other, np.hstack(np.split(coefficients, slices)), pool)
    # Each slice takes its own columns of `probed`.
    own = np.einsum("cd,ij->cdij", np.eye(slices), np.eye(_PROBES)).reshape(-1, _PROBES).astype(np.float32)
    return tensor.combined(probed, own, pool).sum(energy) - energy(unfolded.T @ coefficients)
