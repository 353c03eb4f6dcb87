"""The paper's tensor method: cosines after a Tucker-2 (RTDD) factorization, Y_c ~ A W_c B'."""

from typing import TYPE_CHECKING

import numpy as np

from playwise.quests import paper_preset
from playwise.quests.data.tensor_slices import Slicing
from playwise.quests.data.training import Learned, Training
from playwise.quests.models.protocol import Fit
from playwise.quests.neighbours.scorer import clamped
from playwise.quests.neighbours.tucker import scorer as scorer

if TYPE_CHECKING:
    from playwise.factorize import Factors


def learn(training: Training, earlier: Fit | None) -> Learned:
    from playwise.factorize.tucker import Resumable, tucker2

    slicing, start = Slicing.of(training), None
    if earlier is not None:
        # Ranges that followed the data at every refit would change every cell, and leave nothing to reuse.
        previous = Slicing.restore(earlier.learned)
        if earlier.training.log.aspects == training.log.aspects and previous.is_near(slicing):
            slicing = previous
        start = _warm_start(earlier, training, previous if slicing is previous else None)
    factors = tucker2(
        slicing.tensors(training),
        _ranks(training),
        seed=training.seed,
        start=start,
        progress=training.progress,
    )
    gain = np.array(factors.gain if isinstance(factors, Resumable) else 0.0)
    return slicing.learned() | {"A": factors.A, "W": factors.W, "B": factors.B, "gain": gain}


def _ranks(training: Training) -> tuple[int, int]:
    settings = training.settings
    asked = settings.tensor.ranks or (paper_preset.TENSOR_RANKS if settings.preset else None)
    p, q = asked or (training.default_rank, training.default_rank)
    return (
        clamped(p, len(training.catalog), asked=bool(asked), what="The quests' rank"),
        clamped(q, training.summary.players, asked=bool(asked), what="The players' rank"),
    )


def _warm_start(earlier: Fit, training: Training, slicing: Slicing | None) -> "Factors":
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
