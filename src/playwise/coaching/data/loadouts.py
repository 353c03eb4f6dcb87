"""Which weapons each row used, with their classes and slots."""

import polars as pl

from playwise.sources.matches.tables import MatchTables, has

_ONLY_SLOT = "weapon"
_NEEDED = ("match_id", "player_id", "weapon", "kills")


def weapon_uses(frame: pl.DataFrame, tables: MatchTables) -> pl.DataFrame:
    """A row per weapon and row of `frame`: `row`, `name`, `class`, `slot`, `kills` and `use`.

    Use is in kills where there is a table of kills by weapon. Otherwise it is in matches, and
    all of a row's kills go to its `weapon`. A weapon that the weapon table lacks has no class.
    """
    # Without the table's other columns, one of which may be called "row" too.
    rows = frame.select(name for name in _NEEDED if name in frame.columns).with_row_index("row")
    if tables.weapon_kills is not None:
        uses = (
            rows.select("row", "match_id", "player_id")
            .join(tables.weapon_kills, on=["match_id", "player_id"], maintain_order="left_right")
            .unique(["row", "weapon"], keep="first", maintain_order=True)
            .select("row", "weapon", "kills", use="kills")
        )
    else:
        uses = rows.select(
            "row",
            weapon=pl.col("weapon") if has(frame, "weapon") else pl.lit(None, pl.String),
            kills=pl.col("kills").fill_null(0) if has(frame, "kills") else pl.lit(1),
            use=pl.lit(1),
        )
    uses = uses.drop_nulls().cast({"kills": pl.Float64}).filter(pl.col("use") > 0)

    name, weapons = pl.col("weapon"), tables.weapons
    if weapons is None:
        return uses.with_columns(name.alias("class"), name=name, slot=pl.lit(_ONLY_SLOT))
    described = weapons.unique("weapon", keep="first").select(
        "weapon",
        (pl.col("class") if has(weapons, "class") else name).alias("class"),
        name=pl.col("name") if has(weapons, "name") else name,
        slot=pl.col("slot") if has(weapons, "slot") else pl.lit(_ONLY_SLOT),
    )
    joined = uses.join(described, on="weapon", how="left", maintain_order="left")
    return joined.with_columns(name=pl.coalesce("name", name))
