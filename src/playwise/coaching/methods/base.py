"""What a coaching method declares and must implement, and what the methods share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import ClassVar

from playwise.coaching.data.league import League
from playwise.coaching.results import Advice, Finding, TeamAdvice
from playwise.coaching.settings import CoachSettings
from playwise.coaching.study import Study

NOTHING_TO_ADVISE_ON = "The matches hold no weapons or style to compare."

Scored = tuple[float, Advice]


class Method(ABC):
    caveat: ClassVar[str]
    """Shown with its advice."""
    needs_adjusted_features: ClassVar[bool] = False
    """Whether players are clustered and ranked on features adjusted for mode and result, or on raw ones."""
    reviews_named_teams: ClassVar[bool] = False
    """Whether a team that is asked for by name also gets the comparisons of `self_review`."""
    uses_win_model: ClassVar[bool] = False
    """Whether the result has the win model's validation, and each team a focus."""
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


def ranked(items: Iterable[Scored], per_player: int) -> tuple[Advice, ...]:
    """Promised gains first, then by score. A player gets each feature once, and only a few."""
    kept: dict[tuple[str, str, str], Advice] = {}
    counts = Counter[str]()
    for _, item in sorted(items, key=lambda scored: (scored[1].gain is None, -scored[0])):
        key = (item.player_id, item.profile, item.feature)
        if key not in kept and counts[item.player_id] < per_player:
            kept[key] = item
            counts[item.player_id] += 1
    return tuple(kept.values())
