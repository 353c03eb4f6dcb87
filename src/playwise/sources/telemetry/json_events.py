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

from playwise.core.errors import PlaywiseError
from playwise.sources.io import limits
from playwise.sources.io.decoding import Content
from playwise.sources.io.header_detection import is_comment
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.batch import Batch, Wanted
from playwise.sources.telemetry.text_blocks import after_line, after_punctuation, blocks, head, too_long

Keys: TypeAlias = tuple[str, ...]
"""The way to a value through nested objects."""
Lines: TypeAlias = tuple[Sequence[int], list[bytes]]
"""Some events' JSON, and the line where each starts."""
UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)

_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```)[^\n]*\n)*")
_ENVELOPE = re.compile(r'\{\s*"(?!event_params|user_properties|items)[^"]*"\s*:\s*(?=\[\s*\{)', re.IGNORECASE)


def json_lines(content: Content, encoding: str | None) -> Iterator[Lines]:
    first = list(islice(filter(None, map(_bare, head(content).split(b"\n"))), 3))
    if not first or first[0][0] == "[" or first[0][-1] in "[{" or _ENVELOPE.match(first[0]):
        yield from _from_document(content, encoding)
        return
    for line, block in blocks(content, encoding, after_line):
        lines = block.removesuffix(b"\n").split(b"\n")
        yield range(line, line + len(lines)), lines


def _from_document(content: Content, encoding: str | None) -> Iterator[Lines]:
    """The items of arrays, or objects one after another, wherever their lines end."""
    text, line, closers, is_first = "", 1, "", True
    pieces = (block.decode(errors="replace") for _, block in blocks(content, encoding, after_punctuation))
    piece = next(pieces, None)
    while piece is not None:
        text, piece = text + piece, next(pieces, None)
        numbers, items, done = [], [], 0
        while (at := _skipped(text, done)) < len(text):
            line, done = line + text.count("\n", done, at), at
            if is_first and (envelope := _ENVELOPE.match(text, at)):
                end, closers = envelope.end(), "}"
            elif text[at] == "[" and "]" not in closers:
                end, closers = at + 1, "]" + closers
            elif closers.startswith(text[at]):
                end, closers = at + 1, closers[1:]
            elif (end := _end_of_value(content.name, text, at, line, is_last=piece is None)) > at:
                numbers.append(line)
                items.append(text[at:end].encode())
            else:
                break
            line, done, is_first = line + text.count("\n", at, end), end, False
        else:
            line, done = line + text.count("\n", done), len(text)
        text = text[done:]
        yield numbers, items
    if closers:
        raise _invalid(content.name, line, "the array is not closed")


def _skipped(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _end_of_value(name: str, text: str, start: int, line: int, *, is_last: bool) -> int:
    """`start` itself where the value may go on in the next block."""
    try:
        return _LENIENT.raw_decode(text, start)[1]
    except (ValueError, RecursionError) as error:
        if not is_last and len(text) - start <= limits.LINE_BYTES:
            return start
        if not isinstance(error, json.JSONDecodeError):
            raise _invalid(name, line, "it is nested too deep, or has an endless number") from None
        if not is_last and (error.pos >= len(text) - 1 or error.msg.startswith("Unterminated")):
            raise too_long(name, line, "event") from None
        raise _invalid(name, line + text.count("\n", start, error.pos), error.msg) from None


def _invalid(name: str, line: int, problem: str) -> PlaywiseError:
    return PlaywiseError(f"{name}, row {line}: not valid JSON ({problem}).", "Mend it, or export it again.")


def keys_in(lines: Iterable[bytes]) -> dict[str, Keys]:
    """How these events spell their columns, two objects deep."""
    found: dict[str, Keys] = {}
    for line in lines:
        with suppress(*UNREADABLE):
            event = _LENIENT.decode(_bare(line))
            for name, value in event.items() if isinstance(event, dict) else ():
                found.setdefault(key(name), (name,))
                for inner in value if isinstance(value, dict) else ():
                    found.setdefault(key(name + inner), (name, inner))
    return found


def json_batch(name: str, lines: Lines, wanted: Wanted, spelled: Mapping[str, Keys]) -> Batch:
    ways = tuple(
        (spelled.get(key(column)) or _respelled(column, spelled), column in wanted.unparsed)
        for column in (*wanted.values, *wanted.unparsed)
    )
    decoder, getters = _decoder(ways)
    numbers, texts = lines
    try:
        events, malformed = list(map(decoder.decode, texts)), dict[int, str]()
    except UNREADABLE:
        numbers, events, malformed = _one_by_one(decoder, lines)
    cells = {
        column: list(map(getter, events)) if getter else [None] * len(events)
        for column, getter in zip((*wanted.values, *wanted.unparsed), getters, strict=True)
    }
    return Batch(
        cells=cells,
        count=len(events),
        size=sum(map(len, texts)),
        place=lambda index: f"{name}, row {numbers[index]}",
        malformed=malformed,
    )


def _respelled(column: str, spelled: Mapping[str, Keys]) -> Keys:
    """A column that the first events lack, under its parent as they spell that."""
    parent, *inner = column.split(".")
    return (*spelled.get(key(parent), (parent,)), *inner)


def _one_by_one(
    decoder: msgspec.json.Decoder[Any], lines: Lines
) -> tuple[list[int], list[Any], dict[int, str]]:
    numbers, events, malformed = list[int](), [], {}
    for number, line in zip(*lines, strict=True):
        try:
            event = decoder.decode(line)
        except UNREADABLE:
            if not (text := _bare(line)):
                continue
            try:
                event = decoder.decode(strict_json(text))
            except UNREADABLE:
                event, malformed[len(numbers)] = decoder.decode(b"{}"), "not a valid JSON object of an event"
        numbers.append(number)
        events.append(event)
    return numbers, events, malformed


def strict_json(text: str) -> bytes:
    """Strict JSON from what other writers let through: NaN, raw tabs, and half of an emoji."""
    return json.dumps(_LENIENT.decode(text), ensure_ascii=False).encode(errors="replace")


def _bare(line: bytes) -> str:
    text = line.decode(errors="replace").strip().strip("\ufeff\x1a").removesuffix(",")
    return "" if is_comment(text) else text


@lru_cache(maxsize=32)
def _decoder(ways: tuple[tuple[Keys, bool], ...]) -> tuple[msgspec.json.Decoder[Any], list[Any]]:
    """A decoder of just these values, unparsed where marked, and a getter for each that can be had."""
    attributes: dict[Keys, str] = {}

    def shape(parent: Keys, prefix: str) -> Any:
        depth, members = len(parent), list[Any]()
        below = [(keys, raw) for keys, raw in ways if keys[:depth] == parent and len(keys) > depth]
        # msgspec cannot match a name that JSON has to escape.
        names = dict.fromkeys(keys[depth] for keys, _ in below if not re.search(r'["\\\0-\x1f]', keys[depth]))
        for number, name in enumerate(names):
            own, attribute = (*parent, name), f"cell{number}"
            kind: Any
            if (own, True) in below:
                kind, default = msgspec.Raw, msgspec.Raw()
            elif any(len(keys) > depth + 1 and keys[depth] == name for keys, _ in below):
                kind = shape(own, f"{prefix}{attribute}.")
                members.append((attribute, kind, msgspec.field(default=kind(), name=name)))
                continue
            else:
                kind, default = Any, None
            attributes[own] = prefix + attribute
            members.append((attribute, kind, msgspec.field(default=default, name=name)))
        return msgspec.defstruct("Event", members, frozen=True, gc=False)

    decoder = msgspec.json.Decoder(shape((), ""))
    return decoder, [attrgetter(attributes[keys]) if keys in attributes else None for keys, _ in ways]
