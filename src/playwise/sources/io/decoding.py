"""Text files in any encoding and with any line ending, as UTF-8 whose lines end in a line feed."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from playwise.core.decoding import decode, is_unicode, may_be_wide
from playwise.core.errors import PlaywiseError
from playwise.core.notes import Note, emit
from playwise.sources.diagnostics import record_format
from playwise.sources.io import limits

_HEAD = 2**18
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")
_DOCUMENT = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(<(!doctype|html|table|\?xml)\b|%PDF-)")
_LINE_ENDS = {"\r\n": "CRLF", "\r": "CR", "\n": "LF"}
_LONE_RETURN = re.compile(rb"\r[^\n]")


@dataclass(frozen=True, slots=True)
class Content:
    """A file's bytes: left on disk where they need no change, so that Polars can map them."""

    name: str
    data: Path | bytes

    def open(self) -> BinaryIO:
        return self.data.open("rb") if isinstance(self.data, Path) else io.BytesIO(self.data)

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            yield from iter(lambda: file.read(_HEAD), b"")

    def tail(self) -> bytes:
        with self.open() as file:
            file.seek(max(file.seek(0, io.SEEK_END) - _HEAD, 0))
            return file.read()

    def lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open(), encoding="utf-8-sig", newline="\n")


def as_utf8(content: Content, declared: str | None) -> Content:
    """`declared` is the setting input.encoding. Most files need no change, and stay on disk."""
    head = content.read(_HEAD)
    is_wide = may_be_wide(head)
    if not is_wide:
        _check_is_text(content.name, head)
    # Rows that were appended on another system show at the end.
    if not is_wide and _is_utf8(content) and not any(map(_has_lone_returns, (head, content.tail()))):
        _record(content.name, "utf-8", head, head.decode(errors="ignore"))
        return content
    text, encoding = decode(content.name, content.read(), declared)
    _check_is_text(content.name, text[:4096].encode(errors="replace"))
    _record(content.name, encoding, head, text[:_HEAD])
    if not is_unicode(encoding):
        _note_encoding(content.name, encoding, declared)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return Content(content.name, text.encode(errors="replace"))


def _check_is_text(name: str, head: bytes) -> None:
    controls = len(_CONTROL.findall(head[:4096].rstrip(b"\0")))
    if controls > 4 + len(head[:4096]) / 50 or _DOCUMENT.match(head):
        raise PlaywiseError(
            f"{name} is not a table that Playwise can read.",
            "Give CSV, TSV, JSON, JSON Lines, Parquet or xlsx.",
        )


def _has_lone_returns(data: bytes) -> bool:
    """Whether lines end as on an old Mac. Inside quotation marks, a return is the cell's own."""
    return bool(_LONE_RETURN.search(data) and _LONE_RETURN.search(re.sub(rb'"[^"]*"', b"q", data)))


def _note_encoding(name: str, encoding: str, declared: str | None) -> None:
    text = f"{name} is not Unicode, and is read as {encoding}"
    if declared:
        emit(Note(f"{text}, as input.encoding says.", names_file=True, level=logging.INFO))
    else:
        emit(Note(f"{text}. If names look wrong, set input.encoding.", names_file=True))


def _record(name: str, encoding: str, head: bytes, text: str) -> None:
    if encoding == "utf-8" and head.startswith(codecs.BOM_UTF8):
        encoding += " with a mark"
    end = re.search(r"\r\n|\r|\n", text)
    record_format(name, encoding=encoding, line_ends=_LINE_ENDS[end[0]] if end else "LF")


def check_line_lengths(content: Content) -> None:
    """Refuse a line over the limit. Each read is as long as the limit, and must hold a line end."""
    with content.open() as file:
        start = 0
        while len(window := file.read(limits.LINE_BYTES + 1)) > limits.LINE_BYTES:
            if (end := window.rfind(b"\n")) < 0:
                raise limits.too_long(content.name, content.read(start).count(b"\n") + 1)
            start = file.seek(start + end + 1)


def _is_utf8(content: Content) -> bool:
    try:
        for _ in codecs.iterdecode(content.chunks(), "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True
