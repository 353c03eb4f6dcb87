"""Money, offers and declared metrics, worked by hand."""

import polars as pl
import pytest

from playwise import PlaywiseError
from tests.experiments.games import cell, codes, run

COLUMNS = ["player_id", "time", "type", "quest_id", "revenue", "currency", "offer_id", "event", "gold"]
LOG = pl.DataFrame(
    [
        ("a", "2025-03-01 10:00", "activity", None, None, None, "o1", "list", None),
        ("a", "2025-03-01 10:05", "attempt", "cave", None, None, "o1", None, 30),
        ("a", "2025-03-01 11:00", "purchase", None, 10.0, "USD", None, None, None),
        ("a", "2025-03-02 10:00", "purchase", None, 4.0, "usd", None, None, None),
        ("a", "2025-03-03 10:00", "purchase", None, -4.0, None, None, None, None),
        ("a", "2025-03-04 10:00", "purchase", None, 99.0, "USD", None, None, 500),
        ("b", "2025-03-01 10:00", "activity", None, None, None, "o2", "list", None),
        ("b", "2025-03-01 10:01", "activity", None, None, None, None, "App Crash", None),
        ("b", "2025-03-01 10:02", "activity", None, None, None, None, "app_crash", None),
        ("b", "2025-03-03 10:00", "attempt", "reef", None, None, None, None, 10),
        ("young", "2025-03-03 10:00", "purchase", None, 50.0, "USD", None, None, None),
    ],
    COLUMNS,
    orient="row",
)


def values(log, *names, **settings):
    result = run(log, {"days": "1,2"} | settings)
    return [cell(result, name, 0)["value"] for name in names]


def test_money_is_net_of_refunds_within_the_reports_days_and_a_refund_is_no_visit():
    found = values(LOG, "revenue", "revenue_per_active_day", "payers", "d2", "take_up")
    assert found == [10 / 2, 10 / 4, 1 / 2, 1 / 2, 1 / 2]


def test_currencies_are_never_added_without_a_rate():
    log = LOG.with_columns(pl.col("currency").replace("usd", "JPY"))
    assert values(log, "revenue", "payers") == [None, 1 / 2]
    assert "mixed_currencies" in codes(run(log))
    assert values(log, "revenue", exchange_rates={"jpy": 0.01}) == [pytest.approx((10 + 0.04 - 4) / 2)]
    test = log.with_columns(arm="player_id").filter(pl.col("arm") != "young")
    assert [run(test, settings)["status"] for settings in ({"primary_metric": "revenue"}, {})] == [
        "withheld",
        "unknown",
    ]


def test_a_log_without_money_or_offers_has_neither_metric():
    log = LOG.filter(type="attempt").drop("offer_id")
    assert not {"revenue", "payers", "take_up"} & run(log)["arms"][0]["metrics"].keys()
    assert "no_purchases" in codes(run(log, {"primary_metric": "revenue"}))


def test_purchases_in_a_file_of_their_own():
    plays, purchases = LOG.filter(pl.col("type") != "purchase"), LOG.filter(type="purchase")
    parts = [
        plays.select("player_id", "time", "type", "quest_id"),
        purchases.select(user="player_id", date="time", revenue="revenue"),
    ]
    assert (
        values(parts, "revenue") == values([parts[0].select("player_id", "time"), parts[1]], "revenue") == [5]
    )


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"event": "appCrash"}, 2 / 2),
        ({"event": "app_crash", "share": True}, 1 / 2),
        ({"event": "app_crash", "per": "active_day"}, 2 / 4),
        ({"event": "attempt", "days": 1}, 1 / 2),
        ({"sum": "gold"}, 40 / 2),
        ({"sum": "gold", "where": {"quest_id": "reef"}, "per": "attempt"}, 10 / 2),
        ({"sum": "revenue", "days": 1}, 14 / 2),
    ],
)
def test_declared_counts_and_sums(declared, expected):
    assert values(LOG, "mine", metrics={"mine": declared}) == [expected]


def test_a_column_that_is_named_as_a_guardrail_is_added_up():
    assert values(LOG, "gold", guardrails="gold") == [20]


def test_a_declaration_that_cannot_be_right_is_named():
    assert "metric_never_seen" in codes(run(LOG, {"metrics": {"mine": {"sum": "glod"}}}))
    assert "not_a_number" in codes(run(LOG, {"metrics": {"mine": {"sum": "event"}}}))
    for metrics, message in (
        ({"revenue": {"sum": "gold"}}, "already a metric"),
        ({"mine": {}}, "what to count"),
    ):
        with pytest.raises(PlaywiseError, match=message):
            run(LOG, {"metrics": metrics})
