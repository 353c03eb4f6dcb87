"""From similar players to quests: the part that `neighbours`, `matrix` and `tensor` share."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.data.attempts import ABANDON, COMPLETE, Attempts, PlayLog
from playwise.quests.data.tensor_slices import Pattern, Slicing
from playwise.quests.models.protocol import (
    NO_OPINION,
    Explanation,
    Fit,
    Learned,
    Query,
    ScoredQuests,
    Scorer,
    Training,
    best,
)
from playwise.quests.neighbours import kernels
from playwise.quests.reasons import Reason

logger = logging.getLogger(__name__)

Column: TypeAlias = tuple[Ints, Floats]
"""One player's part of the tensor: their quests, and (quests, slices) values."""
Neighbours: TypeAlias = tuple[Ints, Floats]
"""Players and their composite cosines with one player, the highest first, and all above zero."""


class Search(Protocol):
    def locate(self, columns: Sequence[Column]) -> Sequence[Any]:
        """Fold players in."""

    def nearest(self, point: Any, depth: int) -> Iterator[Neighbours]:
        """The `depth` nearest players to a folded-in one; then, for as long as it is asked, more of them."""


def inverse_lengths(squares: Floats) -> Floats:
    """1 / length, and 0 for a zero vector, whose cosine with anything is thereby 0."""
    lengths = np.sqrt(np.maximum(squares, 0))
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > kernels.NOISE)


def default_rank(training: Training) -> int:
    """Twice the root of the smaller side: 18 for 78 quests, and 583 at the paper's size."""
    played = len(np.unique(training.log.attempts.quest))
    return max(2, round(2 * min(played, len(training.log.players)) ** 0.5))


def clamped(rank: int, most: int, *, asked: bool, what: str) -> int:
    if rank > most and asked:
        logger.info("%s %d is more than the data allows, so it is %d.", what, rank, most)
    return min(rank, most)


def nearest_first(players: Ints | None, similarity: Floats, depth: int) -> Neighbours:
    """`players` are in rising order, so that ties go to the earlier; None stands for everyone."""
    places = best(similarity, depth)
    if len(places) and similarity[places[-1]] <= kernels.NOISE:
        places = places[similarity[places] > kernels.NOISE]
    return places if players is None else players[places], similarity[places]


def widening(players: Ints | None, similarity: Floats, depth: int) -> Iterator[Neighbours]:
    """`Search.rings`, where every similarity is known."""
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

    def reason(self, place: int) -> Reason:
        if completed := self.completed.item(place):
            return Reason("similar_players", {"players": completed, "of": self.voters})
        return Reason("similar_players_tried", {"players": self.tried.item(place), "of": self.voters})

    def scored(self) -> ScoredQuests:
        liked = (self.scores > 0).nonzero()[0]
        return ScoredQuests(
            self.quests[liked], self.scores[liked], lambda place: Explanation(self.reason(liked.item(place)))
        )


class SimilarPlayers(Scorer):
    def __init__(self, fit: Fit, search: Search) -> None:
        settings = fit.training.settings.similarity
        self.search = search
        self.slicing = Slicing.restore(fit.learned)
        self.quests = len(fit.training.catalog)
        self.count = settings.neighbours
        self.outcome_weights = float(settings.complete), float(settings.fail), float(settings.abandon)
        cells = fit.prepare("cells", partial(_cells, fit.training.log))
        self.starts, self.quest, self.shares = cells["starts"], cells["quest"], cells["shares"]

    def score(self, query: Query) -> ScoredQuests:
        return self.score_all([query])[0]

    def score_all(self, queries: Sequence[Query]) -> list[ScoredQuests]:
        found = self.votes([query.history for query in queries])
        return [NO_OPINION if votes is None else votes.scored() for votes in found]

    def votes(self, histories: Sequence[Attempts]) -> list[Votes | None]:
        """None for a player who has played nothing that the fit knows."""
        columns = [column_of(history, self.slicing, self.quests) for history in histories]
        points = iter(self.search.locate([column for column in columns if len(column[0])]))
        return [self._votes(played, next(points)) if len(played) else None for played, _ in columns]

    def _votes(self, played: Ints, point: Any) -> Votes:
        """Of the most similar players among those who have played something that this one has not."""
        for near in self.search.nearest(point, 2 * self.count):
            voters, keys, sources = kernels.collect_votes(
                self.starts, self.quest, played, near[0], self.count
            )
            if len(voters) == self.count:
                break
        keys.sort()
        return Votes(
            *kernels.sum_votes(keys, sources, near[1], self.shares, self.outcome_weights), len(voters)
        )


def _cells(log: PlayLog) -> Learned:
    pattern = Pattern.of(log)
    ended = [np.bincount(pattern.cell, log.attempts.outcome == ending) for ending in (COMPLETE, ABANDON)]
    shares = np.stack(ended, axis=1) / np.bincount(pattern.cell)[:, None]
    return {"starts": pattern.starts, "quest": pattern.quest, "shares": shares.astype(np.float32)}
