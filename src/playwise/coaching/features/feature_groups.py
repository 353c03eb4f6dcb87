"""Players' features (the paper's step 2). Each is a ratio of sums over rows: amounts over totals."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from playwise.coaching.data.loadouts import weapon_uses
from playwise.coaching.wording import SHARE
from playwise.core.arrays import Floats, Ints
from playwise.sources.matches.game import GameSpec, Profile, Role
from playwise.sources.matches.tables import MatchTables, encode, has

RESULTS = Profile(name="\0results", role="character", rates=("kills", "deaths"))
"""For comparing kills and deaths too. Its role is "character" so that they never become advice."""


@dataclass(frozen=True, slots=True, eq=False)
class FeatureGroup:
    """A profile's or a weapon slot's features. In a `choice` they exclude each other, as classes do."""

    name: str
    role: Role
    choice: bool
    features: tuple[str, ...]
    units: tuple[str, ...]
    amounts: sparse.csr_array
    """(rows, features)"""
    totals: Floats
    """(rows, features), or (rows, 1) in a choice. Zero where the amount is unknown."""
    profile: Profile | None = None
    """None for a weapon slot, which is advised on but not clustered."""

    def sum_by(self, rows: Ints, targets: Ints, count: int) -> tuple[Floats, Floats]:
        """Amounts and totals summed into `count` rows, where rows[i] is added to targets[i]."""
        indicator = sparse.csr_array((np.ones(len(rows)), (targets, rows)), shape=(count, len(self.totals)))
        return (indicator @ self.amounts).toarray(), indicator @ self.totals


def build_feature_groups(
    frame: pl.DataFrame, tables: MatchTables, game: GameSpec
) -> tuple[list[FeatureGroup], int]:
    """The game's profiles and weapon slots over the rows of `frame`, and the count of unknown weapons."""
    uses = weapon_uses(frame, tables)
    groups = []
    for profile in game.profiles:
        group = _category(frame, profile) if profile.category else _numbers(frame, profile, uses)
        if group is not None:
            groups.append(group)
    # A game that makes `weapon` a category of its own would otherwise be advised on it twice.
    covered = tables.weapon_kills is None and any(profile.category == "weapon" for profile in game.profiles)
    slots = {} if covered else uses.drop_nulls("slot").partition_by("slot", as_dict=True)
    for (slot,), part in sorted(slots.items()):
        names, amounts = _pivot(part, "name", "use", frame.height)
        unit = SHARE + ("kills in the slot" if tables.weapon_kills is not None else "matches")
        totals = amounts.sum(axis=1)[:, None]
        groups.append(
            FeatureGroup(str(slot), "equipment", True, names, (unit,) * len(names), amounts, totals)
        )
    return groups, uses.filter(pl.col("class").is_null())["name"].n_unique()


def _category(frame: pl.DataFrame, profile: Profile) -> FeatureGroup | None:
    if not has(frame, profile.category):
        return None
    picks = frame.select(row=pl.int_range(pl.len()), pick=profile.category, one=1.0).drop_nulls()
    names, amounts = _pivot(picks, "pick", "one", frame.height)
    units = (SHARE + "matches",) * len(names)
    return FeatureGroup(
        profile.name, profile.role, True, names, units, amounts, amounts.sum(axis=1)[:, None], profile
    )


def _numbers(frame: pl.DataFrame, profile: Profile, uses: pl.DataFrame) -> FeatureGroup | None:
    def column(name: str) -> Floats:
        return frame[name].cast(pl.Float64).to_numpy() if has(frame, name) else np.full(frame.height, np.nan)

    parts: list[tuple[str, str, Floats, Floats]] = []  # Each feature's name, unit, amounts and totals.
    if profile.weapon_classes:
        slotted = pl.col("slot").is_not_null()
        wanted = {"all": pl.lit(True), "slotted": slotted, "unslotted": ~slotted}[profile.weapon_classes]
        names, kills = _pivot(uses.drop_nulls("class").filter(wanted), "class", "kills", frame.height)
        all_kills = np.bincount(uses["row"].to_numpy(), uses["kills"].to_numpy(), frame.height).astype(float)
        for index, name in enumerate(names):
            parts.append((name, SHARE + "kills", kills[:, [index]].toarray()[:, 0], all_kills))
    if profile.shares:
        amounts = [column(name) for name in profile.shares]
        total = column(profile.total) if profile.total else np.nansum(amounts, axis=0)
        unit = SHARE + (profile.total or profile.name)
        parts += [(name, unit, amount, total) for name, amount in zip(profile.shares, amounts, strict=True)]
    per = column(profile.per) if profile.per else np.ones(frame.height)
    counted_in = profile.per or ("match" if profile.scale == 1 else "matches")
    scale = "" if profile.scale == 1 else f"{profile.scale:g} "
    unit = profile.unit or f"per {scale}{counted_in}"
    parts += [(name, unit, column(name), per / profile.scale) for name in profile.rates]

    # A column of zeros is how exports say that nothing was recorded.
    parts = [part for part in parts if np.nan_to_num(part[2] * part[3]).any()]
    if not parts:
        return None
    features, units, numerators, denominators = zip(*parts, strict=True)
    known = np.isfinite(np.column_stack(numerators) + np.column_stack(denominators))
    table = sparse.csr_array(np.where(known, np.column_stack(numerators), 0))
    totals = np.where(known, np.column_stack(denominators), 0)
    return FeatureGroup(profile.name, profile.role, False, features, units, table, totals, profile)


def _pivot(long: pl.DataFrame, key: str, value: str, rows: int) -> tuple[tuple[str, ...], sparse.csr_array]:
    """A long table's distinct keys, and its values as (rows, keys)."""
    codes, labels = encode(long[key])
    cells = (long[value].cast(pl.Float64).to_numpy(), (long["row"].to_numpy(), codes))
    return tuple(labels), sparse.csr_array(cells, shape=(rows, len(labels)))
