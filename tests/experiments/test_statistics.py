"""The bucket test's statistics, against hand calculations and SciPy."""

import math

import numpy as np
import pytest
from scipy import stats

from playwise.stats.ab_tests import SequentialTest, holm, mean_interval, sample_ratio_p
from playwise.stats.contrasts import contrasts
from playwise.stats.group_sequential import inflation_factor, planned_looks, power_of, spent
from playwise.stats.moments import Moments, summaries

ONCE, DAILY = SequentialTest(0.05, None), SequentialTest(0.05, 5000)


def summarise(values, denominators=None):
    cells, none = np.zeros(len(values), int), np.empty((len(values), 0))
    return summaries(Moments.of(np.array(values, float), denominators, none, cells, (1, 1)))[0]


def contrast(*periods):
    """Each period is the control's values and the arm's."""
    parts = [np.array(period[arm], float) for arm in (0, 1) for period in periods]
    values, cells = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
    return contrasts(Moments.of(values, None, np.empty((len(values), 0)), cells, (1, 2, len(periods))), 0, 1)[
        0
    ]


def flags(returned, players):
    return np.arange(players) < returned


def rate(returned, players):
    return summarise(flags(returned, players))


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
    assert contrast((np.full(50, 0.1), np.full(70, 0.1))).error < 1e-15


def test_an_amount_has_no_negative_interval_unless_it_can_be_negative():
    assert mean_interval(summarise(np.array([0.0, 2])), ONCE, share=False) == pytest.approx((0, 2.959964))
    assert mean_interval(summarise(np.array([-1.0, 1])), ONCE, share=False) == pytest.approx(
        (-1.959964, 1.959964)
    )


def test_a_difference_is_welchs_and_a_lift_is_on_its_logarithm():
    control, arm = np.tile([1.0, 3], 100), np.tile([0.0, 3, 6], 100)
    found = contrast((control, arm))
    assert found.z == pytest.approx(stats.ttest_ind(arm, control, equal_var=False).statistic)
    half_width = 1.96 * math.sqrt(1 / 199 / 4 + 6 / 299 / 9)
    assert found.lift_interval(1.96) == pytest.approx(
        (1.5 / math.exp(half_width) - 1, 1.5 * math.exp(half_width) - 1)
    )


def test_large_values_keep_their_small_variance():
    values = np.tile([0.0, 1, 2], 100)
    assert contrast((values + 1e9, values + 1e9 + 1)).z == pytest.approx(
        contrast((values, values + 1)).z, rel=1e-5
    )


@pytest.mark.parametrize(
    "table", [(0, 500, 4, 500), (0, 500, 9, 500), (12, 400, 3, 400), (22, 9000, 0, 1000)]
)
def test_few_successes_are_tested_about_as_fisher_would(table):
    back, players, arm_back, arm_players = table
    exact = stats.fisher_exact([[back, players - back], [arm_back, arm_players - arm_back]]).pvalue
    found = ONCE.p_value(contrast((flags(back, players), flags(arm_back, arm_players))).z, 1)
    assert 0.9 * exact <= found <= 2.2 * exact


def test_the_lifts_interval_excludes_zero_just_when_the_differences_does():
    for back in range(1, 40):
        found = contrast((flags(5, 300), flags(back, 300)))
        assert (found.lift_interval(1.96)[0] > 0) == (found.difference_interval(1.96)[0] > 0)


def test_a_lift_from_one_success_is_no_surer_than_the_exact_interval():
    # Given 81 successes, one of them in the arm, Clopper and Pearson bound the arm's share of them.
    share = stats.binomtest(1, 81).proportion_ci(2 * stats.norm.cdf(3.86) - 1).high
    assert share / (1 - share) - 1 < contrast((flags(80, 200), flags(1, 200))).lift_interval(3.86)[1] < 0


def test_periods_are_pooled_with_mantel_haenszel_weights():
    # The weights are 900 * 100 / 1000 and 500 * 500 / 1000, and the differences 0.1 and 0.
    found = contrast(
        (flags(180, 900), flags(30, 100)), (flags(150, 500), flags(150, 500)), (flags(9, 10), [])
    )
    assert (found.difference, found.fewest) == (pytest.approx(0.1 * 90 / 340), 600)


def test_the_boundaries_are_the_published_ones_and_spend_their_alpha():
    # Five even looks at 5%, as in every table of Lan-DeMets boundaries of the O'Brien-Fleming type.
    even = planned_looks((0.2, 0.4, 0.6, 0.8, 1.0), 0.05)
    assert [look.critical for look in even] == pytest.approx([4.877, 3.357, 2.680, 2.290, 2.031], abs=1e-3)
    fractions = np.array([0.3, 0.31, 0.75, 1.2])
    limits = np.array([look.critical for look in planned_looks(tuple(fractions), 0.05)]) * np.sqrt(fractions)
    scores = stats.multivariate_normal(cov=np.minimum.outer(fractions, fractions), seed=0)
    assert 1 - scores.cdf(limits, lower_limit=-limits) == pytest.approx(0.05, abs=1e-4)
    assert (spent(1.2, 0.05), even[2].p_value(even[2].critical, 1)) == pytest.approx((0.05, 0.05))


def test_alpha_holds_where_precision_does_not_grow_with_the_players():
    information = np.array([36.0, 72, 172, 272])  # Half of the players at 9:1, and half at 1:1.
    looks = planned_looks((0.25, 0.5, 0.75, 1.0), 0.05, tuple(information))
    limits = np.array([look.critical for look in looks]) * np.sqrt(information)
    scores = stats.multivariate_normal(cov=np.minimum.outer(information, information), seed=0)
    assert 1 - scores.cdf(limits, lower_limit=-limits) == pytest.approx(0.05, abs=1e-4)


def test_one_planned_look_is_the_ordinary_test():
    assert power_of(planned_looks((1.0,), 0.05), 1.959964 + 0.841621) == pytest.approx(0.8)
    assert inflation_factor(1, 0.05, 0.8) == pytest.approx(1, abs=1e-3)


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
