"""Retention by when players started."""

import polars as pl

from playwise.experiments.metrics import PlayerMetrics
from playwise.experiments.result import Cohort

_MOST_ROWS = 31
_SPANS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


def cohorts(players: PlayerMetrics) -> tuple[tuple[Cohort, ...], str]:
    """For all arms together and then for each; and the shortest span that keeps a table readable."""
    if players.first_days is None or not any(metric.day for metric in players.metrics):
        return (), "day"
    first_days = players.first_days.drop_nulls().unique()
    span = next(
        (name for name, step in _SPANS.items() if first_days.dt.truncate(step).n_unique() <= _MOST_ROWS),
        "year",
    )
    days = {metric.name: column.values for metric, column in players.metrics.items() if metric.day}
    frame = pl.DataFrame(days).with_columns(start=players.first_days.dt.truncate(_SPANS[span]))
    found = []
    together = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    for arms in [together] if players.arms is None else [together, players.arms]:
        groups = (
            frame.with_columns(arm=arms)
            .drop_nulls("start")
            .group_by("start", "arm")
            .agg(pl.len(), pl.col(*days).mean(), pl.col(*days).count().name.suffix(" eligible"))
            .sort("arm", "start")
        )
        found += [
            Cohort(start, arm, size, tuple(cells[: len(days)]), tuple(cells[len(days) :]))
            for start, arm, size, *cells in groups.iter_rows()
        ]
    return tuple(found), span
