"""What the player would choose: candidates from cheap signals, ranked by a learned model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints, prefixed, under
from playwise.quests.blending.candidates import Candidates, gather, sample_of
from playwise.quests.blending.counting import count_signals
from playwise.quests.blending.explaining import reason_for
from playwise.quests.blending.rehearsal import rehearse
from playwise.quests.blending.signals import Signals
from playwise.quests.blending.trees import Trees, grow_trees
from playwise.quests.model import (
    Explanation,
    Fit,
    Learned,
    Query,
    ScoredQuests,
    Training,
    best,
    require_attempts,
)

_STALE = 1.5  # The trees are kept until the log has grown by this factor; the counts are always new.
_NEWEST = 100


def learn(training: Training, earlier: Fit | None) -> Learned:
    require_attempts(training)
    rows = len(training.log.attempts)
    if earlier and earlier.learned["rehearsed_rows"] <= rows < _STALE * earlier.learned["rehearsed_rows"]:
        ranking = {name: earlier.learned[name] for name in ("trees", "rehearsed_rows")}
    else:
        trees = grow_trees(rehearse(training), training.seed, training.progress)
        ranking = {"trees": trees, "rehearsed_rows": np.array(rows)}
    return ranking | prefixed("signals", count_signals(training))


def scorer(fit: Fit) -> "BlendScorer":
    signals = Signals(fit.training, under("signals", fit.learned))
    return BlendScorer(signals, Trees(fit.learned["trees"]), fit.training.settings.blend.new_share)


@dataclass(frozen=True, slots=True)
class BlendScorer:
    signals: Signals
    trees: Trees
    new_share: float

    def score(self, query: Query) -> ScoredQuests:
        candidates, log_chances = self.choices(query)
        top = best(log_chances, query.count)
        quests = self.with_new_quests(query, candidates.quests[top], candidates.habits.appeal)
        return ScoredQuests(
            quests,
            np.exp(log_chances[top]),
            lambda place: Explanation(reason_for(self.signals, query, candidates, int(quests[place]))),
        )

    def choices(self, query: Query, extra: Ints | None = None) -> tuple[Candidates, Floats]:
        """The candidates, and the log of the chance that the player chooses each among them."""
        candidates = gather(self.signals, query, extra)
        scores = candidates.guess + self.trees.corrections(candidates.features)
        return candidates, scores - np.logaddexp.reduce(scores)

    def unplayed(self, query: Query) -> Ints:
        """Some of the allowed quests that nobody had played at the fit, the newest among them."""
        added = np.arange(len(self.signals.quests), len(query.catalog))
        newest = np.r_[self.signals.unplayed[-_NEWEST:], added[-_NEWEST:]]
        drawn = [sample_of(quests, query) for quests in (self.signals.unplayed, added, newest)]
        return np.setdiff1d(np.concatenate(drawn), query.history.quest)

    def with_new_quests(self, query: Query, listed: Ints, appeal: Callable[[Ints], Floats]) -> Ints:
        """`listed` with the most appealing unplayed quests in its last places, unless it has one already.

        Without offers, they would never get the plays to earn a place.
        """
        places = int(self.new_share * len(listed) + 1e-9)
        if not places or not self.signals.about(listed)[:, 0].all():
            return listed
        unplayed = self.unplayed(query)
        fresh = unplayed[best(appeal(unplayed), places)]
        return np.r_[listed[: len(listed) - len(fresh)], fresh]
