"""Checks on the factorizations' arguments."""

import logging
from collections.abc import Iterable
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats
from playwise.core.errors import PlaywiseError

logger = logging.getLogger(__name__)

Sparse: TypeAlias = Any
"""A SciPy sparse array or matrix of any format; SciPy ships no types."""


def whole_number(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise PlaywiseError(f"The {name} is {value!r}.", f"Give a whole number of at least {least}.")
    return int(value)


def clamp_rank(rank: object, limit: int, name: str) -> int:
    """`rank`, lowered to `limit` with a note if it is higher."""
    asked = whole_number(rank, name, least=1)
    if asked > limit:
        logger.warning("The %s %d is more than the data allows; using %d.", name, asked, limit)
    return min(asked, limit)


def seeded_rng(seed: object) -> np.random.Generator:
    return np.random.default_rng(whole_number(seed, "seed", least=0))


def checked_start(factor: Floats, name: str, rows: int) -> Floats:
    factor = np.asarray(factor)
    if factor.ndim != 2 or factor.dtype.kind not in "iuf" or not np.isfinite(factor).all():
        raise PlaywiseError(
            f"The start's {name} is not a matrix of finite numbers.",
            "Start from the factors of an earlier fit, or leave the start out.",
        )
    if len(factor) > rows:
        raise PlaywiseError(
            f"The start's {name} has {len(factor)} rows, but the slices call for {rows}.",
            "Drop the rows of the quests and players that are gone, or leave the start out.",
        )
    return factor


def checked_slices(slices: Iterable[Sparse]) -> list[Sparse]:
    """The slices as sorted float64 CSR copies without duplicates or stored zeros."""
    if sp.issparse(slices) or not isinstance(slices, Iterable):
        raise PlaywiseError("The slices are not a list of matrices.", "Pass a list, even of one matrix.")
    matrices = [_checked_slice(c, matrix) for c, matrix in enumerate(slices)]
    if not matrices:
        raise PlaywiseError("There are no slices to factorize.", "Pass at least one quests x players matrix.")
    for c, matrix in enumerate(matrices):
        if matrix.shape != matrices[0].shape:
            raise PlaywiseError(
                f"Slice {c} has shape {matrix.shape}, but slice 0 has shape {matrices[0].shape}.",
                "Give every slice the same quests as rows and the same players as columns.",
            )
    return matrices


def _checked_slice(c: int, matrix: Sparse) -> Sparse:
    if not sp.issparse(matrix) or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise PlaywiseError(
            f"Slice {c} is not a two-dimensional SciPy sparse matrix of real numbers.",
            "Build each slice with scipy.sparse.csr_array, quests as rows and players as columns.",
        )
    if 0 in matrix.shape:
        raise PlaywiseError(f"Slice {c} has shape {matrix.shape}.", "Pass at least one quest and one player.")
    matrix = sp.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise PlaywiseError(f"Slice {c} holds NaN or an infinite value.", "Drop or replace those values.")
    # max * sqrt(nnz) bounds the slice's norm, and so every entry of a core and every singular value.
    if np.abs(matrix.data).max(initial=0) > float(np.finfo(np.float32).max) / np.sqrt(matrix.nnz or 1):
        raise PlaywiseError(f"Slice {c} holds values too large for float32 factors.", "Scale the slice down.")
    return matrix
