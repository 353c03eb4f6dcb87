"""The loops over the catalog's rules and traits that run for every request, compiled."""

from typing import TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.jit import EMPTY, compiled_with_gil, hash_table, slot_of

FREE, WITHDRAWN, CONDITIONAL = range(3)
_COMPLETED, _BLOCKED = 1, 2

Rules: TypeAlias = tuple[Ints, Floats, Floats, Floats, Ints, Ints]
"""Per quest: its standing, when it opens and closes, its least level; then what each requires, compressed."""
Marks: TypeAlias = tuple[Ints, Ints]
"""A hash table of quests, and what is known of the quest in each slot."""


@compiled_with_gil
def mark_quests(
    quest: Ints, completed: Mask, time: Floats, waits: Floats, excluded: Ints, now: float, repeat: bool
) -> Marks:
    """The quests that a player has completed, and those that they are not to be offered."""
    table = hash_table(4 * (len(quest) + len(excluded)))  # Roomy, since most look-ups miss.
    marks = np.zeros(len(table), np.int32)
    for at in range(len(quest)):
        if completed[at]:
            slot, wait = slot_of(table, quest[at]), waits[quest[at]]
            table[slot] = quest[at]
            marks[slot] |= _COMPLETED
            if (np.isnan(wait) and not repeat) or time[at] + wait > now:
                marks[slot] |= _BLOCKED
    for other in excluded:
        slot = slot_of(table, other)
        table[slot] = other
        marks[slot] |= _BLOCKED
    return table, marks


@compiled_with_gil
def allowed(quests: Ints, rules: Rules, known: Marks, now: float, level: float) -> Mask:
    (status, opens, closes, min_level, starts, required), (table, marks) = rules, known
    result = np.empty(len(quests), np.bool_)
    for at in range(len(quests)):
        quest = quests[at]
        passes = status[quest] != WITHDRAWN and not marks[slot_of(table, quest)] & _BLOCKED
        if passes and status[quest] == CONDITIONAL:
            passes = not (opens[quest] > now or closes[quest] <= now or min_level[quest] > level)
            for link in range(starts[quest], starts[quest + 1]):
                if required[link] == EMPTY or not marks[slot_of(table, required[link])] & _COMPLETED:
                    passes = False
        result[at] = passes
    return result


@compiled_with_gil
def spread_over(size: int, draws: Floats) -> Ints:
    """A position in each of `len(draws)` equal stretches of `size`, where a draw from 0 to 1 puts it."""
    places = np.empty(len(draws), np.int32)
    for at in range(len(draws)):
        start, end = at * size // len(draws), (at + 1) * size // len(draws)
        places[at] = start + int(draws[at] * (end - start))
    return places


@compiled_with_gil
def taste(codes: Ints, size: int, quests: Ints, keep: float) -> Floats:
    """Per trait, the share of `quests` that have it, each weighing `keep` times the next; then a 0."""
    shares, weight, total = np.zeros(size + 1, np.float64), 1.0, 0.0
    for at in range(len(quests) - 1, -1, -1):
        for place in range(codes.shape[1]):
            shares[codes[quests[at], place]] += weight
        total += weight
        weight *= keep
    for trait in range(size):
        shares[trait] /= total if total else 1.0
    shares[size] = 0
    return shares


@compiled_with_gil
def match(codes: Ints, shares: Floats, quests: Ints) -> Floats:
    """The mean of `shares` over each quest's traits."""
    result = np.empty(len(quests), np.float64)
    for at in range(len(quests)):
        total, count = 0.0, 0
        for place in range(codes.shape[1]):
            total += shares[codes[quests[at], place]]
            count += codes[quests[at], place] < len(shares) - 1
        result[at] = total / count if count else 0.0
    return result
