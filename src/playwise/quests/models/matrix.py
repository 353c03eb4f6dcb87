"""The paper's matrix method: cosines after a truncated SVD of each slice."""

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests import paper
from playwise.quests.model import Fit, Learned, Training
from playwise.quests.similar_players import SimilarPlayers, clamped, default_rank, inverse_lengths
from playwise.quests.slices import Slicing


def learn(training: Training, earlier: Fit | None) -> Learned:
    from playwise.factorize.svd import truncated_svd

    slicing = Slicing.of(training)
    slices = slicing.tensor(training.log, len(training.catalog))
    asked = training.settings.matrix.rank or (paper.MATRIX_RANK if training.settings.preset else None)
    rank = clamped(asked or default_rank(training), min(slices[0].shape), asked=bool(asked), what="The rank")
    learned = slicing.learned()
    for place, matrix in enumerate(slices):
        training.progress("Factorizing slices", place, len(slices))
        svd = truncated_svd(matrix, rank, seed=training.seed)
        players = svd.V * np.sqrt(svd.S)
        learned[f"fold_in_{place}"] = svd.U / np.sqrt(svd.S)
        learned[f"players_{place}"] = players * inverse_lengths((players**2).sum(axis=1, keepdims=True))
    return learned


def scorer(fit: Fit) -> SimilarPlayers:
    return SimilarPlayers(fit, SvdSpace(fit.learned))


class SvdSpace:
    def __init__(self, learned: Learned) -> None:
        self.weights = Slicing.restore(learned).weights
        self.fold_in = [learned[f"fold_in_{place}"] for place in range(len(self.weights))]
        self.players = [learned[f"players_{place}"] for place in range(len(self.weights))]

    def similarities(self, quests: Ints, values: Floats) -> Floats:
        total = np.zeros(len(self.players[0]), np.float32)
        for weight, fold_in, players, y in zip(
            self.weights, self.fold_in, self.players, values.T, strict=True
        ):
            vector = y @ fold_in[quests]
            total += players @ (vector * inverse_lengths((vector**2).sum(keepdims=True)) * float(weight))
        return total
