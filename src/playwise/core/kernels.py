"""How every `kernels` module compiles its loops.

Kernels release the GIL and start no threads of their own: numba's thread pools are not safe to enter
from two threads or after a fork, and they spin against the BLAS pool.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    options: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return numba.njit(**options)(function)
