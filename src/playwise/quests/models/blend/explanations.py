"""The reason shown for one of `blend`'s picks: the plainest true fact. The trees weigh more than it says."""

from playwise.quests.data.attempts import COMPLETE
from playwise.quests.models.blend.candidates import Candidates
from playwise.quests.models.blend.count_tables import SMOOTHING
from playwise.quests.models.blend.retrieval import SLOW_TREND, Signals
from playwise.quests.models.popular import PopularScorer
from playwise.quests.queries import Query
from playwise.quests.reasons import Reason

_NOTABLE_SHARE = 0.05
_TRENDING = 2.0  # Times its usual share of plays.
_FAVOURED = 0.5


class Explainer:
    def __init__(
        self, signals: Signals, popular: PopularScorer, query: Query, candidates: Candidates
    ) -> None:
        self._signals, self._popular, self._query, self._candidates = signals, popular, query, candidates
        self._played = set(query.history.quest.tolist())

    def reason(self, quest: int) -> Reason:
        history, catalog, signal_scores = (
            self._query.history,
            self._query.catalog,
            self._candidates.signal_scores,
        )
        if quest in self._played:
            completed = (history.outcome[history.quest == quest] == COMPLETE).any()
            return Reason("played_before" if completed else "unfinished")
        if not (share := self._signals.share(quest)):
            return self._by_taste(quest, "new_suits_taste") or Reason("new")

        total = round(signal_scores.followed)
        times = round(signal_scores.of(quest, "next") * (total + SMOOTHING))
        if times >= max(2, _NOTABLE_SHARE * total):
            last = {"quest": catalog.names[signal_scores.last], "quest_id": catalog.ids[signal_scores.last]}
            return Reason("follows", {"times": times, "of": total, **last})
        if reason := self._by_votes(quest) or self._by_taste(quest, "suits_taste"):
            return reason
        if signal_scores.of(quest, "soon_of_many") > share:
            return Reason("goes_with")
        is_trending = self._signals.share(quest, SLOW_TREND) >= _TRENDING * share
        return Reason("trending") if is_trending else self._popular.reason(quest)

    def _by_votes(self, quest: int) -> Reason | None:
        votes = self._candidates.signal_scores.votes
        if votes is None or votes.tried_by(quest) < max(2, _NOTABLE_SHARE * votes.voters):
            return None
        return votes.reason(quest)

    def _by_taste(self, quest: int, code: str) -> Reason | None:
        favourite = self._query.catalog.traits.favourite(self._candidates.profile.taste, quest, _FAVOURED)
        return None if favourite is None else Reason(code, {"feature": favourite[0], "value": favourite[1]})
