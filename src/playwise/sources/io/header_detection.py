"""Where the header is among a file's first lines: below titles and comments, or nowhere."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from playwise.sources.io.sheet import distinct_headers
from playwise.sources.tables.fields import key

SAMPLE_ROWS = 100
"""The header must be among this many first rows."""

_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+%-]*")


@dataclass(frozen=True, slots=True)
class Header:
    names: list[str]
    first_row: int
    """The index of the row after it."""
    known: int
    """How many of its names are fields'."""


def find_header(rows: Sequence[Sequence[str]], known: frozenset[str], given: Sequence[str]) -> Header | None:
    """The header among a file's first rows, or the `given` one where it has none. None if all are empty."""
    filled = {index: cells for index, row in enumerate(rows) if (cells := trimmed(row))}
    if not filled:
        return None
    known = known | {key(name) for name in given}
    scores = {index: _score(cells, known) for index, cells in filled.items()}
    if given:
        scores = {index: 0 if score and _recurs(filled, index) else score for index, score in scores.items()}
    widths = {index: len(cells) for index, cells in filled.items()}
    uncommented = [index for index, cells in filled.items() if not is_comment(cells[0])] or list(filled)
    usual = median_low(widths[index] for index in uncommented[len(uncommented) // 2 :])
    # A comment may name the columns too, and loses to a plain row that names as many.
    index = max(filled, key=lambda index: (scores[index], index in uncommented, -index))
    if scores[index] < 2:
        wide = [index for index in uncommented if widths[index] >= usual]
        index = wide[0]
        if given and not scores[index] and (len(given) >= usual or any(map(_VALUE.fullmatch, filled[index]))):
            return Header(distinct_headers([*given, *[""] * (usual - len(given))]), index, len(given))
        if usual == 1 or any(map(_VALUE.fullmatch, filled[index])):
            index = next((later for later in wide[:5] if scores[later]), index)
    names = filled[index]
    if is_comment(names[0]):
        names[0] = names[0].lstrip("#/ ")
    # Cells to the right of the last name are a column without a name if most rows have them.
    return Header(distinct_headers(names + [""] * (usual - len(names))), index + 1, scores[index])


def _score(cells: list[str], known: frozenset[str]) -> int:
    """How many fields a row names. Beside a number, `complete` or `start` is more likely a value."""
    if any(map(_VALUE.fullmatch, cells)):
        return 0
    return len({key(cell) for cell in cells} & known)


def _recurs(rows: Mapping[int, list[str]], index: int) -> bool:
    """Whether a row shares a cell with a different row as wide, which a header does not."""
    own = [key(cell) for cell in rows[index]]
    others = ([key(cell) for cell in row] for row in rows.values() if len(row) == len(own) > 1)
    return any(
        other != own and any(a and a == b for a, b in zip(own, other, strict=True)) for other in others
    )


def trimmed(row: Sequence[str]) -> list[str]:
    cells = [cell.strip().strip("\ufeff\x1a\0") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_comment(line: str) -> bool:
    """A remark, or the code fence around a table that was copied from a chat."""
    return line.lstrip().startswith(("#", "//", "```")) and line != "#"
