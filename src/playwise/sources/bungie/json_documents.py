"""The JSON documents in a file: one, a list of them, one a line, or one after another."""

import codecs
import io
import json
import re
from collections.abc import Iterator

import msgspec

from playwise.sources.bungie.schemas import Document
from playwise.sources.io.json_scanner import JsonScanner

CUT_OFF, NOT_JSON = "cut-off or malformed JSON", "files that are not JSON"
EMPTY, MISSHAPEN = "empty files", "reports with impossible values"
OTHER = "other JSON"
SUFFIXES = (".json", ".jsonl", ".ndjson")
LARGEST_VALUE = 2**21
"""In characters. A report of twelve players, indented, has about 70,000."""

_HEAD = 2**18
_DECODER = msgspec.json.Decoder(Document, strict=False)
_BETWEEN = re.compile(r"[\s\0\x1a\ufeff,\[\]]*")
_NEXT_OBJECT = re.compile(r"[\r\n]\ufeff?(?=\{)")
_LINES = re.compile(rb'\s*\{ ?"[^\r\n]*(\Z|\r*\n\s*(\xef\xbb\xbf)?\{)')


class _Rejoined(io.RawIOBase):
    """A stream with its head put back, since a pipe or a decompressor cannot go back to its start."""

    def __init__(self, head: bytes, rest: io.BufferedReader) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


def documents(file: io.BufferedReader) -> Iterator[Document | str]:
    """Each document, or the reason why a part of the file is none."""
    if not json.detect_encoding(file.peek(4)[:4]).startswith("utf-8"):
        yield from _scanned(scanner_of(file))
        return
    head = _head(file)
    if len(head) < _HEAD and (only := decoded(head)):
        yield only
        return
    whole: io.BufferedReader = io.BufferedReader(_Rejoined(head, file), 2**16)
    if not _LINES.match(head.removeprefix(codecs.BOM_UTF8)):
        yield from _scanned(scanner_of(whole))
        return
    while line := whole.readline(LARGEST_VALUE):
        if len(line) == LARGEST_VALUE and not line.endswith(b"\n"):
            # Too long for one report, so perhaps many without line ends between them.
            yield from _scanned(scanner_of(io.BufferedReader(_Rejoined(line, whole))))
            return
        if document := decoded(line):
            yield document
        elif line.strip(b" \t\r\n\0\x1a"):
            for found in _scanned(scanner_of(io.BufferedReader(io.BytesIO(line)))):
                yield CUT_OFF if found == NOT_JSON else found


def scanner_of(file: io.BufferedReader) -> JsonScanner:
    """Over JSON in whichever Unicode encoding it was saved."""
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="replace", newline="")
    return JsonScanner(iter(lambda: text.read(LARGEST_VALUE), ""), json.JSONDecoder(), LARGEST_VALUE)


def decoded(data: bytes) -> Document | None:
    """The fast path, for a single document that is in order."""
    try:
        return _DECODER.decode(data.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def _head(file: io.BufferedReader) -> bytes:
    # In pieces, so that a cut-off gzip file raises only after its sound part has been used.
    pieces = io.BytesIO()
    try:
        while pieces.tell() < _HEAD and (piece := file.read1(2**16)):
            pieces.write(piece)
    except EOFError:
        if not pieces.tell():
            raise
    return pieces.getvalue()


def _scanned(scanner: JsonScanner) -> Iterator[Document | str]:
    """The slow path, which finds where each document ends and what is wrong with it."""
    if (first := scanner.skip(_BETWEEN)) != "{":
        yield NOT_JSON if first else EMPTY
        scanner.seek(_NEXT_OBJECT)
    while scanner.skip(_BETWEEN):
        try:
            value = scanner.value()
        except (ValueError, RecursionError):
            yield CUT_OFF
            scanner.seek(_NEXT_OBJECT)
            continue
        try:
            yield msgspec.convert(value, Document, strict=False)
        except (ValueError, msgspec.ValidationError, RecursionError):
            yield MISSHAPEN if isinstance(value, dict) else OTHER
