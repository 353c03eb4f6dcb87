"""The refit lease and the kept models, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.crash import query
from playwise.core.events import Event
from playwise.engine.fitting import ModelSpec
from playwise.engine.live_loop import Engine
from playwise.engine.memory_storage import MemoryStorage
from playwise.store import models, refits, state
from playwise.store.database import Conflict, Missing
from playwise.store.schema import to_micros
from tests.store.databases import START

EVERY, SPEC = timedelta(hours=3), ModelSpec.of("popular")


@pytest.fixture
def claim(database, clock):
    database.write(state.put_document, "first_start", to_micros(START))
    return lambda replica="one": database.write(refits.claim, replica, clock(), EVERY)


@pytest.fixture(scope="module")
def fitted():
    engine = Engine(MemoryStorage(), SPEC)
    engine.record([Event(event_id=str(n), player_id=f"p{n % 3}", quest_id=f"q{n % 5}") for n in range(12)])
    return engine.refit().models[SPEC.key]


@pytest.fixture
def publish(database, clock, claim, fitted):
    def one_refit(version, erasures=0, failed=()):
        clock.advance(hours=3)
        number = claim()["id"]
        if not failed:
            models.stage(database, number, SPEC, replace(fitted, version=version), erasures, clock())
        database.write(models.publish, number, [SPEC.key], failed, erasures)
        database.write(refits.finish, number, "done", None, clock())
        return {fit.version: fit.status for fit in database.read(models.versions)}

    return one_refit


def test_the_schedule_counts_from_the_last_start(database, clock, claim):
    for _ in range(2):
        clock.advance(hours=3, seconds=-1)
        assert claim() is None
        clock.advance(seconds=1)
        refit = claim()
        assert refit["cause"] == "schedule"
        database.write(refits.finish, refit["id"], "done", None, clock())
    clock.advance(days=9)
    assert database.write(refits.claim, "one", clock(), None) is None


def test_one_replica_gets_the_refit_and_later_requests_share_the_next(database, clock, claim):
    first = database.write(refits.request, "request", clock())
    with ThreadPoolExecutor(4) as pool:
        assert [refit["id"] for refit in pool.map(claim, "abcd") if refit] == [first]
    second = database.write(refits.request, "request", clock(), cold=True)
    assert first != second == database.write(refits.request, "request", clock())
    assert claim("e") is None
    database.write(refits.finish, first, "done", None, clock())
    assert claim("e")["cold"]


def test_a_lapsed_lease_is_taken_over_once_and_its_holder_cannot_publish(database, clock, claim, fitted):
    clock.advance(hours=3)
    lost = claim()["id"]
    models.stage(database, lost, SPEC, fitted, 0, clock())
    clock.advance(seconds=25)
    assert database.write(refits.renew, lost, clock())
    clock.advance(seconds=25)
    assert claim("two") is None
    clock.advance(seconds=6)
    assert claim("two")["cause"] == "retry"
    assert database.read(refits.read, lost)["status"] == "failed"
    assert not database.write(refits.renew, lost, clock())
    with pytest.raises(Conflict):
        database.write(models.publish, lost, [SPEC.key], (), 0)
    assert database.read(models.versions, ["staged", "serving"]) == []
    assert claim("two") is None, "A replica that restarts gives its own refit up, but retries no retry."
    assert [refit["status"] for refit in database.read(refits.latest, 9)] == ["failed", "failed"]


def test_a_model_travels_whole_in_parts(db, database, publish, fitted, monkeypatch):
    monkeypatch.setattr(models, "_PART_BYTES", 500)
    publish("v1")
    loaded = models.load(database, database.read(models.versions)[0]).recommender
    assert query(db, "SELECT max(part) FROM fit_files")[0][0] > 1
    assert loaded.log.players == ["p0", "p1", "p2"]
    assert loaded.catalog.frame.equals(fitted.recommender.catalog.frame)


def test_one_previous_model_is_kept_and_can_be_restored(db, database, publish):
    publish("v1")
    publish("v2")
    assert publish("v3") == {"v3": "serving", "v2": "previous"}
    database.write(models.restore, "v2")
    with pytest.raises(Missing):
        database.write(models.restore, "v1")
    assert publish("v4") == {"v4": "serving", "v2": "previous"}
    assert sorted(query(db, "SELECT DISTINCT version FROM fit_files")) == [("v2",), ("v4",)]


def test_fits_from_before_an_erasure_go_unless_one_must_serve_on(publish):
    publish("v1")
    publish("v2")
    assert publish("v3", erasures=1, failed=[SPEC.key]) == {"v2": "serving"}
    assert publish("v4", erasures=1) == {"v4": "serving"}
