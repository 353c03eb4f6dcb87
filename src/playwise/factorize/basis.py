"""Dense linear algebra on tall float32 matrices that are held in blocks of rows: QR, products, sketches."""

import math
from copy import deepcopy
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats
from playwise.core.blocks import Blocks, Local
from playwise.factorize.thread_pool import ThreadPool

Factor: TypeAlias = Blocks[Floats]
"""A tall matrix, in blocks of rows."""

# One CholeskyQR leaves an error in Q'Q of about float32's precision times the condition number squared.
_ONE_PASS_CONDITION = 10.0
_TWO_PASS_CONDITION = 1000.0
_PANEL_COLUMNS = 128


def random_matrix(shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """A test matrix with columns of about unit length. Uniform entries do as well as Gaussian, and faster."""
    return random_matrix_in_blocks(Local(slice(0, shape[0])), shape, rng).only()


def random_matrix_in_blocks(rows: Blocks[slice], shape: tuple[int, int], rng: np.random.Generator) -> Factor:
    """`random_matrix`'s values however the rows are split, so that a cluster starts as one machine does."""
    values = rows.map(_random_rows, shape, deepcopy(rng))
    _advance(rng, shape[0] * shape[1])
    return values


def gather_rows(matrix: Factor) -> Floats:
    """The blocks stacked into one array in this process."""
    if matrix.is_whole:
        return matrix.only()
    heights, widths = zip(*matrix.collect(np.shape), strict=True)
    out = np.empty((sum(heights), widths[0]), np.float32)
    for rows, block in zip(np.split(out, np.cumsum(heights[:-1])), matrix, strict=True):
        rows[:] = block
    return out


def gram(matrix: Factor, pool: ThreadPool) -> Floats:
    """The Gram matrix `matrix.T @ matrix`, in float64."""
    return matrix.sum(_gram, pool)


def right_multiply(matrix: Factor, small: Floats, pool: ThreadPool) -> Factor:
    """`matrix @ small`."""
    return matrix.map(_times, small, pool)


def orthonormalize(matrix: Factor, pool: ThreadPool) -> Floats:
    """Overwrite `matrix` (rows, width) with the Q of its thin QR factorization, and return R (width, width).

    The method is CholeskyQR, repeated once (CholeskyQR2) where the condition number calls for it. Nearly
    dependent columns go to Householder QR, which is several times slower and gives a full basis at any rank.
    """
    r_so_far: Floats | None = None
    for _ in range(2):
        r, condition = _cholesky(gram(matrix, pool))
        if not condition < _TWO_PASS_CONDITION:
            break
        matrix.update(_divide, triangular_inverse(r), pool)
        r_so_far = r if r_so_far is None else r @ r_so_far
        if condition < _ONE_PASS_CONDITION:
            return r_so_far.astype(np.float32)
    r = _tall_skinny_qr(matrix)
    return (r if r_so_far is None else r @ r_so_far).astype(np.float32)


def triangular_inverse(upper: Floats) -> Floats:
    return scipy.linalg.lapack.dtrtri(upper)[0].astype(np.float32)


def top_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues (count,) and their vectors (n, count), padded with zeros where n < count."""
    values, vectors = scipy.linalg.eigh(symmetric.astype(np.float32), driver="evd", check_finite=False)
    padding = 0, max(0, count - len(values))
    return np.pad(values[::-1][:count], padding), np.pad(vectors[:, ::-1][:, :count], ((0, 0), padding))


def _tall_skinny_qr(matrix: Factor) -> Floats:
    """TSQR, in place: a Householder QR of each block, and then one of their stacked R factors. Returns R."""
    if matrix.is_whole:
        matrix.only()[:], r = _householder_qr(matrix.only())
        return r
    block_qrs = matrix.map(_householder_qr)
    block_rs = block_qrs.collect(itemgetter(1))
    q, r = _householder_qr(np.concatenate(block_rs))
    ends = np.cumsum([len(each) for each in block_rs])
    matrix.assign(_combine_qs, block_qrs, block_qrs.spread(np.split(q, ends[:-1])))
    return r


def _householder_qr(matrix: Floats) -> tuple[Floats, Floats]:
    return scipy.linalg.qr(matrix, mode="economic", check_finite=False)


def _combine_qs(out: Floats | None, block_qr: tuple[Floats, Floats], outer_q: Floats) -> Floats:
    return np.matmul(block_qr[0], outer_q, out=out, order="C")


def _cholesky(gram_matrix: Floats) -> tuple[Floats, float]:
    """R with R'R = `gram_matrix`, and an estimate of R's condition number after scaling its columns to 1."""
    lengths = np.sqrt(np.diag(gram_matrix))
    if lengths.min() < 1e-15:  # The squares of a shorter column underflow float32.
        return gram_matrix, np.inf
    r, failed = scipy.linalg.lapack.dpotrf(gram_matrix / np.outer(lengths, lengths))
    if failed:
        return gram_matrix, np.inf
    inverse, _ = scipy.linalg.lapack.dtrtri(r)
    return r * lengths, float(np.linalg.norm(inverse, axis=1).max())


def _gram(matrix: Floats, pool: ThreadPool) -> Floats:
    return pool.sum(lambda rows: matrix[rows].T @ matrix[rows], len(matrix))


def _times(matrix: Floats, small: Floats, pool: ThreadPool) -> Floats:
    out = np.empty((len(matrix), small.shape[1]), np.float32)
    pool.run(lambda rows: np.copyto(out[rows], matrix[rows] @ small), len(matrix))
    return out


def _divide(matrix: Floats, r_inverse: Floats, pool: ThreadPool) -> None:
    """`matrix @= r_inverse` in place, for an upper triangular `r_inverse`."""

    def divide(rows: slice) -> None:
        # Panels from right to left skip the triangle's zeros, and never read what they have written.
        for first in reversed(range(0, len(r_inverse), _PANEL_COLUMNS)):
            stop = first + _PANEL_COLUMNS
            matrix[rows, first:stop] = matrix[rows, :stop] @ r_inverse[:stop, first:stop]

    pool.run(divide, len(matrix))


def _random_rows(rows: slice, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    rng = deepcopy(rng)
    _advance(rng, rows.start * shape[1])
    values = rng.random((rows.stop - rows.start, shape[1]), np.float32)
    values -= 0.5
    values *= math.sqrt(12 / shape[0])  # A uniform variable's variance is 1/12.
    return values


def _advance(rng: np.random.Generator, floats: int) -> None:
    """Jump ahead as if `rng` had drawn so many float32. PCG64 makes two in a step, and buffers the second."""
    bits = rng.bit_generator
    assert isinstance(bits, np.random.PCG64)
    if floats and bits.state["has_uint32"]:
        rng.random(dtype=np.float32)
        floats -= 1
    if floats:
        bits.advance(floats // 2)
        rng.random(floats % 2, np.float32)
