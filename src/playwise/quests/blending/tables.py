"""Counts of which quests are played in a context, such as after a quest or at a level."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from playwise.core.arrays import Floats, Ints, spans, sums

_LONGEST_ROW = 400
_DOUBT = 2.0  # Added to every total, so that one play in a rare context is not a certainty.


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """A sparse contexts x quests matrix, cut to the commonest quests of each context."""

    contexts: Ints
    starts: Ints
    quests: Ints
    counts: Floats
    totals: Floats

    @classmethod
    def counting(cls, contexts: Ints, quests: Ints, weights: Floats | None = None) -> Self:
        names, row = np.unique(contexts, return_inverse=True)
        weights = np.ones(len(row)) if weights is None else weights
        shape = (len(names), quests.max(initial=0) + 1)
        return cls.of(sp.csr_array((weights.astype(np.float32), (row, quests)), shape), names)

    @classmethod
    def of(cls, matrix: sp.csr_array, contexts: Ints) -> Self:
        sizes = np.diff(matrix.indptr)
        keep = np.ones(matrix.nnz, bool)
        for row in np.flatnonzero(sizes > _LONGEST_ROW):
            start, end = matrix.indptr[row : row + 2]
            keep[start + np.argsort(-matrix.data[start:end], kind="stable")[_LONGEST_ROW:]] = False
        starts = np.r_[0, sizes.clip(max=_LONGEST_ROW).cumsum()]
        quests = matrix.indices[keep].astype(np.int32)
        return cls(contexts.astype(np.int64), starts, quests, matrix.data[keep], matrix.sum(axis=1))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def total(self, context: int) -> float:
        return 0.0 if (row := self._row(context)) is None else float(self.totals[row])

    def count(self, context: int, quest: int) -> float:
        return float(self.shares(context).at(np.array([quest]))[0]) * (self.total(context) + _DOUBT)

    def shares(self, context: int) -> "Shares":
        if (row := self._row(context)) is None:
            return NO_SHARES
        cells = slice(self.starts[row], self.starts[row + 1])
        return Shares(self.quests[cells], self.counts[cells] / (self.totals[row] + _DOUBT))

    def mixed(self, contexts: Ints, weights: Floats) -> "Shares":
        """The weighted mean of several contexts' shares."""
        if not len(self.contexts) or not len(contexts):
            return NO_SHARES
        rows = np.minimum(self.contexts.searchsorted(contexts), len(self.contexts) - 1)
        scale = (self.contexts[rows] == contexts) * weights / (weights.sum() * (self.totals[rows] + _DOUBT))
        cells, owner = spans(self.starts, rows)
        quests, values = self.quests[cells], self.counts[cells] * scale[owner]
        if len(quests) and quests.max() < 8 * len(quests):  # Cheaper than sorting, when the range is short.
            totals = sums(quests, values)
            return Shares(totals.nonzero()[0], totals[totals != 0])
        quests, place = np.unique(quests, return_inverse=True)
        return Shares(quests, sums(place, values))

    def _row(self, context: int) -> int | None:
        row = int(self.contexts.searchsorted(context))
        return row if row < len(self.contexts) and self.contexts[row] == context else None


@dataclass(frozen=True, slots=True, eq=False)
class Shares:
    """A sparse vector over quests."""

    quests: Ints
    """In rising order."""
    values: Floats

    def at(self, quests: Ints) -> Floats:
        if not len(self.quests):
            return np.zeros(len(quests))
        place = np.minimum(self.quests.searchsorted(quests), len(self.quests) - 1)
        return self.values[place] * (self.quests[place] == quests)


NO_SHARES = Shares(np.empty(0, np.int32), np.empty(0))
