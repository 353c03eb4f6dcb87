"""Several experiments at once: layers, targeting, values, holdouts, forced players and stand-ins."""

from collections import Counter

import pytest

from playwise.api.export_data import export_data
from playwise.api.import_data import import_data
from playwise.client import Client
from tests.service.harness import TEST, event

GATE = {
    "id": "gate",
    "layer": "map",
    "arms": [{"name": f"at {n}", "model": "default", "values": {"gate": n}} for n in (30, 40)],
}
HOLDOUT = {
    "id": "year",
    "layer": "holdout",
    "arms": [{"name": "held", "model": "passthrough"}, {"name": "rest", "model": "default", "weight": 3}],
}


def begin(service, *plans):
    return [service.call("POST", "/v1/experiments", plan) for plan in plans][-1]


def assigned(service, player, **context):
    return service.call("POST", "/v1/assignments", {"player_id": player, "context": context})


def arms(service, player, **context):
    return {
        each["experiment_id"]: each["arm"] for each in assigned(service, player, **context)["assignments"]
    }


def codes(experiment):
    return [warning["code"] for warning in experiment["warnings"]]


def test_layers_enrol_the_same_players_independently_and_survive_a_move(start, db, tmp_path):
    service = start(db).stock()
    begin(service, TEST, GATE)
    places = [arms(service, f"p{n}") for n in range(120)]
    assert [each["test"] for each in places] == ["A", "B"] * 60
    assert Counter(each["gate"] for each in places) == {"at 30": 60, "at 40": 60}
    # In lockstep it would be 60 or 0. Independently it is binomial, with a deviation of 3.9.
    assert places.count({"test": "A", "gate": "at 30"}) == pytest.approx(30, abs=12)
    export_data(db=db, out=tmp_path / "out")
    import_data(tmp_path / "out", db=tmp_path / "moved.db")
    moved = start(str(tmp_path / "moved.db"))
    assert [arms(moved, f"p{n}") for n in range(5)] == places[:5]


def test_values_come_with_an_exposure_and_an_offer_is_none_for_them(service):
    begin(service, GATE, TEST)
    offer = service.ask("a")
    assert (offer["experiment_id"], offer["model_version"]) == ("test", "passthrough")
    storage = service.replica.storage
    assert [storage.assignments(name)["exposed_at"].count() for name in ("test", "gate")] == [1, 0]
    with Client(service.url, service.token("a")) as client:
        reply = client.assignments("a", context={"platform": "ios"})
    gate = reply["assignments"][0]
    assert gate["values"] == reply["values"] == {"gate": int(gate["arm"][3:])}
    assert storage.assignments("gate")["context"].to_list() == ['{"platform":"ios"}']
    assert service.send("POST", "/v1/assignments", {"player_id": "b"}, service.token("a")).status_code == 403


def test_a_promoted_arms_values_go_to_everyone_and_leave_the_model_alone(service):
    begin(service, GATE | {"arms": [arm | {"model": "passthrough"} for arm in GATE["arms"]]})
    for gate in (40, 30):
        stopped = service.call("POST", "/v1/experiments/gate/promote", {"arm": f"at {gate}"})
        assert (stopped["status"], stopped["promoted_arm"]) == ("stopped", f"at {gate}")
        assert assigned(service, "a") == {"assignments": [], "values": {"gate": gate}}
    assert not service.call("GET", "/v1/models")["promoted"]


@pytest.mark.parametrize(
    "where",
    [
        {"platform": ["ios", "android"], "level": 3},
        [{"field": "platform", "op": "!=", "value": "web"}, {"field": "level", "op": ">=", "value": 3}],
    ],
)
def test_targeting_by_context(service, where):
    begin(service, TEST | {"where": where})
    contexts = [{"platform": "iOS", "level": 3}, {"platform": "web", "level": 3}, {"platform": "ios"}, {}]
    joined = [service.ask(f"p{n}", context=each)["arm"] for n, each in enumerate(contexts)]
    assert joined == ["A", None, None, None]
    assert arms(service, "p0", platform="web") == {"test": "A"}


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        ({}, {}, ["starved"]),
        ({"traffic": 0.2}, {}, []),
        ({"where": {"platform": "ios"}}, {"where": {"platform": "android"}}, []),
        ({"where": {"platform": "ios"}}, {"where": {"country": "fr"}}, ["starved"]),
        ({}, {"layer": "other"}, ["models_overridden"]),
        (GATE, GATE | {"layer": "other"}, ["values_overridden"]),
        ({}, GATE, []),
    ],
)
def test_a_start_warns_of_older_experiments(service, older, newer, expected):
    assert codes(begin(service, TEST | older | {"id": "older"}, TEST | newer)) == expected


def test_a_holdout_stays_on_the_games_order_and_moves_nobody(service):
    begin(service, TEST)
    early = [arms(service, f"early{n}") for n in range(12)]
    begin(service, HOLDOUT)
    assert [arms(service, f"early{n}") for n in range(12)] == early
    places = {player: arms(service, player) for player in map(str, range(40))}
    held = [player for player, own in places.items() if own["year"] == "held"]
    assert 4 <= len(held) <= 16
    assert all(("test" in own) != (player in held) for player, own in places.items())
    assert {service.ask(player)["model_version"] for player in held} == {"passthrough"}
    service.call("POST", "/v1/experiments/test/stop")
    rest = next(player for player in places if player not in held)
    assert service.ask(rest)["model_version"].startswith("auto-")
    assert service.send("POST", "/v1/experiments/year/promote", {"arm": "held"}).status_code == 422


def test_forced_players_take_no_turn_and_go_with_their_erasure(start, db):
    service = start(db).stock()
    begin(service, TEST | {"forced": {"qa": "B"}})
    assert [service.ask(player)["arm"] for player in ("qa", "a", "b")] == ["B", "A", "B"]
    shown = service.call("POST", "/v1/experiments/test/force", {"player_id": "a", "arm": "B"})
    assert (service.ask("a")["arm"], [arm["players"] for arm in shown["arms"]]) == ("B", [0, 1])
    refused = service.send("POST", "/v1/experiments", TEST | {"id": "next", "forced": {"qa": "A"}})
    assert (refused.status_code, len(service.replica.storage.experiments())) == (409, 1)
    service.call("DELETE", "/v1/players/qa")
    assert arms(service, "qa") == {}


def test_nobody_joins_until_every_arm_can_serve(service):
    plan = TEST | {"arms": [TEST["arms"][0], {"name": "B", "model": "neighbours"}], "audience": "all"}
    assert codes(begin(service, plan)) == ["waiting_for_models"]
    service.refit()  # There are no attempts, so popular is fitted in its place.
    assert [service.ask(player)["arm"] for player in "ab"] == [None, None]
    service.crowd()
    service.refit()
    assert [service.ask(player)["arm"] for player in "ab"] == ["A", "B"]
    assert codes(service.call("GET", "/v1/experiments")["experiments"][0]) == []


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"where": [{"field": "level", "op": "<", "value": "high"}]}, "where"),
        ({"where": {"device": {"os": "ios"}}}, "where"),
        ({"forced": {"qa": "C"}}, "forced"),
        ({"layer": "holdout"}, "arms"),
        ({"planned_players": 0}, "planned_players"),
    ],
)
def test_a_bad_plan_starts_nothing(service, change, field):
    reply = service.send("POST", "/v1/experiments", TEST | change)
    assert (reply.status_code, reply.json()["error"]["details"][0]["field"]) == (422, field)
    assert service.replica.storage.experiments() == ()


def test_purchases_come_from_servers_alone(service):
    bought = event(quest=None, outcome=None, type="purchase", revenue=4.99, currency="EUR")
    assert service.send("POST", "/v1/events", {"events": [bought]}, service.token("a")).status_code == 403
    service.record(bought, bought | {"event_id": "refund", "revenue": -4.99})
    assert service.replica.storage.plays()["revenue"].to_list() == [4.99, -4.99]
