"""The quests that most players have played."""

import numpy as np

from playwise.core.arrays import Ints
from playwise.quests.attempts import PlayLog
from playwise.quests.model import Explanation, Fit, Learned, Query, ScoredQuests, Training
from playwise.quests.reasons import Reason


def learn(training: Training, earlier: Fit | None) -> Learned:
    return {}


def scorer(fit: Fit) -> "PopularScorer":
    return PopularScorer(fit.training.log, len(fit.training.catalog))


class PopularScorer:
    def __init__(self, log: PlayLog, quests: int) -> None:
        self.players = np.bincount(log.attempts.quest[log.first_tries], minlength=quests)
        self.everyone = max(len(log.players), 1)
        self.order = np.argsort(-self.players, kind="stable")[: np.count_nonzero(self.players)]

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
