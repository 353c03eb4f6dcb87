"""The calibrated probability of one yes-or-no result, such as completing a quest.

Quests' easiness is fixed at the fit. A player's skill is a posterior over a grid, worked out from their
history against that easiness, so it moves with every attempt and cannot drag the quests' ratings along.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from playwise.core.arrays import Floats, Ints, Mask, sample_groups, sums
from playwise.quests.completion import kernels
from playwise.quests.completion.rasch import Effects, Trials, fit_effects

_GRID = np.linspace(-4, 4, 65)  # In standard deviations of skill.
_DECAYS = (0.995, 0.97, 0.9, 0.75)  # Tried in turn: an attempt's weight decays so with each later one.
_CALIBRATION_TRIALS = 60_000
_SAVED_AS = {"easiness": "ease", "covariate_weights": "moment_weights", "decay": "memory"}
_CALIBRATION_RIDGE = 10.0  # Shrinks the calibration toward the identity when there are few trials.


@dataclass(frozen=True, slots=True)
class Skill:
    mean: Floats
    variance: Floats


@dataclass(frozen=True, slots=True, eq=False)
class BinaryModel:
    easiness: Floats
    """Per quest of the fit."""
    base: Floats
    quest_weights: Floats
    covariate_weights: Floats
    skill_spread: Floats
    decay: Floats
    calibration: Floats

    @classmethod
    def fit(cls, trials: Trials, quest_features: sp.csr_array, *, is_timed: bool, seed: int) -> Self:
        effects = fit_effects(trials, quest_features)
        easiness = effects.easiness(quest_features)
        rows = sample_groups(trials.player, _CALIBRATION_TRIALS, seed)[: 2 * _CALIBRATION_TRIALS]
        unseen = _leave_one_out_easiness(trials, effects, easiness)[rows]
        offsets, result = unseen + trials.covariates[rows] @ effects.covariate_weights, trials.result[rows]
        log_likelihoods = _log_likelihoods(offsets, result, effects.skill_spread)
        player = trials.player[rows]

        def calibrated(decay: float) -> tuple[float, float, Floats]:
            known = (
                _from_earlier(log_likelihoods, player, decay)
                if is_timed
                else _from_others(log_likelihoods, player)
            )
            skill = _posterior(known, effects.skill_spread)
            loss, weights = _calibrate(_terms(skill, offsets), result)
            return loss, decay, weights

        _, decay, calibration = min(map(calibrated, _DECAYS if is_timed else (1.0,)), key=lambda c: c[0])
        return cls(
            easiness=easiness,
            base=np.array(effects.base),
            quest_weights=effects.quest_weights,
            covariate_weights=effects.covariate_weights,
            skill_spread=np.array(effects.skill_spread),
            decay=np.array(decay),
            calibration=calibration,
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {_SAVED_AS.get(field.name, field.name): getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(*(arrays[_SAVED_AS.get(field.name, field.name)] for field in fields(cls)))

    def extended(self, quest_features: sp.csr_array) -> Self:
        """With the quests that the catalog has gained, each rated by its row alone."""
        added = self.base + quest_features[len(self.easiness) :] @ self.quest_weights
        return replace(self, easiness=np.r_[self.easiness, added])

    def of_player(
        self,
        quests: Ints,
        covariates: Floats,
        labels: Ints,
        tried_quests: kernels.TriedQuests,
        now: tuple[float, float],
    ) -> Callable[[Ints], Floats]:
        """A player's chance at any quest, from their past attempts and those' labels: 1, -1 or 0 for none."""
        easiness, weights, spread = self.easiness, self.covariate_weights, float(self.skill_spread)
        offsets = easiness.take(quests) + covariates @ weights
        mean, variance = kernels.skill(offsets, labels, _GRID, spread, float(self.decay))
        by_skill, by_offset, constant = self.calibration.tolist()
        attenuation, shift = _attenuation(variance), weights.item(2) * now[0] + weights.item(3) * now[1]
        slope = by_offset / attenuation
        offset = (by_skill * mean + by_offset * shift) / attenuation + constant
        return lambda asked: kernels.chances(
            asked.astype(np.int32, copy=False), easiness, weights, tried_quests, slope, offset
        )


def _log_likelihoods(offsets: Floats, result: Mask, spread: float) -> Floats:
    """(trials, grid): the log-likelihood of each result at each skill."""
    return log_expit((offsets[:, None] + spread * _GRID) * np.where(result, 1, -1)[:, None])


def _posterior(log_likelihoods: Floats, spread: float) -> Skill:
    density = log_likelihoods - _GRID**2 / 2
    density = np.exp(density - density.max(axis=-1, keepdims=True))
    total = density.sum(axis=-1)
    mean = density @ _GRID / total
    return Skill(spread * mean, spread**2 * (density @ _GRID**2 / total - mean**2))


def _terms(skill: Skill, offsets: Floats) -> Floats:
    """(trials, 3): the calibration's regressors, which are the skill, the rest of the log-odds, and 1."""
    terms = np.ones((len(offsets), 3))
    terms[:, 0], terms[:, 1] = skill.mean, offsets
    terms[:, :2] /= _attenuation(skill.variance)[:, None]
    return terms


def _attenuation(variance: Floats | float) -> Any:
    """MacKay's probit approximation: log-odds are divided by this to allow for an uncertain skill."""
    return (1 + np.pi * variance / 8) ** 0.5


def _calibrate(terms: Floats, result: Mask) -> tuple[float, Floats]:
    """Platt scaling by Newton's method: its log loss and its weights."""
    identity = np.array([1.0, 1.0, 0.0])
    weights = np.zeros(3)
    for _ in range(12):
        chance = expit(terms @ weights)
        gradient = (chance - result) @ terms + _CALIBRATION_RIDGE * (weights - identity)
        hessian = (terms.T * chance * (1 - chance)) @ terms + _CALIBRATION_RIDGE * np.eye(3)
        weights -= np.linalg.solve(hessian, gradient)
    weights[:2] = weights[:2].clip(0.05)  # Success never lowers a chance, whatever a small log suggests.
    return float(-log_expit(terms @ weights * np.where(result, 1, -1)).mean()), weights


def _leave_one_out_easiness(trials: Trials, effects: Effects, easiness: Floats) -> Floats:
    """One Newton step back from each trial, or a rarely played quest would seem to foretell its results."""
    rest = effects.skill[trials.player] + trials.covariates @ effects.covariate_weights
    chance = expit(easiness[trials.quest] + rest)
    information = chance * (1 - chance)
    others = sums(trials.quest, information)[trials.quest] - information + effects.easiness_spread**-2
    return easiness[trials.quest] - (trials.result - chance) / others


def _from_earlier(log_likelihoods: Floats, player: Ints, decay: float) -> Floats:
    """For each trial, the decayed sum of the same player's earlier log-likelihoods."""
    from scipy.signal import lfilter

    running = lfilter([0, 1], [1, -decay], log_likelihoods, axis=0)
    first = np.searchsorted(player, player)
    return running - decay ** (np.arange(len(player)) - first)[:, None] * running[first]


def _from_others(log_likelihoods: Floats, player: Ints) -> Floats:
    """For each trial, the sum of the same player's other log-likelihoods."""
    _, starts, owner = np.unique(player, return_index=True, return_inverse=True)
    return np.add.reduceat(log_likelihoods, starts)[owner] - log_likelihoods
