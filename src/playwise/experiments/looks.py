"""The primary metric at the end of each day, and what a planned test decides at those looks.

The looks follow from the data alone, so a report never depends on when or how often it was asked for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from playwise.core.arrays import Ints
from playwise.experiments.aggregates import Sample
from playwise.experiments.figures import against_control, change_of, corrected, judged
from playwise.experiments.metrics import Metric, PlayerMetrics
from playwise.experiments.result import Change, Look
from playwise.experiments.settings import ReportSettings
from playwise.stats.ab_tests import SequentialTest
from playwise.stats.contrasts import Contrast
from playwise.stats.group_sequential import SMALLEST_STEP, PlannedLook, futility_limit, planned_looks

_MOST_POINTS = 60
"""In the trend of a test without a plan."""
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, slots=True)
class Course:
    """How the primary metric went."""

    changes: list[Change]
    """As they stand now, for each arm after the control."""
    looks: list[Look]
    complete: int
    """The players whose metric is complete."""
    decided: dict[str, Look] = field(default_factory=dict)
    """In a planned test, the look at which each arm crossed the boundary."""
    futile: frozenset[str] = frozenset()
    reached_plan: bool = False


def open_course(
    sample: Sample, ready: Ints | None, metric: Metric, now: Sequence[Contrast | None], test: SequentialTest
) -> Course:
    """Without a planned size. `ready` is as `days_complete` gives it, and `now` has all of the data."""

    def changes(found: Sequence[Contrast | None]) -> list[Change]:
        return corrected([(metric, change_of(each, test, metric)) for each in found], test.alpha)

    complete = int((~np.isnan(sample.columns[metric.name][0])).sum())
    if ready is None:
        return Course(changes(now), [], complete)
    days, counts = _days_and_counts(ready)
    kept = np.arange(len(days))[:: -math.ceil(len(days) / _MOST_POINTS) or -1][::-1]
    history = _history(sample, metric, ready, days[kept])
    looks = [
        _look(sample, day, count, changes(found))
        for day, count, found in zip(days[kept], counts[kept], history, strict=True)
    ]
    return Course(changes(now), looks, complete)


def planned_course(
    sample: Sample,
    ready: Ints | None,
    metric: Metric,
    now: Sequence[Contrast | None],
    planned: int,
    alpha: float,
) -> Course:
    """Each arm is tested at alpha over the number of arms, and keeps the status of its first crossing."""
    arms = len(now)
    days: Sequence[int | None]
    if ready is None:
        days, counts, history = [None], [len(sample.arm)], [list(now)]
        fraction = max(counts[0], 1) / planned
        plain, strict = (PlannedLook.without_history(fraction, level) for level in (alpha, alpha / arms))
        designs = [[(plain, strict)]] * arms
    else:
        look_days, counts = _planned_days(ready, planned)
        days, history = look_days, _history(sample, metric, ready, np.array(look_days, np.int64))
        fractions = tuple(count / planned for count in counts)
        designs = []
        for index in range(arms):
            precision = tuple(own.players if (own := found[index]) else 0.0 for found in history)
            information = precision if sample.period.any() else None
            both = (planned_looks(fractions, level, information) for level in (alpha, alpha / arms))
            designs.append(list(zip(*both, strict=True)))

    looks: list[Look] = []
    decided: dict[str, Look] = {}
    for day, count, found, *tests in zip(days, counts, history, *designs, strict=True):
        changes = []
        for contrast, (test, corrected_test) in zip(found, tests, strict=True):
            change = change_of(contrast, test, metric)
            if contrast and change.p is not None:
                p_adjusted = min(1.0, arms * corrected_test.p_value(contrast.z, count))
                change = judged(change, p_adjusted, metric, alpha)
            changes.append(change)
        looks.append(look := _look(sample, day, count, changes))
        for name, change in look.arms.items():
            if change.status != "unknown":
                decided.setdefault(name, look)

    complete = len(sample.arm) if ready is None else int((ready != _NEVER).sum())
    standing, futile = [], set()
    for index, name in enumerate(sample.arm_names[1:]):
        then = looks[-1].arms[name] if looks else Change()
        if name in decided:
            alike = (
                look.arms[name] for look in looks if look.arms[name].status == decided[name].arms[name].status
            )
            then = min(alike, key=lambda change: change.p_adjusted or 0)
        latest = designs[index][-1][0] if looks else PlannedLook.without_history(SMALLEST_STEP, alpha)
        change = change_of(now[index], latest, metric)
        standing.append(replace(change, p=then.p, p_adjusted=then.p_adjusted, status=then.status))
        if name not in decided and looks and _is_futile(history[-1][index], metric, designs[index][-1][1]):
            futile.add(name)
    dated = looks if ready is not None else []
    return Course(standing, dated, complete, decided, frozenset(futile), max(counts, default=0) >= planned)


def days_complete(players: PlayerMetrics, metric: Metric, settings: ReportSettings) -> Ints | None:
    """For each player, the day since 1970 at whose end the metric is complete, if that day has ended."""
    if players.first_days is None or players.first_days.null_count() == len(players.first_days) > 0:
        return None
    wait = 0 if metric.maturity_day is None else metric.maturity_day + (settings.day == "24h")
    days = players.first_days.to_physical().to_numpy() + wait
    today = math.inf if players.today is None else np.datetime64(players.today).astype(int)
    ended = days < today
    return np.where(ended, np.where(ended, days, 0).astype(np.int64), _NEVER)


def _days_and_counts(ready: Ints) -> tuple[Ints, Ints]:
    days, counts = np.unique(ready[ready != _NEVER], return_counts=True)
    return days, counts.cumsum()


def _planned_days(ready: Ints, planned: int) -> tuple[list[int], list[int]]:
    """The days that add enough players for a look, up to the first that reaches the plan."""
    days: list[int] = []
    counts = [0]
    for day, count in zip(*(each.tolist() for each in _days_and_counts(ready)), strict=True):
        if counts[-1] < planned and (count >= planned or count - counts[-1] >= SMALLEST_STEP * planned):
            days.append(day)
            counts.append(count)
    return days, counts[1:]


def _history(sample: Sample, metric: Metric, ready: Ints, days: Ints) -> list[list[Contrast | None]]:
    """The contrasts among the players who were complete at the end of each day."""
    if not len(days):
        return []
    if metric.cap_quantile is None:
        look = np.searchsorted(days, ready)
        moments = sample.moments(metric, np.where(look < len(days), look, -1), len(days))
        return against_control(moments.holding(moments.products.cumsum(axis=0)))
    # Each look has the cap of its own day.
    members = (ready <= day for day in days)
    each = (sample.moments(metric, np.where(own, 0, -1), cap=sample.cap(metric, own)) for own in members)
    return [against_control(moments)[0] for moments in each]


def _look(sample: Sample, day: int | None, players: int, changes: Sequence[Change]) -> Look:
    date = None if day is None else np.datetime64(int(day), "D").item()
    return Look(date, int(players), dict(zip(sample.arm_names[1:], changes, strict=True)))


def _is_futile(contrast: Contrast | None, metric: Metric, look: PlannedLook) -> bool:
    if contrast is None or not contrast.error or look.fraction >= 1:
        return False
    z = -contrast.z if metric.better == "lower" else contrast.z
    return z * math.sqrt(look.fraction) < futility_limit(look.fraction, look.alpha)
