"""The money in each vendor's purchase events.

A function takes the event's name as a key, and a look-up of its columns and parameters. It gives the
amount in whole units and the currency, or None where the event is not about real money.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from playwise.sources.tables.fields import key

Money: TypeAlias = tuple[float | None, str | None]
Lookup: TypeAlias = Callable[[str], Any]

# ISO 4217's currencies that do not have two decimals.
_DECIMALS = dict.fromkeys(("CLP", "ISK", "JPY", "KRW", "PYG", "UGX", "VND", "XAF", "XOF"), 0)
_DECIMALS |= dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3)
_CENT_IN_MICROS = 10_000


def lookup_in(*records: Mapping[str, Any]) -> Lookup:
    """By a name in any spelling, with dots into nested objects. The first record that has it wins."""
    found: dict[str, Any] = {}

    def add(record: Mapping[str, Any], prefix: str) -> None:
        for name, value in record.items():
            if isinstance(value, dict):
                add(value, f"{prefix}{name}.")
            elif value is not None and value != "":
                found.setdefault(key(prefix + name), value)

    for record in records:
        add(record, "")
    return lambda name: found.get(key(name))


def number(value: Any, scale: float = 1) -> float | None:
    """Raises ValueError or TypeError for what is no finite number."""
    if value is None:
        return None
    if isinstance(value, bool) or not math.isfinite(float(value)):
        raise ValueError(value)
    return float(value) / scale


def usual(event: str, get: Lookup) -> Money | None:
    """For a game's own event."""
    amounts = (get(name) for name in ("revenue", "value", "price", "amount"))
    return number(next((each for each in amounts if each is not None), None)), get("currency")


def gameanalytics(event: str, get: Lookup) -> Money | None:
    """A business event's amount is in cents."""
    if event == "business":
        return number(get("data.amount"), 100), get("data.currency")
    return usual(event, lambda name: get(name) or get(f"data.{name}"))


def google(event: str, get: Lookup) -> Money | None:
    if (dollars := number(get("event_value_in_usd"))) is not None:
        return dollars, "USD"
    amount, currency = usual(event, get) or (None, None)
    # Firebase writes the stores' own events in millionths.
    if event in ("inapppurchase", "appstorerefund") and amount and abs(amount) >= _CENT_IN_MICROS:
        amount /= 1e6
    return amount, currency


def unity(event: str, get: Lookup) -> Money | None:
    """A transaction may be in gems, or have a receipt that failed its check."""
    if event != "transaction":
        return usual(event, get)
    if (number(get("revenueValidated")) or 0) > 1:
        return None
    if cents := number(get("convertedProductAmount")):
        return cents / 100, "USD"
    for prefix in ("productsSpent.realCurrency.", ""):
        currency = get(f"{prefix}realCurrencyType")
        if amount := number(
            get(f"{prefix}realCurrencyAmount"), 10 ** _DECIMALS.get(str(currency).upper(), 2)
        ):
            return amount, currency
    return None


def playfab(event: str, get: Lookup) -> Money | None:
    """`OrderTotal` is in cents of the system currency."""
    if event == "playerrealmoneypurchase":
        return number(get("OrderTotal"), 100), "USD"
    return usual(event, get)
