"""What the player would choose: candidates retrieved by cheap signals, and ranked by boosted trees."""

import numpy as np

from playwise.core.arrays import prefixed
from playwise.quests.data.training import Learned, Training
from playwise.quests.models.blend.counting import count_signals
from playwise.quests.models.blend.ranker_training import train_ranker
from playwise.quests.models.blend.scorer import scorer as scorer
from playwise.quests.models.blend.training_examples import make_examples
from playwise.quests.models.protocol import Fit

_RETRAIN_AFTER_GROWTH = 1.5
"""A refit keeps the trees until the log has grown by this factor. The signals are always counted anew."""
_ROWS = "rehearsed_rows"
"""The saved array that has the log's size when the trees were trained."""


def learn(training: Training, earlier: Fit | None) -> Learned:
    rows = training.summary.attempts
    if earlier and earlier.learned[_ROWS] <= rows < _RETRAIN_AFTER_GROWTH * earlier.learned[_ROWS]:
        ranker = {name: earlier.learned[name] for name in ("trees", _ROWS)}
    else:
        trees = train_ranker(make_examples(training), training.seed, training.progress)
        ranker = {"trees": trees, _ROWS: np.array(rows)}
    return ranker | prefixed("signals", count_signals(training))
