"""What the player would choose: candidates from cheap signals, ranked by a learned model."""

import numpy as np

from playwise.core.arrays import prefixed
from playwise.quests.data.training import SplitTraining
from playwise.quests.models.blend.counting import count_signals
from playwise.quests.models.blend.ranker_training import train_ranker
from playwise.quests.models.blend.scorer import scorer as scorer
from playwise.quests.models.blend.training_examples import training_examples
from playwise.quests.models.protocol import Fit, Learned, Training

_STALE = 1.5  # The trees are kept until the log has grown by this factor; the counts are always new.


def learn(training: Training, earlier: Fit | None) -> Learned:
    return learn_split(SplitTraining.of(training), earlier)


def learn_split(training: SplitTraining, earlier: Fit | None = None) -> Learned:
    rows = training.summary.attempts
    if earlier and earlier.learned["rehearsed_rows"] <= rows < _STALE * earlier.learned["rehearsed_rows"]:
        ranking = {name: earlier.learned[name] for name in ("trees", "rehearsed_rows")}
    else:
        trees = train_ranker(training_examples(training), training.seed, training.progress)
        ranking = {"trees": trees, "rehearsed_rows": np.array(rows)}
    return ranking | prefixed("signals", count_signals(training))
