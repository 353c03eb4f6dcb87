"""Which attempt ends which start. Files and the service's database go by this one rule."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import polars as pl

from playwise.core.events import QUEST_TYPES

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


def paired(steps: Iterable[Step]) -> dict[int, int | None]:
    """Each start's row to that of the attempt which ends it, or None. A repeated `attempt_id` has no entry.

    An attempt ends the player's start with its `attempt_id`. Where either has no such id, it ends their
    latest start of that quest before it, or else one of the same moment.
    """
    ordered, first = sorted(steps), dict[tuple[Hashable, str, bool], int]()
    for step in ordered:
        if step.attempt_id:
            first.setdefault((step.player, step.attempt_id, step.is_start), step.row)
    ends: dict[int, int | None] = {}
    at_quest = defaultdict(list)
    for step in ordered:
        if step.attempt_id:
            if first[step.player, step.attempt_id, step.is_start] != step.row:
                continue
            if (other := first.get((step.player, step.attempt_id, not step.is_start))) is not None:
                if step.is_start:
                    ends[step.row] = other
                continue
        at_quest[step.player, step.quest_id].append(step)
    for own in at_quest.values():
        ends.update(_paired_by_order(own))
    return ends


def unended(steps: Iterable[Step]) -> list[int]:
    """The rows of the starts that no attempt ends."""
    return sorted(start for start, end in paired(steps).items() if end is None)


def _paired_by_order(steps: list[Step]) -> Iterator[tuple[int, int | None]]:
    """Pair one player's steps at one quest. Each start is yielded with None, and again if an end is found."""
    waiting = None
    for _, together in groupby(steps, attrgetter("moment")):
        starts, early, restarted = deque[Step](), [], False
        for step in together:
            if step.is_start:
                starts.append(step)
                restarted = True
                yield step.row, None
            # A retry often starts within the second of the failure, which belongs to the start before.
            elif waiting and _fits(waiting, step):
                yield waiting.row, step.row
                waiting = None
            elif starts and _fits(starts[-1], step):
                yield starts.pop().row, step.row
            else:
                early.append(step)
        for step in early:
            if starts and _fits(starts[0], step):
                yield starts.popleft().row, step.row
        if restarted:
            waiting = starts[-1] if starts else None


def _fits(start: Step, end: Step) -> bool:
    """Steps that both have an `attempt_id` are paired by that alone."""
    return not (start.attempt_id and end.attempt_id)


def paired_rows(plays: pl.DataFrame) -> pl.DataFrame:
    """`paired` over a play log, as the columns `start` and `end`. Rows without a time come last."""
    row, is_start, moment = pl.col("row"), pl.col("is_start"), pl.col("moment")
    steps = (
        plays.lazy()
        .with_row_index("row")
        .filter(pl.col("type").is_in(QUEST_TYPES))
        .select(
            pl.col("time").dt.epoch("us").fill_null(2**63 - 1).alias("moment"),
            row,
            (pl.col("type") == "start").alias("is_start"),
            pl.col("player_id", "quest_id").cast(pl.Categorical).to_physical(),
            "attempt_id",
        )
        .sort("player_id", "quest_id", moment, row)
        .with_columns(group=pl.struct("player_id", "quest_id").rle_id())
        .collect()
    )
    has_next = (pl.col("group") == pl.col("group").shift(-1)).fill_null(False)
    # The fast path: without ids or shared moments, a start is ended by the very next step or not at all.
    needs_rule = pl.col("attempt_id").is_not_null() | (has_next & (moment == moment.shift(-1)))
    steps = steps.with_columns(needs_rule=needs_rule).with_columns(pl.col("needs_rule").any().over("group"))
    simple = steps.select(start=row, end=pl.when(has_next & ~is_start.shift(-1)).then(row.shift(-1)))
    parts = [simple.filter(steps["is_start"] & ~steps["needs_rule"])]
    rest = steps.filter("needs_rule").drop("group", "needs_rule")
    # Some players at a time, since Python's rows take ten times the memory.
    for _, some in rest.group_by(pl.col("player_id") % (1 + rest.height // 100_000)):
        ends = paired(map(Step._make, some.iter_rows()))
        parts.append(pl.DataFrame([list(ends), list(ends.values())], simple.schema, orient="col"))
    return pl.concat(parts).sort("start")
