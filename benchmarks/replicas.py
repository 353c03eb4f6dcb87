"""Two replicas on one PostgreSQL assign new players, each of whom asks both at once.

python -m benchmarks.replicas [--players 2000]
"""

import argparse
import json
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from benchmarks.replicas_rig import Cluster, Server, new_database

ARMS = ("random", "popular", "passthrough")
_THREADS = 24


def assign_on_both(first: Server, second: Server, url: str, players: int) -> dict[str, object]:
    first.call("PUT", "/v1/quests", {"quests": [{"quest_id": f"q{n}", "difficulty": n} for n in range(12)]})
    second.call(
        "POST", "/v1/experiments", {"id": "race", "arms": [{"name": arm, "model": arm} for arm in ARMS]}
    )

    def ask(turn: int) -> str:
        body = {"player_id": f"p{turn // 2}", "k": 3}
        return (first, second)[turn % 2].call("POST", "/v1/recommendations", body)["arm"]

    with ThreadPoolExecutor(_THREADS) as pool:
        told = list(pool.map(ask, range(2 * players)))
    with psycopg.connect(url) as connection:
        rows = connection.execute(
            "SELECT player_id, arm FROM assignments JOIN players ON players.seq = player"
        ).fetchall()
    stored = dict(rows)
    return {
        "assignments": len(rows),
        "players": len(stored),
        "answers unlike the stored arm": sum(
            arm != stored.get(f"p{turn // 2}") for turn, arm in enumerate(told)
        ),
        "buckets": dict(Counter(stored.values())),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=2000)
    players = parser.parse_args().players
    with Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        url = new_database(cluster.url)
        with (
            Server(url, Path(folder, "first.log")) as first,
            Server(url, Path(folder, "second.log")) as second,
        ):
            first.wait()
            second.wait()
            found = assign_on_both(first, second, url, players)
    print(json.dumps(found, indent=2))
    even = {arm: len(range(place, players, len(ARMS))) for place, arm in enumerate(ARMS)}
    if list(found.values()) != [players, players, 0, even]:
        raise SystemExit("Some player was not assigned once and in turn.")


if __name__ == "__main__":
    main()
