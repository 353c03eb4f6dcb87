"""Telling exports from other tables, by their first events."""

import io
import logging
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources.io.decoding import Content
from playwise.sources.io.formats import (
    FRAME,
    Source,
    Sources,
    each_of,
    is_pandas,
    is_table,
    listed,
    open_sheet,
    reading,
    unpacked,
)
from playwise.sources.io.json_records import looks_like_json
from playwise.sources.options import ReadOptions
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.batch import Batch, Wanted
from playwise.sources.telemetry.json_events import json_batch, json_lines, keys_in
from playwise.sources.telemetry.table_events import delimited_sheets, sheet_batch, typed_keys, typed_lines
from playwise.sources.telemetry.text_blocks import head, splittable
from playwise.sources.telemetry.vendors import VENDORS, Vendor

log = logging.getLogger(__name__)

_KNOWN = frozenset(key(name) for vendor in VENDORS for name in (*vendor.signature, *vendor.times))
_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
_HINTS = (b"eventparams", b"eventjson", b"fullnamename", b"datacategory", b"clientts", b"arrivalts")
_PAPERWORK = re.compile(r"manifest|schema|metadata", re.IGNORECASE)
_FIRST_EVENTS = 20


@dataclass(frozen=True, slots=True)
class Export:
    """One file or frame of events."""

    name: str
    vendor: Vendor
    batches: Callable[[Wanted], Iterator[Batch]]


def is_export(sources: Sources, options: ReadOptions) -> bool:
    """Whether any of the sources is an export. A pipe cannot be looked into, and counts as none."""
    return any(
        _recognised(source, options)
        for source in listed(sources, strays=True)
        if not isinstance(source, Path) or source.is_file()
    )


def split_exports(sources: Sources, options: ReadOptions) -> tuple[list[Export], list[Source]]:
    """The exports, and the other tables. In a folder, an export counts whatever its name ends in."""
    exports, others, left_out = [], list[Source](), list[Path]()
    for each in each_of(sources):
        is_folder = isinstance(each, str | Path) and Path(each).is_dir()
        found, tables, strays = [], list[Source](), list[Path]()
        for source in listed(each, strays=True):
            if isinstance(source, Path) and not source.is_file():
                with reading(str(source)):
                    source = Content(str(source), source.read_bytes())  # A pipe can be read only once.
            if export := _recognised(source, options):
                found.append(export)
            elif is_folder and isinstance(source, Path) and _is_stray(source):
                strays.append(source)
            else:
                tables.append(source)
        if found:
            paperwork = [path for path in tables if isinstance(path, Path) and _PAPERWORK.search(path.name)]
            tables, left_out = [t for t in tables if t not in paperwork], [*left_out, *paperwork, *strays]
        exports += found
        others += tables if found or tables else listed(each)
    if left_out:
        more = f" and {len(left_out) - 3:,} more" if len(left_out) > 3 else ""
        log.warning("Left out, as no export: %s%s.", ", ".join(map(str, left_out[:3])), more)
    # An hour without events may still leave a file.
    return exports, [source for source in others if not (exports and _is_empty(source))]


def _is_stray(path: Path) -> bool:
    """A damaged part of an export, whose name may have no ending, must stop the run and not be left out."""
    if is_table(Path(path.name)):
        return False
    return "." in path.name.removesuffix(".gz") or not _has_hint(head(Content(str(path), path)))


def _is_empty(source: Source) -> bool:
    return isinstance(source, Path) and head(Content(str(source), source)).strip() in (b"", b"[]")


def _recognised(source: Source, options: ReadOptions) -> Export | None:
    if isinstance(source, Path):
        source = Content(str(source), source)
    if not isinstance(source, Content):
        return _in_frame(source, options)
    # What cannot be read this far goes to the reader of plain tables, which knows more shapes or says why.
    with reading(source.name), suppress(PlaywiseError):
        return _in_file(source, options)
    return None


def _in_frame(frame: Any, options: ReadOptions) -> Export | None:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _typed(FRAME, frame.lazy())
    headers = {key(str(name)) for name in getattr(frame, "columns", ())}
    if not is_pandas(frame) or not any(
        all({key(sign), key(sign.partition(".")[0])} & headers for sign in vendor.signature)
        for vendor in VENDORS
    ):
        return None
    # pandas holds nested events as Python's objects, which it can write out itself.
    text = frame.loc[:, ~frame.columns.duplicated()].to_json(
        orient="records",
        lines=True,
        date_format="iso",
        date_unit="us",
        double_precision=15,
        default_handler=str,
    )
    return _in_file(Content(FRAME, text.encode()), options)


def _in_file(content: Content, options: ReadOptions) -> Export | None:
    start = head(content)
    if start.startswith(b"PAR1"):
        return _typed(content.name, pl.scan_parquet(unpacked(content).data, glob=False))
    is_zip = start.startswith(b"PK\3\4")
    if not _has_hint(_zipped_heads(content) if is_zip else start):
        return None
    if is_zip and head(content := unpacked(content)).startswith(b"PK\3\4"):
        sheet = open_sheet(content, _KNOWN, options.settings)
        return _export(
            content.name, sheet.columns, lambda wanted: iter([sheet_batch(sheet, wanted, options)])
        )
    encoding = options.settings.encoding
    text = splittable(content, encoding)
    top = head(text, 2**14).decode("utf-8-sig", "ignore")
    # A file that was split by size begins in the middle of a line.
    if looks_like_json(top) or re.search(r'\n\{"\w', top):
        first = next((lines for _, lines in json_lines(text, encoding) if lines), [])
        spelled = keys_in(islice(filter(bytes.strip, first), _FIRST_EVENTS))
        return _export(
            content.name,
            spelled,
            lambda wanted: (
                json_batch(content.name, lines, wanted, spelled)
                for lines in json_lines(splittable(content, encoding), encoding)
            ),
        )
    return _export(
        content.name,
        next(delimited_sheets(text, _KNOWN, options)).columns,
        lambda wanted: (
            sheet_batch(sheet, wanted, options)
            for sheet in delimited_sheets(splittable(content, encoding), _KNOWN, options)
        ),
    )


def _has_hint(start: bytes) -> bool:
    """A quick look that spares other files a parsing. It sees through letter case and UTF-16."""
    letters = start.translate(None, _NOT_LETTERS).lower()
    return any(hint in letters for hint in _HINTS)


def _zipped_heads(content: Content) -> bytes:
    heads = io.BytesIO()
    with content.open() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                for part in archive.infolist()[:20]:
                    with archive.open(part) as member:
                        heads.write(member.read(2**14))
        except (zipfile.BadZipFile, RuntimeError):
            pass  # The reader of plain tables says what is wrong.
    return heads.getvalue()


def _typed(name: str, frame: pl.LazyFrame) -> Export | None:
    spelled = typed_keys(frame)
    return _export(
        name,
        spelled,
        lambda wanted: (json_batch(name, lines, wanted, spelled) for lines in typed_lines(frame, wanted)),
    )


def _export(
    name: str, columns: Collection[str], batches: Callable[[Wanted], Iterator[Batch]]
) -> Export | None:
    def guarded(wanted: Wanted) -> Iterator[Batch]:
        with reading(name):
            yield from batches(wanted)

    keys = set(map(key, columns))
    vendor = next((vendor for vendor in VENDORS if keys.issuperset(map(key, vendor.signature))), None)
    # Whoever added a column of quests has made a play log of it.
    return Export(name, vendor, guarded) if vendor and "questid" not in keys else None
