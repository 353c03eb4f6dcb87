"""The metrics of a play log. To add one, declare it in `log_metrics` with a function that computes it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from playwise.experiments.activity import PlayerActivity
from playwise.experiments.caveats import Caveat
from playwise.experiments.enrolment import Enrolment
from playwise.experiments.metrics import RETENTION, Metric, MetricValues, PlayerMetrics
from playwise.experiments.settings import ReportSettings

_PRIMARY = "mean_retention"


def log_metrics(
    settings: ReportSettings,
) -> Iterator[tuple[Metric, Callable[[PlayerActivity], MetricValues]]]:
    """Each metric with the function that computes it, in the report's order."""
    days = settings.days
    for day in days:
        metric = Metric(name=f"d{day}", label=f"Day {day}", topic=RETENTION, day=day, maturity_day=day)
        yield metric, partial(_retention, day)

    is_range = len(days) > 2 and days[-1] - days[0] == len(days) - 1
    named = f"{days[0]} to {days[-1]}" if is_range else ", ".join(map(str, days))
    metric = Metric(name=_PRIMARY, label=f"Mean of days {named}", topic=RETENTION, maturity_day=days[-1])
    yield metric, _mean_retention

    name, label = "hours_between_sessions", "Hours between sessions"
    metric = Metric(name=name, label=label, topic="sessions", share=False, lower_is_better=True)
    yield metric, _hours_between_sessions

    metric = Metric(name="failure_rate", label="Failure rate", topic="failures", lower_is_better=True)
    yield metric, partial(_outcome_rate, "fail", metric.name)

    metric = Metric(name="abandonment_rate", label="Abandonment rate", topic="abandons", lower_is_better=True)
    yield metric, partial(_outcome_rate, "abandon", metric.name)


def _retention(day: int, activity: PlayerActivity) -> MetricValues:
    return MetricValues(pl.Series(activity.active[activity.settings.days.index(day)]))


def _mean_retention(activity: PlayerActivity) -> MetricValues:
    return MetricValues(pl.Series(activity.active.mean(axis=0)))


def _hours_between_sessions(activity: PlayerActivity) -> MetricValues:
    """The mean of a player's pauses that are long enough to end a session."""
    ordered = activity.timed_events.select("player", "time").sort("player", "time")
    pauses = ordered.select(
        "player",
        minutes=pl.col("time").diff().dt.total_microseconds() / 60_000_000,
        same_player=pl.col("player").diff() == 0,
    ).filter("same_player", pl.col("minutes") > activity.settings.session_gap_minutes)
    player, players = pauses["player"].to_numpy(), activity.players.height
    hours = pl.Series(np.bincount(player, pauses["minutes"].to_numpy() / 60, players), dtype=pl.Float64)
    return MetricValues((hours / pl.Series(np.bincount(player, minlength=players))).fill_nan(None))


def _outcome_rate(outcome: str, name: str, activity: PlayerActivity) -> MetricValues:
    attempts = activity.count_events(pl.col("outcome").is_not_null())
    counts = activity.count_events(pl.col("outcome") == outcome)
    caveat = None
    if not attempts.sum():
        caveat = Caveat(
            "no_outcomes", "No attempt has an outcome, so there is no failure or abandonment rate."
        )
    elif not counts.sum():
        message = f'No attempt has the outcome "{outcome}". A {name} of 0 may only mean'
        caveat = Caveat("outcome_never_seen", f"{message} that the log does not record it.")
    return MetricValues(counts.set(attempts == 0, None), attempts, caveat)


def measure_log(
    plays: pl.DataFrame, enrolment: Enrolment | None, settings: ReportSettings, now: datetime
) -> PlayerMetrics:
    activity = PlayerActivity(plays, enrolment, settings, now)
    metrics = {}
    for metric, compute in log_metrics(settings):
        column = compute(activity)
        if metric.maturity_day is not None:
            is_immature = activity.day_at_cutoff <= metric.maturity_day
            column = replace(column, values=column.values.set(is_immature, None))
        metrics[metric] = column

    caveats = list(activity.caveats)
    unreached = [metric.day for metric, column in metrics.items() if metric.day and not column.values.count()]
    if unreached and activity.players["start"].count():
        message = f"No player's day {unreached[0]} has ended, so it, later days and the mean have no value."
        caveats.append(Caveat("too_young", message))
    return PlayerMetrics(
        arms=activity.players["arm"] if enrolment else None,
        arm_names=enrolment.arm_names if enrolment else (),
        metrics=metrics,
        primary=_PRIMARY,
        caveats=tuple(caveats),
        experiment_id=enrolment.experiment_id if enrolment else None,
        cutoff=activity.cutoff,
        first_days=activity.players.select(activity.date(pl.col("start"))).to_series(),
    )
