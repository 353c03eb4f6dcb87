"""The rosters in a team's or a player's past, with their names and dates."""

from collections.abc import Sequence

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.data.team_selection import player_names
from playwise.coaching.data.teams import Team, name_column, team_id
from playwise.coaching.results import Roster
from playwise.core.arrays import Ints, spans
from playwise.sources.matches.tables import has

_MOST_LISTED = 12


class RosterBook:
    """Describes the rosters of some sides, whose names and dates it reads once."""

    def __init__(self, league: League, sides: Ints) -> None:
        self._league, self._sides = league, np.unique(sides)
        firsts, unknown = league.sides.starts[self._sides], np.full(len(self._sides), None)
        column = name_column(league)
        self._names = league.take(firsts, column).to_series().to_numpy() if column else unknown
        self._days = unknown
        if has(league.tables.matches, "time"):
            self._days = league.take(firsts, "time").to_series().dt.strftime("%Y-%m-%d").to_numpy()
        self._player_names = player_names(league, spans(league.sides.starts, self._sides)[0])

    def lineage(self, team: Team, rows: Sequence[Ints]) -> Ints:
        """The sides that are this team across substitutions, from its players' `rows`.

        Such a side has most of its players, or one of them and a name that the team has had.
        """
        league = self._league
        sides, shared = np.unique(league.side_of(np.concatenate(rows)), return_counts=True)
        is_namesake = np.array([name in team.names for name in self._names[self._place(sides)]], dtype=bool)
        has_most = 2 * shared > np.maximum(league.sides.size[sides], len(team.players))
        return sides[(has_most | is_namesake) & league.sides.full[sides]]

    def names(self, sides: Ints) -> tuple[str, ...]:
        """The latest first."""
        return tuple(dict.fromkeys(filter(None, self._names[self._place(sides)][::-1])))

    def rosters(self, sides: Ints, keep: int | None = None) -> tuple[Roster, ...]:
        """The latest few to play among these sides, and the roster `keep` in any case."""
        roster = self._league.sides.roster[sides]
        latest = list(dict.fromkeys(roster[::-1].tolist()))
        listed = [number for place, number in enumerate(latest) if place < _MOST_LISTED or number == keep]
        return tuple(self._described(sides[roster == number]) for number in listed)

    def _described(self, sides: Ints) -> Roster:
        league = self._league
        ids = tuple(league.player_ids[int(player)] for player in league.members(sides[0]))
        days = list(filter(None, self._days[self._place(sides)]))
        return Roster(
            id=team_id(ids),
            names=self.names(sides),
            players=ids,
            player_names=tuple(self._player_names.get(id, id) for id in ids),
            first_played=days[0] if days else None,
            last_played=days[-1] if days else None,
            matches=len(sides),
            wins=int(league.sides.won[sides].sum()),
        )

    def _place(self, sides: Ints) -> Ints:
        return np.searchsorted(self._sides, sides)
