"""Players' histories for a saved model: what the fit saw, and then what has happened since."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from playwise.core.notes import inform, warn
from playwise.quests.data.attempts import Attempts, PlayLog, in_order
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays
from playwise.sources.tables.reader import Sources
from playwise.sources.telemetry.detection import is_export
from playwise.workflows.model import Model, read_like_the_fit, recommender_of


@dataclass(frozen=True, slots=True)
class Histories:
    fitted: PlayLog
    newer: PlayLog | None

    @classmethod
    def read(cls, model: Model, newer: Sources | None, options: ReadOptions) -> Self:
        recommender = recommender_of(model)
        if newer is None:
            return cls(recommender.log, None)
        if not is_export(newer, options):
            options = read_like_the_fit(model, newer, options)
        attempts = in_order(read_plays(newer, options).frame)
        log = recommender.histories(attempts)
        if left_out := attempts.height - len(log.attempts):
            warn(f"{left_out} attempts are at quests that the model does not know; fit again to use them.")
        return cls(recommender.log, log)

    @property
    def players(self) -> list[str]:
        return list(dict.fromkeys(self.fitted.players + (self.newer.players if self.newer else [])))

    @property
    def end(self) -> float | None:
        return max(
            (log.end for log in (self.fitted, self.newer) if log and log.end is not None), default=None
        )

    def __getitem__(self, player_id: str) -> Attempts:
        """An attempt that both logs have counts once, so a whole newer export can be given."""
        known = self.fitted.history(player_id)
        if self.newer is None or not len(newer := self.newer.history(player_id)):
            return known
        seen = Counter(_keys(known))
        fresh = []
        for key in _keys(newer):
            seen[key] -= 1
            fresh.append(seen[key] < 0)
        return (known + newer[np.array(fresh)]).as_history()

    def note_new_players(self, player_ids: Iterable[str]) -> None:
        known = self.fitted.positions.keys() | (self.newer.positions if self.newer else ())
        new = [player_id for player_id in dict.fromkeys(player_ids) if player_id not in known]
        note_players(new, "Not in the log, so treated as new")


def note_players(player_ids: Sequence[str], what: str) -> None:
    if player_ids:
        more = f" and {len(player_ids) - 3:,} more" if len(player_ids) > 3 else ""
        inform(f"{what}: player {', '.join(player_ids[:3])}{more}.")


def _keys(attempts: Attempts) -> Iterable[tuple[int, int, float]]:
    return zip(
        attempts.quest.tolist(), attempts.outcome.tolist(), np.nan_to_num(attempts.time).tolist(), strict=True
    )
