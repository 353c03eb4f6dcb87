"""Small reports to work out by hand."""


def statistics(**values):
    return {name: {"basic": {"value": float(value)}} for name, value in values.items()}


def entry(
    player,
    *,
    team=18,
    standing=0,
    kills=0,
    seconds=600,
    class_hash=2271682572,
    weapons=(),
    grenade=0,
    name=None,
):
    account = {
        "membershipId": str(player),
        "membershipType": 3,
        "bungieGlobalDisplayName": f"Player{player}" if name is None else name,
        "bungieGlobalDisplayNameCode": player,
    }
    used = [{"referenceId": id, "values": statistics(uniqueWeaponKills=n)} for id, n in dict(weapons).items()]
    return {
        "player": {"destinyUserInfo": account, "classHash": class_hash},
        "values": statistics(
            kills=kills, deaths=1, assists=2, team=team, standing=standing, timePlayedSeconds=seconds
        ),
        "extended": {"weapons": used, "values": statistics(weaponKillsGrenade=grenade)},
    }


def report(entries=None, *, id=1, day=1, modes=(5, 10), teams=()):
    return {
        "period": f"2025-03-{day:02}T12:00:00Z",
        "activityDetails": {"instanceId": str(id), "mode": modes[-1], "modes": list(modes)},
        "entries": entries
        or [entry(1), entry(2), entry(3, team=19, standing=1), entry(4, team=19, standing=1)],
        "teams": [{"teamId": team} | statistics(standing=own) for team, own in dict(teams).items()],
    }
