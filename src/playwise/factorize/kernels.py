"""The loops over sparse cells, compiled. `workers` runs them in parallel."""

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.core.kernels import compiled


@compiled
def _gather_row(first: int, stop: int, columns: Ints, values: Floats, dense: Floats, out: Floats) -> None:
    slices, width = out.shape
    for c in range(slices):
        for k in range(width):
            out[c, k] = 0
    # Four cells at a time overlap their cache misses and quarter the stores.
    rest = stop - (stop - first) % 4
    for cell in range(first, rest, 4):
        x0, x1 = dense[columns[cell]], dense[columns[cell + 1]]
        x2, x3 = dense[columns[cell + 2]], dense[columns[cell + 3]]
        for c in range(slices):
            v0, v1, v2, v3 = values[cell, c], values[cell + 1, c], values[cell + 2, c], values[cell + 3, c]
            for k in range(width):
                out[c, k] = out[c, k] + v0 * x0[k] + v1 * x1[k] + v2 * x2[k] + v3 * x3[k]
    for cell in range(rest, stop):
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
    gathered = np.empty((slices, width), np.float32)
    for row in range(len(offsets) - 1):
        _gather_row(offsets[row], offsets[row + 1], columns, values, dense, gathered)
        for cell in range(offsets[row], offsets[row + 1]):
            target = out[columns[cell]]
            for c in range(slices):
                value = values[cell, c]
                for k in range(width):
                    target[k] += value * gathered[c, k]
