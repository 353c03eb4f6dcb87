"""Starting factors: from a truncated HOSVD, from the heaviest quests and players, or from an earlier fit."""

from itertools import islice

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.factorize.basis import Factor, orthonormalize, random_matrix_in_blocks
from playwise.factorize.subspace import chebyshev_iteration, randomized_range
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

_HOSVD_ROUNDS = 10


def hosvd_factor(tensor: Unfolding, rank: int, rng: np.random.Generator, pool: ThreadPool) -> Factor:
    """(columns, rank): the truncated HOSVD's factor for the tensor's columns. It rarely leads ALS astray."""
    basis = randomized_range(tensor, rank, rng, pool)
    list(islice(chebyshev_iteration(tensor, basis, pool), _HOSVD_ROUNDS))
    return basis


def add_heaviest_fibres(
    basis: Factor, width: int, count: int, tensor: Unfolding, weights: tuple[Floats, Floats], pool: ThreadPool
) -> None:
    """Add the heaviest rows and columns to the last `count` columns of a random `basis` (rows, width).

    A very sparse tensor's top singular vectors lie close to its busiest players and most played quests, and
    the spectral gaps are so small that a random start converges slowly. So a heavy row adds its unit vector,
    and a heavy column its normalized values in the first slice. The random part stays, for what those miss.
    `weights` rank the rows and the columns, by their energy or by its unexplained part.
    """
    row_count = len(weights[0])
    heaviest = np.argsort(-np.concatenate(weights), kind="stable")[:count]
    targets = np.arange(width - count, width)
    is_row = heaviest < row_count
    basis.update(_add_unit_vectors, tensor.rows, heaviest[is_row], targets[is_row])
    if not is_row.all():
        first_slice = tensor.mix_slices(np.eye(tensor.slices, 1, dtype=np.float32))
        fibres = first_slice.multiply(tensor.columns.map(_unit_vectors, heaviest[~is_row] - row_count), pool)
        lengths = np.sqrt(fibres.sum(_column_energies))
        basis.update(_add_fibres, fibres, targets[~is_row], np.where(lengths > 0, lengths, 1))


def _unit_vectors(rows: slice, chosen: Ints) -> Floats:
    out = np.zeros((rows.stop - rows.start, len(chosen)), np.float32)
    _add_unit_vectors(out, rows, chosen, np.arange(len(chosen)))
    return out


def _add_unit_vectors(block: Floats, rows: slice, chosen: Ints, targets: Ints) -> None:
    in_block = (rows.start <= chosen) & (chosen < rows.stop)
    block[chosen[in_block] - rows.start, targets[in_block]] += 1


def _column_energies(block: Floats) -> Floats:
    return np.einsum("ij,ij->j", block, block)


def _add_fibres(block: Floats, fibres: Floats, targets: Ints, lengths: Floats) -> None:
    rows, fibre = np.divmod(np.flatnonzero(fibres != 0), fibres.shape[1])
    block[rows, targets[fibre]] += fibres[rows, fibre] / lengths[fibre]


def warm_start(
    earlier: Floats, tensor: Unfolding, rank: int, rng: np.random.Generator, pool: ThreadPool
) -> Factor:
    """An earlier factor, padded or cut to (the tensor's rows, rank) and orthonormalized."""
    factor = padded_factor(earlier[:, :rank], tensor, rank, rng)
    orthonormalize(factor, pool)
    return factor


def padded_factor(earlier: Floats, tensor: Unfolding, width: int, rng: np.random.Generator) -> Factor:
    """(rows, width): an earlier factor with normalized columns, and random values where it has none.

    Zeros would do for new players who share a quest with the others, but would hide any who do not.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", earlier, earlier, dtype=np.float64))
    factor = random_matrix_in_blocks(tensor.rows, (tensor.shape[0], width), rng)
    pieces = factor.spread([earlier[rows] for rows in tensor.rows])
    factor.update(_copy_earlier, tensor.occupied(), pieces, lengths)
    return factor


def _copy_earlier(factor: Floats, occupied: Mask, earlier: Floats, lengths: Floats) -> None:
    factor[~occupied] = 0
    known = earlier.any(axis=1, keepdims=True) & (lengths > 0)
    np.divide(earlier, lengths, out=factor[: len(earlier), : earlier.shape[1]], where=known)
