"""A randomized truncated SVD of one sparse matrix."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.arguments import clamp_rank, seeded
from playwise.factorize.basis import noise, orthonormalize
from playwise.factorize.subspace import refine
from playwise.factorize.tensor import Sparse, SparseTensor
from playwise.factorize.workers import Workers, start_workers

_MAX_ROUNDS = 20
_TOLERANCE = 1e-3
"""Iteration ends once a round moves the singular values by this share of themselves, on average."""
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
    tensor, scale = SparseTensor.from_slices([matrix])
    side = min(tensor.shape)
    rank = clamp_rank(rank, side, "rank")
    # Iterating on the shorter side is cheaper, and exact once the basis spans it.
    wide = tensor.shape[1] > side
    if wide:
        tensor = tensor.transposed()
    width = min(side, rank + max(20, rank // 10))
    with start_workers() as workers:
        short = _dominant_basis(tensor, rank, width, seeded(seed), workers)
        long = tensor.multiply(short, workers)
        triangle = orthonormalize(long, workers)
    left, values, right = np.linalg.svd(triangle)
    kept = np.count_nonzero(values[:rank] > _NUMERICAL_ZERO * values[0])
    long, short = long @ left[:, :kept], short @ right[:kept].T
    values = (values[:kept].astype(np.float64) * scale).astype(np.float32)
    return Svd(U=short, S=values, V=long) if wide else Svd(U=long, S=values, V=short)


def _dominant_basis(
    tensor: SparseTensor, rank: int, width: int, rng: np.random.Generator, workers: Workers
) -> Floats:
    basis = noise((tensor.shape[1], width), rng)
    before = np.zeros(rank)
    for eigenvalues in islice(refine(tensor, basis, workers), _MAX_ROUNDS):
        values = np.sqrt(np.sort(eigenvalues)[::-1][:rank])
        live = values > _NUMERICAL_ZERO * values[0]
        if np.abs(1 - before[live] / values[live]).sum() <= _TOLERANCE * live.sum():
            break
        before = values
    return basis
