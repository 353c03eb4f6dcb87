"""The tensor: a quests x players slice per aspect, all on one sparsity pattern."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from playwise.core.arrays import Floats, Ints, pair_keys, split_keys
from playwise.core.blocks import Blocks
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.notes import inform
from playwise.quests import paper_preset
from playwise.quests.data.attempts import COMPLETE, Attempts, PlayLog
from playwise.quests.data.training import Learned, Training
from playwise.stats.quantiles import Ordering

_BUILT_IN = ("played", "completed", "player_level")
_DRIFT = 0.05  # A range whose ends have moved by less than this share of it counts as unchanged.


@dataclass(frozen=True, slots=True, eq=False)
class Slicing:
    """Which slices there are, what each weighs, and the range that is scaled to 0..1."""

    columns: Ints
    """Positions among the built-in aspects followed by the log's."""
    weights: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, training: Training) -> Self:
        names = (*_BUILT_IN, *training.summary.aspects)
        measured = (
            _range(training.logs.map(_raw_column, place))
            for place in range(_BUILT_IN.index("player_level"), len(names))
        )
        ranges: list[tuple[float, float] | None] = [(0.0, 1.0), (0.0, 1.0), *measured]
        if not training.summary.has_levels:
            ranges[_BUILT_IN.index("player_level")] = None
        # A slice without variety would only repeat `played`.
        usable = {
            name: (place, *span) for place, (name, span) in enumerate(zip(names, ranges, strict=True)) if span
        }
        weights = {name: w for name, w in _weights(training, list(usable)).items() if w and name in usable}
        if not weights:
            raise PlaywiseError("similarity.weights leaves no aspect.", f"Weigh one of: {', '.join(usable)}.")
        columns, low, high = np.array([usable[name] for name in weights]).T
        return cls(columns.astype(int), np.array(list(weights.values())) / sum(weights.values()), low, high)

    @classmethod
    def restore(cls, learned: Learned) -> Self:
        return cls(*(learned[f"slice_{name}"] for name in ("columns", "weights", "low", "high")))

    def learned(self) -> dict[str, Any]:
        return {f"slice_{name}": getattr(self, name) for name in ("columns", "weights", "low", "high")}

    def is_near(self, other: Self) -> bool:
        """Whether it has the same slices and weights, and nearly the same ranges."""
        if not (np.array_equal(self.columns, other.columns) and np.allclose(self.weights, other.weights)):
            return False
        moved = np.abs([self.low - other.low, self.high - other.high])
        return bool((moved <= _DRIFT * (other.high - other.low)).all())

    def cells(self, attempts: Attempts, cell: Ints, count: int) -> Floats:
        """(count, slices): the mean of each cell's attempts, scaled; 0 where none has a value."""
        values = np.zeros((count, len(self.columns)), np.float32)
        for place, raw in enumerate(_raw(attempts).T[self.columns]):
            known = ~np.isnan(raw)
            scaled = ((raw[known] - self.low[place]) / (self.high[place] - self.low[place])).clip(0, 1)
            totals = np.bincount(cell[known], scaled, count)
            values[:, place] = totals / np.maximum(np.bincount(cell[known], minlength=count), 1)
        return values

    def tensor(self, log: PlayLog, quests: int) -> list[sp.csc_array]:
        pattern = Pattern.of(log)
        values = self.cells(log.attempts, pattern.cell, len(pattern.quest))
        shape = (quests, len(log.players))
        return [sp.csc_array((column.copy(), pattern.quest, pattern.starts), shape) for column in values.T]

    def tensors(self, training: Training) -> Blocks[Any]:
        """The `tensor` of each block of players."""
        return training.logs.map(partial(Slicing.tensor, self), len(training.catalog))


@dataclass(frozen=True, slots=True, eq=False)
class Pattern:
    """The played cells, by player: player p has `quest[starts[p]:starts[p + 1]]`."""

    starts: Ints
    quest: Ints
    cell: Ints
    """The cell of each attempt."""

    @classmethod
    def of(cls, log: PlayLog) -> Self:
        keys, cell = np.unique(pair_keys(log.player, log.attempts.quest), return_inverse=True)
        player, quest = split_keys(keys)
        return cls(np.searchsorted(player, np.arange(len(log.players) + 1)).astype(np.int32), quest, cell)


def _raw(attempts: Attempts) -> Floats:
    built_in = [np.ones(len(attempts)), attempts.outcome == COMPLETE, attempts.level]
    return np.hstack([np.array(built_in, np.float32).T, attempts.aspects])


def _raw_column(log: PlayLog, place: int) -> Floats:
    """A column of `_raw`, from the level on."""
    return log.attempts.level if place < len(_BUILT_IN) else log.attempts.aspects[:, place - len(_BUILT_IN)]


def _range(values: Blocks[Floats]) -> tuple[float, float] | None:
    """From zero, or the lowest value if that is negative, to the highest; within Tukey's far fences."""
    ordering = Ordering.of(values.map(_not_zero))
    if not len(ordering):
        return None
    lowest, first, third, highest = ordering.quantiles([0, 0.25, 0.75, 1]).tolist()
    if lowest == highest and not values.sum(_zeros):
        return None
    fence = 3 * max(third - first, abs(third))
    return min(0.0, max(lowest, first - fence)), max(0.0, min(highest, third + fence))


def _not_zero(values: Floats) -> Floats:
    return values[values != 0]


def _zeros(values: Floats) -> int:
    return int(np.count_nonzero(values == 0))


def _weights(training: Training, usable: list[str]) -> dict[str, float]:
    settings, summary = training.settings, training.summary
    if settings.similarity.weights is not None:
        names = (*_BUILT_IN, *summary.aspects)
        spelled = paper_preset.find_aspects(names) | {name: name for name in names}
        for name in settings.similarity.weights.keys() - spelled.keys():
            raise PlaywiseError(
                f'similarity.weights names "{name}", which is no aspect.', suggest(name, names)
            )
        return {spelled[name]: weight for name, weight in settings.similarity.weights.items()}
    found = paper_preset.find_aspects(usable)
    lacking = [aspect for aspect in paper_preset.WEIGHTS if aspect not in found]
    if lacking and settings.preset == "paper":
        inform(f"The log lacks these of the paper's aspects: {', '.join(lacking)}.")
    if not lacking or (found and settings.preset == "paper"):
        return {column: paper_preset.WEIGHTS[aspect] for aspect, column in found.items()}
    weights = dict.fromkeys(usable, 1.0)
    if summary.completions == summary.attempts:  # The two slices are then one.
        weights["played"] += weights.pop("completed")
    return weights
