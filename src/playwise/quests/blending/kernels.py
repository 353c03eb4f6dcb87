"""The two loops that run for every request to `blend`, compiled."""

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.kernels import compiled


@compiled
def add_rows(
    matrix: tuple[Ints, Ints, Floats],
    wanted: tuple[Ints, Ints, Floats],
    others: Ints,
    place: Ints,
    width: int,
) -> tuple[Ints, Floats]:
    """Add each wanted row of a sparse matrix, times its weight, into its one of `width` columns.

    Gives the quests that any row or `others` has, and their sums. `place` comes as zeros, one per
    quest, and leaves with each such quest's row in the sums; row 0 stays all zero, for the rest.
    """
    (starts, quests, values), (rows, columns, weights) = matrix, wanted
    found = np.empty(len(place) + 1, np.int32)
    found[0], count = 0, 1
    for quest in others:
        place[quest], found[count] = count, quest
        count += 1
    for row in rows:
        for cell in range(starts[row], starts[row + 1]):
            if place[quests[cell]] == 0:
                place[quests[cell]], found[count] = count, quests[cell]
                count += 1
    sums = np.zeros((count, width), np.float32)
    for at in range(len(rows)):
        for cell in range(starts[rows[at]], starts[rows[at] + 1]):
            sums[place[quests[cell]], columns[at]] += weights[at] * values[cell]
    return found[:count], sums


@compiled
def leaders(scores: Floats, allowed: Mask, count: int) -> Mask:
    """Marks the allowed rows that are among the `count` highest positive ones of any column."""
    width = scores.shape[1]
    top, rows = np.zeros((width, count), np.float32), np.zeros((width, count), np.int64)
    for row in range(len(scores)):
        if not allowed[row]:
            continue
        for column in range(width):
            score, at = scores[row, column], count - 1
            if score > top[column, at]:
                while at > 0 and score > top[column, at - 1]:
                    top[column, at], rows[column, at] = top[column, at - 1], rows[column, at - 1]
                    at -= 1
                top[column, at], rows[column, at] = score, row
    marked = np.zeros(len(scores), np.bool_)
    for column in range(width):
        for at in range(count):
            if top[column, at] > 0:
                marked[rows[column, at]] = True
    return marked
