"""What one run of the coach is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from playwise.coaching.methods import DEFAULT_METHOD, method_named
from playwise.coaching.results import Goal
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.progress import Progress, silent


@dataclass(frozen=True, slots=True, kw_only=True)
class CoachOptions:
    """`playwise.coach` documents each field."""

    method: str = DEFAULT_METHOD
    goal: Literal["auto"] | Goal = "auto"
    team: str | None = None
    roster: str | Sequence[str] | None = None
    backtest: bool = False
    seed: int = 0
    progress: Progress = silent

    def __post_init__(self) -> None:
        method_named(self.method)
        goals = ("auto", *get_args(Goal))
        if self.goal not in goals:
            raise PlaywiseError(f'There is no goal "{self.goal}".', suggest(str(self.goal), goals))
        if self.team is not None and self.roster is not None:
            raise PlaywiseError("Both a team and a roster were given.", "Give --team or --roster, not both.")
