"""The counting passes over a log. `signals` reads what they give."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats, Ints, prefixed, sums
from playwise.quests.attempts import PlayLog
from playwise.quests.blending.tables import Table
from playwise.quests.model import Learned, Training, best
from playwise.quests.models import tensor
from playwise.quests.settings import TensorSettings
from playwise.quests.similar_players import default_rank

_WINDOW = 10  # Attempts this far apart still count as played together.
_PERIOD = 64  # Attempts in one period of time.
_EASE_QUESTS, _EASE_RIDGE = 2500, 200
_NEIGHBOUR_POOL, _NEIGHBOUR_RANK = 8000, 32
_HALF_LIVES = (0.01, 0.1)  # As shares of the log.


def stage(step: Ints | int) -> Any:
    """How far along a player is: exact for the first attempts, then ever coarser."""
    return np.floor(5 * np.log1p(step)).astype(np.int64)


def pair(first: Ints | int, second: Ints | int) -> Any:
    return np.asarray(first, np.int64) << 32 | second


def count_signals(training: Training) -> Learned:
    log, size = training.log, len(training.catalog)
    quest, age = log.attempts.quest, _age(log)
    # A retry says nothing about what leads to what.
    moved = (log.step == 0) | (quest != np.roll(quest, 1))
    path = log.keeping(moved)
    visited = path.attempts.quest
    second, third = np.flatnonzero(path.step >= 1), np.flatnonzero(path.step >= 2)
    soon = _played_soon_after(path, size)
    levelled = np.flatnonzero((log.step > 0) & ~np.isnan(np.roll(log.attempts.level, 1)))
    timed = np.flatnonzero(~np.isnan(log.attempts.time) & moved)
    periods = np.unique(np.sort(log.attempts.time[timed])[::_PERIOD])
    tables = {
        "next": Table.counting(visited[second - 1], visited[second]),
        "next_lately": Table.counting(
            visited[second - 1], visited[second], 0.5 ** (age[moved][second] / 0.15)
        ),
        "after_pair": Table.counting(pair(visited[third - 2], visited[third - 1]), visited[third]),
        "soon": Table.of(soon, np.arange(size)),
        "before": Table.of(soon.T.tocsr(), np.arange(size)),
        "stage": Table.counting(stage(log.step), quest),
        "level": Table.counting(log.attempts.level[levelled - 1].astype(np.int64), quest[levelled]),
        "period": Table.counting(periods.searchsorted(log.attempts.time[timed], "right"), quest[timed]),
    }
    learned = {"periods": periods, "quests": _about_quests(log, age, size)} | _ease(log, size)
    for name, table in tables.items():
        learned |= prefixed(name, table.arrays())
    pool = _recent_players(log, age)
    return learned | {"pool": pool} | prefixed("tensor", tensor.learn(pool_training(training, pool), None))


def pool_training(training: Training, pool: Ints) -> Training:
    """A small tensor over the most recent players is enough for one signal among many."""
    pooled = replace(training, log=training.log.of_players(pool))
    ranks = TensorSettings(
        ranks=(min(default_rank(pooled), _NEIGHBOUR_RANK, len(pool), len(training.catalog)),) * 2
    )
    return replace(pooled, settings=training.settings.model_copy(update={"tensor": ranks}))


def _age(log: PlayLog) -> Floats:
    """The share of the log that is later than each attempt; a half where the time is not known."""
    time = log.attempts.time
    known = np.sort(time[~np.isnan(time)])
    return np.where(np.isnan(time), 0.5, 1 - known.searchsorted(time, "right") / max(len(known), 1))


def _played_soon_after(path: PlayLog, size: int) -> sp.csr_array:
    quest, total = path.attempts.quest, sp.csr_array((size, size), dtype=np.float32)
    for gap in range(1, _WINDOW + 1):
        later = np.flatnonzero(path.step >= gap)
        weights = np.full(len(later), gap**-0.5, np.float32)
        total += sp.csr_array((weights, (quest[later - gap], quest[later])), (size, size))
    return total


def _about_quests(log: PlayLog, age: Floats, size: int) -> Floats:
    """Per quest: its share of first tries, two trends, its age, its usual stage, and how often it is repeated."""
    first = log.first_tries
    quest, age = log.attempts.quest[first], age[first]
    players = np.bincount(quest, minlength=size)
    trends = [sums(quest, 0.5 ** (age / half_life), size) for half_life in _HALF_LIVES]
    oldest = np.zeros(size)
    np.maximum.at(oldest, quest, age)
    some = np.maximum(players, 1)
    usual_stage = sums(quest, np.log1p(log.step[first]), size) / some
    tries = np.bincount(log.attempts.quest, minlength=size) / some
    shares = [counts / counts.sum() for counts in (players, *trends)]
    return np.stack([*shares, oldest, usual_stage, tries], axis=1).astype(np.float32)


def _ease(log: PlayLog, size: int) -> dict[str, Any]:
    """EASE (Steck 2019). Its matrix is dense, so it covers only the most played quests."""
    player, quest = log.player[log.first_tries], log.attempts.quest[log.first_tries]
    players = np.bincount(quest, minlength=size)
    chosen = np.sort(best(players.astype(float), min(_EASE_QUESTS, np.count_nonzero(players))))
    played = sp.csc_array((np.ones(len(quest), np.float32), (player, quest)), (len(log.players), size))[
        :, chosen
    ]
    inverse = np.linalg.inv(
        (played.T @ played).toarray() + _EASE_RIDGE * np.eye(len(chosen), dtype=np.float32)
    )
    weights = inverse / -np.diag(inverse)
    np.fill_diagonal(weights, 0)
    return {"ease_quests": chosen, "ease": weights}


def _recent_players(log: PlayLog, age: Floats) -> Ints:
    newest = np.full(len(log.players), np.inf)
    np.minimum.at(newest, log.player, age)
    return np.sort(best(-newest, min(_NEIGHBOUR_POOL, int(np.isfinite(newest).sum()))))
