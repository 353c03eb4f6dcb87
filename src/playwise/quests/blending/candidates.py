"""The quests worth ranking for one query, with the features that the ranking learns from.

Saved models depend on the order and meaning of these features: see `quests.saved.VERSION`.
"""

from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.attempts import Attempts
from playwise.quests.blending.content import Habits
from playwise.quests.blending.kernels import leaders
from playwise.quests.blending.signals import SOURCES, Opinions, Signals
from playwise.quests.model import Query, best
from playwise.quests.models.popular import first_allowed

_SMALL_CATALOG = 200
_PER_SOURCE = 16
_SAMPLE = 400
# How far the rule of thumb trusts each source; popularity has the rest.
TRUST = {"next": 0.3, "soon_of_recent": 0.2, "ease": 0.15, "neighbours": 0.2}
_TRUSTED = np.array([TRUST.get(source, 0) for source in SOURCES])


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    quests: Ints
    features: Floats
    guess: Floats
    """Log-odds by a rule of thumb. The learned ranking corrects it, and a tiny log gets it as it is."""
    opinions: Opinions
    habits: Habits


def sample_of(quests: Ints | int, query: Query) -> Ints:
    """A bounded random draw of the allowed ones among `quests`, so that no request scans the catalog."""
    size = quests if isinstance(quests, int) else len(quests)
    places = np.arange(size) if size <= _SAMPLE else query.rng.choice(size, _SAMPLE, replace=False)
    drawn: Ints = places if isinstance(quests, int) else quests[places]
    return drawn[query.allows(drawn)]


def gather(signals: Signals, query: Query, extra: Ints | None = None) -> Candidates:
    opinions, habits = signals.opinions(query), Habits.of(query)
    if query.candidates is not None:
        quests = query.candidates
    elif len(query.catalog) <= _SMALL_CATALOG:
        quests = np.arange(len(query.catalog))
    else:
        found = _nominees(signals, opinions, habits, query)
        quests = np.unique(np.concatenate(found if extra is None else [*found, extra]))
    quests = quests[query.allows(quests)]

    raw = opinions.shares[opinions.place[quests]]
    about = signals.about(quests)
    # A share among the quests that are left matters more than a share among all.
    open_to = np.maximum(np.hstack([raw, about[:, :3]]), 0)
    left = open_to.sum(axis=0)
    relative = open_to / np.maximum(left, 1e-9)
    mixture = relative[:, : len(SOURCES)] @ _TRUSTED + (1 - _TRUSTED.sum()) * relative[:, len(SOURCES)]
    guess = np.log(mixture + 0.05 / max(len(quests), 1)) + habits.appeal(quests)

    history = query.history
    columns = [
        guess - guess.max(initial=-np.inf),
        about[:, 4] - np.log1p(len(history)),
        *habits.features(quests),
        *_own_attempts(history, quests),
    ]
    last_outcome = history.outcome[-1] if len(history) else np.nan
    moment = [len(history), last_outcome, opinions.lag, opinions.followed, left[0]]
    features = np.hstack([raw, relative, about, np.array(columns).T, np.tile(moment, (len(quests), 1))])
    return Candidates(quests, features.astype(np.float32), guess, opinions, habits)


def _nominees(signals: Signals, opinions: Opinions, habits: Habits, query: Query) -> list[Ints]:
    count = max(_PER_SOURCE, query.count)
    found = [first_allowed(ranking, query, count) for ranking in signals.rankings]
    found.append(opinions.quests[leaders(opinions.shares, query.allows(opinions.quests), count)])
    drawn = sample_of(len(query.catalog), query)
    return [*found, drawn[best(habits.appeal(drawn), count)], habits.beside_last(), query.history.quest[-10:]]


def _own_attempts(history: Attempts, quests: Ints) -> list[Floats | Ints]:
    """How often the player has tried each quest, how many attempts ago, and how that ended."""
    tried, ago, tries = np.unique(history.quest[::-1], return_index=True, return_counts=True)
    if not len(tried):
        return [np.zeros(len(quests)), *np.full((2, len(quests)), np.nan)]
    place = np.minimum(tried.searchsorted(quests), len(tried) - 1)
    known = tried[place] == quests
    ending = history.outcome[::-1][ago[place]]
    return [tries[place] * known, np.where(known, ago[place], np.nan), np.where(known, ending, np.nan)]
