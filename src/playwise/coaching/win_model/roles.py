"""Players' roles, and the options that fit each: from a column, or else from who plays what."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.season import Season
from playwise.core.arrays import Ints, Mask

_LEAST_MATCHES = 10
_PLAYERS_PER_ROLE = 5
_OPTIONS_PER_ROLE = 3
_LEAST_LIFT = 0.5
"""An option fits a role that picks it at least half as often as the league does."""
_MOST_REPEATS = 0.6
"""Groups of players are roles if teammates share one at most this often, relative to chance."""


@dataclass(frozen=True, slots=True)
class Roles:
    names: tuple[str, ...]
    of_player: Ints
    """-1 for none, which the spare last entry also is."""
    fits: dict[str, Mask]
    """By choice: (roles + 1, options). Everything fits the last row, which is for no role."""

    def fitting(self, choice: Choice, roles: Ints) -> Mask:
        """(roles, options)"""
        if choice.name not in self.fits:
            return np.ones((len(roles), len(choice.options)), dtype=bool)
        return self.fits[choice.name][roles]


def find_roles(season: Season) -> Roles:
    """Without any sign of roles, players of few classes are grouped by class, which restricts nothing."""
    history, player = season.history, season.line_ups.player
    if "position" in season.labels:
        by_row, names = season.line_ups.contexts["position"], tuple(season.labels["position"])
        known = by_row >= 0
        cells = (history.weights[known], (player[known], by_row[known]))
        counts = sparse.csr_array(cells, shape=(len(history.matches), len(names)))
        of_player = np.where(np.diff(counts.indptr) > 0, counts.argmax(axis=1), -1)
        return Roles(names, of_player, _fits(season, by_row, len(names)))
    character = next((choice for choice in season.choices if choice.role == "character"), None)
    if character is not None and len(character.options) < _OPTIONS_PER_ROLE * season.team_size:
        return Roles(character.options, history.favourite[character.name], {})
    inferred = None if character is None else _from_pools(season, character)
    return inferred or Roles((), np.full(len(history.matches), -1), {})


def _from_pools(season: Season, choice: Choice) -> Roles | None:
    """k-means on the square roots of pick shares (Hellinger distance), with a group per seat in a team."""
    from sklearn.cluster import KMeans

    history, count = season.history, round(season.team_size)
    players = np.flatnonzero(history.favourite[choice.name] >= 0)
    pools = np.sqrt(history.recent_shares(choice, players))
    regular = pools[history.matches[players] >= _LEAST_MATCHES]
    if len(np.unique(regular, axis=0)) < _PLAYERS_PER_ROLE * count:
        return None
    means = KMeans(count, n_init=4, random_state=0).fit(regular)
    of_player = np.full(len(history.matches), -1)
    of_player[players] = means.predict(pools)

    by_row = of_player[season.line_ups.player]
    telling = (by_row >= 0) & (history.matches[season.line_ups.player] >= _LEAST_MATCHES)
    in_side = sparse.csr_array((np.ones(telling.sum()), (season.side[telling], by_row[telling])))
    sizes, shares = in_side.sum(axis=1), in_side.sum(axis=0) / telling.sum()
    by_chance = (sizes * (sizes - 1)).sum() * (shares**2).sum()
    if (in_side.data * (in_side.data - 1)).sum() >= _MOST_REPEATS * by_chance:
        return None
    names = tuple(
        " and ".join(choice.options[option] for option in np.argsort(-centre)[:2]) + " players"
        for centre in means.cluster_centers_
    )
    return Roles(names, of_player, _fits(season, by_row, count))


def _fits(season: Season, by_row: Ints, roles: int) -> dict[str, Mask]:
    fits = {}
    for choice in season.choices:
        known, options = (by_row >= 0) & (choice.picks >= 0), len(choice.options)
        cells = by_row[known] * options + choice.picks[known]
        counts = np.bincount(cells, minlength=roles * options).reshape(roles, options)
        usual = counts >= _LEAST_LIFT * counts.sum(axis=1, keepdims=True) * choice.shares
        fits[choice.name] = np.vstack([usual, np.ones(options, dtype=bool)])
    return fits
