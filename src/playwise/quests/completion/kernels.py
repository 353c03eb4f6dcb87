"""The loops behind one player's chances, compiled."""

from typing import TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.core.jit import compiled_with_gil, hash_table, slot_of
from playwise.quests.data.attempts import ABANDON, COMPLETE, FAIL

_SETBACK, _COMPLETION = 1, 2
_NEGLIGIBLE = 1e-9
_MAX_LOG_ODDS = 200.0  # Log-odds past this tell nothing more, and would overflow.

TriedQuests: TypeAlias = tuple[Ints, Ints]
"""A hash table of the quests that a player has tried, and how their tries at each have ended."""


@compiled_with_gil
def covariates(
    starts: Ints, quest: Ints, outcome: Ints, level: Floats, centres: Floats, spreads: Floats
) -> tuple[Floats, TriedQuests]:
    """(attempts, 4), each from the player's earlier attempts alone; and what the last player has tried."""
    result = np.empty((len(quest), 4), np.float64)
    table = hash_table(0)
    endings = np.zeros(len(table), np.int32)
    for player in range(len(starts) - 1):
        first, end = starts[player], starts[player + 1]
        table = hash_table(4 * (end - first))
        endings = np.zeros(len(table), np.int32)
        for at in range(first, end):
            slot = slot_of(table, quest[at])
            # A log may give the level that an attempt ended at, which would give its outcome away.
            before = level[at - 1] if at > first else np.minimum(level[at], 1.0)
            if np.isnan(before):
                before = level[at]
            result[at, 0], result[at, 1] = endings[slot] & _SETBACK > 0, endings[slot] & _COMPLETION > 0
            result[at, 2] = (np.log1p(at - first) - centres[1]) / spreads[1]
            result[at, 3] = 0.0 if np.isnan(before) else (before - centres[2]) / spreads[2]
            table[slot] = quest[at]
            if outcome[at] == COMPLETE:
                endings[slot] |= _COMPLETION
            elif outcome[at] == FAIL or outcome[at] == ABANDON:
                endings[slot] |= _SETBACK
    return result, (table, endings)


@compiled_with_gil
def skill(offsets: Floats, labels: Ints, grid: Floats, spread: float, decay: float) -> tuple[float, float]:
    """A skill's posterior mean and variance, on `grid`. A label is 1 for yes, -1 for no, or 0 for neither."""
    density, odds = np.empty(len(grid), np.float64), np.empty((2, len(grid)), np.float64)
    for point in range(len(grid)):
        density[point] = -grid[point] * grid[point] / 2
        odds[0, point] = np.exp(spread * grid[point])
        odds[1, point] = 1 / odds[0, point]
    weight = 1.0
    for at in range(len(labels) - 1, -1, -1):
        if labels[at] and weight > _NEGLIGIBLE:
            against, side = (
                np.exp(-labels[at] * max(-_MAX_LOG_ODDS, min(_MAX_LOG_ODDS, offsets[at]))),
                int(labels[at] > 0),
            )
            for point in range(len(grid)):
                density[point] -= weight * np.log(1 + against * odds[side, point])
            weight *= decay
    peak, total, first, second = -np.inf, 0.0, 0.0, 0.0
    for point in range(len(grid)):
        peak = max(peak, density[point])
    for point in range(len(grid)):
        mass, place = np.exp(density[point] - peak), spread * grid[point]
        total, first, second = total + mass, first + mass * place, second + mass * place * place
    return first / total, second / total - first * first / (total * total)


@compiled_with_gil
def chances(
    quests: Ints, easiness: Floats, weights: Floats, tried_quests: TriedQuests, slope: float, offset: float
) -> Floats:
    """The logistic function of `slope` x (a quest's easiness, given the player's tries at it) + `offset`."""
    (table, endings), result = tried_quests, np.empty(len(quests), np.float64)
    for at in range(len(quests)):
        ending = endings[slot_of(table, quests[at])]
        tried = weights[0] * (ending & _SETBACK > 0) + weights[1] * (ending & _COMPLETION > 0)
        result[at] = 1 / (1 + np.exp(-slope * (easiness[quests[at]] + tried) - offset))
    return result


@compiled_with_gil
def filter_skill(
    starts: Ints, offsets: Floats, labels: Ints, spread: float, decay: float, calibration: Floats
) -> tuple[Floats, Floats]:
    """Each attempt's chance before it, and the mean skill after it, by a Gaussian (Laplace) filter.

    It is within a point or two of `skill`'s grid, and quick enough for every attempt of a log.
    """
    chance, after = np.empty(len(offsets), np.float64), np.empty(len(offsets), np.float64)
    for player in range(len(starts) - 1):
        information, weighted, mean = 0.0, 0.0, 0.0
        for at in range(starts[player], starts[player + 1]):
            attenuation = np.sqrt(1 + np.pi / 8 / (spread**-2 + information))
            log_odds = (calibration[0] * mean + calibration[1] * offsets[at]) / attenuation + calibration[2]
            chance[at] = 1 / (1 + np.exp(-log_odds))
            if labels[at]:
                expected = 1 / (1 + np.exp(-(mean + offsets[at]) / attenuation))
                curvature = expected * (1 - expected)
                information = decay * information + curvature
                weighted = decay * weighted + curvature * mean + (labels[at] > 0) - expected
                mean = weighted / (spread**-2 + information)
            after[at] = mean
    return chance, after
