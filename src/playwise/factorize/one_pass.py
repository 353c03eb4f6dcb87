"""Tucker-2 in one step: sparse products find the narrower factor, and that gives the rest."""

import math
from itertools import islice

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.als import expected_gain
from playwise.factorize.basis import Factor, noise, orthonormalize, principal_axes, times
from playwise.factorize.initialization import add_heaviest, padded
from playwise.factorize.subspace import refine
from playwise.factorize.tensor import energy, principal_mixes
from playwise.factorize.thread_pool import Workers
from playwise.factorize.unfoldings import Side

_COLD_ROUNDS = 3
_STALE_GAIN = 5e-3
"""A warm start that leaves a sweep this share of the energy to gain is further off than a cold one."""
_SPARE_SHARE, _LEAST_SPARE = 0.08, 8
"""Columns beyond the rank, in which directions near the cut compete for a place."""
_CHOICE = 1.3
"""The wider factor is chosen from at least this many columns for each of its own."""
_OMITTED_SHARE = 0.1
_SKETCH_WIDTH = 16
_EXACT_SPREAD = 2000.0
"""Up to this ratio of eigenvalues, a float32 Gram matrix gives orthonormal columns and their core."""


def shortcut(
    by_quest: Side,
    by_player: Side,
    ranks: tuple[int, int],
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Factor, Floats, Factor, float]:
    """Orthonormal A, the core, orthonormal B, and the energy that a sweep is expected to add."""
    a, core, b = _step(by_quest, by_player, ranks, earlier, rng, workers)
    gain = expected_gain(by_quest, by_player, a, core, b, rng, workers)
    if earlier and gain > _STALE_GAIN * energy(core):
        del a, b
        return shortcut(by_quest, by_player, ranks, None, rng, workers)
    return a, core, b, gain


def _step(
    by_quest: Side,
    by_player: Side,
    ranks: tuple[int, int],
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Factor, Floats, Factor]:
    p, q = ranks
    if q > p:
        turned = (earlier[1], earlier[0]) if earlier else None
        b, core, a = _step(by_player, by_quest, (q, p), turned, rng, workers)
        return a, np.ascontiguousarray(core.transpose(0, 2, 1)), b

    width = min(by_player.shape[0], q + max(_LEAST_SPARE, round(_SPARE_SHARE * q)))
    broad = _dominant(by_quest, by_player, q, width, earlier, rng, workers)
    mixes, count = _mixes(by_quest, broad, width, math.ceil(_CHOICE * p / q), rng, workers)
    strong = by_quest.mixed(mixes[:, :count])

    # One Gram matrix of all Y_c B tells which columns of B to keep, and the best A for those.
    squares = strong.product_gram(broad, workers).reshape(count, width, count, width)
    turn = principal_axes(np.einsum("cicj->ij", squares), q)[1]
    b = times(broad, turn, workers)
    del broad
    squares = turn.T @ (squares.astype(np.float32) @ turn).reshape(count, width, -1)
    energies, axes = principal_axes(squares.reshape(count * q, -1), p)
    lengths = np.sqrt(np.maximum(energies, max(energies[0] * 1e-12, 1e-20)))
    a = strong.combined(b, axes / lengths, workers)
    if not energies[0] < _EXACT_SPREAD * energies[-1]:
        orthonormalize(a, workers)
        return a, by_quest.project(a, b, workers), b

    core = (axes * lengths).reshape(count, q, p).transpose(0, 2, 1)
    if count < by_quest.slices:
        core = np.concatenate([core, by_quest.mixed(mixes[:, count:]).project(a, b, workers)])
    return a, np.tensordot(mixes, core, 1), b


def _dominant(
    by_row: Side,
    by_column: Side,
    rank: int,
    width: int,
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    workers: Workers,
) -> Factor:
    """An orthonormal basis for the columns' side that nearly holds its top `rank` directions."""
    mixes = principal_mixes(by_row.moments(), _OMITTED_SHARE * by_row.energy())
    by_row, by_column = by_row.mixed(mixes), by_column.mixed(mixes)
    weights = by_column.row_energies(), by_row.row_energies()
    if earlier:
        kept = earlier[1][:, :rank]
        basis, count = padded(kept, by_column, width, rng), kept.shape[1]
        weights = _unexplained(weights[0], kept), _unexplained(weights[1], earlier[0])
    else:
        basis, count = by_row.noise(width, rng), 0
    add_heaviest(basis, width, width - count, by_column, weights, workers)
    if count < rank:
        list(islice(refine(by_row, basis, workers), _COLD_ROUNDS))
    else:
        # With the cut at half the weakest, one round also damps the noise in the newcomers' rows.
        known = _sampled_eigenvalues(by_row, basis, width, rank, workers)
        next(refine(by_row, basis, workers, np.append(known, known.min() / 2)))
    return basis


def _sampled_eigenvalues(tensor: Side, basis: Factor, width: int, rank: int, workers: Workers) -> Floats:
    """The energies of some of the first `rank` columns, which a fit leaves in falling order."""
    picks = np.zeros((width, _SKETCH_WIDTH), np.float32)
    picks[np.linspace(0, rank - 1, _SKETCH_WIDTH).astype(int), np.arange(_SKETCH_WIDTH)] = 1
    squares = tensor.product_gram(times(basis, picks, workers), workers)
    return np.diag(squares).reshape(-1, _SKETCH_WIDTH).sum(axis=0)


def _unexplained(energies: Floats, factor: Floats) -> Floats:
    """Each row's energy, less the share of it that an earlier orthonormal factor already follows."""
    shares = np.einsum("ij,ij->i", factor, factor, dtype=np.result_type(factor, np.float32))
    return energies * (1 - np.pad(shares.clip(0, 1), (0, len(energies) - len(shares))))


def _mixes(
    tensor: Side, dense: Factor, width: int, least: int, rng: np.random.Generator, workers: Workers
) -> tuple[Floats, int]:
    """A full set of orthonormal mixes, strongest in `Y_c @ dense` first, and how many of them matter."""
    sketch = times(dense, noise((width, _SKETCH_WIDTH), rng), workers)
    squares = tensor.product_gram(sketch, workers).reshape((tensor.slices, _SKETCH_WIDTH) * 2)
    moments = np.einsum("cidi->cd", squares)
    count = principal_mixes(moments, _OMITTED_SHARE * np.trace(moments)).shape[1]
    return principal_mixes(moments, 0.0), min(max(count, least), tensor.slices)
