"""Drawing from a sampling model's pools: uniformly, or by weight with a share of uniform draws."""

from collections.abc import Iterator

import numpy as np

from playwise.core.arrays import Ints
from playwise.quests.models.protocol import Pools
from playwise.quests.policy.selection import Selected, Selection
from playwise.quests.queries import Query
from playwise.quests.reasons import Reason

_LARGEST_POOL = 1000
_SUBSAMPLE = 250


def sample(
    pools: Pools, query: Query, selection: Selection, source: str, rng: np.random.Generator
) -> list[Selected]:
    """The picks' scores are 1, 1/2, 1/3 and so on, and only keep their order."""
    picks: list[Selected] = []
    for difficulty, quests, size in _allowed(pools, query, rng):
        count = min(len(quests), query.count - len(picks))
        at_random = _random_reason(difficulty)
        if pools.weights is None:
            for quest in rng.choice(quests, count, replace=False).tolist():
                picks.append(Selected(quest, 1 / (len(picks) + 1), source, at_random, 1 / size))
        else:
            # The Gumbel-max trick: the largest of log weight plus Gumbel noise is a draw by weight.
            keys = np.log(pools.weights(quests) + 1e-9) + rng.gumbel(size=len(quests))
            for drawn in range(count):
                is_explored = rng.random() < selection.explore_share
                left = np.flatnonzero(keys > -np.inf)
                place = left[rng.integers(len(left))] if is_explored else keys.argmax()
                keys[place] = -np.inf
                chance = selection.explore_share / (size - drawn)
                pick = Selected(int(quests[place]), 1 / (len(picks) + 1), "explore", at_random, chance)
                if not is_explored and pools.explain and difficulty is not None:
                    pick.source, pick.reason = source, pools.explain(pick.quest, difficulty)
                picks.append(pick)
        if len(picks) == query.count:
            break
    return picks


def _random_reason(difficulty: int | None) -> Reason:
    if difficulty is None:
        return Reason("random")
    return Reason("random_at_difficulty", {"difficulty": difficulty})


def _allowed(
    pools: Pools, query: Query, rng: np.random.Generator
) -> Iterator[tuple[int | None, Ints, float]]:
    """Each pool's difficulty, its allowed quests, and how many those are.

    Of a large pool it gives a random part and an estimate, so that no request filters the whole catalog.
    """
    for difficulty, pool in pools.by_difficulty:
        part = pool
        if len(pool) > _LARGEST_POOL:
            part = pool[rng.choice(len(pool), _SUBSAMPLE, replace=False, shuffle=False)]
        allowed = part[query.allows(part)]
        if len(allowed) < query.count and part is not pool:
            part, allowed = pool, pool[query.allows(pool)]
        if len(allowed):
            yield difficulty, allowed, len(allowed) * len(pool) / len(part)
