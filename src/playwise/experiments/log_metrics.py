"""From a play log to each player's retention, time between sessions and outcomes."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.experiments.enrolment import Enrolment, without_arm
from playwise.experiments.result import Caveat, Metric, MetricValues, PlayerMetrics, counted
from playwise.experiments.settings import ReportSettings
from playwise.sources.bad_rows import shown
from playwise.sources.parse.times import TIME

MEAN = "mean_retention"
_RATES = {"fail": ("failure_rate", "Failure rate"), "abandon": ("abandonment_rate", "Abandonment rate")}
_TIME, _START = pl.col("time"), pl.col("start")


def measure_log(
    plays: pl.DataFrame, enrolment: Enrolment | None, settings: ReportSettings, now: datetime
) -> PlayerMetrics:
    """`plays` needs `player_id`, `time`, `type` and `outcome`. Without an enrolment, everyone counts."""
    now, plays = now.astimezone(UTC), plays.with_columns(_without_placeholders(plays["time"]))
    cutoff = _cutoff(plays["time"], settings, now)
    caveats = [*(enrolment.caveats if enrolment else ()), *_about_times(plays["time"], cutoff, now)]
    outcome = pl.when(pl.col("type") == "attempt").then("outcome")
    rows = plays.select("player_id", "time", outcome=outcome).filter(~_after(_TIME, cutoff or now))
    # Someone exposed after the last event has joined all the same, with no day ended yet.
    players, events = _numbered(rows, enrolment, cutoff if cutoff and settings.cutoff else now, caveats)
    timed = events.filter(_TIME >= _START).select("player", "time", "start")
    measures = (
        *_retention(timed, players, cutoff, settings),
        _time_between_sessions(timed, players.height, settings),
        *_outcome_rates(events, players.height),
    )
    return PlayerMetrics(
        arms=players["arm"] if enrolment else None,
        arm_names=enrolment.arm_names if enrolment else (),
        measures=measures,
        primary=MEAN,
        caveats=(*caveats, *_about_measures(measures, players)),
        experiment_id=enrolment.experiment_id if enrolment else None,
        cutoff=cutoff,
        first_days=players["start"].dt.convert_time_zone(settings.timezone).dt.date(),
    )


def _without_placeholders(times: pl.Series) -> pl.Series:
    """Among real dates, 1970-01-01 and 0001-01-01 stand for none, and would start a clock decades early."""
    unset = (times < datetime(1971, 1, 1, tzinfo=UTC)).fill_null(False)
    if unset.any() and (times > datetime(2000, 1, 1, tzinfo=UTC)).any():
        return times.clone().scatter(unset.arg_true(), None)
    return times


def _cutoff(times: pl.Series, settings: ReportSettings, now: datetime) -> datetime | None:
    if settings.cutoff is None:
        last = times.filter(times <= now).max()
        return last.astimezone(UTC) if isinstance(last, datetime) else None
    cutoff = settings.cutoff.replace(tzinfo=settings.cutoff.tzinfo or ZoneInfo(settings.timezone))
    if cutoff > now:
        raise PlaywiseError(
            f"report.cutoff is in the future: {cutoff:%Y-%m-%d %H:%M}.",
            "Give the moment up to which the log is complete, or leave it out.",
        )
    return cutoff.astimezone(UTC)


def _after(time: pl.Expr, moment: datetime) -> pl.Expr:
    return (time > pl.lit(moment, TIME)).fill_null(False)


def _numbered(
    rows: pl.DataFrame, enrolment: Enrolment | None, until: datetime, caveats: list[Caveat]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The players with the `start` of their clocks, and their events, with a row number for an id."""
    players = rows.group_by("player_id", maintain_order=True).agg(first=_TIME.min(), events=pl.len())
    if enrolment is None:
        players = players.with_columns(start="first")
    else:
        caveats += without_arm(int((~players["player_id"].is_in(enrolment.named.implode())).sum()))
        joined = enrolment.players.filter(~_after(pl.col("exposed_at"), until))
        players = joined.join(players, on="player_id", how="left", maintain_order="left")
        players = players.with_columns(start=pl.coalesce("exposed_at", "first"))
        silent = players.group_by("arm").agg(pl.len(), silent=pl.col("events").null_count()).sort("arm")
        for arm, size, count in silent.filter(2 * pl.col("silent") > pl.col("len")).iter_rows():
            message = f"The log has no event of {count:,} of the {counted(size, 'player')} in {shown(arm)}."
            caveats.append(Caveat("players_without_events", f"{message} Check that both use the same ids."))
    players = players.with_row_index("player")
    events = rows.join(players.select("player_id", "player"), on="player_id").drop("player_id")
    starts = players.select("start", veteran=(pl.col("first") < _START).fill_null(False))
    events = events.with_columns(starts["start"].gather(events["player"]))
    # A row without a time is taken to be in the test, unless its player was already there before.
    counts = (events["time"] >= events["start"]).fill_null(~starts["veteran"].gather(events["player"]))
    return players, events.filter(counts)


def _day(time: pl.Expr, settings: ReportSettings) -> pl.Expr:
    """Which of the player's days a moment is in; their first is day 0."""
    if settings.day == "24h":
        return (time - _START).dt.total_microseconds() // 86_400_000_000

    def calendar(moment: pl.Expr) -> pl.Expr:
        return moment.dt.convert_time_zone(settings.timezone).dt.date().cast(pl.Int32)

    return calendar(time) - calendar(_START)


def _retention(
    events: pl.DataFrame, players: pl.DataFrame, cutoff: datetime | None, settings: ReportSettings
) -> Iterator[MetricValues]:
    days = settings.days
    visits = events.select("player", day=_day(_TIME, settings)).filter(pl.col("day").is_in(days))
    active = np.zeros((len(days), players.height), bool)
    active[np.searchsorted(days, visits["day"].to_numpy()), visits["player"].to_numpy()] = True
    today = players.select(_day(pl.lit(cutoff, TIME), settings)).to_series().fill_null(0)

    def once_ended(values: np.ndarray, day: int) -> pl.Series:
        return pl.Series(values).set(today <= day, None)

    for day, returned in zip(days, active, strict=True):
        yield MetricValues(
            Metric(name=f"d{day}", label=f"Day {day}", day=day, maturity_day=day), once_ended(returned, day)
        )
    unbroken = len(days) > 2 and days[-1] - days[0] == len(days) - 1
    named = f"{days[0]} to {days[-1]}" if unbroken else ", ".join(map(str, days))
    mean = Metric(name=MEAN, label=f"Mean of days {named}", maturity_day=days[-1])
    yield MetricValues(mean, once_ended(active.mean(axis=0), days[-1]))


def _time_between_sessions(events: pl.DataFrame, players: int, settings: ReportSettings) -> MetricValues:
    ordered = events.select("player", "time").sort("player", "time")
    gaps = ordered.select(
        "player", minutes=_TIME.diff().dt.total_microseconds() / 6e7, same=pl.col("player").diff() == 0
    ).filter("same", pl.col("minutes") > settings.session_gap_minutes)
    player = gaps["player"].to_numpy()
    hours = pl.Series(np.bincount(player, gaps["minutes"].to_numpy() / 60, players), dtype=pl.Float64)
    metric = Metric(
        name="hours_between_sessions", label="Hours between sessions", share=False, lower_is_better=True
    )
    return MetricValues(metric, (hours / pl.Series(np.bincount(player, minlength=players))).fill_nan(None))


def _outcome_rates(events: pl.DataFrame, players: int) -> Iterator[MetricValues]:
    def per_player(rows: pl.Series) -> pl.Series:
        return pl.Series(np.bincount(events["player"].filter(rows).to_numpy(), minlength=players))

    attempts = per_player(events["outcome"].is_not_null())
    for outcome, (name, label) in _RATES.items():
        counts = per_player(events["outcome"] == outcome).set(attempts == 0, None)
        yield MetricValues(Metric(name=name, label=label, lower_is_better=True), counts, attempts)


def _about_times(times: pl.Series, cutoff: datetime | None, now: datetime) -> Iterator[Caveat]:
    if untimed := times.null_count():
        yield Caveat(
            "rows_without_time",
            f"No time in {untimed:,} of the {counted(len(times), 'row')}. Such rows count for the failure "
            "and abandonment rates, and not for retention or sessions.",
        )
    if future := int((times > now).sum()):
        yield Caveat("future_events", f"Left out {counted(future, 'event')} dated in the future.")
    if cutoff is None:
        return
    # Days without data would count as days on which nobody came back.
    past = int((times <= cutoff).sum())
    lately = int(times.is_between(cutoff - timedelta(days=2), cutoff).sum())
    if past and not lately:
        yield Caveat(
            "quiet_before_cutoff", "No event is within two days of the cut-off. Check that the log is whole."
        )
    elif past >= 1000 and times.is_between(cutoff - timedelta(days=30), cutoff).sum() <= 3:
        yield Caveat(
            "quiet_before_cutoff",
            f"The cut-off, {cutoff:%Y-%m-%d}, follows a month with next to no events. "
            "If the log really ends earlier, set report.cutoff.",
        )


def _about_measures(measures: tuple[MetricValues, ...], players: pl.DataFrame) -> Iterator[Caveat]:
    if unplaced := players["start"].null_count():
        message = f"Retention leaves out {counted(unplaced, 'player')} with no time to start their clock."
        yield Caveat("players_without_time", message)
    young = [each.metric.day for each in measures if each.metric.day and not each.values.count()]
    if young and players["start"].count():
        yield Caveat(
            "too_young",
            f"No player's day {young[0]} has ended, so it, later days and the mean have no value.",
        )
    rates = [each for each in measures if each.denominators is not None]
    if not rates[0].values.count():
        yield Caveat("no_outcomes", "No attempt has an outcome, so there is no failure or abandonment rate.")
        return
    for outcome, rate in zip(_RATES, rates, strict=True):
        if not rate.values.sum():
            message = f'No attempt has the outcome "{outcome}". A {rate.metric.name} of 0 may only mean'
            yield Caveat("outcome_never_seen", f"{message} that the log does not record it.")
