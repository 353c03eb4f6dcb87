"""From the players' metrics to a report: each arm's figures, its lifts, the split check and the verdict."""

from dataclasses import replace

from playwise.core.errors import PlaywiseError, suggest
from playwise.experiments.aggregates import Aggregates, aggregate, rows_by_arm
from playwise.experiments.caveats import Caveat, arm_caveats, blocking_caveats
from playwise.experiments.cohorts import cohorts
from playwise.experiments.metrics import Metric, PlayerMetrics
from playwise.experiments.result import ArmResult, Figures, Report
from playwise.experiments.settings import ReportSettings
from playwise.experiments.verdict import ArmComparison, judge, withheld
from playwise.sources.bad_rows import shown
from playwise.sources.tables.fields import find_column, words
from playwise.stats.ab_tests import SequentialTest, holm, mean_interval, relative_lift, sample_ratio_p

_CONTROL_WORDS = {"control", "ctrl", "baseline", "holdout", "passthrough"}


def compare(
    players: PlayerMetrics, control: str | None, settings: ReportSettings, *, fixed_horizon: bool
) -> Report:
    test = SequentialTest(settings.alpha, None if fixed_horizon else settings.planned_players)
    metrics, primary = _configured_metrics(players, settings)
    own_caveats = dict.fromkeys(column.caveat for column in players.metrics.values())
    caveats = [*players.caveats, *filter(None, own_caveats)]
    rows = rows_by_arm(players, settings.weights)
    if players.arms is None:
        control = None
        if settings.weights:
            caveats.append(Caveat("no_arms", "The data has no arms, so report.weights is not used."))
    elif control is None and rows:
        control, is_certain = likely_control(list(rows))
        if not is_certain and len(rows) > 1:
            message = f"No control was named, so {shown(control)} is taken for it. Choose with --control ARM."
            caveats.append(Caveat("control_assumed", message))
    rows = dict(sorted(rows.items(), key=lambda item: item[0] != control))
    sizes = {arm: len(members) for arm, members in rows.items()}

    aggregates, outliers = aggregate(players, rows)
    caveats += outliers
    figures = _figures(aggregates, metrics, control, test)
    arms = tuple(ArmResult(arm, size, figures[arm]) for arm, size in sizes.items())

    split_p, verdict = None, None
    if players.arms is not None:
        split_p = sample_ratio_p([*sizes.values()], [(settings.weights or {}).get(arm, 1) for arm in sizes])
        blocking = list(blocking_caveats(sizes, control, split_p, settings))
        caveats += [*arm_caveats(sizes), *blocking]
        comparison = ArmComparison(arms, aggregates, metrics, primary, test, settings.lift_worth_finding)
        verdict = withheld(blocking) if blocking else judge(comparison)
    by_cohort, cohort_span = cohorts(players)
    return Report(
        experiment_id=players.experiment_id,
        control=control,
        cutoff=players.cutoff,
        metrics=metrics,
        primary=primary,
        arms=arms,
        split_p=split_p,
        verdict=verdict,
        caveats=tuple(caveats),
        cohorts=by_cohort,
        cohort_span=cohort_span,
        fixed_horizon=fixed_horizon,
        settings=settings,
    )


def likely_control(names: list[str]) -> tuple[str, bool]:
    """The arm to take for the control where none is named, and whether its name leaves no doubt."""
    likely = [name for name in names if _CONTROL_WORDS.intersection(words(name))]
    if likely:
        return likely[0], len(likely) == 1
    return "random" if "random" in names else names[0], False


def _configured_metrics(
    players: PlayerMetrics, settings: ReportSettings
) -> tuple[tuple[Metric, ...], Metric]:
    """The metrics with the directions that the settings give them, and the primary one."""
    metrics = {metric.name: metric for metric in players.metrics}

    def named(key: str, name: str) -> Metric:
        if (found := find_column(name, list(metrics))) is None:
            raise PlaywiseError(f"report.{key}: there is no metric {shown(name)}.", suggest(name, metrics))
        return metrics[found]

    for name in settings.lower_is_better:
        metric = named("lower_is_better", name)
        metrics[metric.name] = replace(metric, lower_is_better=True)
    return tuple(metrics.values()), named("primary_metric", settings.primary_metric or players.primary)


def _figures(
    aggregates: Aggregates, metrics: tuple[Metric, ...], control: str | None, test: SequentialTest
) -> dict[str, dict[str, Figures]]:
    """By arm and metric. All lifts against the control are one family for Holm's correction."""
    figures: dict[str, dict[str, Figures]] = {arm: {} for arm in aggregates}
    baseline = None if control is None else aggregates.get(control)
    p_values = {}
    for arm, summaries in aggregates.items():
        for metric in metrics:
            name, summary = metric.name, summaries[metric.name]
            low, high = mean_interval(summary, test, share=metric.share)
            cell = Figures(value=summary.mean, low=low, high=high, n=summary.players)
            if baseline and arm != control and (lift := relative_lift(baseline[name], summary, test)):
                cell = replace(cell, lift=lift.value, lift_low=lift.low, lift_high=lift.high, p=lift.p)
            figures[arm][name] = cell
            if cell.p is not None:
                p_values[arm, name] = cell.p
    for (arm, name), adjusted in zip(p_values, holm(list(p_values.values())), strict=True):
        figures[arm][name] = replace(figures[arm][name], p_adjusted=adjusted)
    return figures
