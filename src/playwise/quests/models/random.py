"""The paper's control: random quests whose difficulty is the player's level."""

from collections.abc import Iterator

import numpy as np

from playwise.core.arrays import Ints
from playwise.quests.model import Explanation, Fit, Learned, Query, ScoredQuests, Training, in_given_order
from playwise.quests.reasons import Reason


def learn(training: Training, earlier: Fit | None) -> Learned:
    return {}


def scorer(fit: Fit) -> "RandomScorer":
    return RandomScorer()


class RandomScorer:
    def score(self, query: Query) -> ScoredQuests:
        quests: list[int] = []
        explanations = []
        for difficulty, shelf in shelves_near(query, query.level):
            drawn = query.rng.choice(shelf, min(len(shelf), query.count - len(quests)), replace=False)
            quests += drawn.tolist()
            explanations += [Explanation(random_reason(difficulty), None, 1 / len(shelf))] * len(drawn)
            if len(quests) == query.count:
                break
        return in_given_order(np.array(quests, np.int32), explanations.__getitem__)


def random_reason(difficulty: int | None) -> Reason:
    return (
        Reason("random") if difficulty is None else Reason("random_at_difficulty", {"difficulty": difficulty})
    )


def shelves_near(query: Query, wanted: float | None) -> Iterator[tuple[int | None, Ints]]:
    """The allowed quests by difficulty: the nearest to `wanted` first, the easier on a tie, unrated last."""
    catalog = query.catalog
    rest = np.ones(len(catalog), bool)
    if wanted is not None:
        difficulties, shelves = catalog.shelves
        for place in np.argsort(abs(difficulties - wanted), kind="stable"):
            if len(shelf := shelves[place][query.allows(shelves[place])]):
                yield int(difficulties[place]), shelf
        rest = np.isnan(catalog.difficulty)
    unrated = np.flatnonzero(rest)
    if len(shelf := unrated[query.allows(unrated)]):
        yield None, shelf
