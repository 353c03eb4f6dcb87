"""The policy's loop over a list's places, compiled."""

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.core.jit import compiled_with_gil
from playwise.quests.data.kernels import match, taste


@compiled_with_gil
def diversify(
    quests: Ints, values: Floats, traits: tuple[Ints, int], variety: float, count: int
) -> tuple[Ints, Floats]:
    """Maximal marginal relevance. Gives each place's position in `quests`, and its score.

    A place goes to the quest with the highest value less `variety` times its similarity to the picks above.
    """
    codes, size = traits
    places, scores = np.empty(count, np.int64), np.empty(count, np.float64)
    taken, similarity = np.zeros(len(quests), np.bool_), np.zeros(len(quests), np.float64)
    for turn in range(count):
        place, highest = -1, -np.inf
        for at in range(len(quests)):
            score = values[at] - variety * similarity[at]
            if not taken[at] and (place < 0 or score > highest):
                place, highest = at, score
        places[turn], scores[turn], taken[place] = place, highest, True
        shared_traits = match(codes, taste(codes, size, quests[place : place + 1], 1.0), quests)
        for at in range(len(quests)):
            similarity[at] += shared_traits[at] / (turn + 1)
    return places, scores
