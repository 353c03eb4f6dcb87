"""The quests worth ranking for one query, with the features that the ranking learns from.

Saved models depend on the order and meaning of these features: see `quests.saved.VERSION`.
"""

import math
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.data.kernels import spread_over
from playwise.quests.models.blend import kernels
from playwise.quests.models.blend.content import ContentProfile
from playwise.quests.models.blend.retrieval import SOURCES, Signals, SignalScores
from playwise.quests.models.popular import first_allowed
from playwise.quests.models.protocol import Query, best

_SMALL_CATALOG = 200
_PER_SOURCE = 16
_SAMPLE = 400
# How far the rule of thumb trusts each source.
_PRIOR_WEIGHT = {"next": 0.3, "soon_of_recent": 0.2, "ease": 0.15, "neighbours": 0.2, "popular": 0.15}
_PRIOR_WEIGHTS = np.array(
    [_PRIOR_WEIGHT.get(source, 0) for source in (*SOURCES, "popular", "trend", "slow_trend")]
)
# Where each group of features begins.
_ABOUT = len(SOURCES) + len(_PRIOR_WEIGHTS)
_GUESS, _HABITS, _OWN, _MOMENT, _WIDTH = (_ABOUT + start for start in (6, 8, 16, 19, 24))


@dataclass(slots=True, eq=False)
class Candidates:
    quests: Ints
    by_feature: Floats
    """(features, the quests and some padding)."""
    prior: Floats
    """Log-odds by a rule of thumb. The learned ranking corrects it, and a tiny log gets it as it is."""
    signal_scores: SignalScores
    profile: ContentProfile

    @property
    def features(self) -> Floats:
        return self.by_feature.T[: len(self.quests)]


def sample_allowed(quests: Ints, query: Query) -> Ints:
    """A bounded random draw of the allowed ones among `quests`, so that no request scans the catalog."""
    if len(quests) > _SAMPLE:
        quests = quests.take(spread_over(len(quests), query.rng.random(_SAMPLE)))
    return quests[query.allows(quests)]


def distinct(parts: list[Ints]) -> Ints:
    """In rising order. It is `np.unique`, without that one's cost for a few hundred values."""
    quests = np.concatenate(parts)
    quests.sort()
    is_first = np.empty(len(quests), bool)
    is_first[:1], is_first[1:] = True, quests[1:] != quests[:-1]
    return quests[is_first]


def find_candidates(signals: Signals, query: Query, extra: Ints | None = None) -> Candidates:
    signal_scores, profile, history = signals.scores_for(query), ContentProfile.of(query), query.history
    if query.candidates is not None:
        quests = query.candidates
    elif len(query.catalog) <= _SMALL_CATALOG:
        quests = query.catalog.everything
    else:
        found = _retrieve(signals, signal_scores, profile, query)
        quests = distinct(found if extra is None else [*found, extra])
    quests = quests[query.allows(quests)]

    rows = np.zeros((_WIDTH, len(quests) + -len(quests) % kernels.LANES), np.float32)
    # A share among the quests that are left matters more than a share among all.
    prior, still_next = kernels.signal_features(
        quests, signal_scores.shares, signals.quests, _PRIOR_WEIGHTS, rows
    )
    prior += profile.affinity(quests)
    rows[_GUESS, : len(quests)] = prior - prior.max(initial=-np.inf)
    rows[_GUESS + 1] = rows[_ABOUT + 4] - math.log1p(len(history))
    profile.describe(quests, rows[_HABITS:_OWN])
    kernels.history_features(quests, history.quest, history.outcome, rows[_OWN:_MOMENT])
    last_outcome = history.outcome.item(-1) if len(history) else np.nan
    rows[_MOMENT:].T[:] = len(history), last_outcome, signal_scores.lag, signal_scores.followed, still_next
    return Candidates(quests, rows, prior, signal_scores, profile)


def _retrieve(
    signals: Signals, signal_scores: SignalScores, profile: ContentProfile, query: Query
) -> list[Ints]:
    count = max(_PER_SOURCE, query.count)
    found = [first_allowed(ranking, query, count) for ranking in signals.rankings]
    found.append(
        signal_scores.quests[
            kernels.top_rows(signal_scores.shares[1], query.allows(signal_scores.quests), count)
        ]
    )
    drawn = sample_allowed(query.catalog.everything, query)
    return [
        *found,
        drawn[best(profile.affinity(drawn), count)],
        profile.id_neighbours(),
        query.history.quest[-10:],
    ]
