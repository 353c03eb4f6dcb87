"""The coach's result for the stored matches, worked out when it is asked for and they have changed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from playwise.coaching.pipeline import coach_stored
from playwise.coaching.results import Coaching, TeamResult
from playwise.config.settings import Settings
from playwise.core.errors import PlaywiseError
from playwise.store import matches, state
from playwise.store.database import Database, Missing

PUBLIC_LAG = timedelta(minutes=5)
"""How stale a result anonymous visitors may get, so that they cannot keep a replica busy recomputing."""


@dataclass(frozen=True, slots=True)
class CoachedLeague:
    """The coach's result for one revision of the stored matches."""

    result: Coaching | None
    note: str
    """Why there are no teams."""
    revisions: state.Revisions
    time: datetime
    drawn: dict[str, str] = field(default_factory=dict)
    """Teams' sections of a page, whose charts are slow to draw."""

    def teams(self, query: str = "") -> list[TeamResult]:
        """Those whose name, or whose player's name or id, holds `query`. The strongest come first."""
        wanted = query.strip().casefold()
        return [
            team
            for team in (self.result.teams if self.result else ())
            if any(wanted in name.casefold() for name in (team.name, *team.player_names, *team.players))
        ]

    def team(self, team_id: str) -> tuple[Coaching, TeamResult]:
        for team in self.teams():
            if self.result and team.id == team_id:
                return self.result, team
        raise Missing(
            "There is no team with that id.", "A roster is listed once it has played enough matches."
        )


class CoachingCache:
    def __init__(
        self, database: Database, settings: Settings, seed: int, clock: Callable[[], datetime]
    ) -> None:
        self._database, self._settings, self._seed, self._clock = database, settings, seed, clock
        self._league: CoachedLeague | None = None
        self._lock = threading.Lock()

    def league(self, lag: timedelta = timedelta(0)) -> CoachedLeague:
        """While one caller works out a new result, the others get the last, unless a player was erased."""
        revisions, last = self._database.read(state.revisions), self._league
        if last is not None and last.revisions.erasures == revisions.erasures:
            fresh = last.revisions.matches == revisions.matches or self._clock() - last.time < lag
            if fresh or self._lock.locked():
                return last
        with self._lock:
            if self._league is None or self._league.revisions.matches < revisions.matches:
                self._league = self._coached()
            return self._league

    def _coached(self) -> CoachedLeague:
        with self._database.snapshot() as connection:
            revisions = state.revisions(connection)
            tables, game = matches.read(connection), matches.game(connection)
        result, note = None, "There are no matches yet."
        if not tables.matches.is_empty():
            try:
                result = coach_stored(tables, game, self._settings.coach, self._seed)
                note = f"No roster has played {result.min_matches} matches together yet."
            except PlaywiseError as error:
                note = error.cause
        return CoachedLeague(result, note, revisions, self._clock())
