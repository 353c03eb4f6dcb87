"""Tucker-2 of a sparse tensor by alternating least squares."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.factorize.basis import orthonormalize
from playwise.factorize.ranks import clamp_rank
from playwise.factorize.subspace import dominant_basis
from playwise.factorize.tensor import Sparse, SparseTensor
from playwise.factorize.workers import Workers, start_workers

logger = logging.getLogger(__name__)

_ROUNDING = 1e-6
"""The share of the data's energy below which a gain is float32 noise."""


@dataclass(frozen=True, slots=True, eq=False)
class Factors:
    """Slice c is approximately `A @ W[c] @ B.T`; from `tucker2`, A and B have orthonormal columns."""

    A: Floats  # (quests, p)
    W: Floats  # (slices, p, q)
    B: Floats  # (players, q)
    error: float | None = None  # The residual's Frobenius norm over the data's.
    sweeps: int = 0
    converged: bool = False


def tucker2(
    slices: Iterable[Sparse],
    ranks: Sequence[int],
    *,
    seed: int = 0,
    start: Factors | None = None,
    tolerance: float = 5e-3,
    max_sweeps: int = 50,
    progress: Progress | None = None,
) -> Factors:
    """Factorize sparse quests x players slices as `A @ W[c] @ B.T`, at `ranks` (p, q)."""
    report = progress or silent
    by_quest, scale = SparseTensor.from_slices(slices)
    p, q = _checked_ranks(ranks, by_quest)
    by_player = by_quest.transposed()
    total = by_quest.energy()
    rng = np.random.default_rng(seed)
    with start_workers() as workers:
        if start is None:
            a = dominant_basis(by_player, p, 6, rng, workers)
            b = dominant_basis(by_quest, q, 6, rng, workers)
        else:
            a, b = _resume(start.A, by_player, p, rng, workers), _resume(start.B, by_quest, q, rng, workers)
        core = by_quest.project(a, b, workers)
        energy = _energy(core)
        sweeps, converged = 0, False
        while sweeps < max_sweeps and not converged:
            a, core = _update(by_quest, b, core, workers)
            b, _ = _update(by_player, a, core.transpose(0, 2, 1), workers)
            core = by_quest.project(a, b, workers)
            before, energy = energy, _energy(core)
            sweeps += 1
            converged = energy - before <= tolerance * min(energy, total - energy) + _ROUNDING * total
            report("factorizing", sweeps, None)
    error = math.sqrt(max(0.0, 1 - energy / total)) if total else 0.0
    return Factors(a, core * np.float32(scale), b, error, sweeps, converged)


def _resume(
    old: Floats, tensor: SparseTensor, width: int, rng: np.random.Generator, workers: Workers
) -> Floats:
    basis = rng.standard_normal((tensor.shape[1], width), np.float32) * np.float32(1e-6)
    basis[: len(old), : old.shape[1]] += old[:, :width]
    orthonormalize(basis, workers)
    return basis


def _update(tensor: SparseTensor, other: Floats, core: Floats, workers: Workers) -> tuple[Floats, Floats]:
    """The least-squares factor for the tensor's rows, orthonormalized, and the core that goes with it."""
    slices, rank, other_rank = core.shape
    useful = min(rank, slices * other_rank)
    mixers = np.zeros((slices * other_rank, rank), np.float32)
    mixers[:, :useful] = core.transpose(0, 2, 1).reshape(-1, rank)[:, :useful]
    orthonormalize(mixers[:, :useful], workers)
    factor = tensor.combine(other, mixers, workers)
    triangle = orthonormalize(factor, workers)
    return factor, (mixers @ triangle.T).reshape(slices, other_rank, rank).transpose(0, 2, 1)


def _energy(core: Floats) -> float:
    return float(np.square(core).sum(dtype=np.float64))


def _checked_ranks(ranks: Sequence[int], tensor: SparseTensor) -> tuple[int, int]:
    try:
        p, q = ranks
    except (TypeError, ValueError):
        raise PlaywiseError(
            f"The ranks are {ranks!r}.", "Give two, for quests and for players, such as (700, 500)."
        ) from None
    quests, players = tensor.shape
    return (
        clamp_rank(p, min(quests, tensor.slices * players), "quest rank"),
        clamp_rank(q, min(players, tensor.slices * quests), "player rank"),
    )
