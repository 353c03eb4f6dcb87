"""The one pass that fits a large tensor, with no sweep after it to make up for a fault."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import svds

from benchmarks.tensors import Game, captured_share
from playwise.core.blocks import Local
from playwise.factorize import als, tucker2
from playwise.factorize.thread_pool import start_pool
from playwise.factorize.unfoldings import ByQuest

pytestmark = pytest.mark.usefixtures("one_blas_thread")

GAME = Game(3240, 4000, 60_000, (42, 30))
ONE_PASS = {"tolerance": 0.005, "max_sweeps": 1}


def share(slices, factors):
    return captured_share(slices, factors.A, factors.B)


def reference_share(slices, ranks):
    """ARPACK's higher-order SVD for B, and then three rounds of orthogonal iteration on LAPACK."""
    b = svds(sp.vstack(slices), ranks[1], rng=0)[2].T
    for _ in range(3):
        a = np.linalg.svd(np.hstack([y @ b for y in slices]), full_matrices=False)[0][:, : ranks[0]]
        b = np.linalg.svd(np.hstack([y.T @ a for y in slices]), full_matrices=False)[0][:, : ranks[1]]
    return captured_share(slices, a, b)


@pytest.mark.parametrize("ranks", [(42, 30), (30, 30), (24, 48)])
def test_comes_within_a_hundredth_of_orthogonal_iteration(ranks):
    slices = GAME.slices()
    assert share(slices, tucker2(slices, ranks, **ONE_PASS)) > 0.99 * reference_share(slices, ranks)


@pytest.mark.parametrize("ranks", [(30, 20), (20, 30)])
@pytest.mark.parametrize("decades", np.arange(0, 8, 0.5))
def test_factors_are_orthonormal_and_the_core_exact_however_fast_the_spectrum_falls(ranks, decades):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 60)))[0] for rows in (90, 120))
    falling = np.logspace(0, -decades / 2, 60)
    cores = falling[:, None] * (rng.normal(size=(60, 60)) + 0.3 * rng.normal(size=(5, 60, 60))) * falling
    dense = left @ cores @ right.T
    factors = tucker2([sp.csr_array(y) for y in dense], ranks, **ONE_PASS)
    for factor in factors.A, factors.B:
        assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-4)
    assert_allclose(factors.W, factors.A.T @ dense @ factors.B, atol=1e-5 * np.abs(factors.W).max())


def test_finds_a_strong_direction_that_no_heavy_fibre_points_to():
    slices = [sp.block_diag([y, np.full((200, 200), 0.1)], format="csr") for y in GAME.slices()]
    factors = tucker2(slices, GAME.ranks, **ONE_PASS)
    assert (factors.A[-200:] ** 2).sum() == pytest.approx(1, abs=0.01)


def test_a_chain_of_warm_refits_keeps_up_with_a_cold_fit():
    factors = None
    for earlier in range(8, -1, -1):
        slices = GAME.slices(1 / 1.02**earlier)
        factors = tucker2(slices, GAME.ranks, start=factors, **ONE_PASS)
    assert share(slices, factors) > 0.998 * share(slices, tucker2(slices, GAME.ranks, **ONE_PASS))


def test_a_stale_start_is_no_worse_than_none():
    slices, stale = GAME.slices(), tucker2(GAME.slices(0.3), GAME.ranks, **ONE_PASS)
    warm, cold = (tucker2(slices, GAME.ranks, start=start, **ONE_PASS) for start in (stale, None))
    assert share(slices, warm) > 0.997 * share(slices, cold)


def test_expected_gain_is_what_least_squares_gains(monkeypatch):
    monkeypatch.setattr(als, "_PROBES", 300)
    rng = np.random.default_rng(0)
    dense = rng.uniform(-1, 1, (3, 20, 25))
    by_quest, scale = ByQuest.of(Local([sp.csr_array(y) for y in dense]))
    dense /= scale
    a, b = (np.linalg.qr(rng.normal(size=shape))[0].astype(np.float32) for shape in [(20, 5), (25, 4)])
    core = (a.T @ dense @ b).astype(np.float32)

    def gain(targets, known):
        fitted = known.T @ np.linalg.lstsq(known.T, targets.T)[0]
        return (fitted**2).sum() - (known**2).sum()

    exact = gain(np.hstack(dense @ b), np.hstack(core)) + gain(np.hstack(dense.mT @ a), np.hstack(core.mT))
    with start_pool() as pool:
        found = als.expected_gain(by_quest, by_quest.transposed(), Local(a), core, Local(b), rng, pool)
    assert found == pytest.approx(exact, rel=0.1)
