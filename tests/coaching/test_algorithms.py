"""The player mapping, marks, clusters and regression, against brute force, planted data and SciPy."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

from playwise.coaching.features.clusters import cluster, elbow
from playwise.coaching.features.similarity import staged_mapping
from playwise.coaching.methods.paper import sign
from playwise.coaching.settings import ClusterSettings, SignSettings
from playwise.stats.regression import Regression


@given(
    st.integers(2, 5).flatmap(lambda n: arrays(int, (n, n), elements=st.integers(0, 8))), st.integers(1, 5)
)
def test_the_staged_mapping_matches_trying_everything(costs, first):
    size, first = len(costs), min(first, len(costs))
    pairs = staged_mapping(costs * 1.0, first)
    assert [sorted(side) for side in zip(*pairs, strict=True)] == [list(range(size))] * 2
    least = min(
        costs[list(rows), list(columns)].sum()
        for rows in combinations(range(size), first)
        for columns in permutations(range(size), first)
    )
    assert sum(costs[pair] for pair in pairs[:first]) == least
    rows, columns = [row for row, _ in pairs[first:]], [column for _, column in pairs[first:]]
    assert costs[rows, columns].sum() == min(
        costs[rows, list(order)].sum() for order in permutations(columns)
    )


def test_sixteen_players_are_mapped_without_trying_every_order():
    order = np.random.default_rng(0).permutation(16)
    costs = np.abs(np.arange(16.0)[:, None] - order)
    assert all(order[column] == row for row, column in staged_mapping(costs, 2))


@pytest.mark.parametrize(
    ("difference", "mark"), [(0.99, None), (-0.99, None), (1, "P"), (-4.99, "N"), (5, "PP"), (-30, "NN")]
)
def test_marks_change_at_a_twentieth_and_a_quarter_of_the_deviation(difference, mark):
    assert sign(difference, 20, SignSettings()) == mark


@pytest.mark.parametrize(
    ("curve", "count"), [([100, 60, 20, 19, 18], 3), ([100, 70, 69, 30, 32], 4), ([10, 12, 14], 1), ([5], 1)]
)
def test_the_elbow_is_where_the_curve_goes_flat(curve, count):
    assert elbow(dict(enumerate(curve, 1))) == count


@pytest.mark.parametrize(("tail", "count"), [((16, 16.5, 17), 4), ((16, 14, 13), 3), ((16, 19, 17), 3)])
def test_a_small_step_counts_only_into_a_sharp_corner(tail, count):
    assert elbow(dict(enumerate((100, 60, 20, *tail), 1))) == count


def groups(count, features, each):
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(count), each)
    return np.array([rng.dirichlet(0.3 + 12 * (np.arange(features) == group)) for group in truth]), truth


@pytest.mark.parametrize("method", ["mixture", "kmeans", "archetypes"])
def test_every_method_finds_planted_groups_and_names_them_alike_from_any_seed(method):
    shares, truth = groups(3, 3, 30)
    settings, everyone = ClusterSettings(method=method, most=4, restarts=1), np.ones(90, dtype=bool)
    first, second = (cluster(shares, everyone, "abc", None, settings, seed) for seed in (0, 5))
    assert adjusted_rand_score(truth, first.labels) == 1
    assert [name[:6] for name in first.names] == ["high a", "high b", "high c"]
    assert (first.names, first.labels.tolist()) == (second.names, second.labels.tolist())


def test_the_mixture_finds_seven_groups_among_fourteen_sparse_shares():
    shares, truth = groups(7, 14, 100)
    found = cluster(
        shares, np.ones(700, dtype=bool), "abcdefghijklmn", None, ClusterSettings(), 0, one_scale=True
    )
    assert adjusted_rand_score(truth, found.labels) > 0.95


def test_a_player_of_whom_nothing_is_known_is_in_no_cluster():
    values = np.array([[1.0], [1.0], [np.nan]])
    assert cluster(values, np.ones(3, dtype=bool), ["a"], None, ClusterSettings(), 0).labels.tolist() == [
        0,
        0,
        -1,
    ]


def test_the_regression_agrees_with_scipy_and_is_never_surer():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    y = 0.5 * x + noise
    regression = Regression(y, np.ones(200), np.empty((200, 0)), sparse.eye_array(200, format="csr"))
    estimate, reference = regression.estimate(x[:, None]), stats.linregress(x, y)
    assert estimate.coefficients[0] == pytest.approx(reference.slope)
    assert 0.9999 < estimate.covariance[0, 0] ** 0.5 / reference.stderr < 1.15
    slopes, precision = regression.marginal_slopes(x[:, None])
    assert (slopes[0], precision[0]) == pytest.approx((reference.slope, 1 / estimate.covariance[0, 0]))
    halved = estimate.combined(precision[:, None], np.zeros(1))  # As much evidence again, for a slope of 0.
    assert (halved.coefficients[0], halved.covariance[0, 0]) == pytest.approx(
        (slopes[0] / 2, 0.5 / precision[0])
    )


def test_four_rosters_of_the_same_players_are_not_four_times_the_evidence():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    rosters = sparse.csr_array(np.repeat(np.eye(100), 4, axis=0))
    copies = Regression(np.repeat(y, 4), np.ones(400), np.empty((400, 0)), rosters)
    error = copies.estimate(np.repeat(x, 4)[:, None]).covariance[0, 0] ** 0.5
    assert error == pytest.approx(stats.linregress(x, y).stderr, rel=0.2)
