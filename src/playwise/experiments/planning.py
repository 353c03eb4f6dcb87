"""How many players a test needs, before it starts."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from playwise.core.errors import PlaywiseError
from playwise.experiments.settings import ReportSettings
from playwise.stats.ab_tests import SequentialTest


@dataclass(frozen=True, slots=True)
class SampleSize:
    players_per_arm: int
    players: int
    days: int | None
    """Until they have all joined. None without an inflow."""


@dataclass(frozen=True, slots=True)
class Plan:
    """The result of `playwise.plan`. Programs should read it through `to_dict`."""

    baseline: float
    lift: float
    target: float
    alpha: float
    power: float
    arms: int
    comparisons: int
    inflow: float | None
    fixed_horizon: SampleSize
    daily_looks: SampleSize

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def plan_test(
    baseline: float,
    lift: float,
    settings: ReportSettings,
    *,
    inflow: float | None,
    arms: int,
    metrics: int,
    power: float,
) -> Plan:
    target = baseline * (1 + lift)
    _require(
        0 < baseline < 1, f"The baseline {baseline:g} is not a rate between 0 and 1.", "Write 8% as 0.08."
    )
    _require(
        abs(lift) >= 1e-6,
        f"A lift of {lift:g} cannot be found.",
        "Give the smallest that matters, such as 0.1.",
    )
    _require(
        0 < target < 1,
        f"A lift of {lift:g} would take the rate from {baseline:g} to {target:g}.",
        "The lift is a share of the baseline: write +10% as 0.1.",
    )
    _require(min(baseline, target) >= 1e-9, "The rate is too small to plan for.", "Use a commoner event.")
    _require(0.5 <= power < 1, f"The power {power:g} is not from 0.5 to below 1.", "Write 80% as 0.8.")
    _require(2 <= arms <= 1000, f"A test cannot have {arms} arms.", "Give 2 to 1,000, the control included.")
    _require(1 <= metrics <= 1000, f"A test cannot have {metrics} metrics.", "Give 1 to 1,000.")
    _require(
        inflow is None or 1e-3 <= inflow < math.inf,
        f"An inflow of {inflow} would never fill the arms.",
        "Give the players who join the test each day.",
    )
    comparisons = (arms - 1) * metrics
    # The delta-method variance of the log ratio of two rates, times the players in both arms.
    variance = 2 * sum((1 - rate) / rate for rate in (baseline, target))

    def size(planned_players: int | None) -> SampleSize:
        test = SequentialTest(settings.alpha, planned_players)
        each = math.ceil(test.players_needed(math.log1p(lift), variance, power, comparisons) / 2)
        return SampleSize(each, each * arms, None if inflow is None else math.ceil(each * arms / inflow))

    once, daily = size(None), size(settings.planned_players)
    return Plan(baseline, lift, target, settings.alpha, power, arms, comparisons, inflow, once, daily)


def _require(holds: bool, cause: str, remedy: str) -> None:
    if not holds:
        raise PlaywiseError(cause, remedy)
