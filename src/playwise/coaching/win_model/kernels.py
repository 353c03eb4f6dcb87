"""The win model's passes over the matches, which cannot be vectorised because each depends on the last."""

import math

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.jit import compiled, compiled_with_gil


@compiled
def earlier_sums(key: Ints, step: Ints, values: Floats, keep: float) -> Floats:
    """For each row, the sum of its key's earlier values, each faded by `keep` for every step between them."""
    total, last_step = np.zeros(key.max() + 1), np.zeros(key.max() + 1, np.int64)
    before = np.zeros(len(key), np.float32)
    for row in range(len(key)):
        own = key[row]
        if total[own] != 0:
            before[row] = total[own] * keep ** (step[row] - last_step[own] - 1)
        total[own], last_step[own] = before[row] * keep + values[row], step[row]
    return before


@compiled
def earlier_favourites(player: Ints, picks: Ints, counts: Floats, keep: float) -> tuple[Ints, Floats]:
    """Each row's player's most played earlier pick, or the row's own if they have none; and its count.

    `counts` is the faded count of the row's own pick before the row. Only that pick can take the lead.
    """
    best, best_count = np.full(player.max() + 1, -1), np.zeros(player.max() + 1)
    favourites, favourite_counts = picks.copy(), np.zeros(len(picks), np.float32)
    for row in range(len(player)):
        own = player[row]
        if best[own] >= 0:
            favourites[row], favourite_counts[row] = best[own], best_count[own]
        best_count[own] *= keep
        if picks[row] >= 0 and counts[row] * keep + 1 > best_count[own]:
            best[own], best_count[own] = picks[row], counts[row] * keep + 1
    return favourites, favourite_counts


@compiled_with_gil
def filter_matches(
    starts: Ints,
    columns: Ints,
    values: Floats,
    rosters: Ints,
    won: Mask,
    mean: Floats,
    variance: Floats,
    covariance: Floats,
    sensitivity: Floats,
    roster_variance: Floats,
    learn: bool,
) -> Floats:
    """Assumed density filtering of a logistic model, in place if `learn`. Returns the log-odds beforehand.

    Match m is a CSR row from starts[m]: the first side's features less the second's. Its columns are
    the shared ones, which have a full `covariance`; then the skills; then the rest. The last two have
    a `variance` each. A skill is its `mean` plus its row of `sensitivity` times the shared means, as in
    Friedland's two-stage filter. So what is learned about a weapon also corrects its users' skills.

    Results cannot tell apart players who always play together. `roster_variance` keeps the variance of
    their sum, which falls much faster than each one's. `rosters` is (matches, 2), with -1 for no side.
    """
    shared, skills_end = len(covariance), len(covariance) + len(sensitivity)
    log_odds = np.zeros(len(won))
    features, direction = np.zeros(shared), np.zeros(shared)
    summed, capped = np.zeros(2), np.zeros(2)
    for match in range(len(won)):
        features[:] = 0
        summed[:] = 0
        local_mean = local_variance = 0.0
        for entry in range(starts[match], starts[match + 1]):
            column, value = columns[entry], values[entry]
            if column < shared:
                features[column] += value
                continue
            local_mean += value * mean[column]
            if column < skills_end:
                summed[int(value < 0)] += abs(value) * variance[column]
                for i in range(shared):
                    features[i] += value * sensitivity[column - shared, i]
            else:
                local_variance += value**2 * variance[column]
        for side in range(2):
            capped[side] = summed[side]
            if rosters[match, side] >= 0:
                capped[side] = min(summed[side], roster_variance[rosters[match, side]])
            local_variance += capped[side]

        shared_mean = shared_variance = 0.0
        for i in range(shared):
            total = 0.0
            for j in range(shared):
                total += covariance[i, j] * features[j]
            direction[i] = total
            shared_mean += features[i] * mean[i]
            shared_variance += features[i] * total
        # The probit approximation to a logistic function averaged over a normal.
        scale = math.sqrt(1 + math.pi * (shared_variance + local_variance) / 8)
        log_odds[match] = (shared_mean + local_mean) / scale
        if not learn:
            continue

        chance = 1 / (1 + math.exp(-log_odds[match]))
        gradient, curvature = (won[match] - chance) / scale, chance * (1 - chance) / scale**2
        for i in range(shared):
            step = curvature * direction[i]
            mean[i] += direction[i] * gradient
            for j in range(shared):
                covariance[i, j] -= step * direction[j]

        # Skills are updated given the shared effects, and so without those effects' uncertainty.
        given = 1 / (1 - curvature * shared_variance)
        for entry in range(starts[match], starts[match + 1]):
            column, value = columns[entry], values[entry]
            if column >= skills_end:
                gain = value * variance[column]
                mean[column] += gain * gradient
                variance[column] -= gain**2 * curvature
            elif column >= shared:
                gain = value * variance[column] * capped[int(value < 0)] / summed[int(value < 0)]
                mean[column] += gain * given * (gradient + curvature * shared_mean)
                variance[column] -= gain**2 * given * curvature
                step = gain * given * curvature
                for i in range(shared):
                    sensitivity[column - shared, i] -= step * features[i]
        for side in range(2):
            if rosters[match, side] >= 0:
                roster_variance[rosters[match, side]] = capped[side] * (1 - capped[side] * given * curvature)
    return log_odds
