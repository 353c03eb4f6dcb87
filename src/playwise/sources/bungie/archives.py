"""Files, folders and archives as a series of open files. Nothing is unpacked to disk or held whole."""

import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from playwise.core.errors import PlaywiseError
from playwise.sources.io import limits

DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)
"""What reading raises where compressed data is cut off or corrupt."""

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BUFFER = 2**16


class _Allowance:
    """The bytes that one archive has unpacked to. Counted while reading, since gzip states no size."""

    def __init__(self, path: Path) -> None:
        self._path, self._spent = path, 0

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > limits.UNPACKED_BYTES:
            raise PlaywiseError(
                f"{self._path} unpacks to more than {limits.UNPACKED_BYTES / 2**30:g} GiB.",
                "Unpack it and give the folder, or split it into several archives.",
            )


class _Unzipped(io.RawIOBase):
    def __init__(self, file: IO[bytes], allowance: _Allowance) -> None:
        self._file, self._allowance = gzip.GzipFile(fileobj=file), allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto1(buffer)
        self._allowance.spend(size)
        return size


def open_files(path: Path) -> Iterator[tuple[str, io.BufferedReader]]:
    """The file's name and content, or those of each JSON file in it if it is a zip archive."""
    allowance = _Allowance(path)
    with path.open("rb") as file:
        if not file.peek(4).startswith(b"PK\3\4"):
            yield path.name, _plain(file, allowance)
            return
        with zipfile.ZipFile(file) as archive:
            allowance.spend(sum(part.file_size for part in archive.infolist()))
            for part in sorted(archive.infolist(), key=lambda part: part.filename):
                name = PurePosixPath(part.filename.replace("\\", "/")).name
                if name.startswith(".") or not name.lower().removesuffix(".gz").endswith(_SUFFIXES):
                    continue
                try:
                    member: Any = archive.open(part)
                except RuntimeError as error:
                    raise PlaywiseError(
                        f"{path} cannot be unpacked: {error}.", "Unpack it, and give the folder."
                    ) from error
                with member:
                    yield name, _plain(io.BufferedReader(member, _BUFFER), allowance)


def as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    """JSON as text, in whichever Unicode encoding it was saved."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="replace", newline="")


def _plain(file: io.BufferedReader, allowance: _Allowance) -> io.BufferedReader:
    packed = file.peek(2).startswith(b"\x1f\x8b")
    return io.BufferedReader(_Unzipped(file, allowance), _BUFFER) if packed else file
