"""Text files in any encoding and with any line ending, as UTF-8 whose lines end in a line feed."""

import codecs
import io
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from playwise.core.encodings import wide_encoding
from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import record_format
from playwise.sources.io import limits

log = logging.getLogger(__name__)

_HEAD = 2**18
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")
_DOCUMENT = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(<(!doctype|html|table|\?xml)\b|%PDF-)")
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

    def holds(self, byte: bytes) -> bool:
        with self.open() as file:
            return any(byte in chunk for chunk in iter(lambda: file.read(_HEAD), b""))

    def tail(self) -> bytes:
        with self.open() as file:
            file.seek(max(file.seek(0, io.SEEK_END) - _HEAD, 0))
            return file.read()

    def unended_line(self) -> str:
        """What follows the last line feed."""
        return self.tail().rpartition(b"\n")[2].decode(errors="replace").strip()

    def lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open(), encoding="utf-8-sig", newline="\n")


def as_utf8(content: Content, encoding: str | None) -> Content:
    head = content.read(_HEAD)
    wide = wide_encoding(head)
    binary = len(_CONTROL.findall(head[:4096].rstrip(b"\0"))) > 4 + len(head[:4096]) / 50
    if wide is None and (binary or _DOCUMENT.match(head)):
        raise PlaywiseError(
            f"{content.name} is not a table that Playwise can read.",
            "Give CSV, TSV, JSON, JSON Lines, Parquet or xlsx.",
        )
    if wide is None and _is_utf8(content):
        # Rows that were appended on another system show at the end.
        lone_returns = any(map(_has_lone_returns, (head, content.tail())))
        _note(content.name, "utf-8", head.decode(errors="ignore"), marked=head.startswith(codecs.BOM_UTF8))
        if not lone_returns:
            return content
        text = content.read().decode()
    else:
        data = content.read()
        encoding = wide or encoding or _other_script(content.name, data)
        text = _decoded(content.name, data, encoding)
        _note(content.name, encoding or "windows-1252", text[:_HEAD], marked=False)
    text = text.removeprefix("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return Content(content.name, text.encode(errors="replace"))


def _has_lone_returns(data: bytes) -> bool:
    """Whether lines end as on an old Mac. Inside quotation marks, a return is the cell's own."""
    return bool(_LONE_RETURN.search(data) and _LONE_RETURN.search(re.sub(rb'"[^"]*"', b"q", data)))


def _note(name: str, encoding: str, head: str, *, marked: bool) -> None:
    end = re.search(r"\r\n|\r|$", head.partition("\n")[0] + "\n")
    ends = {"\r\n": "CRLF", "\r": "CR"}.get(end[0] if end else "", "LF")
    record_format(name, encoding=encoding + " with a mark" * marked, line_ends=ends)


def check_line_lengths(content: Content) -> None:
    """Hop from line end to line end, a limit's length at a time, so that a large file costs little."""
    with content.open() as file:
        start = 0
        while len(window := file.read(limits.LINE_BYTES + 1)) > limits.LINE_BYTES:
            if (end := window.rfind(b"\n")) < 0:
                line = content.read(start).count(b"\n") + 1
                raise PlaywiseError(
                    f"{content.name}, row {line}: the line is longer than {limits.LINE_BYTES >> 20} MiB.",
                    "Check that the file is a table with a row per line.",
                )
            start = file.seek(start + end + 1)


def _is_utf8(content: Content) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        with content.open() as file:
            while chunk := file.read(_HEAD):
                decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _decoded(name: str, data: bytes, encoding: str | None) -> str:
    if encoding is None:
        # Byte by byte, since a UTF-8 file may have had rows pasted in from a Windows one.
        windows = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
        return data.decode(errors="surrogateescape").translate(windows)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise PlaywiseError(
            f"{name}, row {line}: the text is not valid {encoding}.",
            "Save the file as UTF-8, or name its encoding, as with --set input.encoding=cp1252.",
        ) from None


def _other_script(name: str, data: bytes) -> str | None:
    """The encoding of Cyrillic, Greek or East Asian text.

    Western accents stand alone among ASCII letters, which is too little for a detector to go on.
    """
    runs = re.findall("[\udc80-\udcff]+", data[: 16 * _HEAD].decode(errors="surrogateescape"))
    if sum(len(run) for run in runs if len(run) > 2) * 3 <= sum(map(len, runs)):
        return None
    from charset_normalizer import from_bytes

    lines = [line for line in data[: 16 * _HEAD].splitlines() if not line.isascii()]
    common = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5", "koi8_r"]
    best = from_bytes(b"\n".join(lines[:1000]), cp_isolation=common).best()
    encoding = best.encoding if best else None
    log.warning("%s is not Unicode; read as %s. If wrong, set input.encoding.", name, encoding or "cp1252")
    return encoding
