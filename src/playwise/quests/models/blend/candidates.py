"""The quests worth ranking for one query, with the features that the ranker learns from.

Saved models depend on the order and meaning of these features: see `quests.model_folder.VERSION`.
"""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from playwise.core.arrays import Floats, Ints, top_k
from playwise.quests.data.kernels import stratified_sample
from playwise.quests.models.blend import kernels
from playwise.quests.models.blend.content import ContentProfile
from playwise.quests.models.blend.retrieval import SOURCES, Signals, SignalScores
from playwise.quests.queries import Query

_SMALL_CATALOG = 200
_PER_SOURCE = 16
_SAMPLE = 400

_POPULARITY = ("popular", "trend", "slow_trend")
# The prior is a mixture of the sources with these weights.
_MIXTURE = {"next": 0.3, "soon_of_recent": 0.2, "ease": 0.15, "neighbours": 0.2, "popular": 0.15}
_PRIOR_WEIGHTS = np.array([_MIXTURE.get(source, 0) for source in (*SOURCES, *_POPULARITY)])

_FEATURE_GROUPS = (
    (
        *SOURCES,
        *(f"{source}_among_candidates" for source in (*SOURCES, *_POPULARITY)),
        *(*_POPULARITY, "age", "usual_stage", "tries_per_player"),
    ),
    ("prior_below_best", "stage_gap"),
    (
        *("taste", "recent_taste", "difficulty", "difficulty_over_usual", "difficulty_over_level"),
        *("id_gap_to_last", "id_gap_to_nearest", "catalog_gap_to_last"),
    ),
    ("own_tries", "attempts_since_own_try", "own_last_outcome"),
    ("history_length", "last_outcome", "lag", "times_last_was_followed", "next_share_left"),
)
FEATURES = tuple(name for group in _FEATURE_GROUPS for name in group)
_SIGNALS, _PRIOR, _CONTENT, _HISTORY, _CONTEXT = (
    slice(*ends) for ends in pairwise(accumulate(map(len, _FEATURE_GROUPS), initial=0))
)
_USUAL_STAGE = FEATURES.index("usual_stage")


@dataclass(slots=True, eq=False)
class Candidates:
    quests: Ints
    by_feature: Floats
    """(features, the quests and some padding)."""
    prior: Floats
    """Logits from a fixed mixture of the signals. The trees correct it, and a tiny log gets it as it is."""
    signal_scores: SignalScores
    profile: ContentProfile

    @property
    def features(self) -> Floats:
        return self.by_feature.T[: len(self.quests)]


def sample_allowed(quests: Ints, query: Query) -> Ints:
    """The allowed ones in a bounded sample of `quests`, so that no request scores the whole catalog.

    The sample follows from the player's history, so it is deterministic and changes with each attempt.
    """
    if len(quests) > _SAMPLE:
        quests = quests.take(stratified_sample(len(quests), _SAMPLE, query.history.quest))
    return quests[query.allows(quests)]


def distinct(parts: list[Ints]) -> Ints:
    """In rising order. It is `np.unique`, without that one's cost for a few hundred values."""
    quests = np.concatenate(parts)
    quests.sort()
    is_first = np.ones(len(quests), bool)
    is_first[1:] = quests[1:] != quests[:-1]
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

    padded = kernels.LANES * math.ceil(len(quests) / kernels.LANES)
    rows = np.zeros((len(FEATURES), padded), np.float32)
    prior, next_share_left = kernels.signal_features(
        quests, signal_scores.shares, signals.quests, _PRIOR_WEIGHTS, rows[_SIGNALS]
    )
    prior += profile.affinity(quests)
    prior_below_best, stage_gap = rows[_PRIOR]
    prior_below_best[: len(quests)] = prior - prior.max(initial=-np.inf)
    stage_gap[:] = rows[_USUAL_STAGE] - math.log1p(len(history))
    profile.fill_features(quests, rows[_CONTENT])
    kernels.history_features(quests, history.quest, history.outcome, rows[_HISTORY])
    last_outcome = history.outcome.item(-1) if len(history) else np.nan
    rows[_CONTEXT].T[:] = (
        len(history),
        last_outcome,
        signal_scores.lag,
        signal_scores.followed,
        next_share_left,
    )
    return Candidates(quests, rows, prior, signal_scores, profile)


def _retrieve(signals: Signals, scores: SignalScores, profile: ContentProfile, query: Query) -> list[Ints]:
    """The top quests of each source."""
    count = max(_PER_SOURCE, query.count)
    sampled = sample_allowed(query.catalog.everything, query)
    return [
        *(query.first_allowed(ranking, count) for ranking in signals.rankings),
        scores.quests[kernels.top_rows(scores.shares[1], query.allows(scores.quests), count)],
        sampled[top_k(profile.affinity(sampled), count)],
        profile.id_neighbours(),
        query.history.quest[-10:],
    ]
