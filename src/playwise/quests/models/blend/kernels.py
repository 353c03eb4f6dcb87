"""The loops that run for every request to `blend` and `flow`, compiled."""

from typing import TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.jit import compiled_with_gil, hash_table, slot_of
from playwise.quests.data.kernels import match

LANES = 32
"""Candidates are padded to a multiple of this, so that the loops over them use whole SIMD vectors."""
DE_BRUIJN = 0x077CB531
"""De Bruijn multiplier: the top five bits of its product with a single set bit identify that bit."""

Shares: TypeAlias = tuple[Ints, Floats]
"""Each quest's row, and (rows, sources). Row 0 is all zero, and stands for every quest that is not listed."""


@compiled_with_gil
def add_rows(
    matrix: tuple[Ints, Ints, Floats],
    wanted: tuple[Ints, Ints, Floats],
    others: tuple[Ints, Floats],
    place: Ints,
    width: int,
) -> tuple[Ints, Floats]:
    """Add each wanted row of a sparse matrix, times its weight, into its one of `width` columns.

    A row of -1 is skipped, and `others` fill the last column. Gives the quest of each row of the sums, and
    the sums. `place` comes as zeros, one per quest, and leaves as the first part of `Shares`.
    """
    (starts, quests, values), (rows, columns, weights), (voted, votes) = matrix, wanted, others
    most = len(voted) + 2
    for row in rows:
        most += starts[row + 1] - starts[row] if row >= 0 else 0
    found = np.zeros(most, np.int32)
    count = _number(voted, place, found, 1)
    for row in rows:
        if row >= 0:
            count = _number(quests[starts[row] : starts[row + 1]], place, found, count)
    sums = np.zeros((count, width), np.float32)
    for at in range(len(voted)):
        sums[place[voted[at]], width - 1] = votes[at]
    for at in range(len(rows)):
        if rows[at] >= 0:
            column, weight = np.uint64(columns[at]), np.float32(weights[at])
            for cell in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])):
                sums[np.uint32(place[np.uint32(quests[cell])]), column] += weight * values[cell]
    return found[:count], sums


@compiled_with_gil
def _number(quests: Ints, place: Ints, found: Ints, count: int) -> int:
    """Give the next row numbers to the quests without one. Branch-free: a branch here is unpredictable."""
    for at in range(len(quests)):
        quest = np.uint32(quests[at])
        is_new = place[quest] == 0
        found[np.uint64(count)] = quest
        place[quest] += is_new * count
        count += is_new
    return count


@compiled_with_gil
def top_rows(scores: Floats, allowed: Mask, count: int) -> Mask:
    """Marks the allowed rows that are among the `count` highest positive ones of any column."""
    width = scores.shape[1]
    top, rows = np.zeros((width, count), np.float32), np.zeros((width, count), np.int32)
    thresholds = np.zeros(width, np.float32)
    for row in range(len(scores)):
        beats = False
        for column in range(width):
            beats |= scores[row, column] > thresholds[column]
        if not (beats and allowed[row]):
            continue
        for column in range(width):
            score, at = scores[row, column], count - 1
            if score > thresholds[column]:
                while at > 0 and score > top[column, at - 1]:
                    top[column, at], rows[column, at] = top[column, at - 1], rows[column, at - 1]
                    at -= 1
                top[column, at], rows[column, at] = score, row
                thresholds[column] = top[column, count - 1]
    marked = np.zeros(len(scores), np.bool_)
    for column in range(width):
        for at in range(count):
            if top[column, at] > 0:
                marked[rows[column, at]] = True
    return marked


@compiled_with_gil
def affinity(
    quests: Ints, codes: Ints, liking: Floats, difficulty: Floats, usual: float, spread: float
) -> Floats:
    """Rough log-odds: high for a familiar kind of quest at a familiar difficulty."""
    result = match(codes, liking, quests)
    for at in range(len(quests)):
        gap = abs(difficulty[quests[at]] - usual) / spread
        penalty = gap if gap < 2 else 2.0  # An unrated quest's gap is NaN, and gets the full penalty.
        result[at] = 3 * result[at] - (0.0 if np.isnan(usual) else penalty)
    return result


@compiled_with_gil
def signal_features(
    quests: Ints, shares: Shares, statistics: Floats, weights: Floats, out: Floats
) -> tuple[Floats, float]:
    """Fill the rows of `out`: each source's share, its share among `quests`, and the quests' `statistics`.

    The first statistics, popularity and trends, count as sources too: `weights` has one for each. Gives the
    log of the sources' mixture by `weights`, and the first source's total.
    """
    (place, sums), size = shares, len(quests)
    sources = sums.shape[1]
    first_statistic = sources + len(weights)
    for at in range(size):
        row = place[quests[at]]
        for source in range(sources):
            out[source, at] = sums[row, source]
        if quests[at] < len(statistics):
            for column in range(statistics.shape[1]):
                out[first_statistic + column, at] = statistics[quests[at], column]
    mixture, first = np.zeros(size, np.float64), 0.0
    for source in range(len(weights)):
        raw = out[source if source < sources else first_statistic + source - sources]
        relative, total = out[sources + source], 0.0
        for at in range(size):
            total += raw[at] if raw[at] > 0 else 0
        scale = np.float32(1 / max(total, 1e-9))
        for at in range(size):
            relative[at] = raw[at] * scale if raw[at] > 0 else 0
            mixture[at] += weights[source] * relative[at]
        if source == 0:
            first = total
    for at in range(size):
        mixture[at] = np.log(mixture[at] + 0.05 / size)
    return mixture, first


@compiled_with_gil
def position_features(
    quests: Ints, recent: Ints, difficulty: Floats, by_id: Ints, usual: float, level: float, out: Floats
) -> None:
    """Fill the rows from `difficulty` to `catalog_gap_to_last` of `candidates.FEATURES`."""
    for at in range(len(quests)):
        quest, rating = quests[at], difficulty[quests[at]]
        out[0, at], out[1, at], out[2, at] = rating, rating - usual, rating - level
        out[3, at] = out[4, at] = out[5, at] = np.nan
        if len(recent):
            nearest = 30
            for other in recent:
                nearest = min(nearest, abs(by_id[quest] - by_id[other]))
            out[3, at], out[4, at] = max(-30, min(30, by_id[quest] - by_id[recent[-1]])), nearest
            out[5, at] = max(-30, min(30, np.int64(quest) - recent[-1]))


@compiled_with_gil
def history_features(quests: Ints, played: Ints, outcome: Ints, out: Floats) -> None:
    """Fill three rows: how often the player has tried each quest, how long ago, and how that ended."""
    table = hash_table(4 * len(played))
    tries, latest = np.zeros(len(table), np.int32), np.zeros(len(table), np.int32)
    for at in range(len(played)):
        slot = slot_of(table, played[at])
        table[slot], tries[slot], latest[slot] = played[at], tries[slot] + 1, at
    for at in range(len(quests)):
        slot = slot_of(table, quests[at])
        out[0, at], out[1, at], out[2, at] = tries[slot], np.nan, np.nan
        if tries[slot]:
            out[1, at], out[2, at] = len(played) - 1 - latest[slot], outcome[latest[slot]]


@compiled_with_gil
def sum_trees(features: Floats, starts: Ints, splits: Ints, thresholds: Floats, leaves: Floats) -> Floats:
    """The trees' sum for each column of `features`, by QuickScorer (Lucchese et al. 2015).

    A split is (feature, whether NaN goes right, a bitmask of the leaves still reachable if it goes right).
    The lowest bit that survives all of a tree's splits is the leaf that a walk from the root would reach.
    """
    size = features.shape[1]
    total, reachable = np.zeros(size, np.float64), np.empty(size, np.int32)
    for tree in range(len(leaves)):
        for at in range(size):
            reachable[at] = -1
        for split in range(starts[tree], starts[tree + 1]):
            feature, threshold, bits = np.uint64(splits[split, 0]), thresholds[split], splits[split, 2]
            if splits[split, 1]:
                for at in range(size):
                    reachable[at] &= np.int32(-1) if features[feature, at] <= threshold else bits
            else:
                for at in range(size):
                    reachable[at] &= bits if features[feature, at] > threshold else np.int32(-1)
        for at in range(size):
            lowest = reachable[at] & -reachable[at]
            total[at] += leaves[tree, np.uint64(lowest * DE_BRUIJN >> 27 & 31)]
    return total
