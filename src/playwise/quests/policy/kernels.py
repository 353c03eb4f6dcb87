"""The policy's loop over a list's places, compiled."""

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.jit import compiled_with_gil
from playwise.quests.data.kernels import match, taste

_FITS_WITHIN = 2.0
"""A quest fits if its misfit is at most so far above the least among the quests that are left."""


@compiled_with_gil
def diversify_and_explore(
    quests: Ints,
    values: Floats,
    misfit: Floats,
    traits: tuple[Ints, int],
    variety: float,
    explore_share: float,
    draws: Floats,
) -> tuple[Ints, Floats, Mask, Floats]:
    """Maximal marginal relevance with epsilon-greedy exploration.

    Each place goes to the quest with the highest value less `variety` times its similarity to the picks
    above, or with probability `explore_share` to any quest that fits. `draws` is (places, 2), uniform on
    0..1. Gives per place: its position in `quests`, its score, whether it was explored, and the chance
    that exploring would put that quest there.
    """
    (codes, size), count = traits, len(draws)
    places, scores = np.empty(count, np.int64), np.empty(count, np.float64)
    explored, chances = np.empty(count, np.bool_), np.zeros(count, np.float64)
    taken, similarity = np.zeros(len(quests), np.bool_), np.zeros(len(quests), np.float64)
    fitting = np.empty(len(quests), np.int64)
    for turn in range(count):
        place, highest, least_misfit = -1, -np.inf, np.inf
        for at in range(len(quests)):
            if not taken[at]:
                score = values[at] - variety * similarity[at]
                if place < 0 or score > highest:
                    place, highest = at, score
                least_misfit = min(least_misfit, misfit[at])

        fitting_count = 0
        for at in range(len(quests)):
            if not taken[at] and misfit[at] <= least_misfit + _FITS_WITHIN:
                fitting[fitting_count] = at
                fitting_count += 1
        explored[turn] = draws[turn, 0] < explore_share
        if explored[turn]:
            place = fitting[int(draws[turn, 1] * fitting_count)]
        if misfit[place] <= least_misfit + _FITS_WITHIN:
            chances[turn] = explore_share / fitting_count
        places[turn], scores[turn], taken[place] = place, highest, True

        shared_traits = match(codes, taste(codes, size, quests[place : place + 1], 1.0), quests)
        for at in range(len(quests)):
            similarity[at] += shared_traits[at] / (turn + 1)
    return places, scores, explored, chances
