"""Each side's chance in matches still to come."""

from dataclasses import replace

import numpy as np
import polars as pl

from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.lookup import find_codes, find_players, note_unknown
from playwise.coaching.win_model.model import WinModel
from playwise.coaching.win_model.season import Season, as_labels, context_columns
from playwise.coaching.win_model.terms import STANDING
from playwise.core.arrays import Floats, Ints, spans, sums
from playwise.core.errors import PlaywiseError
from playwise.core.notes import warn
from playwise.sources.matches.tables import has
from playwise.sources.tables.fields import find_column

MOST_SIDES = 100
_FEW_MATCHES = 100
_SURE_FAVOURITE = 0.5
"""Where no pick is given, a player is taken to keep to one that has this share of their recent matches."""


def match_odds(model: WinModel, upcoming: pl.DataFrame) -> pl.DataFrame:
    """A row of `match_id`, `team` and `p_win` per side, in order of first appearance."""
    season = model.season
    keys = upcoming.select("match_id", "team").with_row_index("row")
    keys = keys.with_columns(
        match=pl.min("row").over("match_id"), side=pl.min("row").over("match_id", "team")
    ).sort("match", "side", "row")
    frame, row_match = upcoming[keys["row"]], keys["match"].rle_id().to_numpy().astype(np.int64)
    starts = np.flatnonzero(np.diff(keys["side"].to_numpy().astype(np.int64), prepend=-1, append=-1))
    match = row_match[starts[:-1]]
    first, second = _pairings(match, frame["match_id"].gather(starts[:-1]))
    if len(season.won) < _FEW_MATCHES:
        warn(f"The odds rest on only {len(season.won)} decided matches, and so stay close to even.")

    if any(
        has(frame, name) for name in ("weapon", *(own.name for own in season.choices if own.through_kills))
    ):
        model.note_kills()
    player = find_players(season, frame["player_id"])
    contexts = {
        name: find_codes(frame[column], season.labels[name], None if name == "side" else name)
        for name, column in context_columns(season.game).items()
        if name in season.labels and has(frame, column)
    }
    line_ups = model.line_ups(starts, (first, second), player, _picks(season, frame, player), contexts)
    standings = {
        term: season.standing(term.of, _numbers(frame, term.of), row_match)
        for term in season.line_ups.numbers
        if term.kind == STANDING and has(frame, term.of)
    }
    line_ups = replace(line_ups, numbers=line_ups.numbers | standings)
    log_odds = model.log_odds(line_ups)
    if has(frame, "patch"):
        lost = model.lost_to_patch(frame["patch"].gather(starts[first]))
        log_odds -= lost * model.posterior.effects(model.pick_features(line_ups))

    # Luce's choice rule, which for two sides is the logistic function.
    has_rival = second >= 0
    against = sums(first, np.exp(-log_odds), len(match)) + sums(
        second[has_rival], np.exp(log_odds[has_rival]), len(match)
    )
    chance = 1 / (1 + against)
    total = np.where(np.bincount(match) > 1, sums(match, chance), 1)
    sides = frame[starts[:-1]].select(pl.col("match_id").cast(pl.String).str.replace_all("\x1f", "/"), "team")
    return sides.with_columns(p_win=chance / total[match])


def _pairings(match: Ints, ids: pl.Series) -> tuple[Ints, Ints]:
    """Every pair of sides in a match, and each side that is alone against none."""
    counts = np.bincount(match)
    if counts.max() > MOST_SIDES:
        raise PlaywiseError(
            f'The upcoming match "{ids[int(np.argmax(counts[match]))]}" has {counts.max():,} sides.',
            f"Give each match its own id; one can have up to {MOST_SIDES} sides.",
        )
    second, first = spans(np.concatenate([[0], counts.cumsum()]), match)
    alone = counts[match[first]] == 1
    if alone.any():
        warn(f"Upcoming matches with one side, which is set against an average one: {alone.sum():,}.")
    wanted = alone | (first < second)
    return first[wanted], np.where(alone, -1, second)[wanted]


def _picks(season: Season, frame: pl.DataFrame, player: Ints) -> dict[str, Ints]:
    """A weapon slot is read from a column of its name, or else from `weapon`."""
    picks, slots = {}, [choice for choice in season.choices if choice.column is None]
    in_weapon = {}
    if slots and has(frame, "weapon"):
        weapons = _weapon_names(season, frame["weapon"])
        in_weapon = {slot.name: find_codes(weapons, slot.options, None) for slot in slots}
        unknown = np.max(list(in_weapon.values()), axis=0) < 0
        note_unknown("weapon", weapons.filter(unknown), pl.Series([n for s in slots for n in s.options]))
    for choice in season.choices:
        codes, column = _expected(season, choice, player), choice.column
        if choice.name in in_weapon:
            own = in_weapon[choice.name]
            codes = np.where((own >= 0) | (unknown & weapons.is_not_null().to_numpy()), own, codes)
        if column is None and choice.name != "weapon":
            column = find_column(choice.name, frame.columns)
        if column is not None and has(frame, column):
            given = frame[column] if choice.column else _weapon_names(season, frame[column])
            codes = np.where(
                given.is_null().to_numpy(), codes, find_codes(given, choice.options, choice.name)
            )
        picks[choice.name] = codes
    return picks


def _expected(season: Season, choice: Choice, player: Ints) -> Ints:
    distinct, index = np.unique(player, return_inverse=True)
    shares = season.history.recent_shares(choice, distinct)
    return np.where(shares.max(axis=1) >= _SURE_FAVOURITE, shares.argmax(axis=1), -1)[index]


def _weapon_names(season: Season, given: pl.Series) -> pl.Series:
    """A weapon may be given by its key in the weapon table."""
    weapons = season.league.tables.weapons
    if weapons is None or not has(weapons, "name"):
        return as_labels(given)
    return as_labels(given).replace(dict(weapons.select("weapon", "name").drop_nulls().iter_rows()))


def _numbers(frame: pl.DataFrame, column: str) -> Floats:
    numbers = frame[column].cast(pl.Float64, strict=False)
    if (bad := frame[column].filter(numbers.is_null()).drop_nulls()).len():
        raise PlaywiseError(
            f'The upcoming matches have "{bad[0]}" for {column}.', "Write a number or leave it blank."
        )
    return numbers.to_numpy()
