"""`playwise draft`"""

from typing import Annotated, Unpack

import typer

import playwise
from playwise.cli import match_options, options
from playwise.cli.console import showing_progress
from playwise.cli.destinations import check_page
from playwise.cli.options import Format
from playwise.cli.output import print_frame


@options.with_input_options
def draft(
    matches: match_options.Matches,
    player: Annotated[str, typer.Option("--player", metavar="NAME", help="Who is picking: an id or a name.")],
    allies: Annotated[
        list[str] | None, typer.Option("--ally", metavar="CHOICE", help="A teammate's pick. Repeatable.")
    ] = None,
    enemies: Annotated[
        list[str] | None, typer.Option("--enemy", metavar="CHOICE", help="An opponent's pick. Repeatable.")
    ] = None,
    banned: Annotated[
        list[str] | None,
        typer.Option("--banned", metavar="CHOICE", help="What cannot be picked. Repeatable."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option("--where", metavar="COLUMN=VALUE", help="The mode, map, side or position. Repeatable."),
    ] = None,
    feature: Annotated[
        str | None,
        typer.Option(
            "--feature", metavar="NAME", help="The choice to rank, such as a weapon slot; else the class."
        ),
    ] = None,
    game: match_options.Game = None,
    since: match_options.Since = None,
    until: match_options.Until = None,
    modes: match_options.Modes = None,
    out: match_options.Out = None,
    weapon_kills: match_options.WeaponKills = None,
    weapons: match_options.Weapons = None,
    format: options.FormatOption = Format.TABLE,
    seed: options.SeedOption = 0,
    **input_options: Unpack[options.InputOptions],
) -> None:
    """Rank a player's picks, given the allies, enemies, bans and map.

    \b
    Examples:
      playwise draft matches.csv --player player-118 --feature weapon --where map=Harbour
      playwise draft season/ --player Zed --ally Lion --enemy Axe --banned Sniper --out picks.html
    """
    check_page(out)
    input_options["settings"] |= match_options.filters(since, until, modes)
    with showing_progress() as progress:
        rows = playwise.draft(
            matches,
            player=player,
            allies=allies or (),
            enemies=enemies or (),
            banned=banned or (),
            where=match_options.parse_place(where),
            feature=feature,
            game=game,
            out=out,
            weapon_kills=weapon_kills,
            weapons=weapons,
            progress=progress,
            **input_options,
        )
    print_frame(format, rows)
