"""Telling what was settled before a match from what results from it, by a column's name and its values."""

import re
from collections.abc import Iterable

import polars as pl

from playwise.sources.matches.game import LARGEST_TEAM, Before
from playwise.sources.tables.fields import words

_POSITION = re.compile(r"^(team |individual |player )?(position|pos|role|lane)$")
_STANDING = re.compile(
    r"\b(trophy|trophies|power|rank|rating|mmr|elo|sr|lp|level|tier|division|mastery|gear|light|prestige)\b"
)
_OUTCOME = re.compile(r"\b(after|post|end|final|new|change|delta|gain|gained|earned|kills?|deaths?|damage)\b")

SAMPLE = 20_000
"""The rows that a column is judged by."""
_LEAST_CASES = 30
_TELLS_WINNER = 0.9
"""No standing names the winner in this share of the matches; a score or a level reached in them does."""
_FOLLOWS_RESULT = 0.75
_PERSISTENT, _NEARLY_FIXED = 0.5, 0.97
"""Correlations of a player's value with their last: from which it can be a standing, and must be one."""
_SIDE = ("match_id", "team")


def infer_before(frame: pl.DataFrame, names: Iterable[str]) -> Before:
    """Which of the columns `names` is the players' role, and which are standings such as trophies."""
    names = list(names)
    position = next((name for name in names if _is_position(frame, name)), None)
    return Before(
        position=position,
        numbers=tuple(name for name in names if name != position and _is_standing(frame, name)),
    )


def could_be_known(frame: pl.DataFrame, name: str) -> bool:
    """Whether nothing speaks against a number that the user says is known before a match."""
    if not frame[name].dtype.is_numeric() or _OUTCOME.search(" ".join(words(name))):
        return False
    sample = frame.head(SAMPLE)
    differs = sample.select(pl.col(name).n_unique().over("match_id").max() > 1).item()
    return differs and not is_identifier(sample, name) and not gives_result_away(sample, name)


def is_identifier(frame: pl.DataFrame, name: str) -> bool:
    """Whether a column numbers seats or players, whatever it is called."""
    if not frame[name].dtype.is_numeric():
        return False
    rows = _rows(frame, name)
    value = pl.col("value")
    sides = rows.group_by(_SIDE).agg(distinct=value.n_unique() == pl.len()).get_column("distinct")
    seats = {rows.group_by(group).len()["len"].max() for group in (_SIDE, "match_id")}
    if rows["value"].n_unique() in seats and len(sides) >= _LEAST_CASES / 2 and sides.all():
        return True
    players = rows.group_by("player_id").agg(value.first(), fixed=value.n_unique() == 1, rows=pl.len())
    is_own = players["fixed"].all() and players["value"].n_unique() == players.height
    return is_own and (players["rows"] > 1).any()


def gives_result_away(frame: pl.DataFrame, name: str) -> bool:
    """Whether a column was plainly written once the match was over."""
    rows = _rows(frame, name).drop_nulls("win")
    value, win = pl.col("value"), pl.col("win")
    if not rows["value"].dtype.is_numeric():
        rates = rows.group_by("value").agg(win.mean(), pl.len()).filter(pl.col("len") >= _LEAST_CASES)["win"]
        return bool(((rates > _TELLS_WINNER) | (rates < 1 - _TELLS_WINNER)).any())
    leads = rows.group_by("match_id").agg(lead=value.filter(win).mean() - value.filter(~win).mean())["lead"]
    if _is_lopsided(leads.filter(leads != 0) > 0, _TELLS_WINNER):
        return True
    # A rating from after the match has risen since the player's last one if this one was won.
    changes = rows.select(win, change=value.diff().over("player_id")).filter(pl.col("change") != 0)
    return _is_lopsided((changes["change"] > 0) == changes["win"], _FOLLOWS_RESULT)


def _is_position(frame: pl.DataFrame, name: str) -> bool:
    """A place on the scoreboard may be called a position too, but players do not keep to one."""
    if not _POSITION.search(" ".join(words(name))) or not 1 < frame[name].n_unique() <= LARGEST_TEAM:
        return False
    if not frame[name].dtype.is_numeric():
        return True
    value = pl.col("value")
    kept = _rows(frame, name).select((value == value.shift().over("player_id")).mean()).item()
    return bool((kept or 0) >= 0.6) and not gives_result_away(frame, name)


def _is_standing(frame: pl.DataFrame, name: str) -> bool:
    spaced = " ".join(words(name))
    if not frame[name].dtype.is_numeric() or _OUTCOME.search(spaced) or frame[name].n_unique() < 2:
        return False
    pairs = _rows(frame, name).select("value", last=pl.col("value").shift().over("player_id")).drop_nulls()
    persistence = pairs.select(pl.corr("value", "last").fill_nan(0)).item() or 0
    if _STANDING.search(spaced):
        # An upgrade level belongs to the character, so it need not last from one match to the next.
        repeats = pairs.select((pl.col("value") == pl.col("last")).mean()).item() or 0
        fits = pairs.height < _LEAST_CASES or max(persistence, repeats) >= _PERSISTENT
    else:
        changes = frame.select((pl.col(name).diff() != 0).mean()).item() or 0
        # A number that a whole match shares, such as its date or its league, also lasts.
        fits = pairs.height >= _LEAST_CASES and persistence >= _NEARLY_FIXED and changes > 0.3
        fits = fits and not (frame[name].diff().drop_nulls() == 1).all()
    return bool(fits) and not is_identifier(frame, name) and not gives_result_away(frame, name)


def _rows(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows that have a value, in order of play."""
    rows = frame.select(*_SIDE, "player_id", "win", value=frame[name])
    if "time" in frame.columns:
        rows = rows.sort(frame["time"], maintain_order=True)
    return rows.drop_nulls("value")


def _is_lopsided(cases: pl.Series, limit: float) -> bool:
    share = cases.sum() / max(len(cases), 1)
    return len(cases) >= _LEAST_CASES and max(share, 1 - share) > limit
