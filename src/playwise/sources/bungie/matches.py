"""One match report as a row per player, with repeated entries merged and those without a team left out."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from playwise.sources.bungie import modes
from playwise.sources.bungie.json_documents import OTHER
from playwise.sources.bungie.schemas import SUCCESS, Account, Count, Document, Entry, Statistic, StyleValues

CLASSES = {3655393761: "Titan", 671679327: "Hunter", 2271682572: "Warlock"}
COUNTS = ("kills", "deaths", "assists", "ability kills", "grenade kills", "melee kills", "super kills")

_VICTORY = 0
_NO_STYLE = StyleValues()


@dataclass(slots=True)
class PlayerRow:
    """A player in a match, over all of their entries."""

    id: str
    account: Account
    team: int
    party: float | None
    character: str | None
    counts: list[float | None]
    """In the order of COUNTS."""
    weapons: dict[int, float]


@dataclass(slots=True)
class Match:
    id: str
    time: datetime | None
    mode: int
    modes: frozenset[int]
    players: list[PlayerRow]
    won: dict[int, bool | None]
    """By team."""
    merged: int
    """Entries that were a player's second or later."""
    teamless: int


def as_match(document: Document) -> Match | str:
    """The match, or the reason why the document is none that can be coached."""
    if document.error_code != SUCCESS:
        return f"error replies ({(document.error_status or str(document.error_code))[:60]})"
    report = document.content
    details = report.activity_details
    if details is None or report.entries is None:
        return "history pages" if details or report.activities is not None else OTHER
    every = details.all_modes
    if reason := modes.reason_to_skip(every):
        return reason

    by_player: dict[str, list[Entry]] = {}
    nameless = 0
    for entry in report.entries:
        if (id := str(entry.player.destiny_user_info.membership_id or 0)) == "0":
            nameless += 1
        else:
            by_player.setdefault(id, []).append(entry)
    players, votes = [], dict[int, Counter[bool]]()
    for id, entries in by_player.items():
        main = entries[0] if len(entries) == 1 else max(entries, key=_presence)
        # Team -1 is someone who left before being placed. It comes with the standing of a win.
        if (team := _team(main)) >= 0:
            players.append(_player_row(id, team, main, entries))
            if team not in votes:
                votes[team] = Counter()
            if (standing := _value(main.values.standing, main.standing)) is not None:
                votes[team][standing == _VICTORY] += 1
    if len(votes) != 2:
        return modes.FREE_FOR_ALL if len(votes) > 2 else "reports without two teams"

    won = {team: own[True] > own[False] if own else None for team, own in votes.items()}
    for listed in report.teams or ():
        if listed.team_id in won and listed.standing:
            won[listed.team_id] = listed.standing.basic.value == _VICTORY
    if all(won.values()):
        won = dict.fromkeys(won)
    return Match(
        id=str(details.instance_id),
        time=report.time,
        mode=modes.corrected(details.mode, details.director_activity_hash),
        modes=every,
        players=players,
        won=won,
        merged=len(report.entries) - nameless - len(by_player),
        teamless=nameless + len(by_player) - len(players),
    )


def _player_row(id: str, team: int, main: Entry, entries: list[Entry]) -> PlayerRow:
    counts: list[float | None] = [None] * len(COUNTS)
    weapons: dict[int, float] = {}
    for entry in entries:
        values, extended = entry.values, entry.extended
        style = (extended and extended.values) or _NO_STYLE
        given: tuple[Count | None, ...] = (
            *(values.kills, values.deaths, values.assists, style.weapon_kills_ability),
            *(style.weapon_kills_grenade, style.weapon_kills_melee, style.weapon_kills_super),
        )
        counts = [
            before if count is None else (before or 0.0) + count.basic.value
            for before, count in zip(counts, given, strict=True)
        ]
        for use in (extended and extended.weapons) or ():
            if kills := use.values.unique_weapon_kills:
                weapons[use.reference_id] = weapons.get(use.reference_id, 0.0) + kills.basic.value
    player = main.player
    character = CLASSES.get(player.class_hash or 0)
    if character is None and player.character_class in CLASSES.values():
        character = player.character_class
    party = _value(main.values.fireteam_id, None)
    return PlayerRow(id, player.destiny_user_info, team, party, character, counts, weapons)


def _presence(entry: Entry) -> tuple[bool, float]:
    return _team(entry) >= 0, _value(entry.values.time_played_seconds, None) or 0


def _team(entry: Entry) -> int:
    return int(entry.values.team.basic.value) if entry.values.team else -1


def _value(statistic: Statistic | None, otherwise: float | None) -> float | None:
    return statistic.basic.value if statistic else otherwise
