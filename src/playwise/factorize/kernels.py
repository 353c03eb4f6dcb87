"""Numba kernels on `SparseTensor`'s CSR arrays. They release the GIL, and `ThreadPool` runs them."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from playwise.core.arrays import Floats, Ints
from playwise.core.jit import compiled

CACHE_LINE = 64
_CELLS_AHEAD = 8
_PREFETCH_BYTES = 1024
"""The hardware prefetcher takes over for the rest of a longer row."""


@intrinsic
def _prefetch(context: Any, address: Any) -> Any:
    """Software prefetch of the cache line at `address`. It is a hint, which no address can make fail."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        read, high_locality, data_cache = number(0), number(3), number(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), read, high_locality, data_cache])

    return types.void(types.int64), generate


@compiled
def _prefetch_row(start: np.int64, row_bytes: int, column: int) -> None:
    """Prefetch the dense row that a later cell needs. Rows are read at random, so each would be a miss."""
    for offset in range(0, min(row_bytes, _PREFETCH_BYTES), CACHE_LINE):
        _prefetch(start + column * row_bytes + offset)  # type: ignore[call-arg]


@compiled
def _multiply_row(first: int, stop: int, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    """Set `out` (slices, width) to one sparse row, the cells `first` to `stop`, times `dense`."""
    slices, width = out.shape
    start, last = np.int64(dense.ctypes.data), len(columns) - 1
    for c in range(slices):
        for k in range(width):
            out[c, k] = 0
    # Unrolled by four cells, which overlaps their cache misses and quarters the stores.
    rest = stop - (stop - first) % 4
    for cell in range(first, rest, 4):
        for later in range(cell + _CELLS_AHEAD, cell + _CELLS_AHEAD + 4):
            _prefetch_row(start, 4 * width, columns[min(later, last)])
        x0, x1 = dense[columns[cell]], dense[columns[cell + 1]]
        x2, x3 = dense[columns[cell + 2]], dense[columns[cell + 3]]
        for c in range(slices):
            v0, v1, v2, v3 = values[cell, c], values[cell + 1, c], values[cell + 2, c], values[cell + 3, c]
            for k in range(width):
                out[c, k] = out[c, k] + v0 * x0[k] + v1 * x1[k] + v2 * x2[k] + v3 * x3[k]
    for cell in range(rest, stop):
        _prefetch_row(start, 4 * width, columns[min(cell + _CELLS_AHEAD, last)])
        x0 = dense[columns[cell]]
        for c in range(slices):
            v0 = values[cell, c]
            for k in range(width):
                out[c, k] += v0 * x0[k]


@compiled
def multiply(offsets: Ints, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    """Sparse times dense (SpMM): set `out[:, c]` to `Y_c @ dense` for every slice c.

    Row r of the slices has the cells `offsets[r]` to `offsets[r + 1]`. `values` is (cells, slices),
    `dense` is (columns, width) and `out` is (rows, slices, width).
    """
    for row in range(len(offsets) - 1):
        _multiply_row(offsets[row], offsets[row + 1], columns, values, dense, out[row])


@compiled
def add_gram_product(offsets: Ints, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    """Add the sum over slices of `Y_c.T @ Y_c @ dense` to `out`; both are (columns, width)."""
    slices, width = values.shape[1], dense.shape[1]
    start, last = np.int64(out.ctypes.data), len(columns) - 1
    row_product = np.empty((slices, width), np.float32)
    rest = slices - slices % 3  # The loop over slices is unrolled by three.
    for row in range(len(offsets) - 1):
        _multiply_row(offsets[row], offsets[row + 1], columns, values, dense, row_product)
        for cell in range(offsets[row], offsets[row + 1]):
            _prefetch_row(start, 4 * width, columns[min(cell + _CELLS_AHEAD, last)])
            j = np.uint32(columns[cell])  # Unsigned, which spares the check for a negative index.
            for c in range(0, rest, 3):
                v0, v1, v2 = values[cell, c], values[cell, c + 1], values[cell, c + 2]
                for k in range(width):
                    out[j, k] = (
                        out[j, k]
                        + v0 * row_product[c, k]
                        + v1 * row_product[c + 1, k]
                        + v2 * row_product[c + 2, k]
                    )
            for c in range(rest, slices):
                v0 = values[cell, c]
                for k in range(width):
                    out[j, k] += v0 * row_product[c, k]


@compiled
def difference(
    own: tuple[Ints, Ints, Floats], other: tuple[Ints, Ints, Floats], tolerance: float
) -> tuple[Ints, Ints, Floats]:
    """`own - other` as (offsets, columns, values), by a merge of sorted rows. Cells within `tolerance` go."""
    (starts, columns, values), (other_starts, other_columns, other_values) = own, other
    capacity, slices = len(columns) + len(other_columns), values.shape[1]
    offsets = np.zeros(len(starts), np.int64)
    out_columns, out_values = np.empty(capacity, np.int32), np.empty((capacity, slices), np.float32)
    count, past_the_end = 0, np.iinfo(np.int32).max
    for row in range(len(starts) - 1):
        at, other_at = starts[row], other_starts[row]
        while at < starts[row + 1] or other_at < other_starts[row + 1]:
            column = columns[at] if at < starts[row + 1] else past_the_end
            other_column = other_columns[other_at] if other_at < other_starts[row + 1] else past_the_end
            in_own, in_other = column <= other_column, other_column <= column
            differs = False
            for c in range(slices):
                value = values[at, c] if in_own else np.float32(0)
                value -= other_values[other_at, c] if in_other else np.float32(0)
                out_values[count, c] = value
                differs = differs or bool(abs(value) > tolerance)
            out_columns[count] = min(column, other_column)
            # Branchless: a cell that does not differ is overwritten by the next.
            count += differs
            at += in_own
            other_at += in_other
        offsets[row + 1] = count
    return offsets, out_columns[:count].copy(), out_values[:count].copy()
