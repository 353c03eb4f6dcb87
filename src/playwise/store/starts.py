"""Which starts never ended.

It is worked out on reading and never stored, so an end that arrives late takes the abandon back.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

SUFFIX = "#abandon"
"""Ends the event id of the abandon that stands for a start."""


class Step(NamedTuple):
    """A start or an attempt."""

    moment: int
    """Its own time, or else its arrival."""
    row: int
    is_start: bool
    player: Hashable
    quest_id: str | None
    attempt_id: str | None


def unended(steps: Iterable[Step]) -> list[int]:
    """The rows of the starts that no attempt ends.

    An attempt ends the player's start with its `attempt_id`. Where either has no such id, it ends their
    latest start of that quest before it.
    """
    ordered = sorted(steps, key=lambda step: (step.moment, not step.is_start, step.row))
    named = {(step.player, step.attempt_id, step.is_start) for step in ordered if step.attempt_id}
    latest: dict[tuple[Hashable, str | None], Step] = {}
    left, seen = set(), set()
    for step in ordered:
        if step.attempt_id:
            identity = (step.player, step.attempt_id, step.is_start)
            if identity in seen or (step.player, step.attempt_id, not step.is_start) in named:
                continue
            seen.add(identity)
        place = (step.player, step.quest_id)
        if step.is_start:
            latest[place] = step
            left.add(step.row)
        elif place in latest and not (step.attempt_id and latest[place].attempt_id):
            left.remove(latest.pop(place).row)
    return sorted(left)
