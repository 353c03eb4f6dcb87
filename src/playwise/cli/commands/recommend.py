import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Unpack

import typer

import playwise
from playwise.cli import options
from playwise.cli.console import note, showing_progress
from playwise.cli.destinations import check_table
from playwise.cli.options import Format
from playwise.cli.output import print_csv, print_json, print_table
from playwise.core.errors import PlaywiseError


@options.with_input_options
def recommend(
    folder: options.ModelArgument,
    more_players: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    players: Annotated[list[str] | None, typer.Option("--player", metavar="ID...", help="Whom for.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="For every player.")] = False,
    k: Annotated[int, typer.Option("-k", metavar="N", help="Quests per player.")] = 10,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the list there instead of printing it.")
    ] = None,
    history: options.HistoryOption = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="QUEST", help="Never offer it. Repeatable.")
    ] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="An ISO time to use instead of now.")] = None,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
    **input_options: Unpack[options.InputOptions],
) -> None:
    """Recommend quests from a saved model, each with its reason.

    \b
    Examples:
      playwise recommend model --player 1042 1043 -k 3
      playwise recommend model --all --history today.csv --out next.csv
    """
    # `--player A B` gives A to the option, and B to the hidden argument.
    if bool(players) == everyone or (more_players and not players):
        raise PlaywiseError("It is not clear whom to recommend for.", "Give either --player ID or --all.")
    if out is not None and format is Format.JSON:
        raise PlaywiseError("--out writes CSV.", "For JSON, leave it out and redirect: > next.json")
    check_table("--out", out, history or ())
    with showing_progress() as progress:
        picks = playwise.recommend(
            folder,
            [*players, *(more_players or ())] if players else None,
            k=k,
            history=history or None,
            exclude=exclude or (),
            at=_parse_time(at),
            seed=seed,
            progress=progress,
            **input_options,
        )
    if out is not None:
        from playwise.sources.io.csv_writer import write_csv

        write_csv(picks.drop("reason_args"), out)
        note(f"Wrote {picks.height:,} picks for {picks['player_id'].n_unique():,} players to {out}.")
    elif format is Format.JSON:
        print_json([row | {"reason_args": json.loads(row["reason_args"])} for row in picks.to_dicts()])
    elif format is Format.CSV:
        print_csv(picks.drop("reason_args"))
    else:
        print_table(picks.drop("reason_code", "reason_args", "propensity").to_dicts())


def _parse_time(text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise PlaywiseError(f'--at "{text}" is not a time.', "Write it as 2025-03-04T18:30.") from None
