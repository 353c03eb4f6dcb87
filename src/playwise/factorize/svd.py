"""A randomized truncated SVD of one sparse matrix."""

from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.basis import orthonormalize
from playwise.factorize.ranks import clamp_rank
from playwise.factorize.subspace import dominant_basis
from playwise.factorize.tensor import Sparse, SparseTensor
from playwise.factorize.workers import start_workers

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
        short = dominant_basis(tensor, width, 8, np.random.default_rng(seed), workers)
        long = tensor.combine(short, np.eye(width, dtype=np.float32), workers)
        triangle = orthonormalize(long, workers)
    left, values, right = np.linalg.svd(triangle)
    kept = np.count_nonzero(values[:rank] > _NUMERICAL_ZERO * values[0])
    long, short = long @ left[:, :kept], short @ right[:kept].T
    values = (values[:kept].astype(np.float64) * scale).astype(np.float32)
    return Svd(U=short, S=values, V=long) if wide else Svd(U=long, S=values, V=short)
