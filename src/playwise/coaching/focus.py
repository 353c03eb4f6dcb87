"""Something to work on for everyone: the weakest mode or map, and what differs in the losses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from playwise.coaching import wording
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.methods.self_review import wins_and_losses
from playwise.coaching.results import Focus
from playwise.coaching.win_model.model import WinModel
from playwise.coaching.win_model.terms import FAMILIARITY, SIDE, Term
from playwise.core.arrays import Floats, Ints, Mask
from playwise.sources.matches.tables import encode, has
from playwise.stats.descriptive import Z_95, divide, t_critical

_LEVEL = 0.05
_LEAST_MATCHES = 3
_NOTABLE_GAP = 0.15
_UNFAMILIAR = np.log1p(0.5)
"""The familiarity below which a player has hardly picked an option of late."""
_LUCK = "This may be luck."

Numbers = Mapping[tuple[str, str], Floats]
"""By a feature's name and unit, its value in each of some sides."""


class FocusFinder:
    def __init__(self, model: WinModel, groups: list[FeatureGroup], sample: Ints) -> None:
        """`groups` are built on the league's sorted rows `sample`, which hold all that is asked about."""
        self._season, self._league = model.season, model.season.league
        self._groups, self._sample = [group for group in groups if not group.choice], sample
        self._places: dict[Literal["mode", "map", "side"], tuple[Ints, list[str]]] = {}
        columns: dict[Literal["mode", "map", "side"], str] = {"mode": "mode", "map": "map", "side": "team"}
        for kind, column in columns.items():
            if has(self._league.tables.matches, column) and (
                kind != "side" or SIDE in model.tuning.deviations
            ):
                codes, names = encode(self._league.take(sample, column).to_series())
                self._places[kind] = codes, names.to_list()

    def focus(self, rows: Ints) -> tuple[Focus, ...]:
        """From the decided matches of these rows, which are a team's or a player's. The weightiest first."""
        league = self._league
        rows = rows[league.sides.decided[league.side_of(rows)]]
        sides, firsts, side_of_row = np.unique(league.side_of(rows), return_index=True, return_inverse=True)
        won, positions = league.sides.won[sides], np.searchsorted(self._sample, rows)
        found = [
            _weakest(kind, codes[positions[firsts]], names, won)
            for kind, (codes, names) in self._places.items()
        ]
        numbers = dict(self._numbers(rows, positions, side_of_row, len(sides)))
        found.append(_in_losses(numbers, won, league.sides.mode[sides]))
        items = [item for item in found if item is not None]
        # A side cannot be chosen or banned, so it is only worth a thought if it is clear or all there is.
        items = [item for item in items if item.kind != "side" or item.clear] or items
        return tuple(sorted(items, key=_priority)) or (_record(won),)

    def _numbers(
        self, rows: Ints, positions: Ints, side_of_row: Ints, sides: int
    ) -> Iterator[tuple[tuple[str, str], Floats]]:
        for group in self._groups:
            own_rows = replace(group, amounts=group.amounts[positions], totals=group.totals[positions])
            values = divide(*own_rows.sum_by(np.arange(len(rows)), side_of_row, sides))
            yield from zip(zip(group.features, group.units, strict=True), values.T, strict=True)
        own = rows - self._season.first_row
        for choice in self._season.choices:
            if (familiarity := self._season.line_ups.numbers.get(Term(FAMILIARITY, choice.name))) is not None:
                level = np.where(own >= 0, familiarity[np.maximum(own, 0), 0], np.nan)
                new, known = (
                    np.bincount(side_of_row, part, sides)
                    for part in (level < _UNFAMILIAR, np.isfinite(level))
                )
                yield (f"an unfamiliar {choice.name}", wording.SHARE + "picks"), divide(new, known)


def _priority(item: Focus) -> tuple[bool, bool, bool, int]:
    """A large gap between modes, then what is clear, with places before numbers."""
    is_weak_mode = item.kind == "mode" and item.other - item.value >= _NOTABLE_GAP
    order = ("mode", "map", "losses", "side").index(item.kind)
    return not is_weak_mode, not (item.clear and item.kind != "losses"), item.kind == "side", order


def _weakest(kind: Literal["mode", "map", "side"], codes: Ints, names: list[str], won: Mask) -> Focus | None:
    """Against all the others, with Agresti and Caffo's interval and Bonferroni's correction."""
    known = codes >= 0
    played, wins = (np.bincount(codes[known], part, len(names)) for part in (None, won[known]))
    others, other_wins = played.sum() - played, wins.sum() - wins
    usable = np.flatnonzero((played >= _LEAST_MATCHES) & (others >= _LEAST_MATCHES))
    rate, other_rate = divide(wins, played), divide(other_wins, others)
    weaker = usable[rate[usable] < other_rate[usable]]
    if not len(weaker):
        return None
    here, there = (wins + 1) / (played + 2), (other_wins + 1) / (others + 2)
    error = np.sqrt(here * (1 - here) / (played + 2) + there * (1 - there) / (others + 2))
    worst = int(weaker[np.argmin(((here - there) / error)[weaker])])
    margin = -ndtri(_LEVEL / 2 / (len(usable) if len(usable) > 2 else 1)) * error[worst]
    low, high = np.clip(here[worst] - there[worst] + np.array([-margin, margin]), -1, 1).tolist()

    word = {"mode": "in", "map": "on", "side": "as"}[kind]
    best = int(usable[np.argmax(rate[usable])])
    elsewhere = f"{other_rate[worst]:.0%} elsewhere"
    if played[best] == others[worst] and best != worst:
        elsewhere = f"{rate[best]:.0%} {word} {names[best]}"
    elif kind == "mode" and rate[best] > other_rate[worst]:
        elsewhere += f" and {rate[best]:.0%} in {names[best]}"
    note = (
        f"Wins {rate[worst]:.0%} {word} {names[worst]}, against {elsewhere}. The gap is likely "
        f"{100 * low:+z.0f} to {100 * high:+z.0f} points, from {played[worst]:,} matches there."
    )
    return Focus(
        kind=kind,
        name=names[worst],
        value=float(rate[worst]),
        other=float(other_rate[worst]),
        low=low,
        high=high,
        matches=int(played[worst]),
        clear=high < 0,
        note=note if high < 0 else f"{note} {_LUCK}",
    )


def _in_losses(numbers: Numbers, won: Mask, modes: Ints) -> Focus | None:
    """The number that differs most surely between losses and wins of the same mode, if any does."""
    gaps = {}
    for key, values in numbers.items():
        known = np.isfinite(values)
        gap = wins_and_losses(values[known], won[known], modes[known])
        if gap and abs(gap.value - gap.other) > gap.standard_error:
            gaps[key] = gap
    if not gaps:
        return None
    (name, unit), gap = max(
        gaps.items(), key=lambda it: abs(it[1].value - it[1].other) / it[1].standard_error
    )
    margin = gap.standard_error * t_critical(gap.df, _LEVEL / len(gaps))
    low, high = gap.other - gap.value - margin, gap.other - gap.value + margin
    clear = low > 0 or high < 0
    lost, in_wins, least, most = (wording.amount(value, unit) for value in (gap.other, gap.value, low, high))
    note = (
        f"In losses, {name} is {lost} {wording.unit_words(unit)}, against {in_wins} in wins. "
        f"The gap is likely {least} to {most}. {'Losing can itself move this number.' if clear else _LUCK}"
    )
    return Focus(
        kind="losses",
        name=name,
        value=gap.other,
        other=gap.value,
        low=low,
        high=high,
        matches=gap.matches,
        clear=clear,
        note=note,
    )


def _record(won: Mask) -> Focus:
    """Where no weak spot can be told: the win rate against an even one, with Agresti and Coull's interval."""
    wins, count = int(won.sum()), len(won)
    centre = (wins + 2) / (count + 4)
    margin = Z_95 * (centre * (1 - centre) / (count + 4)) ** 0.5
    low, high = max(centre - margin, 0), min(centre + margin, 1)
    return Focus(
        kind="record",
        name="all matches",
        value=wins / count if count else 0.5,
        other=0.5,
        low=low - 0.5,
        high=high - 0.5,
        matches=count,
        clear=low > 0.5 or high < 0.5,
        note=f"Won {wins:,} of {count:,}, with no weak spot that shows yet. The true win rate is likely "
        f"{low:.0%} to {high:.0%}.",
    )
