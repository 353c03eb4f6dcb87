"""What a metric is, and the table of metrics with a row per player that every analysis starts from."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from playwise.experiments.caveats import Caveat

RETENTION = "retention"


@dataclass(frozen=True, slots=True, kw_only=True)
class Metric:
    name: str
    label: str
    topic: str = "results"
    """A word for the page's headings. Those of `RETENTION` are drawn as curves, and the others as bars."""
    share: bool = True
    """Whether it lies between 0 and 1."""
    lower_is_better: bool = False
    day: int | None = None
    """N, for day-N retention."""
    maturity_day: int | None = None
    """A player counts only once this day of theirs has ended."""

    def shown(self, value: float | None) -> str:
        if value is None:
            return "-"
        if self.share:
            return f"{value:.2%}"
        return f"{value:,.2f}" if abs(value) >= 1 or not value else f"{value:.3g}"


@dataclass(frozen=True, slots=True, eq=False)
class MetricValues:
    """A value per player, null for one who does not count. With `denominators` it is a ratio of sums."""

    values: pl.Series
    denominators: pl.Series | None = None
    caveat: Caveat | None = None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class PlayerMetrics:
    """Every series has a row per player, in the same order."""

    arms: pl.Series | None
    """None where there is no test."""
    arm_names: tuple[str, ...]
    """Also those whose players were all left out."""
    metrics: dict[Metric, MetricValues]
    primary: str
    caveats: tuple[Caveat, ...]
    experiment_id: str | None
    cutoff: datetime | None = None
    first_days: pl.Series | None = None
