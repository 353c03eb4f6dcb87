"""SIGKILL the service or PostgreSQL under load, and compare the database with what clients were told.

python -m benchmarks.crash [--kills 20] [--database sqlite|postgresql]
"""

import argparse
import json
import random
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from benchmarks.replicas_rig import Cluster, Server, new_database, until

FAULTS = ("lost events", "doubled events", "partial batches", "lost offers", "moved players", "error replies")
_CLIENTS, _BATCH, _QUESTS, _MOST_TURNS = 4, 20, 60, 5000
_ARMS = ("random", "popular", "tensor")
_MOMENTS = ("fitting", "uploading", "fitting", "swapped", "load")
_VICTIMS = ({"database"}, {"service"}, {"service", "database"})
"""Three against five moments, so that 15 rounds have every pair."""
_REFIT_SECONDS = 900
"""A refit has low priority, so on a busy machine it takes many times as long."""
_RUNNING = "SELECT seq FROM refits WHERE status = 'running'"
_PENDING = "SELECT seq FROM refits WHERE finished_at IS NULL"
_STAGED = "SELECT version FROM fits WHERE status = 'staged'"


class Game:
    """One client: it sends a batch until that is acknowledged, and then asks for quests."""

    def __init__(self, name: str, server: Server, rng: random.Random) -> None:
        self._name, self._server, self._rng = name, server, rng
        self.batches: list[list[str]] = []
        self.pending: list[dict] | None = None
        self.offers: set[str] = set()
        self.arms: set[tuple[str, str]] = set()
        self.errors = 0

    def play(self, stop: threading.Event, *, may_be_unavailable: bool = False) -> None:
        for _ in range(_MOST_TURNS):
            if stop.is_set():
                return
            try:
                self.turn()
            except httpx.TransportError:
                return
            except httpx.HTTPStatusError as error:
                self.errors += not (may_be_unavailable and error.response.status_code == 503)
                stop.wait(0.05)

    def turn(self) -> None:
        # Clients share players, and new ones keep coming.
        player = f"p{self._rng.randrange(10 + len(self.batches))}"
        self.pending = self.pending or [
            {
                "event_id": f"{self._name}-{len(self.batches)}-{row}",
                "player_id": player,
                "quest_id": f"q{self._rng.randrange(_QUESTS)}",
                "outcome": self._rng.choice(("complete", "fail", "abandon")),
            }
            for row in range(_BATCH)
        ]
        self._server.call("POST", "/v1/events", {"events": self.pending})
        self.batches.append([event["event_id"] for event in self.pending])
        self.pending = None
        offer = self._server.call("POST", "/v1/recommendations", {"player_id": player, "k": 3})
        self.offers.add(offer["offer_id"])
        self.arms.add((player, offer["arm"]))


def query(db: str, sql: str) -> list[tuple]:
    """Past the service's own code, through the driver alone."""
    if db.startswith("postgresql"):
        import psycopg

        with psycopg.connect(db) as connection:
            return connection.execute(sql).fetchall()
    with closing(sqlite3.connect(db, timeout=30)) as connection:
        return connection.execute(sql).fetchall()


def audit(db: str, clients: list[Game]) -> Counter[str]:
    stored = Counter(event_id for (event_id,) in query(db, "SELECT event_id FROM events"))
    offers = {offer_id for (offer_id,) in query(db, "SELECT offer_id FROM offers")}
    arms = set(query(db, "SELECT player_id, arm FROM assignments JOIN players ON players.seq = player"))
    acknowledged = {event_id for client in clients for batch in client.batches for event_id in batch}
    in_flight = [{event["event_id"] for event in client.pending or ()} for client in clients]
    counts = (
        len(acknowledged - stored.keys()),
        stored.total() - len(stored.keys() & acknowledged.union(*in_flight)),
        sum(0 < len(batch & stored.keys()) < len(batch) for batch in in_flight),
        sum(len(client.offers - offers) for client in clients),
        sum(len(client.arms - arms) for client in clients),
        sum(client.errors for client in clients),
    )
    return Counter(dict(zip(FAULTS, counts, strict=True)))


def crash(
    db: str, folder: Path, kills: int, longest: float, seed: int = 0, cluster: Cluster | None = None
) -> dict[str, object]:
    """Each round ends at the next of `_MOMENTS`, or up to `longest` seconds after it.

    With the `cluster` that holds `db`, the `_VICTIMS` take turns. Otherwise only the service is killed.
    """
    rng, faults, killed, in_refit, in_upload = random.Random(seed), Counter[str](), Counter[str](), 0, 0
    with Server(
        db, folder / "service.log", "--set", "service.log_requests=false", "--set", "service.model=popular"
    ) as server:
        clients = [Game(f"c{n}", server, random.Random(rng.random())) for n in range(_CLIENTS)]
        server.wait()
        server.call("PUT", "/v1/quests", {"quests": [{"quest_id": f"q{n}"} for n in range(_QUESTS)]})
        plan = {"id": "crash", "audience": "all", "arms": [{"name": arm, "model": arm} for arm in _ARMS]}
        server.call("POST", "/v1/experiments", plan | {"wait_for_models": False})
        for kill in range(kills):
            stop, victims = threading.Event(), _VICTIMS[kill % len(_VICTIMS)] if cluster else {"service"}
            with ThreadPoolExecutor(_CLIENTS) as pool:
                playing = [
                    pool.submit(client.play, stop, may_be_unavailable="database" in victims)
                    for client in clients
                ]
                try:
                    _await_load(clients)
                    _await_moment(_MOMENTS[kill % len(_MOMENTS)], server, db, rng.uniform(0, longest))
                    lost = query(db, _RUNNING)
                    in_upload += bool(query(db, _STAGED))
                    if "database" in victims:
                        cluster.kill()
                    if "service" in victims:
                        server.kill()
                    if "database" in victims:
                        cluster.start()
                    if "service" not in victims:
                        _await_load(clients)  # It must recover by itself.
                finally:
                    stop.set()
                for each in playing:
                    each.result()
            killed.update(victims)
            in_refit += bool(lost)
            if "service" in victims:
                server.start()
            server.wait()
            until(lambda lost=lost: not set(lost) & set(query(db, _RUNNING)), "the lost refit to be noticed")
            faults |= audit(db, clients)
        for client in clients:
            client.turn()
        faults |= audit(db, clients)
        sizes = [arm["players"] for arm in server.call("GET", "/v1/experiments")["experiments"][0]["arms"]]
    return {
        "kills": kills,
        "of the service": killed["service"],
        "of PostgreSQL": killed["database"],
        "during a refit": in_refit,
        "during its upload": in_upload,
        "refits done": len(query(db, "SELECT seq FROM refits WHERE status = 'done'")),
        "acknowledged events": _BATCH * _batches(clients),
        "stored events": query(db, "SELECT count(*) FROM events")[0][0],
        "buckets": sizes,
    } | {name: faults[name] for name in FAULTS}


def _await_load(clients: list[Game]) -> None:
    before = _batches(clients)
    until(lambda: _batches(clients) > before + _CLIENTS, "load")


def _await_moment(moment: str, server: Server, db: str, delay: float) -> None:
    if moment != "load":
        if not query(db, _PENDING):
            server.call("POST", "/v1/refit", {"wait_seconds": 0})
        until(lambda: query(db, _RUNNING), "a refit")
    if moment == "uploading":
        until(lambda: query(db, _STAGED) or not query(db, _PENDING), "the upload", _REFIT_SECONDS)
        return
    if moment == "swapped":
        until(lambda: not query(db, _PENDING), "the swap", _REFIT_SECONDS, every=0.2)
    time.sleep(delay)


def _batches(clients: list[Game]) -> int:
    return sum(len(client.batches) for client in clients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=2, help="the longest delay before a kill")
    parser.add_argument("--database", choices=("sqlite", "postgresql"), action="append")
    arguments, sound = parser.parse_args(), True
    for kind in arguments.database or ("sqlite", "postgresql"):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            cluster = stack.enter_context(Cluster()) if kind == "postgresql" else None
            db = new_database(cluster.url) if cluster else str(folder / "game.db")
            found = crash(db, folder, arguments.kills, arguments.seconds, cluster=cluster)
        print(json.dumps({"database": kind} | found), flush=True)
        sound &= not any(found[name] for name in FAULTS)
    if not sound:
        raise SystemExit("Something that was acknowledged did not survive.")


if __name__ == "__main__":
    main()
