"""From a row per player to each arm's aggregates. The tests and the verdict use only these."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import polars as pl

from playwise.core.arrays import Floats, Ints
from playwise.core.errors import PlaywiseError
from playwise.experiments.caveats import Caveat
from playwise.experiments.metrics import Metric, PlayerMetrics
from playwise.sources.bad_rows import shown
from playwise.stats.ab_tests import Summary, summarise

Aggregates: TypeAlias = dict[str, dict[str, Summary]]
"""By arm, then by metric name."""

_EVERYONE = "all"
_MOST_ARMS = 100
_FEWEST_FOR_OUTLIERS = 100


def rows_by_arm(players: PlayerMetrics, weights: Mapping[str, float] | None) -> dict[str, Ints]:
    if players.arms is None:
        return {_EVERYONE: np.arange(len(next(iter(players.metrics.values())).values))}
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


def aggregate(players: PlayerMetrics, rows: Mapping[str, Ints]) -> tuple[Aggregates, list[Caveat]]:
    """Summarise every metric over each group of `rows`, and warn of outliers."""
    aggregates: Aggregates = {arm: {} for arm in rows}
    caveats: list[Caveat] = []
    for metric, column in players.metrics.items():
        values = column.values.cast(pl.Float64).to_numpy()
        denominators = (
            None if column.denominators is None else column.denominators.cast(pl.Float64).to_numpy()
        )
        for arm, members in rows.items():
            known = members[~np.isnan(values[members])]
            sample = values[known]
            aggregates[arm][metric.name] = summarise(
                sample, None if denominators is None else denominators[known]
            )
            if not metric.share and denominators is None:
                caveats += _outlier_caveats(sample, metric, arm)
    return aggregates, caveats


def _outlier_caveats(values: Floats, metric: Metric, arm: str) -> Iterator[Caveat]:
    if len(values) >= _FEWEST_FOR_OUTLIERS:
        squares = (values - values.mean()) ** 2
        if 2 * squares.max() > squares.sum():
            yield Caveat(
                "outlier",
                f"One player's {metric.name} of {values[squares.argmax()]:,g} makes most of the variance "
                f"in {shown(arm)}, so its interval is rough.",
            )
