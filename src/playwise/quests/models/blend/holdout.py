"""Which attempts are held out to train the ranker on, and which of those become examples.

Each block of players takes its own stretch of one random stream, so the choice is the same however the
log is split.
"""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask, pair_keys, top_k
from playwise.core.blocks import Blocks
from playwise.quests.data.attempts import PlayLog
from playwise.quests.data.training import Training
from playwise.quests.models.blend.counting import times_of
from playwise.stats.quantiles import Ordering

_EXAMPLES_PER_HOLDOUT = 6000


def holdouts(logs: Blocks[PlayLog], rng: np.random.Generator) -> Iterator[tuple[Blocks[Mask], bool]]:
    """Each holdout's mask, and whether its attempts are to be replayed in order.

    A served player is either active now, or was last seen well before the fit. Holding out the log's
    latest part imitates the first case, and holding out each player's latest attempts the second.
    """
    earliest, late, latest = _time_quantiles(logs)
    dated = earliest < latest
    depth = np.ceil(_EXAMPLES_PER_HOLDOUT / max(logs.sum(_returning_players), 1))
    yield logs.map(_each_players_latest, depth, dated), True
    if dated:
        yield logs.map(_from_then_on, late), True
    else:
        yield logs.map(_random_pairs, _block_generators(logs, logs.offsets(_pairs), rng)), False


def sample_targets(training: Training, held_out: Blocks[Mask], rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Players and steps of up to a budget of held-out attempts, drawn so that each player weighs the same."""
    logs, cold_start_level = training.logs, training.settings.ranking.cold_start_level
    rows = logs.map(_eligible_rows, held_out, cold_start_level, logs.sum(_timed_attempts) > 0)
    found = logs.collect(
        _sample_rows, rows, training.first_players, _block_generators(logs, rows.offsets(len), rng)
    )
    players, steps, keys = map(np.concatenate, zip(*found, strict=True))
    chosen = np.sort(top_k(keys, _EXAMPLES_PER_HOLDOUT))
    return players[chosen], steps[chosen]


def _time_quantiles(logs: Blocks[PlayLog]) -> list[float]:
    times = Ordering.of(logs.map(times_of))
    return times.quantiles([0, 0.85, 1]).tolist() if len(times) else [0.0] * 3


def _block_generators(
    logs: Blocks[PlayLog], offsets: list[int], rng: np.random.Generator
) -> Blocks[np.random.Generator]:
    """`rng` as it will be at each block's first draw. It moves on past the last block's draws."""
    bits, copies = rng.bit_generator, []
    assert isinstance(bits, np.random.PCG64)
    for draws in np.diff(offsets).tolist():
        copies.append(deepcopy(rng))
        bits.advance(draws)
    return logs.spread(copies)


def _returning_players(log: PlayLog) -> int:
    return int(np.count_nonzero(np.diff(log.starts) > 1))


def _timed_attempts(log: PlayLog) -> int:
    return int(np.count_nonzero(~np.isnan(log.attempts.time)))


def _pairs(log: PlayLog) -> int:
    return int(np.count_nonzero(log.first_tries))


def _each_players_latest(log: PlayLog, depth: float, dated: bool) -> Mask:
    # In a log with times, an attempt without one has no sure place, so it is never the latest.
    placed = ~np.isnan(log.attempts.time) if dated else np.ones(len(log.attempts), bool)
    so_far = np.r_[0, placed.cumsum()]
    own = np.diff(so_far[log.starts])
    later = so_far[log.starts[1:]][log.player] - so_far[1:]
    return later < np.minimum(depth, (own + 2) // 4)[log.player]


def _from_then_on(log: PlayLog, time: float) -> Mask:
    late = (log.attempts.time > time).cumsum()
    return late > np.r_[0, late][log.starts[log.player]]


def _random_pairs(log: PlayLog, rng: np.random.Generator) -> Mask:
    keys, pairs = np.unique(pair_keys(log.player, log.attempts.quest), return_inverse=True)
    return (deepcopy(rng).random(len(keys)) < 0.2)[pairs]


def _eligible_rows(log: PlayLog, held_out: Mask, cold_start_level: float, timed: bool) -> Ints:
    # The cold start's quests were drawn, not chosen.
    eligible = held_out & ~(log.attempts.level < cold_start_level)
    return np.flatnonzero(eligible & ~np.isnan(log.attempts.time) if timed else eligible)


def _sample_rows(log: PlayLog, rows: Ints, first: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """Gumbel top-k sampling, each row weighing 1 / its player's rows. Gives players, steps and keys."""
    player = log.player[rows]
    keys = deepcopy(rng).gumbel(size=len(rows)) - np.log(np.bincount(player)[player])
    top = np.sort(top_k(keys, _EXAMPLES_PER_HOLDOUT))
    return first + player[top], log.step[rows[top]], keys[top]
