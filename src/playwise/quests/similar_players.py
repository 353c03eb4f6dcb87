"""From similar players to quests: the part that `neighbours`, `matrix` and `tensor` share."""

import logging
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from playwise.core.arrays import Floats, Ints, spans, sums
from playwise.quests.attempts import COMPLETE, Attempts
from playwise.quests.model import NO_OPINION, Explanation, Fit, Query, ScoredQuests, Training, best
from playwise.quests.reasons import Reason
from playwise.quests.slices import Pattern, Slicing

logger = logging.getLogger(__name__)

_NOISE = 1e-5  # Float32 rounding: a length or a cosine below this is zero.


class Space(Protocol):
    def similarities(self, quests: Ints, values: Floats) -> Floats:
        """The composite cosine of every fitted player with one whose (quests, slices) cells are given."""


def inverse_lengths(squares: Floats) -> Floats:
    """1 / length, and 0 for a zero vector, whose cosine with anything is thereby 0."""
    lengths = np.sqrt(np.maximum(squares, 0))
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > _NOISE)


def default_rank(training: Training) -> int:
    """Twice the root of the smaller side: 18 for 78 quests, and 583 at the paper's size."""
    played = len(np.unique(training.log.attempts.quest))
    return max(2, round(2 * min(played, len(training.log.players)) ** 0.5))


def clamped(rank: int, most: int, *, asked: bool, what: str) -> int:
    if rank > most and asked:
        logger.info("%s %d is more than the data allows, so it is %d.", what, rank, most)
    return min(rank, most)


@dataclass(frozen=True, slots=True, eq=False)
class Votes:
    """What the nearest players made of each quest that any of them played."""

    quests: Ints
    scores: Floats
    tried: Ints
    completed: Floats
    voters: int

    def reason(self, place: int) -> Reason:
        if completed := int(self.completed[place]):
            return Reason("similar_players", {"players": completed, "of": self.voters})
        return Reason("similar_players_tried", {"players": int(self.tried[place]), "of": self.voters})


class SimilarPlayers:
    def __init__(self, fit: Fit, space: Space) -> None:
        log, settings = fit.training.log, fit.training.settings.similarity
        self.space = space
        self.slicing = Slicing.restore(fit.learned)
        self.quests = len(fit.training.catalog)
        self.count = settings.neighbours
        pattern = Pattern.of(log)
        self.starts, self.quest = pattern.starts, pattern.quest
        worth = np.array([settings.complete, settings.fail, settings.abandon, settings.fail])
        self.worth = np.bincount(pattern.cell, worth[log.attempts.outcome]) / np.bincount(pattern.cell)
        self.completed = np.bincount(pattern.cell, log.attempts.outcome == COMPLETE) > 0

    def score(self, query: Query) -> ScoredQuests:
        votes = self.votes(query.history)
        if votes is None:
            return NO_OPINION
        liked = np.flatnonzero(votes.scores > 0)
        return ScoredQuests(
            votes.quests[liked], votes.scores[liked], lambda place: Explanation(votes.reason(liked[place]))
        )

    def votes(self, history: Attempts) -> Votes | None:
        """None for a player who has played nothing that the fit knows."""
        played, values = self.slicing.column(history.among(self.quests))
        if not len(played):
            return None
        similarity = self.space.similarities(played, values)
        nearest = self._nearest(similarity, played)
        cells, voter = spans(self.starts, nearest)
        quests, place = np.unique(self.quest[cells], return_inverse=True)
        return Votes(
            quests=quests,
            scores=sums(place, similarity[nearest][voter] * self.worth[cells]),
            tried=np.bincount(place),
            completed=sums(place, self.completed[cells]),
            voters=len(nearest),
        )

    def _nearest(self, similarity: Floats, played: Ints) -> Ints:
        """The most similar players among those who have played something that this one has not."""
        is_new = np.ones(self.quests, bool)
        is_new[played] = False
        alike = np.flatnonzero(similarity > _NOISE)
        order = similarity[alike]
        reach = 2 * self.count
        while True:
            players = alike[best(order, reach)]
            cells, owner = spans(self.starts, players)
            useful = players[np.bincount(owner, is_new[self.quest[cells]], len(players)) > 0]
            if len(useful) >= self.count or reach >= len(alike):
                return useful[: self.count]
            reach *= 4
