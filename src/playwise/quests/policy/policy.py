"""The one ranker: filter a model's scores, handle the cold start, top up, and cut to k."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from playwise.core.arrays import Ints, Mask
from playwise.quests.models.protocol import Query, ScoredQuests, Scorer, best
from playwise.quests.reasons import Reason


class Ranked(NamedTuple):
    quest: int
    score: float
    source: str
    reason: Reason
    explore_chance: float


@dataclass(frozen=True, slots=True)
class Ranker:
    name: str
    scorer: Scorer
    popular: Scorer
    random: Scorer
    cold_start_level: float

    def rank(self, query: Query) -> list[Ranked]:
        return self.rank_all([query])[0]

    def rank_all(self, queries: Sequence[Query]) -> list[list[Ranked]]:
        scored = iter(self.scorer.score_all([query for query in queries if not self._is_cold(query)]))
        return [
            _top("cold_start", self.random.score(query), query)
            if self._is_cold(query)
            else self._topped_up(_top(self.name, next(scored), query), query)
            for query in queries
        ]

    def _is_cold(self, query: Query) -> bool:
        return query.level is not None and query.level < self.cold_start_level

    def _topped_up(self, picks: list[Ranked], query: Query) -> list[Ranked]:
        for scorer in self.popular, self.random:
            if len(picks) < query.count:
                rest = _after(picks, query)
                picks += _top("fallback", scorer.score(rest), rest)
        return picks


def _after(picks: list[Ranked], query: Query) -> Query:
    """The query for the places that `picks` leave open."""
    if not picks:
        return query
    taken = np.array([pick.quest for pick in picks])

    def allows(quests: Ints) -> Mask:
        return query.allows(quests) & np.isin(quests, taken, invert=True)

    return replace(query, count=query.count - len(picks), allows=allows)


def _top(source: str, scored: ScoredQuests, query: Query) -> list[Ranked]:
    allowed = query.allows(scored.quests).nonzero()[0]
    places = allowed[best(scored.scores[allowed], query.count)]
    quests, scores = scored.quests[places].tolist(), scored.scores[places].tolist()
    return [
        Ranked(quest, score, why.source or source, why.reason, why.explore_chance)
        for quest, score, why in zip(quests, scores, map(scored.explain, places.tolist()), strict=True)
    ]
