"""What an attempt was like for its player, as the regressors whose effects `retain` learns.

Saved models depend on the order and meaning of these: see `quests.model_folder.VERSION`.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from playwise.core.arrays import Floats, Ints

CHANCES = np.linspace(0, 1, 41)
"""The chances of completion at which curves are tabulated."""
MODIFIERS = ("progress", "setbacks", "leaning")
"""What may change a player's response to challenge."""
SETBACK_DECAY = 0.5

_KNOTS = np.array([0, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1], np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Experiences:
    """Columns with a row per attempt."""

    chance: Floats
    """Of completion, as it was known before the attempt."""
    won: Floats
    modifiers: Floats
    """(attempts, MODIFIERS)."""
    repetition: Floats
    """(attempts, 3), from `repetition`."""
    appeal: Floats
    taste: Floats
    traits: Floats


def groups(traits: int) -> dict[str, slice]:
    """The columns of each group of features. A group's effects share one prior, which the fit learns."""
    widths = {"outcome": 1, "slopes": 2, "bends": 2 * (len(_KNOTS) - 1), **dict.fromkeys(MODIFIERS, 4)}
    widths |= {"repetition": 3, "appeal": 3, "taste": 1, "traits": traits}
    ends = pairwise(accumulate(widths.values(), initial=0))
    return {name: slice(*span) for name, span in zip(widths, ends, strict=True)}


def design(seen: Experiences) -> Floats:
    """(attempts, features), not centred."""
    coarse = _coarse_basis(seen.chance, seen.won)
    coarse -= coarse.mean(axis=0)
    by_modifier = [coarse * modifier[:, None] for modifier in seen.modifiers.T]
    rest = seen.repetition, appeal_basis(seen.appeal), seen.taste, seen.traits
    columns = (_fine_basis(seen.chance, seen.won), *by_modifier, *rest)
    return np.column_stack([column.astype(np.float32, copy=False) for column in columns])


def curve_designs(traits: int) -> Floats:
    """(1 + MODIFIERS, CHANCES, features): the features to expect from a quest with each chance.

    The first is for an average player, and the others are the change for one unit of each modifier.
    """
    where, won, lost = groups(traits), np.ones(len(CHANCES)), np.zeros(len(CHANCES))
    found = np.zeros((1 + len(MODIFIERS), len(CHANCES), where["traits"].stop))
    columns = [slice(where["bends"].stop), *(where[name] for name in MODIFIERS)]
    for place, own in enumerate(columns):
        basis = _coarse_basis if place else _fine_basis
        found[place, :, own] = CHANCES[:, None] * basis(CHANCES, won) + (1 - CHANCES[:, None]) * basis(
            CHANCES, lost
        )
    return found


def appeal_basis(appeal: Floats) -> Floats:
    """(quests, 3). Piecewise linear, since quests that are passed over need not mirror those that lure."""
    return np.column_stack([np.minimum(appeal, 0), appeal.clip(0, 0.5), np.maximum(appeal - 0.5, 0)])


def repetition(quests: Ints, traits: Floats, before: Ints | int, traits_before: Floats) -> Floats:
    """(quests, 3): the share of its traits that the quest before had, whether that is all, and a retry."""
    shared = (traits * traits_before).sum(axis=1) / np.maximum(traits.sum(axis=1), 1)
    return np.column_stack([shared, shared == 1, quests == before])


def _fine_basis(chance: Floats, won: Floats) -> Floats:
    """A piecewise-linear curve over the chance for a win, and another for a setback."""
    chance, won = chance.astype(np.float32)[:, None], won.astype(np.float32)[:, None]
    bends, slope = (chance - _KNOTS[:-1]).clip(0, np.diff(_KNOTS)), chance - 0.5
    return np.hstack([won, won * slope, (1 - won) * slope, won * bends, (1 - won) * bends])


def _coarse_basis(chance: Floats, won: Floats) -> Floats:
    slope = chance - 0.5
    return np.column_stack([won, 2 * won * slope, 4 * won * slope**2, 2 * (1 - won) * slope]).astype(
        np.float32
    )
