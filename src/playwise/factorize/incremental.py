"""Tucker-2 brought up to date, where the earlier data is at hand and few of its cells have changed.

The core is linear in the data and in each factor, so a change to some cells or rows costs only those.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats, Ints
from playwise.factorize.basis import random_matrix, top_eigenpairs
from playwise.factorize.tensor import SparseTensor, energy, principal_components, slice_gram
from playwise.factorize.thread_pool import ThreadPool

_LEFT_BEHIND = 0.1
"""About the share of the captured energy that an update forgoes, over the share of cells that changed."""
_REPAIRED_GAIN = 0.95
_OMITTED_SHARE = 0.05
_SPARE_SHARE, _LEAST_SPARE = 0.06, 8
_ROUNDING = 1e-4


class EarlierFit(NamedTuple):
    """A fit with its data, which has the first rows and columns of today's and is on the same scale."""

    tensor: SparseTensor
    a: Floats
    core: Floats
    b: Floats


@dataclass(slots=True, eq=False)
class _Basis:
    """A factor while it is not orthonormal."""

    tensor: SparseTensor
    """With this factor's rows as its own."""
    factor: Floats
    gram: Floats
    """Of the factor, and of the spare columns once it has those."""
    leverage: Floats
    """The share of each row's unit vector that the factor holds."""
    support: Ints = field(init=False)
    spare: Floats = field(init=False)
    """Further columns, which are zero outside the rows `support`."""


def incremental_update(
    by_quest: SparseTensor,
    by_player: SparseTensor,
    earlier: EarlierFit,
    allowance: float,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Floats, Floats, Floats] | None:
    """Orthonormal A, the core and orthonormal B.

    None if that would forgo more than the share `allowance` of the energy, or if `earlier` is not a fit
    of its data.
    """
    change = by_quest.minus(earlier.tensor)
    if _LEFT_BEHIND * len(change.values) > allowance * len(by_quest.values):
        return None
    a, b = _basis(by_quest, earlier.a, pool), _basis(by_player, earlier.b, pool)
    mixes = _strong_mixes(earlier.core)
    model = np.tensordot(mixes.T, earlier.core, 1)
    stale = _stale_rows(a, change, b), _stale_rows(b, change.transposed(), a)

    core: Floats = earlier.core + change.project(a.factor, b.factor, pool)
    try:
        core += _repair(a, b, stale[0], mixes, model, pool)
        core += _repair(b, a, stale[1], mixes, model.mT, pool).mT
        core = _widen(a, b, core, mixes[:, :1], pool)
        for_a, for_b = _orthonormalizer(a), _orthonormalizer(b)
    except scipy.linalg.LinAlgError:  # The data has fewer directions than the ranks.
        return None
    core = for_a.T @ core @ for_b
    turn_b = _strongest(core, b.factor.shape[1])
    core = core @ turn_b
    turn_a = _strongest(core.mT, a.factor.shape[1])
    core = turn_a.T @ core
    _turn(a, for_a @ turn_a, pool)
    _turn(b, for_b @ turn_b, pool)
    return (
        (a.factor, core, b.factor) if _passes_probe(by_quest, a.factor, core, b.factor, rng, pool) else None
    )


def _basis(tensor: SparseTensor, known: Floats, pool: ThreadPool) -> _Basis:
    factor, leverage = np.zeros((tensor.shape[0], known.shape[1]), np.float32), np.zeros(tensor.shape[0])

    def copy(rows: slice) -> None:
        factor[rows] = known[rows]
        leverage[rows] = np.einsum("ij,ij->i", factor[rows], factor[rows])

    pool.run(copy, len(known))
    return _Basis(tensor, factor, np.eye(known.shape[1]), leverage)


def _strong_mixes(core: Floats) -> Floats:
    """Enough of them to determine the wider factor."""
    squares = slice_gram(core.reshape(len(core), -1).T)
    count = principal_components(squares, _OMITTED_SHARE * np.trace(squares)).shape[1]
    return principal_components(squares, 0.0)[
        :, : max(count, math.ceil(max(core.shape[1:]) / min(core.shape[1:])))
    ]


def _stale_rows(own: _Basis, change: SparseTensor, other: _Basis) -> Ints:
    """Those with most to gain, by cells whose columns the other factor follows; and those mostly new."""
    gains = change.row_energies(other.leverage)
    order = np.argsort(-gains, kind="stable")
    count = np.searchsorted(gains[order].cumsum(), _REPAIRED_GAIN * gains.sum()) + 1
    return np.union1d(order[:count], np.flatnonzero(change.row_energies() > own.tensor.row_energies() / 2))


def _repair(own: _Basis, other: _Basis, rows: Ints, mixes: Floats, model: Floats, pool: ThreadPool) -> Floats:
    """Solve for some rows by least squares under the earlier core `model`. Returns the change in the core."""
    part, before = own.tensor.rows(rows), own.factor[rows]
    unfolded = model.mT.reshape(-1, model.shape[1])
    normal = unfolded.T @ (other.gram.astype(np.float32) @ model.mT).reshape(unfolded.shape)
    coefficients = scipy.linalg.cho_solve(scipy.linalg.cho_factor(normal), unfolded.T).T
    after = np.empty_like(before)
    part.mix_slices(mixes).combine(other.factor, coefficients, after, pool)
    own.factor[rows], own.leverage[rows] = after, np.einsum("ij,ij->i", after, after)
    own.gram += pool.sum(lambda at: after[at].T @ after[at] - before[at].T @ before[at], len(rows))
    return part.project_rows(after - before, other.factor, pool)


def _widen(a: _Basis, b: _Basis, core: Floats, mix: Floats, pool: ThreadPool) -> Floats:
    """Let the heaviest lines that the factors do not follow compete for a place. Returns the wider core.

    Such a line gives its own factor a unit vector, and the other factor its values.
    """
    (quests, p), (players, q) = a.factor.shape, b.factor.shape
    count = min(max(_LEAST_SPARE, round(_SPARE_SHARE * min(p, q))), quests - p, players - q)
    if not count:
        return core
    left = np.concatenate([each.tensor.row_energies() * (1 - each.leverage) for each in (a, b)])
    heaviest = np.sort(np.argpartition(-left, count)[:count])
    chosen = heaviest[heaviest < quests], heaviest[heaviest >= quests] - quests
    places = np.split(np.arange(count), [len(chosen[0])])
    for side, (own, other) in enumerate([(a, b), (b, a)]):
        lines = other.tensor.rows(chosen[1 - side]).mix_slices(mix)
        own.support = np.union1d(chosen[side], lines.columns)
        own.spare = np.zeros((len(own.support), count), np.float32)
        own.spare[own.support.searchsorted(chosen[side]), places[side]] = 1
        columns = places[1 - side].repeat(np.diff(lines.offsets))
        own.spare[own.support.searchsorted(lines.columns), columns] = lines.values[:, 0]
        across = own.factor[own.support].T @ own.spare
        own.gram = np.block([[own.gram, across], [across.T, own.spare.T @ own.spare]])

    spare_columns = np.zeros((players, count), np.float32)
    spare_columns[b.support] = b.spare
    of_a, of_b = a.tensor.rows(a.support), b.tensor.rows(b.support)
    return np.block(
        [
            [core, of_b.project_rows(b.spare, a.factor, pool).mT],
            [of_a.project_rows(a.spare, b.factor, pool), of_a.project_rows(a.spare, spare_columns, pool)],
        ]
    )


def _orthonormalizer(basis: _Basis) -> Floats:
    return scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(basis.gram))[0].astype(np.float32)


def _strongest(core: Floats, count: int) -> Floats:
    """The orthonormal mixes of the core's columns that hold most of it."""
    unfolded = core.reshape(-1, core.shape[2])
    return top_eigenpairs(unfolded.T @ unfolded, count)[1]


def _turn(basis: _Basis, turn: Floats, pool: ThreadPool) -> None:
    """Replace the factor by its columns and the spare ones, times `turn`."""
    factor, rank = basis.factor, basis.factor.shape[1]
    own = np.ascontiguousarray(turn[:rank])
    pool.run(lambda rows: np.copyto(factor[rows], factor[rows] @ own), len(factor))
    if len(turn) > rank:
        factor[basis.support] += basis.spare @ turn[rank:]


def _passes_probe(
    tensor: SparseTensor, a: Floats, core: Floats, b: Floats, rng: np.random.Generator, pool: ThreadPool
) -> bool:
    """Whether a random probe finds the factors orthonormal and the core theirs.

    All else takes the earlier fit on trust, though a caller may have altered it and rounding adds up.
    """
    x, y = (random_matrix((factor.shape[1], 1), rng) for factor in (a, b))
    b_y = b @ y
    products = tensor.multiply(b_y, pool)
    back = pool.sum(lambda rows: a[rows].T @ np.hstack([a[rows] @ x, products[rows]]), len(a))
    pairs = (back[:, :1], x), (b.T @ b_y, y), (back[:, 1:], (core @ y)[..., 0].T)
    return all(energy(found - due) <= _ROUNDING**2 * energy(due) for found, due in pairs)
