"""What is known before an attempt, about the quest and about the moment. Never the attempt's own aspects."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats, Ints, Mask, pair_keys
from playwise.quests.attempts import ABANDON, COMPLETE, FAIL, Attempts, PlayLog
from playwise.quests.catalog import Catalog

MOMENT = ("failed it before", "completed it before", "experience", "level")


@dataclass(frozen=True, slots=True)
class Scales:
    """Centres and spreads from the fit. An infinite spread switches an input off."""

    centres: Floats
    """Of difficulty, experience and level."""
    spreads: Floats

    @classmethod
    def of(cls, log: PlayLog, catalog: Catalog) -> Self:
        experience = np.log1p(log.step) if log.is_timed else np.empty(0)
        columns = [
            values[~np.isnan(values)] for values in (catalog.difficulty, experience, log.attempts.level)
        ]
        usable = [len(values) > 0 and values.min() < values.max() for values in columns]
        return cls(
            np.array([values.mean() if ok else 0 for values, ok in zip(columns, usable, strict=True)]),
            np.array([values.std() if ok else np.inf for values, ok in zip(columns, usable, strict=True)]),
        )

    def quests(self, catalog: Catalog) -> sp.csr_array:
        """A row per quest: its difficulty, whether that is missing, and its traits."""
        traits, unrated = catalog.traits, np.isnan(catalog.difficulty)
        difficulty = np.where(unrated, 0, (catalog.difficulty - self.centres[0]) / self.spreads[0])
        quest, place = np.nonzero(traits.codes < traits.size)
        has = sp.csr_array(
            (np.ones(len(quest)), (quest, traits.codes[quest, place])), (len(catalog), traits.size)
        )
        return sp.hstack([sp.csr_array(np.c_[difficulty, unrated & ~unrated.all()]), has], format="csr")

    def past(self, attempts: Attempts, player: Ints, step: Ints) -> Floats:
        """(attempts, MOMENT), each from the player's earlier attempts alone."""
        pair = pair_keys(player, attempts.quest)
        order = np.argsort(pair, kind="stable")
        first = np.searchsorted(pair[order], pair[order])
        outcomes = _setback_and_completion(attempts)[order]
        before = outcomes.cumsum(axis=0) - outcomes
        seen = np.empty_like(outcomes)
        seen[order] = before > before[first]
        # A log may give the level that an attempt ended at, which would give its outcome away.
        level = np.where(step > 0, np.r_[np.nan, attempts.level][:-1], np.minimum(attempts.level, 1))
        return self._moments(seen, step, np.where(np.isnan(level), attempts.level, level))

    def next(self, history: Attempts, level: float | None, quests: Ints) -> Floats:
        """(quests, MOMENT) for an attempt after `history`."""
        seen = np.zeros((max(quests.max(initial=0), history.quest.max(initial=0)) + 1, 2), bool)
        attempt, kind = _setback_and_completion(history).nonzero()
        seen[history.quest[attempt], kind] = True
        return self._moments(seen[quests], len(history), np.nan if level is None else level)

    def _moments(self, seen: Mask, step: Ints | int, level: Floats | float) -> Floats:
        moments = np.empty((len(seen), len(MOMENT)))
        moments[:, :2] = seen
        moments[:, 2] = (np.log1p(step) - self.centres[1]) / self.spreads[1]
        moments[:, 3] = np.where(np.isnan(level), 0, (level - self.centres[2]) / self.spreads[2])
        return moments


def _setback_and_completion(attempts: Attempts) -> Mask:
    return np.stack(
        [(attempts.outcome == FAIL) | (attempts.outcome == ABANDON), attempts.outcome == COMPLETE], 1
    )
