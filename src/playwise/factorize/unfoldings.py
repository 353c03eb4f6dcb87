"""The tensor's mode-1 (by quest) and mode-2 (by player) unfoldings, over blocks of players.

The solvers know only `Unfolding` and `Factor`. The players' factor has a block beside each block of the
tensor, and stays there during a fit. The quests' factor is one block in this process, and is broadcast.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self, TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Mask
from playwise.core.blocks import Blocks, Local
from playwise.factorize.basis import Factor, gram, random_matrix_in_blocks
from playwise.factorize.tensor import SparseTensor, slice_gram
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.validation import Sparse


@dataclass(frozen=True, slots=True, eq=False)
class _TensorBlocks:
    """What is the same in both unfoldings."""

    tensors: Blocks[SparseTensor]
    shape: tuple[int, int]
    slices: int
    cells: int
    rows: Blocks[slice]  # The rows in each block of this mode's factor.
    columns: Blocks[slice]  # The same for the other mode's factor.

    def energy(self) -> float:
        return self.tensors.sum(SparseTensor.energy)

    def slice_gram(self) -> Floats:
        """(slices, slices): the Gram matrix of the mode-3 unfolding."""
        return self.tensors.sum(_slice_gram)

    def mix_slices(self, mixing: Floats) -> Self:
        return replace(
            self, tensors=self.tensors.map(SparseTensor.mix_slices, mixing), slices=mixing.shape[1]
        )

    def random_matrix(self, width: int, rng: np.random.Generator) -> Factor:
        """A random factor with a row for each column of the slices."""
        return random_matrix_in_blocks(self.columns, (self.shape[1], width), rng)

    def transposed(self) -> "Unfolding":
        other_mode = ByPlayer if isinstance(self, ByQuest) else ByQuest
        tensors = self.tensors.map(SparseTensor.transposed)
        return other_mode(tensors, self.shape[::-1], self.slices, self.cells, self.columns, self.rows)


class ByQuest(_TensorBlocks):
    """Each block has some of the columns, so a product is the sum of the blocks' products."""

    @classmethod
    def of(cls, slices: Blocks[Iterable[Sparse]]) -> tuple[Self, float]:
        """As `SparseTensor.from_slices`, from each block's quests x players slices."""
        merged = slices.map(SparseTensor.from_slices)
        shapes, counts, cells, scales = zip(*merged.collect(_dimensions), strict=True)
        scale = max(scales) or 1.0
        tensors = merged.map(_rescaled, scale)
        quests, ends = shapes[0][0], [0, *accumulate(players for _, players in shapes)]
        columns = tensors.spread([slice(*span) for span in pairwise(ends)])
        return cls(
            tensors, (quests, ends[-1]), counts[0], sum(cells), Local(slice(0, quests)), columns
        ), scale

    def occupied(self) -> Blocks[Mask]:
        return Local(self.tensors.reduce(np.logical_or, SparseTensor.occupied))

    def row_energies(self) -> Floats:
        return self.tensors.sum(SparseTensor.row_energies)

    def product_gram(self, dense: Factor, pool: ThreadPool) -> Floats:
        if self.tensors.is_whole:
            return self.tensors.only().product_gram(dense.only(), pool)
        return gram(self.multiply(dense, pool), pool)

    def multiply(self, dense: Factor, pool: ThreadPool) -> Factor:
        return Local(self.tensors.sum(SparseTensor.multiply, dense, pool))

    def combine(self, dense: Factor, coefficients: Floats, out: Factor, pool: ThreadPool) -> None:
        if self.tensors.is_whole:
            self.tensors.only().combine(dense.only(), coefficients, out.only(), pool)
        else:
            out.only()[:] = self.combined(dense, coefficients, pool).only()

    def combined(self, dense: Factor, coefficients: Floats, pool: ThreadPool) -> Factor:
        """As `combine`, into a new factor."""
        return Local(self.tensors.sum(SparseTensor.combine, dense, coefficients, None, pool))

    def project(self, left: Factor, right: Factor, pool: ThreadPool) -> Floats:
        return self.tensors.sum(SparseTensor.project, left.only(), right, pool)

    def apply_gram(self, dense: Factor, shift: float, pool: ThreadPool) -> None:
        if self.tensors.is_whole:
            self.tensors.only().apply_gram(dense.only(), shift, pool)
        else:  # A quest's row runs through all blocks, so the product is reduced before the second one.
            dense.update(_transposed_product, self.tensors, self.multiply(dense, pool).only(), shift, pool)


class ByPlayer(_TensorBlocks):
    """Each block has some of the rows, and works out its own rows of a product."""

    def occupied(self) -> Blocks[Mask]:
        return self.tensors.map(SparseTensor.occupied)

    def row_energies(self) -> Floats:
        return np.concatenate(self.tensors.collect(SparseTensor.row_energies))

    def product_gram(self, dense: Factor, pool: ThreadPool) -> Floats:
        return self.tensors.sum(SparseTensor.product_gram, dense.only(), pool)

    def multiply(self, dense: Factor, pool: ThreadPool) -> Factor:
        return self.tensors.map(SparseTensor.multiply, dense.only(), pool)

    def combine(self, dense: Factor, coefficients: Floats, out: Factor, pool: ThreadPool) -> None:
        out.assign(_combine_into, self.tensors, dense.only(), coefficients, pool)

    def combined(self, dense: Factor, coefficients: Floats, pool: ThreadPool) -> Factor:
        return self.tensors.map(SparseTensor.combine, dense.only(), coefficients, None, pool)

    def project(self, left: Factor, right: Factor, pool: ThreadPool) -> Floats:
        return self.tensors.sum(SparseTensor.project, left, right.only(), pool)

    def apply_gram(self, dense: Factor, shift: float, pool: ThreadPool) -> None:
        matrix = dense.only()
        if self.tensors.is_whole:
            self.tensors.only().apply_gram(matrix, shift, pool)
        else:
            matrix[:] = self.tensors.sum(_gram_product, matrix, pool) - np.float32(shift) * matrix


Unfolding: TypeAlias = ByQuest | ByPlayer
"""`SparseTensor`'s methods over all blocks. `dense` has a row for each column of the slices."""


def _dimensions(merged: tuple[SparseTensor, float]) -> tuple[tuple[int, int], int, int, float]:
    tensor, scale = merged
    return tensor.shape, tensor.slices, len(tensor.values), scale if len(tensor.values) else 0.0


def _rescaled(merged: tuple[SparseTensor, float], scale: float) -> SparseTensor:
    tensor, own_scale = merged
    return tensor.scaled(own_scale / scale) if len(tensor.values) else tensor


def _slice_gram(tensor: SparseTensor) -> Floats:
    return slice_gram(tensor.values)


def _combine_into(
    out: Floats | None, tensor: SparseTensor, dense: Floats, coefficients: Floats, pool: ThreadPool
) -> Floats:
    return tensor.combine(dense, coefficients, out, pool)


def _gram_product(tensor: SparseTensor, dense: Floats, pool: ThreadPool) -> Floats:
    product = dense.copy()
    tensor.apply_gram(product, 0.0, pool)
    return product


def _transposed_product(
    dense: Floats, tensor: SparseTensor, products: Floats, shift: float, pool: ThreadPool
) -> None:
    """Set `dense` to the sum of `Y_c.T @ P_c` minus `shift * dense`; `products` has the P_c side by side."""
    transposed = tensor.transposed()
    dense *= np.float32(-shift)
    for c, product in enumerate(np.hsplit(products, tensor.slices)):
        slice_c = transposed.mix_slices(np.eye(tensor.slices, dtype=np.float32)[:, [c]])
        dense += slice_c.multiply(np.ascontiguousarray(product), pool)
