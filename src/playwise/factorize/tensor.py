"""Sparse slices under one index, and their products with dense factors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.errors import PlaywiseError
from playwise.factorize import kernels
from playwise.factorize.thread_pool import ThreadPool

Sparse: TypeAlias = Any
"""A SciPy sparse array or matrix of any format; SciPy ships no types."""

_VECTOR_WIDTH = 32
"""The floats that one turn of a kernel's vectorized loop takes; any remainder goes slower."""
_LARGE_SLICE = 2**16
"""The entries of a core's slice from which the rows saved by splitting the cells outweigh the splitting."""
_SAME = 3e-7
"""Values are at most 1, and differ by this much when they have been divided by another scale."""
_PANEL_COLUMNS = 96
"""Few enough that the busiest rows stay in the cache, and enough to be worth a pass over the cells."""


@dataclass(frozen=True, slots=True)
class SparseTensor:
    """Slices Y_c in compressed rows, with one index for all and a value per cell and slice."""

    offsets: Ints  # (rows + 1,)
    columns: Ints  # (cells,)
    values: Floats  # (cells, slices)
    shape: tuple[int, int]

    @classmethod
    def from_slices(cls, slices: Iterable[Sparse]) -> tuple[Self, float]:
        """Merge the slices, divided by the returned scale so that their squares suit float32."""
        matrices = _checked(slices)
        pattern = sum((matrix.astype(bool) for matrix in matrices[1:]), matrices[0].astype(bool))
        pattern.sort_indices()
        cells = _cell_numbers(pattern)
        scale = max(float(np.abs(matrix.data).max(initial=0)) for matrix in matrices) or 1.0
        values = np.zeros((len(cells), len(matrices)), np.float32)
        for c, matrix in enumerate(matrices):
            own = slice(None) if matrix.nnz == len(cells) else np.searchsorted(cells, _cell_numbers(matrix))
            values[own, c] = matrix.data / scale
        return cls(
            pattern.indptr.astype(np.int64), pattern.indices.astype(np.int32), values, pattern.shape
        ), scale

    @property
    def slices(self) -> int:
        return self.values.shape[1]

    def energy(self) -> float:
        """The sum of all squared values."""
        return energy(self.values)

    def row_energies(self, weights: Floats | None = None) -> Floats:
        """`weights` has one for each column."""
        squares = np.einsum("ij,ij->i", self.values, self.values)
        weights = np.ones(self.shape[1]) if weights is None else weights
        return sp.csr_array((squares, self.columns, self.offsets), self.shape) @ weights

    def rows(self, chosen: Ints) -> Self:
        """-1 gives an empty row."""
        counts = np.append(np.diff(self.offsets), 0)[chosen]
        offsets = np.append(0, counts.cumsum())
        cells = np.repeat(self.offsets[chosen] - offsets[:-1], counts) + np.arange(offsets[-1])
        return type(self)(
            offsets, self.columns[cells], self.values.take(cells, axis=0), (len(chosen), self.shape[1])
        )

    def minus(self, other: Self) -> Self:
        """The cells that differ by more than rounding. `other` may lack the last rows and columns."""
        offsets = np.pad(other.offsets, (0, self.shape[0] - other.shape[0]), "edge")
        own, taken = (self.offsets, self.columns, self.values), (offsets, other.columns, other.values)
        return type(self)(*kernels.difference(own, taken, _SAME), self.shape)

    def mix_slices(self, mixes: Floats) -> Self:
        """The tensor whose slice k is the sum of `mixes[c, k] * Y_c`."""
        return replace(self, values=self.values @ mixes)

    def transposed(self) -> Self:
        order = sp.csr_array((np.arange(len(self.columns)), self.columns, self.offsets), self.shape).tocsc()
        offsets, columns = order.indptr.astype(np.int64), order.indices.astype(np.int32)
        return type(self)(offsets, columns, self.values[order.data], self.shape[::-1])

    def multiply(self, dense: Floats, pool: ThreadPool) -> Floats:
        """Every `Y_c @ dense`, side by side."""
        out = np.empty((self.shape[0], self.slices * dense.shape[1]), np.float32)
        pool.run(lambda rows: np.copyto(out[rows], self._block_product(rows, dense)), self.shape[0])
        return out

    def combine(self, dense: Floats, coefficients: Floats, out: Floats, pool: ThreadPool) -> None:
        """Set `out` to the sum of `Y_c @ dense @ M_c`, where `coefficients` stacks the M_c."""

        def fill(rows: slice) -> None:
            np.matmul(self._block_product(rows, dense), coefficients, out=out[rows])

        pool.run(fill, self.shape[0])

    def project(self, left: Floats, right: Floats, pool: ThreadPool) -> Floats:
        """Every `left.T @ Y_c @ right`, as (slices, left's width, right's width)."""
        if left.shape[1] * right.shape[1] < _LARGE_SLICE:
            return self.project_rows(left, right, pool)
        # A row costs the same however few cells it has, so the busy columns go as rows of the transpose.
        across = self._busy_columns()[self.columns]
        core = self._only(~across).project_rows(left, right, pool)
        core += self._only(across).transposed().project_rows(right, left, pool).mT
        return core

    def project_rows(self, left: Floats, right: Floats, pool: ThreadPool) -> Floats:
        """As `project`, at the cost of every row that has a cell."""
        used = np.flatnonzero(np.diff(self.offsets))
        if not len(used):
            return np.zeros((self.slices, left.shape[1], right.shape[1]), np.float32)
        packed = replace(self, offsets=np.append(self.offsets[used], self.offsets[-1]))
        total = pool.sum(lambda rows: left[used[rows]].T @ packed._block_product(rows, right), len(used))
        return total.reshape(left.shape[1], self.slices, -1).transpose(1, 0, 2).astype(np.float32, order="C")

    def _busy_columns(self) -> Mask:
        """Marks the columns above the cell count that makes them, and the rows with other cells, fewest.

        Beginners play few quests and veterans are few players, so this often halves the lines to visit.
        """
        counts = np.bincount(self.columns, minlength=self.shape[1])
        firsts = self.offsets[:-1][np.diff(self.offsets) > 0]
        quietest = np.minimum.reduceat(counts[self.columns], firsts)
        rows = np.bincount(quietest, minlength=counts.max() + 1).cumsum()
        columns = self.shape[1] - np.bincount(counts).cumsum()
        return counts > np.argmin(rows + columns)

    def _only(self, cells: Mask) -> Self:
        offsets = np.append(0, cells.cumsum())[self.offsets]
        return replace(
            self, offsets=offsets, columns=self.columns[cells], values=self.values.compress(cells, axis=0)
        )

    def product_gram(self, dense: Floats, pool: ThreadPool) -> Floats:
        """`Z.T @ Z` in float64, where Z is what `multiply` gives, which is never held whole."""

        def square(rows: slice) -> Floats:
            block = self._block_product(rows, dense)
            return block.T @ block

        return pool.sum(square, self.shape[0])

    def apply_gram(self, dense: Floats, shift: float, pool: ThreadPool) -> None:
        """Replace `dense` by `(G - shift * I) @ dense`, where G is the sum of `Y_c.T @ Y_c`."""

        def apply(span: slice) -> None:
            part = dense[:, span]
            used = part.shape[1]
            panel, out = (_aligned_zeros(len(part), _whole_vectors(used)) for _ in range(2))
            panel[:, :used] = part
            np.multiply(panel, np.float32(-shift), out=out)
            kernels.add_gram_product(self.offsets, self.columns, self.values, panel, out)
            part[:] = out[:, :used]

        # The kernel writes to scattered rows, so threads take columns to stay out of each other's way.
        width = dense.shape[1]
        pool.run(apply, width, min(_PANEL_COLUMNS, _whole_vectors(-(-width // pool.count))))

    def _block_product(self, rows: slice, dense: Floats) -> Floats:
        """The given rows of every `Y_c @ dense`, side by side."""
        out = np.empty((rows.stop - rows.start, self.slices, dense.shape[1]), np.float32)
        kernels.multiply(self.offsets[rows.start : rows.stop + 1], self.columns, self.values, dense, out)
        return out.reshape(len(out), -1)


def energy(array: Floats) -> float:
    """The sum of squares."""
    return float(np.square(array).sum(dtype=np.float64))


def slice_gram(samples: Floats) -> Floats:
    """`samples.T @ samples` in float64, for samples of shape (any number, slices)."""
    precise = samples.astype(np.float64)
    return precise.T @ precise


def principal_components(products: Floats, omit: float) -> Floats:
    """The fewest orthonormal mixes of the slices that miss no more than `omit` of some samples' energy.

    `products` is the samples' `slice_gram` and the result is (slices, mixes), the strongest mix first.
    """
    energies, mixes = np.linalg.eigh(products)
    omitted = np.count_nonzero(np.cumsum(np.abs(energies[:-1])) < omit)
    return mixes[:, omitted:][:, ::-1].astype(np.float32)


def _whole_vectors(width: int) -> int:
    return _VECTOR_WIDTH * -(-width // _VECTOR_WIDTH)


def _aligned_zeros(rows: int, width: int) -> Floats:
    """Rows that start on cache lines, if their width allows."""
    room = np.zeros(rows * width + kernels.CACHE_LINE // 4, np.float32)
    first = -room.ctypes.data % kernels.CACHE_LINE // 4
    return room[first : first + rows * width].reshape(rows, width)


def _cell_numbers(matrix: Sparse) -> Ints:
    rows, columns = matrix.shape
    return np.repeat(np.arange(rows, dtype=np.int64) * columns, np.diff(matrix.indptr)) + matrix.indices


def _checked(slices: Iterable[Sparse]) -> list[Sparse]:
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
    # No entry of a core and no singular value exceeds this bound on the slice's norm.
    if np.abs(matrix.data).max(initial=0) > float(np.finfo(np.float32).max) / np.sqrt(matrix.nnz or 1):
        raise PlaywiseError(f"Slice {c} holds values too large for float32 factors.", "Scale the slice down.")
    return matrix
