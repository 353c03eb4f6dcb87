"""The rows below a header that are no data: gaps, comments, the header again, units, totals and footnotes."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.notes import warn
from playwise.sources.bad_rows import describe_counts, shown
from playwise.sources.io.header_detection import trimmed
from playwise.sources.io.sheet import Sheet, evaluated
from playwise.sources.tables.fields import is_label, key, words

log = logging.getLogger(__name__)

_EDGE = 8
"""How many rows of totals, footnotes or titles may stand together."""
_MANY = 10_000
_PLACE = "\0place"
_TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "gesamtergebnis", "totalgeneral"}
_SUMMARIES = _TOTALS | {"average", "avg", "mean", "median", "min", "max", "count"}
_AMOUNT = re.compile(r"[-+(]?[$€£¥]?\s*\d[\d.,:/\sTZ+%$€£¥)-]*|#DIV/0!|-")
_RULE = re.compile(r"[-=+:| ]*[-=]{3}[-=+:| ]*")
_UNIT = re.compile(
    r"(?i)[(\[].{1,12}[)\]]|[-%#$€£¥]|m?s|secs?|seconds|min|minutes|h|k?m|kg|hp|xp|pts|utc|usd"
)
_EMPTY, _COMMENT, _HEADER = "empty rows", "comments", "repeated headers"

_Rows = Mapping[int, list[str]]


def find_non_data_rows(sheet: Sheet, cells: pl.DataFrame) -> pl.Series | None:
    """Which rows are only layout, if any. `cells` holds the columns that were asked for."""
    columns = sheet.columns
    cells = cells.select(name for name in cells.columns if name in columns)
    if cells.is_empty():
        return None
    candidates = _candidates(cells, columns)
    if not candidates.any():
        return None
    # A row is empty only if the columns that were not asked for are empty too.
    whole = cells.lazy() if cells.width == len(columns) else sheet.cells
    found = whole.select(pl.col(columns).cast(pl.String)).filter(candidates).collect()
    # A spreadsheet may save a million empty rows, which must not be looked at one by one.
    found = found.with_columns(candidates.arg_true().alias(_PLACE))
    blank = found.select(pl.concat_str(pl.exclude(_PLACE), ignore_nulls=True) == "").to_series()
    gaps = found[_PLACE].filter(blank)
    rows = {at: trimmed([cell or "" for cell in row]) for *row, at in found.filter(~blank).iter_rows()}
    certain = dict(_certain(sheet, rows)) | dict.fromkeys(gaps.to_list(), _EMPTY)
    if counts := Counter(kind for kind in certain.values() if kind != _EMPTY):
        log.info("%s: left out %s.", sheet.name, describe_counts(counts))
    # These are guesses, so the user is warned of them.
    guessed = dict(_guessed(rows, certain, cells.height, columns))
    for kind, count in Counter(guessed.values()).items():
        first = min(at for at in guessed if guessed[at] == kind)
        more = f" with {count - 1:,} more like it" if count > 1 else ""
        row = shown(" ".join(rows[first]))
        warn(f"{sheet.place(first)}: {row} is taken for {kind}, and is left out{more}.", names_file=True)
    non_data = sorted({*certain, *guessed})
    return pl.repeat(False, cells.height, eager=True).scatter(non_data, True) if non_data else None


def _candidates(cells: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Which rows might be no data. Nearly all rows are data, so this looks at as little as it can."""
    key_column, text = cells.to_series(), pl.first().cast(pl.String)
    leftmost = cells[columns[0]] if columns[0] in cells.columns else key_column
    candidates = key_column.is_null()
    if key_column.dtype in (pl.String, pl.Categorical):
        names = "|".join(r"[\W_]*".join(words(name[:50])) for name in {key_column.name, *columns[:20]})
        odd = rf'^[\s"\x{{feff}}\x1a\x00]*(?:$|#|//|```|[-=+:| ]*[-=]{{3}}|(?i:{names})[\s"?)]*$)'
        candidates = evaluated(key_column, text.str.contains(odd).fill_null(True))
        # Where ids start with #, only a row that has nothing else can be a comment.
        if candidates.sum() > _MANY:
            candidates &= _lone(cells) | ~evaluated(key_column, text.str.contains(r"^#\w").fill_null(False))
    if leftmost.name != key_column.name and leftmost.dtype == pl.String:
        candidates |= evaluated(leftmost, text.str.contains("^(?:# |// )").fill_null(False))
    # Totals, units and notes stand at either end, or above a header that is repeated.
    runs = candidates & ~candidates.shift(fill_value=False)
    ends = pl.Series([*runs.arg_true().head(_MANY), cells.height])
    near = pl.concat([pl.Series([0]), *(ends - back for back in range(1, _EDGE + 1))]).clip(0).unique().sort()
    labels = leftmost.gather(near).cast(pl.String).fill_null("")
    is_label_row = pl.Series([key(label) in _SUMMARIES or bool(_UNIT.fullmatch(label)) for label in labels])
    return candidates.scatter(near.filter(is_label_row | _lone(cells[near])), True)


def _lone(cells: pl.DataFrame) -> pl.Series:
    """Which rows have one filled cell at most, among the first few."""
    filled = (
        (pl.nth(at) != "").fill_null(False) if kind == pl.String else pl.nth(at).is_not_null()
        for at, kind in enumerate(cells.dtypes[:4])
    )
    return cells.select(pl.sum_horizontal(filled) <= 1).to_series()


def _certain(sheet: Sheet, rows: _Rows) -> Iterator[tuple[int, str]]:
    header = [key(name) for name in sheet.columns]
    for at, cells in rows.items():
        filled = [(place, cell) for place, cell in enumerate(cells) if cell]
        if all(_RULE.fullmatch(cell) for _, cell in filled):
            yield at, _EMPTY
        elif cells[0].startswith(("# ", "// ", "```")) and len(cells) < max(len(header), 2):
            yield at, _COMMENT
        elif sum(key(cell) in header for _, cell in filled) * 2 > len(header):
            if all(key(cell) == header[place] for place, cell in filled):
                yield at, _HEADER
            elif len({key(cell) for _, cell in filled}) == len(filled) > 1:
                raise PlaywiseError(
                    f"{sheet.place(at)}: a second header, with other columns or order.",
                    "Save each part as a file of its own, and give them all.",
                )


def _guessed(
    rows: _Rows, certain: Mapping[int, str], height: int, columns: Sequence[str]
) -> Iterator[tuple[int, str]]:
    first = rows.get(0, []) if 0 not in certain and height > 1 else []
    has_gap = len(first) < len(columns) or not {"", "-"}.isdisjoint(first)
    all_units = all(_UNIT.fullmatch(cell) for cell in first if cell)
    if len(first) > 1 and has_gap and all_units and not first[0].isalpha():
        yield 0, "units"
    elif first and key(first[0]) in _TOTALS and _is_summary(first, columns):
        yield 0, "totals"
    for at, row in rows.items():
        # An id may start with # too, so such a comment is alone in a wide row, and is no number.
        if at not in certain and len(row) == 1 < len(columns) - 1 and re.match(r"(#|//)\D", row[0]):
            yield at, "a comment"
    for end in [*(at for at, kind in certain.items() if kind == _HEADER), height]:
        notes, lone = list[int](), list[int]()
        for at in range(end - 1, 0, -1):
            if at in certain:
                if certain[at] == _HEADER:
                    break
                notes, lone = notes + lone, []
            elif at in rows and _is_summary(rows[at], columns):
                notes, lone = notes + lone, []
                yield at, "totals"
            elif len(rows.get(at, ())) == 1 < len(columns) and (end < height or " " in rows[at][0]):
                # A quest may have nothing but its id, so a note is set off by a gap, or by its brackets.
                (notes if rows[at][0].startswith("(") else lone).append(at)
            else:
                break
        if end < height and len(lone) == 1:
            notes += lone
        yield from ((at, "a title or a footnote") for at in notes)


def _is_summary(row: list[str], columns: Sequence[str]) -> bool:
    """A label under the first header, then numbers and gaps. Ids are never summed."""
    rest = dict(zip(columns[1:], row[1:] + [""] * len(columns), strict=False))
    return (
        key(row[0]) in (_TOTALS if all(rest.values()) else _SUMMARIES)
        and (any(rest.values()) or key(row[0]) in _TOTALS)
        and all(_AMOUNT.fullmatch(cell) and not is_label(name) for name, cell in rest.items() if cell)
    )
