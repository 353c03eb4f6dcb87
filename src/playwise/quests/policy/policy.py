"""The one policy, from any model's scores to a full list: cold start, the model's picks, and fallbacks."""

from dataclasses import dataclass, replace

import numpy as np

from playwise.core.arrays import Ints, Mask
from playwise.quests.models.protocol import Pools, Scorer, Scores
from playwise.quests.models.registry import ModelInfo
from playwise.quests.policy.sampling import sample
from playwise.quests.policy.selection import Selected, Selection, select
from playwise.quests.queries import Query

_PLAIN = Selection()


def is_cold_start(query: Query) -> bool:
    return query.level is not None and query.level < query.settings.ranking.cold_start_level


@dataclass(frozen=True, slots=True)
class Policy:
    model: ModelInfo
    popular: Scorer
    random: Scorer

    def choose(self, query: Query, scores: Scores | Pools | None, rng: np.random.Generator) -> list[Selected]:
        """`scores` is None at a cold start, for which the model is not asked."""
        if scores is None:
            return _pick(self.random.score([query])[0], query, _PLAIN, "cold_start", rng)
        parameters = {name: query.settings.value_of(key) for name, key in self.model.policy_settings.items()}
        picks = _pick(scores, query, Selection(**parameters), self.model.name, rng)
        for fallback in self.popular, self.random:
            if len(picks) < query.count:
                rest = _for_open_places(query, picks)
                picks += _pick(fallback.score([rest])[0], rest, _PLAIN, "fallback", rng)
        return picks


def _pick(
    scores: Scores | Pools, query: Query, selection: Selection, source: str, rng: np.random.Generator
) -> list[Selected]:
    if isinstance(scores, Pools):
        return sample(scores, query, selection, source, rng)
    return select(scores, query, selection, source, rng)


def _for_open_places(query: Query, picks: list[Selected]) -> Query:
    if not picks:
        return query
    taken = np.array([pick.quest for pick in picks])

    def allows(quests: Ints) -> Mask:
        return query.allows(quests) & np.isin(quests, taken, invert=True)

    return replace(query, count=query.count - len(picks), allows=allows)
