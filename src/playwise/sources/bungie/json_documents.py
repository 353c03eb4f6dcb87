"""The JSON documents in a file: one, a list of them, one a line, or one after another."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import TextIO

import msgspec

from playwise.sources.bungie.archives import as_text
from playwise.sources.bungie.scanning import LARGEST_VALUE, Scanner
from playwise.sources.bungie.schemas import Document

CUT_OFF, NOT_JSON = "cut-off or malformed JSON", "files that are not JSON"
EMPTY, MISSHAPEN = "empty files", "reports with impossible values"
OTHER = "other JSON"

_HEAD = 2**18
_DECODER = msgspec.json.Decoder(Document, strict=False)
_BETWEEN = re.compile(r"[\s\0\x1a\ufeff,\[\]]*")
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
        yield from _scanned(as_text(file))
        return
    head = _head(file)
    if len(head) < _HEAD and (only := decoded(head)):
        yield only
        return
    whole: io.BufferedReader = io.BufferedReader(_Rejoined(head, file), 2**16)
    if not _LINES.match(head.removeprefix(codecs.BOM_UTF8)):
        yield from _scanned(as_text(whole))
        return
    while line := whole.readline(LARGEST_VALUE):
        if len(line) == LARGEST_VALUE and not line.endswith(b"\n"):
            # Too long for one report, so perhaps many without line ends between them.
            yield from _scanned(as_text(io.BufferedReader(_Rejoined(line, whole))))
            return
        if document := decoded(line):
            yield document
        elif line.strip(b" \t\r\n\0\x1a"):
            text = line.decode(errors="replace")
            yield from (CUT_OFF if found == NOT_JSON else found for found in _scanned(io.StringIO(text)))


def decoded(data: bytes) -> Document | None:
    """The quick way, for a single document that is in order."""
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


def _scanned(file: TextIO) -> Iterator[Document | str]:
    """The slower way, which finds where each document ends and what is wrong with it."""
    scanner = Scanner(file)
    if (first := scanner.skip(_BETWEEN)) != "{":
        yield NOT_JSON if first else EMPTY
        scanner.recover()
    while scanner.skip(_BETWEEN):
        try:
            value = scanner.value()
        except ValueError:
            yield CUT_OFF
            scanner.recover()
            continue
        try:
            yield msgspec.convert(value, Document, strict=False)
        except (ValueError, msgspec.ValidationError, RecursionError):
            yield MISSHAPEN if isinstance(value, dict) else OTHER
