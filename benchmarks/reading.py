"""Time reading a clean play log against `polars.read_csv`, and measure the peak memory.

    python -m benchmarks.reading [--rows 10000000] [--times iso|epoch] [--format csv|parquet|jsonl]

Each reading runs in a process of its own, so that its peak is its own.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import peak_gb, timed
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import OUTCOMES, read_plays

POLARS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}


def write_log(path: Path, rows: int, times: str) -> None:
    random = np.random.default_rng(0)
    log = pl.LazyFrame(
        {
            "player_id": random.integers(0, 100_000, rows, dtype=np.int32),
            "quest_id": random.integers(0, 5_000, rows, dtype=np.int32),
            "time": 1_700_000_000 + np.sort(random.integers(0, 90 * 86_400, rows)),
            "outcome": pl.Series(OUTCOMES).gather(random.integers(0, 3, rows)),
            "duration_s": random.integers(1, 900, rows, dtype=np.int32),
            "accuracy": random.random(rows).round(3),
        }
    ).with_columns(player_id=pl.format("p{}", "player_id"), quest_id=pl.format("q{}", "quest_id"))
    if times == "iso":
        log = log.with_columns(pl.from_epoch("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
    {".csv": log.sink_csv, ".parquet": log.sink_parquet, ".jsonl": log.sink_ndjson}[path.suffix](path)


def measure(reader: str, path: Path) -> tuple[float, float]:
    if reader == "polars":
        _, seconds = timed(lambda: POLARS[path.suffix[1:]](path))
    else:
        _, seconds = timed(lambda: read_plays(path, ReadOptions(), others=reader == "all columns"))
    return seconds, peak_gb()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--times", choices=["iso", "epoch"], default="iso")
    parser.add_argument("--format", choices=list(POLARS), default="csv")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder) / f"plays.{options.format}"
        pool.submit(write_log, path, options.rows, options.times).result()
        print(
            f"{options.rows:,} rows, {path.stat().st_size / 1e6:.0f} MB; the best of {options.repeats} runs"
        )
        readers = ("polars", "all columns", "fields only")
        # In turns, so that a busy spell of the machine falls on all alike.
        runs = [
            [pool.submit(measure, each, path).result() for each in readers] for _ in range(options.repeats)
        ]
    best = [min(results) for results in zip(*runs, strict=True)]
    for reader, (seconds, peak) in zip(readers, best, strict=True):
        print(f"{reader:12} {seconds:6.2f} s  {seconds / best[0][0]:4.1f} x  {peak:4.2f} GB")


if __name__ == "__main__":
    main()
