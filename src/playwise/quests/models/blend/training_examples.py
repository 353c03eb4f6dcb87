"""Examples for the learned ranking: attempts hidden from the signals, inside the training data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.quests.data.attempts import PlayLog
from playwise.quests.data.training import SplitTraining
from playwise.quests.models.blend.candidates import find_candidates
from playwise.quests.models.blend.counting import count_signals
from playwise.quests.models.blend.holdout import holdouts, sample_targets
from playwise.quests.models.blend.retrieval import Signals
from playwise.quests.models.protocol import Query
from playwise.quests.queries import Request, make_query

_FEWEST = 100
_LIKELY, _UNLIKELY = 24, 16  # The candidates kept beside the one that was played.


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """One attempt: the quest that was played is the first row."""

    player: int
    features: Floats
    offset: Floats
    """The rule of thumb, plus the log of how many candidates each row stands for."""


def training_examples(training: SplitTraining) -> list[Example]:
    rng, choices = np.random.default_rng(training.seed), list[Example]()
    for hidden, in_order in holdouts(training.logs, rng):
        players, steps = sample_targets(training, hidden, rng)
        seen = replace(training, logs=training.logs.map(_without, hidden))
        if len(players) >= _FEWEST and seen.summary.attempts:
            choices += _replayed(training, seen, players, steps, in_order)
    return choices


def _without(log: PlayLog, hidden: Mask) -> PlayLog:
    return log.keeping(~hidden)


def _replayed(
    training: SplitTraining, seen: SplitTraining, players: Ints, steps: Ints, in_order: bool
) -> Iterator[Example]:
    """Of the log, only the asked players and the neighbours' pool are needed in this process."""
    counts = count_signals(seen)
    cast = np.union1d(players, counts["pool"])
    known, actual = seen.of_players(cast), training.of_players(cast)
    signals = Signals(known, {**counts, "pool": cast.searchsorted(counts["pool"])})
    log, first_level = actual.log, training.summary.first_level
    for done, (player, step) in enumerate(zip(players.tolist(), steps.tolist(), strict=True)):
        if done % 200 == 0:
            training.progress("Rehearsing on recent attempts", done, len(players))
        place = int(cast.searchsorted(player))
        own = log.attempts[log.rows(place)]
        history = own[:step] if in_order else known.log.attempts[known.log.rows(place)]
        request = Request(
            player_id=log.players[place],
            history=history,
            now=None if np.isnan(own.time[step]) else float(own.time[step]),
            level=first_level if history.last_level is None else None,
            seed=training.seed,
        )
        if choice := _choice(signals, make_query(request, actual, actual.catalog), player, own.quest[step]):
            yield choice


def _choice(signals: Signals, query: Query, player: int, played: int) -> Example | None:
    candidates = find_candidates(signals, query)
    chosen = np.flatnonzero(candidates.quests == played)
    if not len(chosen) or len(candidates.quests) < 2:
        return None
    order = np.argsort(-candidates.prior, kind="stable")
    likely, unlikely = order[:_LIKELY], order[_LIKELY:]
    drawn = query.rng.permutation(unlikely[unlikely != chosen])[: _UNLIKELY - int(chosen in unlikely)]
    rows = np.r_[chosen, likely[likely != chosen], drawn]
    stands_for = np.where(np.isin(rows, likely), 1, max(len(unlikely) / _UNLIKELY, 1))
    return Example(player, candidates.features[rows], candidates.prior[rows] + np.log(stands_for))
