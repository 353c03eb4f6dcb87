"""The win model's terms, and the line-ups that they are read from."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from playwise.core.arrays import Floats, Ints


class Term(NamedTuple):
    """A block of the model's columns, with one prior. `of` names a choice or a column of the matches."""

    kind: str
    of: str = ""

    def __str__(self) -> str:
        return f"{self.kind} ({self.of})" if self.of else self.kind


SKILL, SIDE, SKILL_BY_MODE = Term("skill"), Term("side"), Term("skill by mode")
EXPERIENCE, PERFORMANCE = Term("experience"), Term("past performance")
STANDING, HABIT = "standing", "habit"

CHOICE, FAMILIARITY, POPULARITY = "choice", "familiarity", "popularity"
ALLIES, ENEMIES = "pairs of allies", "pairs of enemies"
IN_CONTEXT = {"choice by role": "position", "choice by mode": "mode", "choice by map": "map"}
"""Each kind with the context that it varies by."""
OF_THE_PICK = frozenset({CHOICE, FAMILIARITY, POPULARITY, ALLIES, ENEMIES, *IN_CONTEXT})
"""The kinds that change when a player picks something else."""
FAVOURITE = "favourite"
"""Whether good players favour an option. It keeps their skill from being credited to the option."""


@dataclass(frozen=True, slots=True)
class LineUps:
    """Who meets whom, with all that is known beforehand. Side i has the rows starts[i] to starts[i + 1].

    A contest is the side `first` against the side `second`. A code of -1 is unknown, and so is NaN.
    """

    starts: Ints
    first: Ints
    second: Ints
    player: Ints
    picks: dict[str, Ints]
    favourites: dict[str, Ints]
    """Like `picks`, by choice and then by row."""
    contexts: dict[str, Ints]
    """Of side, position, mode and map, those that the matches have, by row."""
    numbers: dict[Term, Floats]
    """(rows, the term's columns)"""

    def only(self, contests: slice) -> Self:
        return replace(self, first=self.first[contests], second=self.second[contests])
