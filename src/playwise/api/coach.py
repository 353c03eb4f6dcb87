"""`playwise.coach`"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal

from playwise.coaching.methods import DEFAULT_METHOD
from playwise.coaching.options import CoachOptions
from playwise.coaching.results import Coaching, Goal
from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.progress import Progress, silent
from playwise.sources.tables.reader import Source, Sources
from playwise.workflows.coach import coach_files


def coach(
    matches: Sources,
    *,
    game: str | PathLike[str] | None = None,
    team: str | None = None,
    roster: str | Sequence[str] | None = None,
    method: str = DEFAULT_METHOD,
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
    """Advise every eligible team, or the teams that `team` or `roster` names.

    - `matches`: a row per player and match, as files, folders or frames; or Bungie's match reports.
    - `game`: a shipped game's name or a game file. Without one, the profiles are inferred.
    - `team`: a team's name or id, or one of its players.
    - `roster`: a line-up's players, which need not have played together: a list, or one text with commas.
    - `method`: the coaching method, as `playwise coach --help` lists them.
    - `goal`: "win-rate", "learning-rate", or "auto" to go by each team's number of matches.
    - `backtest`: whether to test if teams that moved toward earlier advice improved.
    - `out`, `write_game`: where to write the page, and the game file to edit.
    - `weapon_kills`, `weapons`: the side tables. For "destiny2", `weapons` may be Bungie's manifest.
    - `columns`, `skip_bad_rows`, `config`, `settings`, `seed`, `progress`: the shared arguments.
    """
    options = CoachOptions(
        method=method,
        goal=goal,
        team=team,
        roster=roster,
        backtest=backtest,
        seed=seed,
        progress=progress or silent,
    )
    chosen = load_settings(config, settings)
    return coach_files(
        matches,
        options,
        chosen.coach,
        chosen.reading(columns, skip_bad_rows, progress),
        game=game,
        weapon_kills=weapon_kills,
        weapons=weapons,
        write_game=write_game,
        out=out,
    )
