"""From what a caller gives to sheets. A file's format is told by its content, not by its name."""

import gzip
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import polars as pl

from playwise.core.errors import PlaywiseError, nearest
from playwise.sources.io import limits
from playwise.sources.io.decoding import Content, as_utf8
from playwise.sources.io.delimited import open_delimited
from playwise.sources.io.json_records import looks_like_json, open_json
from playwise.sources.io.sheet import Sheet, damaged_file, distinct_headers
from playwise.sources.options import InputSettings


class PandasFrame(Protocol):
    """Stands for `pandas.DataFrame`, which need not be installed."""

    @property
    def iloc(self) -> Any: ...


Source: TypeAlias = str | PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame | Content
Sources: TypeAlias = Source | Sequence[Source]

FRAME = "The data frame"
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".zip")
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}


def each_of(sources: Sources) -> list[Source]:
    """One source or several, as a list."""
    if not (
        given := list(sources)
        if isinstance(sources, Sequence) and not isinstance(sources, str)
        else [sources]
    ):
        raise PlaywiseError("No file was given.", "Give a file, a folder or a data frame.")
    return given


def listed(sources: Sources, *, strays: bool = False) -> list[Source]:
    """The sources one by one, with each folder replaced by its tables in order of name.

    With `strays`, a folder also gives the files whose names do not end like a table's.
    """
    found: list[Source] = []
    for source in each_of(sources):
        found.extend(_files(Path(source), strays) if isinstance(source, str | PathLike) else [source])
    return found


def open_sheet(source: Source, known: frozenset[str], settings: InputSettings) -> Sheet:
    """`known` holds the keys of the headers that the caller is looking for."""
    if isinstance(source, Content):
        with reading(source.name):
            return _open_file(source, known, settings)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _typed(FRAME, source.lazy())
    if is_pandas(source):
        return _typed(FRAME, _from_pandas(source).lazy())
    if not isinstance(source, str | PathLike):
        raise PlaywiseError(
            f"Cannot read a table from a {type(source).__name__}.",
            "Give a path, or a Polars or pandas frame.",
        )
    path = Path(source)
    with reading(str(path)):
        # A pipe can be read only once.
        return _open_file(Content(str(path), path if path.is_file() else path.read_bytes()), known, settings)


def is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Put what can go wrong with a file into the user's words."""
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, pl.exceptions.PolarsError) as error:
        raise damaged_file(name, error) from error
    except OSError as error:
        raise PlaywiseError(f"{name}: {error.strerror or error}.", "Check the file's permissions.") from error


def _files(path: Path, strays: bool) -> list[Path]:
    if path.is_dir():
        wanted = _is_shown if strays else is_table
        files = sorted(file for file in path.rglob("*") if wanted(file.relative_to(path)) and file.is_file())
        if not files:
            raise PlaywiseError(
                f"{path} holds no table.", "Give a folder of CSV, JSON, Parquet or xlsx files."
            )
        return files
    if not path.exists():
        close = nearest(path.name, (file.name for file in path.parent.glob("*")))
        raise PlaywiseError(
            f"{path}: there is no such file.",
            f"Did you mean {path.with_name(close[0])}?" if close else "Check the path.",
        )
    return [path]


def is_table(path: Path) -> bool:
    return _is_shown(path) and path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def _is_shown(path: Path) -> bool:
    # Editors, Office, macOS and Spark leave files of their own beside the data.
    return not any(part.startswith((".", "~$", "_")) for part in path.parts)


def _open_file(content: Content, known: frozenset[str], settings: InputSettings) -> Sheet:
    content = unpacked(content)
    magic = content.read(4)
    if magic == b"PAR1":
        return _typed(content.name, pl.scan_parquet(content.data, glob=False))
    if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        from playwise.sources.io.workbook import open_workbook

        return open_workbook(content, known, settings)
    content = as_utf8(content, settings.encoding)
    if looks_like_json(content.read(2**14).decode("utf-8-sig", "ignore")):
        return open_json(content, known)
    return open_delimited(content, known, settings.header)


def unpacked(content: Content) -> Content:
    """What a gzip, or a zip of one table, holds; any other file as it is."""
    magic = content.read(4)
    with content.open() as file:
        if magic.startswith(b"\x1f\x8b"):
            # Measured before it is kept, so that refusing a bomb takes no memory.
            with gzip.open(file) as packed:
                limits.check_unpacked(content.name, packed.seek(limits.UNPACKED_BYTES + 1))
                packed.seek(0)
                return Content(content.name, packed.read())
        if magic == b"PK\3\4":
            with zipfile.ZipFile(file) as archive:
                limits.check_unpacked(content.name, sum(part.file_size for part in archive.infolist()))
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    return Content(content.name, _only_table(content.name, archive))
    return content


def _only_table(name: str, archive: zipfile.ZipFile) -> bytes:
    tables = [part for part in archive.namelist() if is_table(Path(part))]
    if len(tables) != 1:
        raise PlaywiseError(f"{name} holds {len(tables)} tables, not one.", "Unpack it, and give the files.")
    try:
        return archive.read(tables[0])
    except RuntimeError as error:
        raise PlaywiseError(
            f"{name} cannot be unpacked: {error}.", "Unpack it, and give the file."
        ) from error


def _typed(name: str, cells: pl.LazyFrame) -> Sheet:
    """A sheet from a format that has types, with nested records spread into columns as JSON's are."""
    for _ in range(limits.NESTING):
        nested = [column for column, kind in cells.collect_schema().items() if kind == pl.Struct]
        if not nested:
            break
        cells = cells.unnest(nested, separator=".")
    columns = cells.collect_schema().names()
    limits.check_columns(name, len(columns))
    return Sheet(name=name, cells=cells.rename(dict(zip(columns, distinct_headers(columns), strict=True))))


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column through NumPy, since Polars' own conversion needs pyarrow."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for position, name in enumerate(distinct_headers(map(str, frame.columns))):
        column = frame.iloc[:, position]
        if getattr(column.dtype, "tz", None):
            naive = column.dt.tz_convert("UTC").dt.tz_localize(None).dt.as_unit("us")
            columns.append(pl.Series(name, naive.to_numpy()).dt.replace_time_zone("UTC"))
        elif column.dtype.kind in "Mm":
            columns.append(pl.Series(name, column.to_numpy(f"{column.dtype.kind}8[us]")))
        elif column.dtype.kind in "biuf" and not hasattr(column.dtype, "na_value"):
            columns.append(pl.Series(name, column.to_numpy(), nan_to_null=True))
        else:
            cells = zip(column.tolist(), column.isna().tolist(), strict=True)
            columns.append(pl.Series(name, [None if gap else _text(cell) for cell, gap in cells], pl.String))
    return pl.DataFrame(columns)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell.tolist() if hasattr(cell, "tolist") else cell)
