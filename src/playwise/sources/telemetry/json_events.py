"""Events in JSON Lines or a JSON array. The decoder skips all that was not asked for."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, TypeAlias

import msgspec
import polars as pl

from playwise.sources.diagnostics import record_format
from playwise.sources.io import limits
from playwise.sources.io.decoding import Content
from playwise.sources.io.header_detection import is_comment
from playwise.sources.io.json_scanner import JsonScanner, json_values
from playwise.sources.io.sheet import FAULT, Projection, Sheet
from playwise.sources.tables.fields import key
from playwise.sources.telemetry import text_blocks
from playwise.sources.telemetry.parameters import as_strings
from playwise.sources.telemetry.text_blocks import after_line, after_punctuation, blocks, head, splittable

Keys: TypeAlias = tuple[str, ...]
"""The path to a value through nested objects."""
Lines: TypeAlias = tuple[Sequence[int], list[bytes]]
"""Some events' JSON, and the line where each starts."""
UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)

_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_FIRST_EVENTS = 20
_ENVELOPE = re.compile(r'\{\s*"(?!event_params|user_properties|items)[^"]*"\s*:\s*(?=\[\s*\{)', re.IGNORECASE)


class JsonEvents:
    """A `DataSource`, whose schema is that of its first events."""

    def __init__(self, content: Content, encoding: str | None) -> None:
        self._content, self._encoding = content, encoding
        self.name = content.name
        _, first = next(self._lines(2**17), ((), []))
        self._paths = _paths_in(islice(filter(bytes.strip, first), _FIRST_EVENTS))
        self.schema = [".".join(path) for path in self._paths.values()]
        record_format(self.name, type="JSON")

    def batches(self, wanted: Projection) -> Iterator[Sheet]:
        for lines in self._lines(text_blocks.BLOCK_BYTES):
            yield _sheet(self.name, lines, wanted, self._paths)

    def _lines(self, size: int) -> Iterator[Lines]:
        """JSON Lines come a block at a time, and other JSON in batches of about `size` bytes."""
        content = splittable(self._content, self._encoding)
        first = next(filter(None, map(_bare, head(content).split(b"\n"))), "[")
        if first[0] == "[" or first[-1] in "[{" or _ENVELOPE.match(first):
            yield from _from_document(content, self._encoding, size)
            return
        for line, block in blocks(content, self._encoding, after_line):
            lines = block.removesuffix(b"\n").split(b"\n")
            yield range(line, line + len(lines)), lines


def _from_document(content: Content, encoding: str | None, size: int) -> Iterator[Lines]:
    """The items of arrays, or objects one after another, wherever their lines end."""
    pieces = (block.decode(errors="replace") for _, block in blocks(content, encoding, after_punctuation))
    scanner = JsonScanner(pieces, _LENIENT, limits.LINE_BYTES)
    numbers, texts, held = [], [], 0
    for line, _, _ in json_values(content.name, scanner, _ENVELOPE):
        numbers.append(line)
        texts.append(scanner.value_text().encode())
        held += len(texts[-1])
        if held >= size:
            yield numbers, texts
            numbers, texts, held = [], [], 0
    if texts:
        yield numbers, texts


def _paths_in(lines: Iterable[bytes]) -> dict[str, Keys]:
    """By key, the columns as these events spell them, two objects deep."""
    paths: dict[Keys, None] = {}
    for line in lines:
        with suppress(*UNREADABLE):
            event = _LENIENT.decode(_bare(line))
            for name, value in event.items() if isinstance(event, dict) else ():
                paths[name,] = None
                if isinstance(value, dict):
                    paths.update(((name, inner), None) for inner in value)
    return {key("".join(path)): path for path in reversed(paths)}


def _sheet(name: str, lines: Lines, wanted: Projection, paths: Mapping[str, Keys]) -> Sheet:
    columns = (*wanted.values, *wanted.nested)
    decoder, getters = _decoder(tuple((_path(column, paths), column in wanted.nested) for column in columns))
    numbers, texts = lines
    try:
        events, malformed = list(map(decoder.decode, texts)), list[int]()
    except UNREADABLE:
        numbers, events, malformed = _one_by_one(decoder, lines)
    cells = {}
    if malformed:
        cells[FAULT] = as_strings([None] * len(events)).scatter(
            malformed, "not a valid JSON object of an event"
        )
    for column, getter in zip(columns, getters, strict=True):
        if getter and column in wanted.nested:
            cells[column] = pl.Series(list(map(bytes, map(getter, events))), dtype=pl.Binary)
        elif getter:
            cells[column] = as_strings(list(map(getter, events)))
    return Sheet(name=name, cells=pl.LazyFrame(cells), line=lambda index: numbers[index])


def _path(column: str, paths: Mapping[str, Keys]) -> Keys:
    """As the first events spell the column, or if they lack it, as they spell its parent."""
    parent, *inner = column.split(".")
    return paths.get(key(column)) or (*paths.get(key(parent), (parent,)), *inner)


def _one_by_one(decoder: msgspec.json.Decoder[Any], lines: Lines) -> tuple[list[int], list[Any], list[int]]:
    """The slow path. Gives the events' lines, the events, and the indices of the malformed ones."""
    numbers, events, malformed = list[int](), [], []
    for number, line in zip(*lines, strict=True):
        try:
            event = decoder.decode(line)
        except UNREADABLE:
            if not (text := _bare(line)):
                continue
            try:
                event = decoder.decode(strict_json(text))
            except UNREADABLE:
                event = decoder.decode(b"{}")
                malformed.append(len(numbers))
        numbers.append(number)
        events.append(event)
    return numbers, events, malformed


def strict_json(text: str) -> str:
    """Strict JSON from what other writers let through: NaN, raw tabs, and half of an emoji."""
    return json.dumps(_LENIENT.decode(text), ensure_ascii=False).encode(errors="replace").decode()


def _bare(line: bytes) -> str:
    text = line.decode(errors="replace").strip().strip("\ufeff\x1a").removesuffix(",")
    return "" if is_comment(text) else text


@lru_cache(maxsize=32)
def _decoder(paths: tuple[tuple[Keys, bool], ...]) -> tuple[msgspec.json.Decoder[Any], list[Any]]:
    """A msgspec decoder that builds only the values at these paths, and a getter for each, or None.

    A path that is marked true stays raw JSON.
    """
    attributes: dict[Keys, str] = {}

    def struct_of(parent: Keys, prefix: str) -> Any:
        depth, members = len(parent), list[Any]()
        below = [(keys, raw) for keys, raw in paths if keys[:depth] == parent and len(keys) > depth]
        # msgspec cannot match a name that JSON has to escape.
        names = dict.fromkeys(keys[depth] for keys, _ in below if not re.search(r'["\\\0-\x1f]', keys[depth]))
        for number, name in enumerate(names):
            own, attribute = (*parent, name), f"cell{number}"
            kind: Any
            if (own, True) in below:
                kind, default = msgspec.Raw, msgspec.Raw()
            elif any(len(keys) > depth + 1 and keys[depth] == name for keys, _ in below):
                kind = struct_of(own, f"{prefix}{attribute}.")
                members.append((attribute, kind, msgspec.field(default=kind(), name=name)))
                continue
            else:
                kind, default = Any, None
            attributes[own] = prefix + attribute
            members.append((attribute, kind, msgspec.field(default=default, name=name)))
        return msgspec.defstruct("Event", members, frozen=True, gc=False)

    decoder = msgspec.json.Decoder(struct_of((), ""))
    return decoder, [attrgetter(attributes[keys]) if keys in attributes else None for keys, _ in paths]
