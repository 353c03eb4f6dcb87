"""Orthonormal bases of tall float32 matrices."""

import math

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats
from playwise.factorize.workers import Workers

# A Cholesky pass leaves an error in Q'Q of about float32's precision times the condition squared.
_ONE_PASS_CONDITION = 10.0
_TWO_PASS_CONDITION = 1000.0
_PANEL_COLUMNS = 128


def noise(shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Random columns of about unit length; uniform values serve as well as normal ones and come sooner."""
    values = rng.random(shape, np.float32)
    values -= 0.5
    values *= math.sqrt(12 / shape[0])
    return values


def gram(matrix: Floats, workers: Workers) -> Floats:
    """`matrix.T @ matrix`, in float64."""
    return workers.sum(lambda rows: matrix[rows].T @ matrix[rows], len(matrix))


def orthonormalize(matrix: Floats, workers: Workers) -> Floats:
    """Overwrite a tall `matrix` with Q of its QR factorization, and return R.

    Cholesky-QR does it in two matrix products. Columns that are too nearly dependent for that go to
    Householder QR, which is several times slower and gives a full basis whatever the rank.
    """
    triangle: Floats = np.eye(matrix.shape[1])
    for attempt in range(2):
        factor, condition = _cholesky(gram(matrix, workers))
        if not condition < _TWO_PASS_CONDITION:
            break
        _divide(matrix, factor, workers)
        triangle = factor @ triangle if attempt else factor
        if condition < _ONE_PASS_CONDITION:
            return triangle.astype(np.float32)
    matrix[:], factor = scipy.linalg.qr(matrix, mode="economic", check_finite=False)
    return (factor @ triangle).astype(np.float32)


def _cholesky(square: Floats) -> tuple[Floats, float]:
    """R with R'R = square, and an estimate of its condition once its columns have equal length."""
    lengths = np.sqrt(np.diag(square))
    # Shorter columns have squares that underflow float32.
    if lengths.min() < 1e-15:
        return square, np.inf
    factor, failed = scipy.linalg.lapack.dpotrf(square / np.outer(lengths, lengths))
    if failed:
        return square, np.inf
    inverse, _ = scipy.linalg.lapack.dtrtri(factor)
    return factor * lengths, float(np.linalg.norm(inverse, axis=1).max())


def _divide(matrix: Floats, triangle: Floats, workers: Workers) -> None:
    inverse = scipy.linalg.lapack.dtrtri(triangle)[0].astype(np.float32)

    def divide(rows: slice) -> None:
        # Panels from right to left skip the triangle's zeros, and never read what they have written.
        for first in reversed(range(0, len(inverse), _PANEL_COLUMNS)):
            stop = first + _PANEL_COLUMNS
            matrix[rows, first:stop] = matrix[rows, :stop] @ inverse[:stop, first:stop]

    workers.run(divide, len(matrix))
