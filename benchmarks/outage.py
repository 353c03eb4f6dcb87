"""Pause PostgreSQL with SIGSTOP under a busy service, and time its replies, its recovery and its stop.

python -m benchmarks.outage [--clients 120] [--workers 1] [--pgbouncer]
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx

from benchmarks.crash import FAULTS, Game, audit
from benchmarks.replicas_rig import Cluster, PgBouncer, Server, new_database, until

REPLY_SECONDS, STOP_SECONDS = 10, 20
"""What docs/deployment.md promises."""
_PLAN = {"id": "outage", "audience": "all", "arms": [{"name": name, "model": "popular"} for name in "AB"]}
_REQUESTS = (
    ("GET", "/readyz", None),
    ("GET", "/metrics", None),
    ("GET", "/v1/models", None),
    ("GET", "/v1/experiments/outage/report", None),
    ("GET", "/v1/teams", None),
    ("POST", "/v1/refit", None),
    ("POST", "/v1/recommendations", {"player_id": "p1"}),
    ("PUT", "/v1/quests", {"quests": [{"quest_id": "q0"}]}),
)


def outage(cluster: Cluster, db: str, through: str, folder: Path, clients: int, workers: int = 1) -> dict:
    """The service reaches the database `db` by the URL `through`."""
    options = ("--set", "service.log_requests=false", "--set", "service.model=popular")
    with Server(through, folder / "service.log", "--workers", str(workers), *options) as server:
        server.wait()
        server.call("PUT", "/v1/quests", {"quests": [{"quest_id": f"q{n}"} for n in range(60)]})
        server.call("POST", "/v1/experiments", _PLAN | {"wait_for_models": False})
        games, stop = [Game(f"c{n}", server, random.Random(n)) for n in range(2)], threading.Event()
        with ThreadPoolExecutor(len(games) + clients) as pool:
            playing = [pool.submit(game.play, stop, may_be_unavailable=True) for game in games]
            try:
                _await_turns(games)
                with cluster.paused():
                    replies = list(pool.map(lambda n: _timed(server, n), range(clients)))
                resumed = time.monotonic()
                _await_turns(games)
                recovery = time.monotonic() - resumed
                with cluster.paused():
                    server.process.terminate()
                    terminated = time.monotonic()
                    code = server.process.wait(3 * STOP_SECONDS)
                    stopping = time.monotonic() - terminated
            finally:
                stop.set()
                server.kill()
            for each in playing:
                each.result()
    faults = audit(db, games)
    return {
        "statuses": dict(Counter(status for status, _ in replies)),
        "slowest reply": round(max(seconds for _, seconds in replies), 1),
        "recovery": round(recovery, 1),
        "stop": round(stopping, 1),
        "exit code": code,
    } | {name: faults[name] for name in FAULTS}


def _await_turns(games: list[Game]) -> None:
    before = [len(game.offers) for game in games]
    until(lambda: all(len(game.offers) > n + 2 for game, n in zip(games, before, strict=True)), "play")


def _timed(server: Server, number: int) -> tuple[str, float]:
    method, path, body = _REQUESTS[number % len(_REQUESTS)]
    start = time.monotonic()
    try:
        reply = server.http.request(method, path, json=body, timeout=2 * REPLY_SECONDS)
        says_down = "playwise_database_up 0.0" in reply.text
        status = "metrics say down" if says_down else str(reply.status_code)
    except httpx.TimeoutException:
        status = "no reply"
    return status, time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=120, help="requests sent at once during the pause")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--pgbouncer", action="store_true", help="put it between, in transaction mode")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(Cluster())
        db = new_database(cluster.url)
        through = stack.enter_context(PgBouncer(db)).url if arguments.pgbouncer else db
        found = outage(cluster, db, through, folder, arguments.clients, arguments.workers)
    print(json.dumps(found))
    in_time = found["slowest reply"] < REPLY_SECONDS and found["stop"] < STOP_SECONDS
    if not in_time or found["exit code"] or any(found[name] for name in FAULTS):
        raise SystemExit("The service did not keep its promises.")


if __name__ == "__main__":
    main()
