"""What a coaching method declares and must implement."""

from abc import ABC, abstractmethod
from typing import ClassVar

from playwise.coaching.data.league import League
from playwise.coaching.results import Finding, TeamAdvice
from playwise.coaching.settings import CoachSettings
from playwise.coaching.study import Study


class Method(ABC):
    caveat: ClassVar[str]
    """Shown with its advice."""
    needs_adjusted_features: ClassVar[bool] = False
    """Whether players are clustered and ranked on features adjusted for mode and result, or on raw ones."""
    reviews_named_teams: ClassVar[bool] = False
    """Whether a team that is asked for by name also gets the comparisons of `self_review`."""
    advises_in_tables: ClassVar[bool] = False
    """Whether its advice is shown as tables by player, or as a ranked list."""

    def __init__(self, study: Study) -> None:
        self._study = study

    @staticmethod  # noqa: B027
    def check_league(league: League, settings: CoachSettings) -> None:
        """Raise a `PlaywiseError` if the league lacks what the method needs."""

    @abstractmethod
    def advise(self, team: int) -> TeamAdvice | None:
        """For a team by its index in the study. None leaves the team to `self_review`."""

    def findings(self) -> tuple[Finding, ...]:
        """What it found across the league while advising."""
        return ()
