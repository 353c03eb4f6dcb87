"""Numbers and durations as people write them. A cell that is neither becomes null."""

import re
from collections.abc import Callable

import polars as pl

from playwise.sources.bad_rows import shown
from playwise.sources.diagnostics import OpenQuestion
from playwise.sources.options import DecimalMark
from playwise.sources.tables.fields import words

_SPACES = "[ '\u2019]"
_POINT = r"^[-+]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_COMMA = r"^[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)([eE][-+]?\d+)?$"
_CLOCK = r"^(?:(?<d>\d+) days?,? )?(?:(?<h>\d+):)?(?<m>\d+):(?<s>[0-5]\d(?:[.,]\d+)?)$"
_DURATION_WORDS = {"duration", "time", "length", "elapsed", "playtime", "took"}
_UNITS = {
    "w|wks?|weeks?": 604_800,
    "d|days?": 86_400,
    "h|hrs?|hours?": 3_600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms": 0.001,
}
_CHOICES = {
    "input.decimal": ("Name the decimal mark", "point", "comma"),
    "input.date_order": ("Say which comes first", "dmy", "mdy"),
}


class AmbiguousCell(Exception):
    """A cell has two readings, and nothing in its file says which is meant."""

    def __init__(self, index: int, readings: str, setting: str) -> None:
        super().__init__(index, readings, setting)
        self.index, self.readings, self.setting = index, readings, setting

    def question(self, cells: pl.Series, place: Callable[[int], str]) -> OpenQuestion:
        """The error for the user. `place` gives the file and the line of the cell with an index."""
        advice, first, second = _CHOICES[self.setting]
        return OpenQuestion(
            f"{place(self.index)}: {cells.name} {shown(cells[self.index])} could be {self.readings}, "
            "and no other row tells which.",
            f"{advice} with --set {self.setting}={first} or --set {self.setting}={second}.",
            self.setting,
            first,
        )


def parse_numbers(
    text: pl.Series, mark: DecimalMark | None, *, plain_is_safe: bool, typed: bool = False
) -> pl.Series:
    """Read stripped text. `mark` settles 1,234 where the column's other cells do not.

    `plain_is_safe` says that 1.234 can be taken at face value unless the column has decimal commas.
    `typed` says that it may also be a workbook's or JSON's own number, beside which text proves nothing.
    """
    # Each spelling is worked out once.
    spellings = text.drop_nulls().unique(maintain_order=True)
    written = spellings.str.normalize("NFKC")
    if unit := re.search(r"[(_ ](m?s|secs?|seconds|min|h|k?m|kg)\)?$", text.name, re.IGNORECASE):
        written = written.str.replace(f"(?i) ?{unit[1]}$", "")
    readings = both_readings(written)
    point, comma = readings["point"], readings["comma"]
    is_ambiguous = (point != comma).fill_null(False)
    if len(marks := required_marks(readings)) == 1:
        if typed and "comma" in marks and written.filter(is_ambiguous).str.contains(".", literal=True).any():
            plain_is_safe = False
        else:
            (mark,) = marks
    if mark is None and is_ambiguous.any():
        at = is_ambiguous.arg_true()[0]
        if not plain_is_safe or written.filter(is_ambiguous).str.contains(",", literal=True).any():
            index = (text == spellings[at]).arg_true()[0]
            raise AmbiguousCell(index, f"{point[at]:g} or {comma[at]:g}", "input.decimal")
    numbers = comma.fill_null(point) if mark == "comma" else point.fill_null(comma)
    if numbers.has_nulls():
        numbers = numbers.fill_null(written.cast(pl.Float64, strict=False)).fill_null(_clock_seconds(written))
    # Under another header, 5m could be metres or millions.
    is_seconds = _DURATION_WORDS.intersection(words(text.name)) and (not unit or unit[1][0] in "sS")
    if is_seconds and numbers.has_nulls():
        numbers = numbers.fill_null(parse_durations(spellings))
    return text.replace_strict(spellings, numbers, default=None, return_dtype=pl.Float64)


def parse_durations(text: pl.Series) -> pl.Series:
    """Seconds from `1d`, `12 hours`, `1h 30m` or `PT1M23S`."""
    groups = "".join(rf"(?:(\d+(?:[.,]\d+)?)\s*(?:{unit})\s*)?" for unit in _UNITS)
    text = text.str.replace(r"^P(\d+D)?(?:T|$)", "$1")
    parts = text.str.extract_groups(f"(?i)^{groups}$").struct.unnest()
    seconds = [_number(pl.nth(at)) * size for at, size in enumerate(_UNITS.values())]
    has_any = pl.any_horizontal(pl.all().is_not_null())
    return parts.select(pl.when(has_any).then(pl.sum_horizontal(seconds))).to_series()


def both_readings(text: pl.Series) -> pl.DataFrame:
    """Each cell read with a decimal point and with a decimal comma; null where it cannot be."""
    cell = pl.col("cell")
    bare = (
        cell.str.replace("[\u2212\u2013]", "-")
        .str.replace(r"^\((.+)\)$|^(.*\d)-$", "-$1$2")
        .str.replace(r"^([-+]?)[$€£¥]\s*|\s*[%$€£¥]$", "$1")
        .str.replace_all(rf"{_SPACES}(\d{{3}})", "$1")
    )
    scale = pl.when(cell.str.ends_with("%")).then(pl.lit("e-2")).otherwise(pl.lit(""))
    # Scaled in the text, so that 26.7% is the very float that 0.267 is.
    frame = text.to_frame("cell").select(cell=bare + scale)
    without_dots = cell.str.replace_all(".", "", literal=True)
    return frame.select(
        point=pl.when(cell.str.contains(_POINT)).then(_number(cell.str.replace_all(",", "", literal=True))),
        comma=pl.when(cell.str.contains(_COMMA)).then(_number(without_dots)),
    )


def required_marks(readings: pl.DataFrame) -> set[DecimalMark]:
    """The decimal marks that some cells cannot be read without. `readings` is from `both_readings`."""
    point, comma = readings["point"].is_not_null(), readings["comma"].is_not_null()
    alone: dict[DecimalMark, pl.Series] = {"point": point & ~comma, "comma": comma & ~point}
    return {mark for mark, cells in alone.items() if cells.any()}


def _clock_seconds(text: pl.Series) -> pl.Series:
    days, hours, minutes, seconds = (_number(pl.col(part)) for part in "dhms")
    total = days.fill_null(0) * 86_400 + hours.fill_null(0) * 3_600 + minutes * 60 + seconds
    return text.str.extract_groups(_CLOCK).struct.unnest().select(total).to_series()


def _number(text: pl.Expr) -> pl.Expr:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
