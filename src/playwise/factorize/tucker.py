"""Tucker-2 of a sparse tensor: chooses between the update, the one-pass fit and ALS, and when to stop."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from playwise.core.arrays import Floats
from playwise.core.blocks import Blocks, Local
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.factorize.als import expected_gain, sweep
from playwise.factorize.basis import Factor, gather_rows, random_matrix, right_multiply
from playwise.factorize.incremental import EarlierFit, incremental_update
from playwise.factorize.initialization import hosvd_factor, warm_start
from playwise.factorize.one_pass import one_pass_fit
from playwise.factorize.tensor import SparseTensor, energy, principal_components, slice_gram
from playwise.factorize.thread_pool import ThreadPool, start_pool
from playwise.factorize.unfoldings import ByQuest, Unfolding
from playwise.factorize.validation import Sparse, checked_start, clamp_rank, seeded_rng, whole_number

logger = logging.getLogger(__name__)

_STAGE = "Factorizing"
_TIGHT_TOLERANCE = 1e-4
"""Up to this tolerance a fit is ALS from the HOSVD. Above it, a fit begins with one pass."""
_SKETCH_WIDTH = 32
_OMITTED_TOLERANCES = 10
"""The energy, in tolerances, that ALS may ignore while it solves for the factors. The core still has it."""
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


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Resumable(Factors):
    """Factors that keep their data, so that a refit on one machine can work from the cells that changed."""

    tensor: SparseTensor = field(repr=False)
    scale: float = field(repr=False)  # What the data was divided by.
    gain: float = field(repr=False)  # The share of the captured energy that another sweep would add.


def tucker2(
    slices: Iterable[Sparse] | Blocks[Iterable[Sparse]],
    ranks: Sequence[int],
    *,
    seed: int = 0,
    start: Factors | None = None,
    tolerance: float | None = None,
    max_sweeps: int = 100,
    progress: Progress | None = None,
) -> Factors:
    """Factorize sparse quests x players slices as `A @ W[c] @ B.T`.

    Args:
        slices: SciPy sparse matrices of one shape, in any format and with any patterns.
            A fit on a cluster passes `Blocks` of them, and B is gathered only after the last sweep.
        ranks: (p, q), the widths of A and B; lowered, with a logged note, to what the shape allows.
        seed: The same seed gives the same factors.
        start: Earlier factors, whose rows are the first quests and players here. They may have
            other ranks and rows of zeros, and need not be orthonormal. A result of this function,
            unaltered, is the fastest start.
        tolerance: Stop when a sweep gains, or is estimated to gain, no more than this share of the
            captured energy or of the squared error, whichever is smaller. By default it grows with
            the cost of a sweep, from 0.00001 to 0.005.
        max_sweeps: Stop after this many sweeps in any case.
        progress: Called at the outset and after each sweep.

    Raises:
        PlaywiseError: For values that are not finite, shapes that differ, or a bad setting.
    """
    _check_settings(tolerance, max_sweeps, start)
    rng = seeded_rng(seed)
    report = progress or silent
    by_quest, scale = ByQuest.of(slices if isinstance(slices, Blocks) else Local(slices))
    p, q = _checked_ranks(ranks, by_quest)
    report(_STAGE, 0, None)
    by_player = by_quest.transposed()
    total = by_quest.energy()
    limit = _default_tolerance(by_quest, p, q) if tolerance is None else tolerance

    def negligible(captured: float) -> float:
        return limit * max(0.0, min(captured, total - captured)) + _ROUNDING * total

    earlier = None
    if start is not None:
        earlier = (
            checked_start(start.A, "A", by_quest.shape[0]),
            checked_start(start.B, "B", by_quest.shape[1]),
        )
    sweeps, converged = 0, False
    with start_pool() as pool:
        if limit > _TIGHT_TOLERANCE:
            updated = _try_update(by_quest, by_player, (p, q), start, scale, negligible, rng, pool)
            a, core, b, gain = updated or one_pass_fit(by_quest, by_player, (p, q), earlier, rng, pool)
            sweeps, converged = 1, gain <= negligible(energy(core))
            report(_STAGE, sweeps, None)
        elif earlier:
            a = warm_start(earlier[0], by_quest, p, rng, pool)
            b = warm_start(earlier[1], by_player, q, rng, pool)
        else:
            a, b = hosvd_factor(by_player, p, rng, pool), hosvd_factor(by_quest, q, rng, pool)

        if not converged and sweeps < max_sweeps:
            # A sweep costs in proportion to the slices, and those of a play log are correlated. So sweep
            # their leading principal components, and all slices only if the rest proves to matter.
            sketch = _sketch_core(by_quest, a, b, q, rng, pool)
            leading = principal_components(
                slice_gram(sketch), _OMITTED_TOLERANCES * negligible(energy(sketch))
            )
            for mixing in leading, np.eye(by_quest.slices, dtype=np.float32):
                mixed = by_quest.mix_slices(mixing), by_player.mix_slices(mixing)
                mixed_core, converged = mixed[0].project(a, b, pool), False
                while not converged and sweeps < max_sweeps:
                    before = energy(mixed_core)
                    mixed_core = sweep(*mixed, a, mixed_core, b, pool)
                    gain = energy(mixed_core) - before
                    converged = gain <= negligible(energy(mixed_core))
                    sweeps += 1
                    report(_STAGE, sweeps, None)
                core = by_quest.project(a, b, pool)
                # Twice the allowance, since the components were chosen from a sketch.
                if energy(core) - energy(mixed_core) <= 2 * _OMITTED_TOLERANCES * negligible(energy(core)):
                    break

    error = math.sqrt(max(0.0, 1 - energy(core) / total)) if total else 0.0
    if not converged:
        logger.warning("The factorization had not converged after %d sweeps (error %.4f).", sweeps, error)
    w = (core * np.float64(scale)).astype(np.float32)
    found = gather_rows(a), w, gather_rows(b), error, sweeps, converged
    if not by_quest.tensors.is_whole:
        return Factors(*found)
    return Resumable(*found, tensor=by_quest.tensors.only(), scale=scale, gain=gain / (energy(core) or 1))


def _try_update(
    by_quest: Unfolding,
    by_player: Unfolding,
    ranks: tuple[int, int],
    start: Factors | None,
    scale: float,
    negligible: Callable[[float], float],
    rng: np.random.Generator,
    pool: ThreadPool,
) -> tuple[Factor, Floats, Factor, float] | None:
    """`one_pass_fit`'s result by an incremental update; None unless that is possible and converges."""
    if not (isinstance(start, Resumable) and by_quest.tensors.is_whole):
        return None
    (quests, players), slices = start.tensor.shape, by_quest.slices
    shapes = np.shape(start.A), np.shape(start.W), np.shape(start.B)
    if shapes != ((quests, ranks[0]), (slices, *ranks), (players, ranks[1])) or start.tensor.slices != slices:
        return None
    earlier_core = (start.W / scale).astype(np.float32)
    earlier = EarlierFit(start.tensor.scaled(start.scale / scale), start.A, earlier_core, start.B)
    captured = energy(earlier_core) or 1
    allowance = negligible(captured) / captured - start.gain
    found = incremental_update(
        by_quest.tensors.only(), by_player.tensors.only(), earlier, allowance, rng, pool
    )
    if found is None:
        return None
    a, core, b = Local(found[0]), found[1], Local(found[2])
    gain = expected_gain(by_quest, by_player, a, core, b, rng, pool)
    return (a, core, b, gain) if gain <= negligible(energy(core)) else None


def _default_tolerance(tensor: Unfolding, p: int, q: int) -> float:
    """Tight where sweeps cost milliseconds, and loose where one more would cost seconds and gain little."""
    multiplications = tensor.slices * (sum(tensor.shape) * p * q + tensor.cells * (p + q))
    return min(max(2e-13 * multiplications, 1e-5), 5e-3)


def _sketch_core(
    by_quest: Unfolding, a: Factor, b: Factor, q: int, rng: np.random.Generator, pool: ThreadPool
) -> Floats:
    """A random projection of the core, as (entries, slices), with about the core's `slice_gram`."""
    if q > _SKETCH_WIDTH:
        b = right_multiply(b, random_matrix((_SKETCH_WIDTH, q), rng).T, pool)
    return by_quest.project(a, b, pool).reshape(by_quest.slices, -1).T


def _check_settings(tolerance: float | None, max_sweeps: int, start: Factors | None) -> None:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) < 1):
        raise PlaywiseError(
            f"The tolerance is {tolerance!r}.", "Give a number from 0 to below 1, such as 0.001."
        )
    whole_number(max_sweeps, "limit on sweeps", least=1)
    if start is not None and not isinstance(start, Factors):
        raise PlaywiseError(
            f"The start is a {type(start).__name__}.", "Pass the Factors of an earlier fit, or leave it out."
        )


def _checked_ranks(ranks: Sequence[int], tensor: Unfolding) -> tuple[int, int]:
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
