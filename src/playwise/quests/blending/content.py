"""What the catalog alone says about a player's next quest. It needs no plays of that quest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from playwise.core.arrays import Floats, Ints, fading
from playwise.quests.catalog import Catalog
from playwise.quests.model import Query

_BESIDE = np.arange(-4, 7)


@dataclass(frozen=True, slots=True, eq=False)
class Habits:
    catalog: Catalog
    recent: Ints
    taste: Floats
    recent_taste: Floats
    difficulty: float
    """Of the last few quests; NaN where none has one."""
    level: float

    @classmethod
    def of(cls, query: Query) -> Self:
        catalog, played = query.catalog, query.history.quest
        recent = played[-5:]
        rated = catalog.difficulty[recent]
        rated = rated[~np.isnan(rated)]
        return cls(
            catalog=catalog,
            recent=recent,
            taste=catalog.traits.taste(played[-200:]),
            recent_taste=catalog.traits.taste(recent, fading(len(recent), 0.5)),
            difficulty=float(rated.mean()) if len(rated) else np.nan,
            level=np.nan if query.level is None else query.level,
        )

    def appeal(self, quests: Ints) -> Floats:
        """Rough log-odds: high for a familiar kind of quest at a familiar difficulty."""
        gap = abs(self.catalog.difficulty[quests] - self.difficulty) / self.catalog.difficulty_spread
        return 3 * self.catalog.traits.match(self.taste, quests) - np.fmin(gap, 2) * (
            not np.isnan(self.difficulty)
        )

    def beside_last(self) -> Ints:
        """The quests whose ids sort next to the last one's, as level-8 does to level-7."""
        order, place = self.catalog.id_order
        return order[np.clip(place[self.recent[-1:], None] + _BESIDE, 0, len(order) - 1).ravel()]

    def features(self, quests: Ints) -> list[Floats | Ints]:
        catalog, nothing = self.catalog, np.full(len(quests), np.nan)
        difficulty, place = catalog.difficulty[quests], catalog.id_order[1]
        by_id = place[quests, None] - place[self.recent]
        from_last = (
            [by_id[:, -1], abs(by_id).min(axis=1), quests - self.recent[-1]] if len(self.recent) else []
        )
        return [
            catalog.traits.match(self.taste, quests),
            catalog.traits.match(self.recent_taste, quests),
            difficulty,
            difficulty - self.difficulty,
            difficulty - self.level,
            *([gap.clip(-30, 30) for gap in from_last] or [nothing] * 3),
        ]
