"""The paper's tensor method: cosines after a Tucker-2 (RTDD) factorization, Y_c ~ A W_c B'."""

from typing import TYPE_CHECKING

import numpy as np

from playwise.quests import paper_preset
from playwise.quests.data.tensor_slices import Slicing
from playwise.quests.data.training import SplitTraining
from playwise.quests.models.protocol import Fit, Learned, Training
from playwise.quests.neighbours.scorer import clamped
from playwise.quests.neighbours.tucker import scorer as scorer

if TYPE_CHECKING:
    from playwise.factorize import Factors


def learn(training: Training, earlier: Fit | None) -> Learned:
    split = SplitTraining.of(training)
    slicing = Slicing.of_split(split)
    if earlier is None:
        return _factorized(split, slicing)
    # Ranges that followed the data at every refit would change every cell, and leave nothing to reuse.
    held = Slicing.restore(earlier.learned)
    if unchanged := earlier.training.log.aspects == training.log.aspects and held.is_near(slicing):
        slicing = held
    return _factorized(split, slicing, _carried_over(earlier, training, held if unchanged else None))


def learn_split(training: SplitTraining) -> Learned:
    return _factorized(training, Slicing.of_split(training))


def _factorized(training: SplitTraining, slicing: Slicing, start: "Factors | None" = None) -> Learned:
    from playwise.factorize.tucker import Resumable, tucker2

    asked = training.settings.tensor.ranks or (
        paper_preset.TENSOR_RANKS if training.settings.preset else None
    )
    p, q = asked or (training.default_rank,) * 2
    ranks = (
        clamped(p, len(training.catalog), asked=bool(asked), what="The quests' rank"),
        clamped(q, training.summary.players, asked=bool(asked), what="The players' rank"),
    )
    factors = tucker2(
        slicing.tensors(training), ranks, seed=training.seed, start=start, progress=training.progress
    )
    gain = np.array(factors.gain if isinstance(factors, Resumable) else 0.0)
    return slicing.learned() | {"A": factors.A, "W": factors.W, "B": factors.B, "gain": gain}


def _carried_over(earlier: Fit, training: Training, slicing: Slicing | None) -> "Factors":
    """The earlier factors with their rows where today's quests and players are; zeros for new ones.

    Given the `slicing` of both fits, they come with the earlier tensor, in the same places.
    """
    from playwise.factorize.tensor import SparseTensor
    from playwise.factorize.tucker import Factors, Resumable

    log, catalog = earlier.training.log, earlier.training.catalog
    quests = catalog.positions(training.catalog.ids)
    players = np.array([log.positions.get(player, -1) for player in training.log.players])
    a, w, b = (earlier.learned[name] for name in "AWB")
    a, b = a[quests], b[players]
    a[quests < 0], b[players < 0] = 0, 0
    if slicing is None:
        return Factors(a, w, b)
    tensor, scale = SparseTensor.from_slices(slicing.tensor(log, len(catalog)))
    tensor = tensor.rows(quests).transposed().rows(players).transposed()
    return Resumable(a, w, b, tensor=tensor, scale=scale, gain=float(earlier.learned.get("gain", 0)))
