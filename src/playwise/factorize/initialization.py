"""The factors from which Tucker-2 sets out."""

from itertools import islice

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.errors import PlaywiseError
from playwise.factorize.basis import Factor, orthonormalize, random_matrix_in_blocks
from playwise.factorize.subspace import chebyshev_iteration, randomized_range
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

_THOROUGH_ROUNDS = 10


def hosvd_start(
    by_quest: Unfolding,
    by_player: Unfolding,
    ranks: tuple[int, int],
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Factor, Factor]:
    """Each side's own dominant subspace: the higher-order SVD, which rarely leads to a poor optimum."""
    return _dominant(by_player, ranks[0], rng, pool), _dominant(by_quest, ranks[1], rng, pool)


def _dominant(tensor: Unfolding, width: int, rng: np.random.Generator, pool: ThreadPool) -> Factor:
    basis = randomized_range(tensor, width, rng, pool)
    list(islice(chebyshev_iteration(tensor, basis, pool), _THOROUGH_ROUNDS))
    return basis


def add_heaviest_fibres(
    basis: Factor, width: int, count: int, tensor: Unfolding, weights: tuple[Floats, Floats], pool: ThreadPool
) -> None:
    """Point the last `count` columns of a random `basis` for the tensor's rows at its heaviest lines.

    A very sparse tensor's top singular vectors lie close to its busiest players and most played quests,
    and their singular values lie so close together that noise takes many products to find them. So a
    heavy row gives its unit vector, and a heavy column its own values in the first slice. The noise
    stays, for whatever those miss. `weights` rank the rows and the columns, by energy or by part of it.
    """
    by_row, by_column = weights
    heaviest = np.argsort(-np.concatenate(weights), kind="stable")[:count]
    rows, columns = heaviest[heaviest < len(by_row)], heaviest[heaviest >= len(by_row)] - len(by_row)
    places = np.empty(len(by_row) + len(by_column), np.int64)
    places[heaviest] = np.arange(width - count, width)
    basis.update(_add_units, tensor.rows, rows, places[rows])
    if len(columns):
        first = tensor.mix_slices(np.eye(tensor.slices, 1, dtype=np.float32))
        picked = first.multiply(tensor.columns.map(_units, columns), pool)
        lengths = np.sqrt(picked.sum(_column_energies))
        basis.update(_add_columns, picked, places[len(by_row) + columns], np.where(lengths > 0, lengths, 1))


def _units(rows: slice, chosen: Ints) -> Floats:
    out = np.zeros((rows.stop - rows.start, len(chosen)), np.float32)
    _add_units(out, rows, chosen, np.arange(len(chosen)))
    return out


def _add_units(block: Floats, rows: slice, chosen: Ints, places: Ints) -> None:
    own = (rows.start <= chosen) & (chosen < rows.stop)
    block[chosen[own] - rows.start, places[own]] += 1


def _column_energies(block: Floats) -> Floats:
    return np.einsum("ij,ij->j", block, block)


def _add_columns(block: Floats, columns: Floats, places: Ints, lengths: Floats) -> None:
    rows, which = np.divmod(np.flatnonzero(columns != 0), columns.shape[1])
    block[rows, places[which]] += columns[rows, which] / lengths[which]


def warm_start(
    known: Floats, tensor: Unfolding, rank: int, rng: np.random.Generator, pool: ThreadPool
) -> Factor:
    """An earlier factor, fitted to the tensor's rows and the rank, and made orthonormal."""
    factor = padded_factor(known[:, :rank], tensor, rank, rng)
    orthonormalize(factor, pool)
    return factor


def padded_factor(known: Floats, tensor: Unfolding, width: int, rng: np.random.Generator) -> Factor:
    """An earlier factor with columns of unit length, and random where it knows nothing.

    Zeros would do for newcomers who share a quest with the others, but would hide any who do not.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", known, known, dtype=np.float64))
    factor = random_matrix_in_blocks(tensor.rows, (tensor.shape[0], width), rng)
    pieces = factor.spread([known[rows] for rows in tensor.rows.gather()])
    factor.update(_fill, tensor.occupied(), pieces, lengths)
    return factor


def _fill(factor: Floats, occupied: Mask, known: Floats, lengths: Floats) -> None:
    factor[~occupied] = 0
    filled = known.any(axis=1, keepdims=True) & (lengths > 0)
    np.divide(known, lengths, out=factor[: len(known), : known.shape[1]], where=filled)


def checked_start(a: Floats, b: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    return _checked(a, "A", shape[0]), _checked(b, "B", shape[1])


def _checked(earlier: Floats, name: str, rows: int) -> Floats:
    factor = np.asarray(earlier)
    if factor.ndim != 2 or factor.dtype.kind not in "iuf" or not np.isfinite(factor).all():
        raise PlaywiseError(
            f"The start's {name} is not a matrix of finite numbers.",
            "Start from the factors of an earlier fit, or leave the start out.",
        )
    if len(factor) > rows:
        raise PlaywiseError(
            f"The start's {name} has {len(factor)} rows, but the slices call for {rows}.",
            "Drop the rows of the quests and players that are gone, or leave the start out.",
        )
    return factor
