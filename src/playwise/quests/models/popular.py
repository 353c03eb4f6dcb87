"""The quests that most players have played."""

from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.models.protocol import Explanation, Fit, Learned, Query, ScoredQuests, Scorer, Training
from playwise.quests.reasons import Reason


def learn(training: Training, earlier: Fit | None) -> Learned:
    return {}


def scorer(fit: Fit) -> "PopularScorer":
    log = fit.training.log

    def count() -> Learned:
        players = np.bincount(log.attempts.quest[log.first_tries], minlength=len(fit.training.catalog))
        return {"players": players, "order": in_falling_order(players)}

    return PopularScorer(**fit.prepare("popular", count), everyone=max(len(log.players), 1))


def in_falling_order(counts: Floats | Ints) -> Ints:
    """The quests whose count is not zero, the highest first."""
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)


@dataclass(frozen=True, slots=True, eq=False)
class PopularScorer(Scorer):
    players: Ints
    order: Ints
    everyone: int

    def score(self, query: Query) -> ScoredQuests:
        quests = first_allowed(self.order, query, query.count)
        return ScoredQuests(
            quests,
            self.players[quests] / self.everyone,
            lambda place: Explanation(self.reason(quests[place])),
        )

    def reason(self, quest: int) -> Reason:
        return Reason("popular", {"players": int(self.players[quest]), "of": self.everyone})


def first_allowed(order: Ints, query: Query, count: int) -> Ints:
    """The first `count` allowed quests of `order`, reading no further into it than is needed."""
    reach = 2 * count + len(query.history)
    while True:
        found = order[:reach][query.allows(order[:reach])]
        if len(found) >= count or reach >= len(order):
            return found[:count]
        reach *= 4
