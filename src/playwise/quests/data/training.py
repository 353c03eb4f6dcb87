"""A fit's data with the log in blocks of players: one block on one machine, and several on a cluster."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from playwise.core.arrays import Ints
from playwise.core.blocks import Blocks, Local
from playwise.core.progress import Progress
from playwise.quests.data.attempts import COMPLETE, Attempts, PlayLog
from playwise.quests.data.catalog import Catalog
from playwise.quests.models.protocol import Training, require_attempts
from playwise.quests.settings import QuestSettings


@dataclass(frozen=True, slots=True, eq=False)
class LogSummary:
    """What a model must know of the whole log."""

    aspects: tuple[str, ...]
    sizes: tuple[int, ...]
    """The players in each block."""
    tries: Ints
    """The attempts at each quest."""
    completions: int
    first_level: float | None

    @classmethod
    def of(cls, log: PlayLog, quests: int) -> Self:
        tries = np.bincount(log.attempts.quest, minlength=quests)
        completions = int(np.count_nonzero(log.attempts.outcome == COMPLETE))
        return cls(log.aspects, (len(log.players),), tries, completions, log.first_level)

    def __add__(self, later: Self) -> Self:
        levels = [level for level in (self.first_level, later.first_level) if level is not None]
        return type(self)(
            self.aspects,
            self.sizes + later.sizes,
            self.tries + later.tries,
            self.completions + later.completions,
            min(levels, default=None),
        )

    @property
    def players(self) -> int:
        return sum(self.sizes)

    @property
    def attempts(self) -> int:
        return int(self.tries.sum())


@dataclass(frozen=True, eq=False)
class SplitTraining:
    """As `Training`. A player's position counts through all blocks, and no block is without players."""

    logs: Blocks[PlayLog]
    catalog: Catalog
    settings: QuestSettings
    seed: int
    progress: Progress

    @classmethod
    def of(cls, training: Training) -> Self:
        require_attempts(training)
        return cls(Local(training.log), training.catalog, training.settings, training.seed, training.progress)

    @cached_property
    def summary(self) -> LogSummary:
        return self.logs.sum(LogSummary.of, len(self.catalog))

    @cached_property
    def first_players(self) -> Blocks[int]:
        """The position of each block's first player."""
        return self.logs.spread(np.cumsum([0, *self.summary.sizes[:-1]]).tolist())

    @property
    def default_rank(self) -> int:
        """Twice the root of the smaller side: 18 for 78 quests, and 583 at the paper's size."""
        return max(2, round(2 * min(int(np.count_nonzero(self.summary.tries)), self.summary.players) ** 0.5))

    def of_players(self, players: Ints) -> Training:
        """Bring the log of a few players to this process. Their positions must be in rising order."""
        return self._on(self.logs.map(_of_players, self.first_players, players))

    def assembled(self) -> Training:
        """Bring the whole log to this process."""
        return self._on(self.logs)

    def _on(self, logs: Blocks[PlayLog]) -> Training:
        log = logs.only() if logs.is_whole else _joined(logs)
        return Training(log, self.catalog, self.settings, self.seed, self.progress)


def _of_players(log: PlayLog, first: int, players: Ints) -> PlayLog:
    return log.of_players(players[(players >= first) & (players < first + len(log.players))] - first)


def _joined(blocks: Iterable[PlayLog]) -> PlayLog:
    logs = list(blocks)
    columns = ([getattr(log.attempts, field.name) for log in logs] for field in fields(Attempts))
    return PlayLog(
        players=[player for log in logs for player in log.players],
        starts=np.r_[0, np.concatenate([np.diff(log.starts) for log in logs]).cumsum()],
        attempts=Attempts(*map(np.concatenate, columns)),
        aspects=logs[0].aspects,
        has_outcomes=logs[0].has_outcomes,
    )
