"""Fitting the models that are in use. It needs no store, so it can run in another process."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.settings import merged, nested, validated
from playwise.experiments.assignment import PASSTHROUGH
from playwise.quests.data.attempts import in_order
from playwise.quests.models import model_named
from playwise.quests.models.protocol import CannotFit, Training, prepare
from playwise.quests.recommender import Recommender, default_model
from playwise.quests.settings import QuestSettings
from playwise.sources.options import InputSettings
from playwise.sources.tables.fields import find_column
from playwise.sources.tables.reader import EXTRA

logger = logging.getLogger(__name__)

AUTO = "auto"
"""In place of a model's name: the one that `fit` would choose for the log, at each refit."""

_STAND_IN = "popular"
"""It fits anything, and with nothing to count the ranker draws quests at the player's level."""


@dataclass(frozen=True)
class ModelSpec:
    """A model and its settings. Arms with the same recipe share one fit."""

    model: str
    settings: QuestSettings

    @classmethod
    def of(
        cls, model: str, changes: Mapping[str, Any] | None = None, *, base: QuestSettings | None = None
    ) -> Self:
        """`changes` are laid over `base`, by dotted key or nested."""
        if model not in (AUTO, PASSTHROUGH):
            model_named(model)
        values = merged(_plain(base or QuestSettings()), nested(changes or {}))
        return cls(model, validated(QuestSettings, values, origin=f"Settings of {model}"))

    @property
    def plain_settings(self) -> dict[str, Any]:
        return _plain(self.settings)

    @cached_property
    def key(self) -> str:
        """Safe as a file name."""
        digest = hashlib.sha256(json.dumps(self.plain_settings, sort_keys=True).encode())
        return f"{self.model}-{digest.hexdigest()[:8]}"


@dataclass(frozen=True, slots=True)
class ServingModel:
    version: str
    """What offers record: the recipe's key, the time of the fit, and the model where it is another."""
    recommender: Recommender
    catalog_revision: int
    """The store's, when the catalog was read."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """All that a refit reads."""

    plays: pl.DataFrame
    catalog: pl.DataFrame | None
    catalog_revision: int
    time: datetime
    roles: InputSettings
    seed: int
    chances: bool = True
    """Whether picks get `p_complete` where the model does not steer by it. That can be most of a refit."""


@dataclass(frozen=True, slots=True)
class Refit:
    """Each by recipe key."""

    models: dict[str, ServingModel]
    waiting: dict[str, str]
    """What the data lacks for a model. Its earlier fit serves on, or else a stand-in."""
    errors: dict[str, Exception]
    """The earlier fit serves on."""

    @property
    def failed(self) -> dict[str, str]:
        return {key: str(error) or type(error).__name__ for key, error in self.errors.items()}


def fit_specs(specs: Iterable[ModelSpec], snapshot: Snapshot, earlier: Mapping[str, ServingModel]) -> Refit:
    """Fit each recipe, starting from its `earlier` fit. One model's fault does not stop the others."""
    log, catalog = prepare(in_order(snapshot.plays), snapshot.catalog, _roles_so_far(snapshot))
    shared, result = Training(log, catalog, QuestSettings(), snapshot.seed), Refit({}, {}, {})
    for key, spec in {spec.key: spec for spec in specs}.items():
        name = default_model(log) if spec.model == AUTO else spec.model
        name = _STAND_IN if name == PASSTHROUGH else name  # It needs a fit only for its catalog.
        before = earlier[key].recommender if key in earlier else None
        try:
            training = replace(shared, settings=spec.settings)
            # The chances depend on no setting, so they are worked out once.
            forecast = shared.forecast if snapshot.chances or name == "flow" else {}
            try:
                recommender = Recommender.fitted(name, training, earlier=before, forecast=forecast)
            except CannotFit as error:
                result.waiting[key] = error.cause
                if before is not None and before.name == name:
                    continue
                stand_in = "blend" if name == "flow" and len(log.attempts) else _STAND_IN
                recommender = Recommender.fitted(stand_in, training, earlier=before, forecast=forecast)
        except Exception as error:
            logger.error("Fitting %s failed.", key, exc_info=not isinstance(error, PlaywiseError))
            result.errors[key] = error
            continue
        version = f"{key}-{snapshot.time.astimezone(UTC):%Y%m%dT%H%M%S.%f}"[:-3]
        version += "" if recommender.name == spec.model else f"-{recommender.name}"
        result.models[key] = ServingModel(version, recommender, snapshot.catalog_revision)
    return result


def from_catalog_alone(spec: ModelSpec, snapshot: Snapshot) -> ServingModel:
    """What serves a recipe until its first refit. The snapshot has no plays."""
    training = Training(
        *prepare(in_order(snapshot.plays), snapshot.catalog, InputSettings()), spec.settings, snapshot.seed
    )
    return ServingModel(
        f"{spec.key}-catalog", Recommender.fitted(_STAND_IN, training), snapshot.catalog_revision
    )


def _roles_so_far(snapshot: Snapshot) -> InputSettings:
    """A file that lacks a named column is a slip, but a live log may just not have had it yet."""
    headers = [name.removeprefix(EXTRA) for name in snapshot.plays.columns if name.startswith(EXTRA)]
    named = snapshot.roles.model_dump(include={"aspects", "features", "context"}, exclude_none=True)
    seen = {
        role: tuple(name for name in names if find_column(name, headers)) for role, names in named.items()
    }
    return snapshot.roles.model_copy(update=seen)


def _plain(settings: QuestSettings) -> dict[str, Any]:
    """Without `evaluate`, which changes no fit."""
    return {name: values for name, values in settings.of_models().items() if name != "evaluate"}
