"""The tensor in blocks of players, seen with the quests or with the players as its rows.

The solvers know only `Side` and `Factor`. A players' factor has a block beside each block of the tensor,
and is never brought together; a quests' factor is one block in this process, and is sent to all.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from playwise.core.arrays import Floats, Mask
from playwise.core.blocks import Blocks, Local
from playwise.factorize.basis import Factor, gram, noise_in_blocks
from playwise.factorize.tensor import Sparse, SparseTensor, moments
from playwise.factorize.thread_pool import Workers


@dataclass(frozen=True, slots=True, eq=False)
class Side(ABC):
    """The products of `SparseTensor`, over all blocks. `dense` has a row for each column of the tensor."""

    tensors: Blocks[SparseTensor]
    shape: tuple[int, int]
    slices: int
    cells: int
    rows: Blocks[slice]
    """Which rows each block of this side's factor has."""
    columns: Blocks[slice]
    """The same for the other side's factor."""

    def energy(self) -> float:
        return self.tensors.sum(SparseTensor.energy)

    def moments(self) -> Floats:
        """(slices, slices): the sums over all cells of the products of two slices' values."""
        return self.tensors.sum(_moments)

    def mixed(self, mixes: Floats) -> Self:
        return replace(self, tensors=self.tensors.map(SparseTensor.mixed, mixes), slices=mixes.shape[1])

    def noise(self, width: int, rng: np.random.Generator) -> Factor:
        """A random `dense`."""
        return noise_in_blocks(self.columns, (self.shape[1], width), rng)

    def _turned(self) -> tuple[Blocks[SparseTensor], tuple[int, int], int, int, Blocks[slice], Blocks[slice]]:
        tensors = self.tensors.map(SparseTensor.transposed)
        return tensors, self.shape[::-1], self.slices, self.cells, self.columns, self.rows

    @abstractmethod
    def transposed(self) -> "Side": ...

    @abstractmethod
    def occupied(self) -> Blocks[Mask]:
        """Marks the rows that have a cell."""

    @abstractmethod
    def row_energies(self) -> Floats: ...

    @abstractmethod
    def product_gram(self, dense: Factor, workers: Workers) -> Floats: ...

    @abstractmethod
    def multiply(self, dense: Factor, workers: Workers) -> Factor: ...

    @abstractmethod
    def combine(self, dense: Factor, mixers: Floats, out: Factor, workers: Workers) -> None: ...

    @abstractmethod
    def combined(self, dense: Factor, mixers: Floats, workers: Workers) -> Factor:
        """As `combine`, into a new factor."""

    @abstractmethod
    def project(self, left: Factor, right: Factor, workers: Workers) -> Floats: ...

    @abstractmethod
    def apply_gram(self, dense: Factor, shift: float, workers: Workers) -> None: ...


class ByQuest(Side):
    """Each block has some of the columns, so a product is the sum of the blocks' products."""

    @classmethod
    def of(cls, slices: Blocks[Iterable[Sparse]]) -> tuple[Self, float]:
        """As `SparseTensor.from_slices`, from each block's quests x players slices."""
        merged = slices.map(SparseTensor.from_slices)
        shapes, counts, cells, scales = zip(*merged.collect(_measures), strict=True)
        scale = max(scales) or 1.0
        ends = [0, *accumulate(players for _, players in shapes)]
        shape, tensors = (shapes[0][0], ends[-1]), merged.map(_rescaled, scale)
        players = tensors.spread([slice(*span) for span in pairwise(ends)])
        return cls(tensors, shape, counts[0], sum(cells), Local(slice(0, shape[0])), players), scale

    def transposed(self) -> "ByPlayer":
        return ByPlayer(*self._turned())

    def occupied(self) -> Blocks[Mask]:
        return Local(self.tensors.reduce(np.logical_or, _occupied))

    def row_energies(self) -> Floats:
        return self.tensors.sum(SparseTensor.row_energies)

    def product_gram(self, dense: Factor, workers: Workers) -> Floats:
        if self.tensors.is_whole:
            return self.tensors.only().product_gram(dense.only(), workers)
        return gram(self.multiply(dense, workers), workers)

    def multiply(self, dense: Factor, workers: Workers) -> Factor:
        return Local(self.tensors.sum(SparseTensor.multiply, dense, workers))

    def combine(self, dense: Factor, mixers: Floats, out: Factor, workers: Workers) -> None:
        if self.tensors.is_whole:
            self.tensors.only().combine(dense.only(), mixers, out.only(), workers)
        else:
            out.only()[:] = self.combined(dense, mixers, workers).only()

    def combined(self, dense: Factor, mixers: Floats, workers: Workers) -> Factor:
        return Local(self.tensors.sum(_combined, dense, mixers, workers))

    def project(self, left: Factor, right: Factor, workers: Workers) -> Floats:
        return self.tensors.sum(SparseTensor.project, left.only(), right, workers)

    def apply_gram(self, dense: Factor, shift: float, workers: Workers) -> None:
        if self.tensors.is_whole:
            self.tensors.only().apply_gram(dense.only(), shift, workers)
        else:  # A quest's row runs through all blocks, so it must be added up before it is handed back.
            dense.update(_hand_back, self.tensors, self.multiply(dense, workers).only(), shift, workers)


class ByPlayer(Side):
    """Each block has some of the rows, and works out its own rows of a product."""

    def transposed(self) -> ByQuest:
        return ByQuest(*self._turned())

    def occupied(self) -> Blocks[Mask]:
        return self.tensors.map(_occupied)

    def row_energies(self) -> Floats:
        return np.concatenate(self.tensors.collect(SparseTensor.row_energies))

    def product_gram(self, dense: Factor, workers: Workers) -> Floats:
        return self.tensors.sum(SparseTensor.product_gram, dense.only(), workers)

    def multiply(self, dense: Factor, workers: Workers) -> Factor:
        return self.tensors.map(SparseTensor.multiply, dense.only(), workers)

    def combine(self, dense: Factor, mixers: Floats, out: Factor, workers: Workers) -> None:
        out.assign(_combined_into, self.tensors, dense.only(), mixers, workers)

    def combined(self, dense: Factor, mixers: Floats, workers: Workers) -> Factor:
        return self.tensors.map(_combined, dense.only(), mixers, workers)

    def project(self, left: Factor, right: Factor, workers: Workers) -> Floats:
        return self.tensors.sum(SparseTensor.project, left, right.only(), workers)

    def apply_gram(self, dense: Factor, shift: float, workers: Workers) -> None:
        matrix = dense.only()
        if self.tensors.is_whole:
            self.tensors.only().apply_gram(matrix, shift, workers)
        else:
            matrix[:] = self.tensors.sum(_gram_product, matrix, workers) - np.float32(shift) * matrix


def _measures(merged: tuple[SparseTensor, float]) -> tuple[tuple[int, int], int, int, float]:
    tensor, scale = merged
    return tensor.shape, tensor.slices, len(tensor.values), scale if len(tensor.values) else 0.0


def _rescaled(merged: tuple[SparseTensor, float], scale: float) -> SparseTensor:
    tensor, own = merged
    if own == scale or not len(tensor.values):
        return tensor
    return replace(tensor, values=tensor.values * np.float32(own / scale))


def _moments(tensor: SparseTensor) -> Floats:
    return moments(tensor.values)


def _occupied(tensor: SparseTensor) -> Mask:
    return np.diff(tensor.offsets) > 0


def _combined(tensor: SparseTensor, dense: Floats, mixers: Floats, workers: Workers) -> Floats:
    return _combined_into(None, tensor, dense, mixers, workers)


def _combined_into(
    spare: Floats | None, tensor: SparseTensor, dense: Floats, mixers: Floats, workers: Workers
) -> Floats:
    out = np.empty((tensor.shape[0], mixers.shape[1]), np.float32) if spare is None else spare
    tensor.combine(dense, mixers, out, workers)
    return out


def _gram_product(tensor: SparseTensor, dense: Floats, workers: Workers) -> Floats:
    product = dense.copy()
    tensor.apply_gram(product, 0.0, workers)
    return product


def _hand_back(dense: Floats, tensor: SparseTensor, products: Floats, shift: float, workers: Workers) -> None:
    """Set `dense` to the sum of `Y_c.T @ P_c` less `shift * dense`; `products` has the P_c side by side."""
    transposed = tensor.transposed()
    dense *= np.float32(-shift)
    for c, product in enumerate(np.hsplit(products, tensor.slices)):
        one = transposed.mixed(np.eye(tensor.slices, 1, -c, np.float32))
        dense += one.multiply(np.ascontiguousarray(product), workers)
