"""The paper's tensor method: cosines after a Tucker-2 (RTDD) factorization, Y_c ~ A W_c B'."""

from typing import TYPE_CHECKING

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests import paper
from playwise.quests.model import Fit, Learned, Training
from playwise.quests.similar_players import SimilarPlayers, clamped, default_rank, inverse_lengths
from playwise.quests.slices import Slicing

if TYPE_CHECKING:
    from playwise.factorize import Factors


def learn(training: Training, earlier: Fit | None) -> Learned:
    from playwise.factorize import tucker2

    slicing = Slicing.of(training)
    slices = slicing.tensor(training.log, len(training.catalog))
    asked = training.settings.tensor.ranks or (paper.TENSOR_RANKS if training.settings.preset else None)
    p, q = asked or (default_rank(training),) * 2
    quests, players = slices[0].shape
    ranks = (
        clamped(p, quests, asked=bool(asked), what="The quests' rank"),
        clamped(q, players, asked=bool(asked), what="The players' rank"),
    )
    start = _carried_over(earlier, training) if earlier else None
    factors = tucker2(slices, ranks=ranks, seed=training.seed, start=start, progress=training.progress)
    return slicing.learned() | {"A": factors.A, "W": factors.W, "B": factors.B}


def scorer(fit: Fit) -> SimilarPlayers:
    learned = fit.learned
    return SimilarPlayers(
        fit, TuckerSpace(learned["A"], learned["W"], learned["B"], Slicing.restore(learned).weights)
    )


def _carried_over(earlier: Fit, training: Training) -> "Factors":
    """The earlier factors with their rows where today's quests and players are; zeros for new ones."""
    from playwise.factorize import Factors

    quests = earlier.training.catalog.positions(training.catalog.ids)
    players = np.array([earlier.training.log.positions.get(player, -1) for player in training.log.players])
    a, w, b = (earlier.learned[name] for name in "AWB")
    return Factors(A=a[quests] * (quests >= 0)[:, None], W=w, B=b[players] * (players >= 0)[:, None])


class TuckerSpace:
    """A player's vector in slice c is W_c b. The products W_c' W_c give its cosines without forming it."""

    def __init__(self, a: Floats, w: Floats, b: Floats, weights: Floats) -> None:
        self.a, self.w, self.b = a, w, b
        self.weights = weights.astype(np.float32)
        self.grams = w.transpose(0, 2, 1) @ w
        self.unmix = np.linalg.pinv(self.grams.sum(axis=0, dtype=float), rcond=1e-7, hermitian=True)
        self.scales = np.array([inverse_lengths(np.einsum("jq,jq->j", b @ gram, b)) for gram in self.grams])

    def fold_in(self, quests: Ints, values: Floats) -> Floats:
        projected = values.T @ self.a[quests]
        return (self.unmix @ (projected.ravel() @ self.w.reshape(-1, self.w.shape[2]))).astype(np.float32)

    def similarities(self, quests: Ints, values: Floats) -> Floats:
        b = self.fold_in(quests, values)
        pulls = self.grams @ b
        pulls *= (self.weights * inverse_lengths(pulls @ b))[:, None]
        return np.einsum("cj,cj->j", pulls @ self.b.T, self.scales)
