"""The page of `playwise report`: retention curves, lifts, and bars for the other metrics."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, PercentFormatter

from playwise.experiments.metrics import RETENTION, Metric
from playwise.experiments.result import ArmResult, Figures, Report, VerdictStatus
from playwise.experiments.verdict import status_of
from playwise.reports.charts import ACCENT, BAD, GOOD, INK, MUTED, bars, chart, name_rows, short
from playwise.reports.page import render

_COLOURS = {"better": GOOD, "worse": BAD}


def retention_page(report: Report) -> str:
    control = next((arm for arm in report.arms if arm.name == report.control), None)
    others = [arm for arm in report.arms if arm is not control]
    days = [metric for metric in report.metrics if metric.day]
    retention = [metric for metric in report.metrics if metric.topic == RETENTION]
    rest = [metric for metric in report.metrics if metric.topic != RETENTION] if report.verdict else []

    def status(arm: ArmResult, metric: Metric) -> VerdictStatus:
        if control is None or report.verdict is None or report.verdict.status == "withheld":
            return "unknown"
        return status_of(arm, control, metric, report.settings.alpha)

    def lifts(rows: Sequence[tuple[str, ArmResult, Metric]], what: str) -> Markup | None:
        cells = [(label, arm.metrics[metric.name], status(arm, metric)) for label, arm, metric in rows]
        return _lift_chart(cells, what) if any(figures.lift is not None for _, figures, _ in cells) else None

    panels = [
        {
            "arm": arm,
            "curves": _curves([control, arm] if control and arm is not control else [arm], days),
            "lifts": lifts([(metric.label, arm, metric) for metric in report.metrics], f"Lift of {arm.name}"),
        }
        for arm in others or report.arms
    ]
    primary = [(arm.name, arm, report.primary) for arm in others] if len(others) > 1 else []
    return render(
        "retention.html",
        report=report,
        simulated=report.simulated,
        days=days,
        retention=retention,
        topics=list(dict.fromkeys(metric.topic for metric in rest)),
        status=status,
        overview=lifts(primary, f"Lift in {report.primary.name}"),
        panels=[panel for panel in panels if panel["curves"] or panel["lifts"]],
        bars=[(metric, picture) for metric in rest if (picture := _arm_bars(report, metric))],
        highest=max((rate or 0 for cohort in report.cohorts for rate in cohort.rates), default=0) or 1,
    )


def _curves(arms: Sequence[ArmResult], days: Sequence[Metric]) -> Markup | None:
    if all(arm.metrics[day.name].value is None for arm in arms for day in days):
        return None

    def draw(axes: Axes) -> None:
        x, lines = [day.day or 0 for day in days], []
        for arm, colour in zip(arms, (MUTED, ACCENT)[-len(arms) :], strict=True):
            cells = [arm.metrics[day.name] for day in days]
            value, low, high = np.array([(cell.value, cell.low, cell.high) for cell in cells], float).T
            axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
            if np.isfinite(value).sum() == 1:  # A band one day wide has no area.
                axes.vlines(x, low, high, color=colour, alpha=0.3, linewidth=6)
            lines += axes.plot(x, value, color=colour, marker="o", markersize=3.5)
        if len(arms) > 1:
            axes.legend(lines, [short(arm.name) for arm in arms])
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(FixedLocator(x, nbins=10))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="Day", ylabel="Players who came back")

    return chart(draw, label=f"Retention by day: {', '.join(arm.name for arm in arms)}")


def _lift_chart(rows: Sequence[tuple[str, Figures, VerdictStatus]], what: str) -> Markup:
    def draw(axes: Axes) -> None:
        # On the scale of the test, where halving and doubling are equally far from no change.
        axes.axvline(0, color=INK, linewidth=0.8)
        for place, (_, cell, status) in enumerate(rows):
            with np.errstate(divide="ignore"):
                value, low, high = np.log1p(np.array([cell.lift, cell.lift_low, cell.lift_high], float))
            colour = _COLOURS.get(status, MUTED)
            axes.plot([low, high], [place, place], color=colour, linewidth=1.6)
            axes.plot(value, place, "o", color=colour, markersize=5)
        axes.set_xticks(np.log1p(_round_lifts(*axes.get_xlim())))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: f"{100 * np.expm1(x):+,.7g}%" if x else "0")
        )
        name_rows(axes, [label for label, _, _ in rows])
        axes.set_xlabel("Lift against the control")

    return chart(draw, label=what, size=(4.6, _height(len(rows))))


def _round_lifts(low: float, high: float) -> list[float]:
    """Round percentages that lie about evenly between two logarithms."""
    if high - low < 1:
        ticks = set(np.round(MaxNLocator(5, steps=[1, 2, 5]).tick_values(*np.expm1([low, high])), 12))
    else:
        step = (high - low) / 4.5
        places = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
        ticks = {float(f"{lift:.1g}") for lift in np.expm1(places)}
    return sorted(tick for tick in ticks if tick > -1 and low <= np.log1p(tick) <= high)


def _arm_bars(report: Report, metric: Metric) -> Markup | None:
    if not any(arm.metrics[metric.name].value for arm in report.arms):
        return None

    def draw(axes: Axes) -> None:
        cells = [(arm.name, arm.metrics[metric.name]) for arm in report.arms]
        bars(axes, [(name, cell.value, cell.low, cell.high) for name, cell in cells], report.control)
        axes.locator_params(axis="x", nbins=4)
        if metric.share:
            axes.xaxis.set_major_formatter(PercentFormatter(1))

    return chart(draw, label=f"{metric.label}, by arm", size=(3.5, _height(len(report.arms))))


def _height(rows: int) -> float:
    return 0.8 + 0.2 * rows
