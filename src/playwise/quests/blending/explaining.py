"""The plainest true thing to say for one of `blend`'s picks. The trees weigh more than it mentions."""

import numpy as np

from playwise.quests.attempts import COMPLETE
from playwise.quests.blending.candidates import Candidates
from playwise.quests.blending.signals import Signals
from playwise.quests.blending.tables import DOUBT
from playwise.quests.model import Query
from playwise.quests.reasons import Reason

_TELLING_SHARE = 0.05
_TRENDING = 2.0  # Times its usual share of plays.
_FAVOURED = 0.5


def reason_for(signals: Signals, query: Query, candidates: Candidates, quest: int) -> Reason:
    history, opinions = query.history, candidates.opinions
    if len(outcomes := history.outcome[history.quest == quest]):
        return Reason("played_before" if (outcomes == COMPLETE).any() else "unfinished")

    traits, taste = query.catalog.traits, candidates.habits.taste
    favourite = (
        traits.favourite(taste, quest) if taste[traits.codes[quest]].max(initial=0) >= _FAVOURED else None
    )
    liking: dict[str, str | int | float] = dict(zip(("feature", "value"), favourite or (), strict=False))
    share, _, trend = signals.about(np.array([quest]))[0, :3]
    if not share:
        return Reason("new_suits_taste" if liking else "new", liking)

    total = round(opinions.followed)
    times = round(opinions.of(quest, "next") * (total + DOUBT))
    if times >= max(2, _TELLING_SHARE * total):
        last = {"quest": query.catalog.names[opinions.last], "quest_id": query.catalog.ids[opinions.last]}
        return Reason("follows", {"times": times, "of": total, **last})
    if (votes := opinions.votes) is not None:
        for place in np.flatnonzero(votes.quests == quest).tolist():
            if votes.tried[place] >= max(2, _TELLING_SHARE * votes.voters):
                return votes.reason(place)
    if liking:
        return Reason("suits_taste", liking)
    if opinions.of(quest, "soon_of_many") > share:
        return Reason("goes_with")
    return Reason("trending") if trend >= _TRENDING * share else signals.popular.reason(quest)
