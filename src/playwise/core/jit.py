"""The Numba decorators for every `kernels` module, and an open-addressing hash table for use in kernels.

Kernels start no threads of their own: Numba's thread pools are not safe to enter from two threads or after
a fork, and they spin against the BLAS pool.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from playwise.core.arrays import Ints

F = TypeVar("F", bound=Callable[..., Any])

EMPTY = -1


def compiled(function: F) -> F:
    """For a long loop. It releases the GIL, so that threads can run it in parallel."""
    return _compiled(function, nogil=True, fastmath={"contract"})


def compiled_with_gil(function: F) -> F:
    """For a short step of a request, where reacquiring the GIL would take longer than the step."""
    return _compiled(function, fastmath={"contract", "reassoc"}, error_model="numpy")


def _compiled(function: F, **options: Any) -> F:
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return numba.njit(**options)(function)


@compiled_with_gil
def hash_table(keys: int) -> Ints:
    """Empty slots for up to so many keys, at under half load. Its cost does not grow with the catalog."""
    size = 64
    while size <= 2 * keys:
        size *= 2
    table = np.empty(size, np.int32)
    for slot in range(size):
        table[slot] = EMPTY
    return table


@compiled_with_gil
def slot_of(table: Ints, key: int) -> int:
    """The slot that holds `key`, or the empty one where it belongs: Fibonacci hashing, linear probing."""
    mask = np.uint64(len(table) - 1)
    slot = ((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while table[slot] != key and table[slot] != EMPTY:
        slot = (slot + np.uint64(1)) & mask
    return slot  # type: ignore[return-value]
