"""The paper's neighbourhood method: cosines between the players' own columns."""

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats, Ints
from playwise.quests.model import Fit, Learned, Training
from playwise.quests.similar_players import SimilarPlayers, inverse_lengths
from playwise.quests.slices import Slicing


def learn(training: Training, earlier: Fit | None) -> Learned:
    return Slicing.of(training).learned()


def scorer(fit: Fit) -> SimilarPlayers:
    slicing = Slicing.restore(fit.learned)
    slices = slicing.tensor(fit.training.log, len(fit.training.catalog))
    return SimilarPlayers(fit, ColumnSpace(slices, slicing.weights))


class ColumnSpace:
    def __init__(self, slices: list[sp.csc_array], weights: Floats) -> None:
        unit = [y @ sp.diags_array(inverse_lengths(y.power(2).sum(axis=0))) for y in slices]
        self.stacked = sp.vstack(unit, format="csr")
        self.first_rows = np.arange(len(slices)) * slices[0].shape[0]
        self.weights = weights

    def similarities(self, quests: Ints, values: Floats) -> Floats:
        weighted = values * (self.weights * inverse_lengths((values**2).sum(axis=0)))
        rows = quests[:, None] + self.first_rows
        return weighted.ravel().astype(np.float32) @ self.stacked[rows.ravel()]
