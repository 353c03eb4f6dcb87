"""Quest health, as a section of a page."""

import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes

from playwise.reports.charts import ACCENT, BAD, MUTED, chart
from playwise.reports.page import render

_MOST_ROWS, _MOST_POINTS = 200, 500


def health_section(health: pl.DataFrame) -> Markup:
    """`health` is as `quests.health.quest_health` gives it."""
    is_mislabelled = pl.col("mislabelled").is_not_null()
    flagged = health.filter(is_mislabelled | pl.col("drives_away"))
    shown = health.head(_MOST_POINTS)
    scale = health["scale"].first()
    difficulty_chart = departure_chart = None
    if scale == "designer":
        points = shown.select("designer_difficulty", "measured_difficulty", is_mislabelled)
        difficulty_chart = _against_the_diagonal(points, "The designer's difficulty", "Measured difficulty")
    if health["last_rate"].is_not_null().any():
        points = shown.select("expected_last_rate", "last_rate", "drives_away")
        labels = "Share expected to leave after it", "Share who left after it"
        departure_chart = _against_the_diagonal(points, *labels)
    return Markup(
        render(
            "health.html",
            flagged=flagged.head(_MOST_ROWS).to_dicts(),
            flagged_count=len(flagged),
            rows=health.head(_MOST_ROWS).to_dicts(),
            count=len(health),
            scale=scale,
            difficulty_chart=difficulty_chart,
            departure_chart=departure_chart,
        )
    )


def _against_the_diagonal(points: pl.DataFrame, x_label: str, y_label: str) -> Markup:
    x, y, flagged = (column.to_numpy() for column in points.drop_nulls())

    def draw(axes: Axes) -> None:
        ends = [x.min(), x.max()] if len(x) else []
        axes.plot(ends, ends, color=MUTED, linewidth=1, linestyle="--")
        axes.plot(x[~flagged], y[~flagged], "o", color=ACCENT, markersize=3.5, alpha=0.45, markeredgewidth=0)
        axes.plot(x[flagged], y[flagged], "D", color=BAD, markersize=4.5)
        axes.set(xlabel=x_label, ylabel=y_label)

    return chart(draw, label=f"{y_label}, by quest")
