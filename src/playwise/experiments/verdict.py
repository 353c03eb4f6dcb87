"""A test's verdict in plain words. The primary metric alone decides it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from playwise.experiments.result import ArmResult, Caveat, Figures, Metric, Verdict, VerdictStatus
from playwise.stats.ab_tests import SequentialTest, Summary, log_variance

_FEWEST_PLAYERS = 30
"""In an arm. The tests are asymptotic, and with fewer their p-values promise too much."""
_POWER = 0.8
_LIFT_WITHOUT_A_GAP = 0.1


@dataclass(frozen=True, slots=True)
class ArmComparison:
    arms: Sequence[ArmResult]
    """The control first."""
    summaries: Mapping[str, Mapping[str, Summary]]
    metrics: Sequence[Metric]
    primary: Metric
    test: SequentialTest
    lift_worth_finding: float | None


def status_of(figures: Figures, control: Figures, metric: Metric, alpha: float) -> VerdictStatus:
    beyond_noise = figures.p_adjusted is not None and figures.p_adjusted < alpha
    if not beyond_noise or figures.lift is None or min(figures.n, control.n) < _FEWEST_PLAYERS:
        return "unknown"
    return "better" if (figures.lift < 0) == metric.lower_is_better else "worse"


def shown_lift(figures: Figures) -> str:
    if figures.lift is None:
        return "-"
    reach = "" if figures.lift_low is None else f" ({figures.lift_low:+,.1%} to {figures.lift_high:+,.1%})"
    return f"{figures.lift:+,.1%}{reach}"


def withheld(faults: Sequence[Caveat]) -> Verdict:
    return Verdict("withheld", " ".join(["No verdict.", *(fault.message for fault in faults)]))


def judge(evidence: ArmComparison) -> Verdict:
    (control, *others), primary = evidence.arms, evidence.primary
    statuses = {arm.name: _status(evidence, arm, primary) for arm in others}

    def promise(arm: ArmResult) -> float:
        gap = arm.metrics[primary.name].lift
        return -math.inf if gap is None else -gap if primary.lower_is_better else gap

    ranked = sorted(others, key=promise, reverse=True)
    better, worse, open_ = (
        [arm for arm in ranked if statuses[arm.name] == s] for s in ("better", "worse", "unknown")
    )
    sentences, more = [], None
    for word, arms in (("better", better), ("worse", worse)):
        if arms:
            lifts = "; ".join(f"{arm.name} {shown_lift(arm.metrics[primary.name])}" for arm in arms)
            if len(arms) == 1:
                lifts = shown_lift(arms[0].metrics[primary.name])
            subject = f"{arms[0].name} is" if len(arms) == 1 else f"{len(arms)} arms are"
            sentences.append(f"{subject} {word} than {control.name} on {primary.name}: {lifts}.")
    if len(better) > 1:
        sentences.append("They were not tested against each other.")
    if open_:
        text, more = _not_known(evidence, open_)
        sentences.append(f"Not known yet{_among(open_, len(others))}: {text}")
    sentences += _besides(evidence)
    status: VerdictStatus = "better" if better else "unknown" if open_ else "worse"
    return Verdict(status, " ".join(sentences), better[0].name if better else None, more, statuses)


def _status(evidence: ArmComparison, arm: ArmResult, metric: Metric) -> VerdictStatus:
    return status_of(
        arm.metrics[metric.name], evidence.arms[0].metrics[metric.name], metric, evidence.test.alpha
    )


def _among(undecided: Sequence[ArmResult], compared: int) -> str:
    if len(undecided) > 1:
        return f" for {len(undecided)} arms"
    return f" for {undecided[0].name}" if compared > 1 else ""


def _not_known(evidence: ArmComparison, undecided: Sequence[ArmResult]) -> tuple[str, int | None]:
    """Why the most promising of the undecided arms is so, and how many more players that takes."""
    control, arm, metric = evidence.arms[0], undecided[0], evidence.primary
    figures = arm.metrics[metric.name]
    fewest = min(figures.n, control.metrics[metric.name].n)
    if fewest < _FEWEST_PLAYERS:
        ended = f"whose day {metric.maturity_day} has ended" if metric.maturity_day else "with a value"
        fact = f"{metric.name} needs at least {_FEWEST_PLAYERS} players an arm {ended}, and one has {fewest}."
    elif figures.p is None:
        fact = f"{metric.name} has no lift to test while it never varies or an arm's mean is not above 0."
    else:
        subject = arm.name if len(undecided) == 1 else f"the best of them so far, {arm.name},"
        fact = f"{subject} is at {shown_lift(figures)} against {control.name} on {metric.name}"
        corrected = figures.p < evidence.test.alpha
        fact += ", which chance can explain among this many comparisons." if corrected else "."
    seen = figures.lift if fewest >= _FEWEST_PLAYERS and round(figures.lift or 0, 3) else None
    sought = evidence.lift_worth_finding or seen or _LIFT_WITHOUT_A_GAP
    more = _more_players(evidence, arm, sought)
    goal = "a gap of that size" if sought == seen else f"a lift of {sought * 100:g}%"
    if more is None or (not more and fewest < _FEWEST_PLAYERS):
        return fact, None
    if not more:
        waiting = metric.maturity_day and figures.n < arm.players
        return f"{fact} Enough players have joined to find {goal}" + (
            f"; wait for their day {metric.maturity_day} to end." if waiting else "."
        ), 0
    return f"{fact} Finding {goal} needs about {more:,} more players in all.", more


def _more_players(evidence: ArmComparison, arm: ArmResult, sought: float) -> int | None:
    control, metric = evidence.arms[0], evidence.primary
    pair = [evidence.summaries[each.name][metric.name] for each in (control, arm)]
    known = [variance for summary in pair if (variance := log_variance(summary))]
    if not known:
        return None
    counting = sum(summary.players for summary in pair)
    comparisons = sum(cell.p is not None for each in evidence.arms for cell in each.metrics.values())
    # An arm whose own variance is not known yet is taken to be like the other.
    variance = 2 * sum(known) / len(known) * counting
    needed = evidence.test.players_needed(math.log1p(sought), variance, _POWER, max(comparisons, 1))
    # Those who have joined will all count for retention once their day has ended.
    growth = needed / (control.players + arm.players if metric.maturity_day else counting)
    more = math.ceil(max(0.0, growth - 1) * sum(each.players for each in evidence.arms))
    return round(more, 2 - len(str(more)))


def _besides(evidence: ArmComparison) -> list[str]:
    """Harm that the primary metric does not show must not go unsaid."""
    harms = [
        f"{arm.name} is worse on {', '.join(names)}"
        for arm in evidence.arms[1:]
        if _status(evidence, arm, evidence.primary) != "worse"
        and (
            names := [metric.name for metric in evidence.metrics if _status(evidence, arm, metric) == "worse"]
        )
    ]
    return [f"Besides, {'; '.join(harms)}."] if harms else []
