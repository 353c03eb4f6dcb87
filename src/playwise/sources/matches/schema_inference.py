"""A game file for a plain match table, guessed from its columns."""

import re
from collections.abc import Mapping

import polars as pl

from playwise.core.notes import inform
from playwise.sources.matches.before_match import SAMPLE, gives_result_away, infer_before, is_identifier
from playwise.sources.matches.fields import MATCH_FIELDS
from playwise.sources.matches.game import GameSpec, Profile
from playwise.sources.matches.tables import MatchTables, has
from playwise.sources.tables.fields import words

_MOST_RATES = 8
_MOST_CHOICES = 40
_MOST_CORRELATION = 0.85

_WEAPON_CLASS = re.compile(
    r"\b(rifles?|shotguns?|smgs?|lmgs?|ar|snipers?|pistols?|sidearms?|cannons?|launchers?|bows?|swords?|guns?"
    r"|rockets?|submachine|scout|pulse|fusion)\b"
)
_KILL = re.compile(r"\b(kills|headshots)\b|\b(kill|headshot)$")
_RESULT_OR_ID = re.compile(
    r"^$|^k ?d\b|^(team|opponent|enemy)\b|\b(score|points|rank|rating|mmr|elo|level|xp|kda?|kdr|ratio|id"
    r"|index|unnamed|row|number|slot|seat|duration|streak|piece|placement|standing|wins?|losses|deaths"
    r"|lives|alive|life|age|country|region|platform|name|email|per|order|place|position|pos|tier|badge"
    r"|medal|mvp|party|seed|winner)\b"
)


def infer_game(tables: MatchTables, mapping: Mapping[str, str]) -> GameSpec:
    """Profiles from the standard fields, and from other columns that differ between teammates.

    Scores, ranks and whatever only restates kills or deaths are results, which nobody can adopt.
    Nor are ids, seat numbers, roles and standings from before the match a way to play.
    """
    frame = tables.matches.head(SAMPLE)
    standard = {field.name for field in MATCH_FIELDS}
    extras = [name for name in frame.columns if name not in standard and has(frame, name)]
    before = infer_before(frame, extras)
    settled = {before.position, *before.numbers}
    usable = [
        name
        for name in extras
        if name not in settled
        and not _RESULT_OR_ID.search(_spaced(name))
        and _varies_in_team(frame, name)
        and not is_identifier(frame, name)
    ]
    numeric = [name for name in usable if frame[name].dtype.is_numeric()]
    numbers = [name for name in numeric if not _restates_result(frame, name)]
    kinds_of_kill = [name for name in numeric if _is_part_of_kills(frame, name)]
    by_weapon = tuple(name for name in kinds_of_kill if _WEAPON_CLASS.search(_spaced(name)))
    other_kills = [name for name in kinds_of_kill if name not in by_weapon]
    shares = tuple(name for name in other_kills if name in numbers or len(kinds_of_kill) < 8)
    rates = [name for name in numbers if name not in kinds_of_kill]
    if has(tables.matches, "assists"):
        rates.insert(0, "assists")

    profiles = []
    if has(tables.matches, "class"):
        profiles.append(Profile(name="class", role="character", category="class"))
    if by_weapon:
        profiles.append(Profile(name="weapons", role="equipment", shares=by_weapon, total="kills"))
    elif tables.weapon_kills is not None or has(tables.matches, "weapon"):
        profiles.append(Profile(name="weapons", role="equipment", weapon_classes="all"))
    if shares or rates:
        total = "kills" if shares else None
        profiles.append(
            Profile(name="style", role="style", shares=shares, total=total, rates=tuple(rates[:_MOST_RATES]))
        )
    for name in usable:
        if name in ("weapons", "style"):  # Those names are taken.
            continue
        is_text = frame[name].dtype == pl.String
        has_few_values = is_text and frame[name].n_unique() <= min(_MOST_CHOICES, frame.height / 10)
        if has_few_values and not gives_result_away(frame, name):
            profiles.append(Profile(name=name, role="equipment", category=name))

    used = {name for profile in profiles for name in (profile.category, *profile.shares, *profile.rates)}
    left_out = [name for name in extras if name not in used | settled]
    inform(f"Inferred profiles: {'; '.join(map(_described, profiles)) or 'none'}.")
    if before.position:
        inform(f"The players' role is taken from {before.position}.")
    if before.numbers:
        inform(f"Taken as settled before a match, and never advised on: {', '.join(before.numbers)}.")
    if left_out:
        more = f" and {len(left_out) - 12} more" if len(left_out) > 12 else ""
        inform(f"Not used: {', '.join(left_out[:12])}{more}.")
    inform("To change these, write a game file with coach --write-game FILE.toml and edit it.")
    return GameSpec(columns=dict(mapping), before=before, profiles=tuple(profiles))


def _spaced(name: str) -> str:
    return " ".join(words(name))


def _varies_in_team(frame: pl.DataFrame, name: str) -> bool:
    """Whether teammates differ in it, unlike a map's size or a side's score, and it is no row number."""
    values = frame[name]
    if values.dtype.is_numeric() and (values.diff().drop_nulls() == 1).all():
        return False
    sides = frame.select("match_id", "team", value=values).group_by("match_id", "team").n_unique()
    return bool((sides["value"] > 1).sum() >= 0.05 * sides.height)


def _is_part_of_kills(frame: pl.DataFrame, name: str) -> bool:
    if not has(frame, "kills") or not (_KILL.search(_spaced(name)) or _WEAPON_CLASS.search(_spaced(name))):
        return False
    return bool((frame[name] > frame["kills"]).sum() <= 0.01 * frame.height)


def _restates_result(frame: pl.DataFrame, name: str) -> bool:
    results = [frame[result] for result in ("kills", "deaths") if has(frame, result)]
    correlations = (pl.select(pl.corr(pl.lit(frame[name]), pl.lit(result))).item() or 0 for result in results)
    return any(abs(correlation) > _MOST_CORRELATION for correlation in correlations)


def _described(profile: Profile) -> str:
    parts = [
        f"the most played {profile.category}" if profile.category else "",
        "share of kills by weapon class" if profile.weapon_classes else "",
        f"{', '.join(profile.shares)} as shares of kills" if profile.shares else "",
        f"{', '.join(profile.rates)} per match" if profile.rates else "",
    ]
    return f"{profile.name} ({', and '.join(filter(None, parts))})"
