"""Tucker-2 in one step: sparse products find the narrower factor, and that gives the rest."""

import math
from itertools import islice

import numpy as np

from playwise.core.arrays import Floats
from playwise.factorize.als import expected_gain
from playwise.factorize.basis import Factor, orthonormalize, random_matrix, right_multiply, top_eigenpairs
from playwise.factorize.initialization import add_heaviest_fibres, padded_factor
from playwise.factorize.subspace import chebyshev_iteration
from playwise.factorize.tensor import energy, principal_components
from playwise.factorize.thread_pool import ThreadPool
from playwise.factorize.unfoldings import Unfolding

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


def one_pass_fit(
    by_quest: Unfolding,
    by_player: Unfolding,
    ranks: tuple[int, int],
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Factor, Floats, Factor, float]:
    """Orthonormal A, the core, orthonormal B, and the energy that a sweep is expected to add."""
    a, core, b = _step(by_quest, by_player, ranks, earlier, rng, pool)
    gain = expected_gain(by_quest, by_player, a, core, b, rng, pool)
    if earlier and gain > _STALE_GAIN * energy(core):
        del a, b
        return one_pass_fit(by_quest, by_player, ranks, None, rng, pool)
    return a, core, b, gain


def _step(
    by_quest: Unfolding,
    by_player: Unfolding,
    ranks: tuple[int, int],
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Factor, Floats, Factor]:
    p, q = ranks
    if q > p:
        turned = (earlier[1], earlier[0]) if earlier else None
        b, core, a = _step(by_player, by_quest, (q, p), turned, rng, pool)
        return a, np.ascontiguousarray(core.transpose(0, 2, 1)), b

    width = min(by_player.shape[0], q + max(_LEAST_SPARE, round(_SPARE_SHARE * q)))
    broad = _dominant(by_quest, by_player, q, width, earlier, rng, pool)
    mixes, count = _mixes(by_quest, broad, width, math.ceil(_CHOICE * p / q), rng, pool)
    strong = by_quest.mix_slices(mixes[:, :count])

    # One Gram matrix of all Y_c B tells which columns of B to keep, and the best A for those.
    squares = strong.product_gram(broad, pool).reshape(count, width, count, width)
    turn = top_eigenpairs(np.einsum("cicj->ij", squares), q)[1]
    b = right_multiply(broad, turn, pool)
    del broad
    squares = turn.T @ (squares.astype(np.float32) @ turn).reshape(count, width, -1)
    energies, axes = top_eigenpairs(squares.reshape(count * q, -1), p)
    lengths = np.sqrt(np.maximum(energies, max(energies[0] * 1e-12, 1e-20)))
    a = strong.combined(b, axes / lengths, pool)
    if not energies[0] < _EXACT_SPREAD * energies[-1]:
        orthonormalize(a, pool)
        return a, by_quest.project(a, b, pool), b

    core = (axes * lengths).reshape(count, q, p).transpose(0, 2, 1)
    if count < by_quest.slices:
        core = np.concatenate([core, by_quest.mix_slices(mixes[:, count:]).project(a, b, pool)])
    return a, np.tensordot(mixes, core, 1), b


def _dominant(
    by_row: Unfolding,
    by_column: Unfolding,
    rank: int,
    width: int,
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> Factor:
    """An orthonormal basis for the columns' side that nearly holds its top `rank` directions."""
    mixes = principal_components(by_row.slice_gram(), _OMITTED_SHARE * by_row.energy())
    by_row, by_column = by_row.mix_slices(mixes), by_column.mix_slices(mixes)
    weights = by_column.row_energies(), by_row.row_energies()
    if earlier:
        kept = earlier[1][:, :rank]
        basis, count = padded_factor(kept, by_column, width, rng), kept.shape[1]
        weights = _unexplained(weights[0], kept), _unexplained(weights[1], earlier[0])
    else:
        basis, count = by_row.random_matrix(width, rng), 0
    add_heaviest_fibres(basis, width, width - count, by_column, weights, pool)
    if count < rank:
        list(islice(chebyshev_iteration(by_row, basis, pool), _COLD_ROUNDS))
    else:
        # With the cut at half the weakest, one round also damps the noise in the newcomers' rows.
        known = _sampled_eigenvalues(by_row, basis, width, rank, pool)
        next(chebyshev_iteration(by_row, basis, pool, np.append(known, known.min() / 2)))
    return basis


def _sampled_eigenvalues(tensor: Unfolding, basis: Factor, width: int, rank: int, pool: ThreadPool) -> Floats:
    """The energies of some of the first `rank` columns, which a fit leaves in falling order."""
    picks = np.zeros((width, _SKETCH_WIDTH), np.float32)
    picks[np.linspace(0, rank - 1, _SKETCH_WIDTH).astype(int), np.arange(_SKETCH_WIDTH)] = 1
    squares = tensor.product_gram(right_multiply(basis, picks, pool), pool)
    return np.diag(squares).reshape(-1, _SKETCH_WIDTH).sum(axis=0)


def _unexplained(energies: Floats, factor: Floats) -> Floats:
    """Each row's energy, less the share of it that an earlier orthonormal factor already follows."""
    shares = np.einsum("ij,ij->i", factor, factor, dtype=np.result_type(factor, np.float32))
    return energies * (1 - np.pad(shares.clip(0, 1), (0, len(energies) - len(shares))))


def _mixes(
    tensor: Unfolding, dense: Factor, width: int, least: int, rng: np.random.Generator, pool: ThreadPool
) -> tuple[Floats, int]:
    """A full set of orthonormal mixes, strongest in `Y_c @ dense` first, and how many of them matter."""
    sketch = right_multiply(dense, random_matrix((width, _SKETCH_WIDTH), rng), pool)
    squares = tensor.product_gram(sketch, pool).reshape((tensor.slices, _SKETCH_WIDTH) * 2)
    slice_gram = np.einsum("cidi->cd", squares)
    count = principal_components(slice_gram, _OMITTED_SHARE * np.trace(slice_gram)).shape[1]
    return principal_components(slice_gram, 0.0), min(max(count, least), tensor.slices)
