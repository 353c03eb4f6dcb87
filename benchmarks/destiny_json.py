"""Simulated matches and weapons, written out in the shape of Bungie's replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from playwise.core.arrays import Ints
from playwise.sources.bungie import manifest, matches

N = TypeVar("N", int, Ints)

_PRIMARIES = ("Auto Rifle", "Scout Rifle", "Pulse Rifle", "Hand Cannon", "Submachine Gun", "Sidearm")
ARMOURY = (
    _PRIMARIES,
    (*_PRIMARIES, "Trace Rifle"),
    (
        "Rocket Launcher",
        "Shotgun",
        "Sniper Rifle",
        "Grenade Launcher",
        "Sword",
        "Fusion Rifle",
        "Linear Fusion Rifle",
    ),
)
"""The fourteen classes of the paper's time, by slot. Each has two models."""

_TEAMS = (18, 19)
_SECONDS = 600
_STYLES = ("weaponKillsAbility", "weaponKillsGrenade", "weaponKillsMelee", "weaponKillsSuper")
_MEDALS = ("Multi2x", "Streak5x", "StreakShutdown", "Payback", "Avenger", "Defense")


@dataclass(frozen=True, slots=True, kw_only=True)
class Performance:
    player: int
    side: int
    party: int
    character: int
    kills: int
    deaths: int
    assists: int
    style: Sequence[int]
    weapons: dict[int, int]


def membership_id(player: int) -> str:
    return str(4611686018500000000 + player)


def weapon_hash(slot: N, kind: N, model: N) -> N:
    return 3_000_000_000 + 1000 * slot + 10 * kind + model


def envelope(response: Any) -> dict[str, Any]:
    status = {"ErrorCode": 1, "ThrottleSeconds": 0, "ErrorStatus": "Success", "Message": "Ok"}
    return {"Response": response, **status, "MessageData": {}}


def items() -> dict[str, Any]:
    """The table of item definitions: the weapons, and a helmet, since most items are not weapons."""
    sub_types = {name: number for number, name in manifest.CLASSES.items()}
    table = {"1": {"displayProperties": {"name": "Simulated Helmet"}, "itemType": 2, "itemSubType": 26}}
    for slot, (bucket, slot_name) in enumerate(manifest.SLOTS.items()):
        for kind, name in enumerate(ARMOURY[slot]):
            for model in range(2):
                table[str(weapon_hash(slot, kind, model))] = {
                    "displayProperties": {"name": f"Simulated {name} {slot_name[0].upper()}{model + 1}"},
                    "inventory": {"bucketTypeHash": bucket},
                    "itemType": manifest.WEAPON,
                    "itemSubType": sub_types[name],
                }
    return table


def report(
    number: int, time: datetime, modes: Sequence[int], performances: Sequence[Performance], winner: int
) -> dict[str, Any]:
    scores = [sum(own.kills for own in performances if own.side == side) for side in range(2)]
    standings = [_statistic(side != winner, "Victory" if side == winner else "Defeat") for side in range(2)]
    details = {"referenceId": 1, "directorActivityHash": 1, "instanceId": str(8_000_000_000 + number)}
    details |= {"mode": modes[-1], "modes": list(modes), "isPrivate": False, "membershipType": 3}
    teams = [
        {"teamId": team, "standing": standing, "score": _statistic(score), "teamName": str(team)}
        for team, standing, score in zip(_TEAMS, standings, scores, strict=True)
    ]
    return envelope(
        {
            "period": f"{time:%Y-%m-%dT%H:%M:%SZ}",
            "startingPhaseIndex": 0,
            "activityWasStartedFromBeginning": False,
            "activityDetails": details,
            "entries": [_entry(own, standings[own.side], scores[own.side]) for own in performances],
            "teams": teams,
        }
    )


def _entry(own: Performance, standing: dict[str, Any], team_score: int) -> dict[str, Any]:
    lives, defeated = max(own.deaths, 1), own.kills + own.assists
    values = {
        "assists": own.assists,
        "score": own.kills,
        "kills": own.kills,
        "averageScorePerKill": 1,
        "deaths": own.deaths,
        "averageScorePerLife": own.kills / (own.deaths + 1),
        "completed": 1,
        "opponentsDefeated": defeated,
        "efficiency": defeated / lives,
        "killsDeathsRatio": own.kills / lives,
        "killsDeathsAssists": (own.kills + own.assists / 2) / lives,
        "activityDurationSeconds": _SECONDS,
        "team": _TEAMS[own.side],
        "completionReason": 1,
        "fireteamId": 1.25e17 * (own.party + 1),
        "startSeconds": 0,
        "timePlayedSeconds": _SECONDS,
        "playerCount": 8,
        "teamScore": team_score,
    }
    medals = {f"medal{name}": 1 for name in _MEDALS[: own.kills // 3]}
    styles = dict(zip(_STYLES, own.style, strict=True))
    precision = sum(kills // 2 for kills in own.weapons.values())
    extended = {
        "values": _statistics(medals | {"allMedalsEarned": len(medals), "precisionKills": precision} | styles)
    }
    # As in real reports, a weapon without a kill is not listed, and neither is an empty list.
    weapons: Any = [_weapon(id, kills) for id, kills in own.weapons.items() if kills]
    class_hash, class_name = list(matches.CLASSES.items())[own.character]
    name = f"Simulated{own.player + 1:05}"
    account = {
        "iconPath": "/img/simulated.jpg",
        "crossSaveOverride": 0,
        "applicableMembershipTypes": [3],
        "isPublic": True,
        "membershipType": 3,
        "membershipId": membership_id(own.player),
        "displayName": name,
        "bungieGlobalDisplayName": name,
        "bungieGlobalDisplayNameCode": own.player % 9999 + 1,
    }
    looks = {"raceHash": 1, "genderHash": 1, "characterLevel": 50, "lightLevel": 1500, "emblemHash": 1}
    return {
        "standing": int(standing["basic"]["value"]),
        "score": _statistic(own.kills),
        "player": {"destinyUserInfo": account, "characterClass": class_name, "classHash": class_hash} | looks,
        "characterId": str(2305843009300000000 + own.player),
        "values": _statistics(values) | {"standing": standing},
        "extended": ({"weapons": weapons} if weapons else {}) | extended,
    }


def _weapon(id: int, kills: int) -> dict[str, Any]:
    values = {
        "uniqueWeaponKills": kills,
        "uniqueWeaponPrecisionKills": kills // 2,
        "uniqueWeaponKillsPrecisionKills": kills // 2 / kills,
    }
    return {"referenceId": id, "values": _statistics(values)}


def _statistics(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _statistic(value) for name, value in values.items()}


def _statistic(value: float, shown: str | None = None) -> dict[str, Any]:
    return {"basic": {"value": float(value), "displayValue": shown or f"{value:.3g}"}}
