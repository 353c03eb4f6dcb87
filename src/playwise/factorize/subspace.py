"""The dominant subspace of one side of a sparse tensor, from sparse products alone."""

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.basis import orthonormalize
from playwise.factorize.tensor import SparseTensor
from playwise.factorize.workers import Workers


def dominant_basis(
    tensor: SparseTensor, width: int, steps: int, rng: np.random.Generator, workers: Workers
) -> Floats:
    """An orthonormal (columns, width) basis near the top eigenvectors of the sum of `Y_c.T @ Y_c`."""
    basis = rng.standard_normal((tensor.shape[1], width), np.float32)
    for _ in range(steps):
        tensor.apply_gram(basis, 0.0, workers)
        orthonormalize(basis, workers)
    return basis
