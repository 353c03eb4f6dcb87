"""The paper's control: random quests whose difficulty is the player's level."""

from collections.abc import Iterator

import numpy as np

from playwise.core.arrays import Ints
from playwise.quests.data.catalog import Catalog
from playwise.quests.models.protocol import (
    Explanation,
    Fit,
    Learned,
    Query,
    ScoredQuests,
    Scorer,
    Training,
    in_given_order,
)
from playwise.quests.reasons import Reason

_LONGEST_SHELF = 1000


def learn(training: Training, earlier: Fit | None) -> Learned:
    return {}


def scorer(fit: Fit) -> "RandomScorer":
    return RandomScorer()


class RandomScorer(Scorer):
    def score(self, query: Query) -> ScoredQuests:
        quests: list[int] = []
        explanations = []
        for difficulty, bucket, size in shelves_near(query, query.level):
            drawn = query.rng.choice(bucket, min(len(bucket), query.count - len(quests)), replace=False)
            quests += drawn.tolist()
            explanations += [Explanation(random_reason(difficulty), None, 1 / size)] * len(drawn)
            if len(quests) == query.count:
                break
        return in_given_order(np.array(quests, np.int32), explanations.__getitem__)


def random_reason(difficulty: int | None) -> Reason:
    return (
        Reason("random") if difficulty is None else Reason("random_at_difficulty", {"difficulty": difficulty})
    )


def shelves_near(query: Query, wanted: float | None) -> Iterator[tuple[int | None, Ints, float]]:
    """The allowed quests by difficulty: the nearest to `wanted` first, the easier on a tie, unrated last.

    Of a long shelf it gives a random part, so that no request reads the whole catalog. The third
    value is how many quests the whole shelf allows, as far as that part tells.
    """
    for difficulty, bucket in _shelves(query.catalog, wanted):
        part = bucket
        if len(bucket) > _LONGEST_SHELF:
            part = bucket[query.rng.choice(len(bucket), _LONGEST_SHELF // 4, replace=False, shuffle=False)]
        allowed = part[query.allows(part)]
        if len(allowed) < query.count and part is not bucket:
            part, allowed = bucket, bucket[query.allows(bucket)]
        if len(allowed):
            yield difficulty, allowed, len(allowed) * len(bucket) / len(part)


def _shelves(catalog: Catalog, wanted: float | None) -> Iterator[tuple[int | None, Ints]]:
    if wanted is None:
        yield None, catalog.everything
        return
    difficulties, difficulty_buckets = catalog.difficulty_buckets
    for place in abs(difficulties - wanted).argsort(kind="stable").tolist():
        yield int(difficulties[place]), difficulty_buckets[place]
    yield None, catalog.unrated
