"""Times as programs and people write them. A cell that is none becomes null."""

import re
from datetime import timedelta
from zoneinfo import available_timezones

import polars as pl

from playwise.sources.io.sheet import evaluated
from playwise.sources.options import InputSettings
from playwise.sources.parse.numbers import AmbiguousCell

TIME = pl.Datetime("us", "UTC")

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[-+]\d\d(?::?\d\d)?)?")
_UTC_SUFFIXES = ("", "Z", " UTC")
_POSSIBLE_MICROSECONDS = (-30_610_224_000 * 10**6, 253_402_300_800 * 10**6 - 1)  # The years 1000 to 9999.
# How the months begin in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    "jan|jän|ene|gen", "feb|fév|fev", "mar|mär|mrz|maa|mrt", "apr|avr|abr", "may|mai|mag|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|aoû|aou|ago", "sep|set", "oct|okt|ott|out", "nov", "dec|dez|déc|dic",
)  # fmt: skip
# Abbreviations that mean several zones, such as IST and CST, are left out.
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
    "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
}  # fmt: skip
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?<a>\d{1,4}|[a-zà-ü]{3,10})(?:st|nd|rd|th)?(?<gap>[-/. ]) ?"
    r"(?<b>\d{1,2}|[a-zà-ü]{3,10})(?:st|nd|rd|th)?"
    r"[-/., ] ?(?<c>\d{1,4})\.?"
    r"(?:(?:t|_|,? (?:at |- )?)(?<hour>\d{1,2})(?:[:.h](?<minute>\d\d))?"
    r"(?:[:.](?<second>\d\d)(?:[.,](?<fraction>\d+))?)? ?(?:(?<half>[ap])\.? ?m\.?)?)?"
    r" ?(?<zone>[a-z]{1,4})? ?(?:(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?"
    r"(?: ?(?:\[.*\]|\(.*\)|[a-z]{3,4}))?)?$"
)
_NAMED_ZONE = r" \[?([A-Z][a-z]+/[A-Za-z_/-]+)\]?$"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_SPREADSHEET_DAYS = (20_000, 80_000)
_SPREADSHEET_1970 = 25_569
_FIRST_REAL_EPOCH = 1e8
_TICKS, _TICKS_1970 = (6.3e17, 6.5e17), 621_355_968 * 10**9
""".NET's clock from 1997 to 2060. As nanoseconds these would be a few months around 1990."""


def plain_times(sample: pl.Series, cell: pl.Expr, *, strict: bool) -> pl.Expr | None:
    """A quick reading of cells that are spelled like the first of `sample`: whole numbers or ISO times."""
    first = sample.drop_nulls().head(1)
    if first.is_empty():
        return None
    if first[0].isdigit():
        return cell.cast(pl.Int64, strict=strict)
    iso = _ISO.fullmatch(first[0])
    if iso is None:
        return None
    gap, fraction, zone = iso.groups("")
    # Polars reads fixed widths and a literal zone several times faster.
    fraction = {0: "", 4: "%.3f", 7: "%.6f"}.get(len(fraction), "%.f")
    form = f"%Y-%m-%d{gap}%H:%M:%S{fraction}{zone if zone in _UTC_SUFFIXES else '%#z'}"
    times = cell.str.to_datetime(form, time_unit="us", strict=strict, cache=False)
    return times.cast(TIME) if zone else times


def parse_times(text: pl.Series, settings: InputSettings) -> pl.Series:
    """Read stripped text: all of it in the first cell's format, then what is left in every other."""
    plain = plain_times(text, pl.first(), strict=False)
    blank = text.clear(len(text)).cast(TIME)
    times = blank if plain is None else from_typed(evaluated(text, plain), settings)
    for parse in (_from_digits, _from_writing):
        if times.null_count() == text.null_count():
            break
        left = (times.is_null() & text.is_not_null()).arg_true()
        try:
            times = times.scatter(left, parse(text.gather(left), settings))
        except AmbiguousCell as ambiguous:
            raise AmbiguousCell(left[ambiguous.index], ambiguous.readings, ambiguous.setting) from None
    return times.alias(text.name)


def from_typed(cells: pl.Series, settings: InputSettings) -> pl.Series:
    """Numbers, dates or datetimes as times."""
    if cells.dtype.is_numeric():
        return _from_numbers(cells, settings)
    times = _in_utc(cells, settings.timezone)
    # Polars takes the 03 of 03-04-25 for a year, and Python cannot hold a year past 9999.
    possible = pl.first().to_physical().is_between(*_POSSIBLE_MICROSECONDS)
    if evaluated(times, possible.all()).item():
        return times
    return evaluated(times, pl.when(possible).then(pl.first()))


def _in_utc(times: pl.Series, zone: str) -> pl.Series:
    """Dates or datetimes as UTC; `zone` is that of those which have none."""
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        return times.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
    times = times.cast(pl.Datetime("us"))
    if zone == "UTC":
        return times.cast(TIME)
    local = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    utc = local.dt.convert_time_zone("UTC")
    if utc.null_count() == times.null_count():
        return utc
    # In the hour that summer time skips, a clock has yet to be put forward, and has the day before's offset.
    day = timedelta(days=1)
    before = (times - day).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return utc.fill_null(before.dt.convert_time_zone("UTC") + day)


def _from_numbers(numbers: pl.Series, settings: InputSettings) -> pl.Series:
    """Epochs in seconds to nanoseconds, a spreadsheet's count of days, or digits such as 20250403."""
    span = numbers.cast(pl.Float64).fill_nan(None)
    low, high = span.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    if low is None:
        return span.cast(pl.Int64).cast(TIME)
    # Dates from 1970 to 2099 written as 8, 12 or 14 digits.
    if any(19.7 * size < low <= high < 21 * size for size in (1e6, 1e10, 1e12)):
        return _from_writing(numbers.cast(pl.Int64).cast(pl.String), settings)
    middle = span.median() if low < _FIRST_REAL_EPOCH else low
    assert isinstance(middle, float)
    number, size = pl.first(), pl.first().cast(pl.Float64)
    if _SPREADSHEET_DAYS[0] < middle < _SPREADSHEET_DAYS[1] and (span > 1000).all() and high < 3e6:
        # A day's fraction is good to about a microsecond, so 12:00:01 may come as 12:00:00.999999.
        local = ((size - _SPREADSHEET_1970) * 86_400_000).round().cast(pl.Int64, strict=False) * 1000
        return _in_utc(evaluated(numbers, local.cast(pl.Datetime("us"))), settings.timezone)

    def scaled(by: int) -> pl.Expr:
        if numbers.dtype.is_integer():
            return number.cast(pl.Int64, strict=False) * by
        return (size * by).round().cast(pl.Int64, strict=False)

    # Among real epochs, 0 and -1 stand for something else; a column of small numbers only gives an order.
    floor = _FIRST_REAL_EPOCH if middle >= _FIRST_REAL_EPOCH else 0
    micros = (
        scaled(10**6)
        if floor <= low and high < 1e11
        else pl.when(size.is_between(floor, 1e11, "left"))
        .then(scaled(10**6))
        .when(size.is_between(1e11, 1e14, "left"))
        .then(scaled(1000))
        .when(size.is_between(1e14, 1e17, "left"))
        .then(scaled(1))
        .when(size.is_between(*_TICKS))
        .then((scaled(1) - _TICKS_1970) // 10)
        .when(size >= 1e17)
        .then(scaled(1) // 1000)
    )
    return numbers.to_frame().select(micros.cast(TIME)).to_series()


def _from_digits(text: pl.Series, settings: InputSettings) -> pl.Series:
    text = text.str.replace(r"^/Date\((\d+)([-+]\d{4})?\)/$", "$1")
    digits = text.str.replace_all(r"^(\d{1,3})[,. ](\d{3})[,. ](\d{3})[,. ](\d{3})", "$1$2$3$4")
    whole = digits.cast(pl.Int64, strict=False)
    numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    # A spreadsheet shows 1.30201E+09 for an epoch, and has lost the rest by saving it so.
    numbers = numbers.set(digits.str.contains(r"^\d([.,]\d{1,6})?[eE]"), None)
    return _from_numbers(whole if whole.null_count() == numbers.null_count() else numbers, settings)


def _from_writing(text: pl.Series, settings: InputSettings) -> pl.Series:
    """Rewrite rare forms as usual ones, then split by `_WRITTEN`, whose a, b and c are a date's parts."""
    named = text.str.extract(_NAMED_ZONE)
    plain = (
        text.str.replace(_NAMED_ZONE, "")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(\d\d?) de (\w+) de ", "$1 $2 ")
        .str.replace(r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일] ?(\d)?", "$1-$2-$3 $4")
        .str.replace(_COMPACT + r"(\d\d)(\d\d)$", "$1-$2-$3 $4:$5")
        .str.replace(_COMPACT + r"[t ]?(\d\d):?(\d\d):?(\d\d)", "$1-$2-$3 $4:$5:$6")
        .str.replace(_COMPACT + "$", "$1-$2-$3")
        .str.replace(r"^([a-z]{3} [a-z]{3} \d\d?) (\d\d:.*) (\d{4})$", "$1 $3 $2")
    )
    parts = _with_centuries(plain.str.extract_groups(_WRITTEN).struct.unnest(), settings)
    a, b, c = _whole("a"), _whole("b"), _whole("c")
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    month_first = _month("a").is_not_null() | (b.is_not_null() & _month_first(parts, settings))
    year = pl.when(year_first).then(a).when(c >= 1000).then(c).when(pl.col("c").str.len_bytes() == 2)
    month_a, month_b = pl.coalesce(a, _month("a")), pl.coalesce(b, _month("b"))
    hour, half = _whole("hour").fill_null(0), pl.col("half")
    afternoon = pl.when(half == "p").then(12).otherwise(0)
    fields = [
        year.then(c + pl.when(c < 70).then(2000).otherwise(1900)),
        pl.when(month_first & ~year_first).then(month_a).otherwise(month_b),
        pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
        pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + afternoon),
        _whole("minute").fill_null(0),
        _whole("second").fill_null(0),
    ]
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    clock = pl.concat_str(fields, separator=" ").str.to_datetime(
        "%Y %m %d %H %M %S", time_unit="us", strict=False
    )
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    stated = sign * (_whole("zone_hour") * 60 + _whole("zone_minute").fill_null(0))
    read = parts.select(
        clock=clock + pl.duration(microseconds=fraction),
        offset=pl.coalesce(stated, pl.col("zone").replace_strict(_ZONE_HOURS, default=None) * 60),
        zoned=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
    )
    shifted = read.select(pl.col("clock") - pl.duration(minutes="offset")).to_series().cast(TIME)
    local = _in_utc(read["clock"].set(named.is_not_null(), None), settings.timezone)
    for zone in set(named.drop_nulls().unique()) & available_timezones() if named.count() else ():
        local = _in_utc(read["clock"], zone).zip_with(named.eq_missing(zone), local)
    return shifted.zip_with(read["zoned"], local)


def _with_centuries(parts: pl.DataFrame, settings: InputSettings) -> pl.DataFrame:
    """Take 25-03-14, 25-03-15 and 25-03-16 to start with the year, since a log has more days than years."""
    a, c = pl.col("a"), pl.col("c")
    short = (a.str.len_bytes() == 2) & (c.str.len_bytes() == 2) & (_whole("a") > 12) & (_whole("c") <= 31)
    year_first = short.all() & (a.drop_nulls().n_unique() * 2 <= c.drop_nulls().n_unique())
    if settings.date_order is None and parts.select(year_first).item():
        return parts.with_columns(a="20" + a)
    return parts


def _month_first(parts: pl.DataFrame, settings: InputSettings) -> pl.Expr:
    """Whether dates such as 03/04/2025 start with the month, going by the column's other dates."""
    if settings.date_order:
        return pl.lit(settings.date_order == "mdy")
    a, b = _whole("a"), _whole("b")
    open_order = (pl.col("a").str.len_bytes() <= 2) & (a != b)
    day_first, month_first, ambiguous = parts.select(
        day_first=(open_order & (a > 12) & (b <= 12)).sum(),
        month_first=(open_order & (b > 12) & (a <= 12)).sum(),
        # Nobody writes the month first with dots.
        ambiguous=(open_order & (a <= 12) & (b <= 12) & (pl.col("gap") != ".")).arg_true().first(),
    ).row(0)
    if ambiguous is not None and day_first == month_first:
        first, second = int(parts["a"][ambiguous]), int(parts["b"][ambiguous])
        readings = f"day {first} of month {second} or day {second} of month {first}"
        raise AmbiguousCell(ambiguous, readings, "input.date_order")
    return pl.lit(month_first > day_first)


def _whole(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _month(part: str) -> pl.Expr:
    numbers = {start: number for number, starts in enumerate(_MONTHS, 1) for start in starts.split("|")}
    start = pl.col(part).str.extract(f"^({'|'.join(numbers)})")
    return start.replace_strict(numbers, default=None, return_dtype=pl.Int64)
