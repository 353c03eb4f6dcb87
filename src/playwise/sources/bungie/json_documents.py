"""The JSON documents in a file: one, a list of them, one a line, or one after another."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import msgspec

from playwise.sources.bungie.schemas import Document
from playwise.sources.io.compression import HEAD_BYTES
from playwise.sources.io.json_scanner import JsonScanner

CUT_OFF, NOT_JSON = "cut-off or malformed JSON", "files that are not JSON"
EMPTY, MISSHAPEN = "empty files", "reports with impossible values"
OTHER = "other JSON"
SUFFIXES = (".json", ".jsonl", ".ndjson")
LARGEST_VALUE = 2**21
"""In characters. A report of twelve players, indented, has about 70,000."""

_DECODER = msgspec.json.Decoder(Document, strict=False)
_BETWEEN = re.compile(r"[\s\0\x1a\ufeff,\[\]]*")
_NEXT_OBJECT = re.compile(r"[\r\n]\ufeff?(?=\{)")
_LINES = re.compile(rb'\s*\{ ?"[^\r\n]*(\Z|\r*\n\s*(\xef\xbb\xbf)?\{)')


def documents(file: io.BufferedReader) -> Iterator[Document | str]:
    """Each document, or the reason why a part of the file is none. `file` is from `open_members`."""
    head = file.peek()
    if len(head) < HEAD_BYTES and (only := decoded(head)):
        yield only
        return
    if not _LINES.match(head.removeprefix(codecs.BOM_UTF8)):
        yield from _scanned(scanner_of(file))
        return
    while line := file.readline(LARGEST_VALUE):
        if len(line) == LARGEST_VALUE and not line.endswith(b"\n"):
            # Too long for one report, so perhaps many without line ends between them.
            yield from _scanned(scanner_of(file, line))
        elif document := decoded(line):
            yield document
        elif line.strip(b" \t\r\n\0\x1a"):
            for found in _scanned(scanner_of(io.BytesIO(), line)):
                yield CUT_OFF if found == NOT_JSON else found


def scanner_of(file: BinaryIO, start: bytes = b"") -> JsonScanner:
    """Over `file` in whichever Unicode encoding it was saved, or over `start` and its rest, in UTF-8."""
    encoding = "utf-8"
    if not start:
        start = file.read(4)
        encoding = json.detect_encoding(start)
    chunks = chain([start], iter(lambda: file.read(LARGEST_VALUE), b""))
    return JsonScanner(codecs.iterdecode(chunks, encoding, "replace"), json.JSONDecoder(), LARGEST_VALUE)


def decoded(data: bytes) -> Document | None:
    """The fast path, for a single document that is in order."""
    try:
        return _DECODER.decode(data.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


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
