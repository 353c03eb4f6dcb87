"""What players had played, and how they had done: before each of their matches, and after the last."""

import numpy as np
import polars as pl
from scipy import sparse

from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.kernels import earlier_favourites, earlier_sums
from playwise.coaching.win_model.terms import EXPERIENCE, FAMILIARITY, PERFORMANCE, POPULARITY, Term
from playwise.core.arrays import Floats, Ints, Mask, pair_keys, sums

KEEP = 0.97
"""What is left of a count after each further match of the player's."""
_RECENT = 0.1
"""Activity and popularity look back over about this share of the season."""
_POPULARITY_PERIODS = 50
_IN_POOL = 0.3
"""The faded count that keeps an option in a pool: two matches with it last for about sixty."""
_PRIOR_MATCHES = 4
"""A player's means start from the league's, with the weight of this many matches."""


class History:
    """Arrays by player have a spare last entry, so that the code -1 finds a player without matches."""

    def __init__(self, player: Ints, progress: Floats, players: int) -> None:
        """`player` is by row, oldest first, and `progress` is how far through the season each row is."""
        self._player, self._progress = player, progress
        self.matches = np.bincount(player, minlength=players + 1)
        numbered = pl.DataFrame({"player": player}).select(pl.int_range(pl.len()).over("player"))
        self._step = numbered.to_series().to_numpy()
        self.weights: Floats = KEEP ** (self.matches[player] - 1 - self._step)
        """What is left of each row now."""
        self._activity = sums(player, np.exp((progress - 1) / _RECENT), players + 1)
        self._performance: Floats | None = None
        self._counts: dict[str, sparse.csr_array] = {}
        self._played: dict[str, sparse.csr_array] = {}
        self._popularity: dict[str, Floats] = {}
        self.favourite: dict[str, Ints] = {}
        """By choice and player."""
        self.favourite_then: dict[str, Ints] = {}
        """By choice and row."""
        self.numbers_then: dict[Term, Floats] = {}
        """By term and row."""
        self._favourite_numbers: dict[Term, Floats] = {}
        growth = np.exp(progress / _RECENT)
        activity = earlier_sums(player, self._step, growth, 1.0) / growth
        self.numbers_then[EXPERIENCE] = _experience(self._step, activity)

    def add_performance(self, values: Floats) -> None:
        self.numbers_then[PERFORMANCE] = self.earlier_mean(values)
        known = np.isfinite(values)
        total, weight = (
            sums(self._player, self.weights * part, len(self.matches))
            for part in (np.nan_to_num(values), known)
        )
        self._performance = total / (weight + _PRIOR_MATCHES)

    def earlier_mean(self, values: Floats) -> Floats:
        """(rows, 1): the player's shrunk mean of centred `values` in their earlier matches."""
        total, weight = (
            earlier_sums(self._player, self._step, part.astype(float), KEEP)
            for part in (np.nan_to_num(values), np.isfinite(values))
        )
        return (total / (weight + _PRIOR_MATCHES))[:, None]

    def add_choice(self, choice: Choice) -> None:
        player, picks, known = self._player, choice.picks, choice.picks >= 0
        cell = pl.Series(pair_keys(player, picks + 1)).rank("dense").to_numpy().astype(np.int64)
        counts = earlier_sums(cell, self._step, np.ones(len(picks)), KEEP)
        usual, usual_counts = earlier_favourites(player, picks, counts, KEEP)
        self.favourite_then[choice.name] = usual
        shape = len(self.matches), len(choice.options)
        now = sparse.csr_array((self.weights[known], (player[known], picks[known])), shape=shape)
        self._counts[choice.name] = now
        self._played[choice.name] = sparse.csr_array((known[known] * 1, (player[known], picks[known])), shape)
        self.favourite[choice.name] = np.where(np.diff(now.indptr) > 0, now.argmax(axis=1), -1)

        period = np.minimum(self._progress * _POPULARITY_PERIODS, _POPULARITY_PERIODS - 1).astype(int)
        popularity = _popularity(period[known], picks[known], len(choice.options))
        self._popularity[choice.name] = popularity[-1]
        # A weapon that is only seen through its kills would look best when it is new to the player.
        if choice.through_kills:
            return
        for numbers, own, count in (
            (self.numbers_then, picks, counts),
            (self._favourite_numbers, usual, usual_counts),
        ):
            numbers[Term(FAMILIARITY, choice.name)] = _familiarity(own, count, self._step)
            numbers[Term(POPULARITY, choice.name)] = popularity[period, own][:, None]

    def numbers_on_favourites(self) -> dict[Term, Floats]:
        """`numbers_then`, had every player picked their favourite."""
        return self.numbers_then | self._favourite_numbers

    def numbers_now(self, player: Ints, picks: dict[str, Ints]) -> dict[Term, Floats]:
        """For rows of matches still to come."""
        numbers = {EXPERIENCE: _experience(self.matches[player], self._activity[player])}
        if self._performance is not None:
            numbers[PERFORMANCE] = self._performance[player][:, None]
        for name, own in picks.items():
            if Term(FAMILIARITY, name) in self.numbers_then:
                counts = self._counts[name][player, own]
                numbers[Term(FAMILIARITY, name)] = _familiarity(own, counts, self.matches[player])
                numbers[Term(POPULARITY, name)] = self._popularity[name][own][:, None]
        return numbers

    def played(self, choice: Choice, players: Ints) -> Ints:
        """(players, options): their matches with each."""
        return self._played[choice.name][players].toarray()

    def season_shares(self, choice: Choice) -> sparse.csr_array:
        """(all players, options): the share of their matches with each."""
        return sparse.diags_array(1 / np.maximum(self.matches, 1)) @ self._played[choice.name]

    def pool(self, choice: Choice, players: Ints) -> Mask:
        """(players, options): what they have played more than once, and not too long ago."""
        return (self.played(choice, players) > 1) & (self._counts[choice.name][players].toarray() >= _IN_POOL)

    def recent_shares(self, choice: Choice, players: Ints) -> Floats:
        """(players, options): what they have picked of late. A row is zero for a player without picks."""
        counts = self._counts[choice.name][players].toarray()
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)


def _experience(matches: Ints, activity: Floats) -> Floats:
    return np.column_stack([np.log1p(matches), 1 / (1 + matches), np.log1p(activity)]).astype(np.float32)


def _familiarity(picks: Ints, counts: Floats, matches: Ints) -> Floats:
    all_counts = (1 - KEEP**matches) / (1 - KEEP)
    values = np.column_stack([np.log1p(counts), counts / (all_counts + _PRIOR_MATCHES)]).astype(np.float32)
    values[picks < 0] = np.nan
    return values


def _popularity(period: Ints, picks: Ints, options: int) -> Floats:
    """(periods + 1, options + 1): the log of each option's recent share before each period, and then NaN."""
    played = np.bincount(period * options + picks, minlength=_POPULARITY_PERIODS * options)
    counts = np.zeros((_POPULARITY_PERIODS + 1, options))
    for index, new in enumerate(played.reshape(-1, options)):
        counts[index + 1] = counts[index] * np.exp(-1 / (_RECENT * _POPULARITY_PERIODS)) + new
    counts += _PRIOR_MATCHES
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.column_stack([np.log(shares), np.full(len(shares), np.nan)]).astype(np.float32)
