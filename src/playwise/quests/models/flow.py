"""What the player would choose and can just about finish: `blend`, steered to a chance of completion."""

from collections.abc import Sequence
from dataclasses import dataclass

from playwise.core.arrays import Floats, Ints, top_k
from playwise.quests.data.attempts import COMPLETE, UNKNOWN
from playwise.quests.models import blend
from playwise.quests.models.blend import learn as learn
from playwise.quests.models.blend.candidates import distinct, sample_allowed
from playwise.quests.models.blend.scorer import BlendScorer
from playwise.quests.models.protocol import Fit, NewQuests, Scores
from playwise.quests.queries import Query

_EASIEST_TARGET = 0.95
_MOST_SETBACKS = 3
_EXTRA_CANDIDATES = 25
_DAY = 86_400


def scorer(fit: Fit) -> "FlowScorer":
    return FlowScorer(blend.scorer(fit))


def target_chance(query: Query) -> float:
    """The designer's target, raised after a run of setbacks or a long absence."""
    settings, setbacks = query.settings.flow, 0
    for outcome in reversed(query.history.outcome.tolist()):
        if outcome == COMPLETE or setbacks == _MOST_SETBACKS:
            break
        if outcome != UNKNOWN:
            setbacks += 1
    raised = settings.target + setbacks * settings.ease_per_failure
    if query.idle >= settings.absence_days * _DAY:
        raised += settings.ease_after_absence
    return max(min(raised, _EASIEST_TARGET), settings.target)


@dataclass(frozen=True, slots=True)
class FlowScorer:
    blend: BlendScorer

    def score(self, queries: Sequence[Query]) -> list[Scores]:
        return [self._score(query) for query in queries]

    def _score(self, query: Query) -> Scores:
        """`blend`'s probabilities, times a Gaussian bell around the target chance."""
        forecast, target = query.player_forecast, target_chance(query)
        assert forecast is not None, "the registry refuses a log that gives no forecast"

        def misfit(quests: Ints) -> Floats:
            return abs(forecast.complete(quests) - target) / query.settings.flow.tolerance

        # The usual choices may all be too hard or too easy for this player, so add some that are not.
        unplayed = self.blend.unplayed(query)
        pool = distinct([sample_allowed(query.catalog.everything, query), unplayed])
        scores = self.blend.score_one(query, unplayed, extra=pool[top_k(-misfit(pool), _EXTRA_CANDIDATES)])
        scores.misfit = misfit(scores.quests)
        scores.values -= scores.misfit**2 / 2
        if new := scores.new:
            scores.new = NewQuests(
                unplayed, lambda some: new.affinity(some) - misfit(some) ** 2 / 2, new.is_new
            )
        return scores
