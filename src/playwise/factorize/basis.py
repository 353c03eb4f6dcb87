"""Orthonormal bases of tall float32 matrices."""

import math
from copy import deepcopy
from typing import TypeAlias

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats
from playwise.core.blocks import Blocks
from playwise.factorize.thread_pool import ThreadPool

Factor: TypeAlias = Blocks[Floats]
"""A tall matrix, in blocks of rows."""

# A Cholesky pass leaves an error in Q'Q of about float32's precision times the condition squared.
_ONE_PASS_CONDITION = 10.0
_TWO_PASS_CONDITION = 1000.0
_PANEL_COLUMNS = 128


def random_matrix(shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Random columns of about unit length; uniform values serve as well as normal ones and come sooner."""
    values = _random_rows(slice(0, shape[0]), shape, rng)
    _skip(rng, shape[0] * shape[1])
    return values


def random_matrix_in_blocks(rows: Blocks[slice], shape: tuple[int, int], rng: np.random.Generator) -> Factor:
    """The values of `random_matrix`, however the rows are split."""
    values = rows.map(_random_rows, shape, deepcopy(rng))
    _skip(rng, shape[0] * shape[1])
    return values


def gather_rows(matrix: Factor) -> Floats:
    """The blocks as one array in this process; of the players' factor, only once the fit is over."""
    if matrix.is_whole:
        return matrix.only()
    heights, widths = zip(*matrix.collect(np.shape), strict=True)
    out = np.empty((sum(heights), widths[0]), np.float32)
    for rows, block in zip(np.split(out, np.cumsum(heights[:-1])), matrix, strict=True):
        rows[:] = block
    return out


def gram(matrix: Factor, pool: ThreadPool) -> Floats:
    """`matrix.T @ matrix`, in float64."""
    return matrix.sum(_gram, pool)


def right_multiply(matrix: Factor, small: Floats, pool: ThreadPool) -> Factor:
    """`matrix @ small`."""
    return matrix.map(_times, small, pool)


def orthonormalize(matrix: Factor, pool: ThreadPool) -> Floats:
    """Overwrite a tall `matrix` with Q of its QR factorization, and return R.

    Cholesky-QR does it in two matrix products. Columns that are too nearly dependent for that go to
    Householder QR, which is several times slower and gives a full basis whatever the rank.
    """
    earlier: Floats | None = None
    for _ in range(2):
        factor, condition = _cholesky(gram(matrix, pool))
        if not condition < _TWO_PASS_CONDITION:
            break
        matrix.update(_divide, scipy.linalg.lapack.dtrtri(factor)[0].astype(np.float32), pool)
        earlier = factor if earlier is None else factor @ earlier
        if condition < _ONE_PASS_CONDITION:
            return earlier.astype(np.float32)
    factor = _householder(matrix)
    return (factor if earlier is None else factor @ earlier).astype(np.float32)


def top_eigenpairs(square: Floats, count: int) -> tuple[Floats, Floats]:
    """The top eigenvalues and eigenvectors, strongest first; zeros where there are fewer than `count`."""
    values, vectors = scipy.linalg.eigh(square.astype(np.float32), driver="evd", check_finite=False)
    missing = 0, max(0, count - len(values))
    return np.pad(values[::-1][:count], missing), np.pad(vectors[:, ::-1][:, :count], ((0, 0), missing))


def _householder(matrix: Factor) -> Floats:
    """Tall-skinny QR: that of each block, and then that of their triangles, one above the other."""
    if matrix.is_whole:
        matrix.only()[:], triangle = _qr(matrix.only())
        return triangle
    parts = matrix.map(_qr)
    triangles = parts.collect(_second)
    turns, triangle = _qr(np.concatenate(triangles))
    ends = np.cumsum([len(each) for each in triangles])
    matrix.assign(_turned, parts, parts.spread(np.split(turns, ends[:-1])))
    return triangle


def _qr(matrix: Floats) -> tuple[Floats, Floats]:
    return scipy.linalg.qr(matrix, mode="economic", check_finite=False)


def _second(part: tuple[Floats, Floats]) -> Floats:
    return part[1]


def _turned(spare: Floats | None, part: tuple[Floats, Floats], turn: Floats) -> Floats:
    return np.matmul(part[0], turn, out=spare, order="C")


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


def _gram(matrix: Floats, pool: ThreadPool) -> Floats:
    return pool.sum(lambda rows: matrix[rows].T @ matrix[rows], len(matrix))


def _times(matrix: Floats, small: Floats, pool: ThreadPool) -> Floats:
    out = np.empty((len(matrix), small.shape[1]), np.float32)
    pool.run(lambda rows: np.copyto(out[rows], matrix[rows] @ small), len(matrix))
    return out


def _divide(matrix: Floats, inverse: Floats, pool: ThreadPool) -> None:
    def divide(rows: slice) -> None:
        # Panels from right to left skip the triangle's zeros, and never read what they have written.
        for first in reversed(range(0, len(inverse), _PANEL_COLUMNS)):
            stop = first + _PANEL_COLUMNS
            matrix[rows, first:stop] = matrix[rows, :stop] @ inverse[:stop, first:stop]

    pool.run(divide, len(matrix))


def _random_rows(rows: slice, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    rng = deepcopy(rng)
    _skip(rng, rows.start * shape[1])
    values = rng.random((rows.stop - rows.start, shape[1]), np.float32)
    values -= 0.5
    values *= math.sqrt(12 / shape[0])
    return values


def _skip(rng: np.random.Generator, floats: int) -> None:
    """Jump to where `rng` would be after drawing that many float32, which it makes two at a time."""
    bits = rng.bit_generator
    assert isinstance(bits, np.random.PCG64)
    if floats and bits.state["has_uint32"]:
        rng.random(dtype=np.float32)
        floats -= 1
    if floats:
        bits.advance(floats // 2)
        rng.random(floats % 2, np.float32)
