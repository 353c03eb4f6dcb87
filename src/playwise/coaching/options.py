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
    player: str | None = None
    backtest: bool = False
    seed: int = 0
    progress: Progress = silent

    def __post_init__(self) -> None:
        method = method_named(self.method)
        goals = ("auto", *get_args(Goal))
        if self.goal not in goals:
            raise PlaywiseError(f'There is no goal "{self.goal}".', suggest(str(self.goal), goals))
        if self.team is not None and self.roster is not None:
            raise PlaywiseError("Both a team and a roster were given.", "Give --team or --roster, not both.")
        if self.player is not None and (self.team is not None or self.roster is not None):
            raise PlaywiseError(
                "Both a player and a team were given.", "Give --player alone, or --team for a player's team."
            )
        if self.player is not None and not method.uses_win_model:
            raise PlaywiseError(f'The method "{self.method}" coaches only teams.', "Leave out --method.")
