"""`blend` at work: ranks a query's candidates, and makes room for new quests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints, under
from playwise.quests.models import popular
from playwise.quests.models.blend.candidates import Candidates, distinct, find_candidates, sample_allowed
from playwise.quests.models.blend.explanations import Explainer
from playwise.quests.models.blend.retrieval import Signals
from playwise.quests.models.blend.tree_inference import TreeEnsemble
from playwise.quests.models.protocol import Explanation, Fit, Query, ScoredQuests, Scorer, best

_NEWEST = 100


def scorer(fit: Fit) -> "BlendScorer":
    signals = Signals(fit.training, under("signals", fit.learned))
    new_share = fit.training.settings.blend.new_share
    return BlendScorer(signals, TreeEnsemble(fit.learned["trees"]), popular.scorer(fit), new_share)


@dataclass(frozen=True, slots=True)
class BlendScorer(Scorer):
    signals: Signals
    trees: TreeEnsemble
    popular: popular.PopularScorer
    new_share: float

    def score(self, query: Query) -> ScoredQuests:
        candidates, log_chances = self.choices(query)
        top = best(log_chances, query.count)
        quests = self.with_new_quests(
            candidates.quests[top], self.unplayed(query), candidates.profile.affinity
        )
        explainer = self.explainer(query, candidates)
        return ScoredQuests(
            quests, np.exp(log_chances[top]), lambda place: Explanation(explainer.reason(quests.item(place)))
        )

    def choices(self, query: Query, extra: Ints | None = None) -> tuple[Candidates, Floats]:
        """The candidates, and the log of the chance that the player chooses each among them."""
        candidates = find_candidates(self.signals, query, extra)
        scores = candidates.prior + self.trees.corrections(candidates.by_feature)[: len(candidates.quests)]
        return candidates, scores - np.logaddexp.reduce(scores)

    def explainer(self, query: Query, candidates: Candidates) -> Explainer:
        return Explainer(self.signals, self.popular, query, candidates)

    def unplayed(self, query: Query) -> Ints:
        """Some of the allowed quests that nobody had played at the fit, the newest among them."""
        old, added = self.signals.unplayed, query.catalog.everything[len(self.signals.quests) :]
        parts = [part for quests in (old, added) if len(quests) for part in (quests, quests[-_NEWEST:])]
        quests = distinct([old[:0], *(sample_allowed(part, query) for part in parts)])
        # Only an attempt since the fit can be at one of them.
        tried = [quest for quest in query.history.quest.tolist() if not self.signals.share(quest)]
        return quests[np.isin(quests, tried, invert=True)] if tried else quests

    def with_new_quests(self, listed: Ints, unplayed: Ints, affinity: Callable[[Ints], Floats]) -> Ints:
        """`listed` with the most appealing unplayed quests in its last places, unless it has one already.

        Without offers, they would never get the plays to earn a place.
        """
        places = int(self.new_share * len(listed) + 1e-9)
        if not places or not len(unplayed) or not all(map(self.signals.share, listed.tolist())):
            return listed
        fresh = unplayed[best(affinity(unplayed), places)]
        return np.concatenate([listed[: len(listed) - len(fresh)], fresh])
