"""The paper's content-based method: difficulty from recent results, then taste."""

import math
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.data.attempts import COMPLETE, FAIL, UNKNOWN, Attempts, PlayLog
from playwise.quests.models.protocol import (
    CannotFit,
    Explanation,
    Fit,
    Learned,
    Query,
    ScoredQuests,
    Scorer,
    Training,
    in_given_order,
)
from playwise.quests.models.random import random_reason, shelves_near
from playwise.quests.paper_preset import find_aspects
from playwise.quests.reasons import Reason
from playwise.quests.settings import RulesSettings


def learn(training: Training, earlier: Fit | None) -> Learned:
    if training.log.first_level is None and len(training.log.attempts):
        raise CannotFit(
            "rules needs the player's level, and the log has no player_level column.",
            "Name it with --map player_level=COLUMN, or choose another model.",
        )
    if np.isnan(training.catalog.difficulty).all():
        raise CannotFit(
            "rules needs each quest's difficulty, and there is no difficulty column.",
            "Give a --catalog that has one, or choose another model.",
        )
    return {}


def scorer(fit: Fit) -> "RulesScorer":
    log, settings = fit.training.log, fit.training.settings.rules
    accuracy, health = _norm_of(log, "accuracy", None), _norm_of(log, "health_lost", settings.health_mean)
    return RulesScorer(settings, accuracy, health, log.has_outcomes)


@dataclass(frozen=True, slots=True)
class AspectNorm:
    """An aspect, and the reference that a player's results are held against."""

    column: int
    mean: float
    deviation: float

    def z_score(self, history: Attempts) -> float | None:
        values = history.aspects[history.outcome == COMPLETE, self.column].astype(float)
        values = values[~np.isnan(values)]
        if not len(values):
            return None
        return float(np.average(values, weights=np.arange(1, len(values) + 1)) - self.mean) / self.deviation


def _norm_of(log: PlayLog, aspect: str, mean_share: float | None) -> AspectNorm | None:
    name = find_aspects(log.aspects).get(aspect)
    if name is None:
        return None
    column = log.aspects.index(name)
    values = log.attempts.aspects[:, column].astype(float)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return None
    # With healing a share can pass 1, but percentages pass 2 nearly always.
    whole = 100 if np.quantile(values, 0.9) > 2 else 1
    return AspectNorm(
        column, float(values.mean()) if mean_share is None else mean_share * whole, values.std()
    )


@dataclass(frozen=True, slots=True)
class RulesScorer(Scorer):
    settings: RulesSettings
    accuracy: AspectNorm | None
    health: AspectNorm | None
    has_outcomes: bool

    def offset(self, history: Attempts) -> int:
        """How far above the player's level their quests should be."""
        settings = self.settings
        health = self.health.z_score(history) if self.health else None
        terms = [
            (settings.accuracy_weight, self.accuracy.z_score(history) if self.accuracy else None),
            (settings.health_weight, -health if health and settings.reading == "adaptive" else health),
            (settings.failure_weight, self._failure_term(history)),
        ]
        known = [
            (weight, np.clip(z, -settings.max_z, settings.max_z)) for weight, z in terms if z is not None
        ]
        total = sum(weight for weight, _ in known)
        mean = sum(weight * z for weight, z in known) / total if total else 0
        # Rounding first keeps float32 noise above a whole number from adding a level.
        return int(np.clip(math.ceil(round(mean, 5)), -settings.max_offset, settings.max_offset))

    def _failure_term(self, history: Attempts) -> float | None:
        settings = self.settings
        attempts = history[~np.isnan(history.level) & (history.outcome != UNKNOWN)]
        if not self.has_outcomes or not len(attempts):
            return None
        levels, level = np.unique(attempts.level.clip(1, settings.max_level).astype(int), return_inverse=True)
        rates = np.bincount(level, attempts.outcome == FAIL) / np.bincount(level)
        adaptive = settings.reading == "adaptive"
        all_weights = levels.sum() if adaptive else settings.max_level * (settings.max_level + 1) / 2
        z = float(settings.failure_mean - levels @ rates / all_weights) / settings.failure_deviation
        return z if adaptive else max(z, 0)

    def score(self, query: Query) -> ScoredQuests:
        wanted = (1 if query.level is None else query.level) + self.offset(query.history)
        taste = query.catalog.traits.taste(np.unique(query.history.quest))
        drawn: list[tuple[int, Explanation]] = []
        for difficulty, bucket, size in shelves_near(query, wanted):
            if difficulty is None or len(drawn) == query.count:
                break
            drawn += self._draw(query, difficulty, bucket, size, taste, query.count - len(drawn))
        return in_given_order(np.array([quest for quest, _ in drawn], np.int32), lambda at: drawn[at][1])

    def _draw(
        self, query: Query, difficulty: int, bucket: Ints, size: float, taste: Floats, count: int
    ) -> list[tuple[int, Explanation]]:
        traits, share = query.catalog.traits, self.settings.random_share
        # The largest of log weight plus Gumbel noise is a draw in proportion to the weights.
        keys = np.log(traits.match(taste, bucket) + 1e-9) + query.rng.gumbel(size=len(bucket))
        drawn: list[tuple[int, Explanation]] = []
        for _ in range(min(count, len(bucket))):
            left = np.flatnonzero(keys > -np.inf)
            if query.rng.random() < share:
                place = left[query.rng.integers(len(left))]
                reason, source = random_reason(difficulty), "explore"
            else:
                place = keys.argmax()
                reason, source = _reason(difficulty, traits.favourite(taste, bucket[place])), None
            keys[place] = -np.inf
            drawn.append((int(bucket[place]), Explanation(reason, source, share / (size - len(drawn)))))
        return drawn


def _reason(difficulty: int, favourite: tuple[str, str] | None) -> Reason:
    if favourite is None:
        return Reason("suits_skill", {"difficulty": difficulty})
    feature, value = favourite
    return Reason("suits_skill_and_taste", {"difficulty": difficulty, "feature": feature, "value": value})
