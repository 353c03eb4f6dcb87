"""What each cheap source thinks that a player will choose next."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from playwise.core.arrays import Floats, Ints, fading, under
from playwise.quests.blending.counting import pool_training
from playwise.quests.blending.kernels import add_rows
from playwise.quests.blending.tables import Kind, Table, level_number, pair, stage
from playwise.quests.model import Fit, Learned, Query, Training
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
    "stage",
    "level",
    "same_period",
    "same_season",
    "neighbours",
)
_EASE_HISTORY = 300  # The latest quests that count as played, which bounds a request's work.
_NEAR, _WIDE = np.arange(-1, 2), np.arange(-8, 9)


@cache
def _mean_weights(count: int, keep: float) -> Floats:
    return fading(count, keep) / fading(count, keep).sum()


@dataclass(frozen=True, slots=True, eq=False)
class Opinions:
    quests: Ints
    shares: Floats
    """(quests, SOURCES). The first row is all zero, and stands for every quest that is not listed."""
    place: Ints
    """The row of each quest of the catalog."""
    votes: Votes | None
    last: int
    """The last quest, or -1."""
    followed: float
    """How often the fit saw anything follow the last quest."""
    lag: float
    """The share of the fit's periods that came after the player's last attempt."""

    def of(self, quest: int, source: str) -> float:
        return float(self.shares[self.place[quest], SOURCES.index(source)])


class Signals:
    def __init__(self, training: Training, learned: Learned) -> None:
        self.table = Table(**under("table", learned))
        self.periods, self.quests = learned["periods"], learned["quests"]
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

    def opinions(self, query: Query) -> Opinions:
        history, table = query.history, self.table
        path = history.quest[np.diff(history.quest, prepend=-1) != 0].astype(np.int64)
        time = history.last_time
        period = len(self.periods) if time is None else int(self.periods.searchsorted(time, "right"))
        kinds, contexts, weights = zip(*_lookups(path, len(history), query.level, period), strict=True)
        columns = np.arange(len(kinds)).repeat([len(numbers) for numbers in contexts])
        rows = table.find(np.array(kinds, np.int64)[columns] + np.concatenate(contexts))
        found, place = rows >= 0, np.zeros(len(query.catalog), np.int32)
        votes = self.neighbours.votes(history)
        voted = np.empty(0, np.int32) if votes is None else votes.quests
        quests, shares = add_rows(
            (table.starts, table.quests, table.shares),
            (rows[found], columns[found], np.concatenate(weights)[found]),
            voted,
            place,
            len(SOURCES),
        )
        if votes is not None:
            shares[place[voted], -1] = votes.scores / max(votes.voters, 1)
        return Opinions(
            quests=quests,
            shares=shares,
            place=place,
            votes=votes,
            last=int(path[-1]) if len(path) else -1,
            followed=float(table.totals[rows[0]]) if len(path) and found[0] else 0.0,
            lag=1 - period / len(self.periods) if len(self.periods) else 0.0,
        )


def _lookups(path: Ints, steps: int, level: float | None, period: int) -> list[tuple[Kind, Ints, Floats]]:
    """For each source but the last: which contexts of the table to mix, and with what weights."""

    def mean(kind: Kind, contexts: Ints, keep: float = 1) -> tuple[Kind, Ints, Floats]:
        return kind, contexts, _mean_weights(len(contexts), keep)

    last, recent, many, played = path[-1:], path[-5:], path[-25:], np.unique(path[-_EASE_HISTORY:])
    return [
        mean(Kind.NEXT, last),
        mean(Kind.NEXT_LATELY, last),
        mean(Kind.AFTER_PAIR, pair(path[-2:-1], last)),
        mean(Kind.NEXT, path[-2:-1]),
        mean(Kind.SOON, last),
        mean(Kind.SOON, recent, 0.7),
        mean(Kind.SOON, many, 0.93),
        mean(Kind.BEFORE, last),
        mean(Kind.BEFORE, recent, 0.7),
        (Kind.EASE, played, np.ones(len(played))),
        (Kind.EASE, many, fading(len(many), 0.8)),
        mean(Kind.STAGE, stage(np.array([steps]))),
        mean(Kind.LEVEL, level_number(np.array([] if level is None else [level]))),
        (Kind.PERIOD, period + _NEAR, 0.5 ** abs(_NEAR)),
        (Kind.PERIOD, period + _WIDE, 0.9 ** abs(_WIDE)),
    ]
