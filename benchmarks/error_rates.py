"""False winners, coverage and power of the report's statistics, on tests whose truth is known.

python -m benchmarks.error_rates [--seed N]
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from playwise.api.plan import plan
from playwise.experiments.analysis import compare
from playwise.experiments.metrics import Metric, MetricValues, PlayerMetrics
from playwise.experiments.settings import ReportSettings
from playwise.stats.ab_tests import SequentialTest, Summary, mean_interval, relative_lift, summarise

TESTS, COVERAGE_TESTS, PLAYERS, DAYS = 1000, 10_000, 2854, 28
RATES = (0.0025, 0.02, 0.08)
DAY_1 = (0.0821, 0.0893)
SETTINGS = ReportSettings()


def verdicts(
    rng: np.random.Generator, rates: tuple[float, float], size: int, days: range, once: bool
) -> Iterator[str]:
    """What the report says of one growing test on each of `days`. With one metric, Holm does not help it."""
    returned = pl.Series((rng.random((size, 2)) < rates).ravel())
    arms = pl.Series(["control", "new"]).gather(np.tile([0, 1], size))
    for day in days:
        joined = 2 * (size * day // DAYS)
        players = PlayerMetrics(
            arms=arms[:joined],
            arm_names=("control", "new"),
            metrics={Metric(name="d1", label="Day 1"): MetricValues(returned[:joined])},
            primary="d1",
            caveats=(),
            experiment_id=None,
        )
        yield compare(players, "control", SETTINGS, fixed_horizon=once).verdict.status


def false_winners(rng: np.random.Generator) -> None:
    print(f"No effect, {PLAYERS:,} players an arm, {DAYS} daily looks, {TESTS:,} tests: ever better or worse")
    for rate in RATES:
        shares = [
            np.mean(
                [
                    any(
                        said != "unknown"
                        for said in verdicts(rng, (rate, rate), PLAYERS, range(1, DAYS + 1), once)
                    )
                    for _ in range(TESTS)
                ]
            )
            for once in (False, True)
        ]
        print(
            f"  rate {rate:.2%}: {shares[0]:.1%}; misusing --fixed-horizon daily: {shares[1]:.1%}", flush=True
        )


def coverage(rng: np.random.Generator) -> None:
    def retention(rate: float) -> Summary:
        return summarise(rng.random(PLAYERS) < rate)

    def mean_of_week(rate: float) -> Summary:
        return summarise(rng.binomial(7, rng.beta(0.1, 0.1 * (1 - rate) / rate, PLAYERS)) / 7)

    def failures(rate: float) -> Summary:
        """Players differ widely in how much they play and in how often they fail."""
        attempts = np.ceil(rng.lognormal(1.8, 1.0, PLAYERS)).astype(int)
        return summarise(rng.binomial(attempts, rng.beta(1, (1 - rate) / rate, PLAYERS)), attempts)

    def hours(mean: float) -> Summary:
        return summarise(rng.gamma(1.5, mean / 1.5, PLAYERS // 8))

    cases: list[tuple[str, Callable[[float], Summary], float]] = [
        *((f"retention of {rate:.2%}", retention, rate) for rate in RATES),
        ("mean of seven days", mean_of_week, 0.0345),
        ("ratio, 20% of attempts", failures, 0.2),
        ("ratio, 2% of attempts", failures, 0.02),
        ("hours between sessions", hours, 24.0),
    ]
    test = SequentialTest(0.05, None)
    print(f"Fixed-horizon 95% intervals that cover the truth, with a lift of 10%, {COVERAGE_TESTS:,} tests")
    for name, draw, truth in cases:
        values, lifts = [], []
        for _ in range(COVERAGE_TESTS):
            control = draw(truth)
            low, high = mean_interval(control, test, share=truth < 1)
            values.append(low <= truth <= high)
            if gap := relative_lift(control, draw(1.1 * truth), test):
                lifts.append(gap.low <= 0.1 <= gap.high)
        nulls = COVERAGE_TESTS - len(lifts)
        print(f"  {name}: value {np.mean(values):.1%}, lift {np.mean(lifts):.1%} ({nulls} null)", flush=True)


def power(rng: np.random.Generator) -> None:
    sizes = plan(baseline=DAY_1[0], lift=DAY_1[1] / DAY_1[0] - 1)
    last, every = range(DAYS, DAYS + 1), range(1, DAYS + 1)
    print(f"The paper's day-1 gap at the planned sizes, {TESTS:,} tests: found better")
    for name, size, days, once in (
        ("one look", sizes.fixed_horizon.players_per_arm, last, True),
        ("daily looks, on the last day", sizes.daily_looks.players_per_arm, last, False),
        ("daily looks, on any day", sizes.daily_looks.players_per_arm, every, False),
        ("one look at the paper's size", PLAYERS, last, True),
    ):
        found = np.mean(["better" in verdicts(rng, DAY_1, size, days, once) for _ in range(TESTS)])
        print(f"  {name}, {size:,} an arm: {found:.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    for number, part in enumerate((false_winners, coverage, power)):
        part(np.random.default_rng([seed, number]))


if __name__ == "__main__":
    main()
