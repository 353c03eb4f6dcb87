"""A ranking model's scores as a list: the best quests, with diversity and places for new ones."""

import numpy as np

from playwise.core.arrays import Ints, top_k
from playwise.quests.models.protocol import NewQuests, Scores
from playwise.quests.policy import kernels
from playwise.quests.policy.exploration import Ranked
from playwise.quests.policy.slate import Selected, Selection
from playwise.quests.queries import Query


def rank(scores: Scores, query: Query, selection: Selection, source: str) -> Ranked:
    """A new quest that the policy puts in keeps the score of its place."""
    allowed = query.allows(scores.quests)
    quests, values = scores.quests[allowed], scores.values[allowed]
    count = min(query.count, len(quests))
    if selection.variety:
        traits = query.catalog.traits
        places, shown = kernels.diversify(
            quests, values, (traits.codes, traits.size), float(selection.variety), count
        )
    else:
        places = top_k(values, query.count)
        shown = values[places]
    listed = quests[places]

    explorable = np.ones(count, bool)
    if scores.new and len(new := _new_quests(scores.new, listed, selection.new_share)):
        listed[-len(new) :], explorable[-len(new) :] = new, False
    if scores.are_logs:
        shown = np.exp(shown)
    rows = zip(listed.tolist(), shown.tolist(), strict=True)
    return Ranked(
        [Selected(quest, score, source, scores.explain(quest)) for quest, score in rows], explorable
    )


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
