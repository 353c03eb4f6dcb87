"""A discrete-time survival model of playing on and of returning, with distributed lags.

Each attempt adds to the player's engagement, which decays with every later one. The log-odds of each
decision are its own controls plus that engagement, times a loading for the decision to return. An attempt
adds its features' effects and a random effect of its quest. All priors' widths are empirical Bayes estimates.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, log_expit

from playwise.core.arrays import Floats, sums
from playwise.quests.models.retain.kernels import decayed_sums, decayed_sums_backward
from playwise.quests.models.retain.panel import Panel

_DECAYS, _OVER_A_PAUSE = (0.25, 0.55, 0.75, 0.9), 0.3
_ATTEMPTS_TO_CHOOSE_DECAY = 60_000
_CONTROL_PRECISION, _LOADING_PRECISION, _FIRST_PRECISION = 0.1, 4.0, 4.0
_PRECISIONS = (0.25, 1e4)
_QUEST_VARIANCES = np.geomspace(1e-4, 1, 25)


@dataclass(frozen=True, slots=True, eq=False)
class Hazards:
    controls: Floats
    """(2, controls): the weights for playing on, and for returning."""
    effects: Floats
    quest_effects: Floats
    precisions: Floats
    """Of each effect's prior."""
    loading: float = 1.0
    decay: float = 0.0
    over_a_pause: float = 1.0
    """What is kept between sessions, besides `decay`."""
    covariance: Floats | None = None
    """Of `effects`."""
    quest_estimates: Floats | None = None
    """(2, quests): each quest's effect before shrinkage, and that estimate's precision."""

    @classmethod
    def baseline(cls, panel: Panel, quests: int) -> Self:
        """With the controls alone: a model in which quests make no difference."""
        weights = np.zeros((2, panel.decisions[0].controls.shape[1]))
        for own, decisions in zip(weights, panel.decisions, strict=True):
            ridge = _CONTROL_PRECISION * np.eye(len(own))
            for _ in range(7):
                gradient, hessian = _newton_terms(
                    decisions.controls, _times(decisions.controls, own), decisions.result
                )
                own += np.linalg.solve(hessian + ridge, gradient - ridge @ own)
        width = panel.features.shape[1]
        return cls(weights, np.zeros(width), np.zeros(quests), np.full(width, _FIRST_PRECISION))

    def with_best_decay(self, panel: Panel) -> Self:
        """By the likelihood on a sample of players, after a few steps with each candidate."""
        sample, _ = panel.split(_ATTEMPTS_TO_CHOOSE_DECAY)

        def likelihood(candidate: Self) -> float:
            return float(candidate.improved(sample, 2).log_likelihoods(sample).sum())

        best = max((replace(self, decay=decay) for decay in _DECAYS), key=likelihood)
        return max(best, replace(best, over_a_pause=_OVER_A_PAUSE), key=likelihood)

    def improved(self, panel: Panel, steps: int, groups: dict[str, slice] | None = None) -> Self:
        """After so many Newton steps. With the features' `groups`, priors and quests' effects move too."""
        lagged, model = decayed_sums(panel.features, self._keep(panel)), self
        designs = [
            np.hstack([each.controls, lagged[each.rows], each.controls[:, :1]]) for each in panel.decisions
        ]
        for step in range(steps):
            model = model._newton_step(panel, designs)
            if groups is not None and step < steps - 1:
                model = model._with_quest_effects(panel)._with_priors(groups)
        return model

    def log_odds(self, panel: Panel) -> list[Floats]:
        """Of each kind of decision."""
        engagement = self._engagement(panel)
        kinds = zip(panel.decisions, self.controls, (1, self.loading), strict=True)
        return [_times(each.controls, own) + loading * engagement[each.rows] for each, own, loading in kinds]

    def log_likelihoods(self, panel: Panel) -> Floats:
        """Of each player's decisions."""
        player = panel.player - panel.player[0]
        found = np.zeros(player[-1] + 1)
        for each, log_odds in zip(panel.decisions, self.log_odds(panel), strict=True):
            found += sums(player[each.rows], log_expit(log_odds * (2 * each.result - 1)), len(found))
        return found

    def plays_again(self, panel: Panel) -> tuple[Floats, Floats]:
        """For each decision to play on: the chance of that or of a return, and its slope in engagement."""
        decisions = panel.decisions[0]
        engagement = self._engagement(panel)[decisions.rows]
        plays_on = expit(_times(decisions.controls, self.controls[0]) + engagement)
        returns = expit(_times(decisions.controls, self.controls[1]) + self.loading * engagement)
        leaves = (1 - plays_on) * (1 - returns)
        return 1 - leaves, leaves * (plays_on + self.loading * returns)

    def _keep(self, panel: Panel) -> Floats:
        keep = np.where(panel.starts_session, self.decay * self.over_a_pause, self.decay)
        return (keep * (np.diff(panel.player, prepend=-1) == 0)).astype(np.float32)

    def _engagement(self, panel: Panel) -> Floats:
        added = _times(panel.features, self.effects) + self.quest_effects[panel.quest]
        return decayed_sums(added.astype(np.float32)[:, None], self._keep(panel))[:, 0]

    def _newton_step(self, panel: Panel, designs: list[Floats]) -> Self:
        """The parameters are both kinds' controls, the effects, and the loading."""
        width = self.controls.shape[1]
        values = np.r_[self.controls.ravel(), self.effects, self.loading - 1]
        precisions = np.r_[np.full(2 * width, _CONTROL_PRECISION), self.precisions, _LOADING_PRECISION]
        gradient, hessian, engagement = -precisions * values, np.diag(precisions), self._engagement(panel)
        kinds = zip(panel.decisions, designs, self.log_odds(panel), strict=True)
        for kind, (decisions, design, log_odds) in enumerate(kinds):
            design[:, -1] = engagement[decisions.rows] * kind
            own_gradient, own_hessian = _newton_terms(design, log_odds, decisions.result)
            scale = np.ones(design.shape[1])
            scale[width:-1] = self.loading if kind else 1
            places = np.r_[kind * width : (kind + 1) * width, 2 * width : len(values)]
            gradient[places] += scale * own_gradient
            hessian[np.ix_(places, places)] += np.outer(scale, scale) * own_hessian
        covariance = np.linalg.inv(hessian)
        values += covariance @ gradient
        return replace(
            self,
            controls=values[: 2 * width].reshape(2, width),
            effects=values[2 * width : -1],
            loading=float(np.clip(1 + values[-1], 0, 4)),
            covariance=covariance[2 * width : -1, 2 * width : -1],
        )

    def _with_priors(self, groups: dict[str, slice]) -> Self:
        """MacKay's evidence update for each group."""
        assert self.covariance is not None
        determined, precisions = 1 - self.precisions * np.diag(self.covariance), self.precisions.copy()
        for own in groups.values():
            precisions[own] = (determined[own].sum() + 1e-3) / ((self.effects[own] ** 2).sum() + 1e-6)
        return replace(self, precisions=precisions.clip(*_PRECISIONS))

    def _with_quest_effects(self, panel: Panel) -> Self:
        """A Newton step for each quest alone, shrunk by the variance that makes those estimates likeliest."""
        residuals, weights = np.zeros((2, len(panel)))
        for each, log_odds, loading in zip(
            panel.decisions, self.log_odds(panel), (1, self.loading), strict=True
        ):
            chance = expit(log_odds)
            residuals[each.rows] += loading * (each.result - chance)
            weights[each.rows] += loading**2 * chance * (1 - chance)
        keep, size = self._keep(panel), len(self.quest_effects)
        gradient = sums(panel.quest, decayed_sums_backward(residuals, keep), size)
        # Retries make a quest's lags overlap, so a run of them counts as one larger dose.
        is_retry = (np.diff(panel.quest, prepend=-1) == 0) * keep
        dose = decayed_sums(np.ones((len(panel), 1), np.float32), is_retry.astype(np.float32))[:, 0]
        precision = sums(panel.quest, (2 * dose - 1) * decayed_sums_backward(weights, keep**2), size) + 1e-9
        estimates = self.quest_effects + (gradient / precision).clip(-3, 3)
        played = precision > 1e-3
        spreads = _QUEST_VARIANCES[:, None] + 1 / precision[played]
        variance = _QUEST_VARIANCES[(np.log(spreads) + estimates[played] ** 2 / spreads).sum(axis=1).argmin()]
        shrunk = estimates * precision / (precision + 1 / variance)
        return replace(self, quest_effects=shrunk, quest_estimates=np.stack([estimates, precision]))


def _times(matrix: Floats, weights: Floats) -> Floats:
    """In single precision, which spares a copy of the matrix."""
    return matrix @ weights.astype(np.float32)


def _newton_terms(design: Floats, log_odds: Floats, result: Floats) -> tuple[Floats, Floats]:
    """A logistic likelihood's gradient and Fisher information. The latter is kept positive definite."""
    chance = expit(log_odds).astype(np.float32)
    weighted = design * np.sqrt(chance * (1 - chance) + np.float32(1e-4))[:, None]
    information = (weighted.T @ weighted).astype(float)
    return ((result - chance) @ design).astype(float), information + 1e-5 * np.diag(np.diag(information))
