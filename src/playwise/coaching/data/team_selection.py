"""Finding the teams that `--team` and `--roster` name."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from playwise.coaching.data.league import League
from playwise.coaching.data.teams import Team, name_column, new_team
from playwise.core.arrays import Ints
from playwise.core.errors import PlaywiseError, nearest
from playwise.core.notes import warn
from playwise.sources.matches.game import LARGEST_TEAM, SMALLEST_TEAM
from playwise.sources.matches.tables import has, positions

Gather = Callable[[Ints], list[Team]]
"""`gather_teams` for these roster numbers."""

_SHORTEST_ID = 6
_MOST_INELIGIBLE = 5
_COMPARED = 200


def player_names(league: League, rows: Ints) -> dict[str, str]:
    """The latest name of each player in `rows` who has one."""
    if not has(league.tables.matches, "player_name"):
        return {}
    named = league.take(rows, "player_id", "player_name").drop_nulls()
    return dict(named.unique("player_id", keep="last").iter_rows())


def all_names(league: League) -> pl.DataFrame:
    """Each `player` with their id and every name that they have had, as `name`."""
    names = pl.DataFrame({"player": np.arange(len(league.player_ids)), "name": league.player_ids})
    if not has(league.tables.matches, "player_name"):
        return names
    named = league.tables.matches.select("player_id", "player_name").drop_nulls().unique(maintain_order=True)
    others = {"player": positions(named["player_id"], league.player_ids), "name": named["player_name"]}
    return pl.concat([names, pl.DataFrame(others).cast(names.schema)]).unique(maintain_order=True)


def find_teams(league: League, eligible: Sequence[Team], query: str, gather: Gather) -> list[Team]:
    """The teams that a name, a player or an id fits, the latest to play first.

    Eligible teams come before rosters with too few matches, and whole names before parts of names.
    """
    wanted = query.strip().casefold()
    players = _players_called(league, query)
    found = [
        team
        for team in eligible
        if wanted in map(str.casefold, team.names)
        or np.isin(team.players, players).any()
        or (len(wanted) >= _SHORTEST_ID and team.id.startswith(wanted))
    ]
    column = name_column(league)
    names = league.take(league.sides.starts[:-1], column)[column] if column else pl.Series(dtype=pl.String)
    if not found:
        is_called = (names.str.to_lowercase() == query.strip().lower()).fill_null(False).to_numpy()
        sides = np.union1d(
            np.flatnonzero(is_called), league.side_of(np.flatnonzero(np.isin(league.player, players)))
        )
        rosters = np.unique(league.sides.roster[sides[league.sides.full[sides]]])
        found = gather(rosters[np.argsort(-league.roster_matches[rosters], kind="stable")[:_MOST_INELIGIBLE]])
    if not found and len(wanted) > 2:
        found = [team for team in eligible if any(wanted in name.casefold() for name in team.names)]
    if not found:
        ids = [id for team in eligible for id in team.player_ids] or league.player_ids.to_list()
        rows = np.flatnonzero(np.isin(league.player, positions(pl.Series(ids), league.player_ids)))
        known = [*names.drop_nulls().unique().sort(), *ids, *player_names(league, rows).values()]
        close = nearest(query, known, 5)
        raise PlaywiseError(
            f'No team is called "{query}" or has a player of that name.',
            f"The nearest names are: {', '.join(close)}." if close else "Leave out --team to list the teams.",
        )
    return sorted(found, key=lambda team: -team.sides[-1])


def find_line_up(league: League, roster: str | Sequence[str], gather: Gather) -> Team:
    """The team of these players, by id or by name. It need not have played, nor need all of them."""
    given = roster.split(",") if isinstance(roster, str) else map(str, roster)
    codes: dict[str, int] = {}
    unknown = []
    for member in filter(None, map(str.strip, given)):
        fits = _players_called(league, member)
        if len(fits) > 1:
            ids = ", ".join(league.player_ids.gather(fits))
            raise PlaywiseError(f'Several players are called "{member}".', f"Give one of their ids: {ids}.")
        id = league.player_ids[int(fits[0])] if len(fits) else member
        if id in codes:
            raise PlaywiseError(f'The roster names "{id}" twice.', "Give each player once.")
        codes[id] = int(fits[0]) if len(fits) else -1
        if not len(fits):
            names = player_names(league, np.arange(len(league.source))).values()
            close = nearest(member, [*league.player_ids, *names], 3)
            unknown.append(f'"{member}"' + (f" (nearest: {', '.join(close)})" if close else ""))
    if not SMALLEST_TEAM <= len(codes) <= LARGEST_TEAM:
        raise PlaywiseError(
            f"A roster has {SMALLEST_TEAM} to {LARGEST_TEAM} players, not {len(codes)}.",
            "Separate the players with commas: --roster ID,ID,ID,ID.",
        )
    if len(unknown) == len(codes):
        raise PlaywiseError(f"None of the roster is in the matches: {', '.join(unknown)}.", "Check the ids.")
    for player in unknown:
        warn(f"No match has the player {player}, who is taken to be new.")
    ordered = sorted(codes)
    players = np.array([codes[id] for id in ordered])
    number = league.roster_of(players)
    played = [] if number is None else gather(np.array([number]))
    return played[0] if played else new_team(ordered, players)


def find_player(league: League, query: str) -> int:
    """One player, by id or by name."""
    fits = _players_called(league, query)
    if len(fits) > 1:
        ids = ", ".join(league.player_ids.gather(fits[:20]))
        raise PlaywiseError(f'Several players are called "{query}".', f"Give one of their ids: {ids}.")
    if not len(fits):
        close = nearest_names(query, all_names(league)["name"])
        remedy = f"The nearest names are: {', '.join(close)}." if close else "Give a player's id or name."
        raise PlaywiseError(f'No match has the player "{query}".', remedy)
    return int(fits[0])


def nearest_names(name: str, known: pl.Series) -> list[str]:
    """Among many names, only those that start or end most like it are compared."""
    candidates = known.to_list()
    if len(known) > 10 * _COMPARED:
        candidates = []
        folded = known.str.to_lowercase()
        for keys, wanted in (folded, name.lower()), (folded.str.reverse(), name.lower()[::-1]):
            place = int((keys < wanted).sum())
            around = keys.arg_sort().slice(max(place - _COMPARED // 2, 0), _COMPARED)
            candidates += known.gather(around).to_list()
    return nearest(name, candidates, 3)


def _players_called(league: League, query: str) -> Ints:
    """The player with this id, or else those whose id or name it is in any letter case.

    A name such as Some Name#0123 also answers without the zeros of its code, and without its code.
    """
    if (printable := query.encode(errors="replace").decode()) != query:
        raise PlaywiseError(f'"{printable}" is not valid Unicode.', "Write the name or the id in UTF-8.")
    exact = np.flatnonzero((league.player_ids == query).to_numpy())
    if len(exact):
        return exact
    wanted, frame = query.strip().lower(), league.tables.matches
    fits = league.player_ids.str.to_lowercase() == wanted
    if has(frame, "player_name"):
        names = frame["player_name"].str.to_lowercase()
        called = names == wanted
        if not called.any() and not fits.any():
            called = names.str.replace(r"#0+([0-9]+)$", "#$1") == wanted
            called |= names.str.replace(r"#[0-9]+$", "") == wanted
        fits |= league.player_ids.is_in(frame["player_id"].filter(called).unique().to_list())
    return np.flatnonzero(fits.to_numpy())
