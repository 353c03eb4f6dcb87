"""A batch's cells as typed events: the starts and ends with their parameters, and the other activity."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from playwise.sources.bad_rows import BadRows, shown
from playwise.sources.io.sheet_loading import Rows
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import dtype_of
from playwise.sources.parse.numbers import AmbiguousCell
from playwise.sources.tables.fields import Field, key
from playwise.sources.telemetry.attempt_fields import indices, other_parameters, read_steps
from playwise.sources.telemetry.event_names import ENDS, OF_ANY_EVENT, OF_STEPS, Vocabulary
from playwise.sources.telemetry.json_events import UNREADABLE, strict_json
from playwise.sources.telemetry.parameters import converted, parameter_columns, stripped

_ROLE = pl.col("role")
_IS_STEP = _ROLE.is_in(["start", *ENDS]).fill_null(False)
_PLAUSIBLE_TIMES = (datetime(2000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))
_NONE: dict[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Events:
    steps: pl.DataFrame
    activity: pl.DataFrame
    names: Counter[str]
    """Of all events."""
    unused: Counter[str]
    """The valid events that are neither, by reason."""
    bad_rows: BadRows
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

    def read(self, batch: Rows) -> Events:
        bad_rows = batch.bad_rows()
        absent = [name for name in (*self._wanted.values, *self._wanted.nested) if name not in batch.cells]
        batch = replace(
            batch, cells=batch.cells.with_columns(pl.lit(None, pl.String).alias(n) for n in absent)
        )
        cells = batch.cells.select(
            stripped(pl.selectors.by_name(name)).alias(name) for name in self._wanted.values
        )
        events = cells.select(event=self._vendor.event).with_row_index("index")
        events = events.with_columns(role=self._vocabulary.roles(events["event"]))
        is_step = events.select(_IS_STEP).to_series()
        parameters = self._parameters(batch, is_step, bad_rows)
        shared = self._shared(batch, cells, parameters, bad_rows)
        events = self._typed(events, cells, shared, batch)

        bad_rows.mark(events["role"].is_null(), "missing event name", ("the event has no name", "Fill it in"))
        ignored = pl.when(_ROLE == "ignore").then(pl.lit("ignored"))
        unused = ignored.when(pl.col("nobody") & ~_IS_STEP).then(pl.lit("not a player's"))
        events = events.with_columns(unused=unused)
        used = events.filter(pl.col("unused").is_null())
        no_player = ("the event names no player", "Name the player's column with --map player_id=NAME")
        bad_rows.mark(indices(used, pl.col("player_id").is_null()), "missing player_id", no_player)
        bad_rows.mark(
            indices(used, pl.col("time").is_null()), "unreadable time", lambda at: self._no_time(shared, at)
        )

        own = [parameters[index] for index in is_step.arg_true().to_list()]
        rest = (lambda name: not self._vendor.vendor_parameters.fullmatch(name)) if self._others else None
        found = _by_key(parameter_columns(own, self._vocabulary.keys(OF_STEPS), rest))
        for name in self._vendor.extras:
            found.setdefault(key(short := name.rpartition(".")[2]), cells[name].filter(is_step).alias(short))
        named = {
            each: shared[each].filter(is_step) for each in self._vocabulary.keys(OF_STEPS) & shared.keys()
        }
        found = _by_key([*found.values(), *named.values()])
        steps = read_steps(
            events.filter(is_step), found, parameters, self._vocabulary, self._fields, bad_rows
        )
        if self._others:
            steps = steps.with_columns(other_parameters(found, self._vocabulary))
        valid, ends = events.filter(~bad_rows.is_bad), events.filter(_ROLE == "end")["index"].head(20)
        return Events(
            steps=steps.filter(~bad_rows.is_bad.filter(is_step)),
            activity=valid.filter(~_IS_STEP, pl.col("unused").is_null()),
            names=_counted(valid["event"]),
            unused=_counted(valid["unused"]),
            bad_rows=bad_rows,
            filled={name for name, cells in (*shared.items(), *found.items()) if cells.count()},
            end_parameters=list(dict.fromkeys(name for index in ends for name in parameters[index])),
        )

    def _parameters(self, batch: Rows, is_step: pl.Series, bad_rows: BadRows) -> list[dict[str, Any]]:
        """Each event's parameters. Only the steps' are parsed, unless the others may hold a field."""
        vocabulary, column = self._vocabulary, batch.cells[self._vendor.parameter_column]
        sought = {*vocabulary.keys(OF_ANY_EVENT), *map(key, set(self._vendor.inner) & set(vocabulary.times))}
        nested = any("." in vocabulary.named.get(name, "") for name in OF_ANY_EVENT)
        return self._parsed(column, bad_rows, None if nested or _mentions(column, sought) else is_step)

    def _parsed(
        self, column: pl.Series, bad_rows: BadRows, only: pl.Series | None = None
    ) -> list[dict[str, Any]]:
        parse, parsed, unreadable = self._vendor.parameters, [_NONE] * len(column), []
        rows = (column.is_not_null() if only is None else only).arg_true()
        for index, cell in zip(rows.to_list(), column.gather(rows).to_list(), strict=True):
            try:
                parsed[index] = parse(cell)
            except UNREADABLE:
                try:
                    text = str(cell).strip()
                    parsed[index] = _NONE if text in ("", "NULL", "\\N") else parse(strict_json(text))
                except UNREADABLE:
                    unreadable.append(index)
        problem = (f"{column.name} is not the JSON that {self._vendor.name} writes", "Mend it")
        bad_rows.mark(pl.Series(unreadable, dtype=pl.UInt32), "unreadable parameters", problem)
        return parsed

    def _shared(
        self, batch: Rows, cells: pl.DataFrame, parameters: list[dict[str, Any]], bad_rows: BadRows
    ) -> dict[str, pl.Series]:
        """By key, what any event may have: its columns, then its parameters, then the player's properties."""
        sought = self._vocabulary.keys(OF_ANY_EVENT) | set(map(key, self._vendor.inner))
        short = (column.alias(column.name.rpartition(".")[2]) for column in cells if "." in column.name)
        columns = [*cells, *(each for each in short if key(each.name) in sought)]
        columns += parameter_columns(parameters, sought)
        if (name := self._vendor.property_column) and _mentions(batch.cells[name], sought):
            columns += parameter_columns(self._parsed(batch.cells[name], bad_rows), sought)
        return _by_key(columns)

    def _typed(
        self, events: pl.DataFrame, cells: pl.DataFrame, shared: dict[str, pl.Series], batch: Rows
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
                time = time.fill_null(read.set(~read.is_between(*_PLAUSIBLE_TIMES).fill_null(True), None))
        return events.with_columns(
            *(converted(events[name], self._fields["player_id"]) for name in ("player_id", "device", "arm")),
            time=time,
            nobody=own["nobody"].fill_null(False) if "nobody" in self._vocabulary.fields else False,
        )

    def _times(self, text: pl.Series, batch: Rows) -> pl.Series:
        try:
            return converted(text, self._fields["time"], self._settings)
        except AmbiguousCell as ambiguous:
            raise ambiguous.question(text, batch.place) from None

    def _no_time(self, shared: dict[str, pl.Series], index: int) -> tuple[str, str]:
        for name in self._vocabulary.times:
            if key(name) in shared and (cell := shared[key(name)][index]) is not None:
                return f"{name} {shown(cell)} is not a time since the year 2000", "Mend it"
        return f"the event has no {' or '.join(self._vocabulary.times) or 'time'}", "Fill it in"


def _mentions(cells: pl.Series, keys: set[str]) -> bool:
    """Whether any of these records or texts of JSON may have a parameter with one of the keys."""
    if not keys or not all(name.isascii() and name.isalnum() for name in keys):
        return bool(keys)
    if cells.dtype == pl.List:
        return _mentions(cells.explode(), keys)
    if cells.dtype == pl.Struct:
        return any(key(field.name) in keys or _mentions(field, keys) for field in cells.struct.unnest())
    names = "|".join("[-_ ]*".join(name) for name in keys)
    return cells.dtype == pl.String and cells.str.contains(f'(?i-u)(?:^|")[-_ ]*(?:{names})').any()


def _by_key(columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
    """`levelName` fills the gaps of `level_name`."""
    found: dict[str, pl.Series] = {}
    for column in columns:
        name = key(column.name)
        found[name] = found[name].fill_null(column) if name in found else column
    return found


def _counted(values: pl.Series) -> Counter[str]:
    return Counter(dict(values.drop_nulls().value_counts().iter_rows()))
