"""Off-policy estimates: what a candidate policy would have earned, from lists that another one showed.

A place's weight is the candidate's chance of the logged pick there, over its logged propensity. A list's
weight is that of the pseudo-inverse estimator (Swaminathan et al. 2017) for independent places.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from playwise.core.arrays import Floats, Ints, sums

_CAPPED = 4
"""So many of the largest weights are lowered to the next, so that no lone propensity decides an estimate."""
_PRIOR_SHOWINGS = 50.0


def list_weights(weights: Floats, unit: Ints) -> Floats:
    """`unit` numbers each place's list, from 0. A list of one place keeps that place's weight."""
    return 1 + sums(unit, weights - 1)


def without_replacement_factor(weights: Floats, unit: Ints, item: Ints, fold: Ints) -> float:
    """By how much list weights fall short of moving a list's items, since no item is shown twice in a list.

    Favouring an item in one place makes it rarer in the others. For k uniform places among m items it is
    (m - 1) / (m - k). It is measured on a probe: each item's mean weight less 1, in the other `fold`.
    """
    items, probe = item.max() + 1, np.zeros(len(item))
    for own in range(2):
        other = fold != own
        means = sums(item[other], weights[other] - 1, items) / (np.bincount(item[other], minlength=items) + 1)
        probe[~other] = means[item[~other]]
    by_place, by_list = (weights - 1) @ probe, sums(unit, weights - 1) @ sums(unit, probe)
    return float(np.clip(by_place / by_list, 1, 2)) if min(by_place, by_list) > 0 else 1.0


def winsorized(weights: Floats) -> Floats:
    cap = np.partition(weights, -_CAPPED - 1)[-_CAPPED - 1] if len(weights) > _CAPPED else 0
    return np.minimum(weights, max(cap, 1))


def effective_size(weights: Floats) -> float:
    """Kish's: how many unweighted lists would be as precise."""
    return float(max(weights.sum(), 0) ** 2 / (weights**2).sum()) if weights.any() else 0.0


def inverse_propensity(weights: Floats, rewards: Floats) -> tuple[float, float | None]:
    """IPS, and its self-normalized form."""
    total = float(weights @ rewards)
    return total / len(weights), total / float(weights.sum()) if weights.sum() > 0 else None


def cross_fitted_model(
    rewards: Floats, stratum: Ints, fold: Ints, unit: Ints, item: Ints, items: int
) -> tuple[Floats, Floats]:
    """A list's reward as its stratum's mean plus a ridge effect of each item, each fold from the other.

    `rewards`, `stratum` and `fold` (0 or 1) are by list; NaN is unknown. `unit` and `item` are by place.
    Gives each list's prediction, and (folds, items) the effects that hold for each fold.
    """
    shown = sp.csr_array((np.ones(len(unit)), (unit, item)), (len(rewards), items))
    predictions, effects = np.zeros(len(rewards)), np.zeros((2, items))
    for own in range(2):
        other = (fold != own) & ~np.isnan(rewards)
        if not other.any():
            continue
        size, overall = stratum.max() + 1, rewards[other].mean()
        means = (sums(stratum[other], rewards[other], size) + 10 * overall) / (
            np.bincount(stratum[other], minlength=size) + 10
        )
        effects[own] = lsqr(shown[other], (rewards - means[stratum])[other], damp=_PRIOR_SHOWINGS**0.5)[0]
        predictions[fold == own] = (means[stratum] + shown @ effects[own])[fold == own]
    return predictions, effects


def doubly_robust_changes(weights: Floats, rewards: Floats, predictions: Floats, modelled: Floats) -> Floats:
    """By list, terms whose mean is the candidate's reward less the logged one.

    `modelled` is the change that the reward model expects, and the weights correct its errors.
    """
    return modelled + (weights - 1) * (rewards - predictions)
