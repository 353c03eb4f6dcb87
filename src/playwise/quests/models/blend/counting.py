"""The counts behind `blend`'s signals, taken in each block of players and added up for `retrieval`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from playwise.core.arrays import Floats, Ints, Mask, prefixed, sums, top_k
from playwise.core.blocks import Blocks
from playwise.quests.data.attempts import PlayLog
from playwise.quests.data.training import Learned, Training
from playwise.quests.models import tensor
from playwise.quests.models.blend.count_tables import (
    ContextKind,
    Counts,
    CountTable,
    level_number,
    pair,
    stage,
)
from playwise.quests.settings import TensorSettings
from playwise.stats.quantiles import Ordering

_STAGE = "Counting what is played"
_WINDOW = 10  # Attempts this far apart still count as played together.
_PERIOD = 64  # Attempts in one period of time.
_EASE_QUESTS, _EASE_RIDGE = 2500, 200
_NEIGHBOUR_POOL, _NEIGHBOUR_RANK = 8000, 32
_HALF_LIVES, _LATELY = (0.01, 0.1), 0.15  # Half-lives, as shares of the log.


def count_signals(training: Training) -> Learned:
    logs, size = training.logs, len(training.catalog)
    ages, paths = _ages(logs), logs.map(_path)
    periods = _periods(paths)
    tables = []
    for done, (kind, counts) in enumerate(_counts(logs, paths, ages, periods, size)):
        training.progress(_STAGE, done, len(ContextKind))
        tables.append(CountTable.counting(kind, counts))
    totals, oldest = logs.reduce(_merge_totals, _quest_totals, ages, size)
    tables.append(_ease(logs, players=totals[0]))
    learned = {"periods": periods, "quests": _quest_statistics(totals, oldest, training.summary.tries)}
    learned |= prefixed("table", CountTable.stacked(tables).arrays())
    pool = _recent_players(training, ages)
    pooled = pool_training(training, pool)
    return learned | {"pool": pool} | prefixed("tensor", tensor.learn(pooled, None))


def pool_training(training: Training, pool: Ints) -> Training:
    """For a low-rank `tensor` of the players in `pool`, which is enough for one signal among many."""
    pooled = training.of_players(pool)
    rank = min(pooled.default_rank, _NEIGHBOUR_RANK, len(pooled.log.players), len(pooled.catalog))
    ranks = TensorSettings(ranks=(rank, rank))
    return replace(pooled, settings=pooled.settings.model_copy(update={"tensor": ranks}))


def times_of(log: PlayLog) -> Floats:
    return log.attempts.time


def _ages(logs: Blocks[PlayLog]) -> Blocks[Floats]:
    """The share of the log that is later than each attempt; a half where the time is not known."""
    times = Ordering.of(logs.map(times_of))
    return times.ranks().map(_age, len(times))


def _age(ranks: Ints, timed: int) -> Floats:
    return np.where(ranks == 0, 0.5, 1 - ranks / max(timed, 1))


def _periods(paths: Blocks[PlayLog]) -> Floats:
    times = Ordering.of(paths.map(times_of))
    return np.unique(times.at(np.arange(0, len(times), _PERIOD)))


def _moved(log: PlayLog) -> Mask:
    """Marks the attempts that are no retry of the one before. A retry says nothing about transitions."""
    return (log.step == 0) | (log.attempts.quest != np.roll(log.attempts.quest, 1))


def _path(log: PlayLog) -> PlayLog:
    """Each player's sequence of quests, without retries."""
    return log.keeping(_moved(log))


def _counts(
    logs: Blocks[PlayLog], paths: Blocks[PlayLog], ages: Blocks[Floats], periods: Floats, size: int
) -> Iterator[tuple[ContextKind, Blocks[Counts]]]:
    yield ContextKind.NEXT, paths.map(_next, size)
    yield ContextKind.NEXT_LATELY, paths.map(_next, size, logs.map(_recency_weights, ages))
    yield ContextKind.AFTER_PAIR, paths.map(_after_pair, size)
    soon = paths.map(_played_soon_after, size)
    yield ContextKind.SOON, soon
    yield ContextKind.BEFORE, soon.map(_played_before)
    yield ContextKind.STAGE, logs.map(_by_stage, size)
    yield ContextKind.LEVEL, logs.map(_by_level, size)
    yield ContextKind.PERIOD, paths.map(_by_period, periods, size)


def _recency_weights(log: PlayLog, age: Floats) -> Floats:
    return 0.5 ** (age[_moved(log)] / _LATELY)


def _next(path: PlayLog, size: int, weights: Floats | None = None) -> Counts:
    quest, second = path.attempts.quest, np.flatnonzero(path.step >= 1)
    return Counts.of(quest[second - 1], quest[second], size, None if weights is None else weights[second])


def _after_pair(path: PlayLog, size: int) -> Counts:
    quest, third = path.attempts.quest.astype(np.int64), np.flatnonzero(path.step >= 2)
    return Counts.of(pair(quest[third - 2], quest[third - 1]), quest[third], size)


def _played_soon_after(path: PlayLog, size: int) -> Counts:
    quest, total = path.attempts.quest, sp.csr_array((size, size), dtype=np.float32)
    for gap in range(1, _WINDOW + 1):
        later = np.flatnonzero(path.step >= gap)
        weights = np.full(len(later), gap**-0.5, np.float32)
        total += sp.csr_array((weights, (quest[later - gap], quest[later])), (size, size))
    return Counts(np.arange(size), total)


def _played_before(soon: Counts) -> Counts:
    return Counts(soon.contexts, soon.plays.T.tocsr())


def _by_stage(log: PlayLog, size: int) -> Counts:
    return Counts.of(stage(log.step), log.attempts.quest, size)


def _by_level(log: PlayLog, size: int) -> Counts:
    levelled = np.flatnonzero((log.step > 0) & ~np.isnan(np.roll(log.attempts.level, 1)))
    return Counts.of(level_number(log.attempts.level[levelled - 1]), log.attempts.quest[levelled], size)


def _by_period(path: PlayLog, periods: Floats, size: int) -> Counts:
    timed = ~np.isnan(path.attempts.time)
    return Counts.of(
        periods.searchsorted(path.attempts.time[timed], "right"), path.attempts.quest[timed], size
    )


def _quest_totals(log: PlayLog, age: Floats, size: int) -> tuple[Floats, Floats]:
    """Over each quest's first tries: their number, two trends and their stages; and the oldest's age."""
    first = log.first_tries
    quest, age = log.attempts.quest[first], age[first]
    weights = [np.ones(len(age)), *(0.5 ** (age / life) for life in _HALF_LIVES), np.log1p(log.step[first])]
    oldest = np.zeros(size)
    np.maximum.at(oldest, quest, age)
    return np.array([sums(quest, weight, size) for weight in weights]), oldest


def _merge_totals(one: tuple[Floats, Floats], other: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return one[0] + other[0], np.maximum(one[1], other[1])


def _quest_statistics(totals: Floats, oldest: Floats, tries: Ints) -> Floats:
    """Per quest: its share of first tries, two trends, its age, its usual stage, and tries per player."""
    players, *trends, stages = totals
    some = np.maximum(players, 1)
    shares = [counts / counts.sum() for counts in (players, *trends)]
    return np.stack([*shares, oldest, stages / some, tries / some], axis=1).astype(np.float32)


def _ease(logs: Blocks[PlayLog], players: Floats) -> CountTable:
    """EASE (Steck 2019): item-to-item ridge regression. It is dense, so it has only the top quests."""
    size = len(players)
    chosen = np.sort(top_k(players, min(_EASE_QUESTS, int(np.count_nonzero(players)))))
    gram = logs.sum(_played_together, chosen, size) + _EASE_RIDGE * np.eye(len(chosen), dtype=np.float32)
    upper = lapack.spotri(lapack.spotrf(gram)[0])[0]
    weights = (upper + upper.T) / -np.diag(upper)
    np.fill_diagonal(weights, 0)
    rows = sp.csr_array(weights)
    by_quest = sp.csr_array((rows.data, chosen[rows.indices], rows.indptr), (len(chosen), size))
    return CountTable.of(ContextKind.EASE, by_quest, chosen, players[chosen])


def _played_together(log: PlayLog, chosen: Ints, size: int) -> Floats:
    player, quest = log.player[log.first_tries], log.attempts.quest[log.first_tries]
    played = sp.csc_array((np.ones(len(quest), np.float32), (player, quest)), (len(log.players), size))
    played = played[:, chosen]
    return (played.T @ played).toarray()


def _recent_players(training: Training, ages: Blocks[Floats]) -> Ints:
    found = training.logs.collect(_recent_in_block, ages, training.first_players)
    players, newest = map(np.concatenate, zip(*found, strict=True))
    return np.sort(players[top_k(-newest, _NEIGHBOUR_POOL)])


def _recent_in_block(log: PlayLog, age: Floats, first: int) -> tuple[Ints, Floats]:
    newest = np.full(len(log.players), np.inf)
    np.minimum.at(newest, log.player, age)
    active = np.flatnonzero(np.isfinite(newest))
    players = active[np.sort(top_k(-newest[active], _NEIGHBOUR_POOL))]
    return first + players, newest[players]
