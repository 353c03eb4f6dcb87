"""Gives a batch's purchases and refunds their revenue and currency."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from playwise.sources.bad_rows import BadRows
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.event_names import OF_PURCHASES, ROLE, Vocabulary
from playwise.sources.telemetry.purchases import Lookup, Money, lookup_in, number

_RECEIPTS = ("transaction_id", "data.transaction_num", "OrderId")
_SCHEMA = pl.Schema(
    {
        "index": pl.UInt32(),
        "revenue": pl.Float64(),
        "currency": pl.String(),
        "receipt": pl.String(),
        "found": ROLE,
    }
)


def with_money(
    events: pl.DataFrame,
    cells: pl.DataFrame,
    parameters: Sequence[dict[str, Any]],
    vocabulary: Vocabulary,
    filled: set[str],
    bad_rows: BadRows,
) -> pl.DataFrame:
    """An event that turns out not to be about real money becomes plain activity.

    The keys of the sources that the user named are added to `filled`, once an event has them.
    """
    rows: list[tuple[Any, ...]] = []
    unreadable = []
    paying = events.filter(pl.col("role").is_in(["purchase", "refund"])).select("index", "event", "role")
    for (index, event, role), own in zip(
        paying.rows(), cells[paying["index"]].iter_rows(named=True), strict=True
    ):
        get = lookup_in(own, parameters[index])
        named = (vocabulary.named.get(name) for name in OF_PURCHASES)
        filled.update(key(source) for source in named if source and get(source) is not None)
        try:
            money = _money(key(event), get, vocabulary)
        except (ValueError, TypeError, OverflowError):
            unreadable.append(index)
            continue
        if money is None:
            rows.append((index, None, None, None, "other"))
            continue
        amount, currency = money
        if role == "refund":
            amount = -abs(amount or 0)
        # Two purchases in one second differ in their receipt or their amount, and a redelivery in neither.
        receipt = ":".join(str(each) for each in (*map(get, _RECEIPTS), amount) if each is not None)
        rows.append((index, amount, None if currency is None else str(currency), receipt, role))
    problem = ("the purchase's amount is not a number", "Mend it, or name another with --map revenue=NAME")
    bad_rows.mark(pl.Series(unreadable, dtype=pl.UInt32), "unreadable revenue", problem)
    events = events.join(
        pl.DataFrame(rows, _SCHEMA, orient="row"), on="index", how="left", maintain_order="left"
    )
    is_money = pl.col("receipt").is_not_null()
    return events.with_columns(
        role=pl.coalesce("found", "role"),
        serial=pl.when(is_money)
        .then(pl.concat_str("serial", "receipt", ignore_nulls=True))
        .otherwise("serial"),
    ).drop("found", "receipt")


def _money(event: str, get: Lookup, vocabulary: Vocabulary) -> Money | None:
    named = vocabulary.named
    if "revenue" not in named:
        money = vocabulary.vendor.money(event, get)
    else:
        money = number(get(named["revenue"]) if named["revenue"] else None), get("currency")
    if money is None or "currency" not in named:
        return money
    return money[0], get(named["currency"]) if named["currency"] else None
