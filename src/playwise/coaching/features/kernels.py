"""The rating's pass over the matches, which cannot be vectorised because each depends on the last."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask


@cache
def compiled() -> Callable[..., tuple[Floats, Floats, Floats]]:
    """Compiled only when asked for: a small league is rated before numba would have loaded."""
    from playwise.core import jit

    return jit.compiled(rate_matches)


def rate_matches(
    match_starts: Ints,
    side_starts: Ints,
    player: Ints,
    roster: Ints,
    won: Mask,
    decided: Mask,
    skill: Floats,
    skill_variance: Floats,
    offset: Floats,
    roster_variance: Floats,
    prior: float,
    offset_prior: float,
    drift: float,
) -> tuple[Floats, Floats, Floats]:
    """An extended Kalman filter on a Bradley-Terry model, which updates players and rosters in place.

    A side's strength, in log-odds, is its players' mean skill plus its roster's own offset.
    Results cannot tell apart players who always play together, so the roster keeps the variance
    of their sum, which falls much faster than each player's does.

    Match m has the sides from match_starts[m], and side s the rows of `player` from side_starts[s].
    `roster`, `won` and `decided` are (sides,), as are the results: each side's strength before
    and after its match, and its rivals' mean strength.
    """
    before, after, rivals = np.zeros(len(won)), np.zeros(len(won)), np.zeros(len(won))
    variance, summed_variance = np.zeros(len(won)), np.zeros(len(won))
    for match in range(len(match_starts) - 1):
        first, last = match_starts[match], match_starts[match + 1]
        for side in range(first, last):
            members = player[side_starts[side] : side_starts[side + 1]]
            before[side], summed_variance[side] = offset[roster[side]], offset_prior
            for member in members:
                skill_variance[member] += drift * len(members)
                before[side] += skill[member] / len(members)
                summed_variance[side] += skill_variance[member] / len(members) ** 2
            variance[side] = min(roster_variance[roster[side]] + drift, summed_variance[side])
        for side in range(first, last):
            count, rival_variance = 0, 0.0
            for other in range(first, last):
                if other != side and (won[other] != won[side] or not decided[side]):
                    count += 1
                    rivals[side] += before[other]
                    rival_variance += variance[other]
            # An opponent who is not in the table counts as an unknown team.
            rival_variance = rival_variance / count if count else prior
            rivals[side] /= max(count, 1)
            gradient = curvature = 0.0
            if decided[side]:
                # The probit approximation to a logistic function averaged over a normal.
                scale = math.sqrt(1 + math.pi * (variance[side] + rival_variance) / 8)
                chance = 1 / (1 + math.exp((rivals[side] - before[side]) / scale))
                gradient, curvature = (won[side] - chance) / scale, chance * (1 - chance) / scale**2
            members = player[side_starts[side] : side_starts[side + 1]]
            shrinkage = variance[side] / summed_variance[side]
            for member in members:
                gain = shrinkage * skill_variance[member] / len(members)
                skill[member] += gain * gradient
                skill_variance[member] -= gain**2 * curvature
            offset[roster[side]] += shrinkage * offset_prior * gradient
            roster_variance[roster[side]] = variance[side] * (1 - variance[side] * curvature)
            after[side] = before[side] + variance[side] * gradient
    return before, after, rivals
