"""For the studio: how often each option is picked, and what it is worth once skill is allowed for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from playwise.coaching.win_model import terms
from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.lookup import find_choice
from playwise.coaching.win_model.model import WinModel, one_thread
from playwise.coaching.win_model.posterior import MOST_SHARED, Dynamics, Posterior, Prior
from playwise.coaching.win_model.season import Season, as_labels
from playwise.coaching.win_model.terms import Term
from playwise.core.arrays import Floats, Ints
from playwise.core.errors import PlaywiseError, suggest
from playwise.sources.matches.tables import has
from playwise.sources.tables.fields import find_column
from playwise.stats.descriptive import Z_95, divide

MOST_GROUPS = 200
COLUMNS = ("feature", "choice", "matches", "pick_rate", "win_rate", "effect", "low", "high")

_LEAST_DEVIATION = 0.25
"""The prior's, in log-odds. A tighter one predicts better, but would hide the one option that is broken."""
_FAVOURITE_DEVIATION = 0.07
_COLUMNS_AT_ONCE = 150


def balance_table(model: WinModel, by: str | Sequence[str]) -> pl.DataFrame:
    """A row per option in each group of `by`, the strongest first."""
    season, by = model.season, [by] if isinstance(by, str) else by
    find_choice(season, None)
    groups, group = _groups(season, by)
    tables = []
    for choice in season.choices:
        cells, shape = group * len(choice.options) + choice.picks, (groups.height, len(choice.options))
        known, decided = choice.picks >= 0, season.side_decided[season.side]
        picked, settled, won = (
            np.bincount(cells[own], minlength=shape[0] * shape[1]).reshape(shape)
            for own in (known, known & decided, known & season.side_won[season.side])
        )
        shares = divide(picked, picked.sum(axis=1, keepdims=True))
        mean, deviation = _effects(model, choice, group, np.nan_to_num(shares))
        number, option = np.nonzero(picked)
        figures = {
            "matches": picked,
            "pick_rate": shares,
            "win_rate": divide(won, settled),
            "effect": expit(mean) - 0.5,
            "low": expit(mean - Z_95 * deviation) - 0.5,
            "high": expit(mean + Z_95 * deviation) - 0.5,
        }
        table = pl.DataFrame(
            {"group": number, "feature": choice.name, "choice": np.array(choice.options)[option]}
            | {name: values[number, option] for name, values in figures.items()}
        )
        tables.append(table.sort("effect", descending=True, maintain_order=True))
    rows = pl.concat(tables).sort("group", maintain_order=True).fill_nan(None)
    return rows.select(*(groups[name].gather(rows["group"]) for name in groups.columns if by), *COLUMNS)


def _groups(season: Season, by: Sequence[str]) -> tuple[pl.DataFrame, Ints]:
    """The distinct values of the columns, and each row's place among them. Patches go by first appearance."""
    matches = season.league.tables.matches
    usable = [name for name in matches.columns if has(matches, name) and name not in (*COLUMNS, "win")]
    columns = []
    for wanted in by:
        if (column := find_column(wanted, usable)) is None:
            raise PlaywiseError(
                f'The matches have no column "{wanted}" to split by.', suggest(wanted, usable)
            )
        columns.append(column)
    if not columns:
        return pl.DataFrame({"all": [0]}), np.zeros(len(season.rows), dtype=np.int64)
    values = season.league.take(season.rows, *dict.fromkeys(columns))
    groups = values.unique(maintain_order=True)
    if groups.height > MOST_GROUPS:
        raise PlaywiseError(
            f"{' and '.join(columns)} would split the matches into {groups.height:,} groups.",
            f"Up to {MOST_GROUPS} can be compared. Choose a column with fewer values, or narrow the matches.",
        )
    if columns[0] != "patch":
        groups = groups.sort(groups.columns, nulls_last=True)
    numbered = groups.with_row_index("\0group")
    joined = values.join(numbered, on=groups.columns, how="left", nulls_equal=True, maintain_order="left")
    return pl.DataFrame(list(map(as_labels, groups))), joined["\0group"].to_numpy().astype(np.int64)


@one_thread
def _effects(model: WinModel, choice: Choice, group: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """(groups, options): log-odds against the group's average pick, and their standard deviations.

    The win model is fitted again with the choice's effects apart in each group, and with nothing fading.
    A few groups at a time get the full covariance that their intervals need.
    """
    design, tuned = model.design, model.tuning.deviations
    kept = {
        term: deviation
        for term, deviation in tuned.items()
        if term.of != choice.name or term.kind in (terms.FAMILIARITY, terms.FAVOURITE)
    }
    if (favourite := Term(terms.FAVOURITE, choice.name)) in design.widths:
        kept.setdefault(favourite, _FAVOURITE_DEVIATION)
    common = {term: design.prior(term, kept[term]) for term in sorted(kept, key=lambda own: own != favourite)}
    blocks = design.blocks(model.season.line_ups, list(common))
    deviation, options = max(tuned[Term(terms.CHOICE, choice.name)], _LEAST_DEVIATION), len(choice.options)
    apart = {
        Term("group", str(number)): Prior(options, deviation, shares=own) for number, own in enumerate(shares)
    }
    for number, term in enumerate(apart):
        blocks[term] = design.pick_block(choice.name, np.where(group == number, choice.picks, -1))

    mean, spread = np.zeros((2, *shares.shape))
    at_once = max(_COLUMNS_AT_ONCE // options, 1)
    for start in range(0, len(apart), at_once):
        wanted = list(apart)[start : start + at_once]
        priors = {term: apart[term] for term in wanted} | common
        priors |= {term: replace(prior, shares=None) for term, prior in apart.items() if term not in wanted}
        posterior = Posterior(priors, model.season, MOST_SHARED)
        posterior.learn(posterior.stack(blocks), Dynamics(drift=model.tuning.dynamics.drift))
        for number, term in enumerate(wanted, start):
            contrasts = posterior.stack({term: sparse.csr_array(np.eye(options) - shares[number])})
            mean[number], spread[number] = posterior.effects(contrasts), posterior.deviations(contrasts)
    return mean, spread
