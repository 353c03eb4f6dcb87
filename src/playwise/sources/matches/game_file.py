"""Reading and writing game files."""

from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from playwise.core.errors import NewerFormat, PlaywiseError, suggest
from playwise.core.settings import read_toml, respelled, validated
from playwise.sources.matches.game import GAME_VERSION, GameSpec

SHIPPED = Path(__file__).parent / "games"

_HEADING = "# A Playwise game file. Edit it, then run: playwise coach MATCHES --game FILE.toml"


def find_game(game: str | PathLike[str]) -> Path:
    """The file of a shipped game by its name, or else the path as given."""
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}
    if isinstance(game, str) and game.casefold() in shipped:
        return shipped[game.casefold()]
    path = Path(game)
    if not path.suffix and not path.is_file():
        raise PlaywiseError(
            f'There is no game called "{game}".',
            f"{suggest(str(game), shipped)} Or give the path of a game file, or leave --game out.",
        )
    return path


def load_game(game: str | PathLike[str]) -> GameSpec:
    path = find_game(game)
    stored = respelled(GameSpec, read_toml(path))
    if isinstance(version := stored.get("version"), int) and version > GAME_VERSION:
        raise NewerFormat(path, version, GAME_VERSION)
    if isinstance(columns := stored.get("columns"), dict):
        stored["columns"] = {field.casefold(): column for field, column in columns.items()}
    return validated(GameSpec, stored, origin=str(path))


def game_text(game: GameSpec) -> str:
    """The game as TOML, with the weights and the learning metric spelled out so that they invite editing."""
    values: dict[str, Any] = {"version": GAME_VERSION} | game.model_dump(exclude_defaults=True)
    values["learning"] = game.learning.model_dump()
    for profile, stored in zip(game.profiles, values.get("profiles", ()), strict=True):
        stored["team_weight"], stored["player_weight"] = profile.weights
    return f"{_HEADING}\n{tomli_w.dumps(values)}"
