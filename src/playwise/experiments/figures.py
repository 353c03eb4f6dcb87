"""From moments to each arm's figures: values, changes against the control, p-values and statuses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from playwise.experiments.aggregates import Sample
from playwise.experiments.metrics import Metric
from playwise.experiments.result import Change, ChangeStatus, Figures
from playwise.stats.ab_tests import SequentialTest, holm, mean_interval
from playwise.stats.contrasts import Contrast, contrasts
from playwise.stats.group_sequential import PlannedLook
from playwise.stats.moments import Moments, summaries

FEWEST_PLAYERS = 30
"""In an arm. The tests are asymptotic, and with fewer their p-values are too small."""

Test: TypeAlias = SequentialTest | PlannedLook


def change_of(contrast: Contrast | None, test: Test, metric: Metric) -> Change:
    """Its status is unknown until `corrected` has seen its family."""
    if contrast is None:
        return Change()
    if not metric.comparable:
        return Change(lift=contrast.lift, difference=contrast.difference)
    critical = test.critical_value(contrast.players)
    lift_low, lift_high = contrast.lift_interval(critical)
    low, high = contrast.difference_interval(critical)
    p = test.p_value(contrast.z, contrast.players) if contrast.error else None
    return Change(
        lift=contrast.lift,
        lift_low=lift_low,
        lift_high=lift_high,
        p=p,
        difference=contrast.difference,
        difference_low=low,
        difference_high=high,
        fewest=contrast.fewest,
    )


def judged(change: Change, p_adjusted: float, metric: Metric, alpha: float) -> Change:
    status: ChangeStatus = "unknown"
    if p_adjusted < alpha and change.fewest >= FEWEST_PLAYERS and change.difference:
        improved = (change.difference > 0) == (metric.better == "higher")
        status = "changed" if metric.better is None else "better" if improved else "worse"
    return replace(change, p_adjusted=p_adjusted, status=status)


def corrected(family: Sequence[tuple[Metric, Change]], alpha: float) -> list[Change]:
    """With Holm's correction among those that have a test."""
    adjusted = iter(holm([change.p for _, change in family if change.p is not None]))
    return [
        change if change.p is None else judged(change, next(adjusted), metric, alpha)
        for metric, change in family
    ]


def as_guardrail(change: Change, metric: Metric, alpha: float) -> Change:
    """Tested for harm alone, and uncorrected: more guardrails must not make each one laxer."""
    if change.p is None:
        return change
    if metric.better is None:
        return judged(change, change.p, metric, alpha)
    harmed = ((change.difference or 0) > 0) == (metric.better == "lower")
    p = change.p / 2 if harmed else 1 - change.p / 2
    return judged(replace(change, p=p), p, metric, alpha)


def against_control(moments: Moments) -> list[list[Contrast | None]]:
    """By group, and then for each arm after the first."""
    groups, arms = moments.products.shape[:2]
    by_arm = [contrasts(moments, 0, arm) for arm in range(1, arms)]
    return [[own[group] for own in by_arm] for group in range(groups)]


def values_of(moments: Moments, group: int, metric: Metric, test: SequentialTest) -> list[Figures]:
    """Each arm's own value and its interval."""
    found = []
    for summary in summaries(moments.holding(moments.products[group])):
        low, high = mean_interval(summary, test, share=metric.share)
        found.append(Figures(value=summary.mean, low=low, high=high, n=summary.players))
    return found


def with_changes(values: Sequence[Figures], changes: Iterable[Change]) -> list[Figures]:
    """The control's figures, and then each other arm's with its change."""
    return [
        *values[:1],
        *(own.with_change(change) for own, change in zip(values[1:], changes, strict=True)),
    ]


def with_uncapped(
    figures: Sequence[Figures], sample: Sample, metric: Metric, cap: float, *, compared: bool
) -> list[Figures]:
    moments = sample.moments(metric)
    plain = summaries(moments.holding(moments.products[0]))
    changes = [None, *against_control(moments)[0]] if compared else [None] * len(figures)
    return [
        replace(own, cap=cap, uncapped=summary.mean, uncapped_lift=contrast.lift if contrast else None)
        for own, summary, contrast in zip(figures, plain, changes, strict=True)
    ]
