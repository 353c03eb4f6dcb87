"""Purchases, segments and counted events in each vendor's export."""

import json

import pytest

import playwise
from playwise import PlaywiseError
from tests.telemetry import exports
from tests.telemetry.exports import at

DAY = 86_400


def business(seconds, cents, currency="USD"):
    event = exports.gameanalytics(at(seconds, "login"))
    event["data"] |= {"category": "business", "event_id": "gems:small", "amount": cents, "currency": currency}
    return event


def spent(amount, currency):
    return {"productsSpent": {"realCurrency": {"realCurrencyAmount": amount, "realCurrencyType": currency}}}


PURCHASES = {
    "gameanalytics": ([business(5, 499), business(5, 99, "EUR")], [(4.99, "USD"), (0.99, "EUR")]),
    "ga4": (
        [
            exports.ga4(at(5, "in_app_purchase", value=4_490_000, currency="EUR"))
            | {"event_value_in_usd": 4.99},
            exports.ga4(at(6, "in_app_purchase", value=990_000, currency="EUR")),
            exports.ga4(at(7, "purchase", value=12_000, currency="KRW")),
            exports.ga4(at(8, "app_store_refund")) | {"event_value_in_usd": 4.99},
        ],
        [(4.99, "USD"), (0.99, "EUR"), (12_000, "KRW"), (-4.99, "USD")],
    ),
    "unity": (
        [
            exports.unity(at(5, "transaction", convertedProductAmount=499, **spent(449, "EUR"))),
            exports.unity(at(6, "transaction", **spent(120, "JPY"))),
            exports.unity(at(7, "transaction", convertedProductAmount=9999, revenueValidated=2)),
            exports.unity(at(8, "transaction", productsSpent={"virtualCurrencies": []})),
        ],
        [(4.99, "USD"), (120, "JPY")],
    ),
    "playfab": ([exports.playfab(at(5, "player_realmoney_purchase", OrderTotal=499))], [(4.99, "USD")]),
}


def export(vendor, *more):
    played = [getattr(exports, vendor)(each) for each in (at(0, "start", "cave"), at(1, "complete", "cave"))]
    return "".join(json.dumps(event) + "\n" for event in (*played, *more))


@pytest.mark.parametrize("vendor", PURCHASES)
def test_purchases_count_once_however_often_they_are_delivered_or_imported(read, file, tmp_path, vendor):
    events, expected = PURCHASES[vendor]
    plays = read(text := export(vendor, *events, events[0]))
    assert plays.frame.filter(type="purchase").select("revenue", "currency").rows() == expected
    assert (plays.events["purchase"], plays.skipped) == (len(expected), {"repeated event": 1})
    counts = [playwise.import_data(file(text, "again"), db=tmp_path / "game.db")["events"] for _ in range(2)]
    assert [each["accepted"] for each in counts] == [plays.frame.height, 0]


def test_a_games_own_purchase_event(read):
    text = export("unity", exports.unity(at(5, "bought", paid=2.5, currency="GBP")))
    plays = read(text, columns={"revenue": "paid"}, telemetry__purchase_events="bought")
    assert plays.frame.filter(type="purchase").select("revenue", "currency").rows() == [(2.5, "GBP")]


def test_an_amount_that_is_no_number_is_a_bad_event(read):
    with pytest.raises(PlaywiseError, match=r"row 3.*amount is not a number"):
        read(export("gameanalytics", business(5, "lots")))


@pytest.mark.parametrize(
    ("vendor", "column", "value"),
    [
        ("gameanalytics", "build", "1.10"),
        ("ga4", "operating_system", "Android"),
        ("unity", "skin", "red"),
        ("playfab", "skin", "red"),
    ],
)
def test_any_event_can_be_counted_and_give_a_segment(file, vendor, column, value):
    events = [
        at(-5, "login", skin="red"),
        *(at(n, "ad", seconds_shown=n) for n in (10, 11, 12, 13)),
        at(2 * DAY, "login"),
    ]
    name = "design:ad" if vendor == "gameanalytics" else "ad"
    metrics = {"ads": {"event": name}, "watched": {"event": name, "sum": "seconds_shown"}}
    text = export(vendor, *map(getattr(exports, vendor), events))
    result = playwise.report(
        file(text, "events"), by=column, settings={"report.days": 1, "report.metrics": metrics}
    )
    [segment] = result.segments
    assert (segment.value, *(segment.arms[0].metrics[each].value for each in metrics)) == (value, 4, 46)
