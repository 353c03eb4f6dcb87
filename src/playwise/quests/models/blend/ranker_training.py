"""Training the ranker: LightGBM trees that correct the prior, under a softmax cross-entropy loss."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playwise.core.arrays import Floats
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress
from playwise.quests.models.blend.training_examples import Example

_FEWEST_EXAMPLES = 200
_MOST_TREES, _PATIENCE = 150, 12
_PARAMETERS = {
    "learning_rate": 0.12,
    "num_leaves": 31,  # `tree_inference` has a 32-bit mask for them.
    "min_data_in_leaf": 50,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 20,
    "feature_fraction": 0.4,
    "max_bin": 63,
    "metric": "None",
    "deterministic": True,
    "force_col_wise": True,
    # More threads gain little on so few rows, and stall badly beside a busy server.
    "num_threads": 1,
    "verbosity": -1,
}


class _SoftmaxLoss:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.sizes = np.array([len(example.offset) for example in examples])
        self.starts = self.sizes.cumsum() - self.sizes
        self.features = np.concatenate([example.features for example in examples])
        self.offset = np.concatenate([example.offset for example in examples])

    def chances(self, corrections: Floats) -> Floats:
        scores = self.offset + corrections
        odds = np.exp(scores - np.maximum.reduceat(scores, self.starts).repeat(self.sizes))
        return odds / np.add.reduceat(odds, self.starts).repeat(self.sizes)

    def gradients(self, corrections: Floats, _: object) -> tuple[Floats, Floats]:
        gradient = self.chances(corrections)
        hessian = gradient * (1 - gradient)
        gradient[self.starts] -= 1
        return gradient, hessian

    def loss(self, corrections: Floats, _: object) -> tuple[str, float, bool]:
        return "loss", float(-np.log(self.chances(corrections)[self.starts] + 1e-12).mean()), False


def train_ranker(examples: Sequence[Example], seed: int, progress: Progress) -> NDArray[np.uint8]:
    """The trees in LightGBM's text format, as bytes; none where there is too little to learn from."""
    players = np.array([example.player for example in examples], int)
    validation_players = np.random.default_rng(seed).permutation(np.unique(players))[::6]
    is_validation = np.isin(players, validation_players)
    if len(examples) < _FEWEST_EXAMPLES or is_validation.all():
        return np.empty(0, np.uint8)

    lightgbm = _lightgbm()
    train, validation = (
        _SoftmaxLoss(list(compress(examples, part))) for part in (~is_validation, is_validation)
    )
    data = lightgbm.Dataset(train.features, np.zeros(len(train.offset)), params=_PARAMETERS)
    booster = lightgbm.train(
        _PARAMETERS | {"objective": train.gradients, "seed": seed},
        data,
        _MOST_TREES,
        valid_sets=[
            data.create_valid(validation.features, np.zeros(len(validation.offset)), params=_PARAMETERS)
        ],
        feval=validation.loss,
        callbacks=[
            lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=1e-3),
            lambda state: progress("Learning the ranking", state.iteration, None),
        ],
    )
    return np.frombuffer(booster.model_to_string().encode(), np.uint8)


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise PlaywiseError(
            f"blend and flow need LightGBM, which could not load its OpenMP library: {error}",
            "Install it with `apt-get install libgomp1` or `brew install libomp`, or choose another model.",
        ) from error
    return lightgbm
