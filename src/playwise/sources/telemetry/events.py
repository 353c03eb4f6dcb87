"""A batch's cells as typed events: the starts and ends with their parameters, and the other activity."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl

from playwise.sources.bad_rows import shown
from playwise.sources.diagnostics import OpenQuestion
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import dtype_of
from playwise.sources.parse.numbers import AmbiguousCell
from playwise.sources.tables.fields import Field, key
from playwise.sources.telemetry.attempt_fields import other_parameters, read_steps
from playwise.sources.telemetry.batch import Batch
from playwise.sources.telemetry.event_names import ENDS, OF_ANY_EVENT, OF_STEPS, Vocabulary
from playwise.sources.telemetry.faults import Faults
from playwise.sources.telemetry.json_events import UNREADABLE, strict_json
from playwise.sources.telemetry.parameters import converted, parameter_columns, text_column

_ROLE = pl.col("role")
_IS_STEP = _ROLE.is_in(["start", *ENDS]).fill_null(False)
_BELIEVABLE = (datetime(2000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))
_LOWER = bytes(range(256)).lower()
_NONE: dict[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Events:
    steps: pl.DataFrame
    activity: pl.DataFrame
    names: Counter[str]
    """Of all events."""
    unused: Counter[str]
    """The sound events that are neither, by reason."""
    faults: Faults
    filled: set[str]
    """The keys of the columns and parameters that had a value."""
    end_parameters: list[str]


class EventReader:
    def __init__(
        self, vocabulary: Vocabulary, fields: Mapping[str, Field], options: ReadOptions, *, others: bool
    ) -> None:
        self._vocabulary, self._fields, self._settings, self._others = (
            vocabulary,
            fields,
            options.settings,
            others,
        )
        self._wanted, self._vendor = vocabulary.wanted(), vocabulary.vendor

    def read(self, batch: Batch) -> Events:
        faults = Faults(batch.place)
        for index in batch.malformed:
            faults.add(index, "malformed row", lambda at: (batch.malformed[at], "Mend the line"))
        cells = pl.DataFrame({name: text_column(batch.cells[name]) for name in self._wanted.values})
        events = cells.select(event=self._vendor.event).with_row_index("index")
        events = events.with_columns(role=self._vocabulary.roles(events["event"]))
        is_step = events.select(_IS_STEP).to_series()
        parameters = self._parameters(batch, is_step, faults)
        shared = self._shared(batch, cells, parameters, faults)
        events = self._typed(events, cells, shared, batch)

        faults.mark(
            events, _ROLE.is_null(), "missing event name", lambda _: ("the event has no name", "Fill it in")
        )
        ignored = pl.when(_ROLE == "ignore").then(pl.lit("ignored"))
        unused = ignored.when(pl.col("nobody") & ~_IS_STEP).then(pl.lit("not a player's"))
        events = events.with_columns(unused=unused)
        used = events.filter(pl.col("unused").is_null())
        no_player = ("the event names no player", "Name the player's column with --map player_id=NAME")
        faults.mark(used, pl.col("player_id").is_null(), "missing player_id", lambda _: no_player)
        faults.mark(used, pl.col("time").is_null(), "unreadable time", lambda at: self._no_time(shared, at))

        own = [parameters[index] for index in is_step.arg_true().to_list()]
        rest = (lambda name: not self._vendor.vendor_parameters.fullmatch(name)) if self._others else None
        found = _by_key(parameter_columns(own, self._vocabulary.keys(OF_STEPS), rest))
        for name in self._vendor.extras:
            found.setdefault(key(short := name.rpartition(".")[2]), cells[name].filter(is_step).alias(short))
        named = {
            each: shared[each].filter(is_step) for each in self._vocabulary.keys(OF_STEPS) & shared.keys()
        }
        found = _by_key([*found.values(), *named.values()])
        steps = read_steps(events.filter(is_step), found, parameters, self._vocabulary, self._fields, faults)
        if self._others:
            steps = steps.with_columns(other_parameters(found, self._vocabulary))
        sound, ends = faults.spared(events), events.filter(_ROLE == "end")["index"].head(20)
        return Events(
            steps=faults.spared(steps),
            activity=sound.filter(~_IS_STEP, pl.col("unused").is_null()),
            names=_counted(sound["event"]),
            unused=_counted(sound["unused"]),
            faults=faults,
            filled={name for name, cells in (*shared.items(), *found.items()) if cells.count()},
            end_parameters=list(dict.fromkeys(name for index in ends for name in parameters[index])),
        )

    def _parameters(self, batch: Batch, is_step: pl.Series, faults: Faults) -> list[dict[str, Any]]:
        """Those of other events are parsed only where they may hold a field."""
        parameter_column = self._vendor.parameter_column
        sought = {
            *self._vocabulary.keys(OF_ANY_EVENT),
            *map(key, set(self._vendor.inner) & set(self._vocabulary.times)),
        }
        nested = any("." in self._vocabulary.named.get(name, "") for name in OF_ANY_EVENT)
        if nested or _mentions(batch.cells[parameter_column], sought):
            return self._parsed(batch, parameter_column, range(batch.count), faults)
        return self._parsed(batch, parameter_column, is_step.arg_true().to_list(), faults)

    def _parsed(self, batch: Batch, column: str, rows: Iterable[int], faults: Faults) -> list[dict[str, Any]]:
        cells, parse, parsed = batch.cells[column], self._vendor.parameters, [_NONE] * batch.count
        fault = (f"{column} is not the JSON that {self._vendor.name} writes", "Mend it")
        for index in rows:
            if cell := cells[index]:
                try:
                    parsed[index] = parse(cell)
                except UNREADABLE:
                    try:
                        text = bytes(cell).decode(errors="replace").strip()
                        parsed[index] = _NONE if text in ("", "NULL", "\\N") else parse(strict_json(text))
                    except UNREADABLE:
                        faults.add(index, "unreadable parameters", lambda _: fault)
        return parsed

    def _shared(
        self, batch: Batch, cells: pl.DataFrame, parameters: list[dict[str, Any]], faults: Faults
    ) -> dict[str, pl.Series]:
        """By key, what any event may have: its columns, then its parameters, then the player's properties."""
        sought = self._vocabulary.keys(OF_ANY_EVENT) | set(map(key, self._vendor.inner))
        short = (column.alias(column.name.rpartition(".")[2]) for column in cells if "." in column.name)
        columns = [*cells, *(each for each in short if key(each.name) in sought)]
        columns += parameter_columns(parameters, sought)
        if (name := self._vendor.property_column) and _mentions(batch.cells[name], sought):
            columns += parameter_columns(self._parsed(batch, name, range(batch.count), faults), sought)
        return _by_key(columns)

    def _typed(
        self, events: pl.DataFrame, cells: pl.DataFrame, shared: dict[str, pl.Series], batch: Batch
    ) -> pl.DataFrame:
        inner = (shared[key(name)].alias(name) for name in self._vendor.inner if key(name) in shared)
        own = cells.with_columns(inner).with_columns(**self._vocabulary.fields)
        blank, everyone = pl.repeat(None, own.height, dtype=pl.String, eager=True), events["index"] >= 0
        for name in ("player_id", "device", "quest_id", "experiment_id", "arm", "own_id", "serial", "game"):
            text = own[name] if name in self._vocabulary.fields else None
            if text is None and name in OF_ANY_EVENT:
                text = self._vocabulary.column(name, shared, everyone)
            events = events.with_columns((blank if text is None else text).alias(name))
        time = blank.cast(dtype_of(self._fields["time"]))
        for name in self._vocabulary.times:
            if key(name) in shared and time.has_nulls():
                read = self._times(shared[key(name)], batch)
                time = time.fill_null(read.set(~read.is_between(*_BELIEVABLE).fill_null(True), None))
        return events.with_columns(
            *(converted(events[name], self._fields["player_id"]) for name in ("player_id", "device", "arm")),
            time=time,
            nobody=own["nobody"].fill_null(False) if "nobody" in self._vocabulary.fields else False,
        )

    def _times(self, text: pl.Series, batch: Batch) -> pl.Series:
        try:
            return converted(text, self._fields["time"], self._settings)
        except AmbiguousCell as ambiguous:
            raise OpenQuestion(
                f"{batch.place(ambiguous.index)}: {text.name} {shown(text[ambiguous.index])} could be "
                f"{ambiguous.readings}, and no row near it tells which.",
                "Say which comes first with --set input.date_order=dmy or --set input.date_order=mdy.",
                *("input.date_order", "dmy"),
            ) from None

    def _no_time(self, shared: dict[str, pl.Series], index: int) -> tuple[str, str]:
        for name in self._vocabulary.times:
            if key(name) in shared and (cell := shared[key(name)][index]) is not None:
                return f"{name} {shown(cell)} is not a time since the year 2000", "Mend it"
        return f"the event has no {' or '.join(self._vocabulary.times) or 'time'}", "Fill it in"


def _mentions(cells: list[Any], keys: set[str]) -> bool:
    """Whether any of these texts of JSON may have a parameter with one of the keys."""
    if not keys or not all(name.isascii() and name.isalnum() for name in keys):
        return bool(keys)
    text = b"".join(filter(None, cells)).translate(_LOWER, b"_- ")
    # Without the quotation mark, which JSON is full of, the search is several times faster.
    return any(name.encode() in text and b'"' + name.encode() in text for name in keys)


def _by_key(columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
    """`levelName` fills the gaps of `level_name`."""
    found: dict[str, pl.Series] = {}
    for column in columns:
        name = key(column.name)
        found[name] = found[name].fill_null(column) if name in found else column
    return found


def _counted(values: pl.Series) -> Counter[str]:
    return Counter(dict(values.drop_nulls().value_counts().iter_rows()))
