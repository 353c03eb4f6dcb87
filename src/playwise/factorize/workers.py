"""One pool of threads for sparse kernels and BLAS alike."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from os import cpu_count
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from playwise.core.arrays import Floats

T = TypeVar("T")

BLOCK_ROWS = 2048
"""Enough rows for BLAS to reach its full rate, and few enough to keep a block's products small."""


@dataclass(frozen=True, slots=True)
class Workers:
    """Runs a task on consecutive spans of rows or columns."""

    pool: ThreadPoolExecutor
    count: int

    def map(self, task: Callable[[slice], T], length: int, step: int = BLOCK_ROWS) -> Iterator[T]:
        spans = [slice(first, min(first + step, length)) for first in range(0, length, step)]
        return self.pool.map(task, spans) if len(spans) > 1 else map(task, spans)

    def run(self, task: Callable[[slice], None], length: int, step: int = BLOCK_ROWS) -> None:
        list(self.map(task, length, step))

    def sum(self, task: Callable[[slice], Floats], length: int) -> Floats:
        """Add the blocks' results in float64 and in order, so that rounding does not depend on timing."""
        parts = self.map(task, length)
        total = next(parts).astype(np.float64)
        for part in parts:
            total += part
        return total


class _SerialBlas:
    """Holds BLAS to one thread per caller while any fit runs.

    The limit is the whole process's, so fits that overlap share it and the last one lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limit = ExitStack()
        self._fits = 0
        self._threads = 1

    def __enter__(self) -> int:
        """Return how many threads BLAS was allowed before."""
        with self._lock:
            if not self._fits:
                allowed = [library["num_threads"] for library in _blas().info()]
                self._threads = min(allowed, default=cpu_count() or 1)
                self._limit.enter_context(_blas().limit(limits=1))
            self._fits += 1
            return self._threads

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limit.close()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


_serial_blas = _SerialBlas()


@contextmanager
def start_workers() -> Iterator[Workers]:
    """Take over the threads that BLAS may use, so that the usual limits on BLAS govern a fit too."""
    with _serial_blas as count, ThreadPoolExecutor(count, thread_name_prefix="playwise-factorize") as pool:
        yield Workers(pool, count)
