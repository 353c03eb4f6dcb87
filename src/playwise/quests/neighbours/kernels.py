"""The loops that find a player's neighbours and count their votes, compiled."""

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.core.jit import EMPTY, compiled_with_gil, hash_table, slot_of
from playwise.quests.data.attempts import COMPLETE

NOISE = 1e-5
"""Float32 rounding: a length or a cosine below this is zero."""
_PANEL = 512


@compiled_with_gil
def player_column(
    attempts: tuple[Ints, Ints, Floats, Floats], known: int, places: Ints, low: Floats, high: Floats
) -> tuple[Ints, Floats]:
    """A player's quests among the first `known`, and the mean of each scaled aspect over their tries at each.

    In `places`, 0 is played, 1 completed, 2 the level, and the rest are aspects. A mean of nothing is 0.
    """
    quest, outcome, level, aspects = attempts
    table, found = hash_table(len(quest)), 0
    cells, quests = np.empty(len(table), np.int32), np.empty(len(quest), np.int32)
    values = np.zeros((len(quest), len(places)), np.float32)
    counts = np.zeros((len(quest), len(places)), np.float32)
    for at in range(len(quest)):
        if quest[at] >= known:
            continue
        slot = slot_of(table, quest[at])
        if table[slot] == EMPTY:
            table[slot], cells[slot], quests[found] = quest[at], found, quest[at]
            found += 1
        for c in range(len(places)):
            if places[c] < 2:
                raw = 1.0 if places[c] == 0 or outcome[at] == COMPLETE else 0.0
            else:
                raw = level[at] if places[c] == 2 else aspects[at, places[c] - 3]
            if not np.isnan(raw):
                values[cells[slot], c] += max(0.0, min(1.0, (raw - low[c]) / (high[c] - low[c])))
                counts[cells[slot], c] += 1
    for cell in range(found):
        for c in range(len(places)):
            if counts[cell, c]:
                values[cell, c] /= counts[cell, c]
    return quests[:found], values[:found]


@compiled_with_gil
def mix_rows(matrix: Floats, rows: Ints, weights: Floats, out: Floats) -> None:
    """Add `weights.T @ matrix[rows]` to `out`."""
    for at in range(len(rows)):
        row = matrix[rows[at]]
        for c in range(weights.shape[1]):
            weight, target = weights[at, c], out[c]
            for k in range(len(row)):
                target[k] += weight * row[k]


@compiled_with_gil
def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` for a few rows, reading `right` once.

    Unlike BLAS, it gives a row the same bits whatever rows are beside it, and it starts no threads.
    """
    depth, width = right.shape
    out = np.zeros((len(left), width), np.float32)
    # Cache blocking: eight rows of a panel of `right` stay in L1 for all the rows of `left`.
    for start in range(0, width, _PANEL):
        first, end = np.uint64(start), np.uint64(min(start + _PANEL, width))
        for k in range(0, depth - 7, 8):
            r = right[k : k + 8]
            for i in range(len(left)):
                x0, x1, x2, x3 = left[i, k], left[i, k + 1], left[i, k + 2], left[i, k + 3]
                x4, x5, x6, x7 = left[i, k + 4], left[i, k + 5], left[i, k + 6], left[i, k + 7]
                for j in range(first, end):
                    early = x0 * r[0, j] + x1 * r[1, j] + x2 * r[2, j] + x3 * r[3, j]
                    out[i, j] += early + x4 * r[4, j] + x5 * r[5, j] + x6 * r[6, j] + x7 * r[7, j]
        for k in range(depth - depth % 8, depth):
            for i in range(len(left)):
                x0 = left[i, k]
                for j in range(first, end):
                    out[i, j] += x0 * right[k, j]
    return out


@compiled_with_gil
def normalize_coefficients(coefficients: Floats, b: Floats, weights: Floats) -> Floats:
    """Scale each slice's `W_c' W_c b` by its weight over the length of `W_c b`, and give the index's key."""
    key = np.zeros(len(b), np.float32)
    for c in range(len(coefficients)):
        square = 0.0
        for k in range(len(b)):
            square += coefficients[c, k] * b[k]
        inverse = np.float32(1 / np.sqrt(square) if square > NOISE * NOISE else 0)
        for k in range(len(b)):
            coefficients[c, k] *= weights[c] * inverse
            key[k] += coefficients[c, k] * inverse
    return key


@compiled_with_gil
def cosines(coefficients: Floats, b: Floats, scales: Floats, players: Ints) -> Floats:
    """For each of `players`, the sum over slices of `coefficients[c] @ b[player] * scales[player, c]`."""
    result, last = np.zeros(len(players) + 3, np.float32), len(players) - 1
    # Unrolled over four players, who share each load of a coefficient.
    for at in range(0, len(players), 4):
        p0, p1 = players[at], players[min(at + 1, last)]
        p2, p3 = players[min(at + 2, last)], players[min(at + 3, last)]
        b0, b1, b2, b3 = b[p0], b[p1], b[p2], b[p3]
        for c in range(len(coefficients)):
            coefficient = coefficients[c]
            s0 = s1 = s2 = s3 = np.float32(0)
            for k in range(len(coefficient)):
                x = coefficient[k]
                s0, s1, s2, s3 = s0 + x * b0[k], s1 + x * b1[k], s2 + x * b2[k], s3 + x * b3[k]
            result[at] += s0 * scales[p0, c]
            result[at + 1] += s1 * scales[p1, c]
            result[at + 2] += s2 * scales[p2, c]
            result[at + 3] += s3 * scales[p3, c]
    return result[: len(players)]


@compiled_with_gil
def overlaps(
    by_quest: tuple[Ints, Ints, Floats], everyone: int, quests: Ints, values: Floats
) -> tuple[Ints, Floats]:
    """A hash table of the players of any of `quests`, and the dot product of their cells with `values`."""
    (starts, players, cells), most = by_quest, 0
    for quest in quests:
        most += starts[quest + 1] - starts[quest]
    table = hash_table(min(most, everyone))
    sums = np.zeros(len(table), np.float32)
    for at in range(len(quests)):
        for cell in range(starts[quests[at]], starts[quests[at] + 1]):
            slot = slot_of(table, players[cell])
            table[slot] = players[cell]
            for c in range(values.shape[1]):
                sums[slot] += values[at, c] * cells[cell, c]
    return table, sums


@compiled_with_gil
def collect_votes(
    starts: Ints, quest: Ints, played: Ints, nearest: Ints, count: int
) -> tuple[Ints, Ints, Ints]:
    """Of `nearest`, the places of the first `count` who have played something not in `played`.

    Also gives a sort key for each of their cells (the quest in the high 32 bits, a running number in the
    low), and by that number (the cell, the voter's place).
    """
    table = hash_table(4 * len(played))
    for own in played:
        table[slot_of(table, own)] = own
    voters, found, size = np.empty(len(nearest), np.int64), 0, 0
    for at in range(len(nearest)):
        first, end = starts[nearest[at]], starts[nearest[at] + 1]
        for cell in range(first, end):
            if table[slot_of(table, quest[cell])] == EMPTY:
                voters[found] = at
                found, size = found + 1, size + end - first
                break
        if found == count:
            break
    keys, sources, number = np.empty(size, np.int64), np.empty((size, 2), np.int32), 0
    for at in voters[:found]:
        for cell in range(starts[nearest[at]], starts[nearest[at] + 1]):
            keys[number] = np.int64(quest[cell]) << 32 | number
            sources[number, 0], sources[number, 1] = cell, at
            number += 1
    return voters[:found], keys, sources


@compiled_with_gil
def sum_votes(
    keys: Ints, sources: Ints, similarity: Floats, shares: Floats, outcome_weights: tuple[float, float, float]
) -> tuple[Ints, Floats, Ints, Ints]:
    """From `collect_votes`' sorted keys: each quest, its score, and how many tried and completed it.

    `shares` has each cell's shares of completions and abandons. The weights are of complete, fail, abandon.
    """
    quests, scores, last = np.empty(len(keys), np.int32), np.zeros(len(keys), np.float64), -1
    tried, completed = np.zeros(len(keys), np.int32), np.zeros(len(keys), np.int32)
    for key in keys:
        if last < 0 or quests[last] != key >> 32:
            last += 1
        cell, voter = sources[key & 0xFFFFFFFF, 0], sources[key & 0xFFFFFFFF, 1]
        done, left = shares[cell, 0], shares[cell, 1]
        quests[last] = key >> 32
        scores[last] += similarity[voter] * (
            done * outcome_weights[0] + (1.0 - done - left) * outcome_weights[1] + left * outcome_weights[2]
        )
        tried[last] += 1
        completed[last] += done > 0
    return quests[: last + 1], scores[: last + 1], tried[: last + 1], completed[: last + 1]
