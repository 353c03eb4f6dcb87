"""False verdicts, coverage and power of the report's statistics, on simulated tests whose truth is known.

python -m benchmarks.error_rates [PART...] [--tests N] [--seed N]

Each test goes through the report's own analysis. A trend holds what each day's report would have said.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from playwise.api.plan import plan
from playwise.experiments import looks, periods
from playwise.experiments.aggregates import Sample
from playwise.experiments.analysis import compare
from playwise.experiments.assignment import Experiment, arm_for
from playwise.experiments.metrics import Metric, MetricValues, PlayerMetrics
from playwise.experiments.result import Look, Report
from playwise.experiments.settings import ReportSettings
from playwise.stats.ab_tests import SequentialTest
from playwise.stats.group_sequential import futility_limit

DAYS, PLAYERS = 28, 11_200
START = datetime(2025, 1, 6, tzinfo=UTC)
ARMS = pl.Series(["control", "new"])
NINE_TO_ONE = {"control": 9, "new": 1}
Random = np.random.Generator


@dataclass
class Test:
    """A value for each player, in the order of joining."""

    arm: np.ndarray
    values: np.ndarray
    denominators: np.ndarray | None = None
    before: np.ndarray | None = None
    segment: np.ndarray | None = None
    has_times: bool = False
    settings: dict = field(default_factory=dict)

    def report(
        self, *, days: int | None = DAYS, players: int | None = None, once: bool = False, **settings
    ) -> Report:
        """On the first `players`. They join evenly over `days`, or with None are a table without dates."""
        count = players or len(self.arm)
        joined = join_times(len(self.arm), days) if days else None

        def first(values: np.ndarray | None) -> pl.Series | None:
            return None if values is None else pl.Series(values[:count])

        metric = Metric(name="result", label="Result", better="higher", share=self.values.dtype == bool)
        table = PlayerMetrics(
            arms=ARMS.gather(self.arm[:count].astype(np.uint32)),
            arm_names=tuple(ARMS),
            metrics={metric: MetricValues(first(self.values), first(self.denominators))},
            primary=metric.name,
            covariates={} if self.before is None else {"before": self.before[:count]},
            attributes={} if self.segment is None else {"segment": first(self.segment)},
            joined=joined[0][:count] if joined and self.has_times else None,
            first_days=joined[1][:count] if joined else None,
        )
        # Without the split check, which could only withhold a false verdict.
        chosen = ReportSettings(**self.settings, **settings, split_alarm=0)
        return compare(table, "control", chosen, fixed_horizon=once)


@cache
def join_times(players: int, days: int) -> tuple[pl.Series, pl.Series]:
    times = pl.select(
        START + pl.duration(seconds=pl.int_range(players) * days * 86_400 // players)
    ).to_series()
    return times, times.dt.date()


def rate(rng: Random, chance: float, lift: float = 0, players: int = PLAYERS, share: float = 0.5) -> Test:
    arm = rng.random(players) < share
    settings = {"weights": {"control": 1 - share, "new": share}}
    return Test(arm, rng.random(players) < chance * (1 + lift * arm), settings=settings)


def spend(rng: Random, share: float = 0.5) -> Test:
    """2% pay, a log-normal amount with a sigma of 1.5."""
    test = rate(rng, 0.02, share=share)
    test.values = test.values * rng.lognormal(1, 1.5, PLAYERS)
    return test


def with_covariate(rng: Random) -> Test:
    """A player's chance to be active shows in the two weeks before, and in the week of the test."""
    chance = rng.beta(0.3, 1.5, PLAYERS)
    return Test(rng.random(PLAYERS) < 0.5, rng.binomial(7, chance) / 7, before=rng.binomial(14, chance) * 1.0)


def spend_with_covariate(rng: Random) -> Test:
    appetite = (rng.random(PLAYERS) < 0.04) * rng.lognormal(1, 1.2, PLAYERS)
    before, during = appetite * (rng.random((2, PLAYERS)) < 0.5) * rng.lognormal(0, 0.9, (2, PLAYERS))
    return Test(rng.random(PLAYERS) < 0.5, during, before=before)


def reweighed(rng: Random, *, declared: bool = True) -> Test:
    """9:1 and then 1:1, while retention drifts from 20% to 30%."""
    late = np.arange(PLAYERS) >= PLAYERS // 2
    settings = {"earlier_weights": [{"until": START + timedelta(days=DAYS / 2), "weights": NINE_TO_ONE}]}
    returned = rng.random(PLAYERS) < np.linspace(0.2, 0.3, PLAYERS)
    arm = rng.random(PLAYERS) < np.where(late, 0.5, 0.1)
    return Test(arm, returned, has_times=True, settings=settings if declared else {})


@cache
def round_robin(experiment_id: str, layer: str) -> np.ndarray:
    arms = [{"name": name, "model": "random"} for name in ARMS]
    experiment = Experiment.of({"id": experiment_id, "layer": layer, "arms": arms})
    return np.array([arm_for(experiment, "", turn).name == "new" for turn in range(PLAYERS)])


def beside_layer(rng: Random) -> Test:
    """Both go by round robin. The other layer's test, one of 200, takes retention from 8% to 30%."""
    other = round_robin(f"other {rng.integers(200)}", "other")
    return Test(round_robin("ours", "default"), rng.random(PLAYERS) < np.where(other, 0.3, 0.08))


WITHOUT_EFFECT: dict[str, Callable[[Random], Test]] = {
    "A rate of 8%": lambda rng: rate(rng, 0.08),
    "A rate of 0.25%": lambda rng: rate(rng, 0.0025),
    "A rate of 0.25%, split 9:1": lambda rng: rate(rng, 0.0025, share=0.1),
    "Spend of 2% payers": spend,
    "Spend of 2% payers, split 9:1": lambda rng: spend(rng, 0.1),
    "Active days, with a covariate": with_covariate,
    "Spend, with a covariate": spend_with_covariate,
    "Reweighed midway under drift": reweighed,
    "The same, with the change not declared": lambda rng: reweighed(rng, declared=False),
}


def ever_decided(trend: Sequence[Look]) -> bool:
    return any(look.arms["new"].status != "unknown" for look in trend)


def trends(test: Test) -> list[Sequence[Look]]:
    """Without and with a plan. It skips the parts of a report that decide nothing, which take most time."""
    times, days = join_times(PLAYERS, DAYS)
    arm, settings = test.arm.astype(np.int64), ReportSettings(**test.settings)
    period = np.zeros(PLAYERS, np.int64)
    if settings.earlier_weights:
        period = periods.declared_periods(times, settings.earlier_weights)
    elif test.has_times:
        period = periods.detected_periods(times, arm, 2)[0]
    before = np.empty((PLAYERS, 0)) if test.before is None else test.before[:, None]
    sample = Sample(tuple(ARMS), arm, period, before, {"result": (test.values.astype(float), None)})
    common = sample, days.to_physical().to_numpy(), Metric(name="result", label="", better="higher"), [None]
    return [
        looks.open_course(*common, SequentialTest(settings.alpha, settings.tightest_at)).looks,
        looks.planned_course(*common, PLAYERS, settings.alpha).looks,
    ]


def false_verdicts(rng: Random, tests: int, games: dict = WITHOUT_EFFECT) -> Iterator[str]:
    yield f"No effect, {PLAYERS:,} players, {DAYS} daily looks, {tests:,} tests: ever better or worse"
    for name, draw in games.items():
        found = []
        for number in range(tests):
            found.append(list(map(ever_decided, trends(test := draw(rng)))))
            if number % 100 == 0 or found[-1][0]:  # The whole report must agree.
                assert found[-1] == [
                    ever_decided(test.report(planned_players=n).trend) for n in (None, PLAYERS)
                ]
        yield "  {}: {:.1%} without a plan, {:.1%} planned".format(name, *np.mean(found, axis=0))


def wins_before_futility(test: Test, days: int) -> tuple[bool, int]:
    """Whether a planned test that stops when told to finds its arm better, and with how many players."""
    planned = len(test.arm)
    for look in test.report(days=days, planned_players=planned).trend:
        change = look.arms["new"]
        if change.status != "unknown":
            return change.status == "better", look.players
        # Only a look that is near the limit or below it needs a report of its own.
        fraction, arm, values = look.players / planned, test.arm[: look.players], test.values[: look.players]
        score = (
            (values[arm].mean() - values[~arm].mean()) / values.std() * (look.players * fraction / 4) ** 0.5
        )
        if score < futility_limit(fraction, 0.05) + 0.1:
            report = test.report(days=days, players=look.players, planned_players=planned)
            if report.verdict.stop_reason:
                return False, look.players
    return False, planned


def power(rng: Random, tests: int) -> Iterator[str]:
    size = plan(baseline=0.08, lift=0.1, inflow=2000).daily_looks
    yield f"8% against 8.8%, {size.players_per_arm:,} an arm over {size.days} days, {tests:,} tests"
    wins, used = np.mean(
        [wins_before_futility(rate(rng, 0.08, 0.1, size.players), size.days) for _ in range(tests)], axis=0
    )
    yield f"  Found better: {wins:.1%}, with {used / 2:,.0f} players an arm on average"


def segments(rng: Random, tests: int) -> Iterator[str]:
    def said_to_differ(baselines: list[float], lifts: list[float], days: range, once: bool = False) -> bool:
        arm, segment = rng.random(PLAYERS) < 0.5, rng.integers(len(baselines), size=PLAYERS)
        chance = np.take(baselines, segment) * (1 + np.take(lifts, segment) * arm)
        test = Test(arm, rng.random(PLAYERS) < chance, segment=segment)
        reports = (
            test.report(days=None, players=PLAYERS * day // DAYS, once=once, by="segment") for day in days
        )
        return any(each.differs for report in reports for each in report.interactions)

    last, daily, uneven = range(DAYS, DAYS + 1), range(1, DAYS + 1), [0.1, 0.2, 0.3, 0.4]
    yield f"Four segments, {PLAYERS:,} players: said to differ"
    for name, count, options in (
        ("No effect, one look", tests, ([0.2] * 4, [0] * 4, last, True)),
        ("+20% in each, on unlike baselines, one look", tests, (uneven, [0.2] * 4, last, True)),
        ("No effect, daily looks", tests // 20, ([0.2] * 4, [0] * 4, daily)),
        (
            "From 20% to 30% in one alone, at the last daily look",
            tests // 10,
            ([0.2] * 4, [0.5, 0, 0, 0], last),
        ),
    ):
        yield f"  {name}, {count:,} tests: {np.mean([said_to_differ(*options) for _ in range(count)]):.1%}"


def coverage(rng: Random, tests: int) -> Iterator[str]:
    def mean_of_week(means: np.ndarray) -> tuple[np.ndarray, ...]:
        return (rng.binomial(7, rng.beta(0.1, 0.1 * (1 - means) / means)) / 7,)

    def failures(means: np.ndarray) -> tuple[np.ndarray, ...]:
        """Players differ widely in how much they play and in how often they fail."""
        attempts = np.ceil(rng.lognormal(1.8, 1.0, len(means))).astype(int)
        return rng.binomial(attempts, rng.beta(1, (1 - means) / means)), attempts

    arm = np.arange(2 * 2854) % 2 == 1
    yield f"Coverage of fixed-horizon 95% intervals, 2,854 players an arm, a lift of 10%, {tests:,} tests"
    for name, draw, truth in (
        ("A rate of 0.25%", lambda means: (rng.random(len(means)) < means,), 0.0025),
        ("A rate of 8%", lambda means: (rng.random(len(means)) < means,), 0.08),
        ("Mean of seven days", mean_of_week, 0.0345),
        ("A ratio, 2% of attempts", failures, 0.02),
    ):
        covered = []
        for _ in range(tests):
            report = Test(arm, *draw(truth * (1 + 0.1 * arm))).report(days=None, once=True)
            old, new = (each.metrics["result"] for each in report.arms)
            lift = np.nan if new.lift_low is None else new.lift_low <= 0.1 <= new.lift_high
            covered.append(
                (old.low <= truth <= old.high, lift, new.difference_low <= truth / 10 <= new.difference_high)
            )
        yield "  {}: value {:.1%}, lift {:.1%}, difference {:.1%}".format(name, *np.nanmean(covered, axis=0))


PARTS = {"false": false_verdicts, "power": power, "segments": segments, "coverage": coverage}
PARTS["layers"] = partial(false_verdicts, games={"Beside another layer's large effect": beside_layer})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}.")
    parser.add_argument("--tests", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for number, (name, part) in enumerate(PARTS.items()):
        if name in (given.parts or PARTS):
            with threadpool_limits(1):
                for line in part(np.random.default_rng([given.seed, number]), given.tests):
                    print(line, flush=True)


if __name__ == "__main__":
    main()
