"""Orthonormal bases of tall float32 matrices."""

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats
from playwise.factorize.workers import Workers

# A Cholesky pass leaves an error in Q'Q of about float32's precision times the condition squared.
_ONE_PASS_CONDITION = 10.0
_TWO_PASS_CONDITION = 1000.0


def orthonormalize(matrix: Floats, workers: Workers) -> Floats:
    """Overwrite a tall `matrix` with Q of its QR factorization, and return R.

    Cholesky-QR does it in two matrix products. Columns that are too nearly dependent for that go to
    Householder QR, which is several times slower and gives a full basis whatever the rank.
    """
    triangle = np.eye(matrix.shape[1])
    for attempt in range(2):
        factor, condition = _cholesky(workers.sum(lambda rows: matrix[rows].T @ matrix[rows], len(matrix)))
        if not condition < _TWO_PASS_CONDITION:
            break
        _divide(matrix, factor, workers)
        triangle = factor @ triangle if attempt else factor
        if condition < _ONE_PASS_CONDITION:
            return triangle.astype(np.float32)
    matrix[:], factor = scipy.linalg.qr(matrix, mode="economic", check_finite=False)
    return (factor @ triangle).astype(np.float32)


def _cholesky(gram: Floats) -> tuple[Floats, float]:
    """R with R'R = gram, and an estimate of its condition once its columns have equal length."""
    lengths = np.sqrt(np.diag(gram))
    # Shorter columns have squares that underflow float32.
    if lengths.min() < 1e-15:
        return gram, np.inf
    factor, failed = scipy.linalg.lapack.dpotrf(gram / np.outer(lengths, lengths))
    if failed:
        return gram, np.inf
    inverse, _ = scipy.linalg.lapack.dtrtri(factor)
    return factor * lengths, float(np.linalg.norm(inverse, axis=1).max())


def _divide(matrix: Floats, triangle: Floats, workers: Workers) -> None:
    inverse = scipy.linalg.lapack.dtrtri(triangle)[0].astype(np.float32)

    def divide(rows: slice) -> None:
        matrix[rows] = matrix[rows] @ inverse

    workers.run(divide, len(matrix))
