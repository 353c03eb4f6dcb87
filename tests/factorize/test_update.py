"""The warm refit that works from the cells that changed."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import playwise
from benchmarks.flow_at_scale import generated_game
from benchmarks.tensors import Game, captured_share
from playwise.factorize import tucker, tucker2
from playwise.factorize.tensor import SparseTensor
from playwise.quests.data.tensor_slices import Slicing
from playwise.quests.models import tensor as model

pytestmark = pytest.mark.usefixtures("one_blas_thread")

GAME = Game(3240, 4000, 60_000, (42, 30))
LOOSE = {"tolerance": 0.005}


@pytest.fixture
def one_pass_fits(monkeypatch):
    """Gains an entry for each fit that was not an update."""
    calls, one_pass_fit = [], tucker.one_pass_fit
    monkeypatch.setattr(
        tucker, "one_pass_fit", lambda *arguments: calls.append(1) or one_pass_fit(*arguments)
    )
    return calls


@pytest.fixture(scope="module")
def earlier():
    return tucker2(GAME.slices(0.99), GAME.ranks, **LOOSE)


def dense(tensor):
    layers = (sp.csr_array((each, tensor.columns, tensor.offsets), tensor.shape) for each in tensor.values.T)
    return np.array([layer.toarray() for layer in layers])


def assert_is_a_good_fit(slices, a, w, b):
    for factor in a, b:
        assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-4)
    assert_allclose(w, [a.T @ (y @ b) for y in slices], atol=1e-4 * np.abs(w).max())
    cold = tucker2(slices, w.shape[1:], **LOOSE)
    assert captured_share(slices, a, b) > 0.995 * captured_share(slices, cold.A, cold.B)


@pytest.mark.parametrize("seed", range(5))
def test_the_difference_and_chosen_rows_are_numpys(seed):
    rng = np.random.default_rng(seed)
    new = rng.integers(1, 3, (3, 9, 7)) * (rng.random((9, 7)) < 0.5)
    old = np.where(rng.random((8, 5)) < 0.5, new[:, :8, :5], 2 * (rng.random((8, 5)) < 0.5))
    own, taken = (SparseTensor.from_slices(map(sp.csr_array, each))[0] for each in (new, old))
    change, due = own.minus(taken), (new - np.pad(old, [(0, 0), (0, 1), (0, 2)])) / 2
    assert_array_equal(dense(change), due)
    assert len(change.columns) == due.any(axis=0).sum()
    assert_array_equal(dense(own.rows(np.array([8, -1, 2]))), new[:, [8, 0, 2]] * [[0.5], [0], [0.5]])


@pytest.mark.parametrize("ranks", [(42, 30), (30, 30)])
@pytest.mark.parametrize("unit", [1, 37.5])
def test_a_few_more_attempts_need_no_one_pass_fit(ranks, unit, one_pass_fits):
    start = tucker2([unit * y for y in GAME.slices(0.99)], ranks, **LOOSE)
    kept, slices = start.A.copy(), [unit * y for y in GAME.slices()]
    slices[0].data[0] = 1.1 * unit  # A new largest value, and with it another scale.
    found = tucker2(slices, ranks, start=start, **LOOSE)
    assert len(one_pass_fits) == 1
    assert_is_a_good_fit(slices, found.A, found.W, found.B)
    assert found.error == pytest.approx((1 - captured_share(slices, found.A, found.B)) ** 0.5, rel=1e-5)
    assert_array_equal(start.A, kept)


@pytest.mark.parametrize(("tolerance", "steps"), [(0.005, 2), (0.02, 1)])
def test_an_update_stands_only_within_the_tolerance(tolerance, steps, one_pass_fits):
    """Where B is the wider factor, an update leaves a sweep about 1% to gain."""
    start, slices = tucker2(GAME.slices(0.99), (24, 48), **LOOSE), GAME.slices()
    found = tucker2(slices, (24, 48), start=start, tolerance=tolerance)
    assert len(one_pass_fits) == steps
    cold = tucker2(slices, (24, 48), **LOOSE)
    assert captured_share(slices, found.A, found.B) > (1 - tolerance) * captured_share(slices, cold.A, cold.B)


@pytest.mark.parametrize("share", [0.98, 0.99])
def test_cells_may_go_or_all_stay(earlier, share, one_pass_fits):
    slices = GAME.slices(share)
    for y in slices:
        y.resize(len(earlier.A), len(earlier.B))
    found = tucker2(slices, GAME.ranks, start=earlier, **LOOSE)
    assert not one_pass_fits
    assert_is_a_good_fit(slices, found.A, found.W, found.B)


@pytest.mark.parametrize("name", "AWB")
def test_an_altered_start_is_not_taken_on_trust(earlier, name, one_pass_fits):
    start, slices = replace(earlier, **{name: 1.01 * getattr(earlier, name)}), GAME.slices()
    found = tucker2(slices, GAME.ranks, start=start, **LOOSE)
    assert one_pass_fits
    assert_is_a_good_fit(slices, found.A, found.W, found.B)


@pytest.mark.parametrize(("ranks", "count"), [((40, 30), 7), ((42, 33), 7), ((42, 30), 5)])
def test_other_ranks_or_slices_take_the_one_pass_fit(earlier, ranks, count):
    slices = GAME.slices()[:count]
    found = tucker2(slices, ranks, start=earlier, **LOOSE)
    assert found.W.shape == (count, *ranks)
    assert_is_a_good_fit(slices, found.A, found.W, found.B)


@pytest.mark.parametrize("height", [0, 1])
def test_data_with_fewer_directions_than_the_ranks(height):
    slices = [sp.csr_array(np.full((30, 40), height))] * 2
    found = tucker2(slices, (5, 4), start=tucker2(slices, (5, 4), **LOOSE), **LOOSE)
    assert_allclose(found.A.T @ found.A, np.eye(5), atol=1e-4)
    assert_allclose(found.A @ found.W @ found.B.T, height, atol=1e-4)


@pytest.mark.parametrize(("stretch", "updates"), [(1.0, True), (1.5, False)])
def test_the_tensor_model_is_updated_until_a_range_moves(monkeypatch, one_pass_fits, stretch, updates):
    monkeypatch.setattr(tucker, "_default_tolerance", lambda *_: 0.005)
    log, catalog = generated_game(GAME.quests, GAME.players, GAME.attempts)
    settings = {"tensor": {"ranks": GAME.ranks}}
    before = playwise.fit(log[:59_400], catalog=catalog.reverse(), model="tensor", settings=settings)
    log = log.with_columns(damage=log["damage"] * stretch)
    training = playwise.fit(
        log, catalog=catalog, model="popular", settings=settings
    )._recommender.fit.training
    learned = model.learn(training, before._recommender.fit)
    assert len(one_pass_fits) == (1 if updates else 2)
    assert np.array_equal(learned["slice_high"], Slicing.of(training).high) != updates
    slices = Slicing.restore(learned).tensor(training.log, len(training.catalog))
    assert_is_a_good_fit(slices, *(learned[name] for name in "AWB"))
