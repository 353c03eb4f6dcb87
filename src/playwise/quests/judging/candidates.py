"""What a judge needs of a candidate: its chance of each logged pick, and what it would show instead."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
import polars as pl

from playwise.core.arrays import Floats
from playwise.core.progress import Progress
from playwise.quests.judging.logged import Logged
from playwise.quests.queries import Request
from playwise.quests.recommender import BATCH, Recommender


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    def chances(self, logged: Logged, effects: Floats) -> tuple[Floats, Floats]:
        """By logged row: the chance of that quest at that rank, and the mean of `effects` at that rank.

        `effects` is (`logged.quests`, columns). A quest that was never logged has none.
        """


@dataclass(frozen=True, slots=True)
class FixedPolicy:
    """It treats all players alike."""

    name: str
    table: pl.DataFrame | None
    """As `read_policy` gives it. None for a uniform draw among the quests that were logged."""

    def chances(self, logged: Logged, effects: Floats) -> tuple[Floats, Floats]:
        rank = logged.rows["rank"].to_numpy()
        if self.table is None:
            return np.full(len(rank), 1 / len(effects)), np.tile(effects.mean(axis=0), (len(rank), 1))
        quests = pl.DataFrame({"quest_id": logged.quests}).with_row_index("item")
        cells = self.table.join(quests, on="quest_id").filter(pl.col("rank") <= rank.max())
        ranks, items, probabilities = (cells[name].to_numpy() for name in ("rank", "item", "probability"))
        expected = np.zeros((rank.max() + 1, effects.shape[1]))
        np.add.at(expected, ranks, probabilities[:, None] * effects[items])
        found = logged.rows.join(cells, on=["quest_id", "rank"], how="left", maintain_order="left")
        return found["probability"].fill_null(0).to_numpy(), expected[rank]


@dataclass(frozen=True, slots=True)
class ReplayedModel:
    """A fitted model with its policy, asked each logged request again."""

    name: str
    recommender: Recommender
    requests: Callable[[Logged], Iterator[Request]]
    """One for each offer, in order."""
    progress: Progress

    def chances(self, logged: Logged, effects: Floats) -> tuple[Floats, Floats]:
        catalog, rank = self.recommender.catalog, logged.rows["rank"].to_list()
        positions = catalog.positions(logged.quests)
        by_position = np.zeros((len(catalog), effects.shape[1]))
        by_position[positions[positions >= 0]] = effects[positions >= 0]
        shown, offer = positions[logged.item], logged.rows["offer"].to_numpy()
        starts = offer.searchsorted(np.arange(offer[-1] + 2)).tolist()
        chances, expected = np.zeros(len(rank)), np.zeros((len(rank), effects.shape[1]))
        requests, done = self.requests(logged), 0
        while batch := list(islice(requests, BATCH)):
            self.progress(f"Replaying {self.name}", done, len(starts) - 1)
            for slate in self.recommender.slates(list(map(self.recommender.query, batch))):
                places = list(slate.marginals())
                for row in range(starts[done], starts[done + 1]):
                    if rank[row] <= len(places):
                        quests, own = places[rank[row] - 1]
                        chances[row], expected[row] = own @ (quests == shown[row]), own @ by_position[quests]
                done += 1
        return chances, expected
