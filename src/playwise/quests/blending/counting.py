"""The counting passes over a log. `signals` reads what they give."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from playwise.core.arrays import Floats, Ints, prefixed, sums
from playwise.quests.attempts import PlayLog
from playwise.quests.blending.tables import Kind, Table, level_number, pair, stage
from playwise.quests.model import Learned, Training, best
from playwise.quests.models import tensor
from playwise.quests.settings import TensorSettings
from playwise.quests.similar_players import default_rank

_WINDOW = 10  # Attempts this far apart still count as played together.
_PERIOD = 64  # Attempts in one period of time.
_EASE_QUESTS, _EASE_RIDGE = 2500, 200
_NEIGHBOUR_POOL, _NEIGHBOUR_RANK = 8000, 32
_HALF_LIVES, _LATELY = (0.01, 0.1), 0.15  # Half-lives, as shares of the log.


def count_signals(training: Training) -> Learned:
    log, size = training.log, len(training.catalog)
    quest, age = log.attempts.quest, _age(log)
    # A retry says nothing about what leads to what.
    moved = (log.step == 0) | (quest != np.roll(quest, 1))
    path = log.keeping(moved)
    visited = path.attempts.quest.astype(np.int64)
    second, third = np.flatnonzero(path.step >= 1), np.flatnonzero(path.step >= 2)
    soon = _played_soon_after(path, size)
    levelled = np.flatnonzero((log.step > 0) & ~np.isnan(np.roll(log.attempts.level, 1)))
    timed = np.flatnonzero(~np.isnan(log.attempts.time) & moved)
    periods = np.unique(np.sort(log.attempts.time[timed])[::_PERIOD])
    last, following = visited[second - 1], visited[second]
    tables = [
        Table.counting(Kind.NEXT, last, following),
        Table.counting(Kind.NEXT_LATELY, last, following, 0.5 ** (age[moved][second] / _LATELY)),
        Table.counting(Kind.AFTER_PAIR, pair(visited[third - 2], visited[third - 1]), visited[third]),
        Table.of_counts(Kind.SOON, soon, np.arange(size)),
        Table.of_counts(Kind.BEFORE, soon.T.tocsr(), np.arange(size)),
        Table.counting(Kind.STAGE, stage(log.step), quest),
        Table.counting(Kind.LEVEL, level_number(log.attempts.level[levelled - 1]), quest[levelled]),
        Table.counting(Kind.PERIOD, periods.searchsorted(log.attempts.time[timed], "right"), quest[timed]),
        _ease(log, size),
    ]
    learned = {"periods": periods, "quests": _about_quests(log, age, size)}
    learned |= prefixed("table", Table.stacked(tables).arrays())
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
    """Per quest: its share of first tries, two trends, its age, its usual stage, and tries per player."""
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


def _ease(log: PlayLog, size: int) -> Table:
    """EASE (Steck 2019). Its matrix is dense, so it covers only the most played quests."""
    player, quest = log.player[log.first_tries], log.attempts.quest[log.first_tries]
    players = np.bincount(quest, minlength=size)
    chosen = np.sort(best(players.astype(float), min(_EASE_QUESTS, int(np.count_nonzero(players)))))
    played = sp.csc_array((np.ones(len(quest), np.float32), (player, quest)), (len(log.players), size))[
        :, chosen
    ]
    gram = (played.T @ played).toarray() + _EASE_RIDGE * np.eye(len(chosen), dtype=np.float32)
    upper = lapack.spotri(lapack.spotrf(gram)[0])[0]
    weights = (upper + upper.T) / -np.diag(upper)
    np.fill_diagonal(weights, 0)
    rows = sp.csr_array(weights)
    by_quest = sp.csr_array((rows.data, chosen[rows.indices], rows.indptr), (len(chosen), size))
    return Table.of(Kind.EASE, by_quest, chosen, players[chosen].astype(float))


def _recent_players(log: PlayLog, age: Floats) -> Ints:
    newest = np.full(len(log.players), np.inf)
    np.minimum.at(newest, log.player, age)
    return np.sort(best(-newest, min(_NEIGHBOUR_POOL, int(np.isfinite(newest).sum()))))
