"""Events in delimited text, read a block at a time."""

from collections.abc import Iterator
from dataclasses import replace

from playwise.sources.io.decoding import Content
from playwise.sources.io.delimited import open_delimited
from playwise.sources.io.sheet import Projection, Sheet
from playwise.sources.options import InputSettings
from playwise.sources.telemetry.text_blocks import after_row, blocks, splittable


class DelimitedEvents:
    """A `DataSource`. Each block is put below a copy of the file's top, and read as a whole file would be."""

    def __init__(self, content: Content, known: frozenset[str], settings: InputSettings) -> None:
        self._content, self._known, self._settings = content, known, settings
        self.name = content.name
        self.schema = next(self.batches()).schema

    def batches(self, wanted: Projection | None = None) -> Iterator[Sheet]:
        top, top_lines = b"", 0
        encoding = self._settings.encoding
        for line, block in blocks(splittable(self._content, encoding), encoding, after_row):
            sheet = open_delimited(Content(self.name, top + block), self._known, self._settings.header)
            yield _renumbered(sheet, line - 1 - top_lines)
            if line == 1:
                top_lines = sheet.line(0) - 1
                top = b"".join(each + b"\n" for each in block.split(b"\n", top_lines)[:top_lines])


def _renumbered(sheet: Sheet, offset: int) -> Sheet:
    reread = sheet.reread
    return replace(
        sheet,
        line=lambda index: sheet.line(index) + offset,
        reread=(lambda: _renumbered(reread(), offset)) if reread else None,
    )
