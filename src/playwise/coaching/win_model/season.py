"""A league's matches as the win model reads them: contests in order of play, and what was known before."""

import numpy as np
import polars as pl

from playwise.coaching.data.league import League, roster_hashes
from playwise.coaching.win_model.choices import find_choices
from playwise.coaching.win_model.history import History
from playwise.coaching.win_model.terms import STANDING, LineUps, Term
from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.notes import inform, warn
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.tables import encode, has
from playwise.stats.descriptive import divide

MOST_ROWS = 2_000_000
"""The win model reads the latest matches, up to this many rows."""
_MOST_SIDE_LABELS = 4
_MOST_PATCHES = 64
_LOPSIDED = 0.85
_QUANTILES = np.linspace(0, 1, 101)


class Season:
    """Rows and sides are the league's latest, counted from `first_row` and `first_side`.

    Each decided match is one contest. Of more than two sides, that is a winner and one of the losers.
    """

    def __init__(self, league: League, game: GameSpec) -> None:
        self.league, self.game, sides = league, game, league.sides
        oldest = sides.match[np.searchsorted(sides.starts[:-1], len(league.source) - MOST_ROWS)]
        self.first_side = int(np.searchsorted(sides.match, oldest))
        self.first_row = int(sides.starts[self.first_side])
        self.rows = np.arange(self.first_row, len(league.source))
        own = slice(self.first_side, None)
        starts, match, size = sides.starts[own] - self.first_row, sides.match[own] - oldest, sides.size[own]
        if oldest:
            inform(f"The win model reads the latest {match[-1] + 1:,} matches.")
        self.side: Ints = np.repeat(np.arange(len(size), dtype=np.int32), size)
        self.match: Ints = match[self.side]
        """This and `side` are by row."""
        self.team_size = float(np.median(size))
        self.side_won, self.side_decided = sides.won[own], sides.decided[own]
        first, second = _contests(match, self.side_won, self.side_decided)
        self.won: Mask = self.side_won[first]
        player = league.player[self.first_row :]
        hashes = roster_hashes(player, starts[:-1], len(league.player_ids) + 1)
        self.roster_hashes, roster = np.unique(hashes, return_inverse=True)
        self.rosters: Ints = np.append(roster, -1)[np.column_stack([first, second])]

        progress = self._progress(starts[:-1], match)
        self.clock = progress[first]
        """How far through the season each contest is, from 0 to 1."""
        self.patches, self.patch_starts = self._patches(starts[first])
        self.choices = find_choices(league, self.rows, game)
        self.history = History(player, progress[self.side], len(league.player_ids))
        if has(league.tables.matches, "kills") and has(league.tables.matches, "deaths"):
            self.history.add_performance(self.standardised(self.numbers("kills") - self.numbers("deaths")))
        for choice in self.choices:
            self.history.add_choice(choice)

        self.labels: dict[str, pl.Series] = {}
        """The names of each context's codes."""
        contexts = self._contexts()
        self._quantiles: dict[str, Floats] = {}
        standings = {}
        for name in game.before.numbers:
            if np.isfinite(values := self.numbers(name)).any():
                self._quantiles[name] = np.nanquantile(values, _QUANTILES)
                standings[Term(STANDING, name)] = self.standing(name, values, self.match)
        self.line_ups = LineUps(
            starts=starts,
            first=first,
            second=second,
            player=player,
            picks={choice.name: choice.picks for choice in self.choices},
            favourites=self.history.favourite_then,
            contexts=contexts,
            numbers=self.history.numbers_then | standings,
        )

    def numbers(self, column: str) -> Floats:
        if not has(self.league.tables.matches, column):
            return np.full(len(self.rows), np.nan)
        return self.league.take(self.rows, column).to_series().cast(pl.Float64, strict=False).to_numpy()

    def centred(self, values: Floats) -> Floats:
        """By row, less the mean of the row's mode."""
        return values - self._mode_means(values)

    def standardised(self, values: Floats) -> Floats:
        centred = self.centred(values)
        return divide(centred, np.sqrt(self._mode_means(centred**2)))

    def _mode_means(self, values: Floats) -> Floats:
        return group_means(self.league.sides.mode[self.first_side :][self.side], values, np.isfinite(values))

    def standing(self, column: str, values: Floats, match: Ints) -> Floats:
        """(rows, 2): the value, kept within the season's range, and its quantile.

        Matchmaking keeps standings close within a match, so a blank is taken to be like the match's others.
        """
        quantiles, known = self._quantiles[column], np.isfinite(values)
        values = np.clip(np.where(known, values, group_means(match, values, known)), *quantiles[[1, -2]])
        return np.column_stack([values, np.interp(values, quantiles, _QUANTILES)]).astype(np.float32)

    def _progress(self, firsts: Ints, match: Ints) -> Floats:
        """By side. Half of it goes by the count of matches, so that a stray time cannot squeeze the rest."""
        by_count = match / max(match[-1], 1)
        if not has(self.league.tables.matches, "time"):
            return by_count
        times = self.league.take(self.rows[firsts], "time").to_series().to_physical().cast(pl.Float64)
        start, end = (times.quantile(share) or 0.0 for share in (0.01, 0.99))
        if start == end:
            return by_count
        by_time = np.clip((times.fill_null(start).to_numpy() - start) / (end - start), 0, 1)
        return (by_count + np.maximum.accumulate(by_time)) / 2

    def _patches(self, rows: Ints) -> tuple[pl.Series, Ints]:
        """The patches, and the first contest of each but the earliest."""
        if not has(self.league.tables.matches, "patch"):
            return pl.Series(dtype=pl.String), np.empty(0, dtype=np.int64)
        codes, patches = encode(self.league.take(self.rows[rows], "patch").to_series())
        distinct, firsts = np.unique(codes, return_index=True)
        return patches, np.sort(firsts[distinct >= 0])[1:][-_MOST_PATCHES:]

    def _contexts(self) -> dict[str, Ints]:
        contexts = {}
        for name, column in context_columns(self.game).items():
            if has(self.league.tables.matches, column):
                codes, labels = encode(as_labels(self.league.take(self.rows, column).to_series()))
                if len(labels) > 1 and (name != "side" or self._labels_sides(codes, labels)):
                    contexts[name], self.labels[name] = codes, labels
        return contexts

    def _labels_sides(self, codes: Ints, labels: pl.Series) -> bool:
        """Whether `team` says where a side starts, as red and blue do. Some exports list winners first."""
        if len(labels) > min(_MOST_SIDE_LABELS, np.bincount(self.league.sides.match).max()):
            return False
        rates = group_means(codes, self.side_won[self.side].astype(float), self.side_decided[self.side])
        if (rates > _LOPSIDED).any() and len(self.won) >= 100:
            winner = labels[int(codes[np.nanargmax(rates)])]
            warn(f'The side "{winner}" nearly always wins, so the label is taken to follow the result.')
        return not (rates > _LOPSIDED).any()


def context_columns(game: GameSpec) -> dict[str, str]:
    position = {"position": game.before.position} if game.before.position else {}
    return {"side": "team", "mode": "mode", "map": "map", **position}


def as_labels(values: pl.Series) -> pl.Series:
    """As text, with a whole number as people write it."""
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def group_means(group: Ints, values: Floats, known: Mask) -> Floats:
    """For each entry, its group's mean over what is known."""
    size = int(group.max()) + 1
    return divide(np.bincount(group[known], values[known], size), np.bincount(group[known], None, size))[
        group
    ]


def _contests(match: Ints, won: Mask, decided: Mask) -> tuple[Ints, Ints]:
    """Each decided match's two sides in the league's order. The second is -1 where the table has only one."""
    chosen = np.full((2, match[-1] + 1), -1)
    order = np.random.default_rng(0).permutation(len(match))
    for sides, result in zip(chosen, (won, ~won), strict=True):
        wanted = order[(result & decided)[order]]
        sides[match[wanted]] = wanted
    low, high = chosen.min(axis=0), chosen.max(axis=0)
    return np.where(low >= 0, low, high)[high >= 0], np.where(low >= 0, high, -1)[high >= 0]
