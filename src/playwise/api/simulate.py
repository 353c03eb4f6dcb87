import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.errors import PlaywiseError
from playwise.core.files import write_text, writing, written_together
from playwise.core.progress import Progress, silent
from playwise.experiments.result import Report
from playwise.reports.retention import retention_page
from playwise.simulation.game import Game
from playwise.simulation.presets import arms_of, preset_named
from playwise.sources.io.csv_writer import write_csv
from playwise.sources.tables.reader import EXTRA

FILES = {
    "log": "plays.csv",
    "catalog": "quests.csv",
    "assignments": "assignments.csv",
    "report": "report.json",
    "page": "report.html",
}
_MARKS = {
    ".csv": re.compile(rb"\A[^\n]*,simulated\r?\n[^\n]*,true\r?\n"),
    ".json": re.compile(rb'\n  "simulated": true,'),
    ".html": re.compile(rb"<strong>Simulated data\.</strong>"),
}
"""How a simulation's files are known. The bare word is also in every real report, and may be in a name."""
_MOST_PLAYERS = 200_000


@dataclass(frozen=True, slots=True)
class Simulation:
    """The result of `playwise.simulate`. Programs should read it through `to_dict`."""

    report: Report
    files: dict[str, Path]

    def to_dict(self) -> dict[str, Any]:
        """The report, with the files that were written."""
        return self.report.to_dict() | {"files": {name: str(path) for name, path in self.files.items()}}


def simulate(
    *,
    out: str | PathLike[str] = "playwise-simulation",
    preset: str = "quick",
    players: int | None = None,
    models: Sequence[str] | None = None,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Simulation:
    """Run a bucket test in a simulated game, and write its log, catalog, assignments and report to `out`.

    It shows that the machinery works and how large a test must be, not which model wins in a real game.
    `preset` is "quick" or "paper". `players` (per arm) and `models` (the control first) replace the preset's.
    """
    chosen, test = load_settings(config, settings), preset_named(preset)
    if models is not None:
        if isinstance(models, str) or len(models) < 2:
            raise PlaywiseError("A test needs two arms or more.", "Give --model for each, the control first.")
        test = replace(test, arms=arms_of(models))
    if players is not None:
        test = replace(test, players_per_arm=players)
    if not 0 < test.players_per_arm * len(test.arms) <= _MOST_PLAYERS:
        raise PlaywiseError(
            f"Cannot simulate {test.players_per_arm:,} players in each of {len(test.arms)} arms.",
            f"Give 1 to {_MOST_PLAYERS // len(test.arms):,}; the whole game is held in memory.",
        )
    game = Game(preset, test, chosen, seed)
    # A slip in a setting or in the folder's name should show now, and not after the run.
    game.engine.report(game.experiment.id, chosen.report.model_copy(update={"cutoff": None}))
    files = {name: Path(out) / file for name, file in FILES.items()}
    spare_real_files(files.values())

    with written_together(out) as scratch:
        game.run(chosen.simulate, chosen.report.days[-1], progress or silent)
        report, storage = game.engine.report(game.experiment.id, chosen.report), game.engine.storage
        tables = {
            "log": storage.plays().drop("attempt_id").rename(lambda name: name.removeprefix(EXTRA)),
            "catalog": game.catalog,
            "assignments": storage.assignments(game.experiment.id),
        }
        for name, table in tables.items():
            write_csv(table.with_columns(simulated=pl.lit(True)), scratch / FILES[name])
        write_text(scratch / FILES["report"], json.dumps(report.to_dict(), allow_nan=False, indent=2) + "\n")
        write_text(scratch / FILES["page"], retention_page(report))
    return Simulation(report, files)


def spare_real_files(paths: Iterable[Path]) -> None:
    """A studio's own plays.csv must never be replaced by a simulated one."""
    for path in paths:
        with writing(path):
            if path.exists():
                with path.open("rb") as file:
                    if not _MARKS[path.suffix].search(file.read(1 << 16)):
                        raise PlaywiseError(
                            f"{path} is not a simulation's, so it stays.", "Choose another --out."
                        )
