"""`retain`'s scorer: the list whose likely choice does most to keep the player, whatever their wishes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtri

from playwise.core.arrays import Floats, Ints, fading, top_k, under
from playwise.quests.data.attempts import ABANDON, FAIL, Attempts
from playwise.quests.data.catalog import Catalog
from playwise.quests.models.blend.candidates import distinct, sample_allowed
from playwise.quests.models.protocol import Fit, Scores
from playwise.quests.models.retain import features, kernels
from playwise.quests.models.retain.choices import ChoiceModel, context_of, contexts_of
from playwise.quests.models.retain.panel import progress
from playwise.quests.queries import Query
from playwise.quests.reasons import Reason

_POSSIBLE_PLAYERS = 24
_RECENT = 30
_WEIGHT_OF_A_CHOICE = 0.5
"""A request does not know the lists behind the player's choices, so these count for less than in the fit."""
_REACH = 3.5
"""How far from the usual challenge a quest may be, in standard deviations of what is played at the player's
level. Beyond that, the log says nothing about it."""
_LEAST_EXPLORED = 0.25
"""Exploring goes at least so far, in the catalog's standard deviations. That widens what later logs show."""
_BEST_QUESTS = 100
_ASSORTED_PLACES = 20
"""The later places of a longer list go by each quest's own value."""
_NOTABLE_POINTS = 0.5


def scorer(fit: Fit) -> "RetainScorer":
    return RetainScorer(fit)


@dataclass(slots=True, eq=False)
class _Quests:
    """What is known of a catalog's quests, whoever asks. One that nobody has played has its traits alone."""

    attributes: Floats
    appeal: Floats
    own_value: Floats
    value: Floats
    """With that of its traits."""
    least_explored: float
    within_reach: dict[int, tuple[Ints, Ints]] = field(default_factory=dict)
    """By context: the quests, and the best of them."""


class RetainScorer:
    """Values are points: percentage points of the chance that the player plays again."""

    def __init__(self, fit: Fit) -> None:
        self.choices = choices = ChoiceModel(**under("choices", fit.learned))
        effects, self._quest_effects = fit.learned["effects"], fit.learned["quest_effects"]
        self._effects = {name: effects[own] for name, own in features.groups(len(choices.traits)).items()}
        self._curves = features.curve_designs(len(choices.traits)) @ effects
        self._draws = _latin_hypercube(len(choices.variances))
        self._catalogs: WeakKeyDictionary[Catalog, _Quests] = WeakKeyDictionary()

    def score(self, queries: Sequence[Query]) -> list[Scores]:
        return [self._score(query) for query in queries]

    def _score(self, query: Query) -> Scores:
        known, history = self._quests(query), query.history
        context = context_of(query.level, len(history))
        quests = self._candidates(known, query, context)
        attributes = known.attributes[quests]
        offset = attributes[:, 0] - self.choices.means[context, 0]
        reach = self._reach(context)
        distance = abs(offset) / max(reach, known.least_explored)

        coefficients = self._possible_players(known, history)
        tastes = attributes[:, 1:] @ coefficients[1:]
        utility = (
            known.appeal[quests, None] + offset[:, None] * (self.choices.slopes[0] + coefficients[0]) + tastes
        )
        chance = np.full(len(quests), 0.5)
        if query.player_forecast:
            chance = query.player_forecast.complete(quests)
        shared, by_leaning = self._of_challenge(chance, history)
        shared += known.value[quests] + self._of_repetition(known, quests, history)
        leanings = coefficients[0] / (math.sqrt(self.choices.variances[0]) or 1)
        values = shared[:, None] + by_leaning[:, None] * leanings + self._effects["taste"] * tastes
        if (too_far := abs(offset) > reach).any():  # Such quests come last, the nearest first.
            values -= (too_far * (1 + distance) * (np.ptp(values) + 1))[:, None]

        count, ranking = min(query.count, len(quests), _ASSORTED_PLACES), values.mean(axis=1)
        if count:
            odds = np.exp((utility - utility.mean()).clip(-30, 30))
            listed = kernels.best_list(odds, values, count, 3 if count <= 5 else 1)
            listed = listed[top_k(ranking[listed], count)]
            # The list takes the highest scores, so that the policy shows it.
            order = np.r_[listed, np.setdiff1d(np.arange(len(quests)), listed, assume_unique=True)]
            order[count:] = order[count:][np.argsort(-ranking[order[count:]], kind="stable")]
            quests, chance, distance = quests[order], chance[order], distance[order]
            ranking = np.sort(ranking)[::-1] - np.median(ranking[~too_far] if not too_far.all() else ranking)

        def explain(quest: int) -> Reason:
            if known.own_value[quest] >= _NOTABLE_POINTS:
                return Reason("keeps_players")
            if query.player_forecast is None:
                return Reason("suits_staying")
            return Reason("staying_chance", {"percent": round(100 * chance[quests == quest].item())})

        return Scores(quests, ranking, explain, misfit=2 * distance)

    def _quests(self, query: Query) -> _Quests:
        if (known := self._catalogs.get(query.catalog)) is None:
            forecast = query.player_forecast.forecast if query.player_forecast else None
            attributes = self.choices.attributes(query.catalog, forecast)
            added = 0, len(query.catalog) - len(self._quest_effects)
            appeal = np.pad(self.choices.appeal, added)
            own_value = (
                np.pad(self._quest_effects, added) + features.appeal_basis(appeal) @ self._effects["appeal"]
            )
            value = own_value + attributes[:, 1:] @ self._effects["traits"]
            known = _Quests(
                attributes, appeal, own_value, value, _LEAST_EXPLORED * float(attributes[:, 0].std())
            )
            self._catalogs[query.catalog] = known
        return known

    def _reach(self, context: int) -> float:
        return _REACH * math.sqrt(self.choices.spreads[context, 0]) + 1e-4

    def _distances(self, known: _Quests, context: int) -> Floats:
        """Of each quest's challenge from the usual one in this context."""
        return abs(known.attributes[:, 0] - self.choices.means[context, 0])

    def _candidates(self, known: _Quests, query: Query, context: int) -> Ints:
        """A bounded sample of the quests within reach, with the best of them; or else the nearest."""
        if query.candidates is not None:
            return query.candidates[query.allows(query.candidates)]
        if context not in known.within_reach:
            distance = self._distances(known, context)
            near = query.catalog.everything[distance <= max(self._reach(context), known.least_explored)]
            known.within_reach[context] = near, near[top_k(known.value[near], _BEST_QUESTS)]
        near, best = known.within_reach[context]
        quests = distinct([sample_allowed(near, query), best[query.allows(best)]])
        if len(quests) < query.count:
            nearest = np.argsort(self._distances(known, context), kind="stable")
            quests = distinct([quests, query.first_allowed(nearest.astype(np.int32), 4 * query.count)])
        return quests

    def _possible_players(self, known: _Quests, history: Attempts) -> Floats:
        """(attributes, possible players): draws from the posterior of the player's own coefficients."""
        choices, first = self.choices, max(len(history) - _RECENT, 0)
        recent = history[first:]
        contexts = contexts_of(recent, np.arange(first, len(history)))
        spreads, residuals = (
            choices.spreads[contexts],
            known.attributes[recent.quest] - choices.means[contexts],
        )
        # A list of ours may span more than those of the fit did.
        limit = 1.5 * np.sqrt(spreads[:, 0])
        residuals[:, 0] = residuals[:, 0].clip(-limit, limit)
        variances = choices.variances / (1 + choices.variances * _WEIGHT_OF_A_CHOICE * spreads.sum(axis=0))
        means = variances * _WEIGHT_OF_A_CHOICE * residuals.sum(axis=0)
        return means[:, None] + np.sqrt(variances)[:, None] * self._draws

    def _of_challenge(self, chance: Floats, history: Attempts) -> tuple[Floats, Floats]:
        """The value of each chance of completion, and its change with the player's leaning."""
        usual, by_progress, by_setbacks, by_leaning = self._curves
        outcomes = history.outcome[-_RECENT:]
        setbacks = ((outcomes == FAIL) | (outcomes == ABANDON)) @ fading(
            len(outcomes), features.SETBACK_DECAY
        )
        curve = usual + by_progress * progress(len(history)) + by_setbacks * setbacks
        return np.interp(chance, features.CHANCES, curve), np.interp(chance, features.CHANCES, by_leaning)

    def _of_repetition(self, known: _Quests, quests: Ints, history: Attempts) -> Floats:
        if not len(history):
            return np.zeros(len(quests))
        last, traits = history.quest.item(-1), known.attributes[:, 1:]
        return features.repetition(quests, traits[quests], last, traits[last]) @ self._effects["repetition"]


def _latin_hypercube(dimensions: int) -> Floats:
    """(dimensions, possible players): evenly spaced normal quantiles in each row, in a fixed shuffle."""
    quantiles = ndtri((np.arange(_POSSIBLE_PLAYERS) + 0.5) / _POSSIBLE_PLAYERS)
    return np.random.default_rng(0).permuted(np.tile(quantiles, (dimensions, 1)), axis=1)
