"""The one policy, from any model's scores to a full list: cold start, the model's picks, and fallbacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from playwise.core.arrays import Ints, Mask
from playwise.quests.models.protocol import Pools, Scorer, Scores
from playwise.quests.models.registry import ModelInfo
from playwise.quests.policy.exploration import Ranked
from playwise.quests.policy.ranking import rank
from playwise.quests.policy.sampling import sections_of
from playwise.quests.policy.slate import Section, Selection, Slate
from playwise.quests.queries import Query

_PLAIN = Selection()
_FITS_WITHIN = 2.0
"""A quest fits the player if its misfit is at most so far above the least."""


@dataclass(frozen=True, slots=True)
class Policy:
    model: ModelInfo
    popular: Scorer
    random: Scorer

    def is_cold_start(self, query: Query) -> bool:
        if self.model.serves_beginners or query.level is None:
            return False
        return query.level < query.settings.ranking.cold_start_level

    def slate(self, query: Query, scores: Scores | Pools | None) -> Slate:
        """`scores` is None at a cold start, for which the model is not asked."""
        if scores is None:
            return Slate(_sections(self.random.score([query])[0], query, _PLAIN, "cold_start"))
        selection = self._selection(query)
        sections = _sections(scores, query, selection, self.model.name)
        for fallback in self.popular, self.random:
            if sum(section.places for section in sections) < query.count:
                rest = _for_open_places(query, sections)
                sections += _sections(fallback.score([rest])[0], rest, _PLAIN, "fallback")
        if isinstance(scores, Scores) and selection.explore_share:
            sections = _with_exploration(sections, _explorable_quests(scores, query), selection.explore_share)
        return Slate(sections)

    def _selection(self, query: Query) -> Selection:
        parameters = {name: query.settings.value_of(key) for name, key in self.model.policy_settings.items()}
        if (share := query.settings.ranking.explore_share) is not None:
            parameters["explore_share"] = share
        return Selection(**parameters)


def _sections(scores: Scores | Pools, query: Query, selection: Selection, source: str) -> list[Section]:
    if isinstance(scores, Pools):
        return list(sections_of(scores, query, selection, source))
    return [rank(scores, query, selection, source)]


def _for_open_places(query: Query, sections: Sequence[Section]) -> Query:
    """The list is short, so every section shows all of its quests, whatever is drawn."""
    taken = [quest for section in sections for quest in section.quests.tolist()]
    if not taken:
        return query

    def allows(quests: Ints) -> Mask:
        return query.allows(quests) & np.isin(quests, taken, invert=True)

    return replace(query, count=query.count - len(taken), allows=allows)


def _explorable_quests(scores: Scores, query: Query) -> Ints:
    """The candidates that fit the player, if the model can tell; otherwise every quest that is allowed."""
    if scores.misfit is None:
        quests = query.catalog.everything if query.candidates is None else query.candidates
        return quests[query.allows(quests)]
    allowed = query.allows(scores.quests)
    quests, misfit = scores.quests[allowed], scores.misfit[allowed]
    return quests[misfit <= misfit.min(initial=np.inf) + _FITS_WITHIN]


def _with_exploration(sections: Sequence[Section], quests: Ints, share: float) -> list[Section]:
    """The ranked places, which come first, as one section. Any others are random already."""
    ranked = [section for section in sections if isinstance(section, Ranked)]
    used = np.concatenate([section.quests for section in sections])
    explored = Ranked(
        picks=[pick for section in ranked for pick in section.picks],
        explorable=np.concatenate([section.explorable for section in ranked]),
        share=float(share),
        alternatives=quests[np.isin(quests, used, invert=True, kind="table")],
    )
    return [explored, *sections[len(ranked) :]]
