"""A distribution over lists of quests, whose chance of each quest in each place is known exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from playwise.core.arrays import Floats, Ints
from playwise.quests.reasons import Reason


class Selection(NamedTuple):
    """The policy's parameters. With all at zero it takes the highest scores."""

    variety: float = 0.0
    """What a quest's score loses for having the features of the picks above it."""
    explore_share: float = 0.0
    """Each place's chance of going to a uniform draw."""
    new_share: float = 0.0
    """The share of the list, at its end, that is kept for quests that nobody has played."""


@dataclass(slots=True)
class Selected:
    quest: int
    score: float
    source: str
    reason: Reason
    explore_chance: float = 0.0
    """The part of `propensity` that is due to uniform draws."""
    propensity: float = 1.0
    """The chance that this quest stands in this place, over all the lists that the request could get."""


class Section(Protocol):
    """Consecutive places of a list. No quest can appear in two sections, so they are drawn independently."""

    @property
    def places(self) -> int: ...

    @property
    def quests(self) -> Ints:
        """All that it can show."""

    def draw(self, rng: np.random.Generator) -> list[Selected]: ...

    def chances(self, place: int) -> Floats:
        """The chance of each of `quests` in one of its places."""


@dataclass(frozen=True, slots=True)
class Slate:
    sections: Sequence[Section]

    def draw(self, rng: np.random.Generator) -> list[Selected]:
        return [pick for section in self.sections for pick in section.draw(rng)]

    def marginals(self) -> Iterator[tuple[Ints, Floats]]:
        """For each place in turn: the quests that can stand there, and their chances."""
        for section in self.sections:
            quests = section.quests
            for place in range(section.places):
                yield quests, section.chances(place)
