"""From each player's measures to a report: the arms' figures, their lifts and the split check."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import polars as pl

from playwise.core.arrays import Floats, Ints
from playwise.core.errors import PlaywiseError, suggest
from playwise.experiments.cohorts import cohorts
from playwise.experiments.result import (
    ArmResult,
    Caveat,
    Figures,
    Metric,
    MetricValues,
    PlayerMetrics,
    Report,
)
from playwise.experiments.settings import ReportSettings
from playwise.experiments.verdict import ArmComparison, judge, withheld
from playwise.sources.bad_rows import shown
from playwise.sources.tables.fields import find_column, words
from playwise.stats.ab_tests import (
    SequentialTest,
    Summary,
    holm,
    mean_interval,
    relative_lift,
    sample_ratio_p,
    summarise,
)

EVERYONE = "all"
_MOST_ARMS = 100
_CONTROL_WORDS = {"control", "ctrl", "baseline", "holdout", "passthrough"}


def compare(
    players: PlayerMetrics, control: str | None, settings: ReportSettings, *, fixed_horizon: bool
) -> Report:
    test = SequentialTest(settings.alpha, None if fixed_horizon else settings.planned_players)
    metrics, primary = _metrics(players, settings)
    caveats = list(players.caveats)
    rows = _rows_by_arm(players, settings.weights)
    is_test = players.arms is not None
    control = _control(list(rows), control, caveats) if is_test else None
    if not is_test and settings.weights:
        caveats.append(Caveat("no_arms", "The data has no arms, so report.weights is not used."))
    rows = dict(sorted(rows.items(), key=lambda item: item[0] != control))

    summaries: dict[str, dict[str, Summary]] = {name: {} for name in rows}
    for measure in players.measures:
        for name, (values, denominators) in _samples(measure, rows):
            summaries[name][measure.metric.name] = summarise(values, denominators)
            if not measure.metric.share and denominators is None:
                caveats += _about_outliers(values, measure.metric, name)
    figures = _figures(summaries, metrics, control, test)
    arms = tuple(ArmResult(name, len(rows[name]), figures[name]) for name in rows)

    split, verdict = None, None
    if is_test:
        split = sample_ratio_p(
            [arm.players for arm in arms], [(settings.weights or {}).get(name, 1) for name in rows]
        )
        faults = list(_faults(arms, control, split, settings))
        caveats += [*_about_arms(arms), *faults]
        if faults or control is None:
            verdict = withheld(faults)
        else:
            verdict = judge(
                ArmComparison(arms, summaries, metrics, primary, test, settings.lift_worth_finding)
            )
    found, span = cohorts(players)
    return Report(
        experiment_id=players.experiment_id,
        control=control,
        cutoff=players.cutoff,
        metrics=metrics,
        primary=primary,
        arms=arms,
        split_p=split,
        verdict=verdict,
        caveats=tuple(caveats),
        cohorts=found,
        cohort_span=span,
        fixed_horizon=fixed_horizon,
        settings=settings,
    )


def _metrics(players: PlayerMetrics, settings: ReportSettings) -> tuple[tuple[Metric, ...], Metric]:
    metrics = {measure.metric.name: measure.metric for measure in players.measures}

    def named(key: str, name: str) -> str:
        if (found := find_column(name, list(metrics))) is None:
            raise PlaywiseError(f"report.{key}: there is no metric {shown(name)}.", suggest(name, metrics))
        return found

    for name in [named("lower_is_better", name) for name in settings.lower_is_better]:
        metrics[name] = replace(metrics[name], lower_is_better=True)
    return tuple(metrics.values()), metrics[
        named("primary_metric", settings.primary_metric or players.primary)
    ]


def _rows_by_arm(players: PlayerMetrics, weights: Mapping[str, float] | None) -> dict[str, Ints]:
    if players.arms is None:
        return {EVERYONE: np.arange(len(players.measures[0].values))}
    if len(players.arm_names) > _MOST_ARMS:
        raise PlaywiseError(
            f"The arm column has {len(players.arm_names):,} values, and a test has at most {_MOST_ARMS}.",
            "Name the column of arms with --arm COLUMN, or say that there is none with --map arm=.",
        )
    if weights and (unplanned := [name for name in players.arm_names if name not in weights]):
        raise PlaywiseError(
            f"report.weights has no weight for the arm {shown(unplanned[0])}.",
            "Give every arm its planned weight.",
        )
    return {name: (players.arms == name).arg_true().to_numpy() for name in weights or players.arm_names}


def likely_control(names: list[str]) -> tuple[str, bool]:
    """The arm to take for the control where none is named, and whether its name leaves no doubt."""
    likely = [name for name in names if _CONTROL_WORDS.intersection(words(name))]
    return likely[0] if likely else "random" if "random" in names else names[0], len(likely) == 1


def _control(names: list[str], given: str | None, caveats: list[Caveat]) -> str | None:
    if given is not None or not names:
        return given
    control, is_plain = likely_control(names)
    if not is_plain and len(names) > 1:
        message = f"No control was named, so {shown(control)} is taken for it. Choose with --control ARM."
        caveats.append(Caveat("control_assumed", message))
    return control


def _samples(
    measure: MetricValues, rows: Mapping[str, Ints]
) -> Iterator[tuple[str, tuple[Floats, Floats | None]]]:
    values = measure.values.cast(pl.Float64).to_numpy()
    below = None if measure.denominators is None else measure.denominators.cast(pl.Float64).to_numpy()
    for name, players in rows.items():
        counting = players[~np.isnan(values[players])]
        yield name, (values[counting], None if below is None else below[counting])


def _figures(
    summaries: Mapping[str, Mapping[str, Summary]],
    metrics: tuple[Metric, ...],
    control: str | None,
    test: SequentialTest,
) -> dict[str, dict[str, Figures]]:
    figures: dict[str, dict[str, Figures]] = {arm: {} for arm in summaries}
    tested, baseline = {}, None if control is None else summaries.get(control)
    for arm, own in summaries.items():
        for metric in metrics:
            name, summary = metric.name, own[metric.name]
            low, high = mean_interval(summary, test, share=metric.share)
            cell = Figures(value=summary.mean, low=low, high=high, n=summary.players)
            if baseline and arm != control and (gap := relative_lift(baseline[name], summary, test)):
                cell = replace(cell, lift=gap.value, lift_low=gap.low, lift_high=gap.high, p=gap.p)
            figures[arm][name] = cell
            if cell.p is not None:
                tested[arm, name] = cell.p
    for (arm, name), adjusted in zip(tested, holm(list(tested.values())), strict=True):
        figures[arm][name] = replace(figures[arm][name], p_adjusted=adjusted)
    return figures


def _faults(
    arms: tuple[ArmResult, ...], control: str | None, split: float | None, settings: ReportSettings
) -> Iterator[Caveat]:
    """What rules out a verdict."""
    names = [arm.name for arm in arms]
    if control is not None and control not in names:
        advice = f" {suggest(control, names)}" if names else ""
        yield Caveat("missing_control", f"No player is in the control, {shown(control)}.{advice}")
    elif len(arms) < 2:
        yield Caveat("too_few_arms", "There are fewer than two arms, so there is nothing to compare.")
    elif not arms[0].players and any(arm.players for arm in arms):
        yield Caveat("missing_control", f"No player is in the control, {shown(control)}.")
    if split is not None and split < settings.split_alarm:
        plan = "the planned weights" if settings.weights else "an even split"
        remedy = (
            "" if settings.weights else ", or give the planned weights with --set report.weights.ARM=WEIGHT"
        )
        yield Caveat(
            "uneven_split",
            f"The arms' sizes are too far from {plan} for chance (p = {split:.2g}). "
            f"Check the assignment and the export{remedy}.",
        )


def _about_arms(arms: tuple[ArmResult, ...]) -> Iterator[Caveat]:
    spelled: dict[str, str] = {}
    for arm in arms:
        first = spelled.setdefault(normalize("NFKC", arm.name).casefold().rstrip(" ."), arm.name)
        if first != arm.name:
            message = (
                f"{shown(first)} and {shown(arm.name)} count as two arms. If they are one, spell them alike."
            )
            yield Caveat("similar_arms", message)
        if not arm.players:
            yield Caveat("empty_arm", f"The arm {shown(arm.name)} has no players.")


def _about_outliers(values: Floats, metric: Metric, arm: str) -> Iterator[Caveat]:
    if len(values) >= 100:
        squares = (values - values.mean()) ** 2
        if 2 * squares.max() > squares.sum():
            yield Caveat(
                "outlier",
                f"One player's {metric.name} of {values[squares.argmax()]:,g} makes most of the variance "
                f"in {shown(arm)}, so its interval is rough.",
            )
