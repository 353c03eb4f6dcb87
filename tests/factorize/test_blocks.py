"""Every path of the solvers gives the same fit, however the players are split into blocks."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from playwise.core.blocks import Local
from playwise.factorize import tucker2
from playwise.factorize.basis import gather_rows
from playwise.factorize.svd import svd_in_blocks, truncated_svd

pytestmark = pytest.mark.usefixtures("one_blas_thread")


def play_log(quests=60):
    """The first players have played nothing, and the last have the largest values."""
    rng = np.random.default_rng(1)
    played = rng.random((quests, 90)) < 0.6 / np.sqrt(np.arange(1, quests + 1))[:, None]
    spreads = np.array([0, 0.5, 0.1, 0.02])[:, None, None]
    return played * (1 + spreads * rng.normal(size=(4, quests, 90))) * np.arange(-3, 87).clip(0)


def unrelated():
    rng = np.random.default_rng(2)
    return rng.normal(size=(3, 40, 90)) * (rng.random((3, 40, 90)) < 0.2)


def sparse(dense):
    return [sp.csr_array(matrix) for matrix in dense]


def in_blocks(dense):
    """The first block has fewer players than any rank."""
    return Local(*(sparse(block) for block in np.split(dense, [3, 50], axis=2)))


def error(dense, factors):
    return np.linalg.norm(dense - factors.A @ factors.W @ factors.B.T) / np.linalg.norm(dense)


@pytest.mark.parametrize("tolerance", [None, 1e-3])
@pytest.mark.parametrize("ranks", [(9, 6), (5, 8), (36, 34)])
@pytest.mark.parametrize(
    "dense", [play_log(), unrelated(), np.ones((2, 40, 90))], ids=["log", "noise", "flat"]
)
def test_tucker(dense, ranks, tolerance):
    alone = tucker2(sparse(dense), ranks, tolerance=tolerance)
    split = tucker2(in_blocks(dense), ranks, tolerance=tolerance)
    assert error(dense, split) == pytest.approx(error(dense, alone), rel=1e-3, abs=1e-5)
    assert split.error == pytest.approx(alone.error, abs=2e-3)
    assert_allclose(split.B.T @ split.B, np.eye(ranks[1]), atol=1e-4)


@pytest.mark.parametrize("tolerance", [None, 0.5])
@pytest.mark.parametrize("ranks", [(9, 6), (5, 8)])
def test_warm_start(ranks, tolerance):
    dense = play_log()
    earlier = tucker2(sparse(dense[:, :55, :45]), (7, 7))
    settings = {"start": earlier, "tolerance": tolerance, "max_sweeps": 1}
    alone = tucker2(sparse(dense), ranks, **settings)
    split = tucker2(in_blocks(dense), ranks, **settings)
    assert error(dense, split) == pytest.approx(error(dense, alone), rel=1e-4)


@pytest.mark.parametrize("quests", [60, 140])
def test_svd(quests):
    dense = play_log(quests)[1:2]
    alone = truncated_svd(sparse(dense)[0], 8)
    u, values, v = svd_in_blocks(in_blocks(dense), 8)
    assert_allclose(values, alone.S, rtol=1e-4)
    assert_allclose(u * values @ gather_rows(v).T, alone.U * alone.S @ alone.V.T, atol=1e-3 * dense.max())


@pytest.mark.parametrize("shape", [(4200, 4300), (4300, 4200)])
def test_large_svd(shape):
    matrix = sp.random_array(shape, density=1e-3, format="csc", rng=0)
    _, values, _ = svd_in_blocks(Local([matrix[:, :1000]], [matrix[:, 1000:]]), 8)
    assert_allclose(values, truncated_svd(matrix, 8).S, rtol=1e-4)
