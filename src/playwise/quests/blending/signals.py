"""What each cheap source thinks that a player will choose next."""

from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints, under
from playwise.quests.attempts import Attempts
from playwise.quests.blending.counting import pair, pool_training, stage
from playwise.quests.blending.tables import NO_SHARES, Shares, Table
from playwise.quests.model import Fit, Learned, Training
from playwise.quests.models import tensor
from playwise.quests.models.popular import PopularScorer
from playwise.quests.similar_players import Votes

SOURCES = (
    "next",
    "next_lately",
    "after_pair",
    "next_but_one",
    "soon",
    "soon_of_recent",
    "soon_of_many",
    "before",
    "before_recent",
    "ease",
    "ease_recent",
    "neighbours",
    "stage",
    "level",
    "same_period",
    "same_season",
)
_TABLES = ("next", "next_lately", "after_pair", "soon", "before", "stage", "level", "period")
_NEAR, _WIDE = np.arange(-1, 2), np.arange(-8, 9)


def fading(count: int, keep: float) -> Floats:
    """Weights for the last `count` of something, oldest first; each is `keep` times the next."""
    return keep ** np.arange(count - 1, -1, -1.0)


@dataclass(frozen=True, slots=True)
class Opinions:
    shares: dict[str, Shares]
    """By source, in the order of SOURCES."""
    votes: Votes | None
    last: int
    """The last quest, or -1."""
    lag: float
    """The share of the fit's periods that came after the player's last attempt."""


class Signals:
    def __init__(self, training: Training, learned: Learned) -> None:
        self.tables = {name: Table(**under(name, learned)) for name in _TABLES}
        self.periods, self.quests = learned["periods"], learned["quests"]
        self.ease, self.ease_quests = learned["ease"], learned["ease_quests"]
        self.neighbours = tensor.scorer(
            Fit(pool_training(training, learned["pool"]), under("tensor", learned))
        )
        self.popular = PopularScorer(training.log, len(training.catalog))
        played = np.count_nonzero(self.quests[:, 0])
        self.rankings = [np.argsort(-column, kind="stable")[:played] for column in self.quests.T[:3]]
        """The played quests by popularity, and by each trend."""
        self.unplayed = np.flatnonzero(self.quests[:, 0] == 0)

    def about(self, quests: Ints) -> Floats:
        """The counts of `counting._about_quests`; zeros for a quest added since the fit."""
        return self.quests[np.minimum(quests, len(self.quests) - 1)] * (quests < len(self.quests))[:, None]

    def opinions(self, history: Attempts, level: float | None) -> Opinions:
        tables = self.tables
        path = history.quest[np.diff(history.quest, prepend=-1) != 0]
        before_last, last = [-1, -1, *path[-2:].tolist()][-2:]
        recent, many = path[-5:], path[-25:]
        votes = self.neighbours.votes(history)
        time = history.last_time
        period = len(self.periods) if time is None else int(self.periods.searchsorted(time, "right"))
        shares = (
            tables["next"].shares(last),
            tables["next_lately"].shares(last),
            tables["after_pair"].shares(pair(before_last, last)),
            tables["next"].shares(before_last),
            tables["soon"].shares(last),
            tables["soon"].mixed(recent, fading(len(recent), 0.7)),
            tables["soon"].mixed(many, fading(len(many), 0.93)),
            tables["before"].shares(last),
            tables["before"].mixed(recent, fading(len(recent), 0.7)),
            *self._ease(np.unique(path), many),
            Shares(votes.quests, votes.scores / max(votes.voters, 1)) if votes else NO_SHARES,
            tables["stage"].shares(stage(len(history))),
            NO_SHARES if level is None else tables["level"].shares(int(level)),
            tables["period"].mixed(period + _NEAR, 0.5 ** abs(_NEAR)),
            tables["period"].mixed(period + _WIDE, 0.9 ** abs(_WIDE)),
        )
        lag = 1 - period / len(self.periods) if len(self.periods) else 0.0
        return Opinions(dict(zip(SOURCES, shares, strict=True)), votes, last, lag)

    def _ease(self, played: Ints, recent: Ints) -> list[Shares]:
        found = []
        for quests, weights in ((played, np.ones(len(played))), (recent, fading(len(recent), 0.8))):
            rows = np.minimum(self.ease_quests.searchsorted(quests), len(self.ease_quests) - 1)
            covered = self.ease_quests[rows] == quests
            scores = weights[covered].astype(np.float32) @ self.ease[rows[covered]]
            found.append(Shares(self.ease_quests, scores) if covered.any() else NO_SHARES)
        return found
