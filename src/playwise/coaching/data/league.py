"""Grouping rows into sides and rosters (the paper's step 1), and counting irregular ones.

A side is the players of one team in one match. A roster is an exact set of players, over all its matches.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from playwise.coaching.data.filters import passing_rows, without_unrecorded
from playwise.coaching.settings import CoachSettings
from playwise.core.arrays import Ints, Mask
from playwise.core.errors import PlaywiseError
from playwise.sources.matches.fields import named_columns
from playwise.sources.matches.game import LARGEST_TEAM, SMALLEST_TEAM, GameSpec
from playwise.sources.matches.tables import MatchTables, encode, has

_USUAL_SIZE = 0.1
"""Evenly matched sides of another size are a format of their own from this share of a mode's sides."""


@dataclass(frozen=True, slots=True)
class Sides:
    """An entry per side of a match, oldest first. Side i has the rows starts[i] to starts[i + 1]."""

    starts: Ints
    size: Ints
    match: Ints
    roster: Ints
    mode: Ints
    won: Mask
    decided: Mask
    full: Mask
    """Neither short nor oversized. Only such a side is a team."""


@dataclass(frozen=True, slots=True)
class League:
    """Rows are in order of match, side and player; `source` says where each is in `tables.matches`."""

    tables: MatchTables
    source: Ints
    player: Ints
    player_ids: pl.Series
    sides: Sides
    modes: list[str | None]
    roster_matches: Ints
    matches_read: int
    counts: dict[str, int]

    def take(self, rows: Ints, *columns: str) -> pl.DataFrame:
        frame = self.tables.matches
        taken = pl.DataFrame([frame[name].gather(self.source[rows]) for name in columns or frame.columns])
        return taken.cast({pl.Categorical: pl.String, pl.Float32: pl.Float64})

    def side_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.sides.starts, rows, side="right") - 1

    def roster_of(self, players: Ints) -> int | None:
        """The roster of exactly these players, if they have played together."""
        for side in np.unique(self.side_of(np.flatnonzero(self.player == players.max()))):
            if np.array_equal(self.members(side), np.sort(players)):
                return int(self.sides.roster[side])
        return None

    def members(self, side: int) -> Ints:
        return self.player[self.sides.starts[side] : self.sides.starts[side + 1]]


def build_league(tables: MatchTables, game: GameSpec, settings: CoachSettings) -> League:
    frame = without_unrecorded(tables.matches, game)
    if frame.is_empty():
        raise PlaywiseError(
            "There are no matches to coach from.", "Give a table with a row per player and match."
        )
    counts = Counter(tables.counts)
    player, player_ids = encode(frame["player_id"])
    match = _match_order(frame)
    matches_read = int(match.max()) + 1

    passing = passing_rows(frame, game, settings)
    source: Ints = np.arange(frame.height, dtype=np.int32)
    if passing is not None:
        source = np.flatnonzero(passing.to_numpy())
    counts["rows filtered out"] = frame.height - len(source)
    first = pl.Series(match[source].astype(np.int64) * len(player_ids) + player[source]).is_first_distinct()
    counts["duplicate rows"] += len(source) - int(first.sum())
    source = source[first.to_numpy()]

    # Sort the rows by match, side and player, and find where each side starts.
    team, team_labels = encode(frame["team"])
    side_key = match[source].astype(np.int64) * (len(team_labels) + 1) + team[source]
    order = np.argsort(side_key, kind="stable")
    side = np.cumsum(np.diff(side_key[order], prepend=-2) > 0)
    source = source[order]
    source = source[np.argsort(side * len(player_ids) + player[source], kind="stable")]
    starts = np.flatnonzero(np.diff(side, prepend=0, append=0))
    del side, side_key, order

    sides, modes = _sides(frame, source, starts, match, player[source], game, counts)
    for column in ("kills", "deaths"):
        if has(frame, column):
            counts[f"rows with zero {column}"] = int((frame[column] == 0).gather(source).sum())
    for column in dict.fromkeys(("time", "mode", "map", "weapon", *named_columns(game))):
        if column != "class" and has(frame, column) and frame[column].has_nulls():
            counts[f"rows with unknown {column}"] = int(frame[column].is_null().gather(source).sum())
    if has(frame, "class"):
        counts["rows with a blank class"] = int(frame["class"].is_null().gather(source).sum())
    return League(
        tables=MatchTables(frame, tables.weapon_kills, tables.weapons),
        source=source,
        player=player[source],
        player_ids=player_ids,
        sides=sides,
        modes=modes,
        roster_matches=np.bincount(sides.roster[sides.full], minlength=int(sides.roster.max()) + 1),
        matches_read=matches_read,
        counts={reason: count for reason, count in counts.items() if count},
    )


def _match_order(frame: pl.DataFrame) -> Ints:
    """Each row's match, numbered by time and then by first appearance. Untimed matches come first."""
    # An export keeps a match's rows together, so runs are far fewer to look up than rows.
    ids = frame["match_id"]
    firsts = np.flatnonzero(ids.ne_missing(ids.shift(1)).to_numpy())
    times = np.zeros(len(firsts), dtype=np.int64)
    if has(frame, "time"):
        times = np.maximum.reduceat(
            frame["time"].to_physical().cast(pl.Int64).fill_null(-(2**63)).to_numpy(), firsts
        )
    runs = pl.DataFrame({"match": ids.gather(firsts), "row": firsts, "time": times})
    first, latest = runs.select(pl.min("row").over("match"), pl.max("time").over("match")).to_numpy().T
    order, number = np.lexsort((first, latest)), np.empty(len(firsts), dtype=np.int32)
    number[order] = np.cumsum(np.diff(first[order], prepend=-1) != 0) - 1
    return np.repeat(number, np.diff(firsts, append=frame.height))


def _sides(
    frame: pl.DataFrame,
    source: Ints,
    starts: Ints,
    match: Ints,
    player: Ints,
    game: GameSpec,
    counts: Counter[str],
) -> tuple[Sides, list[str | None]]:
    firsts, size = starts[:-1], np.diff(starts)
    match = np.cumsum(np.diff(match[source[firsts]], prepend=-1) > 0) - 1
    results = frame["win"].cast(pl.Int8).fill_null(-1).to_numpy()[source]
    wins, losses = (np.add.reduceat(results == value, firsts, dtype=np.int32) for value in (1, 0))
    won, sides_in_match = wins > losses, np.bincount(match)
    winners = np.bincount(match, won)
    # Where the table holds one side alone, its loss is the win of a side that is not there.
    alone = np.bincount(match, wins != losses) == 1
    decided = np.where(sides_in_match == 1, alone, (winners > 0) & (winners < sides_in_match))
    counts["matches without a winner"] = int((~decided).sum())

    mode: Ints = np.zeros(len(firsts), dtype=np.int32)
    modes: list[str | None] = [None]
    if has(frame, "mode"):
        mode, labels = encode(frame["mode"].gather(source[firsts]))
        modes = labels.to_list()
        if (mode < 0).any():
            mode, modes = np.where(mode < 0, len(modes), mode), [*modes, None]

    usual = np.full_like(size, game.team_size) if game.team_size else _usual_sizes(size, mode, match)
    counts["short sides"], counts["oversized sides"] = int((size < usual).sum()), int((size > usual).sum())
    full = (size == usual) & (size >= SMALLEST_TEAM) & (size <= LARGEST_TEAM)
    if not full.any():
        wanted = game.team_size or f"{SMALLEST_TEAM} to {LARGEST_TEAM}"
        raise PlaywiseError(
            f"No side has {wanted} players; most have {np.bincount(size).argmax()}.",
            "Check that there is a row per player and match, and name the columns with --map team=COLUMN "
            "and --map match_id=COLUMN. If several columns make a match, give match_key in a game file.",
        )
    counts["sides of too few or too many to be a team"] = int(((size == usual) & ~full).sum())

    roster = np.unique(roster_hashes(player, firsts, int(player.max()) + 1), return_inverse=True)[1]
    return Sides(starts, size, match, roster, mode, won & decided[match], decided[match], full), modes


def roster_hashes(player: Ints, firsts: Ints, players: int) -> Ints:
    """Zobrist hashing: for the side that starts at each of `firsts`, its players' sum of random 64-bit keys.

    Among two million rosters, two collide in one run of ten million.
    """
    keys = np.random.default_rng(0).integers(2**64, size=players, dtype=np.uint64)
    return np.add.reduceat(keys[player], firsts)


def _usual_sizes(size: Ints, mode: Ints, match: Ints) -> Ints:
    """The size that each side should have: its mode's commonest, unless its own is a common format too."""
    even = (np.bincount(match, size) / np.bincount(match))[match] == size
    usual = np.empty_like(size)
    for code in np.unique(mode):
        here = mode == code
        seen = np.bincount(size[here])
        formats = np.bincount(size[here & even], minlength=len(seen)) >= max(_USUAL_SIZE * here.sum(), 3)
        commonest = len(seen) - 1 - seen[::-1].argmax()
        usual[here] = np.where(even[here] & formats[size[here]], size[here], commonest)
    return usual
