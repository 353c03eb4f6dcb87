"""A randomized truncated SVD of one sparse matrix."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from playwise.core.arrays import Floats
from playwise.core.blocks import Blocks, Local
from playwise.factorize.basis import Factor, orthonormalize, times
from playwise.factorize.initialization import add_heaviest
from playwise.factorize.subspace import random_basis, refine
from playwise.factorize.tensor import Sparse
from playwise.factorize.thread_pool import Workers, start_workers
from playwise.factorize.unfoldings import ByQuest, Side
from playwise.factorize.validation import clamp_rank, seeded

_MAX_ROUNDS = 20
_SMALL_TOLERANCE, _LARGE_TOLERANCE = 1e-3, 5e-3
"""Iteration ends once a round moves the singular values by this share of themselves, on average."""
_SMALL_SIDE = 4096
"""Up to here rounds cost too little to be worth saving."""
_NUMERICAL_ZERO = 1e-5
"""Singular values below this share of the largest cannot be told from float32 rounding."""


@dataclass(frozen=True, slots=True, eq=False)
class Svd:
    """`matrix ~ U @ diag(S) @ V.T`, with orthonormal U and V, and S positive and descending."""

    U: Floats  # (quests, r)
    S: Floats  # (r,)
    V: Floats  # (players, r)


def truncated_svd(matrix: Sparse, rank: int, *, seed: int = 0) -> Svd:
    """The top `rank` singular triplets of a sparse quests x players matrix, less any that are zero."""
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
    with start_workers() as workers:
        short = _dominant_basis(tensor, rank, width, seeded(seed), workers)
        long = tensor.multiply(short, workers)
        left, values, right = np.linalg.svd(orthonormalize(long, workers))
        kept = np.count_nonzero(values[:rank] > _NUMERICAL_ZERO * values[0])
        long, short = times(long, left[:, :kept], workers), times(short, right[:kept].T, workers)
    values = (values[:kept].astype(np.float64) * scale).astype(np.float32)
    return (short.only(), values, long) if wide else (long.only(), values, short)


def _dominant_basis(
    tensor: Side, rank: int, width: int, rng: np.random.Generator, workers: Workers
) -> Factor:
    if tensor.shape[1] > _SMALL_SIDE:
        basis, turned = tensor.noise(width, rng), tensor.transposed()
        add_heaviest(basis, width, width, turned, (turned.row_energies(), tensor.row_energies()), workers)
        tolerance = _LARGE_TOLERANCE
    else:
        basis, tolerance = random_basis(tensor, width, rng, workers), _SMALL_TOLERANCE
    before = np.zeros(rank)
    for eigenvalues in islice(refine(tensor, basis, workers), _MAX_ROUNDS):
        values = np.sqrt(np.sort(eigenvalues)[::-1][:rank])
        live = values > _NUMERICAL_ZERO * values[0]
        if np.abs(1 - before[live] / values[live]).sum() <= tolerance * live.sum():
            break
        before = values
    return basis
