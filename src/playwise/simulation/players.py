"""How simulated players choose, fight, tire and come back.

Three numbers, marked below, were set to match the control curve of Sifa et al. (2018) under random quests.
The rest are plausible guesses. None was set by looking at any other model, and changing one calls for
`python -m benchmarks.simulation control`.

A fight is a run of random blows against a health bar, and a mood is a tally of what happened. Neither is
a chance of completion or a distance from one, so no recommender's formula is built into the players.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from playwise.core.events import Outcome
from playwise.simulation.quests import FEATURES, MAX_LEVEL, Quest

HOUR, DAY = 3600, 86_400

# Set to match the control curve: the chances of returning after a session, and of skipping a day.
_FIRST_RETURN = 0.182
_LATER_RETURN = 0.765
_SKIP_A_DAY = 0.23

_ATTRIBUTES = ("strength", "agility", "damage")
ASPECTS = (*_ATTRIBUTES, "accuracy", "health_lost", "completion_time")
"""With the level, the paper's seven."""
_MAX_POINTS = 10
_ATTRIBUTE_OF_PHASE = dict(zip(FEATURES["phase"], _ATTRIBUTES, strict=True))
_ROOMS = 5
_BLOW = 0.17
"""The share of their health that a middling player loses in a room of a quest at their level."""
_EASY_WIN = 0.3
_SETBACKS = {"complete": 0, "abandon": 0.4, "fail": 1}
_PLAY_ON = 0.9
_SAME_DAY = 0.2
_WAKING_HOURS = (7, 22, 17)
"""The earliest, the latest and the likeliest start of a session."""


@dataclass(frozen=True, slots=True)
class Attempt:
    quest: Quest
    outcome: Outcome
    level: int
    seconds: int
    aspects: dict[str, float]


@dataclass(frozen=True, slots=True)
class Temperament:
    """The defaults are the calibrated game's."""

    first_return: float = _FIRST_RETURN
    later_return: float = _LATER_RETURN
    patience: float = 1.0
    """A factor on every player's own."""


def hour_to_play(rng: Random) -> int:
    """In seconds after midnight."""
    return round(rng.triangular(*_WAKING_HOURS) * HOUR)


class Player:
    """Each has their own RNG, so that who they are does not depend on their arm or on anyone else."""

    def __init__(self, rng: Random, temperament: Temperament | None = None) -> None:
        self.rng, self.temperament = rng, temperament or Temperament()
        self.tastes = {value: rng.gauss(0, 0.6) for values in FEATURES.values() for value in values}
        self.talent = rng.lognormvariate(0, 0.25)
        self.learning = rng.uniform(0.02, 0.14)
        self.patience = rng.lognormvariate(0.6, 0.4) * self.temperament.patience
        # Players build their character for the phase that they like.
        self.build = [math.exp(2 * self.tastes[phase]) for phase in _ATTRIBUTE_OF_PHASE]
        self.points = dict.fromkeys(_ATTRIBUTES, 0)
        self.level, self.experience, self.attempts, self.sessions = 1, 0.0, 0, 0
        self.frustration, self.boredom = 0.0, 0.0
        self.last_kind: tuple[str, ...] = ()

    @property
    def skill(self) -> float:
        """It grows by the power law of practice."""
        return self.talent * (1 + self.attempts) ** self.learning

    @property
    def strain(self) -> float:
        """At 1, the player leaves for good."""
        return max(self.frustration, self.boredom) / self.patience

    def choose(self, offered: Sequence[Quest]) -> Quest:
        return self.rng.choices(offered, [math.exp(self._liking(quest)) for quest in offered])[0]

    def attempt(self, quest: Quest) -> Attempt:
        rng, liking = self.rng, self._liking(quest)
        edge = 1 + (self.points[_ATTRIBUTE_OF_PHASE[quest.phase]] - (self.level - 1) / 3) / 20
        threat = quest.menace * (quest.difficulty + 4) / ((self.level + 4) * self.skill * edge)
        outcome: Outcome = "complete"
        health_lost, seconds = 0.0, 0.0
        for _ in range(_ROOMS):
            health_lost += rng.gammavariate(2, _BLOW * threat / 2)
            seconds += rng.uniform(15, 45) * (1 + min(threat, 3))
            if health_lost >= 1:
                outcome = "fail"
                break
            if rng.random() < 0.02 * math.exp(-liking):
                outcome = "abandon"
                break
        aspects: dict[str, float] = {name: float(points) for name, points in self.points.items()}
        aspects["accuracy"] = round(rng.betavariate(12 * self.skill, 8), 2)
        aspects["health_lost"] = round(min(health_lost, 1.0), 2)
        aspects["completion_time"] = float(round(seconds))
        attempt = Attempt(quest, outcome, self.level, round(seconds), aspects)
        self._update_mood(attempt, liking)
        self.attempts += 1
        if outcome == "complete":
            self._gain_experience(quest)
        return attempt

    def plays_on(self) -> bool:
        return self.strain < 1 and self.rng.random() < _PLAY_ON

    def next_session(self, now: int) -> int | None:
        """End a session. Times are seconds since a midnight; None is never."""
        rng = self.rng
        return_chance = self.temperament.later_return if self.sessions else self.temperament.first_return
        if self.strain >= 1 or rng.random() >= return_chance * (1 - self.strain / 4):
            return None
        self.sessions += 1
        self.frustration, self.boredom = self.frustration / 4, self.boredom / 4
        if rng.random() < _SAME_DAY:
            return now + round(rng.uniform(1, 4) * HOUR)
        day = now // DAY + 1
        while rng.random() < _SKIP_A_DAY:
            day += 1
        return day * DAY + hour_to_play(rng)

    def _liking(self, quest: Quest) -> float:
        return quest.charm + sum(self.tastes[value] for value in quest.kind)

    def _update_mood(self, attempt: Attempt, liking: float) -> None:
        walkover = attempt.outcome == "complete" and attempt.aspects["health_lost"] < _EASY_WIN
        repeated = attempt.quest.kind == self.last_kind
        dullness = 0.6 * walkover + 0.3 * repeated + 0.2 - 0.4 * liking
        self.boredom = max(0.0, 0.8 * self.boredom + dullness)
        self.frustration = 0.6 * self.frustration + _SETBACKS[attempt.outcome]
        self.last_kind = attempt.quest.kind

    def _gain_experience(self, quest: Quest) -> None:
        self.experience += (quest.difficulty + 4) / (self.level + 4)
        while self.level < MAX_LEVEL and self.experience >= (needed := 1 + self.level // 4):
            self.experience -= needed
            self.level += 1
            preferences = zip(_ATTRIBUTES, self.build, strict=True)
            weights = [weight if self.points[name] < _MAX_POINTS else 0 for name, weight in preferences]
            self.points[self.rng.choices(_ATTRIBUTES, weights)[0]] += 1
