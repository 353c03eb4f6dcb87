"""The page of what `retain` learned."""

from collections.abc import Mapping
from functools import partial
from textwrap import fill
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from playwise.reports.charts import MUTED, chart, intervals, short
from playwise.reports.page import render

_MOST_EFFECTS = 10


def findings_page(findings: Mapping[str, Any], *, simulated: bool) -> str:
    return render(
        "section.html",
        title="What keeps these players",
        section=findings_section(findings),
        simulated=simulated,
    )


def findings_section(findings: Mapping[str, Any]) -> Markup:
    """`findings` is as `Recommender.findings` gives it."""
    curves = [
        (
            curve["who"],
            chart(partial(_draw_curve, curve), label=f"{curve['who']}: staying by chance of completion"),
        )
        for curve in findings["curves"]
    ]
    rows = [
        (each["what"], each["points"], each["low"], each["high"])
        for each in findings["effects"][:_MOST_EFFECTS]
    ]

    def draw_effects(axes: Axes) -> None:
        intervals(axes, rows)
        axes.set_yticks(range(len(rows)), [fill(short(what, 48), 24) for what, *_ in rows])
        axes.set_xlabel("Points")

    effects = chart(draw_effects, label="Other effects", size=(4.6, 1 + 0.45 * len(rows))) if rows else None
    return Markup(render("findings.html", findings=findings, curves=curves, effects=effects))


def _draw_curve(curve: Mapping[str, Any], axes: Axes) -> None:
    axes.axhline(0, color=MUTED, linewidth=1)
    axes.fill_between(curve["chances"], curve["low"], curve["high"], alpha=0.2, linewidth=0)
    axes.plot(curve["chances"], curve["points"])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="The quest's chance of completion", ylabel="Points of playing again")
