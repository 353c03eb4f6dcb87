"""Charts of changes against the control: several side by side, or one over time."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, date2num
from matplotlib.ticker import FuncFormatter, MaxNLocator

from playwise.experiments.metrics import Metric
from playwise.experiments.result import Change, Look
from playwise.reports.charts import ACCENT, BAD, GOOD, INK, MUTED, chart, name_rows

_COLOURS = {"good": GOOD, "bad": BAD}


def tone(change: Change, metric: Metric) -> str:
    """The CSS class for a change. Nothing is coloured unless the metric's direction is known."""
    return "" if metric.direction_assumed else {"better": "good", "worse": "bad"}.get(change.status, "")


def lift_chart(rows: Sequence[tuple[str, Change, Metric]], what: str) -> Markup | None:
    if all(change.lift is None or change.lift <= -1 for _, change, _ in rows):
        return None

    def draw(axes: Axes) -> None:
        # On a log scale, where halving and doubling are equally far from no change.
        axes.axvline(0, color=INK, linewidth=0.8)
        for place, (_, change, metric) in enumerate(rows):
            colour = _COLOURS.get(tone(change, metric), MUTED)
            if change.lift is not None and change.lift > -1:
                bounds = np.array([change.lift_low, change.lift_high], float).clip(-0.999999)
                axes.plot(np.log1p(bounds), [place, place], color=colour, linewidth=1.6)
                axes.plot(np.log1p(change.lift), place, "o", color=colour, markersize=5)
            elif change.difference:  # To or from zero, which this scale has no place for.
                text = f"by {metric.shown_difference(change.difference)}{' points' if metric.share else ''}"
                axes.text(0.02, place, text, color=colour, va="center", transform=axes.get_yaxis_transform())
        axes.set_xticks(np.log1p(_round_lifts(*axes.get_xlim())))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _percent(float(np.expm1(x)))))
        name_rows(axes, [label for label, _, _ in rows])
        axes.set_xlabel("Lift against the control")

    return chart(draw, label=what, size=(4.6, 0.8 + 0.2 * len(rows)))


def trend_chart(looks: Sequence[Look], arm: str, metric: Metric) -> Markup | None:
    """The lift with its interval at each day's end, or the difference where the last day has no lift."""
    known = [(look.date, look.arms[arm]) for look in looks if look.arms[arm].difference_low is not None]
    if len(known) < 2:
        return None
    has_lift = known[-1][1].lift_low is not None
    rows = [
        (own.lift, own.lift_low, own.lift_high)
        if has_lift
        else (own.difference, own.difference_low, own.difference_high)
        for _, own in known
    ]

    def draw(axes: Axes) -> None:
        days, (value, low, high) = date2num([date for date, _ in known]), np.array(rows, float).T
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.fill_between(days, low, high, color=ACCENT, alpha=0.16, linewidth=0)
        axes.plot(days, value, color=ACCENT, marker="o", markersize=2.5)
        # The first intervals are so wide that they would flatten the rest.
        margin = high[-1] - low[-1]
        bottom = max(np.nanmin([0, *low]), min(low[-1], 0) - margin)
        top = min(np.nanmax([0, *high]), max(high[-1], 0) + margin)
        axes.set_ylim(bottom - margin / 20, top + margin / 20)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
        if has_lift:
            axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: _percent(y)))
        axes.set_ylabel("Lift so far" if has_lift else "Difference so far")

    return chart(draw, label=f"Over time: {arm}")


def _percent(lift: float) -> str:
    return f"{100 * lift:+,.7g}%" if abs(lift) > 1e-12 else "0"


def _round_lifts(low: float, high: float) -> list[float]:
    """Round percentages that lie about evenly between two logarithms."""
    if high - low < 1:
        ticks = set(np.round(MaxNLocator(5, steps=[1, 2, 5]).tick_values(*np.expm1([low, high])), 12))
    else:
        step = (high - low) / 4.5
        places = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
        ticks = {float(f"{lift:.1g}") for lift in np.expm1(places)}
    return sorted(tick for tick in ticks if tick > -1 and low <= np.log1p(tick) <= high)
