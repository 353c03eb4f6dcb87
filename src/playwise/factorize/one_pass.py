"""Tucker-2 in one pass, by a randomized sequentially truncated HOSVD.

Subspace iteration finds the narrower factor. One Gram matrix then gives the wider factor and the core.
"""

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
"""A warm start that leaves a sweep this share of the energy to gain is worse than a cold one."""
_OVERSAMPLING, _MIN_OVERSAMPLING = 0.08, 8
"""The columns beyond the rank in the narrower factor's basis, as a share of the rank and at least."""
_WIDER_OVERSAMPLING = 1.3
"""The wider factor is cut from a space of at least this many dimensions for each of its columns."""
_OMITTED_SHARE = 0.1
"""The share of the energy in the slices' weakest principal components, which the search ignores."""
_SKETCH_WIDTH = 16
_MAX_GRAM_CONDITION = 2000.0
"""Up to this ratio of eigenvalues, a float32 Gram matrix gives orthonormal columns and an exact core."""


def one_pass_fit(
    by_quest: Unfolding,
    by_player: Unfolding,
    ranks: tuple[int, int],
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Factor, Floats, Factor, float]:
    """Orthonormal A (quests, p), the core, orthonormal B (players, q), and an ALS sweep's expected gain."""
    a, core, b = _st_hosvd(by_quest, by_player, ranks, earlier, rng, pool)
    gain = expected_gain(by_quest, by_player, a, core, b, rng, pool)
    if earlier and gain > _STALE_GAIN * energy(core):
        del a, b  # Frees their memory for the cold fit.
        return one_pass_fit(by_quest, by_player, ranks, None, rng, pool)
    return a, core, b, gain


def _st_hosvd(
    by_row: Unfolding,
    by_column: Unfolding,
    ranks: tuple[int, int],
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Factor, Floats, Factor]:
    p, q = ranks
    if q > p:  # Factorize the transposed slices, so that below B is always the narrower factor.
        swapped = (earlier[1], earlier[0]) if earlier else None
        b, core, a = _st_hosvd(by_column, by_row, (q, p), swapped, rng, pool)
        return a, np.ascontiguousarray(core.mT), b

    width = min(by_column.shape[0], q + max(_MIN_OVERSAMPLING, round(_OVERSAMPLING * q)))
    basis = _column_subspace(by_row, by_column, q, width, earlier, rng, pool)  # (columns, width)
    components, count = _sketched_components(by_row, basis, width, rng, pool)
    count = min(max(count, math.ceil(_WIDER_OVERSAMPLING * p / q)), by_row.slices)
    leading = by_row.mix_slices(components[:, :count])

    # The Gram matrix of [Y_1 basis, ..., Y_count basis]. Its diagonal blocks give B, by Rayleigh-Ritz.
    gram = leading.product_gram(basis, pool).reshape(count, width, count, width)
    ritz_vectors = top_eigenpairs(np.einsum("cicj->ij", gram), q)[1]
    b = right_multiply(basis, ritz_vectors, pool)
    del basis
    # Restricted to B, it gives the SVD of [Y_1 B, ..., Y_count B], whose left singular vectors are A.
    gram = ritz_vectors.T @ (gram.astype(np.float32) @ ritz_vectors).reshape(count, width, -1)
    eigenvalues, right_vectors = top_eigenpairs(gram.reshape(count * q, -1), p)
    singular_values = np.sqrt(np.maximum(eigenvalues, max(eigenvalues[0] * 1e-12, 1e-20)))
    a = leading.combined(b, right_vectors / singular_values, pool)
    if not eigenvalues[0] < _MAX_GRAM_CONDITION * eigenvalues[-1]:
        orthonormalize(a, pool)
        return a, by_row.project(a, b, pool), b

    # The same SVD gives the leading components' slices of the core. Only the others need a product.
    core = (right_vectors * singular_values).reshape(count, q, p).mT
    if count < by_row.slices:
        core = np.concatenate([core, by_row.mix_slices(components[:, count:]).project(a, b, pool)])
    return a, np.tensordot(components, core, 1), b


def _column_subspace(
    by_row: Unfolding,
    by_column: Unfolding,
    rank: int,
    width: int,
    earlier: tuple[Floats, Floats] | None,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> Factor:
    """An orthonormal (columns, width) basis that nearly spans the top `rank` right singular vectors."""
    components = principal_components(by_row.slice_gram(), _OMITTED_SHARE * by_row.energy())
    by_row, by_column = by_row.mix_slices(components), by_column.mix_slices(components)
    weights = by_column.row_energies(), by_row.row_energies()
    if earlier:
        earlier_a, earlier_b = earlier[0], earlier[1][:, :rank]
        basis, reused = padded_factor(earlier_b, by_column, width, rng), earlier_b.shape[1]
        weights = _unexplained(weights[0], earlier_b), _unexplained(weights[1], earlier_a)
    else:
        basis, reused = by_row.random_matrix(width, rng), 0
    add_heaviest_fibres(basis, width, width - reused, by_column, weights, pool)
    if reused < rank:
        list(islice(chebyshev_iteration(by_row, basis, pool), _COLD_ROUNDS))
    else:
        # With the filter's cutoff at half the smallest eigenvalue, one round also damps the random new rows.
        eigenvalues = _rayleigh_quotients(by_row, basis, width, rank, pool)
        next(chebyshev_iteration(by_row, basis, pool, np.append(eigenvalues, eigenvalues.min() / 2)))
    return basis


def _rayleigh_quotients(tensor: Unfolding, basis: Factor, width: int, rank: int, pool: ThreadPool) -> Floats:
    """Those of evenly spaced columns among the first `rank`, which a fit leaves in falling order."""
    selector = np.zeros((width, _SKETCH_WIDTH), np.float32)
    selector[np.linspace(0, rank - 1, _SKETCH_WIDTH).astype(int), np.arange(_SKETCH_WIDTH)] = 1
    gram = tensor.product_gram(right_multiply(basis, selector, pool), pool)
    return np.diag(gram).reshape(-1, _SKETCH_WIDTH).sum(axis=0)


def _unexplained(energies: Floats, factor: Floats) -> Floats:
    """Each row's energy times one minus its leverage in an earlier orthonormal factor."""
    leverage = np.einsum("ij,ij->i", factor, factor, dtype=np.result_type(factor, np.float32))
    return energies * (1 - np.pad(leverage.clip(0, 1), (0, len(energies) - len(leverage))))


def _sketched_components(
    tensor: Unfolding, basis: Factor, width: int, rng: np.random.Generator, pool: ThreadPool
) -> tuple[Floats, int]:
    """All principal components (slices, slices) of the `Y_c @ basis` by a sketch, and how many matter."""
    sketch = right_multiply(basis, random_matrix((width, _SKETCH_WIDTH), rng), pool)
    blocks = tensor.product_gram(sketch, pool).reshape((tensor.slices, _SKETCH_WIDTH) * 2)
    gram = np.einsum("cidi->cd", blocks)
    count = principal_components(gram, _OMITTED_SHARE * np.trace(gram)).shape[1]
    return principal_components(gram, 0.0), count
