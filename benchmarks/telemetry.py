"""Time reading each maker's export, gzipped, and measure the peak memory.

    python -m benchmarks.telemetry [--size quick|full] [--maker NAME]

The events are simulated. A tenth of them are starts and a tenth ends; "busy" has the same starts and ends
among five times as many events, which should take longer and no more memory.
"""

import gzip
import tempfile
from datetime import timedelta
from pathlib import Path
from random import Random

from benchmarks.measure import Figure, in_fresh_process, peak_gb, report, size_parser, timed
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays
from tests.telemetry.exports import NOON, USUAL_FILES, VENDORS, Event, text_of

EVENTS = {"quick": 100_000, "full": 1_000_000}
_TEMPLATE = 20_000
_MARK = "player-XXXX"


def write_export(path: Path, vendor: str, events: int, others: int) -> int:
    """One set of sessions for crowd after crowd, with `others` events per attempt. Gives the bytes."""
    random, some, size = Random(0), [], 0
    for attempt in range(_TEMPLATE // 10):
        player, quest = f"{_MARK}-{attempt // 10:04}", f"quest-{random.randrange(500)}"
        time = NOON + timedelta(days=attempt % 10 // 5, minutes=attempt % 10 * 3, seconds=attempt // 10)
        more = {"score": random.randrange(9000), "accuracy": round(random.random(), 3), "player_level": 4}
        kinds = [("start", quest, {}), *[("tap", None, {"screen": "shop"})] * others]
        for turn, step in enumerate([*kinds, (random.choice(["complete", "fail"]), quest, more)]):
            some.append(Event(player, time + timedelta(seconds=turn), *step, serial=len(some)))
    text = text_of(vendor, some)
    header = text[: text.index("\n") + 1] if USUAL_FILES[vendor] == "csv" else ""
    with gzip.open(path, "wb", compresslevel=1) as file:
        for crowd in range(events // _TEMPLATE):
            own = text[len(header) if crowd else 0 :].replace(_MARK, f"player-{crowd:04}")
            # Google's device ids are the players' too.
            size += file.write(own.replace('"user_pseudo_id":"', f'"user_pseudo_id":"{crowd}').encode())
    return size


def measure(path: Path) -> tuple[int, int, float, float]:
    plays, seconds = timed(lambda: read_plays(path, ReadOptions()))
    assert not plays.skipped
    return sum(plays.events.values()), plays.events["attempt"], seconds, peak_gb()


def main() -> None:
    parser = size_parser(__doc__)
    parser.add_argument("--maker", choices=[*VENDORS, "busy"], action="append")
    options = parser.parse_args()
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.maker or [*VENDORS, "busy"]:
            vendor, others = ("gameanalytics", 48) if name == "busy" else (name, 8)
            size = write_export(path := Path(folder) / "events.gz", vendor, EVENTS[options.size], others)
            events, attempts, seconds, peak = in_fresh_process(measure, path)
            print(
                f"{name:14} {events:,} events, {attempts:,} attempts, {size / 1e6:.0f} MB unpacked: "
                f"{seconds:.1f} s, {events / seconds:,.0f} a second, {peak:.2f} GB"
            )
            figures += [
                Figure(f"{name}, read", events / seconds, "events/s"),
                Figure(f"{name}, peak", peak, "GB"),
            ]
    report(figures)


if __name__ == "__main__":
    main()
