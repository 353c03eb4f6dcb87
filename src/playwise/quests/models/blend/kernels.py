"""The loops that run for every request to `blend` and `flow`, compiled."""

from typing import TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.jit import compiled_with_gil, hash_table, slot_of
from playwise.quests.data.kernels import match, taste

LANES = 32
"""Features come in whole multiples of so many candidates, which the processor compares at once."""
DE_BRUIJN = 0x077CB531
"""Times a lone bit of 32, it has another number in its top five bits for each."""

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
    """Give the next numbers to those without one. It has no branch, since half of them would be missed."""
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
    bars = np.zeros(width, np.float32)
    for row in range(len(scores)):
        beats = False
        for column in range(width):
            beats |= scores[row, column] > bars[column]
        for column in range(width if beats and allowed[row] else 0):
            score, at = scores[row, column], count - 1
            if score > bars[column]:
                while at > 0 and score > top[column, at - 1]:
                    top[column, at], rows[column, at] = top[column, at - 1], rows[column, at - 1]
                    at -= 1
                top[column, at], rows[column, at] = score, row
                bars[column] = top[column, count - 1]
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
        result[at] = 3 * result[at] - (0.0 if np.isnan(usual) else gap if gap < 2 else 2.0)
    return result


@compiled_with_gil
def signal_features(
    quests: Ints, shares: Shares, about: Floats, trust: Floats, out: Floats
) -> tuple[Floats, float]:
    """Fill the first rows of `out`: each source's share, its share among `quests`, and what `about` has.

    The first three of `about` count as sources too. Gives the log of the sources' mixture by `trust`,
    and the first source's total.
    """
    (place, sums), size = shares, len(quests)
    sources = sums.shape[1]
    for at in range(size):
        row = place[quests[at]]
        for source in range(sources):
            out[source, at] = sums[row, source]
        for fact in range(about.shape[1] if quests[at] < len(about) else 0):
            out[2 * sources + 3 + fact, at] = about[quests[at], fact]
    mixture, first = np.zeros(size, np.float64), 0.0
    for source in range(sources + 3):
        raw, relative = out[source if source < sources else source + sources + 3], out[sources + source]
        total = 0.0
        for at in range(size):
            total += raw[at] if raw[at] > 0 else 0
        scale = np.float32(1 / max(total, 1e-9))
        for at in range(size):
            relative[at] = raw[at] * scale if raw[at] > 0 else 0
            mixture[at] += trust[source] * relative[at]
        first = total if source == 0 else first
    for at in range(size):
        mixture[at] = np.log(mixture[at] + 0.05 / size)
    return mixture, first


@compiled_with_gil
def position_features(
    quests: Ints, recent: Ints, difficulty: Floats, by_id: Ints, usual: float, level: float, out: Floats
) -> None:
    """Fill six rows: the difficulty, less the usual, less the level; three distances from `recent`."""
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

    A split is (feature, whether NaN goes right, a bit for each leaf that going right leaves open).
    The leftmost leaf that every split of a tree leaves open is the one that a walk would reach.
    """
    size = features.shape[1]
    total, still_open = np.zeros(size, np.float64), np.empty(size, np.int32)
    for tree in range(len(leaves)):
        for at in range(size):
            still_open[at] = -1
        for split in range(starts[tree], starts[tree + 1]):
            feature, threshold, bits = np.uint64(splits[split, 0]), thresholds[split], splits[split, 2]
            if splits[split, 1]:
                for at in range(size):
                    still_open[at] &= np.int32(-1) if features[feature, at] <= threshold else bits
            else:
                for at in range(size):
                    still_open[at] &= bits if features[feature, at] > threshold else np.int32(-1)
        for at in range(size):
            lowest = still_open[at] & -still_open[at]
            total[at] += leaves[tree, np.uint64(lowest * DE_BRUIJN >> 27 & 31)]
    return total


@compiled_with_gil
def fill(
    quests: Ints,
    worth: Floats,
    misfit: Floats,
    traits: tuple[Ints, int],
    variety: float,
    share: float,
    draws: Floats,
) -> tuple[Ints, Floats, Mask, Floats]:
    """Place by place: the best quest unlike those above it or, for a `share` of places, any that fits.

    `draws` has two from 0 to 1 for each place. Gives each place's position in `quests`, its score,
    whether it was explored, and the chance that exploring would put that quest there.
    """
    (codes, size), count = traits, len(draws)
    places, scores = np.empty(count, np.int64), np.empty(count, np.float64)
    explored, chances = np.empty(count, np.bool_), np.empty(count, np.float64)
    taken, likeness = np.zeros(len(quests), np.bool_), np.zeros(len(quests), np.float64)
    for turn in range(count):
        place, highest, closest, fitting = -1, -np.inf, np.inf, 0
        for at in range(len(quests)):
            if not taken[at]:
                if place < 0 or worth[at] - variety * likeness[at] > highest:
                    place, highest = at, worth[at] - variety * likeness[at]
                closest = min(closest, misfit[at])
        for at in range(len(quests)):
            fitting += not taken[at] and misfit[at] <= closest + 2
        explored[turn], skipped = draws[turn, 0] < share, int(draws[turn, 1] * fitting)
        for at in range(len(quests) if explored[turn] else 0):
            if not taken[at] and misfit[at] <= closest + 2 and skipped >= 0:
                place, skipped = at, skipped - 1
        # An explored pick takes the score of its place.
        places[turn], scores[turn], taken[place] = place, highest, True
        chances[turn] = share / fitting if misfit[place] <= closest + 2 else 0.0
        alike = match(codes, taste(codes, size, quests[place : place + 1], 1.0), quests)
        for at in range(len(quests)):
            likeness[at] += alike[at] / (turn + 1)
    return places, scores, explored, chances
