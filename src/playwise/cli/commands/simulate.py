from pathlib import Path
from typing import Annotated

import typer

import playwise
from playwise.cli import options
from playwise.cli.commands.report import print_report
from playwise.cli.console import note, showing_progress
from playwise.cli.options import Format


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("playwise-simulation"),
    preset: Annotated[
        str,
        typer.Option(metavar="quick|paper", help="Three small arms in seconds, or ten of 2,854 in minutes."),
    ] = "quick",
    players: Annotated[int | None, typer.Option(metavar="N", help="Players in each arm.")] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help="An arm: a model or passthrough. Repeat it, control first."
        ),
    ] = None,
    config: options.ConfigOption = None,
    settings: options.SetOption = None,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Rehearse a bucket test in a simulated game.

    It shows that the machinery works and how large a test must be, not which model wins in a real game.

    \b
    Examples:
      playwise simulate --out rehearsal
      playwise simulate --model random --model random --players 2000
      playwise simulate --preset paper
    """
    with showing_progress() as progress:
        result = playwise.simulate(
            out=out,
            preset=preset,
            players=players,
            models=models,
            config=config,
            settings=options.parse_set(settings),
            seed=seed,
            progress=progress,
        )
    print_report(result.report, format, result.to_dict())
    note(f"The simulated log is {result.files['log']}. Open {result.files['page']}")
