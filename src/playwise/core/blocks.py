"""Map-reduce over blocks of players, wherever the blocks are: in this process, or on a cluster.

Code that is written against `Blocks` runs on both. A task is a function at the top of a module, since it
may be pickled for another machine. It must be deterministic, since a lost block is computed again, and it
may alter only the first argument that `update` or `assign` gives it.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Blocks(ABC, Generic[T]):
    """A value for each block. The blocks are consecutive runs of players, in order.

    Among a task's further arguments, other `Blocks` are zipped block by block, and the rest are broadcast.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[T]:
        """Bring the values to this process, one at a time."""

    @abstractmethod
    def map(self, task: Callable[..., U], *arguments: Any) -> "Blocks[U]":
        """`task(value, *arguments)` for each block, left where the block is."""

    @abstractmethod
    def reduce(self, merge: Callable[[U, U], U], task: Callable[..., U], *arguments: Any) -> U:
        """The blocks' results, merged in their order and brought to this process."""

    @abstractmethod
    def update(self, task: Callable[..., object], *arguments: Any) -> None:
        """Let `task(value, *arguments)` alter each value in place."""

    @abstractmethod
    def assign(self, task: Callable[..., T], *arguments: Any) -> None:
        """Replace each value by `task(out, *arguments)`, where `out` is a buffer to reuse, or None."""

    @abstractmethod
    def spread(self, values: Sequence[U]) -> "Blocks[U]":
        """Scatter: one of `values` for each block."""

    @abstractmethod
    def exchange(self, count: int, cut: Callable[..., Sequence[U]], *arguments: Any) -> "Blocks[list[U]]":
        """All-to-all: `cut` each block into `count` pieces. New block j has every piece j, in order."""

    @property
    def is_whole(self) -> bool:
        """Whether there is only one block and it is in this process, so that nothing needs merging."""
        return False

    def sum(self, task: Callable[..., U], *arguments: Any) -> U:
        return self.reduce(operator.add, task, *arguments)

    def offsets(self, size: Callable[..., int], *arguments: Any) -> list[int]:
        """Where each block starts, and the last one ends, if the blocks are laid end to end."""
        return [0, *accumulate(self.collect(size, *arguments))]

    def collect(self, task: Callable[..., U], *arguments: Any) -> list[U]:
        return list(self.map(task, *arguments))

    def only(self) -> T:
        (value,) = self
        return value


class Local(Blocks[T]):
    """Blocks in this process. A fit on one machine has a single one, and copies nothing."""

    def __init__(self, *values: T) -> None:
        self._values = list(values)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[T]:
        return iter(self._values)

    def map(self, task: Callable[..., U], *arguments: Any) -> "Local[U]":
        return Local(*self._results(task, arguments))

    def reduce(self, merge: Callable[[U, U], U], task: Callable[..., U], *arguments: Any) -> U:
        return reduce(merge, self._results(task, arguments))

    def update(self, task: Callable[..., object], *arguments: Any) -> None:
        list(self._results(task, arguments))

    def assign(self, task: Callable[..., T], *arguments: Any) -> None:
        self._values = list(self._results(task, arguments))

    def spread(self, values: Sequence[U]) -> "Local[U]":
        return Local(*values)

    def exchange(self, count: int, cut: Callable[..., Sequence[U]], *arguments: Any) -> "Local[list[U]]":
        cuts = self.collect(cut, *arguments)
        return Local(*([pieces[block] for pieces in cuts] for block in range(count)))

    @property
    def is_whole(self) -> bool:
        return len(self) == 1

    def _results(self, task: Callable[..., U], arguments: Sequence[Any]) -> Iterator[U]:
        columns = [list(each) if isinstance(each, Blocks) else [each] * len(self) for each in arguments]
        return (task(*row) for row in zip(self._values, *columns, strict=True))
