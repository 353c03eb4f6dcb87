"""The simulated game's quests: what the catalog says of them, and what only playing shows."""

from dataclasses import dataclass
from itertools import product
from random import Random

import polars as pl

MAX_LEVEL = 30
FEATURES = {
    "environment": ("cave", "sewer"),
    "giver": ("smith", "scout", "elder"),
    "phase": ("rescue", "gems", "battle"),
}


@dataclass(frozen=True, slots=True)
class Quest:
    id: str
    difficulty: int
    environment: str
    giver: str
    phase: str
    menace: float
    """Hidden: how much harder it is than its difficulty says, as a factor."""
    charm: float
    """Hidden: how much everyone likes it."""

    @property
    def kind(self) -> tuple[str, str, str]:
        return self.environment, self.giver, self.phase


def generate_quests(copies: int, rng: Random) -> list[Quest]:
    """`copies` quests for each difficulty and each combination of features."""
    shapes = product(range(1, MAX_LEVEL + 1), list(product(*FEATURES.values())) * copies)
    return [
        Quest(f"q{number:04}", difficulty, place, giver, phase, rng.lognormvariate(0, 0.2), rng.gauss(0, 0.5))
        for number, (difficulty, (place, giver, phase)) in enumerate(shapes)
    ]


def catalog_table(quests: list[Quest]) -> pl.DataFrame:
    """As a studio would export it."""
    return pl.DataFrame(
        {
            "quest_id": quest.id,
            "name": f"{quest.environment.title()} {quest.phase} for the {quest.giver} {quest.difficulty}",
            "difficulty": quest.difficulty,
        }
        | dict(zip(FEATURES, quest.kind, strict=True))
        for quest in quests
    )
