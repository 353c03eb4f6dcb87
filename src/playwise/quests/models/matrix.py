"""The paper's matrix method: cosines after a truncated SVD of each slice."""

from operator import getitem

import numpy as np

from playwise.core.arrays import Floats
from playwise.quests import paper_preset
from playwise.quests.data.tensor_slices import Slicing
from playwise.quests.data.training import Learned, Training
from playwise.quests.models.protocol import Fit
from playwise.quests.neighbours.scorer import clamped, inverse_lengths
from playwise.quests.neighbours.svd import scorer as scorer


def learn(training: Training, earlier: Fit | None) -> Learned:
    """Per slice: `fold_in_N`, (quests, rank), is U / sqrt(S); `players_N` has the unit rows of V sqrt(S)."""
    from playwise.factorize.basis import gather_rows
    from playwise.factorize.svd import svd_in_blocks

    slicing = Slicing.of(training)
    slices, count = slicing.tensors(training), len(slicing.columns)
    asked = training.settings.matrix.rank or (paper_preset.MATRIX_RANK if training.settings.preset else None)
    most = min(len(training.catalog), training.summary.players)
    rank = clamped(asked or training.default_rank, most, asked=bool(asked), what="The rank")
    learned, players = slicing.learned(), []
    for place in range(count):
        training.progress("Factorizing slices", place, count)
        u, values, v = svd_in_blocks(slices.map(getitem, slice(place, place + 1)), rank, seed=training.seed)
        learned[f"fold_in_{place}"] = u / np.sqrt(values)
        v.update(_to_directions, values)
        players.append(v)
    return learned | {f"players_{place}": gather_rows(v) for place, v in enumerate(players)}


def _to_directions(v: Floats, values: Floats) -> None:
    v *= np.sqrt(values)
    v *= inverse_lengths((v**2).sum(axis=1, keepdims=True))
