"""The two chances together: learning them from a log, and asking them about one player."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playwise.core.arrays import Floats, Ints, Mask, prefixed, under
from playwise.quests.attempts import ABANDON, COMPLETE, FAIL, UNKNOWN, Attempts, PlayLog
from playwise.quests.catalog import Catalog
from playwise.quests.completion.chance import Chance, Skill
from playwise.quests.completion.effects import Trials
from playwise.quests.completion.inputs import Scales

NO_SETBACKS = "the log does not have both completions and failures or abandons"


def _completions(outcome: Ints) -> tuple[Mask, Mask]:
    """Which attempts bear on the chance, and which of them say yes."""
    return outcome != UNKNOWN, outcome == COMPLETE


def _abandons(outcome: Ints) -> tuple[Mask, Mask]:
    return (outcome == FAIL) | (outcome == ABANDON), outcome == ABANDON


def has_setbacks(log: PlayLog) -> bool:
    return _varies(*_completions(log.attempts.outcome))


def _varies(rows: Mask, result: Mask) -> bool:
    return bool(0 < result.sum() < rows.sum())


def learn_forecast(log: PlayLog, catalog: Catalog, seed: int) -> dict[str, NDArray[Any]]:
    """Nothing, where the outcomes are all alike."""
    if not has_setbacks(log):
        return {}
    scales = Scales.of(log, catalog)
    described, moments = scales.quests(catalog), scales.past(log.attempts, log.player, log.step)
    learned = {"forecast.centres": scales.centres, "forecast.spreads": scales.spreads}
    for name, question in (("complete", _completions), ("abandon", _abandons)):
        rows, result = question(log.attempts.outcome)
        if _varies(rows, result):
            trials = Trials(log.player[rows], log.attempts.quest[rows], moments[rows], result[rows])
            chance = Chance.fit(trials, described, is_timed=log.is_timed, seed=seed)
            learned |= prefixed(f"forecast.{name}", chance.arrays())
    return learned


@dataclass(frozen=True, slots=True)
class Forecast:
    scales: Scales
    complete: Chance
    abandon: Chance | None
    """Given that the quest is not completed. None where the log does not tell that from failing."""

    @classmethod
    def of(cls, learned: Mapping[str, NDArray[Any]]) -> Self | None:
        if not (parts := under("forecast", learned)):
            return None
        abandon = under("abandon", parts)
        scales = Scales(parts["centres"], parts["spreads"])
        return cls(scales, Chance(**under("complete", parts)), Chance(**abandon) if abandon else None)

    def extended(self, catalog: Catalog) -> Self:
        described = self.scales.quests(catalog)
        abandon = self.abandon.extended(described) if self.abandon else None
        return type(self)(self.scales, self.complete.extended(described), abandon)


@dataclass(frozen=True, eq=False)
class Outlook:
    """One player's chances on their next attempt."""

    forecast: Forecast
    history: Attempts
    level: float | None

    def complete(self, quests: Ints) -> Floats:
        return self.forecast.complete.predict(self._skill, quests, self._next(quests))

    def abandon(self, quests: Ints) -> Floats | None:
        if (chance := self.forecast.abandon) is None:
            return None
        habit = self._estimate(chance, *_abandons(self.history.outcome))
        return (1 - self.complete(quests)) * chance.predict(habit, quests, self._next(quests))

    @cached_property
    def _skill(self) -> Skill:
        return self._estimate(self.forecast.complete, *_completions(self.history.outcome))

    @cached_property
    def _past(self) -> Floats:
        steps = np.arange(len(self.history))
        return self.forecast.scales.past(self.history, np.zeros_like(steps), steps)

    def _estimate(self, chance: Chance, rows: Mask, result: Mask) -> Skill:
        return chance.skill(self.history.quest[rows], self._past[rows], result[rows])

    def _next(self, quests: Ints) -> Floats:
        return self.forecast.scales.next(self.history, self.level, quests)
