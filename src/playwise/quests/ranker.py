"""The one ranker: filter a model's scores, handle the cold start, top up, and cut to k."""

from dataclasses import dataclass, replace

import numpy as np

from playwise.core.arrays import Ints, Mask
from playwise.quests.model import Query, Scorer, best
from playwise.quests.reasons import Reason


@dataclass(frozen=True, slots=True)
class Ranked:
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
        if query.level is not None and query.level < self.cold_start_level:
            stages = [("cold_start", self.random)]
        else:
            stages = [(self.name, self.scorer), ("fallback", self.popular), ("fallback", self.random)]
        picks: list[Ranked] = []
        for source, scorer in stages:
            if len(picks) < query.count:
                picks += _top(source, scorer, _after(picks, query))
        return picks


def _after(picks: list[Ranked], query: Query) -> Query:
    """The query for the places that `picks` leave open."""
    if not picks:
        return query
    free = np.ones(len(query.catalog), bool)
    free[[pick.quest for pick in picks]] = False

    def allows(quests: Ints) -> Mask:
        return query.allows(quests) & free[quests]

    return replace(query, count=query.count - len(picks), allows=allows)


def _top(source: str, scorer: Scorer, query: Query) -> list[Ranked]:
    scored = scorer.score(query)
    allowed = np.flatnonzero(query.allows(scored.quests))
    picks = []
    for position in allowed[best(scored.scores[allowed], query.count)].tolist():
        why = scored.explain(position)
        quest, score = int(scored.quests[position]), float(scored.scores[position])
        picks.append(Ranked(quest, score, why.source or source, why.reason, why.explore_chance))
    return picks
