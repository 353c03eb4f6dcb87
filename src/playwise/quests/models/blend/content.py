"""Content-based signals: what the catalog alone says about a player's next quest, even an unplayed one."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.data.catalog import Catalog
from playwise.quests.models.blend import kernels
from playwise.quests.queries import Query

_BEFORE, _AFTER = 4, 6


@dataclass(slots=True, eq=False)
class ContentProfile:
    catalog: Catalog
    recent: Ints
    taste: Floats
    difficulty: float
    """Of the last few quests; NaN where none has one."""
    level: float

    @classmethod
    def of(cls, query: Query) -> Self:
        catalog, played = query.catalog, query.history.quest
        rated = [each for each in catalog.difficulty.take(played[-5:]).tolist() if not math.isnan(each)]
        return cls(
            catalog=catalog,
            recent=played[-5:],
            taste=catalog.traits.taste(played[-200:]),
            difficulty=sum(rated) / len(rated) if rated else np.nan,
            level=np.nan if query.level is None else float(query.level),
        )

    def affinity(self, quests: Ints) -> Floats:
        """Rough log-odds: high for a familiar kind of quest at a familiar difficulty."""
        catalog, codes = self.catalog, self.catalog.traits.codes
        return kernels.affinity(
            quests, codes, self.taste, catalog.difficulty, self.difficulty, catalog.difficulty_spread
        )

    def id_neighbours(self) -> Ints:
        """The quests whose ids sort next to the last one's, as level-8 does to level-7."""
        if not len(self.recent):
            return self.recent
        order, places = self.catalog.id_order
        place = places.item(self.recent[-1])
        return order[max(place - _BEFORE, 0) : place + _AFTER + 1]

    def fill_features(self, quests: Ints, out: Floats) -> None:
        """Fill the rows from `taste` to `catalog_gap_to_last` of `candidates.FEATURES`."""
        catalog, traits = self.catalog, self.catalog.traits
        out[0, : len(quests)] = traits.match(self.taste, quests)
        out[1, : len(quests)] = traits.match(traits.taste(self.recent, 0.5), quests)
        kernels.position_features(
            quests, self.recent, catalog.difficulty, catalog.id_order[1], self.difficulty, self.level, out[2:]
        )
