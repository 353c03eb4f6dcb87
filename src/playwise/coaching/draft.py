"""A player's picks in order of win chance, given the allies, enemies, bans and map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from playwise.coaching.win_model import terms
from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.lookup import find_choice, find_codes, find_picks, find_players
from playwise.coaching.win_model.model import WinModel
from playwise.coaching.win_model.season import context_columns
from playwise.coaching.win_model.terms import LineUps
from playwise.core.arrays import Ints
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.notes import inform, warn
from playwise.sources.matches.game import LARGEST_TEAM
from playwise.stats.descriptive import Z_95


@dataclass(frozen=True, slots=True)
class Draft:
    """`playwise.draft` documents each field."""

    player: str
    allies: list[str]
    enemies: list[str]
    banned: list[str]
    where: dict[str, str]
    feature: str | None

    @classmethod
    def of(
        cls,
        player: str,
        allies: str | Sequence[str],
        enemies: str | Sequence[str],
        banned: str | Sequence[str],
        where: Mapping[str, str] | None,
        feature: str | None,
    ) -> Self:
        """With all names as text, since a game may number its players and heroes."""
        picks = ([own] if isinstance(own, str) else list(map(str, own)) for own in (allies, enemies, banned))
        ours, theirs, barred = picks
        place = {name: str(value) for name, value in (where or {}).items()}
        return cls(str(player), ours, theirs, barred, place, feature)


def rank_picks(model: WinModel, draft: Draft) -> pl.DataFrame:
    """Gains are against the player's usual mix of what is left, and null unless the model may promise."""
    season, choice = model.season, find_choice(model.season, draft.feature)
    largest = min(int(season.league.sides.size.max()), LARGEST_TEAM)
    if max(len(draft.allies) + 1, len(draft.enemies)) > largest:
        raise PlaywiseError(
            f"No side in the matches has more than {largest} players.",
            f"Give at most {largest - 1} allies and {largest} enemies.",
        )
    player = find_players(season, pl.Series([draft.player], dtype=pl.String))
    allies, enemies, banned = (find_picks(choice, own) for own in (draft.allies, draft.enemies, draft.banned))
    contexts = _contexts(model, draft.where)
    role = model.roles.of_player[player]
    if "position" in season.labels:
        role = np.array([contexts.setdefault("position", int(role[0]))])

    taken = {"no": [banned], "team": [banned, allies], "match": [banned, allies, enemies]}[choice.unique]
    is_open = ~np.isin(np.arange(len(choice.options)), np.concatenate(taken))
    if not is_open.any():
        raise PlaywiseError(f"Every {choice.name} is banned or taken.", "Leave at least one.")
    suits = model.roles.fitting(choice, role)[0]
    if role[0] == model.roles.of_player[player[0]]:
        suits = suits | season.history.pool(choice, player)[0]
    if (is_open & suits).any() and (left_out := int((is_open & ~suits).sum())):
        inform(f"Options that do not fit the role ({model.roles.names[role[0]]}) are left out: {left_out}.")
        is_open &= suits
    options = np.flatnonzero(is_open)
    usual = season.history.recent_shares(choice, player)[0, options]
    usual = usual if usual.any() else choice.shares[options]
    usual = usual / usual.sum()

    line_ups = _line_ups(model, choice, int(player[0]), options, (allies, enemies), contexts)
    log_odds = model.log_odds(line_ups)
    baseline = usual @ log_odds
    log_odds = baseline + model.trust * (log_odds - baseline)
    differences = sparse.csr_array(np.eye(len(options)) - usual) @ model.pick_features(line_ups)
    margin = Z_95 * model.trust * model.posterior.deviations(differences)
    gains = {
        name: expit(log_odds + sign * margin) - expit(baseline)
        for name, sign in (("gain", 0), ("low", -1), ("high", 1))
    }
    rows = pl.DataFrame(
        {"choice": [choice.options[own] for own in options], "p_win": expit(log_odds), **gains}
    )
    if model.validation.passed:
        inform(model.validation.note)
    else:
        warn(f"The order is only the model's best guess. {model.validation.note}")
        rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in gains)
    rows = rows.with_columns(matches=season.history.played(choice, player)[0, options])
    rows = rows.sort("p_win", descending=True, maintain_order=True)
    return rows.select(pl.int_range(1, pl.len() + 1).alias("rank"), pl.all())


def _contexts(model: WinModel, where: Mapping[str, str]) -> dict[str, int]:
    """A column can be named as the matches have it, or as mode, map, side or position."""
    season, columns = model.season, context_columns(model.season.game)
    names = {name: name for name in columns} | {column.casefold(): name for name, column in columns.items()}
    contexts = {}
    for column, value in where.items():
        name = names.get(column.casefold())
        if name in season.labels:
            contexts[name] = int(find_codes(pl.Series([value]), season.labels[name], name)[0])
        elif name is not None or column in season.league.tables.matches.columns:
            inform(f"The model does not vary by {column}, so that changes nothing.")
        else:
            raise PlaywiseError(f'The matches have no column "{column}".', suggest(column, names))
    return contexts


def _line_ups(
    model: WinModel,
    choice: Choice,
    player: int,
    options: Ints,
    others: tuple[Ints, Ints],
    contexts: dict[str, int],
) -> LineUps:
    """Side i has the player with option i, and the last side is the enemy. All the others are average."""
    allies, enemies = others
    size = max(round(model.season.team_size), len(allies) + 1, len(enemies))
    picks, players = np.full((2, len(options) + 1, size), -1)
    picks[:-1, 0], players[:-1, 0] = options, player
    picks[:-1, 1 : len(allies) + 1], picks[-1, : len(enemies)] = allies, enemies
    known = {name: np.full(picks.shape, code) for name, code in contexts.items()}
    if "position" in known:
        known["position"][:, 1:] = known["position"][-1] = -1
    if "side" in known:
        has_opposite = contexts["side"] >= 0 and len(model.season.labels["side"]) == 2
        known["side"][-1] = 1 - contexts["side"] if has_opposite else -1
    line_ups = model.line_ups(
        np.arange(len(options) + 2) * size,
        (np.arange(len(options)), np.full(len(options), len(options))),
        players.ravel(),
        {choice.name: picks.ravel()},
        {name: codes.ravel() for name, codes in known.items()},
    )
    is_named = (players.ravel() >= 0)[:, None]
    numbers = {
        term: values if term.kind == terms.POPULARITY else np.where(is_named, values, np.nan)
        for term, values in line_ups.numbers.items()
    }
    return replace(line_ups, numbers=numbers)
