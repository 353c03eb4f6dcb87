"""The one rule for devices' wrong clocks, in files, exports and the service. docs/input.md states it.

An event whose arrival is known is held against that, and takes it as its time if its own cannot be right.
Any other is held against the rest of the log, and is left out if it lies well outside it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from playwise.core.arrays import Ints
from playwise.core.notes import Note, collecting_notes, emit

EARLY = timedelta(minutes=10)
"""How far a clock may be ahead of the event's arrival."""
LATE = timedelta(days=30)
"""How long a device may have been offline."""
LATE_FROM_SERVERS = timedelta(days=180)
"""The same for a game's server, which may be catching up on what it has kept."""

ARRIVED = "arrived"
"""A column that is true where a row's time has been held against its arrival."""
FUTURE, AFTER, BEFORE = "dated in the future", "dated well after the rest", "dated well before the rest"

_DAY = 86_400_000_000
_FIRST_REAL_DAY = 365
"""Times in 1970 or earlier are placeholders, or only give an order."""
_YEAR, _MONTH = 365, 30
_CONTRAST = 20
"""Where an export ends, the players a day fall to a twentieth or less."""
_TIME = pl.col("time")


@dataclass(frozen=True, slots=True)
class ClockNote(Note):
    code: str = ""
    """Of the warning that it becomes in a report."""


@contextmanager
def collecting_clock_notes() -> Iterator[list[ClockNote]]:
    """The list is filled when the block ends. Other notes are passed on."""
    found: list[ClockNote] = []
    try:
        with collecting_notes() as notes:
            yield found
    finally:
        found += [note for note in notes if isinstance(note, ClockNote)]
        emit(*(note for note in notes if not isinstance(note, ClockNote)))


def is_misdated(rows: pl.DataFrame, late: timedelta = LATE) -> pl.Series:
    """Which rows' `time` cannot be right, given their `received_at`. They also have a `player_id`."""
    delay = (pl.col("received_at") - _TIME).alias("delay")
    marks = rows.select(
        "player_id", ahead=(delay < -EARLY).fill_null(False), behind=(delay > late).fill_null(False)
    )
    # Many old events of many players are a history that was loaded late, and no broken clock.
    old = marks["player_id"].filter(marks["behind"])
    players = old.n_unique()
    if players >= 3 and len(old) >= 2 * players and 10 * players >= marks["player_id"].n_unique():
        return marks["ahead"]
    return marks["ahead"] | marks["behind"]


def redated(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The rows with `ARRIVED` in place of `received_at` and their wrong times mended, and how many were."""
    arrival = pl.col("received_at")
    wrong = is_misdated(rows)
    mended = rows.with_columns(
        arrival.is_not_null().alias(ARRIVED), time=pl.when(wrong).then(arrival).otherwise(_TIME)
    )
    return mended.drop("received_at"), int(wrong.sum())


def note_redated(count: int) -> None:
    if count:
        text = (
            f"Dated {_events(count)} by the time of arrival, since the device's clock was ahead of it, or "
            "further behind than offline play explains. To keep the device's, set input.clocks=trust."
        )
        emit(ClockNote(text, code="redated_events"))


def visits(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's `day` since 1970, and a number for its `player`."""
    return rows.select(day=_TIME.dt.epoch("us") // _DAY, player=pl.col("player_id").hash())


def players_by_day(visited: pl.DataFrame) -> pl.DataFrame:
    days = visited.group_by("day").agg(players=pl.n_unique("player"))
    return days.filter(pl.col("day") >= _FIRST_REAL_DAY)


def reason_to_leave_out(days: pl.DataFrame, now: datetime, complete_until: datetime | None = None) -> pl.Expr:
    """For each row, why its time cannot be believed, or null. `days` is from `players_by_day`.

    No row is too late that is from before `complete_until`, up to which the user says that the log goes.
    """
    limit = now.astimezone(UTC) + timedelta(days=1)  # A time without a zone may be in any.
    past = days.filter(pl.col("day") <= limit.timestamp() // 86_400).sort("day")
    if past.is_empty():  # The log has a calendar of its own, or `now` is wrong.
        return pl.lit(None, pl.String)
    numbers, players = past["day"].to_numpy(), past["players"].cast(pl.Int64).to_numpy()
    last = _last_day(numbers, players, least_gap=1)
    first = -_last_day(-numbers[::-1], players[::-1], least_gap=_MONTH)
    if complete_until is not None:
        last = max(last, int(complete_until.timestamp() // 86_400) + 1)
    day = _TIME.dt.epoch("us") // _DAY
    return (
        pl.when(pl.col(ARRIVED))
        .then(None)
        .when(limit < _TIME)
        .then(pl.lit(FUTURE))
        .when(day > last)
        .then(pl.lit(AFTER))
        .when(day.is_between(_FIRST_REAL_DAY, first, "left"))
        .then(pl.lit(BEFORE))
    )


def count_left_out(rows: pl.DataFrame, reason: pl.Expr) -> dict[str, int]:
    reasons = rows.with_columns(reason=reason)["reason"].drop_nulls()
    return dict(reasons.value_counts().sort("reason").iter_rows())


def note_left_out(counts: Mapping[str, int]) -> None:
    for reason, count in counts.items():
        text = f"Left out {_events(count)} {reason}"
        if reason == FUTURE:
            emit(ClockNote(f"{text}.", code="future_events"))
        else:
            remedy = "If the dates are right, set input.clocks=trust."
            emit(ClockNote(f"{text} of the log, as by a wrong clock. {remedy}", code="stray_times"))


def _last_day(days: Ints, players: Ints, least_gap: int) -> int:
    """The last of these rising days that belongs to the log. Mirror them to find the first.

    An export ends in a cliff, after which there are only a few players, and few on any day. A log that thins
    out slowly has none. What lies more than `least_gap` days past the cliff, or further in a sparse log, is
    stray. So is a small part that a year of silence cuts off.
    """
    so_far = np.r_[0, players.cumsum()]
    total = int(so_far[-1])
    beyond = total - so_far[1:]
    few = (beyond <= total / 20) | (beyond <= min(10, total / 4))
    usual_span = int(np.ptp(days[so_far[1:].searchsorted([total / 4, 3 * total / 4])]))
    for at in np.flatnonzero(few[:-1]).tolist():
        day = int(days[at])
        if days[at + 1] - day > max(_YEAR, 2 * usual_span):
            return day
        # The shortest window up to this day that has enough players to tell a cliff from chance.
        start = int(so_far.searchsorted(so_far[at + 1] - max(_CONTRAST, 3 * beyond[at]), "right")) - 1
        if start < 0:
            continue
        width, before = day - int(days[start]) + 1, so_far[at + 1] - so_far[start]
        reach = day + max(width, least_gap)
        first_stray = int(days.searchsorted(reach, "right"))
        after = so_far[first_stray] - so_far[at + 1]
        is_thin = players[at + 1 :].max() <= max(before / width / 4, 1)
        if first_stray < len(days) and _CONTRAST * after <= before and is_thin:
            # The day on which the export was cut may have few players, unless strays follow on from it.
            follows_on = days[first_stray] - days[first_stray - 1] <= width
            return day if follows_on else reach
    return int(days[-1])


def _events(count: int) -> str:
    return f"{count:,} event{'' if count == 1 else 's'}"
