import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import playwise
from playwise.cli import options
from playwise.cli.commands.serve import announce
from playwise.cli.console import showing_progress
from playwise.cli.options import Format
from playwise.cli.output import print_line, print_result
from playwise.core.log_levels import logging_at

_PAGES = {"quests": "to compare the models", "report": "for the bucket test", "team": "for a team's advice"}
_LOOP = {
    "learned": "1. Learn from random offers",
    "judgement": "2. Judge on other players' offers",
    "test": "3. Test",
}
_SHOWN = ("player_id", "rank", "quest_id", "p_complete", "reason")
# The notes on how each file was read would bury the demo's own few lines.
_LEVELS = {
    "playwise": logging.WARNING,
    "playwise.workflows.demo": logging.INFO,
    "playwise.service.demo": logging.INFO,
}


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("playwise-demo"),
    serve: Annotated[
        bool, typer.Option("--serve", help="Open a service full of simulated play instead.")
    ] = False,
    port: options.PortOption = 8000,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Try Playwise on a small simulated game.

    It takes about a minute, and leaves six pages, a model, and the data to try the other commands on.

    \b
    Examples:
      playwise demo
      playwise demo --serve --port 8001
    """
    with logging_at(_LEVELS):
        if serve:
            _serve(out, port, seed)
            return
        with showing_progress() as progress:
            result = playwise.demo(out=out, seed=seed, progress=progress).to_dict()
    picks = result["recommendations"]
    if format is Format.TABLE:
        print_line("\nSimulated data. What one player should play next:\n")
    print_result(
        format, document=result, rows=picks, table=[{name: pick[name] for name in _SHOWN} for pick in picks]
    )
    if format is Format.TABLE:
        print_line(f"\n{result['verdict']}\n")
        for name, purpose in _PAGES.items():
            print_line(f"Open {result['pages'][name]} {purpose}.")
        print_line("\nWhat keeps players? Also simulated, with players who return more and forgive less.")
        for name, step in _LOOP.items():
            for line in (f"\n{step}", *result["loop"][name], f"Open {result['pages'][name]}"):
                print_line(line)
        print_line(
            "\nThe simulated data is beside the pages. For your own, start with: playwise inspect FILE"
        )


def _serve(out: Path, port: int, seed: int) -> None:
    from playwise.service.demo import serve_demo

    with ExitStack() as preparing:

        def on_ready(url: str, admin_key: str) -> None:
            preparing.close()
            announce(url, admin_key)

        progress = preparing.enter_context(showing_progress())
        serve_demo(out=out, port=port, seed=seed, on_ready=on_ready, progress=progress)
