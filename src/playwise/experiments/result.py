"""What `report` returns."""

from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import Any, Literal, TypeAlias

from playwise.experiments.caveats import Caveat, counted
from playwise.experiments.metrics import Metric
from playwise.experiments.settings import ReportSettings

SIMULATED = "simulated-"
"""How the ids of simulated experiments begin, so that any later report on their logs says so too."""

VerdictStatus: TypeAlias = Literal["better", "worse", "unknown", "withheld"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """One metric in one arm. `n` is the players who count for it, and the lift is against the control."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None
    p: float | None = None
    p_adjusted: float | None = None


@dataclass(frozen=True, slots=True)
class ArmResult:
    name: str
    players: int
    metrics: dict[str, Figures]


@dataclass(frozen=True, slots=True)
class Verdict:
    status: VerdictStatus
    text: str
    winner: str | None = None
    more_players: int | None = None
    """Over all arms, for the undecided arm that looks best."""
    arms: dict[str, VerdictStatus] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Cohort:
    """The players whose clock started in one day, week or month."""

    start: date
    arm: str | None
    """None for all arms together."""
    players: int
    rates: tuple[float | None, ...]
    eligible: tuple[int, ...]


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Report:
    """The result of `playwise.report`. Programs should read it through `to_dict`."""

    experiment_id: str | None
    control: str | None
    cutoff: datetime | None
    metrics: tuple[Metric, ...]
    primary: Metric
    arms: tuple[ArmResult, ...]
    split_p: float | None
    verdict: Verdict | None
    """None where there is no test."""
    caveats: tuple[Caveat, ...]
    cohorts: tuple[Cohort, ...]
    cohort_span: str
    fixed_horizon: bool
    settings: ReportSettings

    def __repr__(self) -> str:
        return f"<Report on {counted(sum(arm.players for arm in self.arms), 'player')}; see to_dict()>"

    @property
    def simulated(self) -> bool:
        return (self.experiment_id or "").startswith(SIMULATED)

    def to_dict(self) -> dict[str, Any]:
        """What `playwise report --format json` prints."""
        verdict = self.verdict
        return {
            "control": self.control,
            "cutoff": self.cutoff and self.cutoff.isoformat().replace("+00:00", "Z"),
            "primary_metric": self.primary.name,
            "verdict": verdict and verdict.text,
            "status": verdict and verdict.status,
            "winner": verdict and verdict.winner,
            "more_players": verdict and verdict.more_players,
            "split_p": self.split_p,
            "experiment_id": self.experiment_id,
            "simulated": self.simulated,
            "fixed_horizon": self.fixed_horizon,
            "alpha": self.settings.alpha,
            "warnings": [caveat.to_dict() for caveat in self.caveats],
            "arms": [asdict(arm) | {"status": verdict and verdict.arms.get(arm.name)} for arm in self.arms],
        }
