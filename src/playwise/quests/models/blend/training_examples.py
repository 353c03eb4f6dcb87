"""The ranker's training examples: held-out attempts, with features from signals counted without them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.quests.data.attempts import PlayLog
from playwise.quests.data.training import Training
from playwise.quests.models.blend.candidates import Candidates, find_candidates
from playwise.quests.models.blend.counting import count_signals
from playwise.quests.models.blend.holdout import holdouts, sample_targets
from playwise.quests.models.blend.retrieval import Signals
from playwise.quests.queries import Request, make_query

_FEWEST_TARGETS = 100
# Negative sampling: the candidates that the prior ranks highest, and a draw from the rest.
_HARD_NEGATIVES, _SAMPLED_NEGATIVES = 24, 16


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """One attempt: the quest that was played is the first row, and the negatives follow."""

    player: int
    features: Floats
    offset: Floats
    """The prior, plus the log of how many candidates each row stands for (the sampled-softmax correction)."""


def make_examples(training: Training) -> list[Example]:
    rng, examples = np.random.default_rng(training.seed), list[Example]()
    for held_out, is_sequential in holdouts(training.logs, rng):
        players, steps = sample_targets(training, held_out, rng)
        rest = replace(training, logs=training.logs.map(_without, held_out))
        if len(players) >= _FEWEST_TARGETS and rest.summary.attempts:
            examples += _replay(training, rest, players, steps, is_sequential)
    return examples


def _without(log: PlayLog, held_out: Mask) -> PlayLog:
    return log.keeping(~held_out)


def _replay(
    training: Training, rest: Training, players: Ints, steps: Ints, is_sequential: bool
) -> Iterator[Example]:
    """An example for each player's attempt number `step`, as a model fitted on `rest` would see it."""
    counts = count_signals(rest)
    # Only these players' attempts are brought to this process.
    needed = np.union1d(players, counts["pool"])
    known, actual = rest.of_players(needed), training.of_players(needed)
    signals = Signals(known, {**counts, "pool": needed.searchsorted(counts["pool"])})
    log = actual.log
    for done, (player, step) in enumerate(zip(players.tolist(), steps.tolist(), strict=True)):
        if done % 200 == 0:
            training.progress("Rehearsing on recent attempts", done, len(players))
        place = int(needed.searchsorted(player))
        own = log.attempts[log.rows(place)]
        history = own[:step] if is_sequential else known.log.attempts[known.log.rows(place)]
        request = Request(
            player_id=log.players[place],
            history=history,
            now=None if np.isnan(own.time[step]) else float(own.time[step]),
            level=training.summary.first_level if history.last_level is None else None,
            seed=training.seed,
        )
        candidates = find_candidates(signals, make_query(request, actual, actual.catalog))
        played = np.flatnonzero(candidates.quests == own.quest[step])
        if len(played) and len(candidates.quests) > 1:
            yield _example(player, candidates, played.item(), request.rng())


def _example(player: int, candidates: Candidates, played: int, rng: np.random.Generator) -> Example:
    order = np.argsort(-candidates.prior, kind="stable")
    hard, easy = order[:_HARD_NEGATIVES], order[_HARD_NEGATIVES:]
    wanted = _SAMPLED_NEGATIVES - 1 if played in easy else _SAMPLED_NEGATIVES
    rows = np.r_[played, hard[hard != played], rng.permutation(easy[easy != played])[:wanted]]
    stands_for = np.where(np.isin(rows, hard), 1, max(len(easy) / _SAMPLED_NEGATIVES, 1))
    return Example(player, candidates.features[rows], candidates.prior[rows] + np.log(stands_for))
