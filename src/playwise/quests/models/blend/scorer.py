"""`blend`'s scorer: a softmax over a query's candidates, from the prior and the trees' corrections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Ints, under
from playwise.quests.models import popular
from playwise.quests.models.blend.candidates import distinct, find_candidates, sample_allowed
from playwise.quests.models.blend.explanations import Explainer
from playwise.quests.models.blend.retrieval import Signals
from playwise.quests.models.blend.tree_inference import TreeEnsemble
from playwise.quests.models.protocol import Fit, NewQuests, Scores
from playwise.quests.queries import Query

_NEWEST = 100


def scorer(fit: Fit) -> "BlendScorer":
    signals = Signals(fit.training, under("signals", fit.learned))
    return BlendScorer(signals, TreeEnsemble(fit.learned["trees"]), popular.scorer(fit))


@dataclass(frozen=True, slots=True)
class BlendScorer:
    signals: Signals
    trees: TreeEnsemble
    popular: popular.PopularScorer

    def score(self, queries: Sequence[Query]) -> list[Scores]:
        return [self.score_one(query, self.unplayed(query)) for query in queries]

    def score_one(self, query: Query, unplayed: Ints, extra: Ints | None = None) -> Scores:
        """The log of the chance that the player chooses each candidate. `extra` are candidates too."""
        candidates = find_candidates(self.signals, query, extra)
        logits = candidates.prior + self.trees.corrections(candidates.by_feature)[: len(candidates.quests)]
        return Scores(
            candidates.quests,
            logits - np.logaddexp.reduce(logits),
            Explainer(self.signals, self.popular, query, candidates).reason,
            are_logs=True,
            new=NewQuests(unplayed, candidates.profile.affinity, self.signals.is_unplayed),
        )

    def unplayed(self, query: Query) -> Ints:
        """A sample of the allowed quests that nobody had played at the fit, with the newest among them."""
        added_since = query.catalog.everything[len(self.signals.quests) :]
        parts: list[Ints] = [self.signals.unplayed[:0]]
        for some in self.signals.unplayed, added_since:
            if len(some):
                parts += [sample_allowed(some, query), sample_allowed(some[-_NEWEST:], query)]
        quests = distinct(parts)
        # The player may have tried one of them since the fit.
        tried = list(filter(self.signals.is_unplayed, query.history.quest.tolist()))
        return quests[np.isin(quests, tried, invert=True)] if tried else quests
