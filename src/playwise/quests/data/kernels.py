"""The loops over the catalog's rules and traits and a player's history, compiled."""

from typing import TypeAlias

import numpy as np

from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.jit import EMPTY, compiled_with_gil, hash_table, slot_of

FREE, WITHDRAWN, CONDITIONAL = range(3)
_COMPLETED, _BLOCKED = 1, 2

Rules: TypeAlias = tuple[Ints, Floats, Floats, Floats, Ints, Ints]
"""Per quest: its status, when it opens and closes, its least level; then its prerequisites in CSR form."""
Marks: TypeAlias = tuple[Ints, Ints]
"""A hash table of quests, and what is known of the quest in each slot."""


@compiled_with_gil
def mark_quests(
    quest: Ints, completed: Mask, time: Floats, waits: Floats, excluded: Ints, now: float, repeat: bool
) -> Marks:
    """The quests that a player has completed, and those that they are not to be offered."""
    table = hash_table(4 * (len(quest) + len(excluded)))  # A low load factor, since most look-ups miss.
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
    """Marks the quests that may be offered. A comparison with NaN, an unknown time or level, passes."""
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
def stratified_sample(size: int, count: int, key: Ints) -> Ints:
    """One position from each of `count` equal strata of `size`, chosen by a hash of `key`."""
    state = np.uint64(len(key))
    for value in key:
        state = _splitmix64(state + np.uint64(value))
    places = np.empty(count, np.int32)
    for at in range(count):
        start, end = at * size // count, (at + 1) * size // count
        fraction = (_splitmix64(state + np.uint64(at)) >> np.uint64(40)) / 2**24
        places[at] = start + int(fraction * (end - start))
    return places


@compiled_with_gil
def _splitmix64(value: np.uint64) -> np.uint64:
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@compiled_with_gil
def placed_times(player: Ints, time: Floats) -> Floats:
    """`time` with each NaN replaced by its player's latest time above it, or else by their earliest."""
    latest = np.full(player.max() + 1, np.nan)
    for at in range(len(time)):
        latest[player[at]] = np.fmin(latest[player[at]], time[at])
    placed = np.empty(len(time), np.float64)
    for at in range(len(time)):
        latest[player[at]] = np.fmax(latest[player[at]], time[at])
        placed[at] = latest[player[at]] if np.isnan(time[at]) else time[at]
    return placed


@compiled_with_gil
def taste(codes: Ints, size: int, quests: Ints, keep: float) -> Floats:
    """Per trait, the share of `quests` that have it, with exponential decay `keep`; then a 0 for padding."""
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
