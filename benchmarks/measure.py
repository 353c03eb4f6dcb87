"""What every benchmark needs: a stopwatch, the peak memory, a way to report, and the public data sets."""

import argparse
import json
import multiprocessing
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True, slots=True)
class Figure:
    """A measured value, and the mark that it should reach if it has one."""

    name: str
    value: float | None
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None


def report(figures: Iterable[Figure]) -> None:
    """Print the last line of a part of `make bench`, which is where the runner looks for its figures."""
    print(json.dumps({"figures": [asdict(figure) for figure in figures]}, default=float))


def size_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the `--size` that every part of `make bench` takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", choices=("quick", "full"), default="quick")
    return parser


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result of `work` and the seconds that it took."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def peak_gb() -> float:
    """The most memory that this process has held, on Linux."""
    # getrusage would start from the peak of the process that spawned this one.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def in_fresh_process(work: Callable[..., T], *arguments: object) -> T:
    """Call a module's function in a new interpreter, so that `peak_gb` there counts that call alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
