"""Attempts as arrays: one player's history, and a whole log grouped by player."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from playwise.core.arrays import Floats, Ints, Mask, pair_keys, spans
from playwise.quests.data.catalog import Catalog, seconds

COMPLETE, FAIL, ABANDON, UNKNOWN = range(4)  # The first three in the order of `sources.plays.OUTCOMES`.


@dataclass(frozen=True, slots=True, eq=False)
class Attempts:
    """Columns of equal length. A missing number is NaN."""

    quest: Ints
    outcome: Ints
    time: Floats
    level: Floats
    aspects: Floats
    """(attempts, the log's aspects), in the log's own units."""

    def __len__(self) -> int:
        return len(self.quest)

    def __getitem__(self, rows: slice | Ints | Mask) -> "Attempts":
        return Attempts(
            self.quest[rows], self.outcome[rows], self.time[rows], self.level[rows], self.aspects[rows]
        )

    def __add__(self, later: "Attempts") -> "Attempts":
        names = [field.name for field in fields(self)]
        return Attempts(*(np.concatenate([getattr(self, name), getattr(later, name)]) for name in names))

    def among(self, quests: int) -> "Attempts":
        """The attempts at the first `quests` quests, which are those that an earlier fit knows."""
        return self if self.quest.max(initial=-1) < quests else self[self.quest < quests]

    @property
    def last_level(self) -> float | None:
        if len(self.level) and not math.isnan(last := self.level.item(-1)):
            return last
        known = self.level[~np.isnan(self.level)]
        return float(known[-1]) if len(known) else None

    @property
    def last_time(self) -> float | None:
        latest = float(np.fmax.reduce(self.time, initial=np.nan))
        return None if math.isnan(latest) else latest


def in_order(plays: pl.DataFrame) -> pl.DataFrame:
    """The attempts of a `Plays` frame, oldest first, with the time that places each as `placed`.

    A row without a time is placed right after the player's latest timed row above it in the file,
    or else with their first timed row. Rows of one moment keep the file's order.
    """
    time = pl.col("time")
    placed = pl.coalesce(time, time.cum_max().forward_fill().over("player_id"), time.min().over("player_id"))
    attempts = plays.filter(pl.col("type") == "attempt")
    all_or_none = attempts["time"].null_count() in (0, attempts.height)
    return attempts.with_columns(placed=time if all_or_none else placed).sort("placed", maintain_order=True)


@dataclass(frozen=True, eq=False)
class PlayLog:
    """Every player's attempts, oldest first. Player p has rows `starts[p]` to `starts[p + 1]`."""

    players: list[str]
    starts: Ints
    attempts: Attempts
    aspects: tuple[str, ...]
    has_outcomes: bool
    """Without outcomes, a log is taken to list completions."""

    @classmethod
    def of(cls, ordered: pl.DataFrame, catalog: Catalog, aspects: Sequence[str], has_outcomes: bool) -> Self:
        """From a frame that `in_order` has sorted. Attempts at quests outside `catalog` are left out."""
        rows = ordered.filter(pl.col("quest_id").is_in(catalog.frame["quest_id"].implode()))
        players = rows["player_id"].unique().sort()
        player = _codes(rows["player_id"], players)
        values = np.full((rows.height, len(aspects)), np.nan, np.float32)
        for place, name in enumerate(aspects):
            if f"extra:{name}" in rows:
                numbers = rows[f"extra:{name}"].cast(pl.Float64, strict=False)
                values[:, place] = numbers.clip(-1e30, 1e30).to_numpy()
        outcome = rows["outcome"].to_physical().fill_null(UNKNOWN if has_outcomes else COMPLETE)
        attempts = Attempts(
            quest=_codes(rows["quest_id"], catalog.frame["quest_id"]),
            outcome=outcome.to_numpy().astype(np.int8),
            time=seconds(rows["time"]),
            level=rows["player_level"].to_numpy().astype(np.float32),
            aspects=values,
        )
        starts = np.r_[0, np.bincount(player, minlength=len(players)).cumsum()]
        by_player = attempts[np.argsort(player, kind="stable")]
        return cls(players.to_list(), starts, by_player, tuple(aspects), has_outcomes)

    def keeping(self, rows: Mask) -> "PlayLog":
        """The same players with only the attempts in `rows`."""
        starts = np.r_[0, rows.cumsum()][self.starts]
        return PlayLog(self.players, starts, self.attempts[rows], self.aspects, self.has_outcomes)

    def of_players(self, players: Ints) -> "PlayLog":
        """The log of only these players."""
        starts = np.r_[0, np.diff(self.starts)[players].cumsum()]
        attempts = self.attempts[spans(self.starts, players)[0]]
        return PlayLog([self.players[p] for p in players], starts, attempts, self.aspects, self.has_outcomes)

    def history(self, player_id: str) -> Attempts:
        """Empty for a player whom the log lacks."""
        player = self.positions.get(player_id)
        return self.attempts[:0] if player is None else self.attempts[self.rows(player)]

    def rows(self, player: int) -> slice:
        return slice(self.starts[player], self.starts[player + 1])

    @cached_property
    def positions(self) -> dict[str, int]:
        return {player_id: position for position, player_id in enumerate(self.players)}

    @cached_property
    def player(self) -> Ints:
        """The player of each attempt."""
        return np.repeat(np.arange(len(self.players), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def step(self) -> Ints:
        """How many of the player's attempts came before each one."""
        return np.arange(len(self.attempts)) - self.starts[self.player]

    @cached_property
    def first_tries(self) -> Mask:
        """Marks each player's first attempt at each quest."""
        first = np.zeros(len(self.attempts), bool)
        first[np.unique(pair_keys(self.player, self.attempts.quest), return_index=True)[1]] = True
        return first

    @cached_property
    def is_timed(self) -> bool:
        """Whether the order of attempts can be trusted. Rows without a time are often of one kind."""
        return len(self.attempts) > 0 and bool(np.isnan(self.attempts.time).mean() < 0.02)

    @cached_property
    def end(self) -> float | None:
        return self.attempts.last_time

    @cached_property
    def first_level(self) -> float | None:
        """The level of a player who has yet to play; None where the log has no levels."""
        known = self.attempts.level[~np.isnan(self.attempts.level)]
        return min(float(known.min()), 1.0) if len(known) else None


def _codes(values: pl.Series, names: pl.Series) -> Ints:
    table = names.to_frame("name").with_row_index("code")
    codes = values.to_frame("name").join(table, on="name", how="left", maintain_order="left")["code"]
    return codes.to_numpy().astype(np.int32)
