"""Picking from a ranking model's scores, with diversity, exploration and places for new quests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playwise.core.arrays import Ints, top_k
from playwise.quests.models.protocol import NewQuests, Scores
from playwise.quests.policy import kernels
from playwise.quests.queries import Query
from playwise.quests.reasons import Reason


class Selection(NamedTuple):
    """The policy's parameters. With all at zero it takes the highest scores."""

    variety: float = 0.0
    """What a quest's score loses for having the features of the picks above it."""
    explore_share: float = 0.0
    """Each place's chance of going to a uniform draw."""
    new_share: float = 0.0
    """The share of the list, at its end, that is kept for quests that nobody has played."""


@dataclass(slots=True)
class Selected:
    quest: int
    score: float
    source: str
    reason: Reason
    explore_chance: float = 0.0
    """The chance that a random draw would put this quest in this place."""


def select(
    scores: Scores, query: Query, selection: Selection, source: str, rng: np.random.Generator
) -> list[Selected]:
    """A pick that the policy puts in, to explore or because it is new, keeps the score of its place."""
    allowed = query.allows(scores.quests)
    quests, values = scores.quests[allowed], scores.values[allowed]
    count = min(query.count, len(quests))
    if selection.variety or selection.explore_share:
        traits = query.catalog.traits
        places, shown, explored, chances = kernels.diversify_and_explore(
            quests,
            values,
            np.zeros(len(quests)) if scores.misfit is None else scores.misfit[allowed],
            (traits.codes, traits.size),
            float(selection.variety),
            float(selection.explore_share),
            rng.random((count, 2)),
        )
    else:
        places = top_k(values, query.count)
        shown, explored, chances = values[places], np.zeros(count, bool), np.zeros(count)

    listed = quests[places]
    if scores.new and len(new := _new_quests(scores.new, listed, selection.new_share)):
        last = slice(count - len(new), count)
        listed[last], explored[last], chances[last] = new, False, 0.0
    if scores.are_logs:
        shown = np.exp(shown)

    rows = zip(listed.tolist(), shown.tolist(), explored.tolist(), chances.tolist(), strict=True)
    return [
        Selected(quest, score, "explore", Reason("explore"), chance)
        if is_explored
        else Selected(quest, score, source, scores.explain(quest), chance)
        for quest, score, is_explored, chance in rows
    ]


def _new_quests(new: NewQuests, listed: Ints, share: float) -> Ints:
    """The quests for the list's last places. Without offers, they would never get the plays to earn one.

    There are none if a new quest has earned a place above those.
    """
    places = int(share * len(listed) + 1e-9)
    if not places or not len(new.quests) or any(map(new.is_new, listed[:-places].tolist())):
        return listed[:0]
    chosen = new.quests[top_k(new.affinity(new.quests), places)]
    # With fewer new quests than places, one of them may be listed in a place that stays.
    return listed[:0] if np.isin(chosen, listed[: -len(chosen)]).any() else chosen
