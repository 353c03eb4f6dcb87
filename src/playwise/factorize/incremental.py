"""Incremental Tucker-2: updates an earlier fit, given its data, where few of the cells have changed.

The core is linear in the data and in each factor, so a change to some cells or rows costs only those.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.linalg

from playwise.core.arrays import Floats, Ints
from playwise.factorize.basis import random_matrix, top_eigenpairs, triangular_inverse
from playwise.factorize.tensor import SparseTensor, energy, principal_components, slice_gram
from playwise.factorize.thread_pool import ThreadPool

_LOSS_PER_CHANGE = 0.1
"""Roughly, the share of the captured energy that an update loses, over the share of cells that changed."""
_RESOLVED_GAIN = 0.95
"""The rows that are solved for again hold this share of the estimated gain."""
_OMITTED_SHARE = 0.05
"""The share of the core's energy that the least squares may ignore."""
_EXTRA_SHARE, _MIN_EXTRA = 0.06, 8
"""The columns by which both bases are augmented, as a share of the smaller rank and at least."""
_PROBE_TOLERANCE = 1e-4


class EarlierFit(NamedTuple):
    """A fit with its data, which has the first rows and columns of today's and is on the same scale."""

    tensor: SparseTensor
    a: Floats
    core: Floats
    b: Floats


@dataclass(slots=True, eq=False)
class _Basis:
    """A factor during the update, when it is no longer orthonormal."""

    tensor: SparseTensor  # With this factor's rows as its rows.
    factor: Floats  # (rows, rank)
    gram: Floats  # Of the factor's columns, followed by the extra ones once there are any.
    leverage: Floats  # (rows,): each row's squared norm, the share of its unit vector that lies in the span.
    support: Ints = field(init=False)  # The rows in which the extra columns are not zero.
    extra: Floats = field(init=False)  # (len(support), extra columns)


def incremental_update(
    by_quest: SparseTensor,
    by_player: SparseTensor,
    earlier: EarlierFit,
    allowance: float,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Floats, Floats, Floats] | None:
    """Orthonormal A (quests, p), the core (slices, p, q) and orthonormal B (players, q) of today's data.

    It adds the changed cells to the core, solves for the stalest rows by least squares, augments both
    bases, and truncates them to the ranks by a sequentially truncated HOSVD of the core. Returns None if it
    would lose more than the share `allowance` of the energy, or if `earlier` is not a fit of its data.
    """
    change = by_quest.minus(earlier.tensor)
    if _LOSS_PER_CHANGE * len(change.values) > allowance * len(by_quest.values):
        return None
    a, b = _basis(by_quest, earlier.a, pool), _basis(by_player, earlier.b, pool)
    components = _leading_components(earlier.core)
    reduced_core = np.tensordot(components.T, earlier.core, 1)
    stale_quests = _stale_rows(a, change, b)
    stale_players = _stale_rows(b, change.transposed(), a)

    core: Floats = earlier.core + change.project(a.factor, b.factor, pool)
    try:
        core += _solve_rows(a, b, stale_quests, components, reduced_core, pool)
        core += _solve_rows(b, a, stale_players, components, reduced_core.mT, pool).mT
        core = _augment(a, b, core, components[:, :1], pool)
        # CholeskyQR: a basis times its R inverse is orthonormal.
        r_inverse_a = triangular_inverse(scipy.linalg.cholesky(a.gram))
        r_inverse_b = triangular_inverse(scipy.linalg.cholesky(b.gram))
    except scipy.linalg.LinAlgError:  # The data's rank is below the ranks asked for.
        return None
    core = r_inverse_a.T @ core @ r_inverse_b
    kept_b = _right_singular_vectors(core, b.factor.shape[1])
    core = core @ kept_b
    kept_a = _right_singular_vectors(core.mT, a.factor.shape[1])
    core = kept_a.T @ core
    _transform(a, r_inverse_a @ kept_a, pool)
    _transform(b, r_inverse_b @ kept_b, pool)
    if not _passes_probe(by_quest, a.factor, core, b.factor, rng, pool):
        return None
    return a.factor, core, b.factor


def _basis(tensor: SparseTensor, earlier: Floats, pool: ThreadPool) -> _Basis:
    """A copy of an earlier factor, with rows of zeros for the new quests or players."""
    factor = np.zeros((tensor.shape[0], earlier.shape[1]), np.float32)
    leverage = np.zeros(tensor.shape[0])

    def copy(rows: slice) -> None:
        factor[rows] = earlier[rows]
        leverage[rows] = np.einsum("ij,ij->i", factor[rows], factor[rows])

    pool.run(copy, len(earlier))
    return _Basis(tensor, factor, np.eye(earlier.shape[1]), leverage)


def _leading_components(core: Floats) -> Floats:
    """(slices, k): the principal components of the core's slices, enough to determine the wider factor."""
    gram = slice_gram(core.reshape(len(core), -1).T)
    for_energy = principal_components(gram, _OMITTED_SHARE * np.trace(gram)).shape[1]
    for_rank = math.ceil(max(core.shape[1:]) / min(core.shape[1:]))
    return principal_components(gram, 0.0)[:, : max(for_energy, for_rank)]


def _stale_rows(own: _Basis, change: SparseTensor, other: _Basis) -> Ints:
    """The rows with most change, weighted by their columns' leverage, and the rows that are mostly new."""
    gains = change.row_energies(other.leverage)
    order = np.argsort(-gains, kind="stable")
    count = np.searchsorted(gains[order].cumsum(), _RESOLVED_GAIN * gains.sum()) + 1
    mostly_new = np.flatnonzero(change.row_energies() > own.tensor.row_energies() / 2)
    return np.union1d(order[:count], mostly_new)


def _solve_rows(
    own: _Basis, other: _Basis, rows: Ints, components: Floats, reduced_core: Floats, pool: ThreadPool
) -> Floats:
    """Replace `rows` of the factor by the solution of the normal equations. Returns the change in the core.

    `reduced_core` (k, rank, other rank) is the earlier core on the slices' `components` (slices, k).
    """
    part, before = own.tensor.rows(rows), own.factor[rows]
    unfolded = reduced_core.mT.reshape(-1, reduced_core.shape[1])
    normal = unfolded.T @ (other.gram.astype(np.float32) @ reduced_core.mT).reshape(unfolded.shape)
    coefficients = scipy.linalg.cho_solve(scipy.linalg.cho_factor(normal), unfolded.T).T
    after = part.mix_slices(components).combine(other.factor, coefficients, None, pool)
    own.factor[rows] = after
    own.leverage[rows] = np.einsum("ij,ij->i", after, after)
    own.gram += pool.sum(lambda at: after[at].T @ after[at] - before[at].T @ before[at], len(rows))
    return part.project_rows(after - before, other.factor, pool)


def _augment(a: _Basis, b: _Basis, core: Floats, component: Floats, pool: ThreadPool) -> Floats:
    """Add a column to both bases for each of the quests and players with most energy outside their span.

    Returns the core of the augmented bases, (slices, p + count, q + count).
    """
    (quests, p), (players, q) = a.factor.shape, b.factor.shape
    count = min(max(_MIN_EXTRA, round(_EXTRA_SHARE * min(p, q))), quests - p, players - q)
    if not count:
        return core
    residuals = np.concatenate([each.tensor.row_energies() * (1 - each.leverage) for each in (a, b)])
    heaviest = np.sort(np.argpartition(-residuals, count)[:count])
    heavy_quests, heavy_players = heaviest[heaviest < quests], heaviest[heaviest >= quests] - quests
    for_quests, for_players = np.split(np.arange(count), [len(heavy_quests)])
    _add_columns(a, heavy_quests, for_quests, b.tensor.rows(heavy_players).mix_slices(component), for_players)
    _add_columns(b, heavy_players, for_players, a.tensor.rows(heavy_quests).mix_slices(component), for_quests)

    dense_extra_b = np.zeros((players, count), np.float32)
    dense_extra_b[b.support] = b.extra
    of_a, of_b = a.tensor.rows(a.support), b.tensor.rows(b.support)
    return np.block(
        [
            [core, of_b.project_rows(b.extra, a.factor, pool).mT],
            [of_a.project_rows(a.extra, b.factor, pool), of_a.project_rows(a.extra, dense_extra_b, pool)],
        ]
    )


def _add_columns(
    basis: _Basis, rows: Ints, unit_columns: Ints, fibres: SparseTensor, fibre_columns: Ints
) -> None:
    """Set the extra columns: a unit vector for each of `rows`, and the values of each row of `fibres`."""
    basis.support = np.union1d(rows, fibres.columns)
    basis.extra = np.zeros((len(basis.support), len(unit_columns) + len(fibre_columns)), np.float32)
    basis.extra[basis.support.searchsorted(rows), unit_columns] = 1
    column_of_cell = fibre_columns.repeat(np.diff(fibres.offsets))
    basis.extra[basis.support.searchsorted(fibres.columns), column_of_cell] = fibres.values[:, 0]
    cross = basis.factor[basis.support].T @ basis.extra
    basis.gram = np.block([[basis.gram, cross], [cross.T, basis.extra.T @ basis.extra]])


def _right_singular_vectors(core: Floats, count: int) -> Floats:
    """The leading ones of the stacked slices, as (the core's columns, count)."""
    unfolded = core.reshape(-1, core.shape[2])
    return top_eigenpairs(unfolded.T @ unfolded, count)[1]


def _transform(basis: _Basis, matrix: Floats, pool: ThreadPool) -> None:
    """Overwrite the factor with `[factor, extra] @ matrix`."""
    factor, rank = basis.factor, basis.factor.shape[1]
    top = np.ascontiguousarray(matrix[:rank])
    pool.run(lambda rows: np.copyto(factor[rows], factor[rows] @ top), len(factor))
    if len(matrix) > rank:
        factor[basis.support] += basis.extra @ matrix[rank:]


def _passes_probe(
    tensor: SparseTensor, a: Floats, core: Floats, b: Floats, rng: np.random.Generator, pool: ThreadPool
) -> bool:
    """Freivalds' check, on random vectors x and y, that A'A = I, B'B = I and A' Y_c B = W_c.

    The update takes the earlier fit on trust, though a caller may have altered it and rounding adds up.
    """
    x, y = (random_matrix((factor.shape[1], 1), rng) for factor in (a, b))
    b_y = b @ y
    products = tensor.multiply(b_y, pool)
    # A'Ax in the first column, and A' Y_c By in the others.
    through_a = pool.sum(lambda rows: a[rows].T @ np.hstack([a[rows] @ x, products[rows]]), len(a))
    checks = (through_a[:, :1], x), (b.T @ b_y, y), (through_a[:, 1:], (core @ y)[..., 0].T)
    return all(
        energy(found - expected) <= _PROBE_TOLERANCE**2 * energy(expected) for found, expected in checks
    )
