"""Examples for the learned ranking: attempts hidden from the signals, inside the training data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask, pair_keys
from playwise.quests.attempts import PlayLog
from playwise.quests.blending.candidates import gather
from playwise.quests.blending.counting import count_signals
from playwise.quests.blending.signals import Signals
from playwise.quests.model import Query, Training, best
from playwise.quests.queries import Request, make_query

_PER_REHEARSAL = 6000
_FEWEST = 100
_LIKELY, _UNLIKELY = 24, 16  # The candidates kept beside the one that was played.


@dataclass(frozen=True, slots=True, eq=False)
class Choice:
    """One attempt: the quest that was played is the first row."""

    player: int
    features: Floats
    offset: Floats
    """The rule of thumb, plus the log of how many candidates each row stands for."""


def rehearse(training: Training) -> list[Choice]:
    log, rng = training.log, np.random.default_rng(training.seed)
    choices = []
    for hidden, in_order in _hidings(log, rng):
        seen = replace(training, log=log.keeping(~hidden))
        rows = _askable(training, hidden, rng)
        if len(rows) < _FEWEST or hidden.all():
            continue
        signals = Signals(seen, count_signals(seen))
        for done, row in enumerate(rows.tolist()):
            if done % 200 == 0:
                training.progress("Rehearsing on recent attempts", done, len(rows))
            player = int(log.player[row])
            history = (
                log.attempts[log.starts[player] : row] if in_order else seen.log.history(log.players[player])
            )
            request = Request(
                player_id=log.players[player], history=history, now=_time(log, row), seed=training.seed
            )
            query = make_query(request, training, training.catalog)
            if choice := _choice(signals, query, player, log.attempts.quest[row]):
                choices.append(choice)
    return choices


def _hidings(log: PlayLog, rng: np.random.Generator) -> Iterator[tuple[Mask, bool]]:
    """Which attempts to hide, and whether they are to be replayed in order.

    A served player is either active now, or was last seen well before the fit. Hiding the log's
    latest part rehearses the first case, and hiding each player's latest attempts the second.
    """
    time, lengths = log.attempts.time, np.diff(log.starts)
    dated = np.unique(time[~np.isnan(time)]).size > 1
    # In a log with times, an attempt without one has no sure place, so it is never the latest.
    placed = ~np.isnan(time) if dated else np.ones(len(time), bool)
    so_far = np.r_[0, placed.cumsum()]
    own = np.diff(so_far[log.starts])
    later = so_far[log.starts[1:]][log.player] - so_far[1:]
    depth = np.minimum(np.ceil(_PER_REHEARSAL / max((lengths > 1).sum(), 1)), (own + 2) // 4)
    yield later < depth[log.player], True
    if dated:
        late = (time > np.nanquantile(time, 0.85)).cumsum()
        yield late > np.r_[0, late][log.starts[log.player]], True
    else:
        pairs = np.unique(pair_keys(log.player, log.attempts.quest), return_inverse=True)[1]
        yield (rng.random(len(pairs)) < 0.2)[pairs], False


def _askable(training: Training, hidden: Mask, rng: np.random.Generator) -> Ints:
    """Up to a budget of hidden attempts, spread over players so that a few heavy ones do not rule."""
    log = training.log
    # The cold start's quests were drawn, not chosen.
    askable = hidden & ~(log.attempts.level < training.settings.ranking.cold_start_level)
    if not np.isnan(log.attempts.time).all():
        askable &= ~np.isnan(log.attempts.time)
    rows = np.flatnonzero(askable)
    keys = rng.gumbel(size=len(rows)) - np.log(np.bincount(log.player[rows])[log.player[rows]])
    return np.sort(rows[best(keys, _PER_REHEARSAL)])


def _time(log: PlayLog, row: int) -> float | None:
    return None if np.isnan(time := float(log.attempts.time[row])) else time


def _choice(signals: Signals, query: Query, player: int, played: int) -> Choice | None:
    candidates = gather(signals, query)
    chosen = np.flatnonzero(candidates.quests == played)
    if not len(chosen) or len(candidates.quests) < 2:
        return None
    order = np.argsort(-candidates.guess, kind="stable")
    likely, unlikely = order[:_LIKELY], order[_LIKELY:]
    drawn = query.rng.permutation(unlikely[unlikely != chosen])[: _UNLIKELY - int(chosen in unlikely)]
    rows = np.r_[chosen, likely[likely != chosen], drawn]
    stands_for = np.where(np.isin(rows, likely), 1, max(len(unlikely) / _UNLIKELY, 1))
    return Choice(player, candidates.features[rows], candidates.guess[rows] + np.log(stands_for))
