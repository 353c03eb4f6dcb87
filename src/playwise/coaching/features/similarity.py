"""Vectors, distances, the pool and the player mapping (the paper's steps 4, 5 and 7)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from playwise.coaching.features.clusters import Clusters
from playwise.coaching.settings import PoolSettings
from playwise.core.arrays import Floats, Ints
from playwise.sources.matches.game import Profile

Pairs = tuple[tuple[int, int], ...]

_TIE = 1e-9


class SimilaritySpace:
    """Players and teams as points, by their clusters in some of the profiles."""

    def __init__(
        self,
        profiles: Sequence[tuple[Profile, Clusters]],
        line_ups: Sequence[Ints],
        players: int,
        eligible: int,
    ) -> None:
        """`line_ups` index the clusters' players; only the first `eligible` can be in a pool."""
        self._line_ups, self._eligible = line_ups, eligible
        self._sizes = np.array([len(line_up) for line_up in line_ups])
        self._rosters = membership(line_ups, players)
        for_teams, for_players = [np.zeros((players, 0))], [np.zeros((players, 0))]
        for profile, clusters in profiles:
            one_hot = clusters.labels[:, None] == np.arange(len(clusters.names))
            for_teams.append(one_hot * profile.weights[0])
            for_players.append(one_hot * profile.weights[1])
        self.players: Floats = np.hstack(for_players)
        self.teams: Floats = self._rosters @ np.hstack(for_teams)
        self._teams_of = self._rosters.tocsc()

    def distances(self, team: int) -> Floats:
        """L1 distance to each eligible team; infinite if it shares a player or has another size."""
        distance = np.abs(self.teams - self.teams[team]).sum(axis=1)
        distance[self._sizes != self._sizes[team]] = np.inf
        for player in self._line_ups[team]:
            start, end = self._teams_of.indptr[player : player + 2]
            distance[self._teams_of.indices[start:end]] = np.inf
        return distance[: self._eligible]

    def pairs(self, team: int, others: Ints, first: int) -> list[Pairs]:
        """For each other team, positions in `team` with their counterparts', the `first` closest first."""
        ours = self.players[self._line_ups[team]]
        theirs = self.players[np.array([self._line_ups[other] for other in others])]
        costs = np.abs(ours[:, None] - theirs[:, None]).sum(axis=3)
        return [_cached_mapping(matrix.tobytes(), len(ours), first) for matrix in costs]


@lru_cache(maxsize=2**15)
def _cached_mapping(costs: bytes, size: int, first: int) -> Pairs:
    """Players fall into few clusters, so the same costs come up again and again."""
    return tuple(staged_mapping(np.frombuffer(costs).reshape(size, size), first))


def membership(line_ups: Sequence[Ints], players: int) -> sparse.csr_array:
    """(teams, players), with 1 where the player is in the team."""
    starts = np.cumsum([0, *map(len, line_ups)])
    cells = (np.ones(starts[-1]), np.concatenate(line_ups), starts)
    return sparse.csr_array(cells, shape=(len(line_ups), players))


def pool(distances: Floats, settings: PoolSettings) -> Ints:
    """The nearest teams, with all that tie at the edge or lie within the set distance, nearest first."""
    order = np.argsort(distances, kind="stable")[: np.isfinite(distances).sum()]
    if not len(order):
        return order
    edge = max(distances[order[: settings.size][-1]], settings.distance)
    return order[distances[order] <= edge + _TIE]


def staged_mapping(costs: Floats, first: int) -> list[tuple[int, int]]:
    """The `first` pairs of least total cost, then the best assignment of the rest."""
    size = len(costs)
    overall = _assigned(costs, np.arange(size), np.arange(size))
    if not 0 < first < size:
        return overall
    # A k-cardinality assignment: dummy rows and columns, never paired together, take all but `first` pairs.
    padded = np.zeros((2 * size - first,) * 2)
    padded[:size, :size], padded[size:, size:] = costs, np.inf
    rows, columns = linear_sum_assignment(padded)
    real = (rows < size) & (columns < size)
    rows, columns = rows[real], columns[real]
    # Ties are common; the overall best is then also a staged mapping, and leaves the best rest.
    if sum(costs[pair] for pair in overall[:first]) <= costs[rows, columns].sum() + _TIE:
        return overall
    rest = (np.delete(np.arange(size), taken) for taken in (rows, columns))
    return _assigned(costs, rows, np.sort(columns)) + _assigned(costs, *rest)


def _assigned(costs: Floats, rows: Ints, columns: Ints) -> list[tuple[int, int]]:
    """The best assignment among these rows and columns, the cheapest pair first."""
    across, down = linear_sum_assignment(costs[rows][:, columns])
    return sorted(zip(rows[across].tolist(), columns[down].tolist(), strict=True), key=costs.__getitem__)
