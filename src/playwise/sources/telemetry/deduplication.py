"""Counting an attempt once, even if its events are delivered twice or the game ends it with two events."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from playwise.sources.tables.reader import EXTRA
from playwise.sources.telemetry.event_times import STATED

SECOND_END_WITHIN = timedelta(seconds=60)
ID_PREFIX = "export-"
"""Begins a stored event's id, which goes on with a hash of the event's name and a hash of the event."""

_NAME_DIGITS = 8
_FILLED_IN = ("player_level", "attempt_id", "offer_id", "experiment_id", "arm")


def _identity() -> list[pl.Expr]:
    """The deduplication key. It has the device, which stays the same when its player signs in."""
    own_id = pl.col("own_id")
    content = (pl.col(STATED).dt.epoch("us"), *map(pl.col, ("quest_id", "outcome", "attempt_id", "serial")))
    unless_own = (pl.when(own_id.is_null()).then(each) for each in content)
    return [pl.coalesce("device", "player_id").alias("sender"), pl.col("event"), own_id, *unless_own]


def without_repeats(steps: pl.DataFrame) -> pl.DataFrame:
    """`steps` is in order of time, so the first delivery is the one kept."""
    return steps.filter(pl.struct(_identity()).is_first_distinct())


def event_ids(steps: pl.DataFrame) -> pl.Series:
    """Ids that the same events have in any other export. They are stored, so they may never change."""
    parts = steps.select(_identity()).select(pl.all().cast(pl.String).fill_null(""))
    keys = parts.select(pl.concat_str(pl.all(), separator="\x1f")).to_series()
    names = {name: _digest(name)[:_NAME_DIGITS] for name in parts["event"].unique()}
    ids = (
        f"{ID_PREFIX}{names[name]}-{_digest(text)}" for name, text in zip(parts["event"], keys, strict=True)
    )
    return pl.Series("event_id", ids, pl.String)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def without_second_ends(steps: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The steps, with each first end completed from its second; and those second ends."""
    pairs = _second_ends(steps)
    if pairs.is_empty():
        return steps, steps.clear()
    steps = steps.with_row_index("row")
    firsts = steps[pairs["first"].unique().sort()]
    both = pl.concat([firsts.with_columns(first="row"), steps[pairs["second"]].with_columns(pairs["first"])])
    filled = [name for name in steps.columns if name in _FILLED_IN or name.startswith(EXTRA)]
    # `level_quit` says more than the `level_end` beside it, whose success is merely false.
    outcome = pl.col("outcome").sort_by(pl.col("role") == "end", maintain_order=True)
    merged = both.group_by("first").agg(outcome.drop_nulls().first(), pl.col(filled).drop_nulls().first())
    firsts = firsts.drop("outcome", *filled).join(merged, left_on="row", right_on="first")
    others = steps.filter(~pl.col("row").is_in(both["row"].implode()))
    kept = pl.concat([others, firsts.select(steps.columns)]).sort("row")
    return kept.drop("row"), steps[pairs["second"]].drop("row")


def ended_twice(stored: pl.DataFrame, new: pl.DataFrame) -> pl.Series:
    """The ids of the new attempts that a stored one already stands for. Both have ids from `event_ids`."""
    new = new.join(stored, on="event_id", how="anti")
    columns = ("event_id", "player_id", "quest_id", "time", "type", "outcome", "attempt_id")
    steps = pl.concat([stored.select(columns), new.select(columns)], how="vertical_relaxed")
    name = pl.col("event_id").str.slice(len(ID_PREFIX), _NAME_DIGITS)
    pairs = _second_ends(steps.with_columns(event=name))
    earlier, later = pl.min_horizontal("first", "second"), pl.max_horizontal("first", "second")
    across = pairs.select(later.filter((earlier < stored.height) & (later >= stored.height)))
    return steps["event_id"].gather(across.to_series().unique())


def _second_ends(steps: pl.DataFrame) -> pl.DataFrame:
    """The rows of the ends that repeat an earlier one under another name, as `second` beside `first`."""
    is_start, time = pl.col("type") == "start", pl.col("time")
    ordered = (
        steps.select("player_id", "quest_id", "event", "attempt_id", "outcome", "type", time.dt.epoch("us"))
        .with_columns(is_start=is_start, won=pl.col("outcome") == "complete")
        .with_row_index("row")
        .sort(pl.col("player_id", "quest_id").to_physical(), "time", "is_start", "row")
    )
    within = SECOND_END_WITHIN // timedelta(microseconds=1)
    same = [pl.col(name) == pl.col(name).shift(1) for name in ("player_id", "quest_id", "is_start")]
    follows = pl.all_horizontal(*same, ~pl.col("is_start"), time.diff() <= within).fill_null(False)
    runs = ordered.with_columns(run=(~follows).cum_sum()).filter(follows | follows.shift(-1))
    runs = runs.filter(pl.col("event").n_unique().over("run") > 1)
    rows = runs.select("run", "row", "event", "time", "won", "attempt_id")
    return pl.DataFrame(_paired_ends(rows, within), {"first": pl.UInt32, "second": pl.UInt32}, orient="row")


def _paired_ends(runs: pl.DataFrame, within: int) -> Iterator[tuple[int, int]]:
    """Pair the ends in runs with no start between. An attempt has each name once, one result and one id."""
    current_run, first, since, names, first_won, first_id = None, 0, 0, set[str](), None, None
    for run, row, name, time, won, attempt_id in runs.iter_rows():
        same_result = None in (won, first_won) or won == first_won
        same_id = None in (attempt_id, first_id) or attempt_id == first_id
        if run == current_run and same_result and same_id and name not in names and time - since <= within:
            yield first, row
            names.add(name)
            first_won = won if first_won is None else first_won
            first_id = first_id or attempt_id
        else:
            current_run, first, since, names, first_won, first_id = run, row, time, {name}, won, attempt_id
