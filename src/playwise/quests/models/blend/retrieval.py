"""Candidate retrieval: each cheap source's scores for one query, read from the fit's counts."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from playwise.core.arrays import Floats, Ints, fading, under
from playwise.quests.data.training import Learned, Training
from playwise.quests.models.blend.count_tables import ContextKind, CountTable, level_number, pair, stage
from playwise.quests.models.blend.counting import pool_training
from playwise.quests.models.blend.kernels import Shares, add_rows
from playwise.quests.models.popular import in_falling_order
from playwise.quests.models.protocol import Fit
from playwise.quests.neighbours import tucker
from playwise.quests.neighbours.scorer import Votes
from playwise.quests.queries import Query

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
POPULARITY, TREND, SLOW_TREND = range(3)
"""The first columns of `Signals.quests`."""
_EASE_HISTORY = 300  # The latest quests that count as played, which bounds a request's work.
_MANY = 25
_NEAR, _WIDE = np.arange(-1, 2), np.arange(-8, 9)
_NO_VOTES = np.empty(0, np.int32), np.empty(0)
_stage, _level_number = lru_cache(1024)(stage), lru_cache(1024)(level_number)


@dataclass(slots=True, eq=False)
class SignalScores:
    quests: Ints
    """The quest of each row of `shares`. The first row stands for every quest that no source lists."""
    shares: Shares
    votes: Votes | None
    last: int
    """The last quest, or -1."""
    followed: float
    """How often the fit saw anything follow the last quest."""
    lag: float
    """The share of the fit's periods that came after the player's last attempt."""

    def of(self, quest: int, source: str) -> float:
        place, sums = self.shares
        return sums.item(place.item(quest), SOURCES.index(source))


class Signals:
    def __init__(self, training: Training, learned: Learned) -> None:
        self.table = CountTable(**under("table", learned))
        self.periods = learned["periods"]
        self.quests = learned["quests"]
        """(quests, 6), from `counting._quest_statistics`."""
        pooled = pool_training(training, learned["pool"])
        self.neighbours = tucker.scorer(Fit(pooled, under("tensor", learned)))
        self.rankings = [
            in_falling_order(column) for column in self.quests.T[[POPULARITY, TREND, SLOW_TREND]]
        ]
        """The played quests by popularity, and by each trend."""
        self.unplayed = np.flatnonzero(self.quests[:, POPULARITY] == 0).astype(np.int32)

    def share(self, quest: int, column: int = POPULARITY) -> float:
        """The quest's popularity or one of its trends; 0 for a quest added since the fit."""
        return self.quests.item(quest, column) if quest < len(self.quests) else 0.0

    def is_unplayed(self, quest: int) -> bool:
        return not self.share(quest)

    def scores_for(self, query: Query) -> SignalScores:
        history, table, time = query.history, self.table, query.history.last_time
        period = len(self.periods) if time is None else int(self.periods.searchsorted(time, "right"))
        path = [quest for quest, _ in groupby(history.quest.tolist())]
        played, many = sorted(set(path[-_EASE_HISTORY:])), path[-_MANY:]
        level = 0 if query.level is None else _level_number(query.level)
        pairing = pair(*path[-2:]) if len(path) > 1 else 0
        contexts = np.array([pairing, _stage(len(history)), level, period, *many, *played])
        places, offsets, columns, weights = _lookups(len(many), len(played), query.level is not None)
        rows = table.find(contexts[places] + offsets)
        [votes] = self.neighbours.votes([query])
        voted = _NO_VOTES if votes is None else (votes.quests, votes.scores / max(votes.voters, 1))
        matrix = table.starts, table.quests, table.shares
        # It is as long as the catalog, but only the listed quests' entries are touched. A hash table
        # takes three times as long.
        place = np.zeros(len(query.catalog), np.int32)
        quests, sums = add_rows(matrix, (rows, columns, weights), voted, place, len(SOURCES))
        return SignalScores(
            quests=quests,
            shares=(place, sums),
            votes=votes,
            last=path[-1] if path else -1,
            followed=table.totals.item(rows[0]) if path and rows[0] >= 0 else 0.0,
            lag=1 - period / len(self.periods) if len(self.periods) else 0.0,
        )


@lru_cache(2048)
def _lookups(latest: int, distinct: int, has_level: bool) -> tuple[Ints, Ints, Ints, Floats]:
    """Which rows of the table each source but the last mixes, for any history of these sizes.

    Per row: a place among the contexts that `scores_for` lists, what to add to get its key, its source
    and its weight.
    """
    pairing, step, level, period = np.arange(4)[:, None]
    many, played = np.split(4 + np.arange(latest + distinct), [latest])
    last, recent = many[-1:], many[-5:]

    def each(kind: ContextKind, places: Ints, keep: float = 1, total: float = 1) -> tuple[Ints, Ints, Floats]:
        return places, np.full(len(places), int(kind)), fading(len(places), keep) / total

    def mean(kind: ContextKind, places: Ints, keep: float = 1) -> tuple[Ints, Ints, Floats]:
        return each(kind, places, keep, fading(len(places), keep).sum())

    def around(gaps: Ints, keep: float) -> tuple[Ints, Ints, Floats]:
        return period.repeat(len(gaps)), int(ContextKind.PERIOD) + gaps, keep ** abs(gaps)

    sources = [
        mean(ContextKind.NEXT, last),
        mean(ContextKind.NEXT_LATELY, last),
        mean(ContextKind.AFTER_PAIR, pairing[: int(latest > 1)]),
        mean(ContextKind.NEXT, many[-2:-1]),
        mean(ContextKind.SOON, last),
        mean(ContextKind.SOON, recent, 0.7),
        mean(ContextKind.SOON, many, 0.93),
        mean(ContextKind.BEFORE, last),
        mean(ContextKind.BEFORE, recent, 0.7),
        each(ContextKind.EASE, played),
        each(ContextKind.EASE, many, 0.8),
        mean(ContextKind.STAGE, step),
        mean(ContextKind.LEVEL, level[: int(has_level)]),
        around(_NEAR, 0.5),
        around(_WIDE, 0.9),
    ]
    places, offsets, weights = map(np.concatenate, zip(*sources, strict=True))
    return places, offsets, np.arange(len(sources)).repeat([len(source[0]) for source in sources]), weights
