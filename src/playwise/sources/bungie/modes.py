"""Destiny 2's game modes, by number and by name. A match lists its own mode and the wider ones it is in."""

import re
from collections.abc import Iterable

from playwise.core.errors import PlaywiseError, suggest

ANY_PVP = 5
PVE, FREE_FOR_ALL = "PvE reports", "free-for-all reports"

NAMES = {
    ANY_PVP: "All PvP",
    10: "Control",
    12: "Clash",
    15: "Crimson Doubles",
    19: "Iron Banner",
    25: "Mayhem",
    31: "Supremacy",
    32: "Private",
    37: "Survival",
    38: "Countdown",
    39: "Trials of the Nine",
    41: "Trials Countdown",
    42: "Trials Survival",
    43: "Iron Banner Control",
    44: "Iron Banner Clash",
    45: "Iron Banner Supremacy",
    49: "All Doubles",
    50: "Doubles",
    51: "Private Clash",
    52: "Private Control",
    53: "Private Supremacy",
    54: "Private Countdown",
    55: "Private Survival",
    56: "Private Mayhem",
    59: "Showdown",
    60: "Lockdown",
    62: "Team Scorched",
    65: "Breakthrough",
    67: "Salvage",
    68: "Iron Banner Salvage",
    69: "Competitive",
    70: "Quickplay",
    71: "Clash Quickplay",
    72: "Clash Competitive",
    73: "Control Quickplay",
    74: "Control Competitive",
    80: "Elimination",
    81: "Momentum",
    84: "Trials of Osiris",
    88: "Rift",
    89: "Zone Control",
    90: "Iron Banner Rift",
    91: "Iron Banner Zone Control",
    92: "Relic",
}
_FREE_FOR_ALL = {48: "Rumble", 57: "Private Rumble", 61: "Scorched"}
_ANY_PVE, _GAMBIT = 7, (63, 64, 75)
_SHORT_NAMES = {"pvp": ANY_PVP, "crucible": ANY_PVP, "trials": 84, "osiris": 84, "comp": 69}


COMPETITIVE = 69
_COMPETITIVE_PLAYLISTS = {2754695317, 2607135461, 814159553}
"""Values of `directorActivityHash`. Bungie lists many of their matches under no playlist, or as Quickplay."""
_QUICKPLAY = 70
_AS_COMPETITIVE = {_QUICKPLAY: COMPETITIVE, 71: 72, 73: 74}
MISLABELLED = frozenset({*_AS_COMPETITIVE, *_AS_COMPETITIVE.values()})
"""The modes for which Bungie's own filter gives too few matches, or too many."""


def corrected(mode: int, playlist: int | None) -> int:
    return _AS_COMPETITIVE.get(mode, mode) if playlist in _COMPETITIVE_PLAYLISTS else mode


def all_corrected(modes: Iterable[int], playlist: int | None) -> frozenset[int]:
    own = frozenset(corrected(mode, playlist) for mode in modes)
    return own | {COMPETITIVE} if playlist in _COMPETITIVE_PLAYLISTS else own


def mode_name(number: int) -> str:
    return NAMES.get(number, f"Mode {number}")


def reason_to_skip(modes: frozenset[int]) -> str | None:
    """Why a match in these modes has no teams to coach, if that is so."""
    if not modes.isdisjoint(_FREE_FOR_ALL):
        return FREE_FOR_ALL
    # Gambit has two teams, but nearly all of its kills are of the game's own enemies.
    if modes.isdisjoint(NAMES) or not modes.isdisjoint((_ANY_PVE, *_GAMBIT)):
        return PVE
    return None


def mode_numbers(wanted: str | Iterable[str]) -> tuple[int, ...]:
    """Modes as a user gives them: names or numbers, in a list or between commas."""
    given = [wanted] if isinstance(wanted, str) else wanted
    return tuple(dict.fromkeys(_number(part) for text in given for part in text.split(",") if part.strip()))


def _number(text: str) -> int:
    known = _SHORT_NAMES | {_key(name): number for number, name in (NAMES | _FREE_FOR_ALL).items()}
    digits = re.fullmatch(r"(?:mode)?([0-9]{1,6})", _key(text))
    number = int(digits[1]) if digits else known.get(_key(text))
    if number is None:
        raise PlaywiseError(
            f'Destiny 2 has no team PvP mode "{text.strip()}".',
            f"{suggest(text.strip(), NAMES.values())} A mode's number works too.",
        )
    if number in (*_FREE_FOR_ALL, _ANY_PVE, *_GAMBIT):
        raise PlaywiseError(
            f'The mode "{text.strip()}" is {"free-for-all" if number in _FREE_FOR_ALL else "PvE"}, '
            "so it has no PvP teams to coach.",
            "Choose a team mode, such as Control or Trials of Osiris.",
        )
    return number


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
