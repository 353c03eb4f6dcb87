"""The orthonormal factors from which Tucker-2's sweeps set out."""

import math
from itertools import islice

import numpy as np

from playwise.core.arrays import Floats
from playwise.core.errors import PlaywiseError
from playwise.factorize.basis import gram, noise, orthonormalize
from playwise.factorize.subspace import refine
from playwise.factorize.tensor import SparseTensor, principal_mixes
from playwise.factorize.workers import Workers

_THOROUGH_ROUNDS = 10
_QUICK_ROUNDS = 3
_QUICK_OMITTED_SHARE = 0.1


def thorough_start(
    by_quest: SparseTensor,
    by_player: SparseTensor,
    ranks: tuple[int, int],
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Floats, Floats]:
    """Each side's own dominant subspace: the higher-order SVD, which rarely leads to a poor optimum."""
    return (
        _dominant(by_player, ranks[0], _THOROUGH_ROUNDS, rng, workers),
        _dominant(by_quest, ranks[1], _THOROUGH_ROUNDS, rng, workers),
    )


def quick_start(
    by_quest: SparseTensor,
    by_player: SparseTensor,
    ranks: tuple[int, int],
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Floats, Floats]:
    """A rough dominant subspace of the quests, and the players' main coordinates in it.

    Two rough subspaces found apart would each miss different directions, and the core would lose both.
    """
    p, q = ranks
    mixes = principal_mixes(by_quest.values, _QUICK_OMITTED_SHARE * by_quest.energy())
    strong = by_player.mixed(mixes)
    a = _dominant(strong, p, _QUICK_ROUNDS, rng, workers)
    b = _main_coordinates(strong, a, q, rng, workers)
    by_quest.mixed(mixes).apply_gram(b, 0.0, workers)
    orthonormalize(b, workers)
    return a, b


def _main_coordinates(
    by_player: SparseTensor, a: Floats, q: int, rng: np.random.Generator, workers: Workers
) -> Floats:
    """The q principal components of the players' coordinates in A; noise where there are too few."""
    # Each slice gives a set of coordinates. The first blends all, for players who appear in only some slices.
    blends = np.eye(by_player.slices, min(by_player.slices, math.ceil(q / a.shape[1])), dtype=np.float32)
    blends[:, 0] = np.square(by_player.values).sum(axis=0)
    blends[:, 0] /= np.linalg.norm(blends[:, 0]) or 1
    coordinates = by_player.mixed(blends).multiply(a, workers)
    axes = np.linalg.eigh(gram(coordinates, workers))[1][:, ::-1][:, :q].astype(np.float32)
    b = noise((len(coordinates), q), rng)

    def place(rows: slice) -> None:
        b[rows, : axes.shape[1]] = coordinates[rows] @ axes

    workers.run(place, len(b))
    return b


def _dominant(
    tensor: SparseTensor, width: int, rounds: int, rng: np.random.Generator, workers: Workers
) -> Floats:
    basis = noise((tensor.shape[1], width), rng)
    list(islice(refine(tensor, basis, workers), rounds))
    return basis


def resumed(
    earlier: Floats, name: str, shape: tuple[int, int], rng: np.random.Generator, workers: Workers
) -> Floats:
    """An earlier factor, grown or cut to `shape`, with random values wherever it knows nothing."""
    known = _checked(earlier, name, shape[0])[:, : shape[1]]
    lengths = np.sqrt(np.einsum("ij,ij->j", known, known, dtype=np.float64))
    factor = noise(shape, rng)
    filled = known.any(axis=1)[:, None] & (lengths > 0)
    np.divide(known, lengths, out=factor[: len(known), : known.shape[1]], where=filled)
    orthonormalize(factor, workers)
    return factor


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
