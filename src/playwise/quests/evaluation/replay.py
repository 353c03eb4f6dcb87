"""Replaying held-out attempts to a model, each with the history that the player had by then."""

from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Floats, Ints, sample_groups
from playwise.core.notes import inform
from playwise.quests.data.attempts import COMPLETE, Attempts, PlayLog
from playwise.quests.data.catalog import Catalog
from playwise.quests.data.training import Training
from playwise.quests.evaluation.splits import Split
from playwise.quests.queries import Request
from playwise.quests.recommender import BATCH, Recommender


@dataclass(frozen=True, eq=False)
class HeldOut:
    catalog: Catalog
    """The fit's quests, and then those that it never saw."""
    requests: list[Request]
    histories: list[Attempts]
    """Whole, where a request's lacks the quests that the fit never saw."""
    player: Ints
    """Numbered from 0, for averaging by player."""
    quest: Ints
    outcome: Ints
    repeats: int
    """Held-out attempts at a quest already completed, which no model may offer. They are not asked."""

    def __len__(self) -> int:
        return len(self.requests)


def held_out_attempts(split: Split, training: Training) -> HeldOut:
    catalog, settings = training.catalog, training.settings
    rows = split.rows.sort("player_id", maintain_order=True)  # The order of a PlayLog's attempts.
    wider = catalog.updated(catalog.lacking(rows))
    log = PlayLog.of(rows, wider, training.log.aspects, training.log.has_outcomes)
    asked = _within_budget(
        np.flatnonzero(rows["asked"].to_numpy()), log, settings.evaluate.max_attempts, training.seed
    )

    requests, histories, kept = [], [], []
    for row in asked.tolist():
        player, quest = log.player[row], log.attempts.quest[row]
        if split.kind == "random":
            history = training.log.history(log.players[player])
        else:
            history = log.attempts[log.starts[player] : row]
        repeatable = settings.ranking.repeat_completed or (
            quest < len(catalog) and not np.isnan(catalog.repeat_after[quest])
        )
        if not repeatable and (history.outcome[history.quest == quest] == COMPLETE).any():
            continue
        time = float(log.attempts.time[row])
        request = Request(
            player_id=log.players[player],
            history=history.among(len(catalog)),
            count=settings.evaluate.k,
            now=None if np.isnan(time) else time,
            seed=training.seed,
        )
        requests.append(request)
        histories.append(history)
        kept.append(row)
    answers = log.attempts[np.array(kept, int)]
    player_numbers = np.unique(log.player[kept], return_inverse=True)[1]
    repeats = len(asked) - len(kept)
    return HeldOut(wider, requests, histories, player_numbers, answers.quest, answers.outcome, repeats)


def _within_budget(asked: Ints, log: PlayLog, most: int, seed: int) -> Ints:
    """The rows of randomly drawn players, each kept whole, until there are `most`."""
    if len(asked) <= most:
        return asked
    kept = asked[sample_groups(log.player[asked], most, seed)]
    some, of = (len(np.unique(log.player[rows])) for rows in (kept, asked))
    inform(
        f"Replaying {some:,} of the {of:,} players with held-out attempts; evaluate.max_attempts raises that."
    )
    return kept


def replay(recommender: Recommender, asked: HeldOut) -> tuple[Ints, Floats]:
    """The quests offered, (attempts, k) padded with -1; and their mean chance of completion, or NaN."""
    training = recommender.fit.training
    offered, chances = np.full((len(asked), training.settings.evaluate.k), -1), np.full(len(asked), np.nan)
    for start in range(0, len(asked), BATCH):
        training.progress(f"Replaying {recommender.name}", start, len(asked))
        lists = recommender.recommend_all(asked.requests[start : start + BATCH])
        for number, picks in enumerate(lists, start):
            offered[number, : len(picks)] = recommender.catalog.positions(pick.quest_id for pick in picks)
            if known := [pick.p_complete for pick in picks if pick.p_complete is not None]:
                chances[number] = np.mean(known)
    return offered, chances


def ndcg_of(offered: Ints, asked: HeldOut) -> Floats:
    """Each attempt's NDCG: with one right answer, 1 / log2(1 + its rank), or 0 if it was not offered."""
    return (offered == asked.quest[:, None]) @ (1 / np.log2(np.arange(offered.shape[1]) + 2))
