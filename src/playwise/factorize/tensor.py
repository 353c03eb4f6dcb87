"""A sparse three-way tensor in CSR form, and its products with dense factors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats, Ints, Mask
from playwise.factorize import kernels
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.validation import Sparse, checked_slices

_VECTOR_WIDTH = 32
"""The floats that one iteration of a kernel's SIMD loop takes. A remainder goes through a slower loop."""
_LARGE_CORE_SLICE = 2**16
"""From this p * q on, `project` saves more by splitting off the busy columns than the split costs."""
_RESCALING_ERROR = 3e-7
"""Values are at most 1, and can differ by this much merely for having been divided by another scale."""
_PANEL_COLUMNS = 96
"""Few enough that the busiest rows stay in the CPU's cache, and enough to be worth a pass over the cells."""


@dataclass(frozen=True, slots=True)
class SparseTensor:
    """The slices Y_c under one CSR index: the union of their patterns, with a value per cell and slice."""

    offsets: Ints  # (rows + 1,)
    columns: Ints  # (cells,)
    values: Floats  # (cells, slices)
    shape: tuple[int, int]

    @classmethod
    def from_slices(cls, slices: Iterable[Sparse]) -> tuple[Self, float]:
        """Merge the slices, divided by the returned scale so that their squares suit float32."""
        matrices = checked_slices(slices)
        pattern = sum((matrix.astype(bool) for matrix in matrices[1:]), matrices[0].astype(bool))
        pattern.sort_indices()
        cells = _flat_indices(pattern)
        scale = max(float(np.abs(matrix.data).max(initial=0)) for matrix in matrices) or 1.0
        values = np.zeros((len(cells), len(matrices)), np.float32)
        for c, matrix in enumerate(matrices):
            own = slice(None) if matrix.nnz == len(cells) else np.searchsorted(cells, _flat_indices(matrix))
            values[own, c] = matrix.data / scale
        offsets, columns = pattern.indptr.astype(np.int64), pattern.indices.astype(np.int32)
        return cls(offsets, columns, values, pattern.shape), scale

    @property
    def slices(self) -> int:
        return self.values.shape[1]

    def energy(self) -> float:
        return energy(self.values)

    def occupied(self) -> Mask:
        """Marks the rows that have a cell."""
        return np.diff(self.offsets) > 0

    def row_energies(self, weights: Floats | None = None) -> Floats:
        """Each row's sum of squares over all slices, with optional `weights` (columns,)."""
        squares = np.einsum("ij,ij->i", self.values, self.values)
        weights = np.ones(self.shape[1]) if weights is None else weights
        return sp.csr_array((squares, self.columns, self.offsets), self.shape) @ weights

    def scaled(self, ratio: float) -> Self:
        return self if ratio == 1 else replace(self, values=self.values * np.float32(ratio))

    def rows(self, chosen: Ints) -> Self:
        """The tensor of the `chosen` rows, where -1 gives an empty one."""
        counts = np.append(np.diff(self.offsets), 0)[chosen]
        offsets = np.append(0, counts.cumsum())
        cells = np.repeat(self.offsets[chosen] - offsets[:-1], counts) + np.arange(offsets[-1])
        return type(self)(
            offsets, self.columns[cells], self.values.take(cells, axis=0), (len(chosen), self.shape[1])
        )

    def minus(self, other: Self) -> Self:
        """The cells that differ by more than rounding. `other` may lack the last rows and columns."""
        offsets = np.pad(other.offsets, (0, self.shape[0] - other.shape[0]), "edge")
        own, others = (self.offsets, self.columns, self.values), (offsets, other.columns, other.values)
        return type(self)(*kernels.difference(own, others, _RESCALING_ERROR), self.shape)

    def mix_slices(self, mixing: Floats) -> Self:
        """The mode-3 product with `mixing` (slices, k): new slice j is the sum of `mixing[c, j] * Y_c`."""
        return replace(self, values=self.values @ mixing)

    def transposed(self) -> Self:
        order = sp.csr_array((np.arange(len(self.columns)), self.columns, self.offsets), self.shape).tocsc()
        offsets, columns = order.indptr.astype(np.int64), order.indices.astype(np.int32)
        return type(self)(offsets, columns, self.values[order.data], self.shape[::-1])

    def multiply(self, dense: Floats, pool: ThreadPool) -> Floats:
        """(rows, slices * width): every `Y_c @ dense` side by side, the unfolded tensor-times-matrix."""
        out = np.empty((self.shape[0], self.slices * dense.shape[1]), np.float32)
        pool.run(lambda rows: np.copyto(out[rows], self._block_product(rows, dense)), self.shape[0])
        return out

    def combine(self, dense: Floats, coefficients: Floats, out: Floats | None, pool: ThreadPool) -> Floats:
        """The sum of `Y_c @ dense @ M_c`, where `coefficients` stacks the M_c; written to `out` if given."""
        result = np.empty((self.shape[0], coefficients.shape[1]), np.float32) if out is None else out

        def fill(rows: slice) -> None:
            np.matmul(self._block_product(rows, dense), coefficients, out=result[rows])

        pool.run(fill, self.shape[0])
        return result

    def project(self, left: Floats, right: Floats, pool: ThreadPool) -> Floats:
        """The core (slices, left's width, right's width): every `left.T @ Y_c @ right`."""
        if left.shape[1] * right.shape[1] < _LARGE_CORE_SLICE:
            return self.project_rows(left, right, pool)
        # A row costs the same however few cells it has, so the busy columns go as rows of the transpose.
        is_busy = self._busy_columns()[self.columns]
        core = self._select_cells(~is_busy).project_rows(left, right, pool)
        core += self._select_cells(is_busy).transposed().project_rows(right, left, pool).mT
        return core

    def project_rows(self, left: Floats, right: Floats, pool: ThreadPool) -> Floats:
        """As `project` without the split: one outer product for each row that has a cell."""
        used = np.flatnonzero(self.occupied())
        if not len(used):
            return np.zeros((self.slices, left.shape[1], right.shape[1]), np.float32)
        packed = replace(self, offsets=np.append(self.offsets[used], self.offsets[-1]))
        total = pool.sum(lambda rows: left[used[rows]].T @ packed._block_product(rows, right), len(used))
        return total.reshape(left.shape[1], self.slices, -1).transpose(1, 0, 2).astype(np.float32, order="C")

    def _busy_columns(self) -> Mask:
        """Marks the columns with more cells than a threshold, for a small vertex cover of the cells.

        The threshold minimizes the marked columns plus the rows that have a cell in an unmarked one.
        Beginners play few quests and veterans are few players, so the cover is often half of the rows.
        """
        counts = np.bincount(self.columns, minlength=self.shape[1])
        row_starts = self.offsets[:-1][self.occupied()]
        quietest_in_row = np.minimum.reduceat(counts[self.columns], row_starts)
        rows_by_threshold = np.bincount(quietest_in_row, minlength=counts.max() + 1).cumsum()
        columns_by_threshold = self.shape[1] - np.bincount(counts).cumsum()
        return counts > np.argmin(rows_by_threshold + columns_by_threshold)

    def _select_cells(self, cells: Mask) -> Self:
        offsets = np.append(0, cells.cumsum())[self.offsets]
        return replace(
            self, offsets=offsets, columns=self.columns[cells], values=self.values.compress(cells, axis=0)
        )

    def product_gram(self, dense: Floats, pool: ThreadPool) -> Floats:
        """The Gram matrix of what `multiply` gives, in float64, without holding that product whole."""

        def block_gram(rows: slice) -> Floats:
            block = self._block_product(rows, dense)
            return block.T @ block

        return pool.sum(block_gram, self.shape[0])

    def apply_gram(self, dense: Floats, shift: float, pool: ThreadPool) -> None:
        """Set `dense` (columns, width) to `(G - shift * I) @ dense`, with G the sum of `Y_c.T @ Y_c`."""

        def apply(span: slice) -> None:
            part = dense[:, span]
            used = part.shape[1]
            panel, out = (_aligned_zeros(len(part), _round_up_to_vectors(used)) for _ in range(2))
            panel[:, :used] = part
            np.multiply(panel, np.float32(-shift), out=out)
            kernels.add_gram_product(self.offsets, self.columns, self.values, panel, out)
            part[:] = out[:, :used]

        # The kernel writes to scattered rows, so each thread takes its own panel of columns.
        width = dense.shape[1]
        pool.run(apply, width, min(_PANEL_COLUMNS, _round_up_to_vectors(math.ceil(width / pool.count))))

    def _block_product(self, rows: slice, dense: Floats) -> Floats:
        """The given rows of every `Y_c @ dense`, side by side."""
        out = np.empty((rows.stop - rows.start, self.slices, dense.shape[1]), np.float32)
        kernels.multiply(self.offsets[rows.start : rows.stop + 1], self.columns, self.values, dense, out)
        return out.reshape(len(out), -1)


def energy(array: Floats) -> float:
    """The squared Frobenius norm."""
    return float(np.square(array).sum(dtype=np.float64))


def slice_gram(samples: Floats) -> Floats:
    """`samples.T @ samples` in float64, for samples of shape (any number, slices)."""
    precise = samples.astype(np.float64)
    return precise.T @ precise


def principal_components(gram: Floats, omit: float) -> Floats:
    """The slices' uncentred principal components (slices, k), strongest first, from their `slice_gram`.

    k is the fewest that leave out less than `omit` of the energy, and at least 1.
    """
    energies, components = np.linalg.eigh(gram)
    omitted = np.count_nonzero(np.cumsum(np.abs(energies[:-1])) < omit)
    return components[:, omitted:][:, ::-1].astype(np.float32)


def _round_up_to_vectors(width: int) -> int:
    return _VECTOR_WIDTH * math.ceil(width / _VECTOR_WIDTH)


def _aligned_zeros(rows: int, width: int) -> Floats:
    """A float32 matrix that starts on a cache line."""
    float_bytes = 4
    buffer = np.zeros(rows * width + kernels.CACHE_LINE // float_bytes, np.float32)
    bytes_to_next_line = -buffer.ctypes.data % kernels.CACHE_LINE
    first = bytes_to_next_line // float_bytes
    return buffer[first : first + rows * width].reshape(rows, width)


def _flat_indices(matrix: Sparse) -> Ints:
    rows, columns = matrix.shape
    return np.repeat(np.arange(rows, dtype=np.int64) * columns, np.diff(matrix.indptr)) + matrix.indices
