"""What the player would choose and can just about finish: `blend`, steered to a chance of completion."""

from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.completion.forecast import NO_SETBACKS, has_setbacks
from playwise.quests.data.attempts import COMPLETE, UNKNOWN
from playwise.quests.models import blend
from playwise.quests.models.blend.candidates import distinct, sample_allowed
from playwise.quests.models.blend.kernels import fill
from playwise.quests.models.blend.scorer import BlendScorer
from playwise.quests.models.protocol import (
    CannotFit,
    Explanation,
    Fit,
    Learned,
    Query,
    ScoredQuests,
    Scorer,
    Training,
    best,
)
from playwise.quests.reasons import Reason
from playwise.quests.settings import FlowSettings

_EASIEST_TARGET = 0.95
_MOST_FAILURES = 3
_NOMINEES = 25
_DAY = 86_400


def learn(training: Training, earlier: Fit | None) -> Learned:
    _require_setbacks(training)
    return blend.learn(training, earlier)


def scorer(fit: Fit) -> "FlowScorer":
    _require_setbacks(fit.training)
    return FlowScorer(blend.scorer(fit), fit.training.settings.flow)


def _require_setbacks(training: Training) -> None:
    if not has_setbacks(training.log):
        raise CannotFit(
            f"flow needs to know what players fail at, and {NO_SETBACKS}.",
            "Name the outcome with --map outcome=COLUMN, or use blend.",
        )


@dataclass(frozen=True, slots=True)
class FlowScorer(Scorer):
    blend: BlendScorer
    settings: FlowSettings

    def target(self, query: Query) -> float:
        """The designer's target, raised after a run of setbacks or a long absence."""
        settings = self.settings
        known = (outcome for outcome in reversed(query.history.outcome.tolist()) if outcome != UNKNOWN)
        setbacks = len(list(takewhile(lambda outcome: outcome != COMPLETE, islice(known, _MOST_FAILURES))))
        absent = query.idle >= settings.absence_days * _DAY
        eased = settings.target + setbacks * settings.ease_per_failure + absent * settings.ease_after_absence
        return max(min(eased, _EASIEST_TARGET), settings.target)

    def score(self, query: Query) -> ScoredQuests:
        player_forecast, target = query.player_forecast, self.target(query)
        assert player_forecast is not None, "`scorer` refuses a log that gives no forecast"

        def misfit(quests: Ints) -> Floats:
            return abs(player_forecast.complete(quests) - target) / self.settings.tolerance

        # The usual choices may all be too hard or too easy for this player, so add some that are not.
        unplayed = self.blend.unplayed(query)
        pool = distinct([sample_allowed(query.catalog.everything, query), unplayed])
        candidates, log_chances = self.blend.choices(query, pool[best(-misfit(pool), _NOMINEES)])
        misfits, traits = misfit(candidates.quests), query.catalog.traits
        places, scores, explored, chances = fill(
            candidates.quests,
            log_chances - misfits**2 / 2,
            misfits,
            (traits.codes, traits.size),
            float(self.settings.variety),
            float(self.settings.explore_share),
            query.rng.random((min(query.count, len(misfits)), 2)),
        )
        listed, explainer = candidates.quests[places], self.blend.explainer(query, candidates)
        quests = self.blend.with_new_quests(
            listed, unplayed, lambda new: candidates.profile.affinity(new) - misfit(new) ** 2 / 2
        )

        def explain(place: int) -> Explanation:
            if (quest := quests.item(place)) != listed.item(place):
                return Explanation(explainer.reason(quest))
            if explored.item(place):
                return Explanation(Reason("explore"), "explore", chances.item(place))
            return Explanation(explainer.reason(quest), None, chances.item(place))

        return ScoredQuests(quests, np.exp(scores), explain)
