"""What followed each attempt: playing on, or a pause and perhaps a return. Either may not be known yet."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from playwise.core.arrays import Floats, Mask
from playwise.quests.data.attempts import PlayLog

SESSION_GAP = 30 * 60
"""A longer pause, in seconds, ends a session."""
_LONGEST_WAIT = 7 * 86_400


@dataclass(frozen=True, slots=True, eq=False)
class Sequels:
    """Per attempt: 1 for yes, 0 for no, and NaN where the question does not arise or the log ends too soon.

    Whether an answer is known depends only on the attempt's time, and never on the answer.
    """

    plays_on: Floats
    returns: Floats
    """After an attempt that ended a session, within `wait`."""
    starts_session: Mask
    wait: float
    """In seconds: a week, or a third of the log's span if that is less."""

    @classmethod
    def of(cls, log: PlayLog) -> Self:
        time = log.attempts.time
        pause = np.r_[np.diff(time), np.inf]
        pause[log.starts[1:] - 1] = np.inf
        left = (log.end or 0) - time
        wait = max(min(_LONGEST_WAIT, float(np.fmax.reduce(left, initial=0)) / 3), SESSION_GAP)
        is_known, ended = ~np.isnan(pause), pause > SESSION_GAP
        return cls(
            plays_on=np.where(is_known & (left >= SESSION_GAP), ~ended, np.nan),
            returns=np.where(ended & (left >= wait), pause <= wait, np.nan),
            starts_session=np.r_[True, ended[:-1]],
            wait=wait,
        )
