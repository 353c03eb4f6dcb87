"""From similar players to quests: the part that `neighbours`, `matrix` and `tensor` share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints, top_k
from playwise.core.notes import inform
from playwise.quests.data.attempts import ABANDON, COMPLETE, Attempts, PlayLog
from playwise.quests.data.tensor_slices import Pattern, Slicing
from playwise.quests.data.training import Learned
from playwise.quests.models.protocol import NO_SCORES, Fit, Scores
from playwise.quests.neighbours import kernels
from playwise.quests.queries import Query
from playwise.quests.reasons import Reason
from playwise.quests.settings import SimilaritySettings

Column: TypeAlias = tuple[Ints, Floats]
"""One player's part of the tensor: their quests, and (quests, slices) values."""
Neighbours: TypeAlias = tuple[Ints, Floats]
"""Players and their composite cosines with one player, the highest first, and all above zero."""


class Search(Protocol):
    def locate(self, columns: Sequence[Column]) -> Sequence[Any]:
        """Fold players in: a point in the model's space for each one's history."""

    def nearest(self, point: Any, depth: int) -> Iterator[Neighbours]:
        """The `depth` nearest players to a folded-in one; then, for as long as it is asked, more of them."""


def inverse_lengths(squares: Floats) -> Floats:
    """1 / length, and 0 for a zero vector, whose cosine with anything is thereby 0."""
    lengths = np.sqrt(np.maximum(squares, 0))
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > kernels.NOISE)


def clamped(rank: int, most: int, *, asked: bool, what: str) -> int:
    if rank > most and asked:
        inform(f"{what} {rank} is more than the data allows, so it is {most}.")
    return min(rank, most)


def nearest_first(players: Ints | None, similarity: Floats, depth: int) -> Neighbours:
    """`players` are in rising order, so that ties go to the earlier; None stands for everyone."""
    places = top_k(similarity, depth)
    if len(places) and similarity[places[-1]] <= kernels.NOISE:
        places = places[similarity[places] > kernels.NOISE]
    return places if players is None else players[places], similarity[places]


def widening(players: Ints | None, similarity: Floats, depth: int) -> Iterator[Neighbours]:
    """`Search.nearest`, where every similarity is known."""
    while True:
        yield (near := nearest_first(players, similarity, depth))
        if len(near[0]) < depth:
            return
        depth *= 4


def column_of(history: Attempts, slicing: Slicing, quests: int) -> Column:
    """Of the attempts at the first `quests` quests, which are those that the fit knows."""
    attempts = history.quest, history.outcome, history.level, history.aspects
    return kernels.player_column(attempts, quests, slicing.columns, slicing.low, slicing.high)


@dataclass(slots=True, eq=False)
class Votes:
    """What the nearest players made of each quest that any of them played."""

    quests: Ints
    """In rising order."""
    scores: Floats
    tried: Ints
    completed: Ints
    voters: int

    def reason(self, quest: int) -> Reason:
        place = int(self.quests.searchsorted(np.int32(quest)))
        if completed := self.completed.item(place):
            return Reason("similar_players", {"players": completed, "of": self.voters})
        return Reason("similar_players_tried", {"players": self.tried.item(place), "of": self.voters})

    def tried_by(self, quest: int) -> int:
        place = int(self.quests.searchsorted(np.int32(quest)))
        return self.tried.item(place) if place < len(self.quests) and self.quests.item(place) == quest else 0

    def scored(self) -> Scores:
        liked = self.scores > 0
        return Scores(self.quests[liked], self.scores[liked], self.reason)


class SimilarPlayers:
    """User-based collaborative filtering: a quest scores its neighbours' similarity times their outcome."""

    def __init__(self, fit: Fit, search: Search) -> None:
        self.search = search
        self.slicing = Slicing.restore(fit.learned)
        self.quests = len(fit.training.catalog)
        cells = fit.prepare("cells", partial(_cells, fit.training.log))
        self.starts, self.quest, self.shares = cells["starts"], cells["quest"], cells["shares"]

    def score(self, queries: Sequence[Query]) -> list[Scores]:
        return [NO_SCORES if votes is None else votes.scored() for votes in self.votes(queries)]

    def votes(self, queries: Sequence[Query]) -> list[Votes | None]:
        """None for a player who has played nothing that the fit knows. The batch is folded in at once."""
        columns = [column_of(query.history, self.slicing, self.quests) for query in queries]
        points = iter(self.search.locate([column for column in columns if len(column[0])]))
        return [
            self._votes(played, next(points), query.settings.similarity) if len(played) else None
            for query, (played, _) in zip(queries, columns, strict=True)
        ]

    def _votes(self, played: Ints, point: Any, settings: SimilaritySettings) -> Votes:
        """Of the most similar players among those who have played something that this one has not."""
        count = settings.neighbours
        for players, similarity in self.search.nearest(point, 2 * count):  # noqa: B007
            voters, keys, sources = kernels.collect_votes(self.starts, self.quest, played, players, count)
            if len(voters) == count:
                break
        keys.sort()
        weights = float(settings.complete), float(settings.fail), float(settings.abandon)
        return Votes(*kernels.sum_votes(keys, sources, similarity, self.shares, weights), len(voters))


def _cells(log: PlayLog) -> Learned:
    """Each player's quests in CSR form, with the shares of their tries that were completed and abandoned."""
    pattern = Pattern.of(log)
    ended = [np.bincount(pattern.cell, log.attempts.outcome == ending) for ending in (COMPLETE, ABANDON)]
    shares = np.stack(ended, axis=1) / np.bincount(pattern.cell)[:, None]
    return {"starts": pattern.starts, "quest": pattern.quest, "shares": shares.astype(np.float32)}
