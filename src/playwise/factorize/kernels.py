"""The loops over sparse cells, compiled. `pool` runs them in parallel."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from playwise.core.arrays import Floats, Ints
from playwise.core.jit import compiled

CACHE_LINE = 64
_CELLS_AHEAD = 8
_BYTES_AHEAD = 1024
"""The processor follows a longer row by itself."""


@intrinsic
def _prefetch(context: Any, address: Any) -> Any:
    """Ask for the cache line at `address`. It is only a hint, and no address can make it fail."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        read, keep, data = number(0), number(3), number(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), read, keep, data])

    return types.void(types.int64), generate


@compiled
def _look_ahead(start: np.int64, row_bytes: int, column: int) -> None:
    """Fetch a row that a later cell needs: rows come in no order, so each would wait for the memory."""
    for offset in range(0, min(row_bytes, _BYTES_AHEAD), CACHE_LINE):
        _prefetch(start + column * row_bytes + offset)  # type: ignore[call-arg]


@compiled
def _gather_row(first: int, stop: int, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    slices, width = out.shape
    start, last = np.int64(dense.ctypes.data), len(columns) - 1
    for c in range(slices):
        for k in range(width):
            out[c, k] = 0
    # Four cells at a time overlap their cache misses and quarter the stores.
    rest = stop - (stop - first) % 4
    for cell in range(first, rest, 4):
        for later in range(cell + _CELLS_AHEAD, cell + _CELLS_AHEAD + 4):
            _look_ahead(start, 4 * width, columns[min(later, last)])
        x0, x1 = dense[columns[cell]], dense[columns[cell + 1]]
        x2, x3 = dense[columns[cell + 2]], dense[columns[cell + 3]]
        for c in range(slices):
            v0, v1, v2, v3 = values[cell, c], values[cell + 1, c], values[cell + 2, c], values[cell + 3, c]
            for k in range(width):
                out[c, k] = out[c, k] + v0 * x0[k] + v1 * x1[k] + v2 * x2[k] + v3 * x3[k]
    for cell in range(rest, stop):
        _look_ahead(start, 4 * width, columns[min(cell + _CELLS_AHEAD, last)])
        x0 = dense[columns[cell]]
        for c in range(slices):
            v0 = values[cell, c]
            for k in range(width):
                out[c, k] += v0 * x0[k]


@compiled
def multiply(offsets: Ints, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    """Set `out[:, c]` to `Y_c @ dense` for every slice c.

    Row r of the slices has the cells `offsets[r]` to `offsets[r + 1]`. `values` is (cells, slices),
    `dense` is (columns, width) and `out` is (rows, slices, width).
    """
    for row in range(len(offsets) - 1):
        _gather_row(offsets[row], offsets[row + 1], columns, values, dense, out[row])


@compiled
def add_gram_product(offsets: Ints, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    """Add the sum over slices of `Y_c.T @ Y_c @ dense` to `out`; both are (columns, width)."""
    slices, width = values.shape[1], dense.shape[1]
    start, last = np.int64(out.ctypes.data), len(columns) - 1
    gathered = np.empty((slices, width), np.float32)
    rest = slices - slices % 3
    for row in range(len(offsets) - 1):
        _gather_row(offsets[row], offsets[row + 1], columns, values, dense, gathered)
        for cell in range(offsets[row], offsets[row + 1]):
            _look_ahead(start, 4 * width, columns[min(cell + _CELLS_AHEAD, last)])
            j = np.uint32(columns[cell])  # Unsigned, which spares the check for a negative index.
            for c in range(0, rest, 3):
                v0, v1, v2 = values[cell, c], values[cell, c + 1], values[cell, c + 2]
                for k in range(width):
                    out[j, k] = (
                        out[j, k] + v0 * gathered[c, k] + v1 * gathered[c + 1, k] + v2 * gathered[c + 2, k]
                    )
            for c in range(rest, slices):
                v0 = values[cell, c]
                for k in range(width):
                    out[j, k] += v0 * gathered[c, k]


@compiled
def difference(
    own: tuple[Ints, Ints, Floats], taken: tuple[Ints, Ints, Floats], same: float
) -> tuple[Ints, Ints, Floats]:
    """The offsets, columns and values of `own` less `taken`, without cells that differ by at most `same`."""
    (starts, columns, values), (other_starts, other_columns, other_values) = own, taken
    room, slices, end = len(columns) + len(other_columns), values.shape[1], np.iinfo(np.int32).max
    offsets = np.zeros(len(starts), np.int64)
    kept, changes, count = np.empty(room, np.int32), np.empty((room, slices), np.float32), 0
    for row in range(len(starts) - 1):
        at, other_at = starts[row], other_starts[row]
        while at < starts[row + 1] or other_at < other_starts[row + 1]:
            column = columns[at] if at < starts[row + 1] else end
            other = other_columns[other_at] if other_at < other_starts[row + 1] else end
            differs = False
            for c in range(slices):
                value = values[at, c] if column <= other else np.float32(0)
                value -= other_values[other_at, c] if other <= column else np.float32(0)
                changes[count, c] = value
                differs = differs or bool(abs(value) > same)
            kept[count] = min(column, other)
            count, at, other_at = count + differs, at + (column <= other), other_at + (other <= column)
        offsets[row + 1] = count
    return offsets, kept[:count].copy(), changes[:count].copy()
