"""The bucket tests that the simulator knows by name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from playwise.core.errors import PlaywiseError, suggest
from playwise.experiments.assignment import Arm
from playwise.simulation.players import Temperament

_RANK_SCALE = 50
"""The paper's ranks are divided by this. Its catalog is 31 times the simulated one."""


@dataclass(frozen=True, slots=True)
class Preset:
    arms: tuple[Arm, ...]
    """The control first."""
    players_per_arm: int
    quest_copies: int
    """For each difficulty and combination of features."""
    temperament: Temperament | None = None
    first_player: int = 0
    """The number of the first. Another range of numbers is other players, in the same game."""


def arms_of(models: Sequence[str]) -> tuple[Arm, ...]:
    """An arm for each model. One that is named twice makes an A/A test."""
    seen: Counter[str] = Counter()
    arms = []
    for model in models:
        seen[model] += 1
        arms.append(Arm(name=model if seen[model] == 1 else f"{model}-{seen[model]}", model=model))
    return tuple(arms)


def _matrix(rank: int) -> Arm:
    return Arm(
        name=f"matrix-{rank // _RANK_SCALE}", model="matrix", settings={"matrix.rank": rank // _RANK_SCALE}
    )


def _tensor(*ranks: int) -> Arm:
    p, q = (rank // _RANK_SCALE for rank in ranks)
    return Arm(name=f"tensor-{p}x{q}", model="tensor", settings={"tensor.ranks": [p, q]})


PRESETS = {
    "quick": Preset(arms_of(("random", "rules", "tensor")), players_per_arm=250, quest_copies=1),
    "paper": Preset(
        (
            *arms_of(("random", "rules", "neighbours")),
            *map(_matrix, (100, 500, 2000)),
            *map(_tensor, (700, 1000, 2000), (500, 2000, 4000)),
            *arms_of(("flow",)),
        ),
        players_per_arm=2854,
        quest_copies=5,
    ),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise PlaywiseError(f'There is no preset "{name}".', suggest(name, PRESETS))
    return PRESETS[name]
