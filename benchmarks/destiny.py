"""Coach a simulated Destiny 2 season of the paper's size, and measure the reading of its reports."""

import argparse
import json
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.coach_scale import alone
from benchmarks.destiny_json import items, membership_id
from benchmarks.destiny_season import Season, simulate_season
from playwise.sources.bungie.reports import read_reports
from playwise.sources.io.formats import listed

TEAMS, MATCHES = 935, 9_200
PADDING = 3


def generate(folder: Path, season: Season) -> str:
    (folder / "reports").mkdir()
    (folder / "items.json").write_text(json.dumps(items()))
    with (
        (folder / "reports.jsonl").open("w") as lines,
        (folder / "padded.jsonl").open("w") as padded,
        zipfile.ZipFile(folder / "reports.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for number, report in enumerate(season.reports()):
            text = json.dumps(report, separators=(",", ":"))
            (folder / "reports" / f"{number}.json").write_text(text)
            archive.writestr(f"{number}.json", text)
            lines.write(text + "\n")
            # The same matches in more JSON: a key that nothing reads, full of further statistics.
            padded.write(f'{text[:-1]},"unused":[{",".join([text] * PADDING)}]}}\n')
    sizes = [(folder / name).stat().st_size / 1e6 for name in ("reports.jsonl", "padded.jsonl")]
    return "{:,.0f} MB of JSON, and {:,.0f} MB padded".format(*sizes)


def read(path: Path) -> str:
    return f"{read_reports(listed(path)).matches.height:,} rows"


def loads_alone(path: Path) -> float:
    """The seconds inside `json.loads`. Opening and reading the files are not counted."""
    seconds = 0.0
    with path.open("rb") as lines:
        for text in lines:
            start = time.process_time()
            json.loads(text)
            seconds += time.process_time() - start
    return seconds


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def coach_all(folder: Path, season: Season, method: str) -> str:
    from sklearn.metrics import adjusted_rand_score

    from playwise.api.coach import coach
    from playwise.coaching.wording import paper_tables

    result = coach(folder / "reports", game="destiny2", weapons=folder / "items.json", method=method)
    planted = {frozenset(team.players) for team in result.teams} == season.rosters()
    lines = [f"{result.matches:,} matches, {len(result.teams)} teams; the planted ones: {planted}"]
    players = range(season.teams.max() + 1)
    for profile, truth in zip(result.profiles[1:], (season.weapon_group, season.style_group), strict=True):
        found = [profile.members[membership_id(player)] for player in players]
        index = adjusted_rand_score(truth[players], found)
        lines.append(
            f"{profile.name}: {len(profile.clusters)} groups of {len(found):,} players, ARI {index:.3f}"
        )
    if method == "paper":
        tables = [paper_tables(result, team) for team in result.teams]
        lines += [
            f"{title} table: {sum(title in own for own in tables)} teams"
            for title in ("Loadout", "Play style")
        ]
        lines.append(f"neither: { ({team.status for team in result.teams if not team.advice}) }")
    else:
        lines.append(f"advised: {sum(bool(team.advice) for team in result.teams)} teams")
    return "\n    ".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the teams and the matches")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    teams, matches = round(TEAMS * arguments.scale), round(MATCHES * arguments.scale)
    season = simulate_season(teams=teams, matches=matches, seed=arguments.seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone("simulate", generate, folder, season)
        for method in ("paper", "evidence"):
            alone(method, coach_all, folder, season, method)
        for source in ("reports.jsonl", "padded.jsonl"):
            alone(source, read, folder / source)
        baseline = min(loads_alone(folder / "reports.jsonl") for _ in range(2))
        print(f"json.loads alone: {baseline:.2f} s of CPU")
        for source in ("reports", "reports.jsonl", "reports.zip"):
            seconds = min(cpu_seconds(lambda path=folder / source: read(path)) for _ in range(2))
            print(f"{source:15} {seconds:.2f} s of CPU, {seconds / baseline:.2f} times json.loads")


if __name__ == "__main__":
    main()
