"""What `blend` counts and rehearses, with the log in one block and in several, all in this process."""

from dataclasses import replace

import numpy as np
import pytest
from dask.sizeof import sizeof
from numpy.testing import assert_allclose, assert_array_equal

import playwise.cluster.memory_sizes  # noqa: F401
from playwise.core.blocks import Local
from playwise.quests.models.blend import count_tables, counting, holdout
from playwise.quests.models.blend.training_examples import make_examples
from playwise.stats.quantiles import Ordering
from tests.cluster.logs import game
from tests.quests.games import recommender


@pytest.fixture(scope="module", params=["timed", "untimed"])
def trainings(request):
    log, catalog = game(players=150, attempts=1500)
    log = log.drop("time") if request.param == "untimed" else log
    training = recommender(log, "popular", catalog=catalog).fit.training
    blocks = np.split(np.arange(150), [1, 60])
    return training, replace(training, logs=Local(*map(training.log.of_players, blocks)))


def test_counts(trainings, monkeypatch):
    monkeypatch.setattr(counting, "_NEIGHBOUR_POOL", 40)
    one, several = map(counting.count_signals, trainings)
    assert one.keys() == several.keys()
    for name in one:
        assert several[name].dtype == one[name].dtype
        assert_allclose(several[name], one[name], rtol=1e-5, err_msg=name)


def test_a_context_is_cut_only_once_it_is_added_up(monkeypatch):
    monkeypatch.setattr(count_tables, "_LONGEST_ROW", 1)
    plays = ([0, 0, 0, 2, 2], [1, 1, 1, 2, 2])
    counts = Local(*(count_tables.Counts.of(np.full(5, 7), np.array(quests), 3) for quests in plays))
    table = count_tables.CountTable.counting(count_tables.ContextKind.NEXT, counts)
    assert (table.quests.tolist(), table.totals.tolist()) == ([2], [10])
    assert table.shares == pytest.approx([4 / (10 + count_tables.SMOOTHING)])


def test_rehearsal(trainings, monkeypatch):
    monkeypatch.setattr(holdout, "_EXAMPLES_PER_HOLDOUT", 101)
    monkeypatch.setattr(counting, "_NEIGHBOUR_POOL", 40)
    one, several = (make_examples(replace(each, settings=warm(each.settings))) for each in trainings)
    assert len(one) > 30
    assert [choice.player for choice in several] == [choice.player for choice in one]
    same = [np.allclose(a.features, b.features, 1e-4, 1e-6, True) for a, b in zip(one, several, strict=True)]
    assert np.mean(same) > 0.9  # Rounding may swap two tied candidates.


def test_dask_knows_what_a_block_weighs(trainings):
    log = trainings[0].logs.only()
    assert sizeof(log) > log.attempts.aspects.nbytes + log.attempts.time.nbytes
    counts = count_tables.Counts.of(np.zeros(1000, int), np.arange(1000), 1000)
    assert sizeof(counts) > 8 * 1000
    assert sizeof(game()[0]) > 8 * 3000


def warm(settings):
    return settings.model_copy(
        update={"ranking": settings.ranking.model_copy(update={"cold_start_level": 0})}
    )


@pytest.mark.parametrize("cuts", [[], [0, 3, 700], [999, 1000]])
def test_ordering_against_numpy(cuts):
    values = np.random.default_rng(0).integers(0, 200, 1000).astype(float)
    values[::7] = np.nan
    ordering = Ordering.of(Local(*np.split(values, cuts)))
    shares = [0, 0.25, 0.85, 1]
    assert_array_equal(ordering.quantiles(shares), np.nanquantile(values, shares, method="lower"))
    assert_array_equal(np.concatenate(list(ordering.ranks())), (values <= values[:, None]).sum(axis=1))
