"""How the files were saved: their type, encoding, separator and so on."""

from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import Diagnostics
from playwise.sources.io.formats import listed
from playwise.sources.tables.reader import Source

_PACKINGS = {b"\x1f\x8b": "gzip", b"PK": "zip"}
_MOST_FILES = 1000


def formats_of(sources: list[Source], diagnostics: Diagnostics) -> dict[str, str]:
    """Each fact once, or its different values where the files differ."""
    found: dict[str, dict[str, None]] = {}
    with suppress(PlaywiseError, OSError):  # What cannot be opened is among the problems already.
        for file in listed(sources)[:_MOST_FILES]:
            form = _form(file, diagnostics) if isinstance(file, Path) else {"type": "data frame"}
            for name, value in form.items():
                found.setdefault(name, {})[value] = None
    return {name: ", ".join(values) for name, values in found.items()}


def _form(file: Path, diagnostics: Diagnostics) -> dict[str, str]:
    noted, magic = diagnostics.formats.get(str(file), {}), b""
    if file.is_file():
        with file.open("rb") as content:
            magic = content.read(64)
    # The readers of JSON and Parquet have nothing to add to those names.
    is_json = bool(noted) or magic.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
    form = ({"type": "JSON"} if is_json else {"type": "Parquet"} if magic[:4] == b"PAR1" else {}) | noted
    if magic[:2] in _PACKINGS and form.get("type") != "workbook":
        form["compression"] = _PACKINGS[magic[:2]]
    return form
