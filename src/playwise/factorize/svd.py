"""The randomized truncated SVD of one sparse matrix, by Chebyshev-filtered subspace iteration."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from playwise.core.arrays import Floats
from playwise.core.blocks import Blocks, Local
from playwise.factorize.basis import Factor, orthonormalize, right_multiply
from playwise.factorize.initialization import add_heaviest_fibres
from playwise.factorize.subspace import chebyshev_iteration, randomized_range
from playwise.factorize.thread_pool import ThreadPool, start_pool
from playwise.factorize.unfoldings import ByQuest, Unfolding
from playwise.factorize.validation import Sparse, clamp_rank, seeded_rng

_MAX_ROUNDS = 20
_TIGHT_TOLERANCE, _LOOSE_TOLERANCE = 1e-3, 5e-3
"""Iteration ends once a round moves the singular values by this share of themselves, on average."""
_SMALL_SIDE = 4096
"""Where the shorter side is no longer than this, rounds are cheap and the tolerance is the tight one."""
_NUMERICAL_ZERO = 1e-5
"""Singular values below this share of the largest cannot be told from float32 rounding."""


@dataclass(frozen=True, slots=True, eq=False)
class Svd:
    """`matrix ~ U @ diag(S) @ V.T`, with orthonormal U and V, and S positive and descending."""

    U: Floats  # (quests, r)
    S: Floats  # (r,)
    V: Floats  # (players, r)


def truncated_svd(matrix: Sparse, rank: int, *, seed: int = 0) -> Svd:
    """The top `rank` singular triplets of a sparse quests x players matrix, without any that are zero."""
    u, values, v = svd_in_blocks(Local([matrix]), rank, seed=seed)
    return Svd(U=u, S=values, V=v.only())


def svd_in_blocks(
    matrices: Blocks[Iterable[Sparse]], rank: int, *, seed: int = 0
) -> tuple[Floats, Floats, Factor]:
    """U, S and V of `truncated_svd`, from a list of one matrix for each block. V stays with the blocks."""
    by_quest, scale = ByQuest.of(matrices)
    side = min(by_quest.shape)
    rank = clamp_rank(rank, side, "rank")
    # Iterating on the shorter side is cheaper, and exact once the basis spans it.
    wide = by_quest.shape[1] > side
    tensor = by_quest.transposed() if wide else by_quest
    del by_quest
    width = min(side, rank + max(20, rank // 10))
    with start_pool() as pool:
        short = _dominant_basis(tensor, rank, width, seeded_rng(seed), pool)
        # Rayleigh-Ritz: the SVD of the small R, where QR is the matrix times the basis.
        long = tensor.multiply(short, pool)
        left, values, right = np.linalg.svd(orthonormalize(long, pool))
        kept = np.count_nonzero(values[:rank] > _NUMERICAL_ZERO * values[0])
        long, short = right_multiply(long, left[:, :kept], pool), right_multiply(short, right[:kept].T, pool)
    values = (values[:kept].astype(np.float64) * scale).astype(np.float32)
    return (short.only(), values, long) if wide else (long.only(), values, short)


def _dominant_basis(
    tensor: Unfolding, rank: int, width: int, rng: np.random.Generator, pool: ThreadPool
) -> Factor:
    if tensor.shape[1] > _SMALL_SIDE:
        basis, transposed = tensor.random_matrix(width, rng), tensor.transposed()
        add_heaviest_fibres(
            basis, width, width, transposed, (transposed.row_energies(), tensor.row_energies()), pool
        )
        tolerance = _LOOSE_TOLERANCE
    else:
        basis, tolerance = randomized_range(tensor, width, rng, pool), _TIGHT_TOLERANCE
    before = np.zeros(rank)
    for eigenvalues in islice(chebyshev_iteration(tensor, basis, pool), _MAX_ROUNDS):
        values = np.sqrt(np.sort(eigenvalues)[::-1][:rank])
        nonzero = values > _NUMERICAL_ZERO * values[0]
        if np.abs(1 - before[nonzero] / values[nonzero]).sum() <= tolerance * nonzero.sum():
            break
        before = values
    return basis
