"""The typed tables that the coach works from, whichever reader made them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from playwise.core.arrays import Ints


@dataclass(frozen=True, slots=True)
class MatchTables:
    """What a reader hands to the coach. Text that is unknown is null.

    `matches` has a row per player and match: `match_id`, `team`, `player_id` (text) and `win`
    (boolean, null for a draw); optionally `time` (datetime), `team_name`, `player_name`, `class`,
    `weapon`, `mode`, `map`, `patch` (text), and numbers under the names that the game file uses.
    `weapon_kills` has `match_id`, `player_id`, `weapon` and `kills`.
    `weapons` has `weapon`, `class` and `slot`, and `name` where `weapon` is only a key.
    `counts` is what the reader left out or mended, by reason. `bad_rows` has its keys that are bad rows.
    """

    matches: pl.DataFrame
    weapon_kills: pl.DataFrame | None = None
    weapons: pl.DataFrame | None = None
    counts: Mapping[str, int] = field(default_factory=dict)
    bad_rows: frozenset[str] = frozenset()


def has(frame: pl.DataFrame, column: str | None) -> bool:
    """Whether the column is there and holds anything."""
    return column in frame.columns and frame[column].null_count() < frame.height


def encode(values: pl.Series) -> tuple[Ints, pl.Series]:
    """Each value's position among the sorted distinct values (-1 for null), and those values."""
    labels = values.unique().drop_nulls().cast(pl.String).sort()
    return positions(values, labels), labels


def positions(values: pl.Series, labels: pl.Series) -> Ints:
    """Each value's position in `labels`, or -1."""
    codes = values.cast(pl.String).cast(pl.Enum(labels), strict=False).to_physical()
    return codes.cast(pl.Int32).fill_null(-1).to_numpy()
