"""What one device can do through its token: to its own player with a wrong clock, and to everyone else."""

from datetime import timedelta
from random import Random

import polars as pl
import pytest

import playwise
from playwise.core.events import Event
from playwise.quests.queries import Request
from playwise.store import events, schema
from tests.service.harness import TEST, event
from tests.store.databases import START

PLAYERS = [f"p{n}" for n in range(200)]
DELETE_LAST = schema.events.delete().where(schema.events.c.seq > 5 * len(PLAYERS))


def at(clock, **span):
    return (clock.now + timedelta(**span)).isoformat()


def retention(service):
    report = service.call("GET", "/v1/experiments/test/report")
    days = [arm["metrics"][f"d{n}"]["value"] for arm in report["arms"] if arm["players"] for n in range(1, 8)]
    return days, {warning["code"] for warning in report["warnings"]}


@pytest.fixture
def live(start, clock):
    service = start(clock=clock).stock()
    service.call("POST", "/v1/experiments", TEST)
    service.refit()
    return service


def test_events_dated_over_the_next_week_are_no_returns(live, clock):
    live.ask("a")
    stored = live.record(*(event(time=at(clock, days=n)) for n in range(8)), key=live.token("a"))
    assert (stored["accepted"], stored["redated"]) == (8, 7)
    clock.advance(days=9)
    live.record(event("other", time=at(clock)))
    days, warnings = retention(live)
    assert days == [0] * 7
    assert "redated_events" in warnings
    assert "Dated 7 events" in str(live.refit())


def test_offline_play_that_arrives_days_late_counts(live, clock):
    live.ask("a")
    played = [event(time=at(clock, days=n)) for n in (1, 3)]
    clock.advance(days=9)
    assert "redated" not in live.record(*played, event(time=at(clock)), key=live.token("a"))
    assert retention(live)[0] == [1, 0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("stored_by_the_first_release", [False, True])
def test_an_attempt_dated_years_ahead_fixes_no_level(start, clock, stored_by_the_first_release):
    service = start(clock=clock)
    quests = [{"quest_id": "daily", "repeat_after": 3600}, {"quest_id": "raid", "min_level": 10}]
    service.call("PUT", "/v1/quests", {"quests": quests})
    if stored_by_the_first_release:
        fields = {"quest_id": "daily", "outcome": "complete", "player_level": 1}
        ahead = Event(event_id="old", player_id="a", time=START + timedelta(days=2000), **fields)
        service.database.write(events.add, [ahead], START)
    else:
        service.record(event(quest="daily", player_level=1, time=at(clock, days=2000)))
    clock.advance(days=1)
    service.record(event(quest="raid", outcome="fail", player_level=12, time=at(clock)))
    assert sorted(service.picks()) == ["daily", "raid"]


@pytest.mark.parametrize("through_token", [False, True])
def test_a_first_event_dated_years_back_keeps_nobody_out_of_a_test(start, clock, through_token):
    service = start(clock=clock).stock()
    service.call("POST", "/v1/experiments", TEST | {"audience": "new"})
    service.refit()
    clock.advance(hours=1)
    for player, days in (("new", 2000), ("veteran", 5)):
        key = service.token(player) if through_token else service.admin
        service.record(event(player, time=at(clock, days=-days)), key=key)
    assert (service.ask("new")["experiment_id"], service.ask("veteran")["experiment_id"]) == ("test", None)
    [(stored, _)] = service.replica.storage.history("new")
    assert stored.context == {"device_time": at(clock, days=-2000)}


def test_a_servers_batch_of_history_keeps_its_dates(start, clock):
    history = [event(player, time=at(clock, days=-900 + n)) for player in "abc" for n in range(2)]
    assert "redated" not in start(clock=clock).record(*history)


@pytest.mark.parametrize("ids", ["none", "the game's"])
def test_an_event_that_arrived_live_and_is_then_imported_counts_once(start, db, clock, ids):
    service = start(db, clock=clock).stock()
    sent = [
        event(time=at(clock, minutes=-5, milliseconds=250)),
        event(time=at(clock, minutes=-5, milliseconds=750)),
        event(quest="q1", time=at(clock, days=3)),
        event(quest="q2"),
    ]
    service.record(*sent, key=service.token("a"))
    rows = pl.DataFrame([*sent, event(time=at(clock, minutes=-5))], infer_schema_length=None)
    if ids == "none":
        rows = rows.drop("event_id").with_columns(pl.col("time").str.replace(r"\.\d+", ""))
    counts = [playwise.import_data(rows, db=db)["events"] for _ in range(2)]
    assert [(each["accepted"], each["duplicates"]) for each in counts] == [(1, 4), (0, 5)]


def crowd(rng, clock, fields):
    """200 players whose events have only these of the optional fields."""
    for player in PLAYERS:
        for step, quest in enumerate(rng.sample(range(24), 5)):
            optional = {
                "outcome": rng.choice(["complete", "fail"]) if "failures" in fields else "complete",
                "player_level": 4 + step,
                "time": at(clock, hours=-rng.randrange(1, 200)),
                "aspects": {"accuracy": rng.random(), "difficulty": 1 + quest // 4},
            }
            row = event(player, f"q{quest}", outcome=None)
            yield row | {name: value for name, value in optional.items() if name in fields}


def strays(rng, clock):
    """Valid events that between them have every choice below, combined at random."""
    choices = {
        "outcome": ["fail", "complete", "abandon", None],
        "player_level": [0, 1, 1e9, None],
        "time": [at(clock, days=5000), at(clock, days=-5000), at(clock), None],
        "aspects": [{f"new{n}": 1 for n in range(64)}, {"difficulty": 1e15}, {"accuracy": -1e15}, {}],
    }
    for values in choices.values():
        rng.shuffle(values)
    for row in zip(*choices.values(), strict=True):
        yield event("stray", f"q{rng.randrange(24)}") | dict(zip(choices, row, strict=True))
    yield event("stray", type="start", outcome=None, time=at(clock, days=-1))


def seen_by_others(service):
    """Completed quests, level and sources of some players and a newcomer, and how the log was read."""
    [model] = service.replica.engine.models.values()
    recommender, found = model.recommender, {}
    for player in [*PLAYERS[::20], "newcomer"]:
        picks = service.ask(player, k=24, preview=True)["quests"]
        query = recommender.query(Request(player_id=player, history=recommender.log.history(player)))
        sources = {pick["source"] for pick in picks} - {"explore"}
        found[player] = {pick["quest_id"] for pick in picks}, query.level, sources
    columns = service.replica.storage.plays().columns
    return found, recommender.name, recommender.log.aspects, [name for name in columns if "new" in name]


@pytest.mark.parametrize(
    ("seed", "fields"),
    [(0, ()), (1, ("outcome", "time")), (2, ("outcome", "failures", "player_level", "time", "aspects"))],
)
def test_no_single_event_changes_another_players_game(start, clock, seed, fields):
    rng, service = Random(seed), start(clock=clock).stock()
    service.record(*crowd(rng, clock, fields))
    service.refit()
    before = seen_by_others(service)
    assert len(before[0]["p0"][0]) < 24
    for number, stray in enumerate(strays(rng, clock)):
        player = f"stray{number}"
        service.record(stray | {"player_id": player}, key=service.token(player))
        clock.advance(minutes=1)
        service.refit()
        assert seen_by_others(service) == before, stray
        service.database.write(lambda connection: connection.execute(DELETE_LAST))
