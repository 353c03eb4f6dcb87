"""The paper's neighbourhood method: cosines between the players' own columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from playwise.core.arrays import sums
from playwise.quests.data.tensor_slices import Pattern, Slicing
from playwise.quests.data.training import Learned, Training
from playwise.quests.models.protocol import Fit
from playwise.quests.neighbours import kernels
from playwise.quests.neighbours.scorer import Column, Neighbours, SimilarPlayers, inverse_lengths, widening


def learn(training: Training, earlier: Fit | None) -> Learned:
    return Slicing.of(training).learned()


def scorer(fit: Fit) -> SimilarPlayers:
    return SimilarPlayers(fit, SharedQuests(fit))


class SharedQuests:
    """Only players who share a quest have a cosine above zero, and each quest lists its players."""

    def __init__(self, fit: Fit) -> None:
        log, slicing = fit.training.log, Slicing.restore(fit.learned)
        self.weights, self.everyone = slicing.weights, len(log.players)

        def by_quest() -> Learned:
            pattern = Pattern.of(log)
            player = np.arange(len(log.players), dtype=np.int32).repeat(np.diff(pattern.starts))
            cells = slicing.cells(log.attempts, pattern.cell, len(player))
            for values in cells.T:
                values *= inverse_lengths(sums(player, values**2))[player]
            order = np.argsort(pattern.quest, kind="stable")
            starts = pattern.quest[order].searchsorted(np.arange(len(fit.training.catalog) + 1))
            return {"starts": starts, "players": player[order], "cells": cells[order]}

        lists = fit.prepare("by_quest", by_quest)
        self.lists = lists["starts"], lists["players"], lists["cells"]

    def locate(self, columns: Sequence[Column]) -> list[Column]:
        return [
            (quests, (values * self.weights * inverse_lengths((values**2).sum(axis=0))).astype(np.float32))
            for quests, values in columns
        ]

    def nearest(self, point: Column, depth: int) -> Iterator[Neighbours]:
        table, similarity = kernels.overlaps(self.lists, self.everyone, *point)
        filled = np.flatnonzero(table >= 0)
        filled = filled[table[filled].argsort()]
        return widening(table[filled].astype(np.int64), similarity[filled], depth)
