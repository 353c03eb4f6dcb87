"""A test's verdict in plain words. The primary metric alone decides it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from playwise.experiments.aggregates import Aggregates
from playwise.experiments.caveats import Caveat
from playwise.experiments.metrics import Metric
from playwise.experiments.result import ArmResult, Figures, Verdict, VerdictStatus
from playwise.stats.ab_tests import SequentialTest, log_variance

_FEWEST_PLAYERS = 30
"""In an arm. The tests are asymptotic, and with fewer their p-values are too small."""
_POWER = 0.8
_DEFAULT_LIFT = 0.1
"""What the players still needed are counted for, where no lift is set or seen."""


@dataclass(frozen=True, slots=True)
class ArmComparison:
    arms: Sequence[ArmResult]
    """The control first."""
    aggregates: Aggregates
    metrics: Sequence[Metric]
    primary: Metric
    test: SequentialTest
    lift_worth_finding: float | None

    def status(self, arm: ArmResult, metric: Metric) -> VerdictStatus:
        return status_of(arm, self.arms[0], metric, self.test.alpha)


def status_of(arm: ArmResult, control: ArmResult, metric: Metric, alpha: float) -> VerdictStatus:
    figures = arm.metrics[metric.name]
    is_significant = figures.p_adjusted is not None and figures.p_adjusted < alpha
    fewest = min(figures.n, control.metrics[metric.name].n)
    if not is_significant or figures.lift is None or fewest < _FEWEST_PLAYERS:
        return "unknown"
    return "better" if (figures.lift < 0) == metric.lower_is_better else "worse"


def shown_lift(figures: Figures) -> str:
    if figures.lift is None:
        return "-"
    bounds = "" if figures.lift_low is None else f" ({figures.lift_low:+,.1%} to {figures.lift_high:+,.1%})"
    return f"{figures.lift:+,.1%}{bounds}"


def withheld(reasons: Sequence[Caveat]) -> Verdict:
    return Verdict("withheld", " ".join(["No verdict.", *(reason.message for reason in reasons)]))


def judge(comparison: ArmComparison) -> Verdict:
    (control, *others), primary = comparison.arms, comparison.primary
    statuses = {arm.name: comparison.status(arm, primary) for arm in others}

    def improvement(arm: ArmResult) -> float:
        lift = arm.metrics[primary.name].lift
        if lift is None:
            return -math.inf
        return -lift if primary.lower_is_better else lift

    ranked = sorted(others, key=improvement, reverse=True)
    better = [arm for arm in ranked if statuses[arm.name] == "better"]
    worse = [arm for arm in ranked if statuses[arm.name] == "worse"]
    undecided = [arm for arm in ranked if statuses[arm.name] == "unknown"]
    sentences, more = [], None
    for word, arms in (("better", better), ("worse", worse)):
        claim = f"{word} than {control.name} on {primary.name}"
        if len(arms) == 1:
            sentences.append(f"{arms[0].name} is {claim}: {shown_lift(arms[0].metrics[primary.name])}.")
        elif arms:
            lifts = "; ".join(f"{arm.name} {shown_lift(arm.metrics[primary.name])}" for arm in arms)
            sentences.append(f"{len(arms)} arms are {claim}: {lifts}.")
    if len(better) > 1:
        sentences.append("They were not tested against each other.")
    if undecided:
        which = undecided[0].name if len(undecided) == 1 else f"{len(undecided)} arms"
        opening = f"Not known yet for {which}" if len(others) > 1 else "Not known yet"
        reason, more = _why_undecided(comparison, undecided)
        sentences.append(f"{opening}: {reason}")
    if harms := _secondary_harms(comparison):
        sentences.append(f"Besides, {'; '.join(harms)}.")
    text = " ".join(sentences)
    if better:
        return Verdict("better", text, better[0].name, more, statuses)
    return Verdict("unknown" if undecided else "worse", text, None, more, statuses)


def _why_undecided(comparison: ArmComparison, undecided: Sequence[ArmResult]) -> tuple[str, int | None]:
    """Why the most promising of the undecided arms is so, and how many more players would decide it."""
    control, arm, metric = comparison.arms[0], undecided[0], comparison.primary
    figures, day = arm.metrics[metric.name], metric.maturity_day
    fewest = min(figures.n, control.metrics[metric.name].n)
    if fewest < _FEWEST_PLAYERS:
        ended = f"whose day {day} has ended" if day else "with a value"
        fact = f"{metric.name} needs at least {_FEWEST_PLAYERS} players an arm {ended}, and one has {fewest}."
    elif figures.p is None:
        fact = f"{metric.name} has no lift to test while it never varies or an arm's mean is not above 0."
    else:
        subject = arm.name if len(undecided) == 1 else f"the best of them so far, {arm.name},"
        fact = f"{subject} is at {shown_lift(figures)} against {control.name} on {metric.name}"
        lost_to_correction = figures.p < comparison.test.alpha
        fact += ", which chance can explain among this many comparisons." if lost_to_correction else "."
    seen = figures.lift if fewest >= _FEWEST_PLAYERS and round(figures.lift or 0, 3) else None
    sought = comparison.lift_worth_finding or seen or _DEFAULT_LIFT
    more = _more_players(comparison, arm, sought)
    goal = "a gap of that size" if sought == seen else f"a lift of {sought * 100:g}%"
    if more:
        return f"{fact} Finding {goal} needs about {more:,} more players in all.", more
    if more is None or fewest < _FEWEST_PLAYERS:
        return fact, None
    ending = f"; wait for their day {day} to end." if day and figures.n < arm.players else "."
    return f"{fact} Enough players have joined to find {goal}{ending}", 0


def _more_players(comparison: ArmComparison, arm: ArmResult, lift: float) -> int | None:
    """How many more, over all arms and to two digits, give `_POWER` to find `lift` in `arm`."""
    control, metric = comparison.arms[0], comparison.primary
    pair = [comparison.aggregates[each.name][metric.name] for each in (control, arm)]
    variances = [variance for summary in pair if (variance := log_variance(summary))]
    if not variances:
        return None
    counting = sum(summary.players for summary in pair)
    tests = sum(cell.p is not None for each in comparison.arms for cell in each.metrics.values())
    # An arm whose own variance is not known yet is taken to be like the other.
    variance = 2 * sum(variances) / len(variances) * counting
    needed = comparison.test.players_needed(math.log1p(lift), variance, _POWER, max(tests, 1))
    # All who have joined will count once their maturity day has ended.
    growth = needed / (control.players + arm.players if metric.maturity_day else counting)
    more = math.ceil(max(0.0, growth - 1) * sum(each.players for each in comparison.arms))
    return round(more, 2 - len(str(more)))


def _secondary_harms(comparison: ArmComparison) -> list[str]:
    """The other metrics on which an arm is worse, unless the primary one already says that it is."""
    harms = []
    for arm in comparison.arms[1:]:
        names = [metric.name for metric in comparison.metrics if comparison.status(arm, metric) == "worse"]
        if names and comparison.primary.name not in names:
            harms.append(f"{arm.name} is worse on {', '.join(names)}")
    return harms
