"""Play logs whose rows count a player's attempts at a quest, spread out to a row for each."""

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.events import OUTCOMES
from playwise.core.notes import warn
from playwise.sources.diagnostics import OpenQuestion
from playwise.sources.io import limits
from playwise.sources.parse.cells import as_text
from playwise.sources.tables.column_mapping import sample_of
from playwise.sources.tables.fields import is_label, key, map_argument
from playwise.sources.tables.play_fields import COUNT_FIELDS
from playwise.sources.tables.reader import Part

COUNTS = tuple(field.name for field in COUNT_FIELDS)

_HAS_ENDS = pl.col("successes").is_not_null() | pl.col("failures").is_not_null()
_ATTEMPTS = pl.coalesce("attempts", pl.when(_HAS_ENDS).then(pl.sum_horizontal("successes", "failures")))
_SUCCESSES = pl.coalesce("successes", pl.col("attempts") - pl.col("failures"), 0)


def has_counts(mapping: dict[str, str]) -> bool:
    return not mapping.keys().isdisjoint(COUNTS)


def check_counts(part: Part) -> None:
    attempts, successes = part.frame.select(attempts=_ATTEMPTS, successes=_SUCCESSES)
    possible = (attempts % 1 == 0) & (successes % 1 == 0) & (successes >= 0) & (successes <= attempts)
    part.bad_rows.mark(
        ~possible.fill_null(False),
        "impossible counts",
        lambda at: (
            f"{successes[at]:g} successes in {attempts[at] or 0:g} attempts cannot be",
            "Give whole numbers, with no more successes than attempts",
        ),
    )
    part.bad_rows.mark(
        attempts > limits.ATTEMPTS_IN_A_ROW,
        "too many attempts",
        lambda at: (
            f"{attempts[at]:,.0f} attempts of one player at one quest are over the limit of "
            f"{limits.ATTEMPTS_IN_A_ROW:,}",
            "Check the column; with --map attempts= --map successes=, each row is one attempt",
        ),
    )


def one_row_per_attempt(frame: pl.DataFrame) -> pl.DataFrame:
    """Their order is not known; failures come first, as they mostly do."""
    frame = frame.with_columns(attempts=_ATTEMPTS, successes=_SUCCESSES)
    count = pl.col("attempts").fill_null(1)
    total, most = frame.select(count.sum()).item(), limits.counted_attempts()
    if not 0 < total <= most:
        reason = ", which is what fits in memory here" if total > most < limits.COUNTED_ATTEMPTS else ""
        raise PlaywiseError(
            f"The play log's counts add up to {total:,.0f} attempts, not 1 to {most:,}{reason}.",
            "Give fewer players, or pass --map attempts= to read each row as one attempt.",
        )
    spread = frame.filter(count > 0).with_columns(nth=pl.int_ranges(count.cast(pl.Int64))).explode("nth")
    failed = pl.col("nth") < pl.col("attempts") - pl.col("successes")
    outcome = pl.Enum(OUTCOMES)
    counted = pl.when(failed).then(pl.lit("fail", outcome)).when(~failed).then(pl.lit("complete", outcome))
    return spread.with_columns(
        outcome=counted.fill_null(pl.col("outcome")),
        revenue=pl.when(pl.col("nth") == 0).then("revenue"),
        # Event ids stay unique.
        event_id=pl.when(pl.col("nth") > 0).then(pl.format("{}#{}", "event_id", "nth")).otherwise("event_id"),
    ).drop("nth")


def ask_about_lone_count(part: Part) -> None:
    """Without its partner a count would be an aspect, and every row one completion."""
    free = [column for column in part.sheet.columns if column not in part.mapping.values()]
    lone = {each.name: column for each in COUNT_FIELDS for column in free if key(column) in each.strong_keys}
    if len(lone) != 1:
        return
    [(name, column)] = lone.items()
    sample = sample_of(part.sheet)
    numbers = {each.name: as_text(each).cast(pl.Float64, strict=False) for each in sample}
    own, partner = numbers.pop(column), "successes" if name == "attempts" else "attempts"
    for other, values in numbers.items():
        if other in part.mapping.values() or is_label(other) or not values.count():
            continue
        fewer, more = (values, own) if name == "attempts" else (own, values)
        if ((values % 1 == 0) & (fewer >= 0) & (fewer <= more)).all() and (fewer == more).any():
            raise OpenQuestion(
                f'{part.sheet.name}: the log has no outcome. If "{column}" counts {name}, '
                f'"{other}" may count {partner}.',
                f"Say so with --map {map_argument(partner, other)}, or pass --map {partner}= to take "
                "each row for one completion.",
                partner,
                other,
            )
    warn(
        f'The log has no outcome, so each row is one completion, whatever "{column}" counts. '
        f"If another column counts {partner}, name it with --map {partner}=COLUMN."
    )
