"""Coaching teams from their matches."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from playwise.coaching.pipeline import coach_tables
from playwise.coaching.results import Coaching, Goal, Method
from playwise.coaching.study import CoachOptions
from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.files import write_text
from playwise.core.progress import Progress, silent
from playwise.sources.matches.destiny import are_reports, read_destiny, with_modes_read
from playwise.sources.matches.game_file import find_game, game_text, load_game
from playwise.sources.matches.reader import read_matches
from playwise.sources.tables.reader import Source, Sources

logger = logging.getLogger(__name__)


def coach(
    matches: Sources,
    *,
    game: str | PathLike[str] | None = None,
    team: str | None = None,
    roster: str | Sequence[str] | None = None,
    method: Method = "evidence",
    goal: Literal["auto"] | Goal = "auto",
    backtest: bool = False,
    out: str | PathLike[str] | None = None,
    write_game: str | PathLike[str] | None = None,
    weapon_kills: Source | None = None,
    weapons: Source | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Coaching:
    """Advise every eligible team, the teams that `team` names, or the line-up `roster`.

    `matches` has a row per player and match, as files, folders or Polars or pandas frames.
    `game` is a shipped game's name or a game file; without one, profiles are inferred, and
    `write_game` saves them to edit. `weapon_kills` and `weapons` give the side tables directly.
    For the game "destiny2", `matches` is Bungie's match reports, and `weapons` may be its manifest.
    `out` is where to write the page. `columns` maps fields to columns, and `settings` overrides
    the file `config` by dotted key.
    """
    for name, value, allowed in (
        ("method", method, get_args(Method)),
        ("goal", goal, ("auto", *get_args(Goal))),
    ):
        if value not in allowed:
            raise PlaywiseError(f'There is no {name} "{value}".', suggest(str(value), allowed))
    if team is not None and roster is not None:
        raise PlaywiseError("Both a team and a roster were given.", "Give --team or --roster, not both.")
    if write_game is not None and Path(write_game).exists():
        raise PlaywiseError(
            f"{write_game} exists, and may hold your edits.", "Remove it, or choose another name."
        )
    chosen = load_settings(config, settings)
    if game is None and are_reports(matches):
        logger.info("These are Bungie's match reports, so the game is destiny2.")
        game = "destiny2"
    game_file = None if game is None else find_game(game)
    rules = None if game_file is None else load_game(game_file)

    options = chosen.reading(columns, skip_bad_rows, progress)
    if rules is not None and rules.reader == "bungie":
        if weapon_kills is not None:
            raise PlaywiseError("Bungie's reports hold the kills by weapon.", "Leave out --weapon-kills.")
        tables = read_destiny(matches, rules, chosen.coach.modes, weapons, options)
    else:
        folder = game_file and game_file.parent
        tables, rules = read_matches(
            matches, rules, options, game_folder=folder, weapon_kills=weapon_kills, weapons=weapons
        )
    if write_game is not None:
        write_text(write_game, game_text(rules))
        logger.info("Wrote the game file %s.", write_game)

    request = CoachOptions(
        game=rules,
        settings=chosen.coach,
        method=method,
        goal=None if goal == "auto" else goal,
        seed=seed,
        progress=progress or silent,
    )
    if rules.reader == "bungie":
        request = with_modes_read(request)
    result = coach_tables(
        tables, request, team=None if team is None else str(team), roster=_members(roster), backtest=backtest
    )
    if result.summary:
        logger.info(
            "Handled: %s.", "; ".join(f"{reason}: {count:,}" for reason, count in result.summary.items())
        )
    if out is not None:
        from playwise.reports.coach import coach_page

        write_text(out, coach_page(result))
        logger.info("Wrote the page %s.", out)
    return result


def _members(roster: str | Sequence[str] | None) -> list[str] | None:
    if roster is None:
        return None
    members = roster.split(",") if isinstance(roster, str) else map(str, roster)
    return [member.strip() for member in members if member.strip()]
