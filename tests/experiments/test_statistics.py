"""The bucket test's statistics, against hand calculations and SciPy."""

import math

import numpy as np
import pytest
from scipy import stats

from playwise.stats.ab_tests import (
    SequentialTest,
    Summary,
    holm,
    mean_interval,
    relative_lift,
    sample_ratio_p,
    summarise,
)

ONCE, DAILY = SequentialTest(0.05, None), SequentialTest(0.05, 5000)


def rate(returned, players):
    return summarise(np.arange(players) < returned)


@pytest.mark.parametrize(("players", "width"), [(500, 3.8551), (5000, 3.0352), (50_000, 3.2417)])
def test_the_confidence_sequence_has_the_known_widths(players, width):
    assert DAILY.critical_value(players) == pytest.approx(width, abs=5e-5)


@pytest.mark.parametrize("test", [ONCE, DAILY])
@pytest.mark.parametrize("comparisons", [1, 11])
def test_p_reaches_alpha_where_the_interval_reaches_zero(test, comparisons):
    assert test.p_value(-test.critical_value(800, comparisons), 800) == pytest.approx(0.05 / comparisons)


def test_a_ratios_variance_is_between_players():
    # R = 4/8. The residuals are -0.5, -0.5 and 1, whose variance is 0.75; the mean denominator is 8/3.
    summary = summarise(np.array([0.0, 1, 3]), np.array([1.0, 3, 4]))
    assert (summary.players, summary.mean, summary.variance) == pytest.approx((3, 0.5, 0.75 * 9 / 64))


@pytest.mark.parametrize(("returned", "players"), [(0, 40), (7, 2854), (20, 50), (40, 40), (1, 1)])
def test_a_rates_interval_is_wilsons(returned, players):
    expected = stats.binomtest(returned, players).proportion_ci(method="wilson")
    assert mean_interval(rate(returned, players), ONCE, share=True) == pytest.approx(
        tuple(expected), abs=1e-12
    )


def test_a_mean_without_variance_has_no_interval_and_no_test():
    flat = summarise(np.full(50, 0.1))
    assert mean_interval(flat, ONCE, share=False) == (None, None)
    assert relative_lift(flat, summarise(np.full(50, 0.3)), ONCE).p is None


def test_an_amount_has_no_negative_interval_unless_it_can_be_negative():
    assert mean_interval(summarise(np.array([0.0, 2])), ONCE, share=False) == pytest.approx((0, 2.959964))
    assert mean_interval(summarise(np.array([-1.0, 1])), ONCE, share=False) == pytest.approx(
        (-1.959964, 1.959964)
    )


def test_a_lift_is_tested_on_its_logarithm():
    gap = relative_lift(Summary(100, 2.0, 4.0), Summary(100, 3.0, 27.0), ONCE)  # SE^2 = 0.01 + 0.03
    assert (gap.value, gap.low, gap.high) == pytest.approx(
        (0.5, 1.5 * math.exp(-1.959964 * 0.2) - 1, 1.5 * math.exp(1.959964 * 0.2) - 1), abs=1e-6
    )
    assert gap.p == pytest.approx(2 * stats.norm.sf(math.log(1.5) / 0.2))


def test_no_lift_while_a_mean_is_zero_or_unknown():
    for nothing in (rate(0, 100), rate(0, 0)):
        assert (
            relative_lift(nothing, rate(5, 100), DAILY) is relative_lift(rate(5, 100), nothing, DAILY) is None
        )


def test_daily_looks_keep_false_alarms_rare_where_the_ordinary_test_does_not():
    rng, alarms = np.random.default_rng(0), {ONCE: 0, DAILY: 0}
    for _ in range(200):
        returned = rng.random((2, 2800)) < 0.08
        days = [[summarise(arm[:players]) for arm in returned] for players in range(200, 2801, 200)]
        for test in alarms:
            alarms[test] += any(relative_lift(*day, test).p < 0.05 for day in days)
    assert alarms[DAILY] <= 10 < 30 <= alarms[ONCE]


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]


def test_the_split_check():
    assert sample_ratio_p([5200, 4800], [1, 1]) == pytest.approx(6.334e-5, rel=1e-3)
    assert sample_ratio_p([70, 30, 0], [2, 1, 1]) == pytest.approx(
        stats.chisquare([70, 30, 0], [50, 25, 25]).pvalue
    )
    assert sample_ratio_p([50, 50, 0], [1, 1, 0]) == 1
    assert sample_ratio_p([50, 50, 1], [1, 1, 0]) == 0
    assert sample_ratio_p([0, 0], [1, 1]) is None
